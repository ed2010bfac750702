# SPDX-License-Identifier: BSD-3-Clause
# The simulated machine: for tests and benchmarks, never part of the library.
sim_sources = []
sim_dep = declare_dependency(sources: sim_sources, include_directories: include_directories('..'))
