/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated machine's memory: real pages, with made-up physical addresses. */
#include <sys/mman.h>

#include "sim/state.h"

#define HUGE_PAGE (2 * NUCA_MIB)
#define FAULT_NS_PER_PAGE 500

/* A permutation of the numbers below 1 << bits, so that no two pages of a size share a frame. */
static uint64_t
scatter(uint64_t number, unsigned bits, uint64_t key)
{
	uint64_t mask = ((uint64_t)1 << bits) - 1;

	number = (number + key) * 0x9e3779b97f4a7c15 & mask;
	number = (number ^ number >> (bits / 2)) * 0xbf58476d1ce4e5b9 & mask;
	return number ^ number >> (bits / 2);
}

static uint64_t
place(const struct sim *sim, uint64_t ordinal, size_t page_size, unsigned node, uint64_t key)
{
	unsigned shift = (unsigned)__builtin_ctzll(page_size), bits = sim->conf.address_bits;
	uint64_t frame = scatter(ordinal >> shift, bits - shift, key);

	/* Address 0 means a page that is not resident. */
	return (uint64_t)node << bits | NUCA_MAX(frame, 1) << shift | (ordinal & (page_size - 1));
}

/* The address that the operating system knows. */
static uint64_t
visible_address(const struct sim *sim, uintptr_t pointer)
{
	for (unsigned i = sim->region_count; i-- > 0;) {
		const struct sim_region *region = &sim->regions[i];

		if (pointer - region->start < region->bytes)
			return place(sim, region->ordinal + (pointer - region->start),
				     region->page_size, region->node, sim->conf.seed);
	}
	return place(sim, pointer, sim->conf.foreign_page_size, 0, sim->conf.seed);
}

static uint64_t
true_address(const struct sim *sim, const void *pointer)
{
	uint64_t address = visible_address(sim, (uintptr_t)pointer);

	if (!sim->conf.guest)
		return address;
	return place(sim, address, SIM_PAGE, (unsigned)(address >> sim->conf.address_bits),
		     ~sim->conf.seed);
}

uint64_t
sim_address(const struct sim *sim, const void *pointer)
{
	struct sim *locked = sim_enter(&sim->machine);
	uint64_t address = true_address(sim, pointer);

	sim_leave(locked);
	return address;
}

static uint32_t
index_of(const struct sim *sim, uint64_t address)
{
	uint64_t line = address / NUCA_LINE;
	uint32_t index = 0;

	for (unsigned field = 0; field < SIM_FIELDS; field++, line >>= SIM_FIELD_BITS)
		index ^= sim->index_of[field][line % (1 << SIM_FIELD_BITS)];
	return index;
}

unsigned
sim_slice_locked(struct sim *sim, const void *pointer)
{
	uintptr_t offset = (uintptr_t)pointer % SIM_PAGE, page = (uintptr_t)pointer - offset;
	struct sim_memo *memo = &sim->memos[page / SIM_PAGE % SIM_MEMOS];

	if (memo->page != page || memo->generation != sim->generation)
		*memo = (struct sim_memo){page, sim->generation,
					  index_of(sim, true_address(sim, (const void *)page))};
	return sim->conf.hash.table[memo->index ^ sim->index_of[0][offset / NUCA_LINE]];
}

unsigned
sim_slice(const struct sim *sim, const void *pointer)
{
	struct sim *locked = sim_enter(&sim->machine);
	unsigned slice = sim_slice_locked(locked, pointer);

	sim_leave(locked);
	return slice;
}

/* Never touched here, so a test pays only for the pages that it uses. */
static void *
reserve(size_t bytes)
{
	char *wide = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	size_t lead = nuca_align_up((uintptr_t)wide, HUGE_PAGE) - (uintptr_t)wide;

	if (wide == MAP_FAILED)
		return NULL;
	munmap(wide, lead);
	munmap(wide + lead + bytes, HUGE_PAGE - lead);
	return wide + lead;
}

static int
add_region(struct sim *sim, size_t bytes, bool huge, int node, struct nuca_mapping *mapping)
{
	size_t page_size = huge ? HUGE_PAGE : SIM_PAGE;
	bool fits = sim->region_count < SIM_MAX_REGIONS && bytes >> sim->conf.address_bits == 0;
	size_t whole = nuca_align_up(bytes, page_size);
	void *start = fits ? reserve(whole) : NULL;

	if (start == NULL)
		return nuca_fail(ENOMEM, "the simulated machine cannot map %zu bytes", bytes);
	sim->regions[sim->region_count++] = (struct sim_region){
		(uintptr_t)start, whole, page_size, sim->next_ordinal,
		(unsigned)(node < 0 ? sim->machine.info.cpus[sim->cpu].node : node)};
	sim->generation++;
	sim->next_ordinal += nuca_align_up(whole, HUGE_PAGE);
	sim->now_ns += whole / SIM_PAGE * FAULT_NS_PER_PAGE;
	*mapping = (struct nuca_mapping){start, whole, huge ? NUCA_PAGES_HUGE : NUCA_PAGES_PLAIN};
	return 0;
}

int
sim_map(const struct nuca_machine *machine, size_t bytes, enum nuca_pages pages, int node,
	struct nuca_mapping *mapping)
{
	struct sim *sim = sim_enter(machine);
	bool small = pages == NUCA_PAGES_PLAIN || pages == NUCA_PAGES_SHARED;
	bool huge = sim->conf.hugepages && !small;
	int error;

	if (bytes == 0 || node >= (int)machine->info.node_count)
		error = nuca_fail(EINVAL, "cannot map %zu bytes on node %d", bytes, node);
	else if (!huge && !small && pages != NUCA_PAGES_ANY)
		error = nuca_fail(ENOMEM, "the simulated machine has no hugepages");
	else
		error = add_region(sim, bytes, huge, node, mapping);
	if (error == 0 && pages == NUCA_PAGES_TRANSPARENT)
		mapping->pages = pages;
	sim_leave(sim);
	return error;
}

void
sim_unmap(const struct nuca_machine *machine, const struct nuca_mapping *mapping)
{
	struct sim *sim = sim_enter(machine);

	for (unsigned i = 0; i < sim->region_count; i++) {
		if (sim->regions[i].start != (uintptr_t)mapping->start)
			continue;
		munmap(mapping->start, mapping->bytes);
		sim->regions[i] = sim->regions[--sim->region_count];
		sim->generation++;
		break;
	}
	sim_leave(sim);
}

int
sim_physical(const struct nuca_machine *machine, const void *start, size_t count,
	     uint64_t *addresses)
{
	struct sim *sim = sim_enter(machine);
	bool refused = sim->conf.unprivileged;

	for (size_t i = 0; i < count; i++)
		addresses[i] = refused ? 0 : visible_address(sim, (uintptr_t)start + i * SIM_PAGE);
	sim_leave(sim);
	return refused ? nuca_fail(EPERM, "reading physical addresses needs CAP_SYS_ADMIN") : 0;
}
