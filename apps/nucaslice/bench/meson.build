# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('bench.c')
foreach bench : ['flows', 'isolation', 'lines', 'pool']
  subdir(bench)
endforeach
