# SPDX-License-Identifier: BSD-3-Clause
if with_flow
  unit_tests += {'meter_text': {'sources': files('test_text.c'), 'deps': [meter_dep]}}
endif
