# SPDX-License-Identifier: BSD-3-Clause
arena_fixture = declare_dependency(link_with: static_library('arena_fixture', 'fixture.c',
  dependencies: test_dep))
unit_tests += {
  'arena_policies': {'sources': files('policies.c'), 'deps': [arena_fixture]},
}
