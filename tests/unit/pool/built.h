/* SPDX-License-Identifier: BSD-3-Clause */
/* The backend of a builder that has all its objects, made as the driver makes it. */
#ifndef TEST_BUILT_H
#define TEST_BUILT_H

#include <stdlib.h>

#include "pool/builder.h"
#include "support/support.h"

static inline struct nuca_backend *
build_backend(struct nuca_builder *builder)
{
	struct nuca_backend_conf conf;
	struct nuca_backend *backend;
	size_t bytes;

	require(nuca_builder_finish(builder) == 0);
	conf = nuca_builder_index(builder, test_calloc(1, builder->index.bytes));
	conf.threads = conf.cpus;
	bytes = sizeof(*backend) + nuca_backend_bytes(&conf, builder->llcs);
	backend = aligned_alloc(2 * NUCA_LINE, bytes);
	require(backend != NULL);
	nuca_backend_init(memset(backend, 0, bytes), backend + 1, &conf, builder->llcs);
	if (conf.steers)
		nuca_pairing_routes(&builder->pairing, backend);
	nuca_backend_fill(backend, builder->pool_llcs, builder->objects, builder->count);
	return backend;
}

/* Takes NULL. */
static inline void
free_backend(struct nuca_backend *backend)
{
	if (backend != NULL)
		test_free(backend->conf.index.entries);
	free(backend);
}

#endif
