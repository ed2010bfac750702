# SPDX-License-Identifier: BSD-3-Clause
driver_sources = files('api.c', 'counters.c', 'create.c', 'describe.c', 'ops.c', 'pool.c',
                       'populate.c', 'register.c', 'summary.c', 'telemetry.c', 'upkeep.c',
                       'track/faults.c', 'track/family.c', 'track/held.c', 'track/ledger.c',
                       'track/rings.c', 'track/sites.c', 'track/symbols.c', 'track/telemetry.c',
                       'track/track.c')
# Only its headers: track/symbols.c loads the library when it first needs a function's name.
libdw_headers = dependency('libdw').partial_dependency(compile_args: true, includes: true)
driver_includes = include_directories('include')
driver_internal_includes = include_directories('.')
dpdk_headers = dpdk.partial_dependency(compile_args: true, includes: true)
driver_exports = meson.current_source_dir() / 'version.map'
# Leaks are reported at exit, so the plugin must stay mapped until then.
driver_link_args = ['-Wl,--version-script=' + driver_exports, '-Wl,-z,nodelete']

driver_static = static_library('rte_mempool_nucaslice', driver_sources,
  include_directories: driver_includes,
  dependencies: [dpdk_headers, libdw_headers,
                 nucaslice_dep.partial_dependency(includes: true, compile_args: true)],
  pic: true,
  install: true,
  install_dir: get_option('libdir') / 'nucaslice')

driver_shared = shared_library('rte_mempool_nucaslice',
  link_whole: driver_static,
  dependencies: [dpdk, nucaslice_dep, dependency('dl')],
  link_args: driver_link_args,
  link_depends: driver_exports,
  # Absolute, so that a copy works too: EAL refuses to load it from under a world-writable folder.
  build_rpath: meson.project_build_root() / 'lib',
  install_rpath: '$ORIGIN',
  install: true)

subdir('static')

nucaslice_dpdk_dep = declare_dependency(link_with: driver_shared,
  include_directories: driver_includes,
  dependencies: [dpdk, nucaslice_dep])
