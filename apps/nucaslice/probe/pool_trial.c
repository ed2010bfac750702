/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The trial has two steps. All candidates run `evicted` and `serial` beside the controls. The best
 * then runs the other scenarios as `auto`, which may give way, and if it loses one the next is
 * tried.
 */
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
#include "util/text.h"

#define BATCHES 4
/* The trial makes 20 steered pools or more, so this keeps a whole probe to some minutes. */
#define MAX_CREATION_S 15
#define RING 1024
#define CACHE 256
#define MIN_MBUFS 16383
#define MAX_MBUFS 262143

static const struct nuca_pool_evidence for_fixed_cpus = {
	{{.policy = NUCA_POLICY_CLOSEST_ONE, .layout = NUCA_LAYOUT_CARVED},
	 {.policy = NUCA_POLICY_CLOSEST_ONE, .layout = NUCA_LAYOUT_STRIDED},
	 {.policy = NUCA_POLICY_CLOSEST_TWO, .layout = NUCA_LAYOUT_CARVED},
	 {.policy = NUCA_POLICY_CLOSEST_HALF, .layout = NUCA_LAYOUT_CARVED}},
	4};
/* Gaps are chosen for the place where a CPU is, so they buy nothing if a host moves it. */
static const struct nuca_pool_evidence for_moving_cpus = {
	{{.policy = NUCA_POLICY_CLOSEST_ONE, .layout = NUCA_LAYOUT_DENSE},
	 {.policy = NUCA_POLICY_CLOSEST_TWO, .layout = NUCA_LAYOUT_DENSE},
	 {.policy = NUCA_POLICY_CLOSEST_HALF, .layout = NUCA_LAYOUT_DENSE}},
	3};

/* The subjects of a comparison. Candidates follow the controls, or `auto` follows `spread`. */
enum {
	SPREAD,
	FARTHEST,
	FIRST_CANDIDATE,
	AUTO = FARTHEST
};

/* What the child process leaves for its parent. */
struct outcome {
	bool measured;
	struct nuca_pool_evidence evidence;
	char error[512];
};

/* One timing that fails on a busy machine costs only its batch, but half of them must run. */
static int
compare_pools(struct pool_comparison *pools, const char *subjects)
{
	int status = pool_subjects_add(&pools->subjects, subjects);

	if (status == 0)
		status = pools_compare(pools);
	if (status == 0 && pools->result.batches < BATCHES / 2)
		return nuca_fail(ENOTSUP, "%s", nuca_last_error());
	return status;
}

static struct nuca_pool_speedups
speedups_of(struct nuca_paired *paired, unsigned subject)
{
	return (struct nuca_pool_speedups){nuca_paired_speedup(paired, subject, SPREAD),
					   nuca_paired_speedup(paired, subject, FARTHEST)};
}

static int
compare_candidates(struct pool_comparison pools, struct nuca_pool_evidence *evidence)
{
	struct nuca_pool_candidate *each = evidence->candidates;
	char subjects[256] = "";
	int status;

	nuca_append(subjects, sizeof(subjects), "spread,farthest+%s",
		    nuca_layout_name(each[0].layout));
	for (unsigned i = 0; i < evidence->count; i++)
		nuca_append(subjects, sizeof(subjects), ",%s+%s", nuca_policy_name(each[i].policy),
			    nuca_layout_name(each[i].layout));
	pools.scenario = &pool_scenarios[POOL_EVICTED];
	pools.second = &pool_scenarios[POOL_SERIAL];
	status = compare_pools(&pools, subjects);
	for (unsigned i = 0; i < evidence->count && status == 0; i++) {
		each[i].evicted = speedups_of(pools.result.paired[0], FIRST_CANDIDATE + i);
		each[i].serial = speedups_of(pools.result.paired[1], FIRST_CANDIDATE + i);
	}
	pools_release(&pools);
	return status;
}

/* Runs the next of the scenarios before `evicted`, which are all that remain. */
static int
check_candidate(struct pool_comparison pools, struct nuca_pool_candidate *candidate)
{
	int status;

	pools.scenario = &pool_scenarios[candidate->check_count];
	status = compare_pools(&pools, "spread,auto");
	if (status == 0)
		candidate->checks[candidate->check_count++] = (struct nuca_pool_check){
			pools.scenario->id,
			nuca_paired_speedup(pools.result.paired[0], AUTO, SPREAD)};
	pools_release(&pools);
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
	snprintf(settings->profile, sizeof(settings->profile), "/proc/self/fd/%d", file);
	return written ? 0 : nuca_fail(ENOMEM, "no memory for a copy of the profile");
}

static int
gather_evidence(struct nuca_profile *profile, bool patient, struct nuca_pool_evidence *evidence)
{
	/* In a dense pool, even a home that is smaller than the average must hold a ring and a
	 * cache. */
	unsigned dense = NUCA_MIN(profile->hash.slices * (RING + CACHE) * 3 / 2, MAX_MBUFS);
	const struct pool_shape shape = {NUCA_MAX(profile->ranking_moves ? dense : 0, MIN_MBUFS),
					 RING,
					 CACHE,
					 0,
					 RTE_MBUF_DEFAULT_BUF_SIZE,
					 false};
	struct nuca_settings settings;
	const struct pool_comparison pools = {.settings = &settings,
					      .shape = &shape,
					      .batches = BATCHES,
					      .must_steer = true,
					      .max_creation_s = patient ? 0 : MAX_CREATION_S};

	*evidence = profile->ranking_moves ? for_moving_cpus : for_fixed_cpus;
	nuca_settings_default(&settings);
	if (profile->ranking_moves)
		nuca_settings_set(&settings, "follow_ms", NUCA_POOL_FOLLOW_MS);
	/* The room of two more pools is for the gaps. */
	if (name_profile(profile, &settings) < 0 ||
	    pools_start_dpdk(&shape, FIRST_CANDIDATE + evidence->count + 2, false) < 0 ||
	    compare_candidates(pools, evidence) < 0)
		return -errno;
	for (;;) {
		struct nuca_pool_candidate *best =
			&evidence->candidates[nuca_best_pool_candidate(evidence)];

		/* Even a loser runs `forward`, so that every profile says what steering costs
		 * there. */
		if (best->check_count >= (nuca_pool_candidate_stands(best) ? POOL_EVICTED : 1))
			return 0;
		profile->pool_policy = best->policy;
		profile->pool_layout = best->layout;
		if (name_profile(profile, &settings) < 0 || check_candidate(pools, best) < 0)
			return -errno;
	}
}

/* The driver's advice on sizing is for programs with TX rings, which the trial does not have. */
static void
ignore_message(enum nuca_log_level level __rte_unused, const char *message __rte_unused,
	       void *context __rte_unused)
{
}

/* DPDK runs in a child, because it pins its caller for good, and exits on some errors. */
static int
run_child(struct nuca_profile *profile, bool patient, struct outcome *outcome)
{
	pid_t child = fork();

	if (child < 0)
		return nuca_fail(errno, "fork: %s", strerror(errno));
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		nuca_set_log_hook(ignore_message, NULL);
		outcome->measured = gather_evidence(profile, patient, &outcome->evidence) == 0;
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
measure_pool_policy(struct nuca_profile *profile, bool patient)
{
	struct outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status;

	if (outcome == MAP_FAILED)
		return nuca_fail(ENOMEM, "out of memory");
	fflush(NULL);
	status = run_child(profile, patient, outcome);
	if (status == 0)
		status = nuca_record_pool_evidence(profile, &outcome->evidence);
	munmap(outcome, sizeof(*outcome));
	return status;
}
