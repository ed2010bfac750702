# SPDX-License-Identifier: BSD-3-Clause
cli_sources = files('main.c')
cli_deps = [tools_dep, cli_dep, eal_dep, telemetry_dep, dependency('libelf'), dependency('dl')]
foreach part : ['profile', 'probe', 'report', 'run', 'compare', 'top', 'partition', 'bench']
  subdir(part)
endforeach

nucaslice_cli = executable('nucaslice', cli_sources, dependencies: cli_deps,
  include_directories: driver_internal_includes,
  install: true, install_rpath: program_rpath)
