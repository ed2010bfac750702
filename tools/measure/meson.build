# SPDX-License-Identifier: BSD-3-Clause
tools_sources += files('access.c', 'buffer.c', 'capacity.c', 'comparison.c', 'document.c',
  'experiment.c', 'interval.c', 'paired.c', 'pool_evidence.c', 'results.c',
  'series.c', 'verdict.c', 'windows.c', 'workers.c')
