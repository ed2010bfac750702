/* SPDX-License-Identifier: BSD-3-Clause */
/* The seam to Linux's resctrl file system. Tests put a made-up tree behind it. */
#ifndef NUCA_RESCTRL_H
#define NUCA_RESCTRL_H

#include "util/util.h"

#define NUCA_RESCTRL_ROOT "/sys/fs/resctrl"

/* Paths are relative to the root. A failure sets errno, and leaves the message to the caller. */
struct nuca_resctrl {
	const char *root;
	/* Both return text for the caller to free(). `list` gives one sub-folder a line. */
	char *(*read)(struct nuca_resctrl *tree, const char *path);
	char *(*list)(struct nuca_resctrl *tree, const char *path);
	/* One write is one command to the kernel. */
	int (*write)(struct nuca_resctrl *tree, const char *path, const char *text);
	int (*make_group)(struct nuca_resctrl *tree, const char *name);
	int (*remove_group)(struct nuca_resctrl *tree, const char *name);
	/* Takes LOCK_SH, LOCK_EX or LOCK_UN: the lock that all users of resctrl agree on. */
	int (*lock)(struct nuca_resctrl *tree, int operation);
	int lock_file;
};

/* The tree mounted at `root`, which must outlive it. A plain folder with the same files will do. */
struct nuca_resctrl nuca_resctrl_host(const char *root);

#endif
