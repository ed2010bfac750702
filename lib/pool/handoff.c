/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/handoff.h"

#include "util/quartiles.h"

/* Several times what the rings between two lcores hold, so that their filling does not show. */
#define LAP_OBJECTS 4096UL
#define TRIAL_OBJECTS ((NUCA_HANDOFF_LAPS + 1) * LAP_OBJECTS)
/* A losing option is tried for one object in so many, so even a bad one costs about a percent. */
#define REST_RATIO 128
#define MIN_GAIN 1.05

static void
end_timing(struct nuca_handoff_choice *choice, uint32_t pool_size)
{
	/* The median, because an interrupt or a lull in the traffic spoils a lap. */
	double ns = nuca_quartiles_of(choice->lap_ns, NUCA_HANDOFF_LAPS).median;
	unsigned options = choice->options, tried = choice->on_trial;

	if (tried == 0 || ((options & tried) ? ns * MIN_GAIN < choice->best_ns
					     : ns <= choice->best_ns * MIN_GAIN))
		choice->best_ns = ns;
	else
		options ^= tried;
	choice->on_trial = tried == 0 ? NUCA_OPTION_PREFETCH : NUCA_OPTION_HOT & ~tried;
	NUCA_WRITE_ONCE(choice->options, options ^ choice->on_trial);
	choice->rest = choice->on_trial == 0 ? REST_RATIO * (TRIAL_OBJECTS + pool_size) : 0;
	choice->laps = 0;
}

void
nuca_handoff_count(struct nuca_handoff_choice *choice, uint32_t pool_size, unsigned objects,
		   uint64_t (*clock_ns)(void))
{
	/* `cool` is at its best only when it has been round the pool once. */
	uint64_t warm_up = LAP_OBJECTS + ((choice->options & NUCA_OPTION_HOT) ? 0 : pool_size);
	uint64_t now_ns;

	choice->objects += objects;
	if (choice->objects < (choice->laps > 0 ? LAP_OBJECTS : choice->rest + warm_up))
		return;
	now_ns = clock_ns();
	if (choice->laps > 0)
		choice->lap_ns[choice->laps - 1] =
			(double)(now_ns - choice->lap_start_ns) / (double)choice->objects;
	choice->lap_start_ns = now_ns;
	choice->objects = 0;
	if (choice->laps == NUCA_HANDOFF_LAPS)
		end_timing(choice, pool_size);
	else
		choice->laps++;
}
