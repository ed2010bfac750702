/* SPDX-License-Identifier: BSD-3-Clause */
#include "timing/pass.h"

static bool
keep_llc_hits(struct nuca_pass *pass, unsigned count)
{
	struct nuca_llc_range range = nuca_llc_range_of(pass->cycles, count);
	float typical = range.median;
	unsigned sum = 0, kept = 0;

	for (unsigned i = 0; i < count; i++) {
		bool hit = pass->cycles[i] >= range.low && pass->cycles[i] <= range.high;
		uint8_t sample = hit ? (uint8_t)NUCA_MAX(pass->cycles[i] + 0.5F, 1) : 0;

		pass->samples[pass->order[i] / NUCA_PAGE_LINES][pass->order[i] % NUCA_PAGE_LINES] =
			sample;
		sum += sample;
		kept += hit;
	}
	pass->mean = (float)sum / (float)NUCA_MAX(kept, 1);
	/* Now and then a whole pass is served from memory, which its own median cannot show. */
	if (typical > 0)
		pass->usual_median = pass->usual_median > 0
					     ? NUCA_MIN(pass->usual_median + 1, typical)
					     : typical;
	return typical > 0 && typical < 2 * pass->usual_median && kept >= count / 4;
}

bool
nuca_pass_time(struct nuca_pass *pass, unsigned pages)
{
	struct nuca_sampler *sampler = &pass->sampler;
	struct nuca_loads loads = {.lines = pass->lines,
				   .count = pages * NUCA_PAGE_LINES,
				   .evictor = sampler->evictor.mapping.start,
				   .evictor_bytes = sampler->evictor_bytes,
				   .write = true,
				   .whole_pages = true,
				   .calibrate = true};

	for (unsigned i = 0; i < loads.count; i++) {
		unsigned other = nuca_random_below(&sampler->random, i + 1);

		pass->order[i] = pass->order[other];
		pass->order[other] = (uint16_t)i;
	}
	for (unsigned i = 0; i < loads.count; i++)
		pass->lines[i] = pass->pages[pass->order[i] / NUCA_PAGE_LINES] +
				 (size_t)(pass->order[i] % NUCA_PAGE_LINES) * NUCA_LINE;
	sampler->machine->ops->time_loads(sampler->machine, &loads, pass->cycles);
	return keep_llc_hits(pass, loads.count);
}
