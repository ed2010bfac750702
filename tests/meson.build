# SPDX-License-Identifier: BSD-3-Clause
test_dep = declare_dependency(
  link_with: static_library('test_support', 'support/support.c',
    dependencies: [cmocka, tools_dep]),
  include_directories: include_directories('.'),
  dependencies: [cmocka, tools_dep])
test_env = {
  'NUCA_TEST_SOURCE': meson.project_source_root(),
  # A profile that the developer's own probe left must not reach the tests.
  'XDG_CONFIG_HOME': meson.current_build_dir() / 'no-config',
  'XDG_CONFIG_DIRS': meson.current_build_dir() / 'no-config',
}

# Each folder adds entries of the form name: {'sources': files, 'deps': optional list}.
unit_tests = {}
foreach part : lib_parts + ['preload'] + tools_parts
  if import('fs').is_file('unit' / part / 'meson.build')
    subdir('unit' / part)
  endif
endforeach
# Unit tests call functions that the shared library hides. They take all of the archive, so that no
# call reaches a second copy of the library's state in the shared one.
foreach name, unit : unit_tests
  test(name,
    executable('test_' + name, unit['sources'], dependencies: [test_dep] + unit.get('deps', []),
      link_whole: libnucaslice.get_static_lib()),
    env: test_env, suite: 'unit', timeout: 300)
endforeach

subdir('dpdk')
subdir('run')
subdir('server')

# Other scripts link these. Compiling them here keeps them under the warnings and the linters.
static_library('compile_only', '../examples/reflect.c', 'compat/user.c',
  dependencies: nucaslice_dpdk_dep, build_by_default: get_option('b_sanitize') == 'none')
subdir('fuzz')
