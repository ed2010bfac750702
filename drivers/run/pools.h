/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the driver of each new pool, by the variables that `run` and `compare` set. */
#ifndef RUN_POOLS_H
#define RUN_POOLS_H

#include <dlfcn.h>

/* This library is not linked with DPDK. Gives a symbol's address, or NULL if there is none. */
#define IN_PROCESS(name) ((typeof(name) *)dlsym(RTLD_DEFAULT, #name))

/* The driver for mbuf pools, given the one that the program's options name. Both may be NULL. */
const char *pools_mbuf_driver(const char *chosen);

/* Call it once all drivers have registered, and before other threads can make pools. */
void pools_intercept(void *unused);

#endif
