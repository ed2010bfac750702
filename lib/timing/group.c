/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides which lines of the specimens share a slice.
 *
 * Equal latency alone is weak evidence: from the few places that a guest's CPUs visit, several
 * slices are equally far. But a hash's patterns come in families, whose members agree on most lines
 * once their shifts are undone. So lines are first grouped by their position in a family, and
 * positions that a symmetry of the family maps onto each other are joined. Each large group is then
 * a slice, unless it was seen from many cores. Otherwise only the small ones, where a pattern
 * departs from its family, go by latency alone.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timing/pattern_steps.h"
#include "util/quartiles.h"

#define CELLS (NUCA_MAX_PATTERNS * NUCA_PAGE_LINES)
/* The part of the noise's variance that more lines do not average away. */
#define LASTING_VARIANCE 0.2F
/* Shares of all memory. The smallest published slice has about a ninetieth. */
#define LARGE_GROUP (1 / 100.0F)
#define MIN_SLICE (1 / 256.0F)
#define MAX_SLICE 1.3F /* times the mean */
/* A symmetry finds a like group for this share of a family's lines, this near in each view. */
#define SYMMETRY_SHARE 0.8F
#define SYMMETRY_DISTANCE 1.75F
/* Views from so many different cores tell all slices apart. */
#define ENOUGH_CORES 4

struct group {
	float mean[NUCA_MAX_VIEWS];
	float lines, share;
	struct group *next;   /* at the same position of the same family */
	struct group *joined; /* the group that it has become part of */
	int slice;
};

struct grouping {
	struct nuca_specimens *specimens;
	float alike; /* the largest distance that noise explains */
	unsigned heads[NUCA_MAX_PATTERNS], family_count; /* the first specimen of each family */
	struct group *at[NUCA_MAX_PATTERNS][NUCA_PAGE_LINES];
	struct group *of_line[CELLS], *by_share[CELLS], groups[CELLS];
	unsigned group_count;
	struct group slices[NUCA_MAX_SLICES];
};

/* The chi-squared distance between two means. */
static float
distance(const struct grouping *grouping, const struct group *a, const struct group *b)
{
	float sum = 0;

	for (unsigned view = 0; view < grouping->specimens->views; view++)
		sum += (a->mean[view] - b->mean[view]) * (a->mean[view] - b->mean[view]);
	return sum / (1 / a->lines + 1 / b->lines + LASTING_VARIANCE);
}

/* The nearest group of a list, if it is nearer than `*limit`, which then becomes its distance. */
static struct group *
nearest(const struct grouping *grouping, const struct group *to, struct group *list, float *limit)
{
	struct group *best = NULL;

	for (; list != NULL; list = list->next) {
		float found = distance(grouping, to, list);

		if (found < *limit) {
			*limit = found;
			best = list;
		}
	}
	return best;
}

static void
absorb(struct group *whole, const struct group *part)
{
	whole->lines += part->lines;
	whole->share += part->share;
	for (unsigned view = 0; view < NUCA_MAX_VIEWS; view++)
		whole->mean[view] +=
			(part->mean[view] - whole->mean[view]) * part->lines / whole->lines;
}

static struct group
single_line(const struct grouping *grouping, unsigned page, unsigned line)
{
	struct group group = {.lines = 1};

	memcpy(group.mean, grouping->specimens->latency[page][line], sizeof(group.mean));
	return group;
}

/* The family and shift, as a form, under which `page` is most like the head of a family. */
static unsigned
align(const struct grouping *grouping, unsigned page)
{
	const struct nuca_specimens *specimens = grouping->specimens;
	float least = INFINITY;
	unsigned best = 0;

	for (unsigned form = 0; form < grouping->family_count * NUCA_PAGE_LINES; form++) {
		unsigned head = grouping->heads[form / NUCA_PAGE_LINES];
		float sum = 0;

		for (unsigned line = 0; line < NUCA_PAGE_LINES && sum < least; line++)
			for (unsigned view = 0; view < specimens->views; view++)
				sum += fabsf(specimens->latency[page][line][view] -
					     specimens->latency[head][(form ^ line) %
								      NUCA_PAGE_LINES][view]);
		if (sum < least) {
			least = sum;
			best = form;
		}
	}
	return best;
}

/*
 * Whether most lines of `page` are like those of `head`. If so, it also takes out of the page's
 * latencies what all its lines are slower by.
 */
static bool
joins_family(struct grouping *grouping, unsigned page, unsigned head, unsigned shift)
{
	struct nuca_specimens *specimens = grouping->specimens;
	float level[NUCA_PAGE_LINES][NUCA_MAX_VIEWS] = {0};
	unsigned agreeing = 0;

	for (unsigned view = 0; view < specimens->views; view++) {
		double gaps[NUCA_PAGE_LINES], offset;

		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			gaps[line] = specimens->latency[page][line][view] -
				     specimens->latency[head][line ^ shift][view];
		offset = nuca_quartiles_of(gaps, NUCA_PAGE_LINES).median;
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			level[line][view] = specimens->latency[page][line][view] - (float)offset;
	}
	for (unsigned line = 0; line < NUCA_PAGE_LINES; line++) {
		struct group ours = {.lines = 1},
			     theirs = single_line(grouping, head, line ^ shift);

		memcpy(ours.mean, level[line], sizeof(ours.mean));
		agreeing += distance(grouping, &ours, &theirs) < grouping->alike;
	}
	if (agreeing >= NUCA_PAGE_LINES / 2)
		memcpy(specimens->latency[page], level, sizeof(level));
	return agreeing >= NUCA_PAGE_LINES / 2;
}

