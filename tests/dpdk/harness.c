/* SPDX-License-Identifier: BSD-3-Clause */
#include "harness.h"

#include <stdlib.h>

#include <rte_eal.h>
#include <rte_launch.h>

#include "machine/machine.h"
#include "machine/threads.h"
#include "util/text.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define COUNT_LEAKS(on) ((on) ? __lsan_enable() : __lsan_disable())
#else
#define COUNT_LEAKS(on) (void)(on)
#endif

static char message[1024], warning[1024];

static void
keep_message(enum nuca_log_level level, const char *text, void *context UNUSED)
{
	if (level != NUCA_LOG_DEBUG)
		snprintf(message, sizeof(message), "%s", text);
	if (level == NUCA_LOG_WARNING)
		snprintf(warning, sizeof(warning), "%s", text);
}

const char *
last_warning(void)
{
	return warning;
}

const char *
last_message(void)
{
	return message;
}

void
harness_start(int argc, char **argv)
{
	/* What EAL itself never frees is not our leak. */
	COUNT_LEAKS(false);
	if (rte_eal_init(argc, argv) < 0 || rte_lcore_count() != 2)
		rte_exit(EXIT_FAILURE, "EAL did not start with two lcores\n");
	COUNT_LEAKS(true);
	nuca_set_log_hook(keep_message, NULL);
}

unsigned
cpu_of(unsigned lcore)
{
	return (unsigned)nuca_first_cpu(rte_lcore_cpuset(lcore));
}

void
needs_two_cpus(void)
{
	if (cpu_of(0) == cpu_of(1))
		skip_because("both lcores are on one CPU");
}

void
needs_hugepages(void)
{
	if (!rte_eal_has_hugepages())
		skip_because("it needs hugepages");
}

struct nuca_settings
steered_by(const char *masks, enum nuca_policy policy, enum nuca_layout layout)
{
	static char json[32 * NUCA_MAX_CPUS];
	struct nuca_settings settings;

	snprintf(
		json, sizeof(json),
		"{\"format\": 1, \"name\": \"made-up\", \"hash\": {\"slices\": 4, \"masks\": [%s], "
		"\"table\": [0, 1, 2, 3]}, \"pool_policy\": \"closest-one\", \"latency\": {",
		masks);
	for (unsigned cpu = 0; cpu < nuca_machine_host()->info.cpu_count; cpu++)
		nuca_append(json, sizeof(json), "%s\"%u\":%s", cpu > 0 ? "," : "", cpu,
			    cpu == cpu_of(1) ? "[52,44,40,31]" : "[31,40,44,52]");
	nuca_append(json, sizeof(json), "}}");
	nuca_settings_default(&settings);
	nuca_settings_set(&settings, "profile", scratch_file("made-up.json", json));
	settings.policy = policy;
	settings.layout = layout;
	return settings;
}

struct nuca_settings
steered(enum nuca_policy policy, enum nuca_layout layout)
{
	return steered_by("\"0x200\", \"0x400\"", policy, layout);
}

struct rte_mempool *
mbuf_pool(unsigned count, unsigned cache, const struct nuca_settings *settings)
{
	static unsigned serial;
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;

	*warning = '\0';
	/* A failed test leaves its pool behind. */
	snprintf(name, sizeof(name), "mbufs%u", serial++);
	pool = nuca_pktmbuf_pool_create(name, count, cache, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					SOCKET_ID_ANY, settings);
	require(pool != NULL);
	return pool;
}

struct rte_mempool *
pool_of_kind(unsigned kind, enum nuca_track track, unsigned count, unsigned cache)
{
	struct nuca_settings settings =
		steered(kind == 0 ? NUCA_POLICY_CLOSEST_ONE : NUCA_POLICY_SPREAD, NUCA_LAYOUT_AUTO);

	settings.handoff = kind == 2 ? NUCA_HANDOFF_FIFO : NUCA_HANDOFF_AUTO;
	settings.track = kind == 3 ? track : NUCA_TRACK_OFF;
	return mbuf_pool(count, cache, &settings);
}

struct nuca_mempool_stats
stats_of(const struct rte_mempool *pool, int cpu)
{
	struct nuca_mempool_stats stats;

	require(nuca_mempool_stats(pool, cpu, &stats) == 0);
	return stats;
}

void
on_worker(lcore_function_t *function, void *argument)
{
	require(rte_eal_remote_launch(function, argument, 1) == 0);
	assert_int_equal(rte_eal_wait_lcore(1), 0);
}
