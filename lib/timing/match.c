/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the forms of pages. Each pass times some reference pages among the unknown ones. Those give
 * the latency of each slice during this very pass, so a CPU that moves spoils one pass at most.
 * Every form of a page is charged for how far the samples are from what it predicts, and the page
 * stays in the passes until one form clearly leads.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timing/pattern_steps.h"

#define REFERENCES 16U
#define SLOTS (NUCA_PASS_PAGES - REFERENCES)
#define MAX_FORMS (NUCA_MAX_PATTERNS * NUCA_PAGE_LINES)
/* In standard deviations of a load: the most that one sample is charged, and a clear lead. */
#define MAX_CHARGE 3.0F
#define CLEAR_LEAD 12.5F
#define MIN_NOISE 4.0F
#define MAX_NOISE 16.0F /* which keeps the charges of MAX_PASSES within 16 bits */
#define MAX_PASSES 16
#define MAX_PLACES 3U /* CPUs that are asked, for forms that look alike from the first */
#define MAX_FRUITLESS_PASSES 128
/* Marks in `forms`: a page that is to be timed now, and one that may not need it. */
#define WANTED (NUCA_NO_FORM - 1)
#define DEFERRED (NUCA_NO_FORM - 2)
/* The pages that are timed of a hugepage that may be contiguous, and the odd step between them. */
#define HUGEPAGE_SAMPLES 32U
#define HUGEPAGE_STEP 149U
/* The patterns of one family differ in about this many lines. */
#define SIMILAR_LINES 12

struct slot {
	size_t page;
	unsigned passes; /* 0: the slot is free */
	float expected;	 /* what the right form would have been charged */
	uint16_t *charges;
};

struct matching {
	struct nuca_patterns *patterns;
	const char *start;
	size_t count;
	uint16_t *forms;
	struct nuca_timing_limits limits;
	unsigned form_count, turn, pages; /* `turn` is of the CPUs, and `pages` of the pass */
	struct slot slots[SLOTS];
	float row[NUCA_MAX_SLICES];
	uint8_t predicted[NUCA_PAGE_LINES][MAX_FORMS];
	uint16_t charges[];
};

static float
noise_of(const struct nuca_patterns *patterns)
{
	return fminf(fmaxf(patterns->noise, MIN_NOISE), MAX_NOISE);
}

static const uint8_t *
reference_slice(const struct nuca_patterns *patterns, unsigned page, unsigned line)
{
	unsigned form = patterns->reference_forms[page];

	if (form == NUCA_NO_FORM || patterns->pass.samples[page][line] == 0)
		return NULL;
	return &patterns->table[form ^ line];
}

/*
 * The row that the first `pages` reference pages show in the last pass. Returns the mean charge of
 * their samples.
 */
static float
read_row(const struct nuca_patterns *patterns, unsigned pages, float *row)
{
	const struct nuca_pass *pass = &patterns->pass;
	struct nuca_cycle_sum sums[NUCA_MAX_SLICES] = {0}, charge = {0};
	const float noise = noise_of(patterns);
	const uint8_t *slice;

	for (unsigned page = 0; page < pages; page++)
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			if ((slice = reference_slice(patterns, page, line)) != NULL)
				nuca_cycle_add(
					&sums[*slice],
					(struct nuca_cycle_sum){pass->samples[page][line], 1});
	for (unsigned i = 0; i < patterns->slices; i++)
		row[i] = sums[i].count > 0 ? nuca_cycle_mean(sums[i]) : pass->mean;
	for (unsigned page = 0; page < pages; page++)
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			if ((slice = reference_slice(patterns, page, line)) != NULL) {
				float gap = fabsf((float)pass->samples[page][line] - row[*slice]);

				nuca_cycle_add(&charge,
					       (struct nuca_cycle_sum){
						       NUCA_MIN(gap, MAX_CHARGE * noise), 1});
			}
	return nuca_cycle_mean(charge);
}

static void
set_reference_pages(struct nuca_patterns *patterns)
{
	for (size_t page = 0; page < NUCA_PASS_PAGES; page++)
		patterns->pass.pages[page] =
			nuca_area_line(&patterns->reference, page * NUCA_PAGE_LINES);
}

