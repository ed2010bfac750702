# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('launch.c', 'program.c', 'run.c', 'watch.c')
