/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What timing alone shows: whether lines differ at all, and whether their offset in the page says
 * how. Each timing takes milliseconds and only its spectrum's power is kept, so a host that moves a
 * vCPU between two of them does no harm.
 */
#include <math.h>
#include <stdlib.h>

#include "probe/steps.h"

#define PAGES 128
#define LINES ((size_t)PAGES * NUCA_PAGE_LINES)
/* Neighbouring pages may be physical neighbours too, which would hide the higher address bits. */
#define PAGE_STRIDE 31
#define ROUNDS 4
#define TIMINGS_PER_BATCH 6
#define MIN_BATCHES 20
#define MAX_BATCHES 160

#define MIN_VARIANCE 1.0
#define ERRORS 3
#define MAX_RELATIVE_ERROR 0.05
#define MIN_COMMON 0.85
#define MIN_IN_SPAN 0.9

#define HELD_OUT 1024
#define HELD_OUT_ROUNDS 256
#define TOLERANCE_CYCLES 2
#define TOLERANCE_ERRORS 4
/*
 * On Zen 3, up to 4% of lines measure faster than the rest of their slice. A hash that lacks a mask
 * gets half of all lines wrong.
 */
#define MIN_ACCURACY 0.9
#define ATTEMPTS 4

struct survey_memory {
	struct nuca_area area;
	const void *lines[LINES];
	struct nuca_cycle_sum halves[2][LINES];
};

static struct survey_memory *
open_memory(const struct nuca_probing *probing)
{
	struct survey_memory *memory = calloc(1, sizeof(*memory));

	if (memory == NULL)
		return nuca_fail_null(ENOMEM, "no memory for the probe");
	if (nuca_area_open(&memory->area, probing->machine, PAGES * NUCA_PAGE * PAGE_STRIDE,
			   NUCA_PAGES_PLAIN, probing->node) != 0) {
		free(memory);
		return NULL;
	}
	return memory;
}

static void
close_memory(struct survey_memory *memory)
{
	nuca_area_close(&memory->area);
	free(memory);
}

static const void *
line_at(const struct survey_memory *memory, size_t page, size_t line)
{
	return nuca_area_line(&memory->area, page * PAGE_STRIDE * NUCA_PAGE_LINES + line);
}

static int
add_timings(struct nuca_probing *probing, struct survey_memory *memory,
	    struct nuca_spectrum *spectrum)
{
	struct nuca_cycle_sum *halves[2] = {memory->halves[0], memory->halves[1]};

	for (unsigned timing = 0; timing < TIMINGS_PER_BATCH; timing++) {
		unsigned cpu_index = spectrum->timings % probing->cpu_count;
		int error =
			nuca_sample_at(probing, cpu_index, memory->lines, LINES, ROUNDS, halves, 2);

		if (error != 0)
			return error;
		nuca_spectrum_add(spectrum, halves, PAGES);
	}
	return 0;
}

/* The variance of latency between the lines of a page, with the noise taken out. */
static double
line_variance(const struct nuca_spectrum *spectrum)
{
	return nuca_spectrum_total(spectrum->power) / spectrum->timings;
}

/* The standard error of line_variance(). */
static double
line_variance_error(const struct nuca_spectrum *spectrum)
{
	return sqrt(spectrum->noise * (NUCA_PAGE_LINES - 1)) / spectrum->timings;
}

/* The share of line_variance() that is the same in every page. */
static double
common_share(const struct nuca_spectrum *spectrum)
{
	return nuca_spectrum_total(spectrum->power) > 0
		       ? nuca_spectrum_total(spectrum->common) /
				 nuca_spectrum_total(spectrum->power)
		       : 0;
}

/* False if the spectrum is too noisy to tell. */
static bool
interpret(const struct nuca_spectrum *spectrum, struct nuca_survey *survey)
{
	double inside = line_variance(spectrum), error = line_variance_error(spectrum);
	double variance = inside + fmax(spectrum->between_pages / spectrum->timings, 0);

	*survey = (struct nuca_survey){.deviation = sqrt(fmax(variance, 0))};
	survey->flat = variance + ERRORS * error < MIN_VARIANCE;
	if (survey->flat)
		return true;
	survey->page_local = nuca_spectrum_masks(spectrum, &survey->masks) >= MIN_IN_SPAN &&
			     common_share(spectrum) * inside >= MIN_COMMON * variance;
	return variance - ERRORS * error >= MIN_VARIANCE && error <= MAX_RELATIVE_ERROR * variance;
}

/* Whether the spectrum would still be too noisy after half of MAX_BATCHES. */
static bool
is_hopeless(const struct nuca_spectrum *spectrum)
{
	double error = line_variance_error(spectrum);
	double at_best = error * sqrt(2.0 * spectrum->timings / (MAX_BATCHES * TIMINGS_PER_BATCH));
	double most = line_variance(spectrum) + ERRORS * error;

	return at_best > fmax(MIN_VARIANCE / ERRORS, MAX_RELATIVE_ERROR * most);
}

static bool
surveys_agree(const struct nuca_survey *a, const struct nuca_survey *b)
{
	return a->flat == b->flat && a->page_local == b->page_local &&
	       (!a->page_local ||
		memcmp(a->masks.vectors, b->masks.vectors, sizeof(a->masks.vectors)) == 0);
}

