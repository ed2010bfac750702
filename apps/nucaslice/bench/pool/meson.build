# SPDX-License-Identifier: BSD-3-Clause
cli_sources += files('calls.c', 'command.c', 'layout.c', 'pools.c', 'scenario.c', 'subjects.c')
# The loops are almost all DPDK's inline code, which takes UBSan most of a minute to compile.
cli_deps += declare_dependency(link_with: static_library('bench_loops', 'loops.c',
  c_args: '-fno-sanitize=undefined',
  include_directories: include_directories('../..'),
  dependencies: [tools_dep, eal_dep]))
