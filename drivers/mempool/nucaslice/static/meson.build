# SPDX-License-Identifier: BSD-3-Clause
# The plugin for statically linked DPDK programs. It names no DPDK library, which would bring a
# second DPDK into the process, and so takes DPDK's symbols from the program.
driver_plugin_for_static = shared_module('rte_mempool_nucaslice',
  link_whole: driver_static,
  dependencies: nucaslice_dep,
  link_args: driver_link_args,
  link_depends: driver_exports,
  build_rpath: meson.project_build_root() / 'lib',
  install_rpath: '$ORIGIN/..',
  install: true,
  install_dir: get_option('libdir') / 'nucaslice')
