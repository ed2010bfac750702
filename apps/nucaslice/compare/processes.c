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

/* 0 if the process has gone. */
static pid_t
parent_of(pid_t pid)
{
	FILE *file = process_open(pid, "stat");
	char line[512] = "";
	const char *name_end;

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

/* Reads on in `proc`, which is /proc or NULL. Gives 0 at its end, and then has closed it. */
static pid_t
next_descendant(DIR *proc, pid_t ancestor)
{
	for (const struct dirent *entry; proc != NULL && (entry = readdir(proc)) != NULL;) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (descends_from(pid, ancestor))
			return pid;
	}
	if (proc != NULL)
		closedir(proc);
	return 0;
}

void
signal_descendants(pid_t ancestor, int signal)
{
	DIR *proc = opendir("/proc");

	for (pid_t pid; (pid = next_descendant(proc, ancestor)) != 0;)
		kill(pid, signal);
}

/* A wrapper may have given the process another folder than ours. */
static void
try_folder_of(pid_t pid, struct socket_search *search, struct telemetry *telemetry)
{
	char folder[PATH_MAX];
	glob_t sockets;

	telemetry_folder(pid, folder, sizeof(folder));
	telemetry_find(folder, NULL, &sockets);
	for (size_t i = 0; i < sockets.gl_pathc && telemetry->socket < 0; i++) {
		struct stat file;

		if (stat(sockets.gl_pathv[i], &file) < 0 || file.st_ino == search->known ||
		    file.st_mtime < search->since ||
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
	DIR *proc = opendir("/proc");

	telemetry->socket = -1;
	for (pid_t pid; (pid = next_descendant(proc, search->ancestor)) != 0;)
		try_folder_of(pid, search, telemetry);
	return telemetry->socket >= 0;
}
