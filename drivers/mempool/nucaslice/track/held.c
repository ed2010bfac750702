/* SPDX-License-Identifier: BSD-3-Clause */
#include "held.h"

#include <stdlib.h>
#include <unistd.h>

#include "faults.h"
#include "symbols.h"
#include "util/text.h"

#define GROUPS_LOGGED 12
/* Under 1 s, under 10 s, and so on: an RX ring's objects stay in the first classes. */
#define AGE_CLASSES 5

/* Longer than any mbuf stays in a ring that has traffic, and time enough for a lap of that ring. */
#define OLD_MS 1000
#define LAP_US 20000

static void
list_objects(struct nuca_ledger *ledger, enum nuca_pool_stage stage, struct nuca_held *held)
{
	union nuca_event now = nuca_event_now();

	for (uint32_t number = 0; number < ledger->entry_count; number++) {
		union nuca_event event = nuca_entry_event(&ledger->entries[number]);

		if (stage != NUCA_POOL_UNMAPPED)
			nuca_check_seal(ledger, &ledger->entries[number], now);
		if (event.state == NUCA_OBJECT_HELD)
			held->objects[held->object_count++] = (struct nuca_held_object){
				number, event.site, 0, nuca_event_age_ms(event, now)};
	}
}

/*
 * With mbuf recycling a PMD passes mbufs from a TX ring straight to an RX ring, so the pool never
 * sees them again and they seem as old as a leak. But nobody writes to an mbuf that has leaked.
 */
static void
set_circulating_aside(const struct nuca_ledger *ledger, struct nuca_held *held)
{
	uint32_t kept = 0, old = 0;

	for (uint32_t i = 0; i < held->object_count; i++) {
		struct nuca_held_object *object = &held->objects[i];

		object->checksum =
			nuca_object_checksum(ledger, ledger->entries[object->number].object);
		old += object->age_ms >= OLD_MS;
	}
	if (old > 0)
		usleep(LAP_US);
	for (uint32_t i = 0; i < held->object_count; i++) {
		const struct nuca_held_object *object = &held->objects[i];

		if (object->age_ms < OLD_MS ||
		    object->checksum ==
			    nuca_object_checksum(ledger, ledger->entries[object->number].object))
			held->objects[kept++] = *object;
	}
	held->circulating = held->object_count - kept;
	held->object_count = kept;
}

/* Only the pool knows how many of the objects that are not tracked are in use. */
static uint32_t
count_in_use(const struct nuca_ledger *ledger, enum nuca_pool_stage stage, uint32_t tracked)
{
	const struct rte_mempool *mp;
	uint32_t in_use;

	if (!ledger->head->sampled || stage == NUCA_POOL_UNMAPPED)
		return tracked;
	mp = ledger->tracking->mp;
	in_use = rte_mempool_in_use_count(mp);
	/* DPDK has taken one to free it, unless there was none. */
	if (stage == NUCA_POOL_CLOSING && (in_use < mp->size || tracked < ledger->head->tracked))
		in_use -= in_use > 0;
	return NUCA_MAX(in_use, tracked);
}

static unsigned
age_class(uint64_t age_ms)
{
	unsigned class = 0;

	for (; age_ms >= 1000 && class < AGE_CLASSES - 1; age_ms /= 10)
		class ++;
	return class;
}

static int
oldest_first(const void *left, const void *right)
{
	const struct nuca_held_object *a = left, *b = right;

	return (a->age_ms < b->age_ms) - (a->age_ms > b->age_ms);
}

static int
worst_first(const void *left, const void *right)
{
	const struct nuca_held_group *a = left, *b = right;
	int older = (int)age_class(b->oldest_ms) - (int)age_class(a->oldest_ms);

	return older != 0 ? older : (a->count < b->count) - (a->count > b->count);
}

