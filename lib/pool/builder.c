/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/builder.h"

#include <stdlib.h>

#include "pool/sizing.h"
#include "util/text.h"

/* What the backend takes for each object, which comes out of the budget. */
#define BOOKKEEPING_BYTES 48
/* Enough lines to meet every slice of any known hash. */
#define SAMPLE_LINES (1 << 16)
/* A home with under this part of the largest one's objects is not worth pairing with. */
#define RUNT_RATIO 16
#define SMALL_PAGE 4096
/* Sampled tracking follows one object in so many. */
#define SAMPLE_RATIO 31

/* Spends the budget only as far as it buys latency, which only a hash can foretell. */
static void
widen_pitch(struct nuca_builder *builder, double most)
{
	const struct nuca_builder_conf *conf = &builder->conf;
	struct nuca_carver *carver = &builder->carver, trial;
	double least = carver->pitch;

	carver->pitch = NUCA_MAX(least, most);
	nuca_pairing_homes(&builder->pairing, &conf->shape, conf->objects,
			   conf->settings->follow_ms > 0, builder->homes);
	trial = *carver;
	trial.homes = builder->homes;
	carver->pitch = nuca_worthwhile_pitch(&trial, conf->steering, least);
}

static int
plan_carving(struct nuca_builder *builder)
{
	const struct nuca_builder_conf *conf = &builder->conf;
	const struct nuca_steering *steering = conf->steering;
	struct nuca_carver *carver = &builder->carver;
	double packed, budget;

	carver->shape = &conf->shape;
	carver->whole = conf->shape.slot <= (size_t)1 << steering->coloring.shift;
	/* A tenant needs objects in every colour that it may be given later. */
	carver->colors =
		steering->confined && !nuca_builder_is_tenant(builder) ? steering->colors : 0;
	if (!conf->carved)
		return 0;
	/* A group suits only the CPU that it was carved for, so it cannot follow one that moves. */
	carver->strided = steering->layout == NUCA_LAYOUT_STRIDED && conf->settings->follow_ms == 0;
	carver->pitch = nuca_carver_plan(carver, steering->coloring);
	if (carver->pitch == 0)
		return nuca_fail(EINVAL,
				 "NUCASLICE_COLORS: no object of %zu bytes can have its hot "
				 "lines in colours %s%s",
				 conf->shape.slot, nuca_format_bit_list(steering->colors).text,
				 conf->shape.page == SMALL_PAGE ? " of a 4 KiB page; use hugepages"
								: "");
	/* The budget pays for a page's slack, but not for what colours skip. */
	packed = carver->colors != 0 ? carver->pitch : (double)conf->shape.slot;
	budget = packed * conf->budget_percent / 100;
	if (nuca_steering_active(steering))
		widen_pitch(builder, packed + budget - BOOKKEEPING_BYTES);
	return 0;
}

struct nuca_builder *
nuca_builder_create(const struct nuca_builder_conf *conf)
{
	struct nuca_builder *builder = calloc(1, sizeof(*builder));
	bool steers = nuca_steering_active(conf->steering);

	if (builder == NULL)
		return nuca_fail_null(ENOMEM, "no memory to lay out %u objects", conf->objects);
	builder->conf = *conf;
	if (conf->shape.slot > conf->shape.page)
		builder->conf.shape.page = 0;
	builder->records = malloc(sizeof(*builder->records) * conf->objects);
	builder->homes = steers ? calloc(1, sizeof(*builder->homes)) : NULL;
	if (builder->records == NULL || (steers && builder->homes == NULL))
		(void)nuca_fail(ENOMEM, "no memory to lay out %u objects", conf->objects);
	else if ((!steers || nuca_pairing_init(&builder->pairing, conf->steering,
					       conf->users.workers_unknown) == 0) &&
		 plan_carving(builder) == 0)
		return builder;
	nuca_builder_free(builder);
	return NULL;
}

void
nuca_builder_trim(struct nuca_builder *builder)
{
	free(builder->survey);
	free(builder->objects);
	free(builder->homes);
	free(builder->pairing.shares);
	builder->survey = NULL;
	builder->objects = NULL;
	builder->homes = NULL;
	builder->pairing.shares = NULL;
	if (!nuca_builder_is_tenant(builder)) {
		free(builder->records);
		builder->records = NULL;
	}
}

void
nuca_builder_free(struct nuca_builder *builder)
{
	if (builder == NULL)
		return;
	nuca_builder_trim(builder);
	free(builder->records);
	free(builder);
}