static void
group_by_position(struct grouping *grouping, unsigned page, float share)
{
	unsigned form = align(grouping, page), family = form / NUCA_PAGE_LINES;
	unsigned shift = form % NUCA_PAGE_LINES;

	if (page == 0 || !joins_family(grouping, page, grouping->heads[family], shift)) {
		family = grouping->family_count++;
		grouping->heads[family] = page;
		shift = 0;
	}
	for (unsigned line = 0; line < NUCA_PAGE_LINES; line++) {
		struct group **list = &grouping->at[family][line ^ shift], *group;
		struct group single = single_line(grouping, page, line);
		float limit = grouping->alike;

		single.share = share / NUCA_PAGE_LINES;
		group = nearest(grouping, &single, *list, &limit);
		if (group == NULL) {
			group = &grouping->groups[grouping->group_count++];
			group->next = *list;
			*list = group;
		}
		absorb(group, &single);
		grouping->of_line[page * NUCA_PAGE_LINES + line] = group;
	}
}

static struct group *
whole_of(struct group *group)
{
	while (group->joined != NULL)
		group = group->joined;
	return group;
}

/* Whether XOR with `shift` leaves a family's latencies as they are. With `join`, acts on that. */
static bool
is_symmetry(struct grouping *grouping, struct group *const *at, unsigned shift, bool join)
{
	float all = 0, matched = 0, distances = 0;

	for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
		for (struct group *group = at[line]; group != NULL; group = group->next) {
			float limit = grouping->alike;
			struct group *twin = nearest(grouping, group, at[line ^ shift], &limit);

			all += group->share;
			if (twin == NULL)
				continue;
			matched += group->share;
			distances += group->share * limit;
			if (join && whole_of(twin) != whole_of(group))
				whole_of(twin)->joined = whole_of(group);
		}
	return matched >= SYMMETRY_SHARE * all &&
	       distances <= SYMMETRY_DISTANCE * (float)grouping->specimens->views * matched;
}

static int
largest_first(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return a->share != b->share ? (a->share < b->share) - (a->share > b->share)
				    : (a > b) - (a < b);
}

/* Lists the groups that are no part of another in `by_share`, and returns their number. */
static unsigned
list_wholes(struct grouping *grouping)
{
	unsigned count = 0;

	for (unsigned i = 0; i < grouping->group_count; i++) {
		struct group *group = &grouping->groups[i];

		if (group->joined != NULL)
			absorb(whole_of(group), group);
		else
			grouping->by_share[count++] = group;
	}
	qsort((void *)grouping->by_share, count, sizeof(grouping->by_share[0]), largest_first);
	return count;
}

/*
 * Returns the number of slices. A large group joins a like slice only while that stays below
 * `most`, as a share of all memory. A slice that stays too small is noise, and is given up.
 */
static int
make_slices(struct grouping *grouping, unsigned count, float most)
{
	struct group *all = NULL, *kept = NULL;
	unsigned made = 0;
	int slices = 0;

	memset(grouping->slices, 0, sizeof(grouping->slices));
	for (unsigned i = 0; i < count; i++) {
		struct group *group = grouping->by_share[i];
		float limit = made < NUCA_MAX_SLICES ? grouping->alike : INFINITY;
		struct group *slice = nearest(grouping, group, all, &limit);

		if (slice == NULL ||
		    (group->share >= LARGE_GROUP && slice->share + group->share > most)) {
			slice = &grouping->slices[made++];
			slice->next = all;
			all = slice;
		}
		absorb(slice, group);
		group->joined = slice;
	}
	for (struct group *slice = grouping->slices; slice < grouping->slices + made; slice++)
		if (slice->share >= MIN_SLICE) {
			slice->slice = slices++;
			slice->next = kept;
			kept = slice;
		}
	for (unsigned i = 0; i < count && kept != NULL; i++) {
		float limit = INFINITY;

		if (grouping->by_share[i]->share < LARGE_GROUP)
			grouping->by_share[i]->joined =
				nearest(grouping, grouping->by_share[i], kept, &limit);
	}
	return slices;
}

int
nuca_group_lines(struct nuca_specimens *specimens, uint8_t *table)
{
	struct grouping *grouping = calloc(1, sizeof(*grouping));
	float views = (float)specimens->views, pages = 0;
	unsigned wholes;
	bool by_latency;
	int slices;

	if (grouping == NULL)
		return nuca_fail(ENOMEM, "no memory for page patterns");
	grouping->specimens = specimens;
	grouping->alike = views + 4 * sqrtf(2 * views) + 4;
	for (unsigned page = 0; page < specimens->count; page++)
		pages += (float)specimens->pages_alike[page];
	for (unsigned page = 0; page < specimens->count; page++)
		group_by_position(grouping, page, (float)specimens->pages_alike[page] / pages);
	for (unsigned family = 0; family < grouping->family_count; family++)
		for (unsigned shift = 1; shift < NUCA_PAGE_LINES; shift++)
			if (is_symmetry(grouping, grouping->at[family], shift, false))
				is_symmetry(grouping, grouping->at[family], shift, true);
	wholes = list_wholes(grouping);
	by_latency = specimens->cores >= ENOUGH_CORES;
	slices = make_slices(grouping, wholes, by_latency ? 1 : 0);
	/* That shows a slice's size, and so which ones are really two that are equally far. */
	if (by_latency && slices > 0)
		slices = make_slices(grouping, wholes, MAX_SLICE / (float)slices);
	for (unsigned line = 0; line < specimens->count * NUCA_PAGE_LINES; line++)
		table[line] = (uint8_t)whole_of(grouping->of_line[line])->slice;
	free(grouping);
	return slices;
}
