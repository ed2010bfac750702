# SPDX-License-Identifier: BSD-3-Clause
# `nucaslice info` reads resctrl, and the tests of pools and arenas recolour tenants, in any build.
tools_sources += files('groups.c', 'resctrl.c', 'tenant_page.c')
if with_partition
  tools_sources += files('bands.c', 'demands.c', 'fields.c', 'governor.c', 'lookahead.c', 'plan.c',
    'plan_file.c', 'planner.c', 'repair.c', 'reuse.c', 'swap.c', 'ways.c')
endif
