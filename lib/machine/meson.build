# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('attribute.c', 'host.c', 'identity.c', 'memory.c', 'threads.c', 'timer.c', 'topology.c')
