# SPDX-License-Identifier: BSD-3-Clause
sim_truth = files('truth.c')
unit_tests += {
  'quick': {'sources': files('test_quick.c') + sim_truth},
  'patterns': {'sources': files('test_patterns.c') + sim_truth},
}
