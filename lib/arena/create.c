/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, describes and destroys arenas. */
#include "arena/internal.h"

#include <stdio.h>
#include <stdlib.h>

#include "arena/misuse.h"
#include "arena/state.h"
#include "util/text.h"

_Static_assert((int)NUCA_ARENA_PAGES_HUGE == NUCA_PAGES_HUGE &&
		       (int)NUCA_ARENA_PAGES_TRANSPARENT == NUCA_PAGES_TRANSPARENT &&
		       (int)NUCA_ARENA_PAGES_PLAIN == NUCA_PAGES_PLAIN,
	       "the public and the internal page kinds have the same values");

/* A hash of `data` that is never 0. */
static uint64_t
fingerprint(uint64_t state, const void *data, size_t bytes)
{
	for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)data + done, NUCA_MIN(bytes - done, sizeof(word)));
		state ^= word;
		state = nuca_random(&state);
	}
	return state | 1;
}

static uint64_t
hash_fingerprint(const struct nuca_arena *arena)
{
	const struct nuca_hash *hash;
	uint64_t state;

	if (!nuca_steering_active(arena->steering))
		return 0;
	hash = &arena->steering->profile->hash;
	if (hash->patterns != NULL)
		return (uintptr_t)hash->patterns;
	state = fingerprint(hash->top_bit << 8 | hash->slices, hash->masks,
			    hash->mask_count * sizeof(hash->masks[0]));
	return fingerprint(state, hash->table, (size_t)1 << hash->mask_count);
}

/* Arenas divide the slices among them if they have the same machine, profile and policy. */
static uint64_t
pairing_group_of(const struct nuca_steering *steering, uint64_t hash)
{
	uint64_t group =
		fingerprint(hash + steering->policy, &steering->machine, sizeof(steering->machine));

	for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++)
		if (steering->profile->latency[cpu] != NULL)
			group = fingerprint(group + cpu, steering->profile->latency[cpu],
					    steering->slices * sizeof(float));
	return group;
}

/* Whether a line's slice or colour changes when the kernel gives its page another frame. */
static bool
depends_on_pages(const struct nuca_arena *arena)
{
	const struct nuca_steering *steering = arena->steering;
	uint64_t bits = (uint64_t)(nuca_color_count(steering->coloring) - 1)
			<< steering->coloring.shift;

	if (nuca_steering_active(steering))
		bits |= nuca_hash_bits(&steering->profile->hash);
	return steering->by_patterns || bits >= steering->machine->info.page_size;
}

static int
join(struct nuca_arena *arena, const struct nuca_arena_conf *conf)
{
	const struct nuca_steering *steering = arena->steering;
	const struct nuca_machine_info *info = &steering->machine->info;
	struct nuca_heap_key key = {
		.machine = steering->machine,
		.node = info->node_count > 1 ? info->cpus[arena->entry.cpu].node : -1,
		.coloring = steering->coloring,
		.hash = hash_fingerprint(arena),
	};

	key.confined = key.hash == 0 && (steering->confined || arena->tenant != NULL);
	if (conf->memory.get != NULL)
		key.memory = conf->memory;
	else
		key.pages = (enum nuca_pages)conf->pages;
	if (nuca_steering_active(arena->steering)) {
		arena->entry.group = pairing_group_of(steering, key.hash);
		memcpy(arena->entry.row, steering->rows, steering->slices * sizeof(float));
	}
	return nuca_registry_join(arena, &key, depends_on_pages(arena));
}

/*
 * The size, in lines, up to which the profile shows that steering wins. The expected size is only a
 * hint, so `auto` must notice when the arena outgrows this.
 */
static size_t
steering_limit(const struct nuca_steering *steering, size_t expected_bytes)
{
	size_t limit = expected_bytes;

	for (unsigned i = 0; steering->profile != NULL && i < steering->profile->window_count;
	     i++) {
		const struct nuca_window *window = &steering->profile->windows[i];

		if (window->policy == steering->policy && window->min_bytes <= expected_bytes)
			limit = NUCA_MAX(limit, window->max_bytes);
	}
	return limit / NUCA_LINE;
}

