/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated machine is as hard as it claims, so that tests on it mean something. */
#include "support/support.h"

#include <math.h>

#include "sim/sim.h"

#define PAGES 512
#define PAGE 4096

struct mapped {
	struct sim *sim;
	const char *start;
	uint64_t addresses[PAGES];
};

static void
map(const struct sim_conf *conf, enum nuca_pages pages, struct mapped *mapped)
{
	const struct nuca_machine *machine;
	struct nuca_mapping mapping;

	mapped->sim = sim_create(conf);
	require(mapped->sim != NULL);
	machine = sim_machine(mapped->sim);
	require(machine->ops->map(machine, PAGES * PAGE, pages, (int)conf->nodes - 1, &mapping) ==
		0);
	require(machine->ops->physical(machine, mapping.start, PAGES, mapped->addresses) == 0);
	mapped->start = mapping.start;
}

static void
plain_pages_are_scattered_and_hugepages_are_not(UNUSED void **state)
{
	struct sim_conf conf = sim_gold_6134();
	struct mapped plain, huge;
	uint64_t varied = 0;

	conf.nodes = 2;
	map(&conf, NUCA_PAGES_PLAIN, &plain);
	map(&conf, NUCA_PAGES_HUGE, &huge);
	for (size_t page = 0; page < PAGES; page++) {
		varied |= plain.addresses[page] ^ plain.addresses[0];
		assert_int_equal(plain.addresses[page] >> conf.address_bits, 1);
		assert_int_equal(huge.addresses[page], huge.addresses[0] + page * PAGE);
		assert_int_equal(sim_slice(plain.sim, plain.start + page * PAGE + 320),
				 nuca_hash_slice(sim_hash(plain.sim), plain.addresses[page] + 320));
	}
	assert_int_equal(varied, ((uint64_t)1 << conf.address_bits) - PAGE);
	sim_free(plain.sim);
	sim_free(huge.sim);
}

static void
a_guest_sees_other_addresses_than_the_cache(UNUSED void **state)
{
	struct sim_conf conf = sim_haswell();
	struct mapped guest;

	conf.guest = true;
	map(&conf, NUCA_PAGES_HUGE, &guest);
	for (size_t page = 0; page < PAGES; page++) {
		uint64_t address = sim_address(guest.sim, guest.start + page * PAGE + 64);

		assert_int_equal(address % PAGE, 64);
		assert_int_not_equal(address - 64, guest.addresses[page]);
	}
	sim_free(guest.sim);
}

static void
loads_are_as_noisy_as_on_a_real_guest(UNUSED void **state)
{
	struct sim_conf conf = sim_zen3();
	const void *lines[4000];
	float cycles[NUCA_COUNT(lines)];
	double sum = 0, squares = 0, kept = 0;
	struct mapped mapped;

	map(&conf, NUCA_PAGES_ANY, &mapped);
	for (size_t i = 0; i < NUCA_COUNT(lines); i++)
		lines[i] = mapped.start + i * 512;
	sim_machine(mapped.sim)
		->ops->time_loads(sim_machine(mapped.sim),
				  &(struct nuca_loads){.lines = lines,
						       .count = NUCA_COUNT(lines),
						       .evictor = mapped.start,
						       .evictor_bytes = 2 * NUCA_MIB},
				  cycles);
	for (size_t i = 0; i < NUCA_COUNT(lines); i++) {
		double error = cycles[i] - sim_latency(mapped.sim, 0, lines[i]);

		if (error < 100) {
			sum += error;
			squares += error * error;
			kept++;
		}
	}
	assert_in_range(NUCA_COUNT(lines) - (size_t)kept, 20, 70);
	assert_true(fabs(sum / kept) < 1);
	assert_in_range(lround(sqrt(squares / kept)), 10, 13);
	sim_free(mapped.sim);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_pages_are_scattered_and_hugepages_are_not),
		cmocka_unit_test(a_guest_sees_other_addresses_than_the_cache),
		cmocka_unit_test(loads_are_as_noisy_as_on_a_real_guest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
