/* SPDX-License-Identifier: BSD-3-Clause */
/* The templates, and the records that follow them. */
#include "meter/records/ipfix.h"

#include <endian.h>

#include "util/util.h"

#define VERSION 10
#define MESSAGE_HEADER 16
#define SET_HEADER 4
#define TEMPLATE_SET 2
#define LONGEST_RECORD 112
#define NS_PER_MS 1000000
/* An element with the top bit names an enterprise. This one's are the reverse fields. */
#define REVERSE 0x8000
#define REVERSE_ENTERPRISE 29305
/*
 * A template's ID is this plus its shape, so that a collector that remembers templates never reads
 * one run's records by another's. 256 and 257 are avoided: 1.1.0 gave them to several shapes.
 */
#define FIRST_TEMPLATE 272

/* The bits of a shape. A record sets the first two, and the options the others. */
enum {
	IF_IPV6 = 1,
	IF_ICMP = 2,
	IF_BIFLOW = 4,
	IF_TUNNELS = 8,
	SHAPES_IN_A_RUN = 4,
};

/* Where the next bytes go. A template gets each field's element and size in place of its value. */
struct encoder {
	uint8_t *at;
	bool is_template;
	unsigned fields;
};

static inline uint8_t *
put(uint8_t *at, unsigned size, uint64_t value)
{
	value = htobe64(value << (64 - 8 * size));
	return mempcpy(at, &value, size);
}

static inline void
put_field(struct encoder *to, unsigned element, unsigned size, uint64_t value)
{
	to->fields++;
	to->at = to->is_template ? put(to->at, 4, element << 16 | size) : put(to->at, size, value);
	if (to->is_template && element & REVERSE)
		to->at = put(to->at, 4, REVERSE_ENTERPRISE);
}

static inline void
put_address(struct encoder *to, unsigned element, unsigned size, const uint8_t *address)
{
	if (to->is_template)
		put_field(to, element, size, 0);
	else
		to->at = mempcpy(to->at, address, size);
}

/* One list serves templates and records. The numbers are those of IANA's registries for IPFIX. */
__attribute__((always_inline)) static inline void
put_fields(struct encoder *to, unsigned shape, const struct nuca_flow *flow, uint32_t interface)
{
	static const uint8_t end_reasons[] = {[NUCA_FLOW_IDLE] = 1,
					      [NUCA_FLOW_ACTIVE] = 2,
					      [NUCA_FLOW_CLOSED] = 3,
					      [NUCA_FLOW_FLUSH] = 4,
					      [NUCA_FLOW_LIMIT] = 5};
	static const uint64_t segment_types[] = {[NUCA_TUNNEL_VNI] = 1, [NUCA_TUNNEL_GRE_KEY] = 2};
	const struct nuca_flow_counts *forward = &flow->forward;
	const struct nuca_flow_key *key = &flow->key;
	bool six = shape & IF_IPV6, icmp = shape & IF_ICMP;

	put_field(to, 152, 8, flow->first_ns / NS_PER_MS);
	put_field(to, 153, 8, flow->last_ns / NS_PER_MS);
	put_field(to, 1, 8, forward->bytes);
	put_field(to, 2, 8, forward->packets);
	if (shape & IF_BIFLOW) {
		put_field(to, REVERSE | 1, 8, flow->reverse.bytes);
		put_field(to, REVERSE | 2, 8, flow->reverse.packets);
	}
	if (shape & IF_TUNNELS)
		put_field(to, 351, 8,
			  segment_types[forward->tunnel_type] << 56 | forward->tunnel_id);
	put_address(to, six ? 27 : 8, six ? 16 : 4, key->src);
	put_address(to, six ? 28 : 12, six ? 16 : 4, key->dst);
	put_field(to, 10, 4, interface);
	put_field(to, 34, 4, 1); /* the sampling interval */
	/* Collectors of NetFlow look for ICMP's type and code in the destination port. */
	put_field(to, 7, 2, icmp ? 0 : key->sport);
	put_field(to, 11, 2, icmp ? record_icmp(key) : key->dport);
	put_field(to, 58, 2, key->vlan);
	put_field(to, 245, 2, key->inner_vlan);
	if (icmp)
		put_field(to, six ? 139 : 32, 2, record_icmp(key));
	/*
	 * nfdump takes both for the forward flags, and keeps the later. pmacct reads only the form
	 * of one byte, which RFC 7125 allows.
	 */
	if (shape & IF_BIFLOW)
		put_field(to, REVERSE | 6, 1, flow->reverse.tcp_flags);
	put_field(to, 6, 1, forward->tcp_flags);
	put_field(to, 4, 1, key->proto);
	put_field(to, 136, 1, end_reasons[flow->end]);
}

