/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice apply` and `nucaslice reset`: put a plan into force, and undo it. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "partition/commands.h"
#include "partition/tenant_page.h"
#include "util/text.h"

/* A plan's tenants as they run on this machine. */
struct running_tenants {
	struct nuca_tenant *pages[NUCA_MAX_TENANTS]; /* NULL for one that is not running */
	int locks[NUCA_MAX_TENANTS];
	hwloc_bitmap_t threads[NUCA_MAX_TENANTS];
};

static void
print_path(const char *before, const struct nuca_resctrl *tree, const char *path)
{
	char full[PATH_MAX];

	snprintf(full, sizeof(full), "%s/%s", tree->root, path);
	fputs(before, stdout);
	print_shell_word(full);
	putchar('\n');
}

static int
print_write(struct nuca_resctrl *tree, const char *path, const char *text)
{
	char *lines = strdup(text);

	if (lines == NULL)
		return -ENOMEM;
	fputs("echo ", stdout);
	print_shell_word(nuca_trim(lines));
	print_path(" > ", tree, path);
	free(lines);
	return 0;
}

static int
print_mkdir(struct nuca_resctrl *tree, const char *name)
{
	print_path("mkdir ", tree, name);
	return 0;
}

static int
print_rmdir(struct nuca_resctrl *tree, const char *name)
{
	print_path("rmdir ", tree, name);
	return 0;
}

/* A dry run uses the same code as a real one, with resctrl operations that only print. */
static int
set_ways(struct partition_request *request, const struct nuca_plan *plan,
	 const hwloc_bitmap_t *threads)
{
	int status;

	if (request->dry_run) {
		request->tree.write = print_write;
		request->tree.make_group = print_mkdir;
		request->tree.remove_group = print_rmdir;
	}
	status = nuca_ways_apply(&request->tree, plan, threads);
	/* Where there is no resctrl, there are no groups of ours to replace either. */
	return status == -ENODEV && *request->no_ways != '\0' ? 0 : status;
}

static int
check_machine(const struct nuca_plan *plan, const struct partition_request *here)
{
	if (plan->colors > here->grid.colors)
		return nuca_fail(ENOSPC, "the plan has %u colours, but this machine has %u",
				 plan->colors, here->grid.colors);
	for (unsigned i = 0; *here->no_ways != '\0' && i < plan->count; i++)
		for (unsigned other = 0; other < i; other++) {
			struct nuca_rect a = plan->tenants[other].rect, b = plan->tenants[i].rect;

			if ((a.colors & b.colors) && !nuca_rect_equal(a, b))
				return nuca_fail(
					ENOTSUP,
					"only ways part tenants '%s' and '%s', but %s; plan without "
					"\"ways\" to use colours alone",
					plan->tenants[other].name, plan->tenants[i].name,
					here->no_ways);
		}
	if (plan->colors > 1 && plan->colors < here->grid.colors)
		nuca_log(NUCA_LOG_WARNING, "the plan uses only %u of this machine's %u colours",
			 plan->colors, here->grid.colors);
	if (plan->ways > 1 && plan->ways < here->grid.ways)
		nuca_log(NUCA_LOG_WARNING, "the plan uses only %u of this machine's %u ways",
			 plan->ways, here->grid.ways);
	return 0;
}

static int
add_process(const struct nuca_plan *plan, struct running_tenants *running, char *argument)
{
	char *equals = strrchr(argument, '=');
	const struct nuca_grant *tenant;
	uint64_t pid;

	if (equals == NULL)
		return cli_bad_usage("--pid: '%s' is not NAME=PID", argument);
	*equals = '\0';
	tenant = nuca_plan_find(plan, argument);
	if (tenant == NULL)
		return cli_bad_usage("--pid: the plan has no tenant '%s'", argument);
	if (nuca_parse_uint("--pid", equals + 1, 1, INT_MAX, &pid) < 0)
		return CLI_BAD_USAGE;
	return nuca_threads_of((int)pid, running->threads[tenant - plan->tenants]);
}

/*
 * Locks every tenant's page before anything changes, so that the whole plan is refused if a
 * governor holds one of them.
 */
static int
find_running(const struct partition_request *request, const struct nuca_plan *plan,
	     struct running_tenants *running)
{
	int status = 0;

	for (unsigned i = 0; i < plan->count; i++) {
		const struct nuca_grant *tenant = &plan->tenants[i];

		running->threads[i] = hwloc_bitmap_alloc();
		if (running->threads[i] == NULL)
			return nuca_fail(ENOMEM, "no memory for the tenants' threads");
		if (!nuca_tenant_runs(tenant->name, &(uint64_t){0}))
			continue;
		running->pages[i] = nuca_tenant_govern(tenant->name, &running->locks[i]);
		if (running->pages[i] == NULL)
			return nuca_set_errno(errno);
		if (CPU_COUNT(&tenant->cpus) == 0)
			nuca_tenant_threads(running->pages[i], running->threads[i]);
	}
	for (unsigned i = 0; status == 0 && i < request->pid_count; i++)
		status = add_process(plan, running, request->pids[i]);
	return status;
}

static void
release_running(struct running_tenants *running)
{
	for (unsigned i = 0; i < NUCA_MAX_TENANTS; i++) {
		if (running->pages[i] != NULL)
			close(running->locks[i]);
		nuca_tenant_close(running->pages[i]);
		hwloc_bitmap_free(running->threads[i]);
	}
}

static void
say_moved(const struct partition_request *request, const char *name, uint64_t colors)
{
	printf("# %s is running, and %s colours %s\n", name,
	       request->dry_run ? "would move to" : "moves to", nuca_format_bit_list(colors).text);
}

/* Writes to the page of a tenant that is not locked yet. False if a governor has it. */
static bool
record_colors(const struct partition_request *request, const char *name, uint64_t colors,
	      uint64_t planned)
{
	struct nuca_tenant *page;
	int lock;

	if (request->dry_run)
		return true;
	page = nuca_tenant_govern(name, &lock);
	if (page == NULL) {
		nuca_log(NUCA_LOG_WARNING, "the colours of '%s' stay as they are: %s", name,
			 nuca_last_error());
		return false;
	}
	nuca_tenant_set_colors(page, colors);
	nuca_tenant_set_planned(page, planned);
	nuca_tenant_close(page);
	close(lock);
	return true;
}

static int
enforce(struct partition_request *request, const struct nuca_plan *plan,
	const struct running_tenants *running)
{
	bool by_ways = *request->no_ways == '\0' && plan->ways > 1;
	int status = set_ways(request, by_ways ? plan : NULL, running->threads);

	if (status < 0)
		return status;
	if (*request->no_ways != '\0')
		nuca_log(NUCA_LOG_WARNING, "partitioned by colours alone: %s", request->no_ways);
	print_settings(plan, NULL);
	for (unsigned i = 0; i < plan->count; i++) {
		const struct nuca_grant *tenant = &plan->tenants[i];
		uint64_t colors = plan->colors > 1 ? tenant->rect.colors
						   : nuca_bit_run(0, request->grid.colors);

		/* A tenant that starts later is only recorded, for a governor to start from. */
		if (running->pages[i] == NULL)
			record_colors(request, tenant->name, 0, plan->colors > 1 ? colors : 0);
		else
			say_moved(request, tenant->name, colors);
		if (running->pages[i] != NULL && !request->dry_run) {
			nuca_tenant_set_colors(running->pages[i], colors);
			nuca_tenant_set_planned(running->pages[i], colors);
		}
		if (by_ways && CPU_COUNT(&tenant->cpus) == 0 &&
		    hwloc_bitmap_iszero(running->threads[i]))
			printf("# %s has no CPU or process to give its ways to: apply again once it runs\n",
			       tenant->name);
	}
	return 0;
}

static int
run_apply(int argc, char **argv)
{
	struct running_tenants running = {0};
	struct partition_request request = {0};
	struct nuca_plan plan = {0};
	int status;

	if ((status = partition_start(&request, argc, argv, "dry-run pid", 1, 1)) < 0 ||
	    (status = nuca_plan_read(request.files[0], &plan)) < 0)
		return status;
	if ((status = check_machine(&plan, &request)) < 0 ||
	    (status = find_running(&request, &plan, &running)) < 0 ||
	    (status = enforce(&request, &plan, &running)) < 0)
		partition_blame_files(&request, status);
	release_running(&running);
	return status;
}

static void
reset_colors(const char *name, void *context)
{
	const struct partition_request *request = context;
	uint64_t given;

	if (!nuca_tenant_runs(name, &given))
		record_colors(request, name, 0, 0);
	else if (given != 0 &&
		 record_colors(request, name, nuca_bit_run(0, request->grid.colors), 0))
		say_moved(request, name, nuca_bit_run(0, request->grid.colors));
}

static int
run_reset(int argc, char **argv)
{
	struct partition_request request = {0};
	int status;

	if ((status = partition_start(&request, argc, argv, "dry-run", 0, 0)) < 0 ||
	    (status = set_ways(&request, NULL, NULL)) < 0)
		return status;
	if (*request.no_ways != '\0')
		printf("# %s\n", request.no_ways);
	nuca_tenant_visit(reset_colors, &request);
	return 0;
}

#define DRY_RUN_HELP "  -n, --dry-run    print the steps as shell commands, and change nothing\n"

static const struct cli_command apply_command = {
	.name = "apply",
	.summary = "Put a plan into force",
	.arguments = "PLAN [--dry-run] [--pid NAME=PID]... [--root DIR]",
	.help = "Makes a resctrl group for each tenant's ways, in place of those of an earlier plan,\n"
		"and recolours the tenants that are running with NUCASLICE_TENANT set. A group gets\n"
		"the tenant's \"cpus\", or else its running processes. All or nothing.\n"
		"\n" DRY_RUN_HELP
		"  --pid NAME=PID   also put this process into the group of tenant NAME\n" PARTITION_ROOT_HELP,
	.run = run_apply,
};
CLI_REGISTER(apply_command)

static const struct cli_command reset_command = {
	.name = "reset",
	.summary = "Undo `apply` and `govern`",
	.arguments = "[--dry-run] [--root DIR]",
	.help = "Removes the resctrl groups that nucaslice made, and no others. Running tenants that\n"
		"it recoloured get every colour.\n"
		"\n" DRY_RUN_HELP PARTITION_ROOT_HELP,
	.run = run_reset,
};
CLI_REGISTER(reset_command)
