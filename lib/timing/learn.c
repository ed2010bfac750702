/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Learns the patterns from timings alone. Unless all pages have one, they are timed in batches, and
 * one that is no shift of an earlier page becomes the specimen of a new pattern. The specimens are
 * then timed from each CPU in turn, because two slices that are equally far from one core differ
 * from another.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timing/pattern_steps.h"
#include "util/quartiles.h"

#define MAX_BATCHES 6
#define FEW_PATTERNS 14
#define BATCH_VIEWS 3
#define SAME_CORE 0.8F /* the correlation of two views */
#define WANTED_CORES 6
#define MOVES_WAIT_NS UINT64_C(1800000000)
/* In cycles squared. Real lines of one slice differ by a third of a cycle. */
#define LINE_VARIANCE 0.1F
/*
 * Related patterns differ in a few lines only, so a line counts mostly for how far its squared gap,
 * in units of the noise, exceeds USUAL_GAP. It takes two lines to make pages differ.
 */
#define USUAL_GAP 7.0F
#define MAX_LINE_DISTANCE 14.0F
#define SAME_PATTERN 21.0F
/* Pages of one pattern are this near to their mean, whose own noise is so many times lower. */
#define ONE_PATTERN 1.12
#define MEAN_PRECISION 3

struct learning {
	struct nuca_patterns *patterns;
	struct nuca_view view;
	unsigned new_views;	/* a bit for each view of the specimens that was from a new core */
	struct nuca_area spare; /* the pages of every batch but the first */
	const char *specimen_pages[NUCA_MAX_PATTERNS];
	struct nuca_specimens specimens;
	/* The views of one batch, in units of their noise, and without each page's mean. */
	float batch[NUCA_PASS_PAGES][NUCA_PAGE_LINES][BATCH_VIEWS];
};

static int
take_view(struct learning *learning, unsigned pages)
{
	learning->view.fine = learning->specimens.count > FEW_PATTERNS;
	return nuca_take_view(&learning->view, pages);
}

static float
in_noise_units(const struct learning *learning, float cycles)
{
	return cycles / sqrtf(learning->view.noise + LINE_VARIANCE);
}

/* Leaves out the pages' means, because a page's TLB entry can slow all its lines alike. */
static int
view_batch(struct learning *learning)
{
	for (unsigned view = 0; view < BATCH_VIEWS; view++) {
		int error = take_view(learning, NUCA_PASS_PAGES);

		if (error != 0)
			return error;
		for (unsigned page = 0; page < NUCA_PASS_PAGES; page++)
			for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
				learning->batch[page][line][view] = in_noise_units(
					learning, learning->view.cycles[page][line] -
							  learning->view.page_means[page]);
	}
	return 0;
}

static float
page_distance(const struct learning *learning, unsigned page, unsigned other, unsigned shift,
	      float enough)
{
	float sum = 0;

	for (unsigned line = 0; line < NUCA_PAGE_LINES && sum < enough; line++) {
		float distance = 0;

		for (unsigned view = 0; view < BATCH_VIEWS; view++) {
			float gap = learning->batch[page][line][view] -
				    learning->batch[other][line ^ shift][view];

			distance += gap * gap / 2;
		}
		sum += NUCA_MIN(NUCA_MAX(distance - USUAL_GAP, distance / 32), MAX_LINE_DISTANCE);
	}
	return sum;
}

/* The form that fits a page best. `places` says which pages of the batch the specimens are. */
static unsigned
best_form(const struct learning *learning, unsigned page, const unsigned *places)
{
	unsigned best = NUCA_NO_FORM;
	float least = SAME_PATTERN;

	for (unsigned form = 0; form < learning->specimens.count * NUCA_PAGE_LINES; form++) {
		float distance = page_distance(learning, page, places[form / NUCA_PAGE_LINES],
					       form % NUCA_PAGE_LINES, least);

		if (distance < least) {
			least = distance;
			best = form;
		}
	}
	return best;
}

/* The form of a page of the batch, which becomes a specimen if none fits it. */
static uint16_t
sort_page(struct learning *learning, unsigned page, unsigned *places)
{
	struct nuca_specimens *specimens = &learning->specimens;
	unsigned form = best_form(learning, page, places);

	if (form == NUCA_NO_FORM && specimens->count < NUCA_MAX_PATTERNS) {
		form = specimens->count * NUCA_PAGE_LINES;
		places[specimens->count] = page;
		learning->specimen_pages[specimens->count++] = learning->patterns->pass.pages[page];
	}
	if (form != NUCA_NO_FORM)
		specimens->pages_alike[form / NUCA_PAGE_LINES]++;
	return (uint16_t)form;
}

