# SPDX-License-Identifier: BSD-3-Clause
eal_dep = declare_dependency(
  link_with: static_library('app_eal', 'eal.c', dependencies: nucaslice_dpdk_dep),
  include_directories: app_includes, dependencies: nucaslice_dpdk_dep)
