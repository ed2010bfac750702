# SPDX-License-Identifier: BSD-3-Clause
unit_tests += {
  'access': {'sources': files('test_access.c')},
  'comparison': {'sources': files('test_comparison.c')},
  'pool_evidence': {'sources': files('test_pool_evidence.c')},
  'windows': {'sources': files('test_windows.c')},
}
