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

#define PLUGIN "librte_mempool_nucaslice.so"
#define DEFAULT_OPS "libnucaslice-default-ops.so"

/* Each library's path from the folder of libnucaslice: in a build tree, and then as installed. */
static const char *const shim_places[] = {"preload/libnucaslice-preload.so",
					  "libnucaslice-preload.so", NULL};
static const char *const plugin_places[] = {"../drivers/mempool/nucaslice/" PLUGIN, PLUGIN, NULL};
static const char *const default_ops_places[] = {"../drivers/run/" DEFAULT_OPS, DEFAULT_OPS, NULL};
static const char *const static_plugin_places[] = {"../drivers/mempool/nucaslice/static/" PLUGIN,
						   "nucaslice/" PLUGIN, NULL};

int
set_variable(const char *name, const char *value)
{
	return setenv(name, value, 1) < 0 ? nuca_fail(errno, "%s: %s", name, strerror(errno)) : 0;
}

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
	return set_variable(variable, value);
}

/*
 * Decides on steering as the program will, so that a bad profile or colour stops it from starting.
 * Also says why the shim will not steer, because the shim adds nothing to the program's output. The
 * driver logs its own decisions.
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
	bool explains;

	if (nuca_arena_conf_from_env(&arena, &settings) < 0)
		return -EINVAL;
	if (settings.tenant[0] != '\0' && nuca_tenant_check_name(settings.tenant) < 0)
		return -EINVAL;
	conf.working_set = arena.expected_bytes;
	if (load == LOAD_DRIVER)
		settings.policy = NUCA_POLICY_SPREAD;
	explains = settings.policy != NUCA_POLICY_SPREAD;
	steering = nuca_steering_open(&conf);
	if (steering == NULL)
		return -errno;
	if (explains && !nuca_steering_active(steering))
		nuca_log(NUCA_LOG_WARNING, "not steering: %s", steering->reason);
	nuca_steering_close(steering);
	/* The program may change folder before it, or a child, reads the profile. */
	if (strcasecmp(settings.profile, "none") != 0 && realpath(settings.profile, path) != NULL)
		return set_variable("NUCASLICE_PROFILE", path);
	return 0;
}

/* Finds libnucaslice by the address of a string in it, and looks in `places` from there. */
static int
find_library(const char *const *places, char *path)
{
	char *own = NULL, *folder;
	Dl_info info;
	int status;

	if (dladdr(nuca_policy_name(NUCA_POLICY_AUTO), &info) != 0)
		own = realpath(info.dli_fname, NULL);
	if (own == NULL)
		return nuca_fail(ENOENT, "cannot tell where libnucaslice is");
	folder = dirname(own);
	status = nuca_fail(ENOENT, "cannot find %s in %s", places[1], folder);
	for (; *places != NULL && status < 0; places++) {
		char candidate[2 * PATH_MAX];

		snprintf(candidate, sizeof(candidate), "%s/%s", folder, *places);
		if (realpath(candidate, path) != NULL)
			status = 0;
	}
	free(own);
	return status;
}

static int
prepend(const char *variable, const char *item)
{
	const char *before = getenv(variable);
	char *list;
	int status;

	if (before == NULL || *before == '\0')
		return set_variable(variable, item);
	if (asprintf(&list, "%s:%s", item, before) < 0)
		return nuca_fail(ENOMEM, "no memory for %s", variable);
	status = set_variable(variable, list);
	free(list);
	return status;
}

static int
preload(const char *const *places)
{
	char path[PATH_MAX], *name;
	int status = find_library(places, path);

	if (status < 0)
		return status;
	if (strchr(path, ':') != NULL)
		return nuca_fail(EINVAL, "%s: the loader takes no path with a colon", path);
	if (strchr(path, ' ') == NULL)
		return prepend("LD_PRELOAD", path);
	/* The loader splits LD_PRELOAD at spaces, but not its search path. */
	name = strrchr(path, '/');
	*name++ = '\0';
	status = prepend("LD_LIBRARY_PATH", path);
	return status < 0 ? status : prepend("LD_PRELOAD", name);
}

int
prepare_launch(const struct program *program, enum load load)
{
	int status;

	if (program->fully_static || program->changes_user)
		return nuca_fail(ENOTSUP, "%s is %s, so nothing can be loaded into it",
				 program->path,
				 program->fully_static ? "statically linked" : "set-ID");
	if (load == LOAD_DRIVER && program->dpdk == DPDK_STATIC_HIDDEN)
		return nuca_fail(ENOTSUP,
				 "%s has DPDK linked in and does not export it: link the program "
				 "with `pkg-config --static --libs nucaslice-dpdk`",
				 program->path);
	status = check_settings(load);
	if (status < 0)
		return status;
	if (load == LOAD_SHIM)
		return preload(shim_places);
	if (program->dpdk == DPDK_STATIC)
		return preload(static_plugin_places);
	status = preload(default_ops_places);
	if (status == 0)
		status = preload(plugin_places);
	return status < 0 ? status : set_variable("NUCASLICE_DEFAULT_OPS", "1");
}
