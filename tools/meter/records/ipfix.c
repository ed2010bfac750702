/* SPDX-License-Identifier: BSD-3-Clause */
/* The templates, and the records that libfixbuf encodes by them. */
#include "meter/records/ipfix.h"

#include <endian.h>
#include <fixbuf/public.h>
#include <stdlib.h>
#include <string.h>

#include "util/util.h"

#define MESSAGE_HEADER 16
#define SET_HEADER 4
#define NS_PER_MS 1000000
/*
 * A template's ID is this plus its shape, so that a collector that remembers templates never reads
 * one run's records by another's. 256 and 257 are avoided: 1.1.0 gave them to several shapes.
 */
#define FIRST_TEMPLATE 272
#define INTERNAL_TEMPLATE 256

/* A template has the fields all of whose conditions hold. The first four make up its shape. */
enum {
	IF_IPV6 = 1,
	IF_ICMP = 2,
	IF_BIFLOW = 4,
	IF_TUNNELS = 8,
	IF_IPV4 = 16,
	IF_ALL = 31,
	SHAPES_IN_A_RUN = 4,
};

/* libfixbuf reads this as the fields below, in their order and with no gaps. */
struct record {
	uint64_t first_ms, last_ms;
	uint64_t bytes, packets, reverse_bytes, reverse_packets;
	uint64_t tunnel_id;
	uint8_t src6[16], dst6[16];
	uint32_t src4, dst4, interface, sampling;
	uint16_t sport, dport, vlan, inner_vlan;
	uint16_t icmp4, icmp6;
	uint8_t reverse_tcp_flags, tcp_flags, proto, end_reason;
};

static fbInfoElementSpec_t fields[] = {
	{"flowStartMilliseconds", 8, 0},
	{"flowEndMilliseconds", 8, 0},
	{"octetDeltaCount", 8, 0},
	{"packetDeltaCount", 8, 0},
	{"reverseOctetDeltaCount", 8, IF_BIFLOW},
	{"reversePacketDeltaCount", 8, IF_BIFLOW},
	{"layer2SegmentId", 8, IF_TUNNELS},
	{"sourceIPv6Address", 16, IF_IPV6},
	{"destinationIPv6Address", 16, IF_IPV6},
	{"sourceIPv4Address", 4, IF_IPV4},
	{"destinationIPv4Address", 4, IF_IPV4},
	{"ingressInterface", 4, 0},
	{"samplingInterval", 4, 0},
	{"sourceTransportPort", 2, 0},
	{"destinationTransportPort", 2, 0},
	{"vlanId", 2, 0},
	{"dot1qCustomerVlanId", 2, 0},
	{"icmpTypeCodeIPv4", 2, IF_ICMP | IF_IPV4},
	{"icmpTypeCodeIPv6", 2, IF_ICMP | IF_IPV6},
	/*
	 * nfdump takes both for the forward flags, and keeps the later. pmacct reads only the form
	 * of one byte, which RFC 7125 allows.
	 */
	{"reverseTcpControlBits", 1, IF_BIFLOW},
	{"tcpControlBits", 1, 0},
	{"protocolIdentifier", 1, 0},
	{"flowEndReason", 1, 0},
	FB_IESPEC_NULL,
};

struct ipfix {
	fbInfoModel_t *model;
	fbExporter_t *exporter;
	fBuf_t *encoder; /* owns the exporter and the session */
	ipfix_handler *handler;
	void *context;
	uint32_t longest_message;
	uint32_t interface;
	unsigned run_shape; /* the conditions that the options set */
	uint32_t record_bytes[SHAPES_IN_A_RUN];
	unsigned shape;		      /* of the message's last record */
	struct ipfix_message message; /* has its bytes only once it is finished */
	struct ipfix_message templates;
	uint8_t template_bytes[IPFIX_MIN_MESSAGE];
	uint8_t message_bytes[];
};

