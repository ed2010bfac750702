/* SPDX-License-Identifier: BSD-3-Clause */
/* The median and quartiles of measurements, which outliers do not move as they do a mean. */
#ifndef NUCA_QUARTILES_H
#define NUCA_QUARTILES_H

#include "util/util.h"

/* A median, with the first and third quartiles. */
struct nuca_quartiles {
	double median, low, high;
};

/* Into rising order. */
void nuca_sort_doubles(double *values, size_t count);

/* Sorts `values`. All zero if there are none. */
struct nuca_quartiles nuca_quartiles_of(double *values, size_t count);

#endif