/* Concludes only what two independent spectra in a row both show. */
static int
survey_lines(struct nuca_probing *probing, struct survey_memory *memory, struct nuca_survey *survey)
{
	struct nuca_spectrum spectrum = {0};
	struct nuca_survey earlier;
	bool has_earlier = false;

	for (unsigned batch = 0; batch < MAX_BATCHES; batch++) {
		int error = add_timings(probing, memory, &spectrum);

		nuca_report_progress(probing->conf, "Looking for slices",
				     (double)batch / MAX_BATCHES);
		if (error != 0)
			return error;
		if (!interpret(&spectrum, survey)) {
			if (batch >= MIN_BATCHES && is_hopeless(&spectrum))
				break;
			continue;
		}
		if (has_earlier && surveys_agree(&earlier, survey))
			return 0;
		earlier = *survey;
		has_earlier = true;
		spectrum = (struct nuca_spectrum){0};
	}
	return nuca_fail(
		NUCA_INCONCLUSIVE,
		"repeated timings of the same lines disagree: one load varies by %.0f cycles, "
		"and the lines may differ by %.1f",
		probing->sampler.noise, survey->deviation);
}

int
nuca_survey(struct nuca_probing *probing, struct nuca_survey *survey)
{
	struct survey_memory *memory = open_memory(probing);
	int error;

	if (memory == NULL)
		return nuca_set_errno(errno);
	for (size_t i = 0; i < LINES; i++)
		memory->lines[i] = line_at(memory, i / NUCA_PAGE_LINES, i % NUCA_PAGE_LINES);
	error = survey_lines(probing, memory, survey);
	close_memory(memory);
	return error;
}

/* The share of the lines that cost what the other lines of their slice do. */
static double
share_at_cost(const struct survey_memory *memory, const struct nuca_hash *hash)
{
	struct nuca_cycle_sum slices[NUCA_PAGE_LINES] = {0}, lines[HELD_OUT];
	double variance = 0, tolerance, right = 0;

	for (size_t i = 0; i < HELD_OUT; i++) {
		double gap = nuca_cycle_mean(memory->halves[0][i]) -
			     nuca_cycle_mean(memory->halves[1][i]);

		variance += gap * gap / 4 / HELD_OUT;
		lines[i] = memory->halves[0][i];
		nuca_cycle_add(&lines[i], memory->halves[1][i]);
		nuca_cycle_add(&slices[nuca_hash_slice(hash, (uintptr_t)memory->lines[i])],
			       lines[i]);
	}
	tolerance = fmax(TOLERANCE_CYCLES, TOLERANCE_ERRORS * sqrt(variance));
	for (size_t i = 0; i < HELD_OUT; i++) {
		struct nuca_cycle_sum slice =
			slices[nuca_hash_slice(hash, (uintptr_t)memory->lines[i])];

		right += fabsf(nuca_cycle_mean(lines[i]) - nuca_cycle_mean(slice)) <= tolerance;
	}
	return right / HELD_OUT;
}

static int
validate(struct nuca_probing *probing, struct survey_memory *memory, struct nuca_recovery *finding)
{
	struct nuca_cycle_sum *halves[2] = {memory->halves[0], memory->halves[1]};

	/* Use pages that the survey did not, even if the kernel hands out the same frames again. */
	for (size_t i = 0; i < HELD_OUT; i++)
		memory->lines[i] = line_at(memory, i % PAGES,
					   NUCA_PAGE_LINES + (i + i / PAGES * 9) % NUCA_PAGE_LINES);
	finding->held_out = HELD_OUT;
	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		int error;

		nuca_report_progress(probing->conf, "Checking the hash on other lines", 0);
		error = nuca_sample_at(probing, attempt % probing->cpu_count, memory->lines,
				       HELD_OUT, HELD_OUT_ROUNDS, halves, 2);
		if (error != 0)
			return error;
		finding->accuracy = share_at_cost(memory, &finding->hash);
		if (finding->accuracy >= MIN_ACCURACY)
			return 0;
	}
	return nuca_fail(NUCA_INCONCLUSIVE,
			 "the hash that was found fits only %.0f%% of other lines",
			 100 * finding->accuracy);
}

int
nuca_recover_page_local(struct nuca_probing *probing, const struct nuca_survey *survey,
			struct nuca_recovery *finding)
{
	struct nuca_hash *hash = &finding->hash;
	struct survey_memory *memory;
	int error;

	*finding = (struct nuca_recovery){.method = "page-timing", .hash.top_bit = 63};
	hash->mask_count = nuca_subspace_basis(&survey->masks, hash->masks);
	hash->slices = 1U << hash->mask_count;
	hash->table = malloc(hash->slices);
	if (hash->table == NULL)
		return nuca_fail(ENOMEM, "no memory for the probe");
	for (unsigned i = 0; i < hash->mask_count; i++)
		hash->masks[i] *= NUCA_LINE;
	for (unsigned slice = 0; slice < hash->slices; slice++)
		hash->table[slice] = (uint8_t)slice;
	memory = open_memory(probing);
	if (memory == NULL)
		return nuca_set_errno(errno);
	error = validate(probing, memory, finding);
	close_memory(memory);
	return error;
}
