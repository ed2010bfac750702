/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow records as text. In a scan or a flood every packet is a record, and printf would then cost
 * more than all the rest. Each call writes at `at`, with no final 0, and returns the end.
 */
#ifndef METER_TEXT_H
#define METER_TEXT_H

#include "meter/records/record.h"

/* Room for any one record. */
#define FLOW_TEXT_MAX 768

struct text_style {
	bool readable; /* dates, names and letters in place of numbers */
	bool tunnels;  /* a column with the tunnel's ID */
};

char *text_address(char *at, const uint8_t *address, unsigned version);
/* Its name, such as TCP, or else its number. */
char *text_protocol(char *at, uint8_t proto);
/* A letter for each, from FSRPAUEC. */
char *text_flags(char *at, uint8_t tcp_flags);

char *text_csv_header(char *at, struct text_style style);
char *text_csv(char *at, const struct nuca_flow *flow, struct text_style style);
char *text_json_line(char *at, const struct nuca_flow *flow, struct text_style style);

#endif
