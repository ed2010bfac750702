# SPDX-License-Identifier: BSD-3-Clause
if with_flow
  unit_tests += {'meter_text': {'sources': files('test_text.c'), 'deps': [meter_dep]}}
  unit_tests += {'meter_writer': {'sources': files('test_writer.c'),
    'deps': [meter_dep, declare_dependency(link_args: '-Wl,--wrap=pthread_mutex_lock')]}}
endif