static void
group_objects(struct nuca_held *held)
{
	qsort(held->objects, held->object_count, sizeof(*held->objects), oldest_first);
	for (uint32_t i = 0; i < held->object_count; i++) {
		const struct nuca_held_object *object = &held->objects[i];
		struct nuca_held_group *group =
			&held->groups[object->site * AGE_CLASSES + age_class(object->age_ms)];

		if (group->count++ == 0)
			group->oldest_ms = object->age_ms;
		group->newest_ms = object->age_ms;
		group->site = object->site;
	}
	for (unsigned i = 0; i < NUCA_MAX_SITES * AGE_CLASSES; i++)
		if (held->groups[i].count > 0)
			held->groups[held->group_count++] = held->groups[i];
	qsort(held->groups, held->group_count, sizeof(*held->groups), worst_first);
}

void
nuca_held_release(struct nuca_held *held)
{
	free(held->objects);
	free(held->groups);
}

int
nuca_held_list(struct nuca_ledger *ledger, enum nuca_pool_stage stage, struct nuca_held *held)
{
	*held = (struct nuca_held){
		.objects = calloc(ledger->head->tracked, sizeof(*held->objects)),
		.groups = calloc((size_t)NUCA_MAX_SITES * AGE_CLASSES, sizeof(*held->groups)),
	};
	if (held->objects == NULL || held->groups == NULL) {
		nuca_held_release(held);
		return nuca_fail(ENOMEM, "no memory to list the objects of pool %s",
				 ledger->head->name);
	}
	list_objects(ledger, stage, held);
	nuca_faults_name(ledger);
	held->in_use = count_in_use(ledger, stage, held->object_count);
	if (stage != NUCA_POOL_UNMAPPED && held->in_use > 0)
		nuca_rings_find(ledger, held->rings);
	if (stage == NUCA_POOL_RUNNING && ledger->head->has_mbufs)
		set_circulating_aside(ledger, held);
	group_objects(held);
	return 0;
}

static void
log_groups(const struct nuca_ledger *ledger, const struct nuca_held *held)
{
	const char *name = ledger->head->name;
	uint32_t left = held->in_use - held->circulating;

	for (uint32_t i = 0; i < NUCA_MIN(held->group_count, GROUPS_LOGGED); i++) {
		const struct nuca_held_group *group = &held->groups[i];

		nuca_log(NUCA_LOG_WARNING, "pool %s:   %u taken %s to %s ago by %s", name,
			 group->count, nuca_format_duration(group->newest_ms).text,
			 nuca_format_duration(group->oldest_ms).text,
			 nuca_site_line(&ledger->head->sites[group->site]).text);
		left -= group->count;
	}
	nuca_symbols_close();
	if (held->circulating > 0)
		nuca_log(NUCA_LOG_WARNING, "pool %s:   %u still being written to, so not leaked",
			 name, held->circulating);
	if (left > 0)
		nuca_log(NUCA_LOG_WARNING, "pool %s:   %u taken elsewhere%s", name, left,
			 ledger->head->sampled ? ", or not sampled" : "");
}

int
nuca_held_log(struct nuca_ledger *ledger, enum nuca_pool_stage stage, const char *state)
{
	const char *name = ledger->head->name;
	struct nuca_held held;

	if (nuca_held_list(ledger, stage, &held) < 0)
		return -ENOMEM;
	if (held.in_use > 0)
		nuca_log(NUCA_LOG_WARNING, "pool %s: %u %sobject%s %s", name, held.in_use,
			 ledger->head->sampled && stage == NUCA_POOL_UNMAPPED ? "sampled " : "",
			 held.in_use > 1 ? "s" : "", state);
	log_groups(ledger, &held);
	for (uint32_t i = 0; i < NUCA_MAX_RINGS && held.rings[i].count > 0; i++)
		nuca_log(NUCA_LOG_WARNING, "pool %s:   %u of them wait in ring %s%s", name,
			 held.rings[i].count, held.rings[i].name,
			 held.rings[i].full ? ", which is full" : "");
	nuca_held_release(&held);
	return (int)held.in_use;
}
