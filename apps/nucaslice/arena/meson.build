# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('cost.c', 'lines.c', 'program.c', 'run.c', 'store.c', 'subjects.c',
                     'tree.cpp', 'walk.c')
cli_deps += [dependency('libelf'), dependency('dl')]
