# SPDX-License-Identifier: BSD-3-Clause
project('nucaslice', 'c', 'cpp',
  version: '1.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'cpp_std=gnu++17', 'warning_level=2', 'optimization=2',
                    'debug=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DNUCA_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-fno-semantic-interposition'), language: ['c', 'cpp'])
add_project_arguments('-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', language: 'c')
if get_option('checks') or get_option('optimization') in ['0', 'g']
  add_project_arguments('-DNUCA_DEBUG', language: ['c', 'cpp'])
endif

threads = dependency('threads')
libm = cc.find_library('m')
jansson = dependency('jansson')
hwloc = dependency('hwloc', version: '>= 2.0')
dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
pcap = dependency('libpcap', required: get_option('flow'))
codecs = [cc.find_library('bz2', has_headers: 'bzlib.h', required: get_option('flow'))]
foreach name : ['zlib', 'libzstd', 'liblzma', 'liblz4']
  codecs += dependency(name, required: get_option('flow'))
endforeach
with_flow = true
foreach needed : [pcap] + codecs
  with_flow = with_flow and needed.found()
endforeach
with_partition = get_option('partition').allowed()
cmocka = dependency('cmocka', required: get_option('tests'))

subdir('profiles')
subdir('lib')
subdir('drivers/mempool/nucaslice')
subdir('drivers/run')
subdir('tools')
subdir('apps')
subdir('scripts')
subdir('packaging')
if cmocka.found()
  subdir('tests')
endif
summary({'flow': with_flow, 'partition': with_partition, 'tests': cmocka.found()},
  section: 'Features', bool_yn: true)
