# SPDX-License-Identifier: BSD-3-Clause
# The simulated machine: for tests and benchmarks, never part of the library.
sim_includes = include_directories('..')
sim_dep = declare_dependency(
  link_with: static_library('sim', 'ops.c', 'pages.c', 'presets.c', 'sim.c',
    include_directories: sim_includes, dependencies: nucaslice_dep),
  include_directories: sim_includes)
