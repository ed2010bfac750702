# SPDX-License-Identifier: BSD-3-Clause
# scripts/fuzz links these. Compiling them here keeps them under the warnings and the linters.
fuzz_sources = files('fuzz_packet.c', 'fuzz_profile_import.c', 'fuzz_profile_json.c')
if with_flow
  fuzz_sources += files('fuzz_capture.c')
endif
static_library('fuzz_targets', fuzz_sources,
  include_directories: app_includes, dependencies: [nucaslice_dpdk_dep, tools_dep, pcap])
