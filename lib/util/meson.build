# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('file.c', 'log.c', 'paired.c', 'settings.c', 'text.c')
