/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Unwinding a stack takes microseconds, so each thread remembers where in its stack it found the
 * return addresses. If the stack pointer is the same as then, and those words are too, then so is
 * every frame: each return address fixes the size of the frame above it.
 */
#include "sites.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include <rte_lcore.h>

#include "family.h"
#include "util/text.h"

#define KNOWN_STACKS 64
#define WAYS 8
#define MAX_PROBES 64

/* These read other functions' frames. */
#define READS_THE_STACK __attribute__((no_sanitize("address", "thread")))

struct known_stack {
	uint64_t cookie;
	const uintptr_t *base;
	uint16_t site;
	uint8_t depth;
	uint32_t slots[NUCA_SITE_FRAMES]; /* in words above `base` */
};

struct walk {
	uintptr_t caller;
	const uintptr_t *base, *floor;
	bool all_found;
	struct nuca_site site;
	uint32_t slots[NUCA_SITE_FRAMES];
};

static _Thread_local struct known_stack known_stacks[KNOWN_STACKS];
static _Thread_local unsigned evictions;

/* The callee has saved the return address somewhere in its frame: on x86, at the very top. */
READS_THE_STACK static bool
find_slot(struct walk *walk, const uintptr_t *top, uintptr_t address)
{
	while (top-- > walk->floor)
		if (*top == address) {
			walk->slots[walk->site.depth] = (uint32_t)(top - walk->base);
			return true;
		}
	return false;
}

static _Unwind_Reason_Code
add_frame(struct _Unwind_Context *context, void *argument)
{
	const uintptr_t *top = (const uintptr_t *)_Unwind_GetCFA(context);
	int interrupted = 0;
	uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
	struct walk *walk = argument;

	if (address == 0)
		return _URC_END_OF_STACK;
	if (walk->site.depth > 0 || address == walk->caller) {
		/* A signal handler may have a stack of its own. */
		walk->all_found = walk->all_found && !interrupted && find_slot(walk, top, address);
		walk->site.frames[walk->site.depth++] = address;
	}
	walk->floor = NUCA_MAX(top, walk->base);
	return walk->site.depth < NUCA_SITE_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static uint64_t
key_of(const struct nuca_site *site)
{
	uint64_t words[NUCA_SITE_FRAMES + 2], key = (uint64_t)site->process << 32 | site->lcore;

	memcpy(words, site->frames, sizeof(site->frames));
	memcpy(&words[NUCA_SITE_FRAMES], site->thread, sizeof(site->thread));
	for (size_t i = 0; i < NUCA_COUNT(words); i++) {
		key ^= words[i];
		key = nuca_random(&key);
	}
	return key | 1;
}

static void
fill(struct nuca_site *entry, const struct nuca_site *site)
{
	entry->depth = site->depth;
	entry->process = site->process;
	entry->family = nuca_family_id();
	entry->lcore = site->lcore;
	memcpy(entry->thread, site->thread, sizeof(site->thread));
	memcpy(entry->frames, site->frames, sizeof(site->frames));
	for (unsigned i = 0; i < NUCA_MIN(site->depth, 3); i++) {
		struct link_map *map;
		Dl_info file;

		/* addr2line wants the address as it was linked, which in a PIE is the offset. */
		if (dladdr1((void *)site->frames[i], &file, (void **)&map, RTLD_DL_LINKMAP) != 0)
			nuca_append(entry->offsets, sizeof(entry->offsets), "%s%s+%#zx",
				    i > 0 ? " < " : "", basename(file.dli_fname),
				    site->frames[i] - 1 - map->l_addr);
	}
	__atomic_store_n(&entry->ready, true, __ATOMIC_RELEASE);
}

static unsigned
number_site(struct nuca_site *sites, const struct nuca_site *site)
{
	uint64_t key = key_of(site);

	for (unsigned probe = 0; probe < MAX_PROBES; probe++) {
		unsigned number = 1 + (unsigned)((key / 2 + probe) % (NUCA_MAX_SITES - 1));
		uint64_t found = 0;

		if (__atomic_compare_exchange_n(&sites[number].key, &found, key, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			fill(&sites[number], site);
		if (found == 0 || found == key)
			return number;
	}
	return NUCA_NO_SITE;
}

static __attribute__((noinline)) unsigned
unwind(struct nuca_site *sites, struct known_stack stack, void *caller, struct known_stack *memo)
{
	struct walk walk = {
		.caller = (uintptr_t)caller,
		.base = stack.base,
		.floor = stack.base,
		.all_found = true,
		.site = {.process = getpid(), .lcore = rte_lcore_id()},
	};

	_Unwind_Backtrace(add_frame, &walk);
	stack.depth = walk.site.depth;
	if (walk.site.depth == 0)
		walk.site.frames[walk.site.depth++] = walk.caller;
	pthread_getname_np(pthread_self(), walk.site.thread, sizeof(walk.site.thread));
	stack.site = (uint16_t)number_site(sites, &walk.site);
	memcpy(stack.slots, walk.slots, sizeof(stack.slots));
	if (walk.all_found && stack.depth > 0 && stack.site != NUCA_NO_SITE &&
	    __atomic_load_n(&sites[stack.site].ready, __ATOMIC_ACQUIRE))
		*memo = stack;
	return stack.site;
}

READS_THE_STACK static bool
is_unchanged(const struct known_stack *stack, const struct nuca_site *site)
{
	for (unsigned i = 0; i < stack->depth; i++)
		if (stack->base[stack->slots[i]] != site->frames[i])
			return false;
	return true;
}

__attribute__((noinline)) unsigned
nuca_site_here(struct nuca_site *sites, uint64_t cookie, void *caller)
{
	const uintptr_t *base = __builtin_frame_address(0);
	uint64_t seed = (uintptr_t)base ^ (uintptr_t)caller << 16 ^ cookie;
	struct known_stack *ways =
		&known_stacks[(size_t)nuca_random_below(&seed, KNOWN_STACKS / WAYS) * WAYS];

	for (unsigned way = 0; way < WAYS; way++)
		if (ways[way].base == base && ways[way].cookie == cookie &&
		    is_unchanged(&ways[way], &sites[ways[way].site]))
			return ways[way].site;
	return unwind(sites, (struct known_stack){.cookie = cookie, .base = base}, caller,
		      &ways[evictions++ % WAYS]);
}
