# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {
  'builder': {'sources': files('builder.c') + steering_fixture},
  'servers': {'sources': files('servers.c') + steering_fixture},
  'pool_parts': {'sources': files('pool_parts.c')},
  'backend': {'sources': files('backend.c', 'toy_pool.c')},
  'kills': {'sources': files('kills.c', 'toy_pool.c')},
  'backend_threads': {'sources': files('backend_threads.c', 'toy_pool.c')},
}
