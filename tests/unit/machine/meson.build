# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {'machine': {'sources': files('test_machine.c')}}