static void
set_limits(struct nuca_arena *arena, const struct nuca_arena_conf *conf)
{
	arena->capacity = NUCA_MAX(arena->steering->slice_capacity / NUCA_LINE, 1);
	arena->max_lines = (conf->max_bytes != 0 ? conf->max_bytes : SIZE_MAX) / NUCA_LINE;
	arena->steer_lines =
		arena->automatic ? steering_limit(arena->steering, conf->expected_bytes) : SIZE_MAX;
}

static int
make_size_classes(struct nuca_arena *arena)
{
	for (unsigned i = 0; i < NUCA_COUNT(arena->classes); i++) {
		struct nuca_size_class *size_class = &arena->classes[i];

		size_class->lines = i + 1;
		size_class->bin_count = 1;
		size_class->bins = calloc(arena->steering->slices + 1, sizeof(*size_class->bins));
		size_class->cursors =
			calloc(nuca_cursor_count(arena, size_class), sizeof(*size_class->cursors));
		if (size_class->bins == NULL || size_class->cursors == NULL)
			return nuca_fail(ENOMEM, "no memory for an arena");
	}
	return 0;
}

static int
open_tenant_and_follower(struct nuca_arena *arena, const struct nuca_settings *settings)
{
	if (settings->tenant[0] != '\0') {
		arena->tenant = nuca_tenant_open(settings->tenant);
		if (arena->tenant == NULL)
			return -errno;
	}
	if (settings->follow_ms == 0 || !nuca_steering_active(arena->steering))
		return 0;
	arena->follow_period_ns = settings->follow_ms * UINT64_C(1000000);
	return nuca_arena_start_following(arena);
}

/* Maps memory now, so that a kind of page that is unavailable fails creation and not allocation. */
static int
take_first_memory(struct nuca_arena *arena)
{
	int status = 0;

	pthread_mutex_lock(&arena->heap->lock);
	if (arena->heap->chunk_count == 0)
		status = nuca_heap_grow(arena->heap, arena->steering);
	pthread_mutex_unlock(&arena->heap->lock);
	return status;
}

static int
build(struct nuca_arena *arena, const struct nuca_steering_conf *steering_conf,
      const struct nuca_arena_conf *conf)
{
	int status;

	arena->steering = nuca_steering_open(steering_conf);
	if (arena->steering == NULL)
		return -errno;
	arena->checked = nuca_misuse_checks_enabled();
	arena->automatic = steering_conf->settings->policy == NUCA_POLICY_AUTO;
	set_limits(arena, conf);
	status = make_size_classes(arena);
	if (status == 0)
		status = open_tenant_and_follower(arena, steering_conf->settings);
	if (status == 0)
		status = join(arena, conf);
	if (status != 0)
		return status;
	nuca_set_first_target(arena);
	return take_first_memory(arena);
}

static int
choose_cpu(const struct nuca_machine *machine, const struct nuca_arena_conf *conf)
{
	int cpu = conf->cpu != NULL ? *conf->cpu : machine->ops->current_cpu(machine);

	if (cpu < 0 || cpu >= NUCA_MAX_CPUS || !machine->info.cpus[cpu].online)
		return nuca_fail(EINVAL, "an arena for CPU %d: there is no such CPU online", cpu);
	return cpu;
}

static struct nuca_arena *
create(const struct nuca_machine *machine, const struct nuca_arena_conf *conf, bool fresh)
{
	int cpu = choose_cpu(machine, conf), status;
	struct nuca_steering_conf steering_conf = {.settings = conf->settings,
						   .machine = machine,
						   .cpus = &cpu,
						   .cpu_count = 1,
						   .working_set = conf->expected_bytes,
						   .fresh = fresh};
	struct nuca_arena *arena;

	if (cpu < 0)
		return NULL;
	arena = aligned_alloc(alignof(struct nuca_arena), sizeof(*arena));
	if (arena == NULL)
		return nuca_fail_null(ENOMEM, "no memory for an arena");
	memset(arena, 0, sizeof(*arena));
	arena->entry.cpu = cpu;
	status = build(arena, &steering_conf, conf);
	if (status == 0)
		return arena;
	nuca_arena_destroy(arena);
	nuca_set_errno(-status);
	return NULL;
}