/* Puts the specimens at the start of the pass, and fills it up with pages from `fresh`. */
static void
set_pages(struct learning *learning, const char *fresh, unsigned *places)
{
	for (unsigned i = 0; i < NUCA_PASS_PAGES; i++) {
		bool specimen = i < learning->specimens.count;

		learning->patterns->pass.pages[i] =
			specimen ? learning->specimen_pages[i] : fresh + i * NUCA_PAGE;
		places[i] = i;
	}
}

/* The shift under which a page of the batch is most like `model`. Gives their mean squared gap. */
static uint16_t
shift_against(const float (*page)[BATCH_VIEWS], float (*model)[NUCA_MAX_VIEWS], double *least)
{
	uint16_t best = 0;

	*least = INFINITY;
	for (uint16_t shift = 0; shift < NUCA_PAGE_LINES; shift++) {
		float sum = 0;

		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			for (unsigned view = 0; view < BATCH_VIEWS; view++)
				sum += nuca_square(page[line][view] - model[line ^ shift][view]);
		sum /= NUCA_PAGE_LINES * BATCH_VIEWS;
		if (sum < *least) {
			*least = sum;
			best = shift;
		}
	}
	return best;
}

/*
 * Makes one specimen of the mean of the first `pages` reference pages under their shifts, and finds
 * every page's shift against it. Returns how far the median page is from it.
 */
static double
fit_one_pattern(struct learning *learning, unsigned pages)
{
	float(*model)[NUCA_MAX_VIEWS] = learning->specimens.latency[0];
	uint16_t *shifts = learning->patterns->reference_forms;
	double gaps[NUCA_PASS_PAGES];

	memset(model, 0, sizeof(learning->specimens.latency[0]));
	for (unsigned page = 0; page < pages; page++)
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			for (unsigned view = 0; view < BATCH_VIEWS; view++)
				model[line ^ shifts[page]][view] +=
					learning->batch[page][line][view] / (float)pages;
	for (unsigned page = 0; page < NUCA_PASS_PAGES; page++)
		shifts[page] = shift_against(learning->batch[page], model, &gaps[page]);
	return nuca_quartiles_of(gaps, NUCA_PASS_PAGES).median;
}

/*
 * Under a linear hash all pages have one pattern. Their mean is then far more precise than any one
 * of them, so short and noisy views will do. Returns 1 if that is so, 0 if not, or an error.
 */
static int
try_one_pattern(struct learning *learning)
{
	struct nuca_specimens *specimens = &learning->specimens;
	unsigned places[NUCA_PASS_PAGES];
	int error;

	set_pages(learning, learning->patterns->reference.mapping.start, places);
	learning->view.rough = true;
	error = view_batch(learning);
	learning->view.rough = false;
	if (error != 0)
		return error;
	learning->patterns->reference_forms[0] = 0;
	fit_one_pattern(learning, 1);
	if (fit_one_pattern(learning, NUCA_PASS_PAGES) > ONE_PATTERN)
		return 0;
	for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
		for (unsigned view = 0; view < BATCH_VIEWS; view++)
			specimens->latency[0][line][view] *= MEAN_PRECISION;
	specimens->count = specimens->pages_alike[0] = 1;
	specimens->views = BATCH_VIEWS;
	return 1;
}

/* The first batch is the reference pages. The search ends with one that has nothing new. */
static int
find_specimens(struct learning *learning)
{
	struct nuca_patterns *patterns = learning->patterns;
	const char *fresh = patterns->reference.mapping.start;
	unsigned places[NUCA_PASS_PAGES];

	for (size_t batch = 0; batch < MAX_BATCHES; batch++) {
		unsigned before = learning->specimens.count, strays = 0;
		int error;

		set_pages(learning, fresh, places);
		error = view_batch(learning);
		if (error != 0)
			return error;
		for (unsigned page = before; page < NUCA_PASS_PAGES; page++) {
			uint16_t form = sort_page(learning, page, places);

			strays += form == NUCA_NO_FORM;
			if (batch == 0)
				patterns->reference_forms[page] = form;
		}
		if (strays > (NUCA_PASS_PAGES - before) / 8)
			return nuca_fail(EAGAIN, "lines differ, but pages share no patterns");
		if (learning->specimens.count == before)
			break;
		fresh = nuca_area_line(&learning->spare, batch * NUCA_PASS_LINES);
	}
	return 0;
}

/* Whether the latest view correlates with no earlier one, and so was taken from another core. */
static bool
is_from_new_core(const struct learning *learning)
{
	for (unsigned view = 0; view < learning->specimens.views; view++) {
		float products = 0, ours = 0, theirs = 0;

		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++) {
			products += learning->view.cycles[0][line] *
				    learning->specimens.latency[0][line][view];
			ours += nuca_square(learning->view.cycles[0][line]);
			theirs += nuca_square(learning->specimens.latency[0][line][view]);
		}
		if (products > SAME_CORE * sqrtf(ours * theirs))
			return false;
	}
	return true;
}

