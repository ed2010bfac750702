# SPDX-License-Identifier: BSD-3-Clause
lib_sources = []
lib_parts = ['util', 'machine', 'profile', 'place', 'timing', 'steering', 'tenant', 'pool', 'arena',
             'flow']
foreach part : lib_parts
  subdir(part)
endforeach

public_includes = include_directories('include')
internal_includes = include_directories('.', 'include')
lib_deps = [threads, libm, jansson, hwloc]
public_exports = meson.current_source_dir() / 'version.map'
internal_exports = configure_file(input: 'internal.map.in', output: 'internal.map',
  configuration: {'version': meson.project_version()})

libnucaslice = both_libraries('nucaslice', lib_sources,
  objects: flow_burst.extract_all_objects(recursive: false),
  include_directories: internal_includes,
  dependencies: lib_deps,
  # Threads run the library's destructors as they end, so dlclose() must not unmap it.
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions',
              '-Wl,--version-script=' + public_exports,
              '-Wl,--version-script=' + meson.current_build_dir() / 'internal.map'],
  link_depends: [public_exports, internal_exports],
  version: meson.project_version(),
  install: true)

# The project's own programs see the internal headers too. They link the shared library, as the
# driver does, so that a process has one log hook and one last error.
nucaslice_dep = declare_dependency(link_with: libnucaslice.get_shared_lib(),
  include_directories: internal_includes, dependencies: lib_deps)

# Installed programs find the library under any prefix, and before ldconfig has run.
libdir = get_option('prefix') / get_option('libdir')
program_rpath = get_option('prefix') == '/usr' ? '' : libdir

subdir('preload')
