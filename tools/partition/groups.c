/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads resctrl, as the kernel's Documentation/filesystems/resctrl.rst describes it. */
#include "partition/groups.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "util/text.h"

static bool
init_group(struct nuca_group *group, const char *name)
{
	snprintf(group->name, sizeof(group->name), "%s", name);
	group->cpus = hwloc_bitmap_alloc();
	group->tasks = hwloc_bitmap_alloc();
	return group->cpus != NULL && group->tasks != NULL;
}

void
nuca_groups_free(struct nuca_groups *groups)
{
	if (groups == NULL)
		return;
	for (unsigned i = 0; i <= groups->count; i++) {
		struct nuca_group *group = i < groups->count ? &groups->ours[i] : &groups->others;

		free(group->schemata);
		hwloc_bitmap_free(group->cpus);
		hwloc_bitmap_free(group->tasks);
	}
	free(groups);
}

struct nuca_groups *
nuca_groups_create(void)
{
	struct nuca_groups *groups = calloc(1, sizeof(*groups));

	if (groups != NULL && init_group(&groups->others, ""))
		return groups;
	nuca_groups_free(groups);
	return nuca_fail_null(ENOMEM, "no memory for the resctrl groups");
}

struct nuca_group *
nuca_groups_find(struct nuca_groups *groups, const char *name)
{
	for (unsigned i = 0; i < groups->count; i++)
		if (strcmp(groups->ours[i].name, name) == 0)
			return &groups->ours[i];
	return NULL;
}

struct nuca_group *
nuca_groups_add(struct nuca_groups *groups, const char *name)
{
	if (groups->count == NUCA_MAX_TENANTS || !init_group(&groups->ours[groups->count++], name))
		return nuca_fail_null(ENOMEM, "no room for the resctrl group %s", name);
	return &groups->ours[groups->count - 1];
}

/* Keeps the first failure, so that a series of reads needs one check, at its end. */
struct reader {
	struct nuca_resctrl *tree;
	char *text; /* of the last file */
	int status;
};

/*
 * The text lasts until the next call. Files differ between kernels and resources, so one that is
 * absent reads as empty. So does every file after a failure.
 */
static char *
read_file(struct reader *reader, const char *folder, const char *file)
{
	static char empty[] = "";
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s%s", folder, *folder ? "/" : "", file);
	free(reader->text);
	reader->text = reader->status == 0 ? reader->tree->read(reader->tree, path) : NULL;
	if (reader->status == 0 && reader->text == NULL && errno != ENOENT)
		reader->status =
			nuca_fail(errno, "%s/%s: %s", reader->tree->root, path, strerror(errno));
	return reader->text != NULL ? reader->text : empty;
}

/* The sub-folders, one a line, for the caller to free(). NULL after a failure. */
static char *
read_folder(struct reader *reader, const char *path)
{
	char *names = reader->status == 0 ? reader->tree->list(reader->tree, path) : NULL;

	if (reader->status == 0 && names == NULL)
		reader->status =
			nuca_fail(errno, "%s/%s: %s", reader->tree->root, path, strerror(errno));
	return names;
}

/* Gives `value` if there is no such file. */
static uint64_t
read_number(struct reader *reader, const char *folder, const char *file, bool hex, uint64_t value)
{
	char *text = read_file(reader, folder, file), what[PATH_MAX];

	snprintf(what, sizeof(what), "%s/%s/%s", reader->tree->root, folder, file);
	if (*text != '\0')
		reader->status =
			hex ? nuca_parse_hex(what, nuca_trim(text), &value)
			    : nuca_parse_uint(what, nuca_trim(text), 0, UINT16_MAX, &value);
	return value;
}

/* Adds numbers and ranges, between commas or on lines, to `set`. */
static void
add_ranges(hwloc_bitmap_t set, char *text)
{
	for (char *item; (item = strsep(&text, ",\n")) != NULL;) {
		unsigned first, last;
		int numbers = sscanf(item, "%7u-%7u", &first, &last);

		if (numbers > 0)
			hwloc_bitmap_set_range(set, first, (int)(numbers == 2 ? last : first));
	}
}

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static void
read_group(struct reader *reader, const char *name, struct nuca_groups *groups)
{
	struct nuca_group *group = &groups->others;

	if (starts_with(name, NUCA_TENANT_GROUP) || starts_with(name, NUCA_MASK_GROUP)) {
		group = nuca_groups_add(groups, name);
		if (group == NULL ||
		    (group->schemata = strdup(read_file(reader, name, "schemata"))) == NULL) {
			reader->status =
				nuca_fail(ENOMEM, "no room for the resctrl group %s", name);
			return;
		}
	} else {
		const char *mode = read_file(reader, name, "mode");

		/* A pseudo-locked group has given its class back, and has no members to read. */
		groups->other_classes += !starts_with(mode, "pseudo-locked");
		if (starts_with(mode, "pseudo-"))
			return;
	}
	add_ranges(group->cpus, read_file(reader, name, "cpus_list"));
	add_ranges(group->tasks, read_file(reader, name, "tasks"));
}

static void
read_groups(struct reader *reader, struct nuca_groups *groups)
{
	char *names = read_folder(reader, ""), *rest = names;

	for (char *name; (name = strsep(&rest, "\n")) != NULL;)
		if (*name != '\0' && strcmp(name, "info") != 0 && strcmp(name, "mon_groups") != 0 &&
		    strcmp(name, "mon_data") != 0)
			read_group(reader, name, groups);
	free(names);
}

