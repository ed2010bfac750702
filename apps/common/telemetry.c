/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/telemetry.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/file.h"

/* Programs that run --in-memory may share a prefix. Their sockets then end in :1, :2 and so on. */
#define SOCKET_PATTERN "dpdk_telemetry.v2*"
#define MAX_REQUEST 1024
#define TIMEOUT_SECONDS 5

FILE *
process_open(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

bool
process_variable(pid_t pid, const char *name, char *value, size_t room)
{
	FILE *file = process_open(pid, "environ");
	size_t length = strlen(name), size = 0;
	char *entry = NULL;
	bool found = false;

	if (file == NULL)
		return false;
	while (!found && getdelim(&entry, &size, '\0', file) > 0)
		found = strncmp(entry, name, length) == 0 && entry[length] == '=';
	if (found)
		snprintf(value, room, "%s", entry + length + 1);
	free(entry);
	fclose(file);
	return found;
}

struct nuca_label
process_name(pid_t pid)
{
	struct nuca_label name = {"unknown"};
	FILE *file = process_open(pid, "comm");

	if (file != NULL && fgets(name.text, sizeof(name.text), file) != NULL)
		name.text[strcspn(name.text, "\n")] = '\0';
	if (file != NULL)
		fclose(file);
	return name;
}

void
telemetry_folder(pid_t pid, char *folder, size_t room)
{
	struct stat process = {.st_uid = getuid()};

	snprintf(folder, room, "/proc/%d", pid);
	stat(folder, &process);
	if (!process_variable(pid, "RUNTIME_DIRECTORY", folder, room) &&
	    (process.st_uid == 0 || !process_variable(pid, "XDG_RUNTIME_DIR", folder, room)))
		snprintf(folder, room, "%s", process.st_uid == 0 ? "/var/run" : "/tmp");
	nuca_append(folder, room, "/dpdk");
}

static void
append_literally(char *pattern, size_t room, const char *text)
{
	for (; *text != '\0'; text++)
		nuca_append(pattern, room, "%s%c", strchr("*?[\\", *text) != NULL ? "\\" : "",
			    *text);
}

static __thread bool was_refused;

static int
note_refusal(const char *path, int error)
{
	if (error == EACCES) {
		was_refused = true;
		nuca_set_error("%s: %s", path, strerror(error));
	}
	return 0;
}

int
telemetry_find(const char *folder, const char *prefix, glob_t *sockets)
{
	char pattern[2 * PATH_MAX] = "";

	append_literally(pattern, sizeof(pattern), folder);
	nuca_append(pattern, sizeof(pattern), prefix != NULL ? "/" : "/*");
	append_literally(pattern, sizeof(pattern), prefix != NULL ? prefix : "");
	nuca_append(pattern, sizeof(pattern), "/" SOCKET_PATTERN);
	*sockets = (glob_t){0};
	was_refused = false;
	if (glob(pattern, 0, note_refusal, sockets) == GLOB_NOSPACE)
		return nuca_fail(ENOMEM, "no memory to list %s", folder);
	return sockets->gl_pathc == 0 && was_refused ? nuca_set_errno(EACCES)
						     : (int)sockets->gl_pathc;
}

void
telemetry_close(struct telemetry *telemetry)
{
	int error = errno;

	if (telemetry->socket >= 0)
		close(telemetry->socket);
	telemetry->socket = -1;
	errno = error;
}

static json_t *
hang_up(struct telemetry *telemetry, int error)
{
	if (error == EAGAIN)
		error = ETIMEDOUT;
	telemetry_close(telemetry);
	return nuca_fail_null(error, "the program does not answer: %s", strerror(error));
}

/* For each byte above 127 in a name, DPDK on x86 sends nothing, or a backslash and a stray byte. */
static void
mend_strings(char *text, ssize_t length)
{
	for (ssize_t i = 0; i < length; i++) {
		bool escapes = text[i] == '\\' && i + 1 < length;

		if (escapes && (text[i + 1] == '\0' || strchr("\"\\nrt", text[i + 1]) == NULL))
			text[i] = text[i + 1] = '?';
		else if (!isascii(text[i]))
			text[i] = '?';
		i += escapes;
	}
}

static json_t *
receive(struct telemetry *telemetry)
{
	ssize_t length = TEMP_FAILURE_RETRY(recv(telemetry->socket, NULL, 0, MSG_PEEK | MSG_TRUNC));
	char *text = length > 0 ? malloc((size_t)length) : NULL;
	json_t *reply;

	if (text == NULL)
		return hang_up(telemetry, length == 0 ? ECONNRESET : errno);
	length = recv(telemetry->socket, text, (size_t)length, 0);
	mend_strings(text, length);
	reply = length > 0 ? json_loadb(text, (size_t)length, 0, NULL) : NULL;
	free(text);
	return reply != NULL ? reply : nuca_fail_null(ENODATA, "the program's answer is not JSON");
}

int
telemetry_connect(struct telemetry *telemetry, const char *path)
{
	const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct ucred peer;
	json_t *greeting;

	*telemetry = (struct telemetry){.socket = -1};
	if (strlen(path) >= sizeof(address.sun_path))
		return nuca_fail(ENAMETOOLONG, "%s: too long for a socket's path", path);
	memcpy(address.sun_path, path, strlen(path));
	telemetry->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (telemetry->socket < 0 ||
	    setsockopt(telemetry->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    setsockopt(telemetry->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(telemetry->socket, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(telemetry->socket, SOL_SOCKET, SO_PEERCRED, &peer,
		       &(socklen_t){sizeof(peer)}) < 0) {
		telemetry_close(telemetry);
		return nuca_fail_on_path(path);
	}
	telemetry->pid = peer.pid;
	greeting = receive(telemetry);
	if (greeting == NULL) {
		telemetry_close(telemetry);
		return nuca_fail(errno, "%s: %s", path, nuca_last_error());
	}
	json_decref(greeting);
	return 0;
}

json_t *
telemetry_ask(struct telemetry *telemetry, const char *format, ...)
{
	char request[MAX_REQUEST];
	json_t *reply, *value;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(request, sizeof(request), format, arguments);
	va_end(arguments);
	if (send(telemetry->socket, request, strlen(request), MSG_NOSIGNAL) < 0)
		return hang_up(telemetry, errno);
	reply = receive(telemetry);
	if (reply == NULL)
		return NULL;
	/* Its one member is named after the command. */
	value = json_incref(json_object_iter_value(json_object_iter(reply)));
	json_decref(reply);
	if (value == NULL || json_is_null(value))
		return nuca_fail_null(ENODATA, "the program has no answer to %s", request);
	return value;
}

json_t *
telemetry_list_pools(struct telemetry *telemetry)
{
	json_t *names = telemetry_ask(telemetry, "/nucaslice/list");

	for (size_t listed = 0; json_array_size(names) > listed;) {
		json_t *more;

		listed = json_array_size(names);
		more = telemetry_ask(telemetry, "/nucaslice/list,%zu", listed);
		/* A driver from before 1.2 takes no parameter, and starts again. */
		if (!json_equal(json_array_get(more, 0), json_array_get(names, 0)))
			json_array_extend(names, more);
		json_decref(more);
	}
	return names;
}

json_t *
json_of_bytes(const char *bytes)
{
	char text[2 * PATH_MAX] = "";

	while (*bytes != '\0') {
		unsigned char lead = (unsigned char)*bytes;
		int length = 1 + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
		json_t *letter = json_stringn(bytes, strnlen(bytes, (size_t)length));

		if (letter != NULL)
			nuca_append(text, sizeof(text), "%.*s", length, bytes);
		else
			nuca_append(text, sizeof(text), "%%%02X", lead);
		bytes += letter != NULL ? length : 1;
		json_decref(letter);
	}
	return json_string(text);
}

json_t *
telemetry_decode(const char *text)
{
	char bytes[MAX_REQUEST] = "";

	for (size_t i = 0; text != NULL && *text != '\0' && i < sizeof(bytes) - 1; i++, text++) {
		bytes[i] = *text;
		if (*text == '%' && strspn(text + 1, "0123456789ABCDEFabcdef") >= 2) {
			bytes[i] = (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
			text += 2;
		}
	}
	return json_of_bytes(bytes);
}
