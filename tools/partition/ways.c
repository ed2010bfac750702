/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Changes resctrl. One routine takes the tree from the groups that it has to those that it should
 * have; rolling back is the same routine, aimed at the groups that it had.
 */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "partition/groups.h"
#include "util/text.h"

#define SCHEMATA_MAX (2 * (NUCA_MAX_CACHES * 28 + 16))

struct change {
	struct nuca_resctrl *tree;
	bool undoing; /* a rollback, which carries on after a failure */
	bool began;   /* some step has succeeded */
	int status;
};

static bool
may_go_on(const struct change *change)
{
	return change->status == 0 || change->undoing;
}

/* The kernel says only EINVAL, and keeps its reason in last_cmd_status until the next command. */
static void
note_result(struct change *change, int status, const char *action, const char *path)
{
	struct nuca_resctrl *tree = change->tree;
	char *text = status < 0 ? tree->read(tree, "info/last_cmd_status") : NULL;
	const char *reason = text != NULL ? nuca_trim(text) : "ok";
	bool from_kernel = strcmp(reason, "ok") != 0 && status != -EACCES;

	change->began |= status == 0;
	if (status < 0)
		change->status = nuca_fail(-status, "cannot %s %s/%s: %s", action, tree->root, path,
					   from_kernel ? reason : strerror(-status));
	free(text);
}

static void
write_file(struct change *change, const char *group, const char *file, const char *text)
{
	char path[PATH_MAX];
	int status;

	if (!may_go_on(change))
		return;
	snprintf(path, sizeof(path), "%s%s%s", group, *group ? "/" : "", file);
	status = change->tree->write(change->tree, path, text);
	/* ESRCH means that a thread has ended since it was listed, which is no fault. */
	note_result(change, status == -ESRCH ? 0 : status, "write", path);
}

/* Moves one thread with each write, because older kernels take no more. */
static void
move_tasks(struct change *change, const char *group, hwloc_const_bitmap_t tasks,
	   const struct nuca_group *skip)
{
	for (int task = -1; (task = hwloc_bitmap_next(tasks, task)) >= 0;) {
		char line[16];

		snprintf(line, sizeof(line), "%d\n", task);
		if (skip == NULL || !hwloc_bitmap_isset(skip->tasks, (unsigned)task))
			write_file(change, group, "tasks", line);
	}
}

static void
set_up_group(struct change *change, const struct nuca_group *now, const struct nuca_group *wanted)
{
	if (now == NULL && may_go_on(change))
		note_result(change, change->tree->make_group(change->tree, wanted->name), "make",
			    wanted->name);
	write_file(change, wanted->name, "schemata", wanted->schemata);
	if (now != NULL ? !hwloc_bitmap_isequal(now->cpus, wanted->cpus)
			: !hwloc_bitmap_iszero(wanted->cpus)) {
		char cpus[NUCA_MAX_TENANTS * 32];

		hwloc_bitmap_list_snprintf(cpus, sizeof(cpus), wanted->cpus);
		nuca_append(cpus, sizeof(cpus), "\n");
		write_file(change, wanted->name, "cpus_list", cpus);
	}
	move_tasks(change, wanted->name, wanted->tasks, now);
}

/* Old groups go first, because the new ones may need their classes. */
static void
converge(struct change *change, struct nuca_groups *now, struct nuca_groups *wanted)
{
	for (const struct nuca_group *group = now->ours; group < now->ours + now->count; group++) {
		const struct nuca_group *kept = nuca_groups_find(wanted, group->name);

		if (kept == NULL && may_go_on(change))
			note_result(change, change->tree->remove_group(change->tree, group->name),
				    "remove", group->name);
		else if (kept != NULL && change->undoing)
			move_tasks(change, "", group->tasks, kept);
	}
	for (unsigned i = 0; i < wanted->count; i++)
		set_up_group(change, nuca_groups_find(now, wanted->ours[i].name), &wanted->ours[i]);
}

static void
roll_back(struct nuca_resctrl *tree, struct nuca_groups *before, int status)
{
	struct change undo = {.tree = tree, .undoing = true};
	struct nuca_groups *now;
	char cause[512];

	snprintf(cause, sizeof(cause), "%s", nuca_last_error());
	now = nuca_groups_read(tree, NULL);
	if (now != NULL)
		converge(&undo, now, before);
	if (now == NULL || undo.status < 0)
		nuca_fail(-status, "%s; rolling back failed too (%s), so run `nucaslice reset`",
			  cause, nuca_last_error());
	else
		nuca_fail(-status, "%s; nothing was changed", cause);
	nuca_groups_free(now);
}

/* Signals are blocked meanwhile, so that Ctrl-C cannot leave half a plan applied. */
static int
commit(struct nuca_resctrl *tree, struct nuca_groups *before, struct nuca_groups *wanted)
{
	struct change change = {.tree = tree};
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	converge(&change, before, wanted);
	if (change.status < 0 && change.began)
		roll_back(tree, before, change.status);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return change.status;
}

