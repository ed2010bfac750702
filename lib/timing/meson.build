# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('area.c', 'fit.c', 'follow.c', 'group.c', 'learn.c', 'match.c', 'pass.c',
  'patterns.c', 'rank.c', 'sampler.c', 'spectrum.c', 'subspace.c', 'view.c')
