/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench create`: how long a large pool takes to create. */
#include <rte_eal.h>

#include "bench/bench.h"
#include "bench/pool/subjects.h"

#define SUBJECTS "ring_mp_mc,nucaslice,closest-one+dense,closest-one+carved"
#define ROUNDS 4

/* The most that Open vSwitch asks for. */
static const struct pool_shape shape = {
	.mbufs = 262144, .cache = 256, .data_room = RTE_MBUF_DEFAULT_BUF_SIZE};

struct creation {
	struct nuca_settings settings;
	struct pool_subjects subjects;
};

static double
time_creation(void *context, unsigned subject, unsigned round __rte_unused)
{
	const struct creation *creation = context;
	uint64_t started_ns = nuca_now_ns();
	struct rte_mempool *pool =
		pools_make(&creation->subjects.each[subject], &creation->settings, &shape);
	uint64_t took_ns = nuca_now_ns() - started_ns;

	if (pool == NULL)
		return -errno;
	rte_mempool_free(pool);
	return (double)took_ns / 1e6;
}

static int
report(const struct pool_subjects *subjects, struct nuca_paired *paired)
{
	struct results *results = results_create("create");

	results_chart(results, &(struct results_chart){.id = "create",
						       .title = "Creating a pool of 262,144 mbufs",
						       .axis = RESULTS_NONE,
						       .unit = "ms",
						       .baseline = subjects->each[0].name});
	for (unsigned i = 0; i < subjects->count; i++)
		results_subject(results, subjects->each[i].name, 0, paired, i, 0);
	results_note(results, "In %s.", rte_eal_has_hugepages() ? "hugepages" : "4 KiB pages");
	return bench_finish(results, 0);
}

static int
run(int argc, char **argv)
{
	static struct creation creation;
	struct nuca_paired *paired;
	int status = cli_parse(argc, argv, &(struct cli_syntax){0}, NULL);

	if (status < 0)
		return status;
	pool_subjects_add(&creation.subjects, SUBJECTS);
	if (nuca_settings_from_env(&creation.settings) < 0 ||
	    pools_start_dpdk(&shape, 1, false) < 0)
		return -errno;
	paired = nuca_paired_create(creation.subjects.count, ROUNDS);
	status =
		paired != NULL ? nuca_paired_run(paired, ROUNDS, time_creation, &creation) : -errno;
	if (status == 0)
		status = report(&creation.subjects, paired);
	nuca_paired_free(paired);
	rte_eal_cleanup();
	return status;
}

static const struct cli_command bench_create = {
	.name = "bench create",
	.summary = "Time the creation of a large pool",
	.arguments = "[--json]",
	.help = "Creates 262,144 mbufs with ring_mp_mc, and with the driver under each layout.\n\n"
		"  --json  print JSON\n",
	.run = run,
};

CLI_REGISTER(bench_create)
