/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/handoff.h"

#include "util/paired.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

/* A test takes some 50 laps, of which about two thirds use a way that is not the best. */
#define LAPS_BEFORE_FIRST_TEST 16
#define LAPS_BETWEEN_TESTS 1024
/* Long enough for the objects in flight, or in the cooling zone, to come round once. */
#define WARM_LAPS 3
#define COOL_WARM_LAPS 15
/* Slower than this, it is the traffic that sets the pace, and no way can help. */
#define IDLE_PACE_NS 400
/* The hot way has the smallest footprint, so another has to beat it clearly. */
#define HOT_BONUS 0.95

static void
wait_laps(struct nuca_tuner *tuner, unsigned laps)
{
	tuner->left = (int32_t)(laps * NUCA_HANDOFF_LAP);
}

void
nuca_tuner_init(struct nuca_tuner *tuner, enum nuca_handoff setting, bool can_flush)
{
	enum nuca_handoff last = can_flush ? NUCA_HANDOFF_FLUSH : NUCA_HANDOFF_COOL;

	*tuner = (struct nuca_tuner){.way = NUCA_HANDOFF_HOT, .last = last};
	if (setting != NUCA_HANDOFF_AUTO) {
		tuner->way = NUCA_MIN(setting, last);
		tuner->last = NUCA_HANDOFF_AUTO;
	}
	wait_laps(tuner, LAPS_BEFORE_FIRST_TEST);
}

static void
try_way(struct nuca_tuner *tuner, enum nuca_handoff way)
{
	tuner->testing = true;
	tuner->way = way;
	tuner->lap = -1;
	wait_laps(tuner, way == NUCA_HANDOFF_COOL ? COOL_WARM_LAPS : WARM_LAPS);
}

static void
keep_fastest(struct nuca_tuner *tuner)
{
	enum nuca_handoff fastest = NUCA_HANDOFF_HOT;

	tuner->pace[NUCA_HANDOFF_HOT] *= HOT_BONUS;
	for (enum nuca_handoff way = NUCA_HANDOFF_COOL; way <= tuner->way; way++)
		if (tuner->pace[way] < tuner->pace[fastest])
			fastest = way;
	tuner->way = fastest;
	tuner->testing = false;
	wait_laps(tuner, LAPS_BETWEEN_TESTS);
}

static void
finish_way(struct nuca_tuner *tuner)
{
	/* The median, because an interrupt or a lull in the traffic spoils a lap. */
	tuner->pace[tuner->way] = nuca_spread_of(tuner->laps, NUCA_HANDOFF_LAPS).median;
	if (tuner->way == tuner->last || tuner->pace[NUCA_HANDOFF_HOT] > IDLE_PACE_NS)
		keep_fastest(tuner);
	else
		try_way(tuner, tuner->way + 1);
}

void
nuca_tuner_advance(struct nuca_tuner *tuner, uint64_t now_ns)
{
	if (tuner->last == NUCA_HANDOFF_AUTO) {
		wait_laps(tuner, LAPS_BETWEEN_TESTS);
		return;
	}
	if (!tuner->testing) {
		try_way(tuner, NUCA_HANDOFF_HOT);
		return;
	}
	if (tuner->lap >= 0)
		tuner->laps[tuner->lap] =
			(double)(now_ns - tuner->lap_started_ns) / (NUCA_HANDOFF_LAP - tuner->left);
	tuner->lap_started_ns = now_ns;
	wait_laps(tuner, 1);
	if (++tuner->lap == NUCA_HANDOFF_LAPS)
		finish_way(tuner);
}

#ifdef __x86_64__
#define TARGET(features) __attribute__((target(features)))

/* The older CLFLUSH waits for each line in turn, which is slower than what it would save. */
bool
nuca_can_flush(void)
{
	unsigned eax, ebx, ecx, edx;

	return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT);
}

TARGET("clflushopt") void nuca_flush_objects(void *const *objects, unsigned count, unsigned lines)
{
	for (unsigned i = 0; i < count; i++)
		for (unsigned line = 0; line < lines; line++)
			_mm_clflushopt((char *)objects[i] + line * NUCA_LINE);
}
#else
#define TARGET(features)

bool
nuca_can_flush(void)
{
	return false;
}

void
nuca_flush_objects(void *const *objects, unsigned count, unsigned lines)
{
	(void)objects, (void)count, (void)lines;
}
#endif

/* From the end, which DPDK's cache hands out first. x86-64 CPUs without PREFETCHW skip it. */
TARGET("prfchw") void nuca_prefetch_objects(void *const *objects, unsigned count, unsigned lines)
{
	while (count-- > 0)
		for (unsigned line = 0; line < lines; line++)
			__builtin_prefetch((char *)objects[count] + line * NUCA_LINE, 1);
}
