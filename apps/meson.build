# SPDX-License-Identifier: BSD-3-Clause
app_includes = include_directories('.')
subdir('common')
subdir('flow')
if with_flow
  subdir('l2fwd')
endif
subdir('nucaslice')
