# SPDX-License-Identifier: BSD-3-Clause
nucaslice_dpdk_dep = declare_dependency(dependencies: [dpdk, nucaslice_dep])