/* The default group's schemata name the resources and the caches: "    L3:0=7ff;1=7ff". */
static void
read_caches(struct reader *reader, struct nuca_ways *ways)
{
	char *rest = read_file(reader, "", "schemata"), *line, *entry;

	while (ways->cache_count == 0 && (line = strsep(&rest, "\n")) != NULL) {
		const char *resource = nuca_trim(strsep(&line, ":"));

		ways->code_and_data = strcmp(resource, "L3DATA") == 0;
		if (!ways->code_and_data && strcmp(resource, "L3") != 0)
			continue;
		while (ways->cache_count < NUCA_MAX_CACHES && (entry = strsep(&line, ";")) != NULL)
			ways->cache_count +=
				sscanf(entry, "%9u=", &ways->caches[ways->cache_count]) == 1;
	}
	if (ways->cache_count == 0 && reader->status == 0)
		reader->status = nuca_fail(ENODEV, "no resctrl with L3 allocation is mounted at %s",
					   reader->tree->root);
}

/*
 * bit_usage has a letter for each way, highest first: "0=XXSSSEE0;1=...". Shareable (S) and unused
 * (0) ways are free. Devices write to H and X ways, which include those of io_alloc. The rest
 * belong to exclusive or pseudo-locked groups.
 */
static uint64_t
read_usable_ways(struct reader *reader, const char *folder, uint64_t open)
{
	uint64_t devices = read_number(reader, folder, "shareable_bits", true, 0);
	const char *letters = read_file(reader, folder, "bit_usage");

	while ((letters = strchr(letters, '=')) != NULL) {
		size_t count = strcspn(++letters, ";\n");

		for (size_t bit = 0; bit < count && bit < 64; bit++) {
			char letter = letters[count - 1 - bit];

			devices |= (uint64_t)(strchr("HX", letter) != NULL) << bit;
			open &= ~((uint64_t)(strchr("HXS0", letter) == NULL) << bit);
		}
	}
	/*
	 * Where devices may write to every way, there is nothing to keep clear of. That is always
	 * so with Arm's MPAM, and with AMD's io_alloc until its mask is narrowed.
	 */
	return (open & ~devices) != 0 ? open & ~devices : open;
}

/* The kernel offers only as many classes of service as the resource that has fewest. */
static unsigned
read_classes(struct reader *reader)
{
	char *names = read_folder(reader, "info"), *rest = names, folder[NAME_MAX + 8];
	uint64_t fewest = UINT16_MAX, classes;

	for (char *name; (name = strsep(&rest, "\n")) != NULL;) {
		snprintf(folder, sizeof(folder), "info/%s", name);
		classes = read_number(reader, folder, "num_closids", false, fewest);
		fewest = NUCA_MIN(fewest, classes);
	}
	free(names);
	return (unsigned)fewest;
}

static void
find_longest_run(uint64_t usable, struct nuca_ways *ways)
{
	for (unsigned bit = 0, run = 0; bit < 64; bit++) {
		run = usable >> bit & 1 ? run + 1 : 0;
		if (run > ways->count) {
			ways->count = run;
			ways->first = bit + 1 - run;
		}
	}
}

static void
read_ways(struct reader *reader, unsigned other_classes, struct nuca_ways *ways)
{
	uint64_t mask, min_ways;
	const char *folder;
	unsigned taken;

	*ways = (struct nuca_ways){0};
	read_caches(reader, ways);
	folder = ways->code_and_data ? "info/L3DATA" : "info/L3";
	mask = read_number(reader, folder, "cbm_mask", true, 0);
	ways->all = nuca_bit_count(mask);
	find_longest_run(read_usable_ways(reader, folder, mask), ways);
	/* AMD takes an empty mask, which is of no use to a tenant. */
	min_ways = read_number(reader, folder, "min_cbm_bits", false, 1);
	ways->min_ways = (unsigned)NUCA_MAX(min_ways, 1);
	/* The default group has a class, and AMD's io_alloc keeps one for what devices write. */
	taken = other_classes + 1 + starts_with(read_file(reader, folder, "io_alloc"), "enabled");
	ways->classes = read_classes(reader);
	ways->classes -= NUCA_MIN(ways->classes, taken);
}

struct nuca_groups *
nuca_groups_read(struct nuca_resctrl *tree, struct nuca_ways *ways)
{
	struct nuca_groups *groups = nuca_groups_create();
	struct reader reader = {.tree = tree};

	if (groups == NULL)
		return NULL;
	read_groups(&reader, groups);
	if (ways != NULL)
		read_ways(&reader, groups->other_classes, ways);
	free(reader.text);
	if (reader.status == 0)
		return groups;
	nuca_groups_free(groups);
	errno = -reader.status;
	return NULL;
}

int
nuca_resctrl_lock(struct nuca_resctrl *tree, int operation)
{
	int status = tree->lock(tree, operation);

	if (status == -ENOENT)
		return nuca_fail(ENODEV, "no resctrl is mounted at %s", tree->root);
	if (status == -EWOULDBLOCK)
		return nuca_fail(EBUSY, "%s: another program holds the lock", tree->root);
	return status < 0 ? nuca_fail(-status, "%s: %s", tree->root, strerror(-status)) : 0;
}

int
nuca_ways_query(struct nuca_resctrl *tree, struct nuca_ways *ways)
{
	int status = nuca_resctrl_lock(tree, LOCK_SH);
	struct nuca_groups *groups;

	if (status < 0)
		return status;
	groups = nuca_groups_read(tree, ways);
	status = groups != NULL ? 0 : -errno;
	nuca_groups_free(groups);
	tree->lock(tree, LOCK_UN);
	return status;
}