bool
nuca_time_reference(struct nuca_patterns *patterns, float *row)
{
	set_reference_pages(patterns);
	if (!nuca_pass_time(&patterns->pass, NUCA_PASS_PAGES))
		return false;
	read_row(patterns, NUCA_PASS_PAGES, row);
	return true;
}

static void
predict(struct matching *matching)
{
	const struct nuca_patterns *patterns = matching->patterns;
	uint8_t cycles[MAX_FORMS] = {0};

	for (unsigned form = 0; form < matching->form_count; form++)
		cycles[form] = (uint8_t)(matching->row[patterns->table[form]] + 0.5F);
	/* XOR with the low bits of `line` stays inside a word, so the other lines copy words. */
	for (unsigned line = 0; line < sizeof(uint64_t); line++)
		for (unsigned form = 0; form < matching->form_count; form++)
			matching->predicted[line][form] = cycles[form ^ line];
	for (unsigned line = sizeof(uint64_t); line < NUCA_PAGE_LINES; line++)
		for (unsigned form = 0; form < matching->form_count; form += sizeof(uint64_t))
			memcpy(&matching->predicted[line][form],
			       &matching->predicted[line % 8][form ^ (line & ~7U)],
			       sizeof(uint64_t));
}

/* Nearly all the arithmetic is here. Compilers vectorise it, unless a sanitizer checks it. */
__attribute__((noinline, no_sanitize("address", "undefined", "thread"))) static void
charge_forms(uint16_t *restrict charges, const uint8_t *restrict predicted, size_t patterns,
	     uint8_t sample, uint8_t most)
{
	for (size_t form = 0; form < patterns * NUCA_PAGE_LINES; form++) {
		uint8_t high = NUCA_MAX(predicted[form], sample);
		uint8_t low = NUCA_MIN(predicted[form], sample), gap = high - low;
		uint8_t charge = NUCA_MIN(gap, most);

		charges[form] += charge;
	}
}

/*
 * Forms that predict nearly the same cannot lead each other by much. They need not, once the page
 * has been seen from other CPUs too.
 */
static bool
leads(const struct matching *matching, const struct slot *slot, unsigned best)
{
	const unsigned clear = (unsigned)(CLEAR_LEAD * noise_of(matching->patterns));
	const uint8_t *table = matching->patterns->table;
	bool early = slot->passes <= 2 * NUCA_MIN(matching->limits.cpu_count, MAX_PLACES);

	for (unsigned form = 0; form < matching->form_count; form++) {
		unsigned lead = slot->charges[form] - slot->charges[best], apart = 0;

		for (unsigned line = 0; lead < clear && line < NUCA_PAGE_LINES; line++) {
			int gap = abs(matching->predicted[line][form] -
				      matching->predicted[line][best]);

			if (early && table[form ^ line] != table[best ^ line])
				gap = NUCA_MAX(gap, 3);
			apart += gap > 1 ? (unsigned)gap : 0;
			if (apart > lead)
				return false;
		}
	}
	return true;
}

/* Returns the page's form, NUCA_NO_FORM if it fits none, or WANTED if it needs another pass. */
static unsigned
judge(struct matching *matching, struct slot *slot, const uint8_t *samples, float usual_charge)
{
	unsigned best = 0, total = 0;
	uint16_t least = UINT16_MAX;
	bool fits;

	for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
		if (samples[line] != 0) {
			charge_forms(slot->charges, matching->predicted[line],
				     matching->patterns->count, samples[line],
				     (uint8_t)(MAX_CHARGE * noise_of(matching->patterns)));
			slot->expected += usual_charge;
		}
	for (unsigned form = 0; form < matching->form_count; form++) {
		total += slot->charges[form];
		if (slot->charges[form] < least)
			least = slot->charges[best = form];
	}
	/* A form fits if it is charged more like the right one than like an average one. */
	fits = 2.0F * (float)least < slot->expected + (float)total / (float)matching->form_count &&
	       (float)least < 2 * slot->expected + (float)(slot->passes * NUCA_PAGE_LINES);
	if (slot->passes++ == MAX_PASSES)
		return fits ? best : NUCA_NO_FORM;
	return fits && leads(matching, slot, best) ? best : WANTED;
}