int
nuca_arena_conf_from_env(struct nuca_arena_conf *conf, struct nuca_settings *settings)
{
	const char *size = getenv(NUCA_WORKING_SET);

	conf->settings = settings;
	if (nuca_settings_from_env(settings) < 0)
		return -EINVAL;
	if (conf->expected_bytes != 0 || size == NULL || size[strspn(size, " \t\r\n")] == '\0')
		return 0;
	return nuca_parse_size(NUCA_WORKING_SET, size, 0, SIZE_MAX / 2, &conf->expected_bytes);
}

static struct nuca_arena *
create_with_defaults(const struct nuca_machine *machine, const struct nuca_arena_conf *conf,
		     bool fresh)
{
	struct nuca_arena_conf full = conf != NULL ? *conf : (struct nuca_arena_conf){0};
	struct nuca_settings settings;

	if (machine == NULL)
		return NULL;
	if ((unsigned)full.pages > NUCA_ARENA_PAGES_PLAIN)
		return nuca_fail_null(EINVAL, "an arena's `pages` is out of range");
	if (full.settings == NULL && nuca_arena_conf_from_env(&full, &settings) < 0)
		return NULL;
	return create(machine, &full, fresh);
}

struct nuca_arena *
nuca_arena_create(const struct nuca_arena_conf *conf)
{
	return create_with_defaults(nuca_machine_host(), conf, false);
}

struct nuca_arena *
nuca_arena_create_fresh(const struct nuca_arena_conf *conf)
{
	return create_with_defaults(nuca_machine_host(), conf, true);
}

struct nuca_arena *
nuca_arena_create_on(const struct nuca_machine *machine, const struct nuca_arena_conf *conf)
{
	return create_with_defaults(machine, conf, false);
}

void
nuca_arena_destroy(struct nuca_arena *arena)
{
	if (arena == NULL)
		return;
	if (arena->heap != NULL)
		nuca_registry_leave(arena);
	nuca_follower_free(arena->follower);
	if (arena->tenant != NULL)
		nuca_tenant_close(arena->tenant);
	if (arena->steering != NULL)
		nuca_steering_close(arena->steering);
	for (size_t i = 0; i < NUCA_COUNT(arena->classes); i++) {
		free(arena->classes[i].bins);
		free(arena->classes[i].cursors);
	}
	free(arena);
}

void
nuca_arena_describe(struct nuca_arena *arena, struct nuca_arena_info *info)
{
	const struct nuca_steering *steering = arena->steering;
	struct nuca_share share;

	*info = (struct nuca_arena_info){
		.policy = steering->policy,
		.cpu = NUCA_READ_ONCE(arena->entry.cpu),
		.color_count = nuca_color_count(steering->coloring),
		.colors = nuca_arena_colors(arena),
	};
	if (!nuca_steering_active(steering))
		snprintf(info->reason, sizeof(info->reason), "%s", steering->reason);
	nuca_registry_read_share(arena, &share, NULL);
	info->slice_count = nuca_steering_active(arena->steering) ? share.count : 0;
	memcpy(info->slices, share.order, info->slice_count);
	pthread_mutex_lock(&arena->heap->lock);
	info->held_bytes = nuca_held_lines(arena) * NUCA_LINE;
	info->unsteered_bytes = arena->target.unsteered * NUCA_LINE;
	info->mapped_bytes = arena->heap->lines * NUCA_LINE;
	info->pairings = arena->target.pairings;
	pthread_mutex_unlock(&arena->heap->lock);
}
