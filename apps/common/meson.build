# SPDX-License-Identifier: BSD-3-Clause
cli_dep = declare_dependency(
  link_with: static_library('app_cli', 'cli.c', 'stop.c', include_directories: app_includes,
    dependencies: nucaslice_dep),
  include_directories: app_includes, dependencies: nucaslice_dep)

eal_dep = declare_dependency(
  link_with: static_library('app_eal', 'eal.c', include_directories: app_includes,
    dependencies: nucaslice_dpdk_dep),
  include_directories: app_includes, dependencies: nucaslice_dpdk_dep)

capture_sources = files('capture/capture.c', 'capture/stream.c', 'capture/pcap.c',
  'capture/pcapng.c', 'capture/foreign.c')
capture_dep = declare_dependency(
  link_with: static_library('app_capture', capture_sources, include_directories: app_includes,
    dependencies: [nucaslice_dep, pcap, dependency('libarchive')]),
  include_directories: app_includes, dependencies: [nucaslice_dep, pcap])

flows_dep = declare_dependency(
  link_with: static_library('app_flows', 'flows/options.c', 'flows/text.c',
    'flows/aligned.c', 'flows/top.c', 'flows/writer.c', 'flows/counts.c', 'flows/filter.c',
    'flows/output.c', 'flows/rotation.c', 'flows/queue.c', 'export/address.c', 'export/ipfix.c',
    'export/exporter.c', 'export/connection.c', 'export/local_queue.c',
    dependencies: [cli_dep, capture_dep, tools_dep, fixbuf, threads]),
  dependencies: [cli_dep, capture_dep, tools_dep])

ports_dep = declare_dependency(
  link_with: static_library('app_ports', 'ports/options.c', 'ports/plan.c', 'ports/ports.c',
    'ports/lcores.c', 'ports/tracker.c', 'ports/telemetry.c',
    dependencies: [flows_dep, nucaslice_dpdk_dep]),
  dependencies: [flows_dep, nucaslice_dpdk_dep])

telemetry_dep = declare_dependency(
  link_with: static_library('app_telemetry', 'telemetry.c', dependencies: [cli_dep, jansson]),
  dependencies: [cli_dep, jansson])
