# SPDX-License-Identifier: BSD-3-Clause
# Only `nucaslice run` loads this, so it is never linked into the PMD folder.
shared_library('nucaslice-default-ops', 'default_ops.c',
  include_directories: [driver_includes, public_includes],
  dependencies: [dpdk, dependency('dl')],
  install: true)
