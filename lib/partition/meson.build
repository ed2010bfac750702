# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('bands.c', 'channel.c', 'counters.c', 'demands.c', 'fields.c', 'governor.c',
  'groups.c', 'lookahead.c', 'plan.c', 'plan_file.c', 'planner.c', 'repair.c', 'reuse.c', 'swap.c', 'ways.c',
  '../machine/resctrl.c')