/* Pairs CPUs with the homes that have a fair part of `counts`. Returns how many those are. */
static int
pair_among(struct nuca_builder *builder, const uint32_t *counts)
{
	const struct nuca_builder_conf *conf = &builder->conf;
	uint32_t largest = 0;
	int usable = 0, status;

	for (unsigned home = 0; home < conf->steering->slices; home++)
		largest = NUCA_MAX(largest, counts[home]);
	if (largest == 0)
		return 0;
	for (unsigned home = 0; home < conf->steering->slices; home++) {
		builder->pairing.usable[home] = counts[home] > (largest - 1) / RUNT_RATIO;
		usable += builder->pairing.usable[home];
	}
	nuca_steering_refresh_rows(conf->steering);
	status = nuca_pairing_update(&builder->pairing);
	if (status == 0)
		nuca_pairing_homes(&builder->pairing, &conf->shape, conf->objects,
				   conf->settings->follow_ms > 0, builder->homes);
	return status < 0 ? status : usable;
}

/* Small pages and colours can put some slices out of every object's reach. */
static int
choose_homes_to_carve(struct nuca_builder *builder)
{
	const struct nuca_shape *shape = &builder->conf.shape;
	const struct nuca_run *run = &builder->run;
	uint32_t reachable[NUCA_MAX_SLICES] = {0};
	int usable;

	for (size_t line = 0; line < NUCA_MIN(run->lines, SAMPLE_LINES); line++) {
		uintptr_t slot = run->start + line * NUCA_LINE;
		unsigned home;

		if (!nuca_carver_allows(&builder->carver, run, slot))
			continue;
		home = nuca_home_of(shape, nuca_footprint_at(shape, run, slot));
		if (home != NUCA_SLICE_UNKNOWN)
			reachable[home] = 1;
	}
	usable = pair_among(builder, reachable);
	/* A short run shows too little, so the next one is asked again. */
	builder->carver.homes = usable > 0 ? builder->homes : NULL;
	builder->homes_chosen = usable > 0 && run->lines >= SAMPLE_LINES / 4;
	return NUCA_MIN(usable, 0);
}

/* A page has no physical address, and cannot be timed, until it has been written to. */
static void
make_resident(void *start, size_t length)
{
	for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + length;
	     at = nuca_align_up(at + 1, SMALL_PAGE))
		*(volatile char *)at = *(volatile char *)at;
}

int
nuca_builder_survey(struct nuca_builder *builder, void *start, size_t length)
{
	struct nuca_steering *steering = builder->conf.steering;
	uintptr_t first = (uintptr_t)start & ~(uintptr_t)(NUCA_LINE - 1);
	size_t lines = ((uintptr_t)start + length - first + NUCA_LINE - 1) / NUCA_LINE;
	bool needs_colors = steering->confined || nuca_builder_is_tenant(builder);
	struct nuca_run *run = &builder->run;

	*run = (struct nuca_run){.start = first};
	run->lines = ((uintptr_t)start + length - first) / NUCA_LINE;
	builder->cursor = (uintptr_t)start;
	if (lines == 0 || (!nuca_steering_active(steering) && !needs_colors))
		return 0;
	free(builder->survey);
	builder->survey = malloc(2 * lines);
	if (builder->survey == NULL)
		return nuca_fail(ENOMEM, "no memory to survey %s", nuca_format_size(length).text);
	make_resident(start, length);
	if (needs_colors) {
		nuca_steering_colors(steering, (void *)first, lines, builder->survey + lines);
		run->colors = builder->survey + lines;
	}
	if (!nuca_steering_active(steering))
		return 0;
	nuca_steering_slices(steering, (void *)first, lines, builder->survey);
	run->slices = builder->survey;
	return builder->conf.carved && !builder->homes_chosen ? choose_homes_to_carve(builder) : 0;
}

void *
nuca_builder_carve(struct nuca_builder *builder)
{
	uintptr_t slot = nuca_carve(&builder->carver, &builder->run, &builder->cursor);

	return slot != 0 ? (void *)(slot + builder->conf.object_offset) : NULL;
}

void
nuca_builder_note(struct nuca_builder *builder, void *object)
{
	const struct nuca_shape *shape = &builder->conf.shape;
	uintptr_t slot = (uintptr_t)object - builder->conf.object_offset;

	if (builder->records == NULL || builder->count == builder->conf.objects)
		return;
	builder->records[builder->count++] = (struct nuca_record){
		.object = object,
		.colors = nuca_colors_at(shape, &builder->run, slot, builder->carver.whole),
		.home = (uint8_t)nuca_carved_home(&builder->carver, &builder->run, slot),
	};
}

static int
by_address(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct nuca_record *)left)->object;
	uintptr_t b = (uintptr_t)((const struct nuca_record *)right)->object;

	return (a > b) - (a < b);
}

static void
stop_steering(struct nuca_builder *builder, const char *reason)
{
	nuca_steering_stop(builder->conf.steering, reason);
	memset(builder->members, 0, sizeof(builder->members));
	for (uint32_t i = 0; i < builder->count; i++)
		builder->records[i].home = NUCA_SLICE_UNKNOWN;
}

