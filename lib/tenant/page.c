/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tenant's side of the page that it shares with the governor. The handle is the page itself, so
 * it holds no descriptor and no heap memory. No field depends on another and all zeros is a valid
 * page, so it stays valid whenever either side dies.
 */
#include "tenant/page.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT_1 0x31746e616e65746eULL /* "ntenant1" */
#define FILE_BYTES 4096

_Static_assert(sizeof(struct nuca_tenant) <= FILE_BYTES, "the page must fit its file");

int
nuca_tenant_check_name(const char *name)
{
	size_t length = name != NULL ? strnlen(name, NUCA_TENANT_NAME_MAX) : 0;

	if (length == 0 || length == NUCA_TENANT_NAME_MAX)
		return nuca_fail(EINVAL, "a tenant's name must have 1 to %d bytes",
				 NUCA_TENANT_NAME_MAX - 1);
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)name[i] < ' ' || name[i] == '\x7f')
			return nuca_fail(EINVAL, "a tenant's name cannot hold a control character");
	if (*name == '.' || strchr(name, '/') != NULL)
		return nuca_fail(EINVAL,
				 "tenant '%s': a name cannot start with a dot or hold a slash",
				 name);
	return 0;
}

/*
 * The default depends on the user alone, because sudo and systemd drop XDG_RUNTIME_DIR and give
 * services a /tmp of their own. Anyone can make folders in /dev/shm, so the owner is checked.
 */
int
nuca_tenant_open_folder(char *path, size_t room, bool create)
{
	const char *chosen = secure_getenv("NUCASLICE_RUN_DIR");
	bool is_default = chosen == NULL || *chosen == '\0';
	struct stat status;
	int folder;

	if (!is_default)
		snprintf(path, room, "%s", chosen);
	else if (geteuid() == 0)
		snprintf(path, room, "/run/nucaslice");
	else
		snprintf(path, room, "/dev/shm/nucaslice-%u", geteuid());
	if (create && mkdir(path, 0700) != 0 && errno != EEXIST)
		return nuca_fail(errno, "%s: %s; set NUCASLICE_RUN_DIR", path, strerror(errno));
	folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC | (is_default ? O_NOFOLLOW : 0));
	if (folder < 0)
		return nuca_fail(errno, "%s: %s; set NUCASLICE_RUN_DIR", path, strerror(errno));
	if (is_default && (fstat(folder, &status) != 0 || status.st_uid != geteuid() ||
			   (status.st_mode & S_IWOTH))) {
		close(folder);
		return nuca_fail(EACCES, "%s: not this user's own folder; set NUCASLICE_RUN_DIR",
				 path);
	}
	return folder;
}

/* Returns a positive errno. The space is allocated now, so that a store can never raise SIGBUS. */
static int
prepare_file(int file)
{
	struct stat status;

	if (fstat(file, &status) != 0)
		return errno;
	if (!S_ISREG(status.st_mode) || status.st_nlink != 1 ||
	    (status.st_size != 0 && status.st_size != FILE_BYTES))
		return EPROTO;
	/* Override the umask, so that the folder's group decides who may share the page. */
	if (status.st_size == 0)
		fchmod(file, 0660);
	if (fallocate(file, 0, 0, FILE_BYTES) == 0 ||
	    (errno == EOPNOTSUPP && ftruncate(file, FILE_BYTES) == 0))
		return 0;
	return errno;
}

static struct nuca_tenant *
map_file(int file)
{
	int error = prepare_file(file);
	struct nuca_tenant *tenant;
	uint64_t format = 0;

	if (error != 0) {
		errno = error;
		return NULL;
	}
	tenant = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (tenant == MAP_FAILED)
		return NULL;
	if (__atomic_compare_exchange_n(&tenant->format, &format, FORMAT_1, false, __ATOMIC_SEQ_CST,
					__ATOMIC_SEQ_CST) ||
	    format == FORMAT_1)
		return tenant;
	nuca_tenant_close(tenant);
	errno = EPROTO;
	return NULL;
}

