# SPDX-License-Identifier: BSD-3-Clause
nucaslice_l2fwd = executable('nucaslice-l2fwd', 'main.c', 'options.c', 'rates.c',
  dependencies: recorder_dep, install: true, install_rpath: program_rpath)
