# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('results.c', 'saved.c', 'table.c')
