# SPDX-License-Identifier: BSD-3-Clause
# What pools and arenas time at creation.
lib_sources += files('classify.c', 'contest.c', 'fit.c', 'patch.c', 'rank.c', 'retimer.c',
  'sampler.c', 'span.c', 'spectrum.c')
# The probe proper.
lib_sources += files('by_counters.c', 'by_timing.c', 'clusters.c', 'levels.c', 'masks.c', 'probe.c',
  'recover.c', 'rows.c', 'shifts.c', 'stock.c', 'survey.c', 'vantage.c')
