# SPDX-License-Identifier: BSD-3-Clause
app_includes = include_directories('.')
subdir('common')
subdir('flow')
subdir('l2fwd')
subdir('nucaslice')
