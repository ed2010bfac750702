/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Labels lines by timing. One core cannot tell apart two slices that are equally far from it, but
 * the latencies from several cores are a signature of the slice's place on the die. The labeler
 * first learns the signatures from a set of training lines. It then times each line that it is
 * asked about until one signature clearly fits best.
 */
#include <math.h>
#include <stdlib.h>

#include "probe/clusters.h"
#include "probe/labeler.h"

#define TRAINING_PAGES 256
#define TRAINING_LINES 1024
#define TRAINING_ERROR 0.5F
#define MAX_TRAINING_ROUNDS 4096
/* Lines of one slice differ a little in truth, which no number of timings averages away. */
#define MODEL_ERROR 0.3F
/* Training lines that are timed with every batch, to show how the clock speed has drifted. */
#define REFERENCES 128
#define FIRST_ERROR 2.2F
#define STAGES 6
/* The log of how many times likelier than the runner-up a cluster must be. */
#define MIN_LOG_ODDS 11

struct timing_labeler {
	struct nuca_labeler labeler; /* first, so that the callback can cast */
	struct nuca_area area;
	struct nuca_clusters clusters;
	float noise; /* the deviation of one load */
	struct nuca_signature reference_centres[REFERENCES];

	/* The anchors, then the lines that are still in doubt. */
	const void *lines[REFERENCES + NUCA_LABELER_BATCH];
	struct nuca_cycle_sum tallies[2][REFERENCES + NUCA_LABELER_BATCH];
	struct nuca_signature signatures[NUCA_LABELER_BATCH];
	uint32_t places[NUCA_LABELER_BATCH]; /* in the caller's arrays */
};

static unsigned
rounds_for(float noise, float error)
{
	return (unsigned)ceilf(powf(noise / error, 2)) + 1;
}

/* Times the training lines from one CPU. Returns the variance of a mean's error, or -errno. */
static double
train_cpu(struct timing_labeler *timing, unsigned cpu_index, unsigned rounds)
{
	struct nuca_cycle_sum *halves[2] = {timing->tallies[0], timing->tallies[1]};
	int error = nuca_sample_at(timing->labeler.probing, cpu_index, timing->lines,
				   TRAINING_LINES, rounds, halves, 2);
	double variance = 0;

	for (size_t i = 0; error == 0 && i < TRAINING_LINES; i++) {
		float first = nuca_cycle_mean(halves[0][i]), second = nuca_cycle_mean(halves[1][i]);

		timing->signatures[i].cycles[cpu_index] = (first + second) / 2;
		variance += pow(first - second, 2) / 4 / TRAINING_LINES;
	}
	return error != 0 ? error : variance;
}

static int
train(struct timing_labeler *timing)
{
	struct nuca_probing *probing = timing->labeler.probing;
	unsigned rounds = rounds_for(probing->sampler.noise, TRAINING_ERROR) / 2 + 1;
	double variance = 0;

	if (2 * rounds > MAX_TRAINING_ROUNDS)
		return nuca_fail(NUCA_INCONCLUSIVE,
				 "one load varies by %.0f cycles, too much to tell a line's slice",
				 probing->sampler.noise);
	for (size_t i = 0; i < TRAINING_LINES; i++)
		timing->lines[i] = nuca_area_line(
			&timing->area, i % TRAINING_PAGES * NUCA_PAGE_LINES +
					       (i + i / TRAINING_PAGES * 19) % NUCA_PAGE_LINES);
	for (unsigned cpu_index = 0; cpu_index < probing->cpu_count; cpu_index++) {
		double own;

		nuca_report_progress(probing->conf, "Telling the slices apart",
				     (double)cpu_index / probing->cpu_count);
		own = train_cpu(timing, cpu_index, rounds);
		if (own < 0)
			return (int)own;
		variance += own / probing->cpu_count;
	}
	timing->noise = (float)sqrt(variance * 2 * rounds);
	nuca_find_clusters(timing->signatures, TRAINING_LINES, probing->cpu_count,
			   hypotf((float)sqrt(variance), MODEL_ERROR), &timing->clusters);
	if (timing->clusters.count < 2)
		return nuca_fail(NUCA_NO_HASH,
				 "the lines' latencies do not fall into separate slices");
	for (size_t i = 0; i < REFERENCES; i++)
		timing->reference_centres[i] =
			timing->clusters.centres[nuca_nearest_cluster(&timing->clusters,
								      &timing->signatures[i])
							 .cluster];
	return 0;
}

/* Latency now, as a linear function of the latency during training. */
struct drift {
	float then, now, scale;
};

