# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('backend.c', 'builder.c', 'count.c', 'get.c', 'handoff.c', 'index.c',
                     'lock.c', 'pairing.c', 'put.c', 'queue.c', 'set.c', 'traffic.c', 'sizing.c')