/* The values are those of IANA's registry for flowEndReason. */
static uint8_t
end_reason(enum nuca_flow_end end)
{
	switch (end) {
	case NUCA_FLOW_IDLE:
		return 1;
	case NUCA_FLOW_ACTIVE:
		return 2;
	case NUCA_FLOW_CLOSED:
		return 3;
	case NUCA_FLOW_LIMIT:
		return 5;
	default:
		return 4;
	}
}

static uint32_t
ipv4_address(const uint8_t *address)
{
	uint32_t value;

	memcpy(&value, address, sizeof(value));
	return be32toh(value);
}

/* The top byte gives the kind of ID, by IANA's registry: 1 for VXLAN's, and 2 for NVGRE's. */
static uint64_t
segment_id(const struct nuca_flow_counts *counts)
{
	uint64_t kind = counts->tunnel_type == NUCA_TUNNEL_VNI	     ? 1
			: counts->tunnel_type == NUCA_TUNNEL_GRE_KEY ? 2
								     : 0;

	return kind << 56 | counts->tunnel_id;
}

/* ICMP's type and code are also the destination port, where collectors of NetFlow look for them. */
static struct record
record_of(const struct nuca_flow *flow, uint32_t interface)
{
	const struct nuca_flow_key *key = &flow->key;
	bool icmp = nuca_flow_key_is_icmp(key);
	struct record record = {
		.first_ms = flow->first_ns / NS_PER_MS,
		.last_ms = flow->last_ns / NS_PER_MS,
		.bytes = flow->forward.bytes,
		.packets = flow->forward.packets,
		.reverse_bytes = flow->reverse.bytes,
		.reverse_packets = flow->reverse.packets,
		.tunnel_id = segment_id(&flow->forward),
		.src4 = ipv4_address(key->src),
		.dst4 = ipv4_address(key->dst),
		.interface = interface,
		.sampling = 1,
		.sport = icmp ? 0 : key->sport,
		.dport = icmp ? record_icmp(key) : key->dport,
		.icmp4 = record_icmp(key),
		.icmp6 = record_icmp(key),
		.vlan = key->vlan,
		.inner_vlan = key->inner_vlan,
		.tcp_flags = flow->forward.tcp_flags,
		.reverse_tcp_flags = flow->reverse.tcp_flags,
		.proto = key->proto,
		.end_reason = end_reason(flow->end),
	};

	memcpy(record.src6, key->src, sizeof(record.src6));
	memcpy(record.dst6, key->dst, sizeof(record.dst6));
	return record;
}

void
ipfix_flush(struct ipfix *ipfix)
{
	GError *error = NULL;

	if (ipfix->message.records == 0)
		return;
	fBufEmit(ipfix->encoder, &error);
	g_assert_no_error(error);
	ipfix->message.length = (uint32_t)fbExporterGetMsgLen(ipfix->exporter);
	ipfix->handler(ipfix->context, &ipfix->message);
	ipfix->message = (struct ipfix_message){ipfix->message_bytes, MESSAGE_HEADER, 0};
}