static int
check_fit(const struct nuca_plan *plan, const struct nuca_ways *ways)
{
	if (nuca_plan_check(plan) < 0)
		return -EINVAL;
	if (plan->ways > ways->count)
		return nuca_fail(
			ENOSPC,
			"the plan has %u ways, but the cache has %u in a row, of its %u, that "
			"are clear of shareable_bits, io_alloc and exclusive groups",
			plan->ways, ways->count, ways->all);
	for (unsigned i = 0; i < plan->count; i++)
		if (nuca_bit_count(plan->tenants[i].rect.ways) < ways->min_ways)
			return nuca_fail(
				EINVAL, "tenant '%s' has fewer ways than min_cbm_bits, which is %u",
				plan->tenants[i].name, ways->min_ways);
	if (nuca_plan_classes(plan) > ways->classes)
		return nuca_fail(
			ENOSPC,
			"the plan has %u different way masks, but only %u classes of service are free",
			nuca_plan_classes(plan), ways->classes);
	return 0;
}

static char *
format_schemata(const struct nuca_ways *ways, uint64_t plan_ways)
{
	static const char *const resources[] = {"L3", "L3CODE", "L3DATA"};
	char text[SCHEMATA_MAX] = "";

	for (unsigned line = ways->code_and_data; line <= 2U * ways->code_and_data; line++) {
		nuca_append(text, sizeof(text), "%s", resources[line]);
		for (unsigned i = 0; i < ways->cache_count; i++)
			nuca_append(text, sizeof(text), "%c%u=%llx", i == 0 ? ':' : ';',
				    ways->caches[i], (unsigned long long)plan_ways << ways->first);
		nuca_append(text, sizeof(text), "\n");
	}
	return strdup(text);
}

/*
 * Each tenant has a group of its own if there are enough classes, so that its threads stay in the
 * group from plan to plan. Otherwise tenants with the same ways share one.
 */
static struct nuca_group *
group_for(struct nuca_groups *wanted, const struct nuca_plan *plan, const struct nuca_grant *tenant,
	  const struct nuca_ways *ways)
{
	struct nuca_group *group;
	char name[sizeof(group->name)];

	if (plan->count <= ways->classes)
		snprintf(name, sizeof(name), NUCA_TENANT_GROUP "%s", tenant->name);
	else
		snprintf(name, sizeof(name), NUCA_MASK_GROUP "%s",
			 nuca_format_bit_list(tenant->rect.ways).text);
	group = nuca_groups_find(wanted, name);
	if (group != NULL || (group = nuca_groups_add(wanted, name)) == NULL)
		return group;
	group->schemata = format_schemata(ways, tenant->rect.ways);
	return group->schemata != NULL ? group : nuca_fail_null(ENOMEM, "no memory for a mask");
}

/* A CPU or a thread is in one group only. Taking it from somebody else's would change theirs. */
static int
add_member(struct nuca_groups *wanted, const struct nuca_groups *now, struct nuca_group *group,
	   bool is_cpu, unsigned member)
{
	const char *kind = is_cpu ? "CPU" : "thread";

	if (hwloc_bitmap_isset(is_cpu ? now->others.cpus : now->others.tasks, member))
		return nuca_fail(EBUSY, "%s %u is in a resctrl group that nucaslice did not make",
				 kind, member);
	for (const struct nuca_group *other = wanted->ours; other < wanted->ours + wanted->count;
	     other++) {
		if (!hwloc_bitmap_isset(is_cpu ? other->cpus : other->tasks, member))
			continue;
		if (strcmp(other->schemata, group->schemata) == 0)
			return 0;
		return nuca_fail(EINVAL, "%s %u also belongs to %s, which has other ways", kind,
				 member, other->name);
	}
	if (hwloc_bitmap_set(is_cpu ? group->cpus : group->tasks, member) != 0)
		return nuca_fail(ENOMEM, "no memory for its members");
	return 0;
}

static int
plan_groups(const struct nuca_groups *now, const struct nuca_ways *ways,
	    const struct nuca_plan *plan, const hwloc_bitmap_t *tasks, struct nuca_groups *wanted)
{
	int status = check_fit(plan, ways);

	for (unsigned i = 0; status == 0 && i < plan->count; i++) {
		const struct nuca_grant *tenant = &plan->tenants[i];
		struct nuca_group *group = group_for(wanted, plan, tenant, ways);
		hwloc_const_bitmap_t own = tasks != NULL ? tasks[i] : NULL;

		if (group == NULL)
			return nuca_set_errno(errno);
		for (unsigned cpu = 0; status == 0 && cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &tenant->cpus))
				status = add_member(wanted, now, group, true, cpu);
		for (int task = -1;
		     status == 0 && own && (task = hwloc_bitmap_next(own, task)) >= 0;)
			status = add_member(wanted, now, group, false, (unsigned)task);
		if (status < 0)
			nuca_fail(-status, "tenant '%s': %s", tenant->name, nuca_last_error());
	}
	return status;
}

int
nuca_ways_apply(struct nuca_resctrl *tree, const struct nuca_plan *plan,
		const hwloc_bitmap_t *tasks)
{
	int status = nuca_resctrl_lock(tree, LOCK_EX);
	struct nuca_groups *now, *wanted;
	struct nuca_ways ways;

	if (status < 0)
		return status;
	now = nuca_groups_read(tree, &ways);
	wanted = now != NULL ? nuca_groups_create() : NULL;
	if (wanted == NULL)
		status = -errno;
	else if (plan == NULL || plan->ways == 1 ||
		 (status = plan_groups(now, &ways, plan, tasks, wanted)) == 0)
		status = commit(tree, now, wanted);
	nuca_groups_free(now);
	nuca_groups_free(wanted);
	tree->lock(tree, LOCK_UN);
	return status < 0 ? nuca_set_errno(-status) : 0;
}
