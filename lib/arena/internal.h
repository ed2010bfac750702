/* SPDX-License-Identifier: BSD-3-Clause */
/* What the project's own programs and tests need of arenas, beyond the public header. */
#ifndef NUCA_ARENA_INTERNAL_H
#define NUCA_ARENA_INTERNAL_H

#include <nucaslice/arena.h>

#include "machine/machine.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As nuca_arena_create(), on another machine than the host. There `conf->cpu` defaults to 0. */
struct nuca_arena *nuca_arena_create_on(const struct nuca_machine *machine,
					const struct nuca_arena_conf *conf);

#ifdef __cplusplus
}
#endif

#endif
