/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps memory to be timed, and finds the physical address and the slice of each of its lines. */
#include <stdlib.h>

#include "timing/sampler.h"

void
nuca_make_pages_differ(const struct nuca_mapping *memory)
{
	for (size_t offset = 0; offset < memory->bytes; offset += NUCA_PAGE) {
		uintptr_t *page = (uintptr_t *)((char *)memory->start + offset);

		*page = (uintptr_t)page;
	}
}

int
nuca_area_open(struct nuca_area *area, const struct nuca_machine *machine, size_t bytes,
	       enum nuca_pages pages, int node)
{
	int error;

	*area = (struct nuca_area){.machine = machine};
	error = machine->ops->map(machine, bytes, pages, node, &area->mapping);
	if (error == 0)
		nuca_make_pages_differ(&area->mapping);
	return error;
}

void
nuca_area_close(struct nuca_area *area)
{
	if (area->mapping.start != NULL)
		area->machine->ops->unmap(area->machine, &area->mapping);
	free(area->frames);
	*area = (struct nuca_area){0};
}

int
nuca_area_locate(struct nuca_area *area)
{
	const struct nuca_machine *machine = area->machine;
	size_t pages = area->mapping.bytes / machine->info.page_size;

	if (area->frames == NULL)
		area->frames = calloc(pages, sizeof(*area->frames));
	if (area->frames == NULL)
		return nuca_fail(ENOMEM, "no memory for %zu physical addresses", pages);
	return machine->ops->physical(machine, area->mapping.start, pages, area->frames);
}

uint64_t
nuca_area_address(const struct nuca_area *area, size_t line)
{
	size_t offset = line * NUCA_LINE, page_size = area->machine->info.page_size;

	if (area->frames == NULL)
		return offset;
	return area->frames[offset / page_size] + offset % page_size;
}

int
nuca_area_slices(struct nuca_area *area, const struct nuca_hash *hash, size_t count,
		 uint8_t *slices)
{
	if (nuca_hash_bits(hash) / area->machine->info.page_size > 0 && area->frames == NULL) {
		int error = nuca_area_locate(area);

		if (error != 0)
			return error;
	}
	for (size_t line = 0; line < count; line++) {
		uint64_t address = nuca_area_address(area, line);
		bool known = area->frames == NULL ||
			     (address >= NUCA_PAGE && nuca_hash_covers(hash, address));

		slices[line] = known ? (uint8_t)nuca_hash_slice(hash, address) : NUCA_SLICE_UNKNOWN;
	}
	return 0;
}
