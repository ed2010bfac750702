/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow records as text. In a scan or a flood every packet is a record, and printf would then cost
 * more than all the rest. Each call writes at `at`, with no final 0, and returns the end.
 */
#ifndef FLOWS_TEXT_H
#define FLOWS_TEXT_H

#include <nucaslice/flow.h>

/* Room for any one record. */
#define FLOW_TEXT_MAX 768

#define FLOW_CSV_HEADER                                                                            \
	"first,last,proto,src,sport,dst,dport,vlan,packets,bytes,rev_packets,rev_bytes,"           \
	"tcp_flags,rev_tcp_flags,end_reason,inner_vlan\n"

char *text_address(char *at, const uint8_t *address, unsigned version);
char *text_csv(char *at, const struct nuca_flow *flow);
char *text_json(char *at, const struct nuca_flow *flow);

#endif
