# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {
  'flow_table': {'sources': files('test_table.c', 'flows.c')},
  'flow_state': {'sources': files('test_state.c', 'flows.c')},
  'flow_model': {'sources': files('test_model.c', 'model.c', 'flows.c')},
  'flow_monitor': {'sources': files('test_monitor.c', 'flows.c')},
  'flow_recolor': {'sources': files('test_recolor.c', 'flows.c')},
  'flow_key': {'sources': files('test_key.c', 'flows.c')},
  'flow_offsets': {'sources': files('test_offsets.c')},
}
