/* SPDX-License-Identifier: BSD-3-Clause */
#include "compare/processes.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_GENERATIONS 256

struct attempt {
	struct socket_search *search;
	struct telemetry *telemetry;
};

/* 0 if the process has gone. */
static pid_t
parent_of(pid_t pid)
{
	char path[64], line[512] = "";
	const char *name_end;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "re");
	if (file == NULL)
		return 0;
	line[fread(line, 1, sizeof(line) - 1, file)] = '\0';
	fclose(file);
	/* The name may hold any character. A letter for the state follows it, then the parent. */
	name_end = strrchr(line, ')');
	return name_end != NULL ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static bool
descends_from(pid_t pid, pid_t ancestor)
{
	for (unsigned i = 0; i < MAX_GENERATIONS && pid > 1; i++) {
		pid = parent_of(pid);
		if (pid == ancestor)
			return true;
	}
	return false;
}

static void
visit_descendants(pid_t ancestor, void (*visit)(pid_t pid, void *context), void *context)
{
	DIR *folder = opendir("/proc");
	const struct dirent *entry;

	if (folder == NULL)
		return;
	while ((entry = readdir(folder)) != NULL) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (descends_from(pid, ancestor))
			visit(pid, context);
	}
	closedir(folder);
}

static void
send_signal(pid_t pid, void *signal)
{
	kill(pid, *(int *)signal);
}

void
signal_descendants(pid_t ancestor, int signal)
{
	visit_descendants(ancestor, send_signal, &signal);
}

static bool
is_before(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

/* A wrapper may have given the process another folder than ours. */
static void
try_folder_of(pid_t pid, void *context)
{
	const struct attempt *attempt = context;
	struct socket_search *search = attempt->search;
	struct telemetry *telemetry = attempt->telemetry;
	char folder[PATH_MAX];
	glob_t sockets;

	telemetry_folder(pid, folder, sizeof(folder));
	telemetry_find(folder, NULL, &sockets);
	for (size_t i = 0; i < sockets.gl_pathc && telemetry->socket < 0; i++) {
		struct stat file;

		if (stat(sockets.gl_pathv[i], &file) < 0 || file.st_ino == search->known ||
		    is_before(file.st_mtim, search->since) ||
		    telemetry_connect(telemetry, sockets.gl_pathv[i]) < 0)
			continue;
		if (descends_from(telemetry->pid, search->ancestor))
			search->known = file.st_ino;
		else
			telemetry_close(telemetry);
	}
	globfree(&sockets);
}

bool
connect_to_descendant(struct socket_search *search, struct telemetry *telemetry)
{
	telemetry->socket = -1;
	visit_descendants(search->ancestor, try_folder_of, &(struct attempt){search, telemetry});
	return telemetry->socket >= 0;
}
