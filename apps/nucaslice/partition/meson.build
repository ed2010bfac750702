# SPDX-License-Identifier: BSD-3-Clause
if not with_partition
  subdir_done()
endif
cli_sources += files('apply.c', 'curve.c', 'govern.c', 'picture.c', 'plan.c', 'request.c',
  'traces.c')
cli_deps += capture_dep
