/* SPDX-License-Identifier: BSD-3-Clause */
/* Packs IPFIX messages (RFC 7011) with a record for each direction, or with biflows (RFC 5103). */
#ifndef METER_IPFIX_H
#define METER_IPFIX_H

#include "meter/options.h"
#include "meter/records/record.h"

/* The templates fit in a message of this size, and so does any record. */
#define IPFIX_MIN_MESSAGE 512

struct ipfix_message {
	uint8_t *bytes;
	uint32_t length, records;
};

/* Gets each finished message, which is valid during the call. */
typedef void ipfix_handler(void *context, struct ipfix_message *message);

struct ipfix;

struct ipfix *ipfix_create(const struct flow_options *options, uint16_t longest_message,
			   ipfix_handler *handler, void *context);
void ipfix_free(struct ipfix *ipfix);

void ipfix_add(struct ipfix *ipfix, const struct flow_record *record);
/* Finishes the current message, if it has any records. */
void ipfix_flush(struct ipfix *ipfix);

/* The message that a reader needs before any other. It lasts as long as `ipfix`. */
struct ipfix_message *ipfix_templates(struct ipfix *ipfix);

/*
 * Sets the export time and the sequence number, and advances `sequence`. That starts at 0 in each
 * file and connection, which is why only the sender can know it.
 */
void ipfix_stamp(struct ipfix_message *message, uint32_t *sequence);

#endif
