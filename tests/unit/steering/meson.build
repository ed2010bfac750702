# SPDX-License-Identifier: BSD-3-Clause
steering_fixture = files('fixture.c')
unit_tests += {'steering': {'sources': files('steering.c') + steering_fixture}}
