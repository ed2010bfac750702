/* SPDX-License-Identifier: BSD-3-Clause */
/* Grows and shrinks a heap, and fills in the tables of its chunks. */
#include "arena/heap.h"

#include <stdlib.h>
#include <string.h>

#include "arena/directory.h"
#include "arena/free_list.h"
#include "arena/misuse.h"
#include "util/text.h"

/* A heap grows by a sixteenth, so that a large one needs few memzones, yet wastes little. */
#define GROWTH_DIVISOR 16
#define MAX_CHUNK (32 * NUCA_MIB)
#define CALLER_ALIGNMENT 4096

static size_t process_limit = SIZE_MAX;
static size_t process_bytes; /* atomic */

void
nuca_heap_set_process_limit(size_t bytes)
{
	process_limit = bytes;
}

struct nuca_heap *
nuca_heap_create(const struct nuca_heap_key *key, bool physical)
{
	struct nuca_heap *heap = calloc(1, sizeof(*heap));

	if (heap == NULL)
		return nuca_fail_null(ENOMEM, "no memory for an arena's heap");
	heap->key = *key;
	heap->physical = physical;
	pthread_mutex_init(&heap->lock, NULL);
	return heap;
}

void
nuca_heap_free(struct nuca_heap *heap)
{
	pthread_mutex_destroy(&heap->lock);
	free(heap->chunks);
	free(heap);
}

static void
put_memory(const struct nuca_heap_key *key, const struct nuca_mapping *mapping)
{
	int caller_errno = errno;

	if (key->memory.get == NULL)
		key->machine->ops->unmap(key->machine, mapping);
	else if (key->memory.put != NULL)
		key->memory.put(mapping->start, mapping->bytes, key->memory.context);
	errno = caller_errno;
}

/*
 * Reserved hugepages are used only on request. A forked child that writes to one needs a copy, and
 * the kernel kills it with SIGBUS if none is free.
 */
static int
map_pages(const struct nuca_heap_key *key, size_t bytes, struct nuca_mapping *mapping)
{
	const struct nuca_machine *machine = key->machine;

	if (key->pages != NUCA_PAGES_ANY)
		return machine->ops->map(machine, bytes, key->pages, key->node, mapping);
	if (machine->ops->map(machine, bytes, NUCA_PAGES_TRANSPARENT, key->node, mapping) == 0)
		return 0;
	return machine->ops->map(machine, bytes, NUCA_PAGES_PLAIN, key->node, mapping);
}

static int
get_memory(const struct nuca_heap_key *key, size_t bytes, struct nuca_mapping *mapping)
{
	/* Heaps that grow at once may each pass the limit by a chunk, which is harmless. */
	if (NUCA_READ_ONCE(process_bytes) + bytes > process_limit)
		return nuca_fail(ENOMEM, "arenas may map at most %s in this process",
				 nuca_format_size(process_limit).text);
	if (key->memory.get == NULL)
		return map_pages(key, bytes, mapping);
	*mapping = (struct nuca_mapping){.start = key->memory.get(bytes, key->memory.context),
					 .bytes = bytes};
	if (mapping->start == NULL)
		return nuca_fail(ENOMEM, "the arena's supplier cannot give %s more",
				 nuca_format_size(bytes).text);
	if ((uintptr_t)mapping->start % CALLER_ALIGNMENT != 0) {
		put_memory(key, mapping);
		return nuca_fail(EINVAL, "the arena's supplier gave memory not aligned to 4 KiB");
	}
	return 0;
}

/* One allocation holds the chunk and its tables. */
static struct nuca_chunk *
create_chunk(const struct nuca_mapping *mapping, bool sliced)
{
	size_t lines = mapping->bytes / NUCA_LINE;
	size_t per_line = sizeof(uint16_t) + 1 + sliced + NUCA_CHECKS;
	struct nuca_chunk *chunk = calloc(1, sizeof(*chunk) + lines * per_line);

	if (chunk == NULL)
		return nuca_fail_null(ENOMEM, "no memory for an arena's tables");
	chunk->mapping = *mapping;
	chunk->start = mapping->start;
	chunk->lines = lines;
	chunk->holders = (uint16_t *)(chunk + 1);
	chunk->colors = (uint8_t *)(chunk->holders + lines);
	chunk->slices = sliced ? chunk->colors + lines : NULL;
	chunk->live_sizes = NUCA_CHECKS ? chunk->colors + lines * (1 + sliced) : NULL;
	return chunk;
}

/*
 * Writes to every page, so that each is resident and no longer shared with a forked process. Other
 * threads may be using the memory, so the write is an atomic one of the same value.
 */
NUCA_UNCHECKED __attribute__((no_sanitize("thread"))) static void
touch_pages(const struct nuca_chunk *chunk, size_t page_size)
{
	for (size_t offset = 0; offset < chunk->lines * NUCA_LINE; offset += page_size) {
		volatile char *byte = chunk->start + offset;
		char value = 0;

		while (!__atomic_compare_exchange_n(byte, &value, value, false, __ATOMIC_RELAXED,
						    __ATOMIC_RELAXED))
			continue;
	}
}

