/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `nucaslice compare` starts the user's program again and again, each time on another pool. One
 * such run is a trial, and a round is one trial of each subject. Ratios are taken within a round,
 * so that a slow spell of the machine falls on both sides of them.
 */
#ifndef COMPARE_H
#define COMPARE_H

#include <jansson.h>
#include <limits.h>
#include <regex.h>

#include <nucaslice/settings.h>

#include "measure/pool_evidence.h"
#include "measure/results.h"
#include "run/program.h"

#define MAX_ROUNDS 1000

enum compare_subject {
	BASELINE,
	UNSTEERED,
	STEERED,
	FARTHEST, /* pays all the costs of steering, and so shows what placement itself gains */
	SUBJECTS
};

enum direction {
	COUNT_AUTO,
	COUNT_RX,
	COUNT_TX,
};

struct pattern {
	const char *text; /* NULL if none was given */
	regex_t regex;
};

struct compare_request {
	struct run_program program;
	char **words; /* the program's command line */
	char name[NAME_MAX / 2];
	const char *names[SUBJECTS]; /* the baseline's is that of its driver */
	enum nuca_policy policy;     /* of the subject STEERED */
	uint64_t rounds, ports;	     /* `ports` is a bit set, or 0 for all */
	double time_s, warm_up_s, start_timeout_s, stop_timeout_s;
	enum direction direction;
	struct pattern rate, drops, ready;
	bool at_exit, no_steering, save, verbose;
};

/* The nucaslice pools that a program was seen to have. */
struct pools_seen {
	unsigned count, steering;
	char reason[256]; /* why one does not steer */
	char profile[64]; /* that one steers by; empty for page patterns */
	double home_rate; /* the lowest of those that steer; negative if unknown */
};

struct compare_trial {
	double rate;   /* packets a second, or the figure that the program printed */
	double drops;  /* a percentage of the packets, or the figure that the program printed */
	double unsent; /* the percentage of those received that a forwarder did not send */
	bool lacked_mbufs;
	bool unsteady; /* the rate changed much between the halves of the measurement */
	struct pools_seen pools;
};

struct comparison {
	struct compare_request request;
	struct compare_trial (*trials)[SUBJECTS]; /* by round */
	unsigned rounds;			  /* that are complete */
	unsigned subjects;   /* falls to STEERED if the pools turn out not to steer */
	json_t *no_steering; /* why a run did not steer, or NULL */
	bool has_steered;
};

/* A round counts for steering only if the pools steered in both of its runs that should. */
static inline bool
round_counts(const struct comparison *comparison, unsigned round, enum compare_subject subject)
{
	const struct compare_trial *trials = comparison->trials[round];

	return subject < STEERED ||
	       (trials[STEERED].pools.steering > 0 && trials[FARTHEST].pools.steering > 0);
}

static inline unsigned
steered_rounds(const struct comparison *comparison)
{
	unsigned count = 0;

	for (unsigned round = 0; round < comparison->rounds; round++)
		count += round_counts(comparison, round, STEERED);
	return count;
}

/*
 * Starts the program, measures it and stops it. The first call settles `request->direction`.
 * -EINTR if a signal asked us to stop. On other errors it shows the end of the program's output.
 */
int compare_run_trial(struct compare_request *request, enum compare_subject subject,
		      struct compare_trial *trial);

/* These two need two complete rounds, and the first also needs all the subjects. */
struct nuca_program_evidence steering_evidence(const struct comparison *comparison);
/* NULL without memory. */
struct results *summarize(const struct comparison *comparison);

/* Finds the file that --save would change, and checks that it can be written. */
int find_profile_to_save(char path[PATH_MAX]);
/* Says on standard error what it did. */
int save_evidence(const struct comparison *comparison, const char *path);

#endif
