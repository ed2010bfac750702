/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the slices and colours of lines, through their physical addresses where those are needed.
 */
#include "steering/locate.h"

#include <stdlib.h>
#include <string.h>

#include "timing/patterns.h"

#define PAGES_PER_QUERY 512
#define SMALL_PAGE 4096

/* Writes the slice or colour of `count` lines that start at the physical `address`. */
typedef void describe_run(const void *context, uint64_t address, size_t count, uint8_t *out);

static bool
inside_page(const struct nuca_machine *machine, uint64_t bits)
{
	return bits < machine->info.page_size;
}

int
nuca_locate_check_privilege(const struct nuca_machine *machine, uint64_t bits)
{
	struct nuca_mapping page;
	uint64_t address = 0;
	int status;

	if (inside_page(machine, bits))
		return 0;
	status = machine->ops->map(machine, machine->info.page_size, NUCA_PAGES_PLAIN, -1, &page);
	if (status < 0)
		return status;
	status = machine->ops->physical(machine, page.start, 1, &address);
	machine->ops->unmap(machine, &page);
	if (status < 0 || address == 0)
		return nuca_fail(EPERM, "physical addresses are hidden without CAP_SYS_ADMIN");
	return 0;
}

static int
check_not_guest(const struct nuca_machine *machine, uint64_t bits)
{
	if (machine->info.guest && bits >= SMALL_PAGE)
		return nuca_fail(EREMOTE, "a guest's physical addresses are not the host's");
	return 0;
}

int
nuca_locate_check(const struct nuca_machine *machine, uint64_t bits)
{
	int status = check_not_guest(machine, bits);

	return status < 0 ? status : nuca_locate_check_privilege(machine, bits);
}

/* Describes the lines page by page. Those of a page that is not resident are left unknown. */
static int
describe_pages(const struct nuca_machine *machine, uintptr_t start, size_t count,
	       describe_run *describe, const void *context, uint8_t *out)
{
	size_t page = machine->info.page_size;
	uintptr_t end = start + count * NUCA_LINE;

	memset(out, NUCA_SLICE_UNKNOWN, count);
	for (uintptr_t at = start; at < end;) {
		uint64_t frames[PAGES_PER_QUERY];
		uintptr_t first = at - at % page;
		size_t pages = NUCA_MIN(PAGES_PER_QUERY, (end - first + page - 1) / page);
		int status = machine->ops->physical(machine, (const void *)first, pages, frames);

		if (status < 0)
			return status;
		for (size_t i = 0; i < pages; i++) {
			uintptr_t stop = NUCA_MIN(end, first + (i + 1) * page);

			if (frames[i] != 0)
				describe(context, frames[i] + at % page, (stop - at) / NUCA_LINE,
					 out + (at - start) / NUCA_LINE);
			at = stop;
		}
	}
	return 0;
}

static void
describe_slices(const void *hash, uint64_t address, size_t count, uint8_t *slices)
{
	if (nuca_hash_covers(hash, address + (count - 1) * NUCA_LINE))
		nuca_hash_lines(hash, address, count, slices);
}

int
nuca_locate_trusting(const struct nuca_machine *machine, const struct nuca_hash *hash,
		     const void *start, size_t count, uint8_t *slices)
{
	if (hash->patterns != NULL)
		return nuca_patterns_locate(hash->patterns, start, count, NULL, slices);
	if (!inside_page(machine, nuca_hash_bits(hash)))
		return describe_pages(machine, (uintptr_t)start, count, describe_slices, hash,
				      slices);
	nuca_hash_lines(hash, (uintptr_t)start, count, slices);
	return 0;
}

int
nuca_locate_slices(const struct nuca_machine *machine, const struct nuca_hash *hash,
		   const void *start, size_t count, uint8_t *slices)
{
	int status = check_not_guest(machine, nuca_hash_bits(hash));

	return status < 0 ? status : nuca_locate_trusting(machine, hash, start, count, slices);
}

int
nuca_learn_slices(const struct nuca_machine *machine, struct nuca_profile *profile,
		  const struct nuca_timing_limits *limits)
{
	struct nuca_patterns *patterns = nuca_patterns_get(machine, limits);

	if (patterns == NULL)
		return nuca_set_errno(errno);
	free(profile->hash.table);
	profile->hash = (struct nuca_hash){.slices = patterns->slices,
					   .top_bit = 63,
					   .by_patterns = true,
					   .patterns = patterns};
	for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++) {
		free(profile->latency[cpu]);
		profile->latency[cpu] = NULL;
	}
	return 0;
}

static void
describe_colors(const void *context, uint64_t address, size_t count, uint8_t *colors)
{
	const struct nuca_coloring *coloring = context;

	for (size_t line = 0; line < count; line++)
		colors[line] = (uint8_t)nuca_color_at(*coloring, address + line * NUCA_LINE);
}

void
nuca_locate_colors(const struct nuca_machine *machine, struct nuca_coloring coloring,
		   const void *start, size_t count, uint8_t *colors)
{
	if (inside_page(machine, (uint64_t)(nuca_color_count(coloring) - 1) << coloring.shift))
		describe_colors(&coloring, (uintptr_t)start, count, colors);
	else
		describe_pages(machine, (uintptr_t)start, count, describe_colors, &coloring,
			       colors);
}
