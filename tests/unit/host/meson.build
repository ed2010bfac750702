# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {'uncore': {'sources': files('test_uncore.c')}}
