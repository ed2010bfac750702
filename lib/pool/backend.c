/* SPDX-License-Identifier: BSD-3-Clause */
/* How a backend's memory is laid out, and which part of it each CPU uses. */
#include "pool/backend.h"

/*
 * Before DPDK 24.07, af_xdp cannot reach the last objects of a pool, because its UMEM leaves out
 * the gaps at the ends of pages. So the last of every so many are used only when no other is free.
 */
#define TAIL_RATIO 256
/* Parts for threads that DPDK does not know. Each takes a bit for every object, and a stack. */
#define OBJECTS_PER_SPARE_LOCAL 256
#define MIN_SPARE_LOCALS 8
#define MAX_SPARE_LOCALS 128

/* Hands out parts of one block. With a base of 0 it only adds up their sizes. */
struct block {
	uintptr_t base;
	size_t used;
};

static void *
part_of(struct block *block, size_t count, size_t size)
{
	size_t offset = block->used;

	block->used = nuca_align_up(offset + count * size, _Alignof(struct nuca_local));
	return (void *)(block->base + offset);
}

static size_t
route_bytes(const struct nuca_backend_conf *conf)
{
	return conf->steers ? sizeof(struct nuca_route) + conf->index.mask_count : 0;
}

/* A shared set's hints by tag follow its bitmaps. */
static size_t
set_bytes(const struct nuca_backend_conf *conf)
{
	return nuca_align_up(nuca_set_bytes(conf->index.words) +
				     conf->index.mask_count * sizeof(uint32_t),
			     _Alignof(struct nuca_local));
}

/* Places every table but the sets' bitmaps, and returns where those begin. */
static char *
lay_out(struct block *block, struct nuca_backend *backend, const struct nuca_backend_conf *conf,
	const uint16_t *llcs)
{
	unsigned spare = NUCA_MAX(conf->size / OBJECTS_PER_SPARE_LOCAL, MIN_SPARE_LOCALS);

	*backend = (struct nuca_backend){.conf = *conf, .epoch = 1};
	backend->local_count =
		NUCA_MIN(conf->cpus, conf->threads + NUCA_MIN(spare, MAX_SPARE_LOCALS));
	for (unsigned cpu = 0; cpu < conf->cpus; cpu++)
		backend->llc_count = NUCA_MAX(backend->llc_count, llcs[cpu] + 1U);
	backend->locals = part_of(block, backend->local_count, sizeof(*backend->locals));
	backend->shared = part_of(block, backend->llc_count + 1, sizeof(*backend->shared));
	backend->llc_of = part_of(block, conf->cpus, sizeof(*backend->llc_of));
	backend->routes = part_of(block, conf->cpus, route_bytes(conf));
	backend->samples =
		part_of(block, 1, sizeof(*backend->samples) + conf->samples * sizeof(void *));
	return part_of(block, backend->local_count + backend->llc_count + 1, set_bytes(conf));
}

size_t
nuca_backend_bytes(const struct nuca_backend_conf *conf, const uint16_t *llcs)
{
	struct nuca_backend sketch;
	struct block block = {0};

	lay_out(&block, &sketch, conf, llcs);
	return block.used;
}

void
nuca_backend_init(struct nuca_backend *backend, void *tables, const struct nuca_backend_conf *conf,
		  const uint16_t *llcs)
{
	char *bits = lay_out(&(struct block){.base = (uintptr_t)tables}, backend, conf, llcs);

	for (unsigned i = 0; i < backend->local_count; i++, bits += set_bytes(conf))
		nuca_set_init(&backend->locals[i].set, conf->index.words, bits);
	for (unsigned i = 0; i <= backend->llc_count; i++, bits += set_bytes(conf)) {
		nuca_set_init(&backend->shared[i].set, conf->index.words, bits);
		backend->shared[i].lowest = (uint32_t *)(bits + nuca_set_bytes(conf->index.words));
		backend->shared[i].fewest = UINT32_MAX;
		if (conf->handoff == NUCA_HANDOFF_HOT)
			backend->shared[i].handoff.options = NUCA_OPTION_HOT;
	}
	*backend->samples = (struct nuca_queue){.capacity = conf->samples,
						.slots = (void **)(backend->samples + 1)};
	memcpy(backend->llc_of, llcs, conf->cpus * sizeof(*llcs));
}

void
nuca_backend_fill(struct nuca_backend *backend, unsigned llcs, void *const *objects, uint32_t count)
{
	const struct nuca_index *index = &backend->conf.index;
	uint32_t body = count - count / TAIL_RATIO;

	for (uint64_t i = 0; i < count; i++) {
		uint64_t set = i < body ? i * llcs / body : backend->llc_count;

		if (nuca_index_tag(index, objects[i]) == NUCA_TAG_SAMPLED)
			nuca_queue_put(backend->samples, &objects[i], 1);
		else
			nuca_set_add(&backend->shared[set].set, index, &objects[i], 1);
	}
	backend->filled = count;
}

struct nuca_route *
nuca_backend_route(const struct nuca_backend *backend, unsigned cpu)
{
	return (struct nuca_route *)&backend->routes[cpu * route_bytes(&backend->conf)];
}

/*
 * Parts go to CPUs as they first call, so that counting visits only those that are in use. CPUs
 * that come when none is left share the later half, because lcores tend to come first.
 */
struct nuca_local *
nuca_backend_local(struct nuca_backend *backend, unsigned cpu)
{
	struct nuca_local *local = nuca_local_of(backend, cpu);
	unsigned given;

	if (__builtin_expect(local != NULL, 1))
		return local;
	nuca_lock(&backend->giving);
	given = backend->locals_given;
	local = backend->local_of[cpu];
	if (local == NULL && given == backend->local_count) {
		local = &backend->locals[given - 1 - cpu % ((given + 1) / 2)];
	} else if (local == NULL) {
		local = &backend->locals[given];
		local->cpu = cpu;
		local->llc = backend->llc_of[cpu];
		__atomic_store_n(&backend->locals_given, given + 1, __ATOMIC_RELEASE);
	}
	__atomic_store_n(&backend->local_of[cpu], local, __ATOMIC_RELEASE);
	nuca_unlock(&backend->giving);
	return local;
}

bool
nuca_local_lock(struct nuca_local *local, bool waits)
{
	if (!waits && !nuca_lock_replace(&local->lock.lock, 0))
		return false;
	if (waits && nuca_lock(&local->lock.lock))
		nuca_set_repair(&local->set);
	/* Revoking interrupts the process's running threads, so each time the bias waits longer. */
	if (nuca_bias_revoke(&local->lock))
		local->bias_at = 2 * (local->totals.gets + local->totals.puts);
	return true;
}

void
nuca_shared_lock(const struct nuca_backend *backend, struct nuca_shared *shared)
{
	if (!nuca_lock(&shared->lock))
		return;
	nuca_set_repair(&shared->set);
	for (unsigned tag = 0; tag < backend->conf.index.mask_count; tag++)
		NUCA_WRITE_ONCE(shared->lowest[tag], 0);
}
