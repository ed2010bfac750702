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

/* A net_ring receives what the program has sent to it, so `rings` also sums those apart. */
static int
add_port(struct telemetry *telemetry, unsigned port, struct port_counters *all,
	 struct port_counters *rings)
{
	json_t *info = telemetry_ask(telemetry, "/ethdev/info,%u", port), *stats;
	bool started = count_at(info, "dev_started") != 0;
	bool is_ring = strstr(text_at(info, "name"), "net_ring") != NULL;

	json_decref(info);
	/* Some PMDs crash if they are asked for statistics before that. */
	if (!started && telemetry->socket >= 0)
		return 0;
	stats = started ? telemetry_ask(telemetry, "/ethdev/stats,%u", port) : NULL;
	if (stats == NULL)
		return nuca_fail(errno, "port %u: %s", port, nuca_last_error());
	all->ports++;
	all->received += count_at(stats, "ipackets");
	all->sent += count_at(stats, "opackets");
	all->rx_dropped += count_at(stats, "imissed") + count_at(stats, "ierrors");
	all->tx_dropped += count_at(stats, "oerrors");
	all->no_mbuf += count_at(stats, "rx_nombuf");
	rings->ports += is_ring;
	rings->received += is_ring ? count_at(stats, "ipackets") : 0;
	rings->sent += is_ring ? count_at(stats, "opackets") : 0;
	json_decref(stats);
	return 0;
}

int
read_port_counters(struct telemetry *telemetry, uint64_t wanted, struct port_counters *counters)
{
	json_t *list = telemetry_ask(telemetry, "/ethdev/list");
	int status = list != NULL ? 0 : nuca_set_errno(errno);
	uint64_t started_ns = nuca_now_ns();
	struct port_counters rings = {0};

	*counters = (struct port_counters){0};
	for (size_t i = 0; i < json_array_size(list) && status == 0; i++) {
		unsigned port = (unsigned)json_integer_value(json_array_get(list, i));

		if (wanted == 0 || (port < 64 && (wanted >> port & 1)))
			status = add_port(telemetry, port, counters, &rings);
	}
	json_decref(list);
	/* Rings count only if they are all that the program has, or if they lead out of it. */
	if (rings.ports < counters->ports && rings.sent > 0 && rings.received > 0) {
		counters->received -= rings.received;
		counters->sent -= rings.sent;
	}
	counters->took_ns = nuca_now_ns() - started_ns;
	counters->at_ns = started_ns + counters->took_ns / 2;
	return status;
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
		json_t *pool = telemetry_ask(telemetry, "/nucaslice/pool,%s",
					     json_string_value(name) ?: "");

		if (pool != NULL)
			add_pool(pool, pools);
		json_decref(pool);
	}
	json_decref(names);
}
