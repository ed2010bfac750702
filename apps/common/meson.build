# SPDX-License-Identifier: BSD-3-Clause
cli_dep = declare_dependency(
  link_with: static_library('app_cli', 'cli.c', 'stop.c', include_directories: app_includes,
    dependencies: nucaslice_dep),
  include_directories: app_includes, dependencies: nucaslice_dep)

eal_dep = declare_dependency(
  link_with: static_library('app_eal', 'eal.c', include_directories: app_includes,
    dependencies: nucaslice_dpdk_dep),
  include_directories: app_includes, dependencies: nucaslice_dpdk_dep)

ports_dep = declare_dependency(
  link_with: static_library('app_ports', 'ports/options.c', 'ports/plan.c', 'ports/ports.c',
    'ports/lcores.c', dependencies: [cli_dep, tools_dep, nucaslice_dpdk_dep]),
  dependencies: [cli_dep, tools_dep, nucaslice_dpdk_dep])

telemetry_dep = declare_dependency(
  link_with: static_library('app_telemetry', 'telemetry.c', dependencies: [cli_dep, jansson]),
  dependencies: [cli_dep, jansson])
