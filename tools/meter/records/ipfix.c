/* SPDX-License-Identifier: BSD-3-Clause */
/* The templates, and the records that libfixbuf encodes by them. */
#include "meter/records/ipfix.h"

#include <endian.h>
#include <fixbuf/public.h>
#include <stdlib.h>
#include <string.h>

#include "util/util.h"

#define TEMPLATE_IPV4 256
#define TEMPLATE_IPV6 257
#define TEMPLATE_ALL 258
#define MESSAGE_HEADER 16
#define SET_HEADER 4
#define NS_PER_MS 1000000

/* A template has the fields all of whose conditions hold. */
enum {
	IF_IPV4 = 1,
	IF_IPV6 = 2,
	IF_BIFLOW = 4,
	IF_TUNNELS = 8,
	IF_ALL = 15,
};

/* libfixbuf reads this as the fields below, in their order and with no gaps. */
struct record {
	uint64_t first_ms, last_ms;
	uint64_t bytes, packets, reverse_bytes, reverse_packets;
	uint64_t tunnel_id;
	uint8_t src6[16], dst6[16];
	uint32_t src4, dst4;
	uint16_t sport, dport, vlan, inner_vlan;
	uint16_t tcp_flags, reverse_tcp_flags;
	uint8_t proto, end_reason;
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
	{"sourceTransportPort", 2, 0},
	{"destinationTransportPort", 2, 0},
	{"vlanId", 2, 0},
	{"dot1qCustomerVlanId", 2, 0},
	{"tcpControlBits", 2, 0},
	{"reverseTcpControlBits", 2, IF_BIFLOW},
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
	uint32_t record_bytes[2];     /* for IPv4 and IPv6 */
	uint16_t template;	      /* of the message's last record */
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

static struct record
record_of(const struct nuca_flow *flow)
{
	const struct nuca_flow_key *key = &flow->key;
	struct record record = {
		.first_ms = flow->first_ns / NS_PER_MS,
		.last_ms = flow->last_ns / NS_PER_MS,
		.bytes = flow->forward.bytes,
		.packets = flow->forward.packets,
		.reverse_bytes = flow->reverse.bytes,
		.reverse_packets = flow->reverse.packets,
		.tunnel_id = flow->forward.tunnel_id,
		.src4 = ipv4_address(key->src),
		.dst4 = ipv4_address(key->dst),
		.sport = key->sport,
		.dport = key->dport,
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
void
ipfix_add(struct ipfix *ipfix, const struct nuca_flow *flow)
{
	bool is_ipv6 = flow->key.version == 6;
	uint16_t template = is_ipv6 ? TEMPLATE_IPV6 : TEMPLATE_IPV4;
	struct ipfix_message *message = &ipfix->message;
	struct record record = record_of(flow);
	GError *error = NULL;

	if (message->length + SET_HEADER + ipfix->record_bytes[is_ipv6] > ipfix->longest_message)
		ipfix_flush(ipfix);
	if (template != ipfix->template || message->records == 0) {
		fBufSetExportTemplate(ipfix->encoder, template, &error);
		ipfix->template = template;
		message->length += SET_HEADER;
	}
	fBufAppend(ipfix->encoder, (uint8_t *)&record, sizeof(record), &error);
	g_assert_no_error(error);
	message->length += ipfix->record_bytes[is_ipv6];
	message->records++;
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
		     fbSessionAddTemplate(fBufGetSession(ipfix->encoder), id == TEMPLATE_ALL, id,
					  template, error) != 0;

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

/* Adding the two external templates writes them to the first message, which is kept. */
static bool
set_up(struct ipfix *ipfix, const struct flow_options *options, GError **error)
{
	uint32_t conditions =
		(options->uniflow ? 0 : IF_BIFLOW) | (options->table.by_tunnel ? IF_TUNNELS : 0);
	fbSession_t *session = fbSessionAlloc(ipfix->model = fbInfoModelAlloc());

	fbSessionSetDomain(session, options->domain);
	ipfix->exporter =
		fbExporterAllocBuffer(ipfix->message_bytes, (uint16_t)ipfix->longest_message);
	ipfix->encoder = fBufAllocForExport(session, ipfix->exporter);
	ipfix->record_bytes[0] = record_bytes(conditions | IF_IPV4);
	ipfix->record_bytes[1] = record_bytes(conditions | IF_IPV6);
	if (!add_template(ipfix, TEMPLATE_ALL, IF_ALL, error) ||
	    !add_template(ipfix, TEMPLATE_IPV4, conditions | IF_IPV4, error) ||
	    !add_template(ipfix, TEMPLATE_IPV6, conditions | IF_IPV6, error) ||
	    !fBufSetInternalTemplate(ipfix->encoder, TEMPLATE_ALL, error) ||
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
