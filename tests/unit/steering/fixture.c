/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up the simulated machine and the profile of fixture.h. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

#include "probe/write.h"

static void *
copy_of(const void *data, size_t size)
{
	void *copy = malloc(size);

	require(copy != NULL);
	return memcpy(copy, data, size);
}

void
fixture_start(struct fixture *fixture, struct sim_conf machine)
{
	static const int cpus[] = {0, 1, 2, 3, 4, 5, 6, 7};
	const struct nuca_hash *hash;

	*fixture = (struct fixture){.sim = sim_create(&machine),
				    .profile = nuca_profile_create("true")};
	require(fixture->sim != NULL && fixture->profile != NULL);
	hash = sim_hash(fixture->sim);
	fixture->profile->hash = *hash;
	fixture->profile->hash.table = copy_of(hash->table, (size_t)1 << hash->mask_count);
	for (int cpu = 0; cpu < (int)sim_machine(fixture->sim)->info.cpu_count; cpu++)
		fixture->profile->latency[cpu] =
			copy_of(sim_row(fixture->sim, cpu), hash->slices * sizeof(float));
	nuca_settings_default(&fixture->settings);
	fixture->settings.policy = NUCA_POLICY_CLOSEST_ONE;
	fixture->conf = (struct nuca_steering_conf){
		.settings = &fixture->settings,
		.machine = sim_machine(fixture->sim),
		.cpus = cpus,
		.cpu_count = 2,
	};
}

void
fixture_name_profile(struct fixture *fixture)
{
	const char *path = scratch_path("profile.json");

	require(nuca_profile_save(fixture->profile, path) == 0);
	require(nuca_settings_set(&fixture->settings, "profile", path) == 0);
}

struct nuca_steering *
fixture_open(struct fixture *fixture)
{
	nuca_steering_close(fixture->steering);
	fixture->steering = nuca_steering_open(&fixture->conf);
	require(fixture->steering != NULL);
	return fixture->steering;
}

void *
fixture_map(struct fixture *fixture, size_t bytes, enum nuca_pages pages)
{
	const struct nuca_machine *machine = fixture->conf.machine;

	require(machine->ops->map(machine, bytes, pages, -1, &fixture->memory) == 0);
	return fixture->memory.start;
}

void
fixture_stop(struct fixture *fixture)
{
	if (fixture->memory.start != NULL)
		fixture->conf.machine->ops->unmap(fixture->conf.machine, &fixture->memory);
	nuca_steering_close(fixture->steering);
	nuca_profile_free(fixture->profile);
	sim_free(fixture->sim);
}