struct nuca_tenant *
nuca_tenant_open_page(const char *name, bool create, int *file)
{
	char path[4096], leaf[NUCA_TENANT_NAME_MAX + sizeof(NUCA_TENANT_SUFFIX)];
	struct nuca_tenant *tenant;
	int folder, error;

	if (nuca_tenant_check_name(name) < 0 ||
	    (folder = nuca_tenant_open_folder(path, sizeof(path), create)) < 0)
		return NULL;
	snprintf(leaf, sizeof(leaf), "%s" NUCA_TENANT_SUFFIX, name);
	*file = openat(folder, leaf,
		       O_RDWR | (create ? O_CREAT : 0) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0660);
	tenant = *file >= 0 ? map_file(*file) : NULL;
	error = errno;
	close(folder);
	if (tenant != NULL)
		return tenant;
	if (*file >= 0)
		close(*file);
	return nuca_fail_null(error, "%s/%s: %s", path, leaf,
			      error == EPROTO ? "not a tenant's channel of this version"
					      : strerror(error));
}

static bool
is_alive(int pid)
{
	return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

unsigned
nuca_tenant_processes(const struct nuca_tenant *tenant, int pids[NUCA_TENANT_PROCESSES])
{
	unsigned count = 0;

	for (unsigned i = 0; i < NUCA_TENANT_PROCESSES; i++) {
		int pid = __atomic_load_n(&tenant->processes[i], __ATOMIC_SEQ_CST);
		bool listed = false;

		for (unsigned seen = 0; seen < count; seen++)
			listed |= pids[seen] == pid;
		if (!listed && is_alive(pid))
			pids[count++] = pid;
	}
	return count;
}

/*
 * Lists a process in the page. If no slot is free it still gets its colours, but the governor's
 * perf counters leave it out.
 */
static void
enrol(struct nuca_tenant *tenant, int pid)
{
	for (unsigned i = 0; i < NUCA_TENANT_PROCESSES; i++)
		if (__atomic_load_n(&tenant->processes[i], __ATOMIC_SEQ_CST) == pid)
			return;
	for (unsigned i = 0; i < NUCA_TENANT_PROCESSES; i++) {
		int32_t holder = __atomic_load_n(&tenant->processes[i], __ATOMIC_SEQ_CST);

		if (!is_alive(holder) &&
		    __atomic_compare_exchange_n(&tenant->processes[i], &holder, pid, false,
						__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			return;
	}
}

struct nuca_tenant *
nuca_tenant_open(const char *name)
{
	int file, pids[NUCA_TENANT_PROCESSES];
	struct nuca_tenant *tenant = nuca_tenant_open_page(name, true, &file);

	if (tenant == NULL)
		return NULL;
	close(file);
	/* Colours left by a run that has wholly ended must not override the settings. */
	if (!is_alive(__atomic_load_n(&tenant->governor, __ATOMIC_SEQ_CST)) &&
	    nuca_tenant_processes(tenant, pids) == 0)
		__atomic_store_n(&tenant->colors, 0, __ATOMIC_SEQ_CST);
	enrol(tenant, getpid());
	return tenant;
}

void
nuca_tenant_close(struct nuca_tenant *tenant)
{
	if (tenant != NULL)
		munmap(tenant, FILE_BYTES);
}

uint64_t
nuca_tenant_colors(const struct nuca_tenant *tenant)
{
	return NUCA_READ_ONCE(tenant->colors);
}

void
nuca_tenant_report_misses(struct nuca_tenant *tenant, uint64_t misses, uint64_t accesses)
{
	__atomic_fetch_add(&tenant->accesses, accesses, __ATOMIC_SEQ_CST);
	__atomic_fetch_add(&tenant->misses, misses, __ATOMIC_SEQ_CST);
}

void
nuca_tenant_report_latency(struct nuca_tenant *tenant, double latency)
{
	double highest;

	__atomic_load(&tenant->latency, &highest, __ATOMIC_SEQ_CST);
	while (latency > highest &&
	       !__atomic_compare_exchange(&tenant->latency, &highest, &latency, true,
					  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		continue;
}
