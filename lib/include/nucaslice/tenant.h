/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tenant's end of the channel to `nucaslice govern`. Pools and arenas open one by themselves
 * when the TENANT setting is given; a program needs its own only to report a figure.
 */
#ifndef NUCASLICE_TENANT_H
#define NUCASLICE_TENANT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct nuca_tenant;

/* Works whether or not a governor runs yet. Several handles may share a name. */
struct nuca_tenant *nuca_tenant_open(const char *name);
void nuca_tenant_close(struct nuca_tenant *tenant);

/* The colours that a governor last gave, or 0 if none has. One load; any thread; never blocks. */
uint64_t nuca_tenant_colors(const struct nuca_tenant *tenant);

#ifdef __cplusplus
}
#endif

#endif
