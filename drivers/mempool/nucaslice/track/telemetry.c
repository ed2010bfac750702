/* SPDX-License-Identifier: BSD-3-Clause */
#include "telemetry.h"

#include <stdlib.h>
#include <sys/uio.h>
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

/* Replies cannot nest deeper than this, so a group is two arrays with its rank in their names. */
static void
add_group(struct rte_tel_data *reply, unsigned rank, const struct nuca_held_group *group,
	  const struct nuca_site_names *names)
{
	struct rte_tel_data *array;
	char name[32];

	snprintf(name, sizeof(name), "group_%u", rank);
	if ((array = nuca_reply_array(reply, name, NUCA_TEL_UINT)) == NULL)
		return;
	nuca_tel_array_uint(array, group->count);
	nuca_tel_array_uint(array, group->newest_ms);
	nuca_tel_array_uint(array, group->oldest_ms);
	snprintf(name, sizeof(name), "site_%u", rank);
	if ((array = nuca_reply_array(reply, name, RTE_TEL_STRING_VAL)) == NULL)
		return;
	rte_tel_data_add_array_string(array, nuca_reply_text(names->thread).text);
	for (unsigned i = 0; i < names->count; i++)
		rte_tel_data_add_array_string(array, nuca_reply_text(names->frames[i]).text);
}

static void
add_ring(struct rte_tel_data *reply, unsigned rank, const struct nuca_ring_use *ring)
{
	char name[32];

	snprintf(name, sizeof(name), "ring_%u", rank);
	rte_tel_data_add_dict_string(reply, name, nuca_reply_text(ring->name).text);
	snprintf(name, sizeof(name), "ring_%u_count", rank);
	nuca_tel_dict_uint(reply, name, ring->count);
}

static int
answer_held(struct nuca_ledger *ledger, struct rte_tel_data *reply)
{
	struct nuca_symbols symbols = {0};
	struct nuca_held held;

	if (nuca_held_list(ledger, NUCA_POOL_RUNNING, &held) < 0)
		return -ENOMEM;
	nuca_tel_dict_uint(reply, "in_use", held.in_use);
	nuca_tel_dict_uint(reply, "tracked", ledger->head->tracked);
	nuca_tel_dict_uint(reply, "circulating", held.circulating);
	for (unsigned rank = 0; rank < held.ring_count; rank++)
		add_ring(reply, rank, &held.rings[rank]);
	for (unsigned rank = 0; rank < NUCA_MIN(held.group_count, MAX_GROUPS); rank++) {
		struct nuca_site site = nuca_ledger_site(ledger, held.groups[rank].site);
		struct nuca_site_names names = nuca_site_names(&symbols, &site);

		add_group(reply, rank, &held.groups[rank], &names);
	}
	nuca_symbols_close(&symbols);
	nuca_held_release(&held);
	return 0;
}

static bool
has_packet(const struct nuca_ledger *ledger, size_t number)
{
	const struct rte_mbuf *mbuf = ledger->entries[number].object;

	return ledger->head->has_mbufs && mbuf != NULL && NUCA_READ_ONCE(mbuf->data_len) > 0;
}

static int
answer_oldest(struct nuca_ledger *ledger, struct rte_tel_data *reply)
{
	struct rte_tel_data *numbers;
	struct nuca_held held;

	if (nuca_held_list(ledger, NUCA_POOL_RUNNING, &held) < 0)
		return -ENOMEM;
	numbers = nuca_reply_array(reply, "numbers", NUCA_TEL_UINT);
	for (unsigned i = 0, listed = 0;
	     numbers != NULL && i < held.object_count && listed < MAX_OLDEST; i++)
		if (has_packet(ledger, held.objects[i].number)) {
			nuca_tel_array_uint(numbers, held.objects[i].number);
			listed++;
		}
	nuca_held_release(&held);
	return numbers != NULL ? 0 : -ENOMEM;
}

/* Through the kernel, because the mbuf's owner may be changing it, or have freed its buffer. */
static size_t
copy_packet(const struct rte_mbuf *mbuf, uint8_t *bytes)
{
	size_t length = NUCA_MIN(NUCA_READ_ONCE(mbuf->data_len), MAX_PACKET);
	struct iovec here = {bytes, MAX_PACKET}, there = {rte_pktmbuf_mtod(mbuf, void *), length};
	ssize_t copied = process_vm_readv(getpid(), &here, 1, &there, 1, 0);

	return (size_t)NUCA_MAX(copied, 0);
}

static int
answer_packet(struct nuca_ledger *ledger, struct rte_tel_data *reply, size_t number)
{
	const struct nuca_entry *entry;
	struct rte_tel_data *strings;
	uint8_t bytes[MAX_PACKET];
	union nuca_event event;
	size_t length;

	if (number >= ledger->entry_count || !has_packet(ledger, number))
		return -EINVAL;
	entry = &ledger->entries[number];
	event = nuca_entry_event(entry);
	if (event.state != NUCA_OBJECT_HELD ||
	    (strings = nuca_reply_array(reply, "hex", RTE_TEL_STRING_VAL)) == NULL)
		return -EINVAL;
	length = copy_packet(entry->object, bytes);
	for (size_t start = 0; start < length; start += BYTES_PER_STRING) {
		char text[2 * BYTES_PER_STRING + 1] = "";

		for (size_t i = start; i < NUCA_MIN(start + BYTES_PER_STRING, length); i++)
			nuca_append(text, sizeof(text), "%02x", bytes[i]);
		rte_tel_data_add_array_string(strings, text);
	}
	nuca_tel_dict_uint(reply, "age_ms", nuca_event_age_ms(event, nuca_event_now()));
	nuca_tel_dict_uint(reply, "length", ((const struct rte_mbuf *)entry->object)->pkt_len);
	return 0;
}

int
nuca_track_answer(const struct nuca_tracking *tracking, const char *command, size_t number,
		  struct rte_tel_data *reply)
{
	struct nuca_ledger *ledger;
	int status;

	nuca_ledgers_lock();
	ledger = nuca_ledger_of(tracking);
	if (ledger == NULL)
		status = -ENOTSUP;
	else if (strcmp(command, "/nucaslice/held") == 0)
		status = answer_held(ledger, reply);
	else if (strcmp(command, "/nucaslice/oldest") == 0)
		status = answer_oldest(ledger, reply);
	else
		status = answer_packet(ledger, reply, number);
	nuca_ledgers_unlock();
	return status;
}
