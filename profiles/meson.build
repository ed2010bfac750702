# SPDX-License-Identifier: BSD-3-Clause
shipped_names = [
  'zen3', 'intel-2', 'intel-4', 'intel-8', 'intel-16', 'core-6', 'core-8', 'core-10', 'core-12',
  'core-12-14900k', 'icx-28', 'icx-40', 'knl-38', 'skx-14', 'skx-18', 'skx-20', 'skx-22',
  'skx-24', 'skx-26', 'skx-28', 'spr-56', 'spr-60', 'core-8-9900', 'crystalwell-4', 'ccn502-2',
  'ccn502-4',
]

# Each is also a string in the library, so that its name works with nothing installed.
shipped_entries = []
foreach name : shipped_names
  text = import('fs').read(name + '.json')
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '')
  shipped_entries += '{"@0@", "@1@"}'.format(name, text)
  install_data(name + '.json', install_dir: get_option('datadir') / 'nucaslice/profiles')
endforeach
