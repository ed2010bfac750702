# SPDX-License-Identifier: BSD-3-Clause
# Engines that only the command line uses. They are linked statically, so that they are never mapped
# into a user's program.
tools_sources = []
tools_parts = ['io', 'host', 'sim', 'measure', 'probe', 'meter', 'partition']
foreach part : tools_parts
  subdir(part)
endforeach

tools_dep = declare_dependency(
  link_with: static_library('tools', tools_sources, dependencies: nucaslice_dep),
  include_directories: include_directories('.'), dependencies: nucaslice_dep)

# The flow meter has libraries of its own, so that only the programs that use it need them.
capture_dep = declare_dependency()
if with_flow
  capture_dep = declare_dependency(compile_args: '-DNUCA_WITH_CAPTURES',
    link_with: static_library('capture', capture_sources,
      dependencies: [tools_dep, pcap] + codecs),
    dependencies: [tools_dep, pcap])
  meter_dep = declare_dependency(
    link_with: static_library('meter', meter_sources,
      dependencies: [capture_dep, threads]),
    dependencies: capture_dep)
endif
