# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {
  'util': {'sources': files('util.c')},
  'place': {'sources': files('place.c')},
  'site': {'sources': files('site.c', 'fixture.c'), 'deps': [sim_dep]},
  'builder': {'sources': files('builder.c', 'fixture.c'), 'deps': [sim_dep]},
  'store': {'sources': files('store.c', 'toy_store.c')},
  'store_threads': {'sources': files('store_threads.c', 'toy_store.c')},
}
