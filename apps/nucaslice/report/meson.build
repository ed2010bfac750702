# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('chart.c', 'figures.c', 'heat.c', 'html.c', 'page.c', 'plot.c', 'report.c',
  'saved.c', 'table.c')

page_style = import('fs').read('page.css').replace('\n', '\\n')
configure_file(output: 'page_style.h', configuration: {'PAGE_STYLE': '"@0@"'.format(page_style)})
