/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef TOP_STOCK_H
#define TOP_STOCK_H

#include "common/telemetry.h"

/*
 * Appends to `text` which of a program's pools that match `pattern` are on other drivers, why, and
 * the cure; or nothing. `ours` is what telemetry_list_pools() gave.
 */
void top_explain_stock_pools(struct telemetry *telemetry, const json_t *ours, const char *pattern,
			     char *text, size_t room);

#endif
