# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('backend.c', 'builder.c', 'count.c', 'get.c', 'handoff.c', 'index.c',
                     'pairing.c', 'put.c', 'queue.c', 'set.c', 'sizing.c', 'traffic.c')
