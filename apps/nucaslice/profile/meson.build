# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('commands.c', 'import.c', 'info.c', 'list.c', 'show.c', 'slice.c')
