# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {'place': {'sources': files('place.c')}}
