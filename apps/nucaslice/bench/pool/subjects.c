/* SPDX-License-Identifier: BSD-3-Clause */
#include "bench/pool/subjects.h"

#include <rte_errno.h>

#include "common/cli.h"
#include "common/eal.h"
#include "util/text.h"

#define OURS NUCA_MEMPOOL_OPS " "
#define MEMPOOL_HEADER_BYTES 64
#define SMALL_PAGE 4096
/* For a pool's caches, its state and its workers. */
#define SPARE_BYTES (8 * NUCA_MIB)

static bool
apply_word(struct nuca_settings *settings, const char *word)
{
	static const char *const names[] = {"policy", "layout", "handoff", "track"};

	if (strcmp(word, "tracked") == 0)
		word = "on";
	for (unsigned i = 0; i < NUCA_COUNT(names) && *word != '\0'; i++)
		if (nuca_settings_set(settings, names[i], word) == 0)
			return true;
	return strcmp(word, "again") == 0;
}

/* Applies the words after "nucaslice ". Returns whether each of them is a setting's value. */
static bool
apply_words(struct pool_subject subject, struct nuca_settings *settings)
{
	char *words = strchr(subject.name, ' ');

	if (words != NULL)
		words++;
	while (words != NULL)
		if (!apply_word(settings, strsep(&words, "+")))
			return false;
	return true;
}

static int
parse_subject(const char *name, struct pool_subject *subject)
{
	struct nuca_settings settings;

	nuca_settings_default(&settings);
	snprintf(subject->name, sizeof(subject->name), OURS "%s", name);
	subject->ours = apply_words(*subject, &settings);
	if (subject->ours)
		return 0;
	if (*name == '\0' || strchr(subject->name, '+') != NULL)
		return cli_bad_usage("--subjects: '%s' names no driver and no settings", name);
	snprintf(subject->name, sizeof(subject->name), "%s", name);
	subject->ours = strcmp(name, NUCA_MEMPOOL_OPS) == 0;
	return 0;
}

int
pool_subjects_add(struct pool_subjects *subjects, const char *list)
{
	char copy[POOLS_AT_ONCE * sizeof(subjects->each[0].name)], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", list);
	for (; rest != NULL; subjects->count++) {
		if (subjects->count == POOLS_AT_ONCE)
			return cli_bad_usage("--subjects: give 1 to %d names", POOLS_AT_ONCE);
		if (parse_subject(nuca_trim(strsep(&rest, ",")), &subjects->each[subjects->count]) <
		    0)
			return CLI_BAD_USAGE;
	}
	return 0;
}

int
pools_start_dpdk(const struct pool_shape *shape, unsigned pools, bool same_memory)
{
	size_t slot = MEMPOOL_HEADER_BYTES + sizeof(struct rte_mbuf) + shape->private_size +
		      shape->data_room;
	size_t megabytes = pools * (shape->mbufs * slot + SPARE_BYTES) / NUCA_MIB;
	char memory[32];
	int status;

	/* Without hugepages, no mbuf may cross from one small page into the next. */
	if (!app_has_hugepages(megabytes))
		megabytes = megabytes * nuca_align_up(slot, SMALL_PAGE) /
			    (slot * NUCA_MAX(SMALL_PAGE / slot, 1));
	snprintf(memory, sizeof(memory), "-m%zu", megabytes);
	status = app_eal_start(2, megabytes, (const char *[]){same_memory ? memory : NULL, NULL});
	if (status == 0 && rte_lcore_count() < 2)
		return nuca_fail(ENOTSUP, "comparing pools needs two CPUs");
	return status;
}

struct rte_mempool *
pools_make(const struct pool_subject *subject, const struct nuca_settings *settings,
	   const struct pool_shape *shape)
{
	struct nuca_settings own = *settings;
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;
	static unsigned serial;

	snprintf(name, sizeof(name), "bench%u", serial++);
	if (subject->ours) {
		apply_words(*subject, &own);
		return nuca_pktmbuf_pool_create(name, shape->mbufs, shape->cache,
						shape->private_size, shape->data_room,
						SOCKET_ID_ANY, &own);
	}
	pool = rte_pktmbuf_pool_create_by_ops(name, shape->mbufs, shape->cache, shape->private_size,
					      shape->data_room, SOCKET_ID_ANY, subject->name);
	if (pool == NULL)
		return nuca_fail_null(rte_errno, "%s: %s", subject->name, rte_strerror(rte_errno));
	return pool;
}

void
pool_subject_note(struct results *results, const struct pool_subject *subject,
		  const struct nuca_mempool_stats *stats)
{
	if (subject->ours && stats->steering)
		results_note(results, "`%s` steers: policy %s, layout %s, %s.", subject->name,
			     nuca_policy_name(stats->policy), nuca_layout_name(stats->layout),
			     *stats->profile ? stats->profile : "by page patterns");
	else if (subject->ours)
		results_note(results, "`%s` does not steer: %s.", subject->name, stats->reason);
}
