# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('builder.c', 'depot.c', 'handoff.c', 'lock.c', 'pairing.c',
                     'sort.c', 'store.c', 'tags.c', 'take.c')
