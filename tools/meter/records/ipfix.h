/* SPDX-License-Identifier: BSD-3-Clause */
/* Packs IPFIX messages (RFC 7011) with a record for each direction, or with biflows (RFC 5103). */
#ifndef METER_IPFIX_H
#define METER_IPFIX_H

#include "meter/options.h"
#include "meter/records/record.h"

/* The templates fit in a message of this size, and so does any record. */
#define IPFIX_MIN_MESSAGE 512
#define IPFIX_MAX_MESSAGE 16384

struct ipfix_message {
	uint32_t length, records;
	uint8_t bytes[IPFIX_MAX_MESSAGE];
};

/* Gets each finished message, which is valid during the call. */
typedef void ipfix_handler(void *context, struct ipfix_message *message);

struct ipfix {
	ipfix_handler *handler;
	void *context;
	uint32_t longest_message, interface;
	unsigned run_shape, shape; /* what the options set, and that of the message's last set */
	uint8_t *set;
	struct ipfix_message message;
	struct ipfix_message templates; /* which a reader needs before any other message */
};

void ipfix_init(struct ipfix *ipfix, const struct flow_options *options, uint16_t longest_message,
		ipfix_handler *handler, void *context);

void ipfix_add(struct ipfix *ipfix, const struct flow_record *record);
/* Finishes the current message, if it has any records. */
void ipfix_flush(struct ipfix *ipfix);

/*
 * Sets the export time and the sequence number, and advances `sequence`. That starts at 0 in each
 * file and connection, which is why only the sender can know it.
 */
void ipfix_stamp(struct ipfix_message *message, uint32_t *sequence);

#endif
