/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_eal.h>

#include "harness.h"

int
main(int argc, char **argv)
{
	int failures;

	harness_start(argc, argv);
	/* The first pool makes the list of pools, which stays. No test is to count it as a leak. */
	rte_mempool_free(mbuf_pool(7, 0, NULL));
	failures = test_objects() + test_contract() + test_counters() + test_homes() +
		   test_colors() + test_threads() + test_sizes();
	rte_eal_cleanup();
	return failures > 0;
}
