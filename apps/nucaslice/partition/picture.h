/* SPDX-License-Identifier: BSD-3-Clause */
/* Plans for people to read. */
#ifndef PARTITION_PICTURE_H
#define PARTITION_PICTURE_H

#include "partition/plan.h"

/* The grid, with each region marked by its tenant's number or its group's. */
void print_picture(const struct nuca_plan *plan);

/* A line for each tenant: variables for its command, then a comment. `demands` may be NULL. */
void print_settings(const struct nuca_plan *plan, const struct nuca_demands *demands);

#endif
