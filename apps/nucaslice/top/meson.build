# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('oldest.c', 'prometheus.c', 'screen.c', 'stock.c', 'survey.c', 'top.c', 'trend.c')
