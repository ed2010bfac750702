# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('command.c', 'counters.c', 'create.c', 'layout.c', 'loops.c', 'pools.c',
                     'scenario.c')
