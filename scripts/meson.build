# SPDX-License-Identifier: BSD-3-Clause
shared_module('demo_ring', 'demo_ring.c', dependencies: [nucaslice_dep, dpdk, dependency('dl')])
