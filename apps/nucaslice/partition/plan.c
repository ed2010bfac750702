/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice plan`: divides the cache among tenants, and prints or saves the plan. */
#include <stdio.h>

#include "io/files.h"
#include "partition/commands.h"

/* A plan may be meant for another machine, so a mismatch is an error only when it is applied. */
static void
warn_about_machine(const struct nuca_plan *plan, const struct partition_request *here)
{
	if (*here->no_ways != '\0' && plan->ways == 1)
		nuca_log(NUCA_LOG_WARNING, "planned by colours alone: %s", here->no_ways);
	else if (plan->colors > here->grid.colors || plan->ways > here->grid.ways)
		nuca_log(
			NUCA_LOG_WARNING,
			"this plan is for another machine: this one has %u colours by %u way%s%s%s",
			here->grid.colors, here->grid.ways, here->grid.ways > 1 ? "s" : "",
			*here->no_ways != '\0' ? ", as " : "", here->no_ways);
}

static void
print_plan(const struct nuca_plan *plan, const struct nuca_demands *demands,
	   const struct nuca_plan *old)
{
	unsigned recolored = 0;
	bool grouped = false;

	for (unsigned i = 0; i < plan->count; i++) {
		const struct nuca_grant *before = nuca_plan_find(old, plan->tenants[i].name);

		recolored += before != NULL && before->rect.colors != plan->tenants[i].rect.colors;
		grouped |= nuca_plan_group(plan, i) != 0;
	}
	print_picture(plan);
	putchar('\n');
	print_settings(plan, demands);
	printf("\nPredicted misses: %.4g, against %.4g for an equal split.\n",
	       nuca_plan_misses(plan, demands), nuca_equal_split_misses(demands));
	if (old != NULL)
		printf("Tenants that change colours: %u of %u.\n", recolored, plan->count);
	if (grouped)
		puts("The tenants of a group (g) share a rectangle; \"min_regions\" keeps one apart.");
}

static int
publish(const struct partition_request *request, const struct nuca_plan *plan,
	const struct nuca_demands *demands, const struct nuca_plan *old)
{
	json_t *document = nuca_plan_to_json(plan);
	int status = 0;

	if (json_object_update_new(document,
				   json_pack("{sf sf}", "predicted_misses",
					     nuca_plan_misses(plan, demands), "equal_split_misses",
					     nuca_equal_split_misses(demands))) != 0)
		status = nuca_fail(ENOMEM, "no memory for the plan");
	if (status == 0 && request->output != NULL)
		status = nuca_write_json(request->output, document);
	if (status == 0 && cli_wants_json())
		return cli_print_json(document);
	if (status == 0)
		print_plan(plan, demands, old);
	json_decref(document);
	return status;
}

static int
run_plan(int argc, char **argv)
{
	struct partition_request request = {0};
	struct nuca_plan plan = {0}, earlier = {0}, *old = NULL;
	struct nuca_demands demands = {0};
	int status = partition_start(&request, argc, argv, "from output json", 1, NUCA_MAX_TENANTS);

	if (status == 0)
		status = nuca_demands_read(&demands, request.files, request.file_count,
					   &request.grid);
	if (status == 0 && request.from != NULL)
		status = nuca_plan_read(request.from, old = &earlier);
	if (status == 0 && (status = nuca_plan_make(&demands, old, &plan)) < 0)
		partition_blame_files(&request, status);
	if (status == 0) {
		warn_about_machine(&plan, &request);
		status = publish(&request, &plan, &demands, old);
	}
	nuca_demands_clear(&demands);
	return status;
}

static const struct cli_command plan_command = {
	.name = "plan",
	.summary = "Divide the cache among tenants, by colours and ways",
	.arguments = "TENANTS.json... [--from OLD_PLAN] [-o PLAN] [--json] [--root DIR]",
	.help = "Gives each tenant a rectangle of colours by ways, and prints the grid and each\n"
		"tenant's settings. It changes nothing: see `nucaslice apply`. TENANTS.json is\n"
		"\n"
		"  {\"colors\": 16, \"ways\": 16, \"tenants\": [{\"name\": \"fw\", \"misses\": [1, 0.4, 0.1]}]}\n"
		"\n"
		"where misses[r] is the miss rate with r regions, as `nucaslice curve` gives it.\n"
		"\"colors\" and \"ways\" default to this machine's. A tenant with \"min_regions\" gets\n"
		"at least that many, to itself. A file may also hold one tenant alone, so the output\n"
		"of `nucaslice curve` will do. The tenants of several files are joined.\n"
		"\n"
		"  --from OLD_PLAN  recolour as little as possible from this plan\n"
		"  -o, --output F   save the plan as JSON\n"
		"  --json           print it as JSON\n" PARTITION_ROOT_HELP,
	.run = run_plan,
};
CLI_REGISTER(plan_command)
