/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice slice`: physical addresses in, slice numbers out. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "profile/common.h"
#include "util/text.h"

#define CHUNK (64 * NUCA_KIB)
#define MAX_LINE 1024

struct translator {
	const struct nuca_profile *profile;
	/* The hash's index is linear in the address, so it is the XOR of each byte's index. */
	uint32_t by_byte[sizeof(uint64_t)][256];
	short digit_of[256]; /* -1 for a byte that is no hexadecimal digit */
	uint64_t line;	     /* the number of lines read so far */
	bool after_return, warned;
};

static void
prepare(struct translator *translator)
{
	memset(translator->digit_of, -1, sizeof(translator->digit_of));
	for (short digit = 0; digit < 16; digit++) {
		translator->digit_of[(uint8_t) "0123456789abcdef"[digit]] = digit;
		translator->digit_of[(uint8_t) "0123456789ABCDEF"[digit]] = digit;
	}
	for (unsigned byte = 0; byte < sizeof(uint64_t); byte++)
		for (uint64_t value = 0; value < 256; value++)
			translator->by_byte[byte][value] =
				nuca_hash_index(&translator->profile->hash, value << 8 * byte);
}

static void
answer(struct translator *translator, uint64_t address)
{
	const struct nuca_hash *hash = &translator->profile->hash;
	uint32_t index = 0;
	unsigned slice;

	if (!nuca_hash_covers(hash, address) && !translator->warned) {
		/* The call is made only for its error message, which the warning quotes. */
		nuca_profile_slice(translator->profile, address);
		nuca_log(NUCA_LOG_WARNING, "%s: such answers may be wrong", nuca_last_error());
		translator->warned = true;
	}
	for (unsigned byte = 0; address != 0; byte++, address >>= 8)
		index ^= translator->by_byte[byte][address & 0xff];
	slice = hash->table[index];
	if (slice >= 100)
		putchar_unlocked('0' + (int)(slice / 100));
	if (slice >= 10)
		putchar_unlocked('0' + (int)(slice / 10 % 10));
	putchar_unlocked('0' + (int)(slice % 10));
	putchar_unlocked('\n');
}

static int
refuse_line(const struct translator *translator, const char *cause)
{
	return nuca_fail(EINVAL, "standard input, line %" PRIu64 ": %s", translator->line + 1,
			 cause);
}

/* Overwrites the byte after the line. */
static int
answer_line(struct translator *translator, char *line, size_t length)
{
	uint64_t address;

	line[length] = '\0';
	if (strlen(line) != length)
		return refuse_line(translator, "not plain text; if it is UTF-16, save it as UTF-8");
	line = nuca_trim(line);
	if (*line == '\0')
		return 0;
	if (nuca_parse_hex("address", line, &address) < 0)
		return refuse_line(translator, nuca_last_error());
	answer(translator, address);
	return 0;
}

/*
 * A fast path for the usual line, which is only digits and a newline. Returns its length, or 0 for
 * any other line, which is left to answer_line().
 */
static size_t
answer_plain_line(struct translator *translator, const char *line)
{
	const char *digits = line[0] == '0' && line[1] == 'x' ? line + 2 : line, *at = digits;
	uint64_t address = 0;

	for (int digit; (digit = translator->digit_of[(uint8_t)*at]) >= 0; at++)
		address = address << 4 | (unsigned)digit;
	if (*at != '\n' || at == digits || at - digits > 16)
		return 0;
	answer(translator, address);
	return (size_t)(at + 1 - line);
}

/* Answers the complete lines, and leaves the rest at the start of `text`. */
static int
answer_lines(struct translator *translator, char *text, size_t *size)
{
	char *line = text, *end = text + *size;

	*end = '\0';
	for (;;) {
		size_t length = answer_plain_line(translator, line);
		char ending = '\n';

		if (length == 0) {
			while (line + length < end && line[length] != '\n' && line[length] != '\r')
				length++;
			if (line + length == end)
				break;
			ending = line[length];
			if (answer_line(translator, line, length++) < 0)
				return -EINVAL;
		}
		/* The \n of a \r\n ends no line of its own. */
		translator->line += !(translator->after_return && ending == '\n' && length == 1);
		translator->after_return = ending == '\r';
		line += length;
	}
	*size = (size_t)(end - line);
	memmove(text, line, *size);
	return *size > MAX_LINE ? refuse_line(translator, "too long for an address") : 0;
}

static int
answer_stream(struct translator *translator)
{
	static char text[MAX_LINE + CHUNK + 1];
	size_t size = 0;

	for (;;) {
		ssize_t got;

		/* Whoever is writing may be waiting for these answers before sending more. */
		if (fflush(stdout) != 0)
			return nuca_fail(errno, "standard output: %s", strerror(errno));
		got = read(STDIN_FILENO, text + size, CHUNK);
		if (got == 0)
			return answer_line(translator, text, size);
		if (got < 0)
			return nuca_fail(errno, "standard input: %s", strerror(errno));
		size += (size_t)got;
		if (answer_lines(translator, text, &size) < 0)
			return -EINVAL;
	}
}

static int
answer_arguments(struct translator *translator, char **words)
{
	for (; *words != NULL; words++) {
		uint64_t address;

		if (nuca_parse_hex("address", *words, &address) < 0)
			return -EINVAL;
		answer(translator, address);
	}
	return 0;
}

static int
take_option(void *profile_name, int option, char *value)
{
	(void)option;
	*(const char **)profile_name = value;
	return 0;
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {{"profile", required_argument, NULL, 'p'}, {0}};
	static const struct cli_syntax syntax = {
		.letters = "p:", .options = options, .take = take_option, .max_arguments = INT_MAX};
	struct translator translator = {0};
	struct nuca_profile *profile;
	const char *name = NULL;
	int status = cli_parse(argc, argv, &syntax, &name);

	if (status < 0)
		return status;
	translator.profile = profile = cli_open_profile(name);
	if (profile == NULL)
		return -errno;
	status = nuca_profile_check_table(profile);
	if (status == 0) {
		prepare(&translator);
		status = optind < argc ? answer_arguments(&translator, argv + optind)
				       : answer_stream(&translator);
	}
	nuca_profile_free(profile);
	return status;
}

static const struct cli_command slice_command = {
	.name = "slice",
	.summary = "Print the slice of each physical address",
	.arguments = "[--profile P] [ADDRESS...]",
	.help = "Prints one slice number for each hexadecimal address. With no ADDRESS it reads one a\n"
		"line from standard input, skips blank lines, and answers before it waits for more.\n"
		"\n"
		"  -p, --profile P  a path or a name; by default NUCASLICE_PROFILE, or the probed one\n",
	.run = run,
};
CLI_REGISTER(slice_command)
