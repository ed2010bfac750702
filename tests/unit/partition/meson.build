# SPDX-License-Identifier: BSD-3-Clause
if not with_partition
  subdir_done()
endif
unit_tests += {
  'partition_plan': {'sources': files('test_plan.c')},
  'partition_ways': {'sources': files('test_ways.c', 'made_up_resctrl.c')},
  'partition_curves': {'sources': files('test_curves.c')},
  'partition_governor': {'sources': files('test_governor.c')},
  'partition_tenant_page': {'sources': files('test_tenant_page.c')},
}
executable('tenant', 'tenant.c', dependencies: nucaslice_dep)