/* Gives free slots the next wanted pages. Returns how many pages the pass needs, or 0 for none. */
static unsigned
fill_slots(struct matching *matching, size_t *next)
{
	unsigned end = 0;

	set_reference_pages(matching->patterns);
	for (unsigned i = 0; i < SLOTS; i++) {
		struct slot *slot = &matching->slots[i];

		while (*next < matching->count && matching->forms[*next] != WANTED)
			++*next;
		if (slot->passes == 0 && *next < matching->count) {
			*slot = (struct slot){(*next)++, 1, 0,
					      &matching->charges[(size_t)i * matching->form_count]};
			memset(slot->charges, 0, matching->form_count * sizeof(*slot->charges));
		}
		if (slot->passes == 0)
			continue;
		matching->patterns->pass.pages[REFERENCES + i] =
			matching->start + slot->page * NUCA_PAGE;
		end = NUCA_MAX(REFERENCES + i + 1, NUCA_PASS_MIN_PAGES);
	}
	return end;
}

static int
time_pass_here(void *context, unsigned index)
{
	struct matching *matching = context;
	const struct nuca_machine *machine = matching->patterns->reference.machine;
	struct nuca_timing_limits *limits = &matching->limits;

	(void)index;
	/* A real-time thread kept this task off its CPU, so use only the caller's from now on. */
	if (limits->cpu_count > 0 &&
	    machine->ops->current_cpu(machine) != limits->cpus[matching->turn])
		limits->cpu_count = 0;
	return nuca_pass_time(&matching->patterns->pass, matching->pages) ? 0 : -EAGAIN;
}

/* Related patterns can look alike from one core, so the CPUs take turns if there are several. */
static bool
time_pass(struct matching *matching)
{
	const struct nuca_machine *machine = matching->patterns->reference.machine;

	if (matching->limits.cpu_count == 0)
		return time_pass_here(matching, 0) == 0;
	matching->turn = (matching->turn + 1) % matching->limits.cpu_count;
	return machine->ops->run(machine, &matching->limits.cpus[matching->turn], 1,
				 nuca_clock(machine), time_pass_here, matching) == 0;
}

static int
time_wanted(struct matching *matching)
{
	struct nuca_patterns *patterns = matching->patterns;
	unsigned fruitless = 0;
	size_t next = 0;

	while ((matching->pages = fill_slots(matching, &next)) > 0) {
		float usual_charge;

		if (nuca_check_deadline(patterns, matching->limits.deadline_ns) < 0)
			return -ETIME;
		if (fruitless++ == MAX_FRUITLESS_PASSES)
			return nuca_fail(EAGAIN, "the memory's timings fit no page pattern");
		if (!time_pass(matching))
			continue;
		usual_charge = read_row(patterns, REFERENCES, matching->row);
		predict(matching);
		for (unsigned i = 0; i < SLOTS; i++) {
			struct slot *slot = &matching->slots[i];
			unsigned form = slot->passes == 0
						? WANTED
						: judge(matching, slot,
							patterns->pass.samples[REFERENCES + i],
							usual_charge);

			if (form == WANTED)
				continue;
			matching->forms[slot->page] = (uint16_t)form;
			slot->passes = 0;
			fruitless = form != NUCA_NO_FORM ? 0 : fruitless;
		}
	}
	return 0;
}

/* In how many lines the samples of a hugepage differ from the known one's pages under `change`. */
static unsigned
mismatch(const struct nuca_patterns *patterns, const uint16_t *forms, unsigned change)
{
	unsigned lines = 0;

	for (unsigned i = 0; i < HUGEPAGE_SAMPLES; i++) {
		unsigned page = i * HUGEPAGE_STEP % NUCA_HUGEPAGE_PAGES, differing;
		unsigned known = patterns->hugepage[page ^ change / NUCA_PAGE_LINES];

		if (known == NUCA_NO_FORM || forms[page] == NUCA_NO_FORM)
			differing = SIMILAR_LINES / 2;
		else
			differing =
				nuca_forms_differ(patterns->table, forms[page],
						  known ^ change % NUCA_PAGE_LINES, SIMILAR_LINES);
		if (differing > SIMILAR_LINES)
			return UINT32_MAX;
		lines += differing;
	}
	return lines;
}

