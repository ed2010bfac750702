/* SPDX-License-Identifier: BSD-3-Clause */
#include "telemetry.h"

#include <stdlib.h>
#include <unistd.h>

#include <rte_mbuf.h>

#include "../compat.h"
#include "held.h"
#include "symbols.h"
#include "util/text.h"

/* A reply has at most 16 KiB, and each string in it 127 characters. */
#define MAX_GROUPS 20
#define MAX_OLDEST 256
#define MAX_PACKET 4096U
#define BYTES_PER_STRING 60

struct nuca_reply_text
nuca_reply_text(const char *text)
{
	struct nuca_reply_text escaped = {""};

	for (const unsigned char *byte = (const unsigned char *)text; *byte != '\0'; byte++) {
		bool plain = *byte >= ' ' && *byte <= '~' && strchr("%\"\\,", *byte) == NULL;

		if (strlen(escaped.text) + (plain ? 1 : 3) >= sizeof(escaped.text))
			break;
		nuca_append(escaped.text, sizeof(escaped.text), plain ? "%c" : "%%%02X", *byte);
	}
	return escaped;
}

struct rte_tel_data *
nuca_reply_array(struct rte_tel_data *reply, const char *name, enum rte_tel_value_type type)
{
	struct rte_tel_data *array = rte_tel_data_alloc();

	if (array != NULL && rte_tel_data_start_array(array, type) == 0 &&
	    rte_tel_data_add_dict_container(reply, name, array, 0) == 0)
		return array;
	rte_tel_data_free(array);
	return NULL;
}

/* Replies cannot nest deeper than this, so a list's items are arrays with ranks in their names. */
static struct rte_tel_data *
add_ranked(struct rte_tel_data *reply, const char *kind, unsigned rank,
	   enum rte_tel_value_type type)
{
	char name[32];

	snprintf(name, sizeof(name), "%s_%u", kind, rank);
	return nuca_reply_array(reply, name, type);
}

static void
add_group(struct rte_tel_data *reply, unsigned rank, const struct nuca_held_group *group,
	  const struct nuca_site *site)
{
	struct rte_tel_data *figures = add_ranked(reply, "group", rank, NUCA_TEL_UINT);
	struct rte_tel_data *texts = add_ranked(reply, "site", rank, RTE_TEL_STRING_VAL);
	struct nuca_site_names names = nuca_site_names(site);

	if (figures == NULL || texts == NULL)
		return;
	nuca_tel_array_uint(figures, group->count);
	nuca_tel_array_uint(figures, group->newest_ms);
	nuca_tel_array_uint(figures, group->oldest_ms);
	rte_tel_data_add_array_string(texts, nuca_reply_text(names.thread).text);
	for (unsigned i = 0; i < names.count; i++)
		rte_tel_data_add_array_string(texts, nuca_reply_text(names.frames[i]).text);
}

static void
answer_held(const struct nuca_ledger *ledger, const struct nuca_held *held,
	    struct rte_tel_data *reply)
{
	struct rte_tel_data *rings = nuca_reply_array(reply, "rings", RTE_TEL_STRING_VAL);
	struct rte_tel_data *counts = nuca_reply_array(reply, "ring_counts", NUCA_TEL_UINT);

	nuca_tel_dict_uint(reply, "in_use", held->in_use);
	nuca_tel_dict_uint(reply, "tracked", ledger->head->tracked);
	nuca_tel_dict_uint(reply, "circulating", held->circulating);
	for (unsigned i = 0;
	     rings != NULL && counts != NULL && i < NUCA_MAX_RINGS && held->rings[i].count > 0;
	     i++) {
		rte_tel_data_add_array_string(rings, nuca_reply_text(held->rings[i].name).text);
		nuca_tel_array_uint(counts, held->rings[i].count);
	}
	for (unsigned i = 0; i < NUCA_MIN(held->group_count, MAX_GROUPS); i++)
		add_group(reply, i, &held->groups[i], &ledger->head->sites[held->groups[i].site]);
	nuca_symbols_close();
}

static bool
has_packet(const struct nuca_ledger *ledger, size_t number)
{
	const struct rte_mbuf *mbuf = ledger->entries[number].object;

	return ledger->head->has_mbufs && mbuf != NULL && NUCA_READ_ONCE(mbuf->data_len) > 0;
}

static void
answer_oldest(const struct nuca_ledger *ledger, const struct nuca_held *held,
	      struct rte_tel_data *reply)
{
	struct rte_tel_data *numbers = nuca_reply_array(reply, "numbers", NUCA_TEL_UINT);

	for (unsigned i = 0, listed = 0;
	     numbers != NULL && i < held->object_count && listed < MAX_OLDEST; i++)
		if (has_packet(ledger, held->objects[i].number)) {
			nuca_tel_array_uint(numbers, held->objects[i].number);
			listed++;
		}
}

static int
answer_packet(struct nuca_ledger *ledger, struct rte_tel_data *reply, size_t number)
{
	const struct rte_mbuf *mbuf;
	struct rte_tel_data *strings;
	uint8_t bytes[MAX_PACKET];
	union nuca_event event;
	size_t length;

	if (number >= ledger->entry_count || !has_packet(ledger, number))
		return -EINVAL;
	mbuf = ledger->entries[number].object;
	event = nuca_entry_event(&ledger->entries[number]);
	if (event.state != NUCA_OBJECT_HELD ||
	    (strings = nuca_reply_array(reply, "hex", RTE_TEL_STRING_VAL)) == NULL)
		return -EINVAL;
	/* The mbuf's owner may be changing it, or have freed its buffer. */
	length = NUCA_READ_ONCE(mbuf->data_len);
	length = nuca_peek(getpid(), bytes, rte_pktmbuf_mtod(mbuf, void *),
			   NUCA_MIN(length, MAX_PACKET));
	for (size_t start = 0; start < length; start += BYTES_PER_STRING) {
		char text[2 * BYTES_PER_STRING + 1] = "";

		for (size_t i = start; i < NUCA_MIN(start + BYTES_PER_STRING, length); i++)
			nuca_append(text, sizeof(text), "%02x", bytes[i]);
		rte_tel_data_add_array_string(strings, text);
	}
	nuca_tel_dict_uint(reply, "age_ms", nuca_event_age_ms(event, nuca_event_now()));
	nuca_tel_dict_uint(reply, "length", mbuf->pkt_len);
	return 0;
}

int
nuca_track_answer(const struct nuca_tracking *tracking, const char *command, size_t number,
		  struct rte_tel_data *reply)
{
	struct nuca_ledger *ledger;
	struct nuca_held held;
	int status;

	nuca_ledgers_lock();
	ledger = nuca_ledger_of(tracking);
	if (ledger == NULL) {
		status = -ENOTSUP;
	} else if (strcmp(command, "/nucaslice/packet") == 0) {
		status = answer_packet(ledger, reply, number);
	} else if ((status = nuca_held_list(ledger, NUCA_POOL_RUNNING, &held)) == 0) {
		if (strcmp(command, "/nucaslice/held") == 0)
			answer_held(ledger, &held, reply);
		else
			answer_oldest(ledger, &held, reply);
		nuca_held_release(&held);
	}
	nuca_ledgers_unlock();
	return status;
}
