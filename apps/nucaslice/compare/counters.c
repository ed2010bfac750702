/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks a program's telemetry for ethdev's counters, and for the state of our pools. */
#include "compare/counters.h"

#include <stdio.h>
#include <string.h>

#include "measure/document.h"

#define PPM 1e6

static uint64_t
count_at(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void
add_if_started(struct telemetry *telemetry, unsigned port, struct port_list *ports)
{
	json_t *info = telemetry_ask(telemetry, "/ethdev/info,%u", port);

	ports->ids[ports->count] = port;
	ports->is_ring[ports->count] = strstr(text_at(info, "name"), "net_ring") != NULL;
	ports->count += count_at(info, "dev_started") != 0;
	json_decref(info);
}

int
list_started_ports(struct telemetry *telemetry, uint64_t wanted, struct port_list *ports)
{
	json_t *list = telemetry_ask(telemetry, "/ethdev/list"), *item;
	size_t i;

	ports->count = 0;
	if (list == NULL)
		return nuca_set_errno(errno);
	json_array_foreach(list, i, item) {
		unsigned port = (unsigned)json_integer_value(item);

		if ((wanted == 0 || (port < 64 && (wanted >> port & 1))) &&
		    ports->count < MAX_PORTS)
			add_if_started(telemetry, port, ports);
	}
	json_decref(list);
	return 0;
}

int
read_port_counters(struct telemetry *telemetry, const struct port_list *ports,
		   struct port_counters *counters)
{
	uint64_t started_ns = nuca_now_ns(), into_rings = 0, out_of_rings = 0;

	*counters = (struct port_counters){0};
	for (unsigned i = 0; i < ports->count; i++) {
		json_t *stats = telemetry_ask(telemetry, "/ethdev/stats,%u", ports->ids[i]);

		if (stats == NULL)
			return nuca_fail(errno, "port %u: %s", ports->ids[i], nuca_last_error());
		counters->received += count_at(stats, "ipackets");
		counters->sent += count_at(stats, "opackets");
		counters->rx_dropped += count_at(stats, "imissed") + count_at(stats, "ierrors");
		counters->tx_dropped += count_at(stats, "oerrors");
		counters->no_mbuf += count_at(stats, "rx_nombuf");
		into_rings += ports->is_ring[i] ? count_at(stats, "opackets") : 0;
		out_of_rings += ports->is_ring[i] ? count_at(stats, "ipackets") : 0;
		json_decref(stats);
	}
	/* Rings count only if they are all that the program has, or if they lead out of it. */
	if (memchr(ports->is_ring, false, ports->count) != NULL && into_rings > 0 &&
	    out_of_rings > 0) {
		counters->received -= out_of_rings;
		counters->sent -= into_rings;
	}
	counters->took_ns = nuca_now_ns() - started_ns;
	counters->at_ns = started_ns + counters->took_ns / 2;
	return 0;
}

static void
copy_text(const json_t *pool, const char *key, char *text, size_t room)
{
	json_t *decoded = telemetry_decode(text_at(pool, key));

	snprintf(text, room, "%s", decoded != NULL ? json_string_value(decoded) : "");
	json_decref(decoded);
}

static void
add_pool(const json_t *pool, struct pools_seen *pools)
{
	double home_rate = number_at(pool, "home_rate_ppm") / PPM;

	pools->count++;
	if (count_at(pool, "steering") == 0) {
		copy_text(pool, "reason", pools->reason, sizeof(pools->reason));
		return;
	}
	pools->steering++;
	copy_text(pool, "profile", pools->profile, sizeof(pools->profile));
	if (json_object_get(pool, "home_rate_ppm") != NULL &&
	    (pools->home_rate < 0 || home_rate < pools->home_rate))
		pools->home_rate = home_rate;
}

void
read_pools(struct telemetry *telemetry, struct pools_seen *pools)
{
	json_t *names = telemetry_list_pools(telemetry), *name;
	size_t i;

	if (names == NULL)
		return;
	*pools = (struct pools_seen){.home_rate = -1};
	json_array_foreach(names, i, name) {
		json_t *pool = json_is_string(name) ? telemetry_ask(telemetry, "/nucaslice/pool,%s",
								    json_string_value(name))
						    : NULL;

		if (pool != NULL)
			add_pool(pool, pools);
		json_decref(pool);
	}
	json_decref(names);
}