static struct drift
measure_drift(const struct timing_labeler *timing, unsigned cpu_index)
{
	struct drift drift = {0};
	/* Starting both sums at the same value keeps the slope at 1 if all slices look alike. */
	float covariance = REFERENCES, variance = REFERENCES;

	for (size_t i = 0; i < REFERENCES; i++) {
		drift.then += timing->reference_centres[i].cycles[cpu_index] / REFERENCES;
		drift.now += nuca_cycle_mean(timing->tallies[0][i]) / REFERENCES;
	}
	for (size_t i = 0; i < REFERENCES; i++) {
		float then = timing->reference_centres[i].cycles[cpu_index] - drift.then;

		covariance += then * (nuca_cycle_mean(timing->tallies[0][i]) - drift.now);
		variance += then * then;
	}
	drift.scale = fmaxf(covariance / variance, 0.5F);
	return drift;
}

/* Times the lines in doubt again, and gives the new timings `weight` in their signatures. */
static int
time_again(struct timing_labeler *timing, size_t count, unsigned rounds, float weight)
{
	struct nuca_probing *probing = timing->labeler.probing;
	struct nuca_cycle_sum *tallies = timing->tallies[0];

	for (unsigned cpu_index = 0; cpu_index < probing->cpu_count; cpu_index++) {
		int error = nuca_sample_at(probing, cpu_index, timing->lines, REFERENCES + count,
					   rounds, &tallies, 1);
		struct drift drift = measure_drift(timing, cpu_index);

		if (error != 0)
			return error;
		for (size_t i = 0; i < count; i++) {
			float now = nuca_cycle_mean(tallies[REFERENCES + i]);
			float *signature = &timing->signatures[i].cycles[cpu_index];

			*signature += weight *
				      (drift.then + (now - drift.now) / drift.scale - *signature);
		}
	}
	return 0;
}

/* Labels the lines that are clear, and keeps the rest. Returns how many those are. */
static size_t
settle(struct timing_labeler *timing, size_t count, float error, bool last, uint8_t *labels)
{
	float reach = nuca_noise_reach(error, timing->labeler.probing->cpu_count);
	float min_lead = last ? 0 : 2 * error * error * MIN_LOG_ODDS;
	size_t left = 0;

	for (size_t i = 0; i < count; i++) {
		struct nuca_match match =
			nuca_nearest_cluster(&timing->clusters, &timing->signatures[i]);

		if (match.distance <= (last ? 4 : 1) * reach &&
		    match.next_distance - match.distance >= min_lead) {
			labels[timing->places[i]] = (uint8_t)match.cluster;
			continue;
		}
		timing->lines[REFERENCES + left] = timing->lines[REFERENCES + i];
		timing->signatures[left] = timing->signatures[i];
		timing->places[left++] = timing->places[i];
	}
	return left;
}

static int
label(struct nuca_labeler *labeler, const void *const *lines, size_t count, uint8_t *labels)
{
	struct timing_labeler *timing = (struct timing_labeler *)labeler;
	unsigned rounds = rounds_for(timing->noise, FIRST_ERROR), total = 0;

	for (uint32_t i = 0; i < count; i++) {
		timing->lines[REFERENCES + i] = lines[i];
		timing->signatures[i] = (struct nuca_signature){0};
		timing->places[i] = i;
		labels[i] = NUCA_SLICE_UNKNOWN;
	}
	for (unsigned stage = 1; stage <= STAGES && count > 0; stage++, rounds = total) {
		int error;

		total += rounds;
		error = time_again(timing, count, rounds, (float)rounds / (float)total);
		if (error != 0)
			return error;
		count = settle(timing, count,
			       hypotf(timing->noise / sqrtf((float)total), MODEL_ERROR),
			       stage == STAGES, labels);
	}
	return 0;
}

int
nuca_recover_by_timing(struct nuca_probing *probing, struct nuca_recovery *finding)
{
	struct timing_labeler *timing = calloc(1, sizeof(*timing));
	int error;

	if (timing == NULL)
		return nuca_fail(ENOMEM, "no memory for the probe");
	timing->labeler = (struct nuca_labeler){probing, label, .min_accuracy = 0.99};
	error = nuca_area_open(&timing->area, probing->machine, TRAINING_PAGES * NUCA_PAGE,
			       NUCA_PAGES_PLAIN, probing->node);
	if (error == 0)
		error = train(timing);
	if (error == 0)
		error = nuca_recover(&timing->labeler, finding);
	finding->method = "timing";
	nuca_area_close(&timing->area);
	free(timing);
	return error;
}