/* Room is made beforehand, and the templates are known, so libfixbuf has no cause to fail here. */
static void
append(struct ipfix *ipfix, const struct nuca_flow *flow)
{
	unsigned shape = (flow->key.version == 6 ? IF_IPV6 : 0) |
			 (nuca_flow_key_is_icmp(&flow->key) ? IF_ICMP : 0);
	struct ipfix_message *message = &ipfix->message;
	struct record record = record_of(flow, ipfix->interface);
	GError *error = NULL;

	if (message->length + SET_HEADER + ipfix->record_bytes[shape] > ipfix->longest_message)
		ipfix_flush(ipfix);
	if (shape != ipfix->shape || message->records == 0) {
		fBufSetExportTemplate(ipfix->encoder,
				      (uint16_t)(FIRST_TEMPLATE + ipfix->run_shape + shape),
				      &error);
		ipfix->shape = shape;
		message->length += SET_HEADER;
	}
	fBufAppend(ipfix->encoder, (uint8_t *)&record, sizeof(record), &error);
	g_assert_no_error(error);
	message->length += ipfix->record_bytes[shape];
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

struct ipfix_message *
ipfix_templates(struct ipfix *ipfix)
{
	return &ipfix->templates;
}

void
ipfix_stamp(struct ipfix_message *message, uint32_t *sequence)
{
	uint32_t words[] = {htobe32((uint32_t)time(NULL)), htobe32(*sequence)};

	memcpy(message->bytes + 4, words, sizeof(words));
	*sequence += message->records;
}

static bool
add_template(struct ipfix *ipfix, uint16_t id, uint32_t conditions, GError **error)
{
	fbTemplate_t *template = fbTemplateAlloc(ipfix->model);
	bool added = fbTemplateAppendSpecArray(template, fields, conditions, error) &&
		     fbSessionAddTemplate(fBufGetSession(ipfix->encoder), id == INTERNAL_TEMPLATE,
					  id, template, error) != 0;

	if (!added)
		fbTemplateFreeUnused(template);
	return added;
}

static uint32_t
record_bytes(uint32_t conditions)
{
	uint32_t bytes = 0;

	for (const fbInfoElementSpec_t *field = fields; field->name != NULL; field++)
		if ((field->flags & conditions) == field->flags)
			bytes += field->len_override;
	return bytes;
}

/* Adding the external templates writes them to the first message, which is kept. */
static bool
set_up(struct ipfix *ipfix, const struct flow_options *options, GError **error)
{
	fbSession_t *session = fbSessionAlloc(ipfix->model = fbInfoModelAlloc());

	fbSessionSetDomain(session, options->domain);
	ipfix->exporter =
		fbExporterAllocBuffer(ipfix->message_bytes, (uint16_t)ipfix->longest_message);
	ipfix->encoder = fBufAllocForExport(session, ipfix->exporter);
	ipfix->interface = NUCA_MAX(options->interface, 1);
	ipfix->run_shape =
		(options->biflow ? IF_BIFLOW : 0) | (options->table.by_tunnel ? IF_TUNNELS : 0);
	for (unsigned i = 0; i < SHAPES_IN_A_RUN; i++) {
		unsigned shape = ipfix->run_shape | i,
			 conditions = shape | (i & IF_IPV6 ? 0 : IF_IPV4);

		ipfix->record_bytes[i] = record_bytes(conditions);
		if (!add_template(ipfix, (uint16_t)(FIRST_TEMPLATE + shape), conditions, error))
			return false;
	}
	if (!add_template(ipfix, INTERNAL_TEMPLATE, IF_ALL, error) ||
	    !fBufSetInternalTemplate(ipfix->encoder, INTERNAL_TEMPLATE, error) ||
	    !fBufEmit(ipfix->encoder, error))
		return false;
	ipfix->templates.length = (uint32_t)fbExporterGetMsgLen(ipfix->exporter);
	ipfix->templates.bytes =
		memcpy(ipfix->template_bytes, ipfix->message_bytes, ipfix->templates.length);
	return true;
}

struct ipfix *
ipfix_create(const struct flow_options *options, uint16_t longest_message, ipfix_handler *handler,
	     void *context)
{
	struct ipfix *ipfix = calloc(1, sizeof(*ipfix) + longest_message);
	GError *error = NULL;

	if (ipfix == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	ipfix->handler = handler;
	ipfix->context = context;
	ipfix->longest_message = longest_message;
	ipfix->message = (struct ipfix_message){ipfix->message_bytes, MESSAGE_HEADER, 0};
	if (set_up(ipfix, options, &error))
		return ipfix;
	nuca_set_error("libfixbuf: %s", error->message);
	g_error_free(error);
	ipfix_free(ipfix);
	errno = EIO;
	return NULL;
}

void
ipfix_free(struct ipfix *ipfix)
{
	if (ipfix == NULL)
		return;
	fBufFree(ipfix->encoder);
	fbInfoModelFree(ipfix->model);
	free(ipfix);
}
