# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {
  'probe': {'sources': files('test_probe.c') + sim_truth},
  'probe_published': {'sources': files('test_published.c') + sim_truth},
}