/*
 * The hash's index is linear in the address. So two hugepages that are contiguous on the host have
 * the same slices, but for one XOR in the numbers of their lines, which a few pages show.
 */
static bool
infer_hugepage(const struct nuca_patterns *patterns, uint16_t *forms)
{
	unsigned least = 2 * HUGEPAGE_SAMPLES, best = UINT32_MAX;

	for (unsigned change = 0; change < NUCA_HUGEPAGE_PAGES * NUCA_PAGE_LINES && least > 0;
	     change++) {
		unsigned lines = mismatch(patterns, forms, change);

		if (lines < least) {
			least = lines;
			best = change;
		}
	}
	for (unsigned page = 0; page < NUCA_HUGEPAGE_PAGES; page++) {
		unsigned known = best != UINT32_MAX
					 ? patterns->hugepage[page ^ best / NUCA_PAGE_LINES]
					 : NUCA_NO_FORM;

		if (forms[page] == DEFERRED)
			forms[page] =
				known != NUCA_NO_FORM ? known ^ best % NUCA_PAGE_LINES : WANTED;
	}
	return best != UINT32_MAX;
}

static void
defer_all_but_samples(uint16_t *forms)
{
	for (unsigned i = HUGEPAGE_SAMPLES; i < NUCA_HUGEPAGE_PAGES; i++)
		forms[i * HUGEPAGE_STEP % NUCA_HUGEPAGE_PAGES] = DEFERRED;
}

static void
remember_hugepage(struct nuca_patterns *patterns, const uint16_t *forms)
{
	memcpy(patterns->hugepage, forms, sizeof(patterns->hugepage));
	patterns->has_hugepage = true;
}

static int
match_all(struct matching *matching)
{
	struct nuca_patterns *patterns = matching->patterns;
	size_t lead = -((uintptr_t)matching->start / NUCA_PAGE) % NUCA_HUGEPAGE_PAGES;
	size_t hugepages =
		(matching->count - NUCA_MIN(lead, matching->count)) / NUCA_HUGEPAGE_PAGES;
	uint16_t *huge = matching->forms + (hugepages > 0 ? lead : 0);
	size_t first = !patterns->has_hugepage, inferred = 0;
	int error;

	for (size_t i = first; i < hugepages; i++)
		defer_all_but_samples(huge + i * NUCA_HUGEPAGE_PAGES);
	error = time_wanted(matching);
	if (error != 0 || hugepages == 0)
		return error;
	if (first > 0)
		remember_hugepage(patterns, huge);
	for (size_t i = first; i < hugepages; i++)
		inferred += infer_hugepage(patterns, huge + i * NUCA_HUGEPAGE_PAGES);
	error = time_wanted(matching);
	/* The known hugepage may be the one that is scattered, so try another next time. */
	if (error == 0 && inferred == 0)
		remember_hugepage(patterns, huge + (hugepages - 1) * NUCA_HUGEPAGE_PAGES);
	return error;
}

int
nuca_match_pages(struct nuca_patterns *patterns, const char *start, size_t count,
		 const struct nuca_timing_limits *limits, uint16_t *forms)
{
	size_t form_count = (size_t)patterns->count * NUCA_PAGE_LINES;
	struct matching *matching =
		malloc(sizeof(*matching) + SLOTS * form_count * sizeof(matching->charges[0]));
	int error;

	for (size_t page = 0; page < count; page++)
		forms[page] = matching != NULL ? WANTED : NUCA_NO_FORM;
	if (matching == NULL)
		return nuca_fail(ENOMEM, "no memory for page patterns");
	memset(matching, 0, offsetof(struct matching, predicted));
	matching->patterns = patterns;
	matching->start = start;
	matching->count = count;
	matching->forms = forms;
	matching->limits = *limits;
	if (patterns->count == 1 || limits->cpu_count == 1)
		matching->limits.cpu_count = 0;
	matching->form_count = (unsigned)form_count;
	error = match_all(matching);
	for (size_t page = 0; page < count; page++)
		if (forms[page] >= DEFERRED)
			forms[page] = NUCA_NO_FORM;
	free(matching);
	return error;
}
