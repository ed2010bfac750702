# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('chunks.c', 'command.c', 'cost.c', 'subjects.c', 'walk.c')
