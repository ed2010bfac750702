/* SPDX-License-Identifier: BSD-3-Clause */
/* Medians and quartiles. */
#include "util/quartiles.h"

#include <stdlib.h>

static int
compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

void
nuca_sort_doubles(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
}

static double
quantile(const double *sorted, size_t count, double fraction)
{
	double position = fraction * (double)(count - 1);
	size_t below = (size_t)position, above = NUCA_MIN(below + 1, count - 1);

	return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

struct nuca_quartiles
nuca_quartiles_of(double *values, size_t count)
{
	if (count == 0)
		return (struct nuca_quartiles){0};
	nuca_sort_doubles(values, count);
	return (struct nuca_quartiles){
		.median = quantile(values, count, 0.5),
		.low = quantile(values, count, 0.25),
		.high = quantile(values, count, 0.75),
	};
}
