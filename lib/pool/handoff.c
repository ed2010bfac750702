/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/handoff.h"

#include "util/quartiles.h"

/* Several times what the rings between two lcores hold, so that their filling does not show. */
#define LAP_OBJECTS 4096
/* The loser is tried for one object in so many, which keeps the cost under half a percent. */
#define REST_RATIO 128
#define MIN_HOT_GAIN 1.15

/* `cool` is at its best only when it has been round the pool once. */
static uint64_t
warm_up(bool hot, uint32_t pool_size)
{
	return LAP_OBJECTS + (hot ? 0 : (uint64_t)pool_size);
}

static void
end_timing(struct nuca_handoff_choice *choice, uint32_t pool_size)
{
	/* The median, because an interrupt or a lull in the traffic spoils a lap. */
	double ns = nuca_quartiles_of(choice->lap_ns, NUCA_HANDOFF_LAPS).median;
	bool hot = !choice->hot;

	choice->wait = 0;
	if (choice->challenging) {
		hot = choice->hot ? ns * MIN_HOT_GAIN < choice->best_ns
				  : choice->best_ns * MIN_HOT_GAIN < ns;
		choice->wait =
			REST_RATIO * (warm_up(!hot, pool_size) + NUCA_HANDOFF_LAPS * LAP_OBJECTS);
	}
	NUCA_WRITE_ONCE(choice->hot, hot);
	choice->challenging = !choice->challenging;
	choice->best_ns = ns;
	choice->laps = 0;
}

void
nuca_handoff_count(struct nuca_handoff_choice *choice, uint32_t pool_size, unsigned objects,
		   uint64_t (*clock_ns)(void))
{
	uint64_t now_ns;

	choice->objects += objects;
	if (choice->objects <
	    (choice->laps > 0 ? LAP_OBJECTS : choice->wait + warm_up(choice->hot, pool_size)))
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