/* Reading /proc is a cancellation point, and a thread must not end with the heap's lock held. */
static int
disable_cancellation(void)
{
	int before;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
	return before;
}

static void
describe(struct nuca_chunk *chunk, struct nuca_steering *steering)
{
	nuca_steering_colors(steering, chunk->start, chunk->lines, chunk->colors);
	if (chunk->slices != NULL)
		nuca_steering_slices(steering, chunk->start, chunk->lines, chunk->slices);
}

void
nuca_chunk_refresh(struct nuca_chunk *chunk, struct nuca_steering *steering)
{
	int cancel_state;

	if (!nuca_chunk_is_stale(chunk))
		return;
	cancel_state = disable_cancellation();
	touch_pages(chunk, steering->machine->info.page_size);
	describe(chunk, steering);
	__atomic_store_n(&chunk->stale, false, __ATOMIC_RELEASE);
	pthread_setcancelstate(cancel_state, NULL);
}

static int
add_chunk(struct nuca_heap *heap, struct nuca_steering *steering,
	  const struct nuca_mapping *mapping)
{
	struct nuca_chunk *chunk = create_chunk(mapping, heap->key.hash != 0);
	int status = chunk == NULL ? -ENOMEM : nuca_directory_add(chunk);

	if (status < 0) {
		free(chunk);
		return status;
	}
	if (heap->physical && heap->key.memory.get != NULL)
		touch_pages(chunk, steering->machine->info.page_size);
	describe(chunk, steering);
	__atomic_fetch_add(&process_bytes, mapping->bytes, __ATOMIC_RELAXED);
	nuca_misuse_add_chunk(chunk);
	chunk->position = heap->end;
	heap->end += chunk->lines;
	heap->lines += chunk->lines;
	heap->chunks[heap->chunk_count++] = chunk;
	return 0;
}

static int
grow(struct nuca_heap *heap, struct nuca_steering *steering)
{
	size_t part = heap->lines * NUCA_LINE / GROWTH_DIVISOR & ~(NUCA_CHUNK_UNIT - 1);
	struct nuca_chunk **chunks =
		reallocarray(heap->chunks, heap->chunk_count + 1, sizeof(*chunks));
	struct nuca_mapping mapping;
	int status = -ENOMEM;

	if (chunks == NULL)
		return nuca_fail(ENOMEM, "no memory for an arena's tables");
	heap->chunks = chunks;
	if (part > NUCA_CHUNK_UNIT)
		status = get_memory(&heap->key, NUCA_MIN(part, MAX_CHUNK), &mapping);
	if (status < 0)
		status = get_memory(&heap->key, NUCA_CHUNK_UNIT, &mapping);
	if (status < 0)
		return status;
	status = add_chunk(heap, steering, &mapping);
	if (status < 0)
		put_memory(&heap->key, &mapping);
	return status;
}

int
nuca_heap_grow(struct nuca_heap *heap, struct nuca_steering *steering)
{
	int cancel_state = disable_cancellation(), status = grow(heap, steering);

	pthread_setcancelstate(cancel_state, NULL);
	return status;
}

unsigned
nuca_heap_seek(const struct nuca_heap *heap, uint64_t position)
{
	unsigned low = 0, high = heap->chunk_count;

	/* Nearly every position asked for is in the newest chunk. */
	if (high > 0 && heap->chunks[high - 1]->position <= position)
		low = high - 1;
	while (low < high) {
		unsigned middle = (low + high) / 2;
		const struct nuca_chunk *chunk = heap->chunks[middle];

		if (chunk->position + chunk->lines <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t
release_lines(struct nuca_chunk *chunk, uint16_t holder)
{
	size_t before = chunk->held;

	for (size_t line = 0; line < chunk->lines && chunk->held > 0; line++) {
		if (chunk->holders[line] != holder)
			continue;
		chunk->holders[line] = 0;
		chunk->held--;
		nuca_misuse_note_release(chunk, line);
	}
	return before - chunk->held;
}

void
nuca_heap_release(struct nuca_heap *heap, uint16_t holder)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < heap->chunk_count; i++) {
		struct nuca_chunk *chunk = heap->chunks[i];

		heap->returned += release_lines(chunk, holder);
		if (chunk->held > 0) {
			heap->chunks[kept++] = chunk;
			continue;
		}
		heap->lines -= chunk->lines;
		__atomic_fetch_sub(&process_bytes, chunk->mapping.bytes, __ATOMIC_RELAXED);
		nuca_directory_remove(chunk);
		nuca_misuse_remove_chunk(chunk);
		put_memory(&heap->key, &chunk->mapping);
		free(chunk);
	}
	heap->chunk_count = kept;
}