/* Once there is no more room, a view from a new core replaces one that only repeated another. */
static void
keep_view(struct learning *learning)
{
	struct nuca_specimens *specimens = &learning->specimens;
	bool is_new = is_from_new_core(learning);
	unsigned view = specimens->views;

	if (view < NUCA_MAX_VIEWS)
		specimens->views++;
	else if (is_new)
		view = (unsigned)__builtin_ctz(~learning->new_views);
	else
		return;
	specimens->cores += is_new;
	learning->new_views |= (unsigned)is_new << view;
	for (unsigned page = 0; page < specimens->count; page++)
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			specimens->latency[page][line][view] =
				in_noise_units(learning, learning->view.cycles[page][line]);
}

/* Where CPUs move, the slices must be right for every core, so it waits a while to see more. */
static int
view_specimens(struct learning *learning)
{
	const struct nuca_machine *machine = learning->patterns->reference.machine;
	struct nuca_specimens *specimens = &learning->specimens;
	uint64_t now = nuca_clock(machine);
	uint64_t until =
		now + NUCA_MIN(MOVES_WAIT_NS, (learning->view.limits->deadline_ns - now) / 2);
	unsigned places[NUCA_PASS_PAGES];

	set_pages(learning,
		  nuca_area_line(&learning->spare, (size_t)(MAX_BATCHES - 1) * NUCA_PASS_LINES),
		  places);
	while (specimens->views < NUCA_MAX_VIEWS ||
	       (learning->view.moved && specimens->cores < WANTED_CORES &&
		nuca_clock(machine) < until)) {
		int error = take_view(learning, NUCA_MAX(specimens->count, NUCA_PASS_MIN_PAGES));

		if (error != 0)
			return specimens->views < NUCA_MAX_VIEWS ? error : 0;
		keep_view(learning);
	}
	return 0;
}

static int
find_many_patterns(struct learning *learning)
{
	const struct nuca_patterns *patterns = learning->patterns;
	int error = nuca_area_open(&learning->spare, patterns->reference.machine,
				   NUCA_PAGE * MAX_BATCHES * NUCA_PASS_PAGES, NUCA_PAGES_SHARED,
				   patterns->node);

	if (error == 0)
		error = find_specimens(learning);
	return error != 0 ? error : view_specimens(learning);
}

/* Noise makes some specimens of patterns that are known already. Their slices show that. */
static void
keep_distinct(struct nuca_patterns *patterns, unsigned specimen_count)
{
	uint8_t *table = patterns->table;
	unsigned forms[NUCA_MAX_PATTERNS], end = 0;

	for (unsigned i = 0; i < specimen_count; i++) {
		memmove(&table[end], &table[(size_t)i * NUCA_PAGE_LINES], NUCA_PAGE_LINES);
		for (forms[i] = 0; nuca_forms_differ(table, forms[i], end, 0) > 0;)
			forms[i]++;
		if (forms[i] == end)
			end += NUCA_PAGE_LINES;
	}
	patterns->count = end / NUCA_PAGE_LINES;
	for (unsigned page = 0; page < NUCA_PASS_PAGES; page++) {
		uint16_t *form = &patterns->reference_forms[page];

		if (*form != NUCA_NO_FORM)
			*form = (uint16_t)(forms[*form / NUCA_PAGE_LINES] ^
					   *form % NUCA_PAGE_LINES);
	}
}

static int
find_slices(struct learning *learning)
{
	struct nuca_patterns *patterns = learning->patterns;
	int slices = nuca_group_lines(&learning->specimens, patterns->table);

	if (slices < 2)
		return slices < 0 ? slices
				  : nuca_fail(ENOTSUP, "all lines of a page are equally near");
	patterns->slices = (unsigned)slices;
	keep_distinct(patterns, learning->specimens.count);
	return 0;
}

int
nuca_learn_patterns(struct nuca_patterns *patterns, const struct nuca_timing_limits *limits)
{
	struct learning *learning = calloc(1, sizeof(*learning));
	int error;

	if (learning == NULL)
		return nuca_fail(ENOMEM, "no memory for page patterns");
	learning->patterns = learning->view.patterns = patterns;
	learning->view.limits = limits;
	patterns->noise = INFINITY;
	error = try_one_pattern(learning);
	if (error == 0)
		error = find_many_patterns(learning);
	if (error >= 0)
		error = find_slices(learning);
	nuca_area_close(&learning->spare);
	free(learning);
	return error;
}
