# SPDX-License-Identifier: BSD-3-Clause
cli_sources = files('main.c', 'cli.c')
cli_deps = [nucaslice_dep, eal_dep, sim_dep]
foreach part : ['profile', 'probe', 'report', 'pool', 'arena', 'flows', 'partition']
  subdir(part)
endforeach

nucaslice_cli = executable('nucaslice', cli_sources, dependencies: cli_deps,
  install: true, install_rpath: program_rpath)
