# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {'sim': {'sources': files('test_sim.c')}}
