/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps a buffer, queues its lines by slice, and hands them out. */
#include "measure/buffer.h"

#include <stdlib.h>

#include "steering/locate.h"
#include "timing/sampler.h"

/* Line numbers in address order, handed out from `next` and wrapping at the end. */
struct queue {
	uint32_t *lines; /* NULL: every line of the buffer */
	uint32_t count, next, left;
};

struct nuca_buffer {
	const struct nuca_machine *machine;
	struct nuca_mapping memory;
	uint32_t *sorted; /* where the slices' queues keep their lines */
	unsigned slices;
	struct queue whole, of_slice[NUCA_MAX_SLICES];
};

static void
fill_queues(struct nuca_buffer *buffer, const uint8_t *slice_of)
{
	uint32_t *room = buffer->sorted;

	for (uint32_t line = 0; line < buffer->whole.count; line++)
		if (slice_of[line] != NUCA_SLICE_UNKNOWN)
			buffer->of_slice[slice_of[line]].count++;
	for (unsigned slice = 0; slice < buffer->slices; slice++) {
		buffer->of_slice[slice].lines = room;
		room += buffer->of_slice[slice].count;
	}
	for (uint32_t line = 0; line < buffer->whole.count; line++)
		if (slice_of[line] != NUCA_SLICE_UNKNOWN) {
			struct queue *queue = &buffer->of_slice[slice_of[line]];

			queue->lines[queue->next++] = line;
		}
}

static int
sort_lines(struct nuca_buffer *buffer, const struct nuca_hash *hash)
{
	uint8_t *slice_of = malloc(buffer->whole.count);
	int status;

	buffer->slices = hash->slices;
	buffer->sorted = calloc(buffer->whole.count, sizeof(*buffer->sorted));
	if (slice_of == NULL || buffer->sorted == NULL) {
		free(slice_of);
		return nuca_fail(ENOMEM, "no memory to sort lines by slice");
	}
	status = nuca_locate_slices(buffer->machine, hash, buffer->memory.start,
				    buffer->whole.count, slice_of);
	if (status >= 0)
		fill_queues(buffer, slice_of);
	free(slice_of);
	return status;
}

struct nuca_buffer *
nuca_buffer_create(const struct nuca_machine *machine, const struct nuca_hash *hash, size_t bytes,
		   int node)
{
	struct nuca_buffer *buffer;
	int status;

	if (bytes < NUCA_LINE || bytes / NUCA_LINE > UINT32_MAX)
		return nuca_fail_null(EINVAL, "%zu bytes cannot be measured", bytes);
	buffer = calloc(1, sizeof(*buffer));
	if (buffer == NULL)
		return nuca_fail_null(ENOMEM, "no memory for the measurements");
	buffer->machine = machine;
	buffer->whole.count = (uint32_t)(bytes / NUCA_LINE);
	if (machine->ops->map(machine, bytes, NUCA_PAGES_ANY, node, &buffer->memory) < 0) {
		free(buffer);
		return NULL;
	}
	nuca_make_pages_differ(&buffer->memory);
	status = hash != NULL ? sort_lines(buffer, hash) : 0;
	if (status < 0) {
		nuca_buffer_free(buffer);
		errno = -status;
		return NULL;
	}
	nuca_buffer_rewind(buffer, 0);
	return buffer;
}

void
nuca_buffer_free(struct nuca_buffer *buffer)
{
	if (buffer == NULL)
		return;
	buffer->machine->ops->unmap(buffer->machine, &buffer->memory);
	free(buffer->sorted);
	free(buffer);
}

const struct nuca_mapping *
nuca_buffer_memory(const struct nuca_buffer *buffer)
{
	return &buffer->memory;
}

uint32_t
nuca_buffer_depth(const struct nuca_buffer *buffer)
{
	uint32_t depth = buffer->of_slice[0].count;

	for (unsigned slice = 1; slice < buffer->slices; slice++)
		depth = NUCA_MIN(depth, buffer->of_slice[slice].count);
	return depth;
}

static void
rewind_queue(struct queue *queue, double fraction)
{
	queue->next = (uint32_t)(fraction * queue->count);
	queue->left = queue->count;
}

void
nuca_buffer_rewind(struct nuca_buffer *buffer, double fraction)
{
	rewind_queue(&buffer->whole, fraction);
	for (unsigned slice = 0; slice < buffer->slices; slice++)
		rewind_queue(&buffer->of_slice[slice], fraction);
}

static int
take_line(const struct nuca_buffer *buffer, struct queue *queue, void **line)
{
	size_t number;

	if (queue->left == 0)
		return nuca_fail(ENOSPC, "the working set does not fit the memory set aside");
	if (queue->next >= queue->count)
		queue->next = 0;
	number = queue->lines != NULL ? queue->lines[queue->next] : queue->next;
	queue->next++;
	queue->left--;
	*line = (char *)buffer->memory.start + number * NUCA_LINE;
	return 0;
}

int
nuca_buffer_take_contiguous(struct nuca_buffer *buffer, void **lines, uint32_t count)
{
	int status = 0;

	for (uint32_t i = 0; i < count && status == 0; i++)
		status = take_line(buffer, &buffer->whole, &lines[i]);
	return status;
}

int
nuca_buffer_take(struct nuca_buffer *buffer, enum nuca_policy policy,
		 const struct nuca_share *share, size_t capacity, void **lines, uint32_t count)
{
	int status = 0;

	for (uint32_t i = 0; i < count && status == 0; i++) {
		unsigned slice = nuca_next_slice(policy, share, i, capacity);

		status = take_line(buffer, &buffer->of_slice[slice], &lines[i]);
	}
	return status;
}
