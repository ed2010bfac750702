# SPDX-License-Identifier: BSD-3-Clause
# What an installation holds besides the programs and libraries, and what a parent project sees.
datadir = get_option('datadir')
plugin_name = 'librte_mempool_nucaslice.so'

install_subdir('../lib/include', install_dir: get_option('includedir'), strip_directory: true)
install_subdir('../drivers/mempool/nucaslice/include', install_dir: get_option('includedir'),
  strip_directory: true)
install_subdir('../docs', install_dir: datadir / 'doc/nucaslice', strip_directory: true)
install_subdir('../examples', install_dir: datadir / 'doc/nucaslice')

# Every DPDK program loads whatever is in the PMD folder, and stops if it cannot. So only a
# system-wide installation goes there; any other gets a PMD folder under its own prefix.
pmd_dir = get_option('pmd_dir')
if pmd_dir == 'auto' and meson.is_subproject()
  pmd_dir = 'none'
elif pmd_dir == 'auto'
  pmd_dir = cc.get_define('RTE_EAL_PMD_PATH', prefix: '#include <rte_config.h>',
    dependencies: dpdk).strip('"')
  prefix = get_option('prefix')
  if prefix not in ['/usr', '/usr/local'] and not pmd_dir.startswith(prefix + '/')
    pmd_dir = libdir / 'dpdk' / import('fs').name(pmd_dir)
  endif
endif
if pmd_dir not in ['none', '']
  install_symlink(plugin_name, pointing_to: libdir / plugin_name, install_dir: pmd_dir)
endif
summary('PMD folder', pmd_dir)

# `pkg-config --static` puts this folder first in the search, so that -l finds the archives.
archives = 'nucaslice/static'
install_symlink('libnucaslice.a', pointing_to: '../../libnucaslice.a',
  install_dir: get_option('libdir') / archives)
install_symlink('librte_mempool_nucaslice.a', pointing_to: '../librte_mempool_nucaslice.a',
  install_dir: get_option('libdir') / archives)

foreach name : ['nucaslice', 'nucaslice-dpdk']
  configure_file(input: name + '.pc.in', output: name + '.pc',
    configuration: {
      'prefix': get_option('prefix'),
      'libdir': '${prefix}' / get_option('libdir'),
      'includedir': '${prefix}' / get_option('includedir'),
      'archives': archives,
      # Users' programs, like ours, must start without LD_LIBRARY_PATH or ldconfig.
      'rpath': program_rpath == '' ? '' : '-Wl,-rpath,${libdir}',
      'version': meson.project_version(),
    },
    install_dir: get_option('libdir') / 'pkgconfig')
endforeach

# A parent project gets the archives, so that it has nothing of ours to ship.
library_for_parent = declare_dependency(link_with: libnucaslice.get_static_lib(),
  include_directories: public_includes, dependencies: lib_deps)
meson.override_dependency('nucaslice', library_for_parent)
meson.override_dependency('nucaslice-dpdk', declare_dependency(link_whole: driver_static,
  include_directories: driver_includes, dependencies: [library_for_parent, dpdk]))

programs = {
  'nucaslice': [nucaslice_cli, 'measure, use and partition the slices of the last-level cache'],
}
if with_flow
  subdir('systemd')
  programs += {
    'nucaslice-flow': [nucaslice_flow, 'turn packets into flow records'],
    'nucaslice-l2fwd': [nucaslice_l2fwd, 'forward frames between DPDK ports'],
  }
endif
foreach name, program : programs
  install_data('completion.bash', rename: name, install_dir: datadir / 'bash-completion/completions')
  # The pages come from running the programs, which a cross build may be unable to do.
  if not meson.is_cross_build()
    custom_target(name + '.1', output: name + '.1', capture: true,
      command: [find_program('manual.py'), meson.project_version(), program[1],
                meson.current_source_dir(), program[0]],
      depend_files: files('description.man', 'examples.man', 'trailer.man'),
      install: true, install_dir: get_option('mandir') / 'man1')
  endif
endforeach
