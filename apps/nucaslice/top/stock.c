/* SPDX-License-Identifier: BSD-3-Clause */
/* Names the pools that `top` cannot show, since they are on other drivers. */
#include "top/stock.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "run/launch.h"

/* DPDK's /mempool/list ends there, and cannot be asked for more. */
#define DPDK_LIST_MAX 512
#define NAMES_SHOWN 8

/* Only a name's letters and digits are sure to come through DPDK's own list unharmed. */
static struct nuca_label
plain_part(const char *name, bool encoded)
{
	struct nuca_label plain = {""};

	for (; name != NULL && *name != '\0'; name++)
		if (encoded && *name == '%')
			name += strnlen(name + 1, 2);
		else if (isalnum((unsigned char)*name))
			nuca_append(plain.text, sizeof(plain.text), "%c", *name);
	return plain;
}

static void
remove_name(json_t *all, const json_t *own)
{
	const char *encoded = json_is_string(own) ? json_string_value(own) : "";
	const json_t *listed;
	size_t i;

	json_array_foreach(all, i, listed)
		if (strchr(encoded, '%') == NULL
			    ? json_equal(listed, own)
			    : strcmp(plain_part(json_string_value(listed), false).text,
				     plain_part(encoded, true).text) == 0)
			break;
	json_array_remove(all, i);
}

static const char *
reason_and_cure(pid_t pid, bool has_driver)
{
	struct run_program program;
	char text[64];

	snprintf(text, sizeof(text), "/proc/%d/exe", pid);
	if (program_inspect((char *[]){text, NULL}, &program) == 0 && program.dpdk == DPDK_HIDDEN)
		return "It " DPDK_HIDDEN_ADVICE;
	if (!process_variable(pid, "NUCASLICE_DEFAULT_OPS", text, sizeof(text)))
		return "It was not started by `nucaslice run`: use `nucaslice run --all-pools --`";
	if (!has_driver)
		return "The driver could not be loaded into it: see its standard error, and whether "
		       "a wrapper drops LD_PRELOAD";
	if (!process_variable(pid, ALL_POOLS, text, sizeof(text)))
		return "Pools from rte_mempool_create(), or on a ring by choice, need --all-pools";
	return strcmp(text, "*") != 0
		       ? "They do not match --all-pools, or the program gave them another driver"
		       : "The program gave them a driver other than the ring, which they keep: "
			 "have it ask for \"nucaslice\" instead";
}

void
top_explain_stock_pools(struct telemetry *telemetry, const json_t *ours, const char *pattern,
			char *text, size_t room)
{
	json_t *all = telemetry_ask(telemetry, "/mempool/list"), *name;
	bool is_cut = json_array_size(all) >= DPDK_LIST_MAX;
	char names[512] = "";
	size_t count = 0, i;

	json_array_foreach(ours, i, name)
		remove_name(all, name);
	json_array_foreach(all, i, name)
		if (json_is_string(name) && fnmatch(pattern, json_string_value(name), 0) == 0 &&
		    count++ < NAMES_SHOWN)
			nuca_append(names, sizeof(names), " %s", json_string_value(name));
	if (count > 0)
		nuca_append(text, room, "has %s%zu pool%s on other drivers, not shown:%s%s. %s",
			    is_cut ? "at least " : "", count, count > 1 ? "s" : "", names,
			    count > NAMES_SHOWN ? " ..." : "",
			    reason_and_cure(telemetry->pid, ours != NULL));
	else if (is_cut)
		nuca_append(text, room, "may also have pools on other drivers: DPDK lists only %d",
			    DPDK_LIST_MAX);
	else if (json_array_size(all) + json_array_size(ours) == 0)
		nuca_append(text, room, "has no pool yet");
	json_decref(all);
}
