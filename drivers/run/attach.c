/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libnucaslice-default-ops.so, which `nucaslice run` preloads. Wrappers, scripts and the program's
 * children all inherit it, so it needs nothing of DPDK, and loads the driver only where it finds
 * DPDK: as a shared EAL starts, or before main() in a program that has DPDK linked in.
 */
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_eal.h>
#include <rte_version.h>

#include <nucaslice/mempool.h>

#include "pools.h"

#define EXPORTED __attribute__((visibility("default")))
#define PLUGIN "librte_mempool_nucaslice.so"
/* DPDK's ABI changes with each November's release. */
#define ABI_OF(year, month) ((year) + ((month) >= 11))

typedef int main_function(int argc, char **argv, char **environment);
EXPORTED int start_main(main_function *entry, int argc, char **argv, void *init, void *fini,
			void *loader_fini, void *stack_end) __asm__("__libc_start_main");

static main_function *program_main;

static const struct link_map *
file_of(const void *address)
{
	struct link_map *file = NULL;

	dladdr1(address, &(Dl_info){0}, (void **)&file, RTLD_DL_LINKMAP);
	return file;
}

/* As RTLD_NEXT, which would miss a DPDK that the program has loaded with RTLD_LOCAL. */
static void *
next_definition(const char *name)
{
	const struct link_map *file = file_of(&program_main);
	void *found = NULL;

	while (found == NULL && (file = file->l_next) != NULL) {
		void *handle = dlopen(file->l_name, RTLD_LAZY | RTLD_NOLOAD);

		found = handle != NULL ? dlsym(handle, name) : NULL;
	}
	return found;
}

/* `run` may be waiting at this FIFO to learn whether the command leads to a DPDK program. */
static void
tell_run(void)
{
	const char *path = getenv("NUCASLICE_RUN_FIFO");
	int fifo = path != NULL ? open(path, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY) : -1;

	if (fifo >= 0)
		close(fifo);
}

/* Returns why it failed, or NULL. A static DPDK needs the build that names no DPDK library. */
static const char *
load_driver(void)
{
	typeof(rte_version) *version = IN_PROCESS(rte_version) ?: next_definition("rte_version");
	const char *release = version != NULL ? strchr(version(), ' ') : NULL;
	const char *own = file_of(&program_main)->l_name;
	char path[PATH_MAX], *dot = NULL;
	long year = release != NULL ? strtol(release, &dot, 10) : 0;
	int folder = (int)(basename(own) - own);
	bool shared;

	if (year == 0 ||
	    ABI_OF(year, strtol(dot + 1, NULL, 10)) != ABI_OF(RTE_VER_YEAR, RTE_VER_MONTH))
		return "its DPDK is not of the release that nucaslice was built for";
	if (IN_PROCESS(nuca_mempool_stats) != NULL)
		return NULL;
	shared = strstr(file_of(release)->l_name, "librte_eal.so") != NULL;
	/* From this library's folder: as installed, or else in a build tree. */
	snprintf(path, sizeof(path), "%.*s%s" PLUGIN, folder, own, shared ? "" : "nucaslice/");
	if (access(path, F_OK) < 0)
		snprintf(path, sizeof(path), "%.*s../mempool/nucaslice/%s" PLUGIN, folder, own,
			 shared ? "" : "static/");
	return dlopen(path, RTLD_NOW | RTLD_GLOBAL) != NULL ? NULL : dlerror();
}

static bool
attach(void)
{
	const char *problem;

	if (getenv("NUCASLICE_DEFAULT_OPS") == NULL)
		return false;
	tell_run();
	problem = load_driver();
	if (problem != NULL)
		fprintf(stderr, "nucaslice: %s will have no nucaslice pool: %s\n",
			program_invocation_short_name, problem);
	return problem == NULL;
}

EXPORTED int
rte_eal_init(int argc, char **argv)
{
	typeof(rte_eal_init) *of_dpdk = next_definition("rte_eal_init");
	bool attached = attach();
	int status = of_dpdk != NULL ? of_dpdk(argc, argv) : -1;

	if (attached && status >= 0)
		pools_intercept(NULL);
	return status;
}

/* DPDK asks this for the value of --mbuf-pool-ops-name. */
EXPORTED const char *
rte_eal_mbuf_user_pool_ops(void)
{
	typeof(rte_eal_mbuf_user_pool_ops) *of_dpdk = next_definition("rte_eal_mbuf_user_pool_ops");

	return pools_mbuf_driver(of_dpdk != NULL ? of_dpdk() : NULL);
}

/* The driver registers as EAL scans the vdev bus, or at once in a program that lacks that bus. */
static int
attach_and_start(int argc, char **argv, char **environment)
{
	typeof(rte_vdev_add_custom_scan) *add_scan = IN_PROCESS(rte_vdev_add_custom_scan);

	if (attach() && (add_scan == NULL || add_scan(pools_intercept, NULL) < 0))
		pools_intercept(NULL);
	return program_main(argc, argv, environment);
}

/* A constructor of ours would be too early: a static DPDK starts in the program's constructors. */
int
start_main(main_function *entry, int argc, char **argv, void *init, void *fini, void *loader_fini,
	   void *stack_end)
{
	typeof(start_main) *of_libc = dlsym(RTLD_NEXT, "__libc_start_main");

	program_main = entry;
	if (IN_PROCESS(rte_eal_process_type) != NULL) {
		tell_run();
		/* The loader gives the program's own file no name. */
		if (*file_of(IN_PROCESS(rte_eal_init))->l_name == '\0')
			entry = attach_and_start;
	}
	dlerror();
	return of_libc(entry, argc, argv, init, fini, loader_fini, stack_end);
}
