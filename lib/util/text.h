/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers, sizes and lists as people type them. `what` names the setting in the error message. */
#ifndef NUCA_TEXT_H
#define NUCA_TEXT_H

#include "util/util.h"

/* Cuts white space, and a leading byte-order mark, off `text` in place. */
char *nuca_trim(char *text);

/* Adds to the string in `text`, as far as it has room. */
void nuca_append(char *text, size_t room, const char *format, ...) NUCA_PRINTF(3);

int nuca_parse_uint(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *out);
int nuca_parse_unsigned(const char *what, const char *text, unsigned min, unsigned max,
			unsigned *out);
int nuca_parse_real(const char *what, const char *text, double min, double max, double *out);
/* Hexadecimal, with or without 0x. */
int nuca_parse_hex(const char *what, const char *text, uint64_t *out);
/* Bytes, with an optional K, M or G (also KB, KiB and so on), all powers of 1024. */
int nuca_parse_size(const char *what, const char *text, size_t min, size_t max, size_t *out);
/* The index of `text` in `names`, ignoring letter case and taking _ for -. */
int nuca_parse_choice(const char *what, const char *text, const char *const *names, unsigned count);
/* A list such as 0-3,8 of numbers below 64, as a bit set. */
int nuca_parse_bit_list(const char *what, const char *text, uint64_t *out);

/* Returned by value, so that `nuca_format_size(n).text` can be an argument to printf. */
struct nuca_label {
	char text[192];
};

struct nuca_label nuca_format_size(size_t bytes);
/* "40 ms", "2.5 s", "12 min", "3.0 h". */
struct nuca_label nuca_format_duration(uint64_t milliseconds);
struct nuca_label nuca_format_bit_list(uint64_t bits);

#endif
