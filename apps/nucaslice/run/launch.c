/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up the environment in which an unmodified program gets the shim or the driver. */
#include "run/launch.h"

#include <ctype.h>
#include <dlfcn.h>
#include <libgen.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arena/internal.h"
#include "common/cli.h"
#include "steering/steering.h"
#include "tenant/page.h"
#include "util/text.h"

#define SHIM "libnucaslice-preload.so"
#define DEFAULT_OPS "libnucaslice-default-ops.so"

int
export_setting(const char *option, const char *value)
{
	struct nuca_settings scratch;
	char variable[32] = "NUCASLICE_";

	nuca_settings_default(&scratch);
	if (nuca_settings_set(&scratch, option, value) < 0)
		return cli_bad_usage("--%s", nuca_last_error());
	for (; *option != '\0'; option++)
		nuca_append(variable, sizeof(variable), "%c",
			    *option == '-' ? '_' : toupper(*option));
	return setenv(variable, value, 1);
}

/*
 * Decides on steering as the program will, so that a bad profile or colour stops it from starting.
 * Also says why the shim will not steer, because the shim adds nothing to the program's output. The
 * driver logs its own decisions. Returns 1 if it said so.
 */
static int
check_settings(enum load load)
{
	int cpu = NUCA_MAX(sched_getcpu(), 0);
	struct nuca_settings settings;
	struct nuca_steering_conf conf = {.settings = &settings, .cpus = &cpu, .cpu_count = 1};
	struct nuca_arena_conf arena = {0};
	struct nuca_steering *steering;
	char path[PATH_MAX];
	bool explains, declines;

	if (nuca_arena_conf_from_env(&arena, &settings) < 0)
		return -EINVAL;
	if (settings.tenant[0] != '\0' && nuca_tenant_check_name(settings.tenant) < 0)
		return -EINVAL;
	conf.working_set = arena.expected_bytes;
	if (load == LOAD_DRIVER)
		settings.policy = NUCA_POLICY_SPREAD;
	if (settings.track != NUCA_TRACK_OFF)
		setenv(ALL_POOLS, "*", 0);
	explains = settings.policy != NUCA_POLICY_SPREAD;
	steering = nuca_steering_open(&conf);
	if (steering == NULL)
		return -errno;
	declines = explains && !nuca_steering_active(steering);
	if (declines)
		nuca_log(NUCA_LOG_WARNING, "not steering malloc: %s", steering->reason);
	nuca_steering_close(steering);
	/* The program may change folder before it, or a child, reads the profile. */
	if (strcasecmp(settings.profile, "none") != 0 && realpath(settings.profile, path) != NULL)
		setenv("NUCASLICE_PROFILE", path, 1);
	return declines;
}

/* Looks beside libnucaslice, which it finds by a string in it, and in a build tree's `folder`. */
static int
find_library(const char *name, const char *folder, char *path)
{
	char own[PATH_MAX], candidate[2 * PATH_MAX];
	Dl_info info;

	if (dladdr(nuca_policy_name(NUCA_POLICY_AUTO), &info) == 0 ||
	    realpath(info.dli_fname, own) == NULL)
		return nuca_fail(ENOENT, "cannot tell where libnucaslice is");
	*strrchr(own, '/') = '\0';
	for (unsigned i = 0; i < 2; i++) {
		snprintf(candidate, sizeof(candidate), "%s/%s/%s", own, i == 0 ? folder : ".",
			 name);
		if (realpath(candidate, path) != NULL)
			return 0;
	}
	return nuca_fail(ENOENT, "cannot find %s in %s", name, own);
}

static void
prepend(const char *variable, const char *item)
{
	const char *before = getenv(variable) ?: "";
	char list[strlen(item) + strlen(before) + 2];

	snprintf(list, sizeof(list), "%s%s%s", item, *before != '\0' ? ":" : "", before);
	setenv(variable, list, 1);
}

static int
preload(const char *name, const char *folder)
{
	char path[PATH_MAX];
	int status = find_library(name, folder, path);

	if (status < 0)
		return status;
	if (strchr(path, ':') != NULL)
		return nuca_fail(EINVAL, "%s: the loader takes no path with a colon", path);
	/* LD_PRELOAD cannot name a path with a space in it, but it can search. */
	prepend("LD_PRELOAD", strchr(path, ' ') == NULL ? path : name);
	if (strchr(path, ' ') != NULL)
		prepend("LD_LIBRARY_PATH", dirname(path));
	return 0;
}

int
prepare_launch(const struct run_program *program, enum load load)
{
	int status, declines;

	if (program->fully_static || program->changes_user)
		return nuca_fail(ENOTSUP, "%s is %s, so nothing can be loaded into it",
				 program->path,
				 program->fully_static ? "statically linked" : "set-ID");
	if (load == LOAD_DRIVER && program->dpdk == DPDK_HIDDEN)
		return nuca_fail(ENOTSUP, "%s " DPDK_HIDDEN_ADVICE, program->name);
	declines = check_settings(load);
	if (declines < 0)
		return declines;
	if (load != LOAD_SHIM && (status = preload(DEFAULT_OPS, "../drivers/run")) < 0)
		return status;
	if (load != LOAD_SHIM)
		setenv("NUCASLICE_DEFAULT_OPS", "1", 1);
	if (load != LOAD_DRIVER && (status = preload(SHIM, "preload")) < 0)
		return status;
	return load == LOAD_DRIVER || (load == LOAD_AUTO && declines);
}
