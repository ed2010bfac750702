# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('assign.c', 'colors.c', 'layout.c', 'share.c')
