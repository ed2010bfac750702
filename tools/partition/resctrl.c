/* SPDX-License-Identifier: BSD-3-Clause */
/* The real resctrl file system, or a plain folder that stands in for it. */
#include "partition/resctrl.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"

#define FILE_MAX (64 * NUCA_MIB)
#define LOCK_TRIES 500
#define LOCK_PAUSE_US 10000

struct path {
	char text[PATH_MAX];
};

static struct path
locate(const struct nuca_resctrl *tree, const char *path, const char *leaf)
{
	struct path full;

	snprintf(full.text, sizeof(full.text), "%s/%s%s", tree->root, path, leaf);
	return full;
}

static char *
host_read(struct nuca_resctrl *tree, const char *path)
{
	return nuca_read_text(locate(tree, path, "").text, FILE_MAX);
}

static char *
host_list(struct nuca_resctrl *tree, const char *path)
{
	struct dirent **entries;
	int count = scandir(locate(tree, path, "").text, &entries, NULL, alphasort);
	char *names = count >= 0 ? calloc((size_t)count + 1, NAME_MAX + 1) : NULL, *end = names;

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (names != NULL && entries[i]->d_type == DT_DIR && strcmp(name, ".") != 0 &&
		    strcmp(name, "..") != 0)
			end += sprintf(end, "%s\n", name);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return names;
}

/* resctrl ignores the flags of open(). They make a plain folder end up with the same contents. */
static int
host_write(struct nuca_resctrl *tree, const char *path, const char *text)
{
	int flags = O_CREAT | (strcmp(basename(path), "tasks") == 0 ? O_APPEND : O_TRUNC);
	int file = open(locate(tree, path, "").text, O_WRONLY | O_CLOEXEC | flags, 0644);
	ssize_t written = file >= 0 ? write(file, text, strlen(text)) : -1;
	int error = written < 0 ? errno : EIO;

	if (file >= 0)
		close(file);
	return written == (ssize_t)strlen(text) ? 0 : nuca_set_errno(error);
}

static int
host_make_group(struct nuca_resctrl *tree, const char *name)
{
	return mkdir(locate(tree, name, "").text, 0755) == 0 ? 0 : -errno;
}

static int
host_remove_group(struct nuca_resctrl *tree, const char *name)
{
	static const char *const files[] = {"/schemata", "/cpus_list", "/tasks"};

	/* A plain folder has to be emptied first. The real resctrl refuses this, to no harm. */
	for (size_t i = 0; i < NUCA_COUNT(files); i++)
		unlink(locate(tree, name, files[i]).text);
	return rmdir(locate(tree, name, "").text) == 0 ? 0 : -errno;
}

/* Gives up after five seconds, so that a stuck program cannot hang the governor. */
static int
host_lock(struct nuca_resctrl *tree, int operation)
{
	int error = 0;

	if (operation != LOCK_UN) {
		tree->lock_file = open(tree->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (tree->lock_file < 0)
			return -errno;
		for (unsigned tries = 0; tries < LOCK_TRIES; tries++) {
			if (flock(tree->lock_file, operation | LOCK_NB) == 0)
				return 0;
			error = errno;
			if (error != EWOULDBLOCK)
				break;
			usleep(LOCK_PAUSE_US);
		}
	}
	close(tree->lock_file);
	return error == 0 ? 0 : nuca_set_errno(error);
}

struct nuca_resctrl
nuca_resctrl_host(const char *root)
{
	return (struct nuca_resctrl){
		.root = root,
		.read = host_read,
		.list = host_list,
		.write = host_write,
		.make_group = host_make_group,
		.remove_group = host_remove_group,
		.lock = host_lock,
	};
}
