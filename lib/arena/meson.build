# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('aim.c', 'alloc.c', 'create.c', 'directory.c', 'draw.c', 'follow.c',
                     'heap.c', 'registry.c', 'thread.c', 'watch.c')
