# SPDX-License-Identifier: BSD-3-Clause
# Every process of a run loads this, so it links nothing but the C library, not even a sanitizer.
shared_library('nucaslice-default-ops', 'attach.c', 'pools.c',
  include_directories: [driver_includes, public_includes],
  dependencies: [dpdk.partial_dependency(compile_args: true, includes: true), dependency('dl')],
  gnu_symbol_visibility: 'hidden',
  override_options: 'b_sanitize=none',
  install: true)
