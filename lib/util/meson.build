# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('lock.c', 'file.c', 'json.c', 'log.c', 'pool_settings.c', 'settings.c', 'quartiles.c', 'text.c',
  'variables.c')