void
ipfix_flush(struct ipfix *ipfix)
{
	if (ipfix->message.records > 0)
		ipfix->handler(ipfix->context, &ipfix->message);
	ipfix->message.length = MESSAGE_HEADER;
	ipfix->message.records = 0;
}

/* Consecutive records of one shape share a set, whose header has their template and length. */
static void
append(struct ipfix *ipfix, const struct nuca_flow *flow)
{
	unsigned shape = ipfix->run_shape | (flow->key.version == 6 ? IF_IPV6 : 0) |
			 (nuca_flow_key_is_icmp(&flow->key) ? IF_ICMP : 0);
	struct ipfix_message *message = &ipfix->message;
	struct encoder to = {0};

	if (message->length + SET_HEADER + LONGEST_RECORD > ipfix->longest_message)
		ipfix_flush(ipfix);
	to.at = message->bytes + message->length;
	if (shape != ipfix->shape || message->records == 0) {
		ipfix->shape = shape;
		ipfix->set = to.at;
		to.at += SET_HEADER;
	}
	put_fields(&to, shape, flow, ipfix->interface);
	put(put(ipfix->set, 2, FIRST_TEMPLATE + shape), 2, (uint64_t)(to.at - ipfix->set));
	message->length = (uint32_t)(to.at - message->bytes);
	message->records++;
}

void
ipfix_add(struct ipfix *ipfix, const struct flow_record *record)
{
	struct flow_record one;

	if (ipfix->run_shape & IF_BIFLOW)
		append(ipfix, &record->flow);
	else
		for (unsigned reverse = 0; reverse < 2; reverse++)
			if (record_direction(record, reverse, &one))
				append(ipfix, &one.flow);
}

void
ipfix_stamp(struct ipfix_message *message, uint32_t *sequence)
{
	uint8_t *at = put(put(message->bytes, 2, VERSION), 2, message->length);

	put(put(at, 4, (uint64_t)time(NULL)), 4, *sequence);
	*sequence += message->records;
}

void
ipfix_init(struct ipfix *ipfix, const struct flow_options *options, uint16_t longest_message,
	   ipfix_handler *handler, void *context)
{
	uint8_t *set = ipfix->templates.bytes + MESSAGE_HEADER, *at = set + SET_HEADER;

	*ipfix = (struct ipfix){handler, context, longest_message, NUCA_MAX(options->interface, 1),
				.message.length = MESSAGE_HEADER};
	ipfix->run_shape =
		(options->biflow ? IF_BIFLOW : 0) | (options->table.by_tunnel ? IF_TUNNELS : 0);
	for (unsigned i = 0; i < SHAPES_IN_A_RUN; i++) {
		struct encoder to = {at + 4, .is_template = true};

		put_fields(&to, ipfix->run_shape | i, &(struct nuca_flow){0}, 0);
		put(put(at, 2, FIRST_TEMPLATE + (ipfix->run_shape | i)), 2, to.fields);
		at = to.at;
	}
	put(put(set, 2, TEMPLATE_SET), 2, (uint64_t)(at - set));
	ipfix->templates.length = (uint32_t)(at - ipfix->templates.bytes);
	put(ipfix->templates.bytes + MESSAGE_HEADER - 4, 4, options->domain);
	put(ipfix->message.bytes + MESSAGE_HEADER - 4, 4, options->domain);
}
