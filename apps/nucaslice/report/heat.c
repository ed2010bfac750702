/* SPDX-License-Identifier: BSD-3-Clause */
/* The CPU-by-slice latency table as a heat map. Every cell shows its figure beside its colour. */
#include "report/page.h"

#include <math.h>

#include "profile/latency.h"

#define SHADES 9
#define DENSE_FROM 21

static int
shade_of(struct latency_range range, double cycles)
{
	if (range.most <= range.least)
		return SHADES / 2;
	return (int)lround((SHADES - 1) * (cycles - range.least) / (range.most - range.least));
}

static void
write_row(FILE *out, unsigned cpu, const float *row, unsigned slices, struct latency_range range)
{
	unsigned nearest = nearest_slice(row, slices);

	fprintf(out, "<tr><th>%u</th>", cpu);
	for (unsigned slice = 0; slice < slices; slice++)
		fprintf(out, "<td class=\"h%d%s\">%.*f</td>", shade_of(range, row[slice]),
			slice == nearest ? " nearest" : "", slices < DENSE_FROM, row[slice]);
	fputs("</tr>\n", out);
}

static void
write_key(FILE *out, struct latency_range range)
{
	fprintf(out, "<p class=\"key soft\">%.0f ", range.least);
	for (unsigned shade = 0; shade < SHADES; shade++)
		fprintf(out, "<i class=\"h%u\"></i>", shade);
	fprintf(out,
		" %.0f cycles. A row is a CPU and a column a slice; each CPU's nearest is outlined.</p>",
		range.most);
}

void
write_heat_map(FILE *out, const struct nuca_profile *profile)
{
	struct latency_range range = latency_range_of(profile);
	unsigned slices = profile->hash.slices;

	if (range.rows == 0 || slices == 0)
		return;
	fputs("<div class=\"card\"><h3>From each CPU to each slice</h3>", out);
	write_key(out, range);
	fprintf(out, "<div class=\"scroll\"><table class=\"heat%s\"><thead><tr><th>CPU</th>",
		slices >= DENSE_FROM ? " dense" : "");
	for (unsigned slice = 0; slice < slices; slice++)
		fprintf(out, "<th>%u</th>", slice);
	fputs("</tr></thead><tbody>\n", out);
	for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++)
		if (profile->latency[cpu] != NULL)
			write_row(out, cpu, profile->latency[cpu], slices, range);
	fputs("</tbody></table></div>", out);
	if (profile->ranking_moves)
		fputs("<p class=\"soft\">This is a snapshot: the rows change as the CPUs move.</p>",
		      out);
	fputs("</div>\n", out);
}
