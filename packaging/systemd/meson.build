# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['nucaslice-flow', 'nucaslice-l2fwd']
  configure_file(input: name + '.service.in', output: name + '.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system')
endforeach
