/* SPDX-License-Identifier: BSD-3-Clause */
/* Misuses an arena in the way that its argument names, for a test to see that it is caught. */
#include <stdalign.h>
#include <string.h>

#include <nucaslice/arena.h>

int
main(int argc, char **argv)
{
	static alignas(NUCA_LINE) char outside[NUCA_LINE];
	struct nuca_arena *arena = nuca_arena_create(NULL), *other = nuca_arena_create(NULL);
	const char *misuse = argc > 1 ? argv[1] : "";
	char *line = nuca_alloc(arena);

	if (strcmp(misuse, "static") == 0)
		nuca_free(arena, outside);
	if (strcmp(misuse, "other-arena") == 0)
		nuca_free(other, line);
	if (strcmp(misuse, "inside") == 0)
		nuca_free(arena, line + 8);
	if (strcmp(misuse, "as-pair") == 0)
		nuca_free_pair(arena, line);
	if (strcmp(misuse, "overflow") == 0)
		((volatile char *)line)[NUCA_LINE] = 1;
	memset(line, 1, NUCA_LINE);
	nuca_free(arena, line);
	if (strcmp(misuse, "twice") == 0)
		nuca_free(arena, line);
	if (strcmp(misuse, "after-free") == 0)
		*(volatile char *)line = 1;
	nuca_arena_destroy(other);
	nuca_arena_destroy(arena);
	return 0;
}
