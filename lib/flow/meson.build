# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('parse.c', 'parse_link.c', 'parse_wifi.c', 'parse_mpls.c', 'parse_ip.c',
  'parse_tunnel.c', 'key.c')
lib_sources += files('node.c', 'index.c', 'address_slab.c', 'storage.c', 'table.c', 'grow.c',
  'count.c', 'end.c', 'control.c', 'walk.c', 'fragments.c', 'recolor.c')

# Intel's cores from Skylake to Cascade Lake run a loop slowly if one of its jumps crosses a 32-byte
# boundary. Without padding, any edit can move the per-packet path's speed by several percent.
flow_burst = static_library('flow_burst', 'update.c',
  include_directories: include_directories('..', '../include'),
  c_args: cc.first_supported_argument('-mbranches-within-32B-boundaries',
                                      '-Wa,-mbranches-within-32B-boundaries'),
  pic: true)
