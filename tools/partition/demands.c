/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the tenants file, which says what each tenant asks of the cache. */
#include <stdlib.h>
#include <string.h>

#include <nucaslice/settings.h>

#include "partition/fields.h"

#define MAX_FIGURE 1e18
#define MAX_CURVE_REGIONS (1U << 20)

/* A misspelt "min_regions" would silently cost a tenant its guarantee. */
static void
warn_of_unknown_keys(const char *path, json_t *object, const char *const *known, unsigned count)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		unsigned match = 0;

		while (match < count && strcmp(known[match], key) != 0)
			match++;
		if (match == count)
			nuca_log(NUCA_LOG_WARNING, "%s: ignoring the unknown field \"%.40s\"", path,
				 key);
	}
}

/* A short curve stays at its last value. One made for another number of regions is rescaled. */
static int
read_curve(const json_t *entry, unsigned regions, struct nuca_demand *demand)
{
	const json_t *points = json_object_get(entry, "misses");
	size_t count = json_array_size(points);
	unsigned made_for = regions;

	if (points == NULL)
		return 0;
	if (count == 0)
		return nuca_fail(EINVAL, "\"misses\" must be a list of one or more numbers");
	for (size_t i = 0; i < count; i++) {
		const json_t *point = json_array_get(points, i);

		if (!json_is_number(point) || json_number_value(point) < 0 ||
		    json_number_value(point) > MAX_FIGURE)
			return nuca_fail(EINVAL, "misses[%zu] is not a number from 0 to %g", i,
					 MAX_FIGURE);
	}
	if (nuca_field_uint(entry, "regions", 1, MAX_CURVE_REGIONS, &made_for) < 0)
		return -EINVAL;
	demand->misses = calloc(regions + 1, sizeof(*demand->misses));
	if (demand->misses == NULL)
		return nuca_fail(ENOMEM, "no memory for its curve");
	for (size_t i = 0; i <= regions; i++)
		demand->misses[i] = json_number_value(
			json_array_get(points, NUCA_MIN(i * made_for / regions, count - 1)));
	return 0;
}

static int
read_tenant(const json_t *entry, unsigned regions, struct nuca_demand *demand)
{
	demand->low = demand->high = -1;
	if (nuca_field_uint(entry, "min_regions", 0, regions, &demand->min_regions) < 0 ||
	    nuca_field_set(entry, "cpus", NUCA_MAX_CPUS, &demand->cpus) < 0 ||
	    nuca_field_real(entry, "low", 0, 1, &demand->low) < 0 ||
	    nuca_field_real(entry, "high", 0, 1, &demand->high) < 0 ||
	    nuca_field_real(entry, "latency_target", 0, MAX_FIGURE, &demand->latency_target) < 0 ||
	    read_curve(entry, regions, demand) < 0)
		return nuca_fail(errno, "tenant '%s': %s", demand->name, nuca_last_error());
	return 0;
}

/*
 * A file whose number of ways is not this machine's describes other hardware, so this machine's
 * limits on masks and classes do not apply to it.
 */
static int
read_grid(const json_t *document, const struct nuca_grid *machine, struct nuca_grid *grid)
{
	*grid = *machine;
	if (nuca_field_uint(document, "colors", 1, NUCA_MAX_COLORS, &grid->colors) < 0 ||
	    nuca_field_uint(document, "ways", 1, NUCA_MAX_WAYS, &grid->ways) < 0)
		return -EINVAL;
	if (grid->ways != machine->ways) {
		grid->min_ways = 1;
		grid->classes = 0;
	}
	if (nuca_field_uint(document, "min_ways", 1, grid->ways, &grid->min_ways) < 0)
		return -EINVAL;
	return nuca_field_uint(document, "classes", 1, UINT16_MAX, &grid->classes);
}

/* Any file may give a part of the grid, but no two may differ. `given` collects the parts. */
static int
merge_grid(const char *path, json_t *document, json_t *given)
{
	static const char *const keys[] = {"format", "tenants",	 "colors",
					   "ways",   "min_ways", "classes"};

	warn_of_unknown_keys(path, document, keys, NUCA_COUNT(keys));
	for (const char *const *key = keys + 2; key < keys + NUCA_COUNT(keys); key++) {
		json_t *value = json_object_get(document, *key);
		const json_t *earlier = json_object_get(given, *key);

		if (value == NULL || json_is_null(value))
			continue;
		if (earlier != NULL && json_number_value(earlier) != json_number_value(value))
			return nuca_fail(EINVAL, "\"%s\" differs from that of an earlier file",
					 *key);
		if (json_object_set(given, *key, value) != 0)
			return nuca_fail(ENOMEM, "no memory for its grid");
	}
	return 0;
}

/* The tenants before `first_of_file` came from earlier files. */
static int
check_name_is_new(const struct nuca_demands *demands, unsigned first_of_file, const char *name)
{
	for (unsigned i = 0; i + 1 < demands->count; i++)
		if (strcmp(demands->tenants[i].name, name) == 0)
			return nuca_fail(
				EINVAL,
				"%s named '%s'; `nucaslice curve --name` gives a curve another",
				i < first_of_file ? "an earlier file also has a tenant"
						  : "two tenants are",
				name);
	return 0;
}

static int
add_tenants(const char *path, const json_t *document, struct nuca_demands *demands)
{
	static const char *const keys[] = {"name", "misses", "regions", "min_regions",
					   "cpus", "low",    "high",	"latency_target"};
	unsigned first = demands->count;
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(document, "tenants"), i, entry) {
		struct nuca_demand *demand = &demands->tenants[demands->count];

		if (demands->count == NUCA_MAX_TENANTS)
			return nuca_fail(EINVAL, "the files have more than %d tenants in all",
					 NUCA_MAX_TENANTS);
		demands->count++;
		if (nuca_field_name(entry, i, demand->name) < 0 ||
		    check_name_is_new(demands, first, demand->name) < 0 ||
		    read_tenant(entry, nuca_grid_regions(&demands->grid), demand) < 0)
			return nuca_set_errno(errno);
		warn_of_unknown_keys(path, entry, keys, NUCA_COUNT(keys));
	}
	return 0;
}

/* Curves are scaled to the grid, so all files are searched for that first. */
int
nuca_demands_read(struct nuca_demands *demands, char *const *paths, unsigned count,
		  const struct nuca_grid *machine)
{
	json_t *documents[NUCA_MAX_TENANTS] = {0}, *grid = json_object();
	int status = 0;

	for (unsigned i = 0; status == 0 && i < count; i++)
		if ((documents[i] = nuca_read_tenants_json(paths[i])) == NULL)
			status = nuca_set_errno(errno);
		else if (merge_grid(paths[i], documents[i], grid) < 0 ||
			 read_grid(grid, machine, &demands->grid) < 0)
			status = nuca_fail(errno, "%s: %s", paths[i], nuca_last_error());
	for (unsigned i = 0; i < count; i++) {
		if (status == 0 && add_tenants(paths[i], documents[i], demands) < 0)
			status = nuca_fail(errno, "%s: %s", paths[i], nuca_last_error());
		json_decref(documents[i]);
	}
	json_decref(grid);
	return status;
}

void
nuca_demands_clear(struct nuca_demands *demands)
{
	while (demands->count > 0)
		free(demands->tenants[--demands->count].misses);
}
