# SPDX-License-Identifier: BSD-3-Clause
if not with_partition
  subdir_done()
endif
cli_sources += files('cache_model.c', 'command.c', 'many_tenants.c', 'real_neighbour.c',
  'simulated.c', 'table.c')