static int
pair_with_homes(struct nuca_builder *builder)
{
	const struct nuca_steering *steering = builder->conf.steering;
	int usable;

	for (uint32_t i = 0; i < builder->count; i++)
		if (builder->records[i].home != NUCA_SLICE_UNKNOWN)
			builder->members[builder->records[i].home]++;
	usable = pair_among(builder, builder->members);
	if (usable == 0)
		stop_steering(builder, nuca_steering_why_unplaced(steering));
	else if (usable == 1 && !builder->conf.carved)
		stop_steering(builder, "the dense layout puts every object in the same slice");
	return NUCA_MIN(usable, 0);
}

void
nuca_builder_tag(const struct nuca_builder *builder, uint64_t colors, uint32_t first,
		 uint32_t count)
{
	const struct nuca_settings *settings = builder->conf.settings;
	/* Samples lie lowest, so the rest keep their stride. Under fifo one ring would get all. */
	bool fifo = settings->handoff == NUCA_HANDOFF_FIFO;

	for (uint32_t i = first; i < first + count; i++) {
		const struct nuca_record *record = &builder->records[i];
		unsigned tag = record->home != NUCA_SLICE_UNKNOWN ? NUCA_TAG_HOME + record->home
								  : NUCA_TAG_HOMELESS;

		if (colors != 0 && (record->colors == 0 || (record->colors & ~colors) != 0))
			tag = NUCA_TAG_PARKED;
		if (settings->track == NUCA_TRACK_SAMPLED &&
		    (fifo ? i % SAMPLE_RATIO == 0 : i <= (builder->count - 1) / SAMPLE_RATIO))
			tag = NUCA_TAG_SAMPLED;
		nuca_index_set_tag(&builder->index, record->object, tag);
	}
}

/* Gives `cpu` the number of its LLC. `ids` has the machine's names of the `*count` known so far. */
static void
number_llc(struct nuca_builder *builder, int cpu, int *ids, unsigned *count)
{
	int id = builder->conf.steering->machine->info.cpus[cpu].llc;
	unsigned llc = 0;

	while (llc < *count && ids[llc] != id)
		llc++;
	if (llc == *count)
		ids[(*count)++] = id;
	builder->llcs[cpu] = (uint16_t)llc;
}

static void
number_llcs(struct nuca_builder *builder)
{
	const struct nuca_machine_info *info = &builder->conf.steering->machine->info;
	int ids[NUCA_MAX_CPUS];
	unsigned count = 0;

	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++)
		if (nuca_pool_expects(info, &builder->conf.users, cpu))
			number_llc(builder, (int)cpu, ids, &count);
	builder->pool_llcs = NUCA_MAX(count, 1);
	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++)
		if (info->cpus[cpu].online)
			number_llc(builder, (int)cpu, ids, &count);
}

int
nuca_builder_finish(struct nuca_builder *builder)
{
	const struct nuca_steering *steering = builder->conf.steering;
	bool masked;

	builder->objects = malloc(sizeof(*builder->objects) * builder->count);
	if (builder->objects == NULL)
		return nuca_fail(ENOMEM, "no memory to index %u objects", builder->count);
	if (nuca_steering_active(steering) && pair_with_homes(builder) < 0)
		return -ENOMEM;
	qsort(builder->records, builder->count, sizeof(*builder->records), by_address);
	for (uint32_t i = 0; i < builder->count; i++)
		builder->objects[i] = builder->records[i].object;
	masked = nuca_builder_is_tenant(builder) || nuca_steering_active(steering);
	builder->index = nuca_index_plan(builder->objects, builder->count, builder->conf.shape.slot,
					 masked ? NUCA_TAG_HOME + steering->slices : 0);
	number_llcs(builder);
	return 0;
}

struct nuca_backend_conf
nuca_builder_index(struct nuca_builder *builder, void *tables)
{
	const struct nuca_builder_conf *conf = &builder->conf;
	const struct nuca_machine_info *info = &conf->steering->machine->info;
	bool tenant = nuca_builder_is_tenant(builder);

	nuca_index_fill(&builder->index, builder->objects, builder->count, tables);
	nuca_builder_tag(builder, tenant && conf->steering->confined ? conf->steering->colors : 0,
			 0, builder->count);
	return (struct nuca_backend_conf){
		.index = builder->index,
		.size = builder->count,
		.cpus = info->cpu_count,
		.steers = nuca_steering_active(conf->steering),
		.may_give_way = nuca_steering_active(conf->steering) &&
				conf->settings->policy == NUCA_POLICY_AUTO,
		.parks = tenant,
		.samples = conf->settings->track == NUCA_TRACK_SAMPLED
				   ? (builder->count + SAMPLE_RATIO - 1) / SAMPLE_RATIO
				   : 0,
		.rising = strcmp(info->id.vendor, "GenuineIntel") == 0,
		.handoff = conf->settings->handoff,
	};
}
