# SPDX-License-Identifier: BSD-3-Clause
# The shim has a hidden copy of the library: its fast path is inline, and a program that links
# libnucaslice itself keeps its own arenas, log hook and last error.
shim_exports = meson.current_source_dir() / 'exports.map'
libnucaslice_preload = shared_library('nucaslice-preload', 'malloc.c', 'next.c', 'start.c',
  include_directories: internal_includes,
  link_with: libnucaslice.get_static_lib(),
  dependencies: lib_deps + [dependency('dl')],
  # The compiler must not turn a malloc and a memset here into a call to calloc.
  c_args: '-fno-builtin',
  link_args: ['-Wl,--version-script=' + shim_exports, '-Wl,--wrap=pthread_create', '-Wl,-z,now',
              '-Wl,-z,nodelete'],
  link_depends: shim_exports,
  install: true)
