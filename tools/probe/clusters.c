/* SPDX-License-Identifier: BSD-3-Clause */
/* Clusters latency signatures by k-means, with the number of clusters found from the noise. */
#include "probe/clusters.h"

#include <math.h>

#define REACH_ERRORS 3.5F
#define MERGE_ERRORS 4.5F
#define REFINEMENTS 6
/*
 * The smallest published slice has 0.69 of an equal share of lines, so a far smaller cluster is
 * only outliers.
 */
#define MIN_SHARE_OF_EQUAL 0.15

static float
distance_between(const struct nuca_signature *a, const struct nuca_signature *b)
{
	float sum = 0;

	for (unsigned i = 0; i < NUCA_MAX_PROBING_CPUS; i++)
		sum += (a->cycles[i] - b->cycles[i]) * (a->cycles[i] - b->cycles[i]);
	return sum;
}

struct nuca_match
nuca_nearest_cluster(const struct nuca_clusters *clusters, const struct nuca_signature *signature)
{
	struct nuca_match match = {0, INFINITY, INFINITY};

	for (unsigned i = 0; i < clusters->count; i++) {
		float distance = distance_between(&clusters->centres[i], signature);

		if (distance < match.distance)
			match = (struct nuca_match){i, distance, match.distance};
		else if (distance < match.next_distance)
			match.next_distance = distance;
	}
	return match;
}

float
nuca_noise_reach(float error, unsigned cpu_count)
{
	return powf(error * (sqrtf((float)cpu_count) + REACH_ERRORS), 2);
}

/* Starts a cluster at each signature that is too far from every cluster to be noise. */
static void
seed(const struct nuca_signature *signatures, size_t count, float reach,
     struct nuca_clusters *clusters)
{
	for (size_t i = 0; i < count && clusters->count < NUCA_MAX_SLICES; i++)
		if (nuca_nearest_cluster(clusters, &signatures[i]).distance > reach)
			clusters->centres[clusters->count++] = signatures[i];
}

/* A step of Lloyd's algorithm, which also drops clusters that are too small or too near another. */
static void
refine(const struct nuca_signature *signatures, size_t count, float min_distance,
       struct nuca_clusters *clusters)
{
	struct nuca_signature sums[NUCA_MAX_SLICES] = {0};
	unsigned sizes[NUCA_MAX_SLICES] = {0}, before = clusters->count;

	for (size_t i = 0; i < count; i++) {
		unsigned cluster = nuca_nearest_cluster(clusters, &signatures[i]).cluster;

		sizes[cluster]++;
		for (unsigned cpu_index = 0; cpu_index < NUCA_MAX_PROBING_CPUS; cpu_index++)
			sums[cluster].cycles[cpu_index] += signatures[i].cycles[cpu_index];
	}
	clusters->count = 0;
	for (unsigned cluster = 0; cluster < before; cluster++) {
		if (sizes[cluster] <= MIN_SHARE_OF_EQUAL * (double)count / before)
			continue;
		for (unsigned cpu_index = 0; cpu_index < NUCA_MAX_PROBING_CPUS; cpu_index++)
			sums[cluster].cycles[cpu_index] /= (float)sizes[cluster];
		if (nuca_nearest_cluster(clusters, &sums[cluster]).distance >= min_distance)
			clusters->centres[clusters->count++] = sums[cluster];
	}
}

void
nuca_find_clusters(const struct nuca_signature *signatures, size_t count, unsigned cpu_count,
		   float error, struct nuca_clusters *clusters)
{
	clusters->count = 0;
	/* One cluster may have taken in two slices, and choosing the seeds again splits it. */
	for (unsigned step = 0; step < REFINEMENTS; step++) {
		if (step < REFINEMENTS / 2)
			seed(signatures, count, nuca_noise_reach(error, cpu_count), clusters);
		refine(signatures, count, powf(MERGE_ERRORS * error, 2), clusters);
	}
}
