# SPDX-License-Identifier: BSD-3-Clause
# `nucaslice bench flows` times this too, so it needs none of the flow meter's libraries.
tracker_dep = declare_dependency(
  link_with: static_library('app_tracker', 'tracker.c', dependencies: ports_dep),
  dependencies: ports_dep)
if not with_flow
  subdir_done()
endif

# The forwarder records flows with the same code.
recorder_dep = declare_dependency(
  link_with: static_library('app_recorder', 'options.c', 'recorder.c', 'summary.c',
    include_directories: driver_internal_includes, dependencies: [tracker_dep, meter_dep]),
  dependencies: [tracker_dep, meter_dep])

nucaslice_flow = executable('nucaslice-flow', 'main.c', 'files.c', 'interface.c', 'ports.c',
  'meter.c', 'copies.c', dependencies: recorder_dep, install: true, install_rpath: program_rpath)

# For scripts/flow_speed.py.
executable('pcap-baseline', 'pcap_baseline.c', dependencies: capture_dep)
