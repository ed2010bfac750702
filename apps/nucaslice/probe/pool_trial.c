/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe/pool_trial.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/pool/pools.h"
#include "measure/pool_evidence.h"
#include "probe/write.h"

#define BATCHES 6
#define RING 1024
#define CACHE 256
#define MIN_MBUFS 16383
#define MAX_MBUFS 262143

enum subject {
	SPREAD,
	CLOSEST,
	FARTHEST,
	SUBJECTS
};

/* What the child process leaves for its parent. */
struct outcome {
	bool measured;
	struct nuca_pool_evidence evidence;
	char error[512];
};

static int
compare(const struct nuca_settings *settings, const struct pool_shape *shape,
	enum pool_scenario_id scenario, struct nuca_quartiles *over_spread,
	struct nuca_quartiles *over_farthest)
{
	struct pool_comparison pools = {
		.settings = settings,
		.shape = shape,
		.scenario = &pool_scenarios[scenario],
		.batches = BATCHES,
	};
	int status;

	pool_subjects_add(&pools.subjects, "spread,closest-one,farthest");
	status = pools_compare(&pools);
	if (status == 0 && !pools.stats[CLOSEST].steering)
		status = nuca_fail(ENOTSUP, "a pool cannot steer: %s", pools.stats[CLOSEST].reason);
	if (status == 0)
		*over_spread = nuca_paired_speedup(pools.result.paired[0], CLOSEST, SPREAD);
	if (status == 0 && scenario == POOL_EVICTED)
		*over_farthest = nuca_paired_speedup(pools.result.paired[0], CLOSEST, FARTHEST);
	nuca_comparison_release(&pools.result);
	return status;
}

/* Pools read their profile from a file, and this one is not saved yet. */
static int
name_profile(const struct nuca_profile *profile, struct nuca_settings *settings)
{
	int file = memfd_create("profile", 0);
	char *text = nuca_profile_text(profile);
	bool written = file >= 0 && text != NULL && dprintf(file, "%s", text) > 0;

	free(text);
	nuca_settings_default(settings);
	snprintf(settings->profile, sizeof(settings->profile), "/proc/self/fd/%d", file);
	return written ? 0 : nuca_fail(ENOMEM, "no memory for a copy of the profile");
}

static int
gather_evidence(const struct nuca_profile *profile, struct nuca_pool_evidence *evidence)
{
	/* Each home has to hold an RX ring and a cache, even if it is smaller than the average. */
	unsigned mbufs = NUCA_MAX(profile->hash.slices * 2 * (RING + CACHE), MIN_MBUFS);
	const struct pool_shape shape = {NUCA_MIN(mbufs, MAX_MBUFS), RING, CACHE, 0,
					 RTE_MBUF_DEFAULT_BUF_SIZE,  false};
	struct nuca_settings settings;
	int status = name_profile(profile, &settings);

	if (status == 0)
		status = pools_start_dpdk(&shape, SUBJECTS, false);
	if (status == 0)
		status = compare(&settings, &shape, POOL_EVICTED, &evidence->evicted_over_spread,
				 &evidence->evicted_over_farthest);
	if (status == 0)
		status = compare(&settings, &shape, POOL_FORWARD, &evidence->forward_over_spread,
				 NULL);
	return status;
}

/* DPDK runs in a child, because it pins its caller for good, and exits on some errors. */
static int
run_child(const struct nuca_profile *profile, struct outcome *outcome)
{
	pid_t child = fork();

	if (child < 0)
		return nuca_fail(errno, "fork: %s", strerror(errno));
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		outcome->measured = gather_evidence(profile, &outcome->evidence) == 0;
		snprintf(outcome->error, sizeof(outcome->error), "%s", nuca_last_error());
		_exit(0);
	}
	waitpid(child, NULL, 0);
	if (!outcome->measured)
		return nuca_fail(EIO, "%s",
				 *outcome->error ? outcome->error : "DPDK ended abruptly");
	return 0;
}

int
measure_pool_policy(struct nuca_profile *profile)
{
	struct outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status;

	if (outcome == MAP_FAILED)
		return nuca_fail(ENOMEM, "out of memory");
	fflush(NULL);
	status = run_child(profile, outcome);
	if (status == 0)
		status = nuca_record_pool_evidence(profile, &outcome->evidence);
	munmap(outcome, sizeof(*outcome));
	return status;
}
