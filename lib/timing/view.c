/* SPDX-License-Identifier: BSD-3-Clause */
/* Times pages over and over from one CPU, until each line's latency stands out from the noise. */
#include <math.h>
#include <string.h>

#include "timing/pattern_steps.h"

/* A view ends once its noise is low, or its CPU moves. One that is too noisy is tried again. */
#define MIN_PASSES 16
#define MAX_PASSES 64
#define PASSES_PER_VIEW 384
#define VIEW_PATIENCE_MS 500
/* Variances, in cycles squared. */
#define FLAT_VARIANCE 1.0F
#define LOW_NOISE 0.8F
#define FINE_NOISE 0.5F
#define MIN_SIGNAL_TO_NOISE 8
/* The same for a rough view, and the ratio at which that ends. */
#define ROUGH_SIGNAL_TO_NOISE 2
#define AMPLE_SIGNAL_TO_NOISE 30

/* The noise is what the odd and the even passes disagree by. */
static void
summarise(struct nuca_view *view)
{
	float lines = (float)(view->pages * NUCA_PAGE_LINES), samples = 0, complete = 0;
	double squares = 0, gaps = 0;

	for (unsigned page = 0; page < view->pages; page++) {
		float mean = 0;

		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++) {
			struct nuca_cycle_sum both = view->halves[0][page][line];
			struct nuca_cycle_sum odd = view->halves[1][page][line];
			float gap = nuca_cycle_mean(both) - nuca_cycle_mean(odd);

			if (both.count > 0 && odd.count > 0) {
				gaps += gap * gap / 4;
				complete++;
			}
			nuca_cycle_add(&both, odd);
			samples += (float)both.count;
			view->cycles[page][line] = nuca_cycle_mean(both);
			mean += view->cycles[page][line] / NUCA_PAGE_LINES;
		}
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++)
			squares += nuca_square(view->cycles[page][line] - mean);
		view->page_means[page] = mean;
	}
	view->noise = (float)gaps / fmaxf(complete, 1);
	view->signal = (float)squares / lines - view->noise;
	view->samples = complete >= 0.95F * lines ? samples / lines : 0;
}

/*
 * Whether the last pass varies with the view so far as much as earlier ones did, which it does not
 * after a move. Noise leaves a covariance as it is, so a noisy pass is no false alarm.
 */
static bool
agrees_with_view(const struct nuca_view *view, struct nuca_cycle_sum *covariances)
{
	const struct nuca_pass *pass = &view->patterns->pass;
	float products = 0, squares = 0, count = 0, usual = nuca_cycle_mean(*covariances);

	for (unsigned page = 0; page < view->pages; page++)
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++) {
			struct nuca_cycle_sum both = view->halves[0][page][line];
			float sample = (float)pass->samples[page][line] - pass->mean;

			nuca_cycle_add(&both, view->halves[1][page][line]);
			if (pass->samples[page][line] == 0 || both.count == 0)
				continue;
			products += sample * nuca_cycle_mean(both);
			squares += sample * sample;
			count++;
		}
	if (count == 0)
		return true;
	nuca_cycle_add(covariances, (struct nuca_cycle_sum){products / count, 1});
	return covariances->count == 1 ||
	       fabsf(products / count - usual) <= fabsf(usual) / 8 + squares / count / 16;
}

/* Each pass's own mean is taken out, since it changes with the clock speed. */
static void
add_pass(struct nuca_view *view, unsigned half)
{
	const struct nuca_pass *pass = &view->patterns->pass;

	for (unsigned page = 0; page < view->pages; page++)
		for (unsigned line = 0; line < NUCA_PAGE_LINES; line++) {
			struct nuca_cycle_sum sample = {pass->samples[page][line], 1};

			sample.sum -= pass->mean;
			if (pass->samples[page][line] != 0)
				nuca_cycle_add(&view->halves[half][page][line], sample);
		}
}

static float
low_noise(const struct nuca_view *view)
{
	if (view->rough)
		return fmaxf(LOW_NOISE, view->signal / AMPLE_SIGNAL_TO_NOISE);
	return view->fine ? FINE_NOISE : LOW_NOISE;
}

static int
time_passes(void *context, unsigned index)
{
	struct nuca_view *view = context;
	struct nuca_cycle_sum covariances = {0};
	unsigned done = 0;

	(void)index;
	memset(view->halves, 0, sizeof(view->halves));
	while (done < MAX_PASSES && view->passes_left > 0) {
		if (nuca_check_deadline(view->patterns, view->limits->deadline_ns) < 0)
			return -ETIME;
		view->passes_left--;
		if (!nuca_pass_time(&view->patterns->pass, view->pages))
			continue;
		if (!agrees_with_view(view, &covariances)) {
			view->moved = true;
			break;
		}
		add_pass(view, done++ % 2);
		if (done >= MIN_PASSES && done % 4 == 0) {
			summarise(view);
			if (view->noise <= low_noise(view))
				break;
		}
	}
	summarise(view);
	view->samples *= done >= MIN_PASSES;
	return 0;
}

int
nuca_take_view(struct nuca_view *view, unsigned pages)
{
	struct nuca_patterns *patterns = view->patterns;
	const struct nuca_machine *machine = patterns->reference.machine;
	const struct nuca_timing_limits *limits = view->limits;
	float min_ratio = view->rough ? ROUGH_SIGNAL_TO_NOISE : MIN_SIGNAL_TO_NOISE;

	view->pages = pages;
	for (view->passes_left = PASSES_PER_VIEW; view->passes_left > 0;) {
		const int *cpu = &limits->cpus[view->turn++ % limits->cpu_count];
		int error =
			machine->ops->run(machine, cpu, 1, nuca_deadline(machine, VIEW_PATIENCE_MS),
					  time_passes, view);

		if (error != 0)
			return error;
		if (view->samples == 0 || view->noise > fmaxf(LOW_NOISE, view->signal / min_ratio))
			continue;
		if (view->signal < FLAT_VARIANCE)
			return nuca_fail(ENOTSUP, "all lines of a page are equally near");
		patterns->noise = fminf(patterns->noise, sqrtf(view->noise * view->samples));
		return 0;
	}
	return nuca_fail(EAGAIN, "the machine is too busy to show page patterns: repeated timings "
				 "of the same lines disagree");
}
