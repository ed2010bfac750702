# SPDX-License-Identifier: BSD-3-Clause
# Engines that only the command line uses. They are linked statically, so that they are never mapped
# into a user's program.
tools_sources = []
tools_parts = ['io', 'host', 'sim', 'measure', 'probe']
if with_partition
  tools_parts += 'partition'
endif
foreach part : tools_parts
  subdir(part)
endforeach

tools_dep = declare_dependency(
  link_with: static_library('tools', tools_sources, dependencies: nucaslice_dep),
  include_directories: include_directories('.'), dependencies: nucaslice_dep)
