# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('command.c')
