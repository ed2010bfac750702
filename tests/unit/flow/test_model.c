/* SPDX-License-Identifier: BSD-3-Clause */
/* Random traffic in random bursts gives the records that a plain array of flows does. */
#include <stdlib.h>

#include "flows.h"

#define PACKETS 20000
#define MAX_FLOWS 3000
#define LONGEST_BURST 70

struct model {
	struct nuca_flow_conf conf;
	struct nuca_flow flows[MAX_FLOWS];
	bool open[MAX_FLOWS];
	uint32_t open_count;
	struct nuca_flow records[PACKETS];
	size_t count;
};

static void
model_end(struct model *model, uint32_t flow, uint64_t now_ns, enum nuca_flow_end end)
{
	bool idle = now_ns - model->flows[flow].last_ns > model->conf.idle_ns;

	model->records[model->count] = model->flows[flow];
	model->records[model->count++].end = idle ? NUCA_FLOW_IDLE : end;
	model->open[flow] = false;
	model->open_count--;
}

static uint32_t
model_idlest(const struct model *model)
{
	uint32_t idlest = MAX_FLOWS;

	for (uint32_t flow = 0; flow < MAX_FLOWS; flow++)
		if (model->open[flow] &&
		    (idlest == MAX_FLOWS ||
		     model->flows[flow].last_ns < model->flows[idlest].last_ns))
			idlest = flow;
	return idlest;
}

static void
model_update(struct model *model, uint32_t number, const struct nuca_packet *packet)
{
	struct nuca_flow *flow = &model->flows[number];
	struct nuca_flow_key key = packet->key;
	uint64_t now_ns = packet->time_ns;
	struct nuca_flow_counts *counts;

	if (model->open[number] && now_ns - flow->last_ns > model->conf.idle_ns)
		model_end(model, number, now_ns, NUCA_FLOW_IDLE);
	if (model->open[number] && now_ns - flow->first_ns >= model->conf.active_ns) {
		key = flow->key;
		model_end(model, number, now_ns, NUCA_FLOW_ACTIVE);
	}
	if (!model->open[number]) {
		if (model->open_count == model->conf.max_flows)
			model_end(model, model_idlest(model), now_ns, NUCA_FLOW_LIMIT);
		*flow = (struct nuca_flow){.key = key, .first_ns = now_ns};
		model->open[number] = true;
		model->open_count++;
	}
	counts = flow->key.sport == packet->key.sport ? &flow->forward : &flow->reverse;
	counts->packets++;
	counts->bytes += packet->bytes;
	counts->tcp_flags |= packet->tcp_flags;
	flow->last_ns = now_ns;
}

static int
by_start(const void *left, const void *right)
{
	const struct nuca_flow *one = left, *other = right;

	return (one->first_ns > other->first_ns) - (one->first_ns < other->first_ns);
}

static void
assert_counts_equal(const struct nuca_flow_counts *one, const struct nuca_flow_counts *other)
{
	assert_int_equal(one->packets, other->packets);
	assert_int_equal(one->bytes, other->bytes);
	assert_int_equal(one->tcp_flags, other->tcp_flags);
}

static void
assert_same_records(struct fixture *fixture, struct model *model)
{
	require(fixture->count == model->count);
	qsort(fixture->records, fixture->count, sizeof(struct nuca_flow), by_start);
	qsort(model->records, model->count, sizeof(struct nuca_flow), by_start);
	for (size_t i = 0; i < model->count; i++) {
		const struct nuca_flow *got = &fixture->records[i], *expected = &model->records[i];

		assert_memory_equal(&got->key, &expected->key, sizeof(got->key));
		assert_int_equal(got->end, expected->end);
		assert_int_equal(got->first_ns, expected->first_ns);
		assert_int_equal(got->last_ns, expected->last_ns);
		assert_counts_equal(&got->forward, &expected->forward);
		assert_counts_equal(&got->reverse, &expected->reverse);
	}
}

static void
run(uint32_t flows, struct nuca_flow_conf conf)
{
	struct model *model = calloc(1, sizeof(*model));
	uint64_t seed = conf.seed, now_ns = UINT64_C(1) << 63;
	struct nuca_packet burst[LONGEST_BURST];
	struct fixture fixture;

	require(model != NULL);
	model->conf = conf;
	fixture_open(&fixture, conf);
	for (uint32_t sent = 0, count; sent + LONGEST_BURST <= PACKETS; sent += count) {
		count = nuca_random_below(&seed, LONGEST_BURST + 1);
		for (uint32_t i = 0; i < count; i++) {
			uint32_t flow =
				nuca_random_below(&seed, 1 + nuca_random_below(&seed, flows));

			now_ns += 1 + nuca_random_below(&seed, 3);
			burst[i] = packet_of(flow, nuca_random(&seed) & 1, now_ns);
			burst[i].bytes = (uint32_t)nuca_random(&seed);
			burst[i].tcp_flags = (uint8_t)(1 << nuca_random_below(&seed, 8));
			model_update(model, flow, &burst[i]);
		}
		nuca_flow_update(fixture.table, burst, count);
		assert_in_range(fixture_stats(&fixture).open_flows, 0, conf.max_flows);
	}
	nuca_flow_flush(fixture.table, now_ns);
	for (uint32_t flow = 0; flow < flows; flow++)
		if (model->open[flow])
			model_end(model, flow, now_ns, NUCA_FLOW_FLUSH);
	assert_same_records(&fixture, model);
	fixture_close(&fixture);
	free(model);
}

static void
records_equal_the_model(UNUSED void **state)
{
	static const struct {
		uint32_t flows, limit;
		uint64_t idle_ns, active_ns;
	} cases[] = {
		{5, 1, 9, 20},
		{40, 7, NUCA_FLOW_NEVER, 100},
		{200, 1000, 150, 400},
		{500, 100, 260, NUCA_FLOW_NEVER},
		{MAX_FLOWS, 1500, 6000, 15000},
		{MAX_FLOWS, MAX_FLOWS, NUCA_FLOW_NEVER, NUCA_FLOW_NEVER},
	};

	for (size_t i = 0; i < NUCA_COUNT(cases); i++)
		for (uint64_t seed = 1; seed <= 2; seed++)
			run(cases[i].flows, (struct nuca_flow_conf){.max_flows = cases[i].limit,
								    .idle_ns = cases[i].idle_ns,
								    .active_ns = cases[i].active_ns,
								    .seed = seed});
}

int
main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(records_equal_the_model)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
