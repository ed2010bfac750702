/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice govern`: carries the tenants' miss rates to the governor, and its decisions back. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "partition/commands.h"
#include "partition/governor.h"
#include "partition/tenant_page.h"
#include "util/text.h"

struct tenant_state {
	struct nuca_tenant *page;
	int lock;
	struct nuca_thread_counters *counters; /* NULL where there are none */
	bool reports; /* it gives its own miss rate, which replaces that of the counters */
	bool running, has_run;
};

struct session {
	struct partition_request request;
	struct nuca_demands demands;
	struct nuca_governor governor;
	struct nuca_plan plan; /* what is in force */
	struct tenant_state tenants[NUCA_MAX_TENANTS];
	hwloc_bitmap_t threads[NUCA_MAX_TENANTS];
	uint64_t others_colors; /* of the running tenants that the files do not name */
	bool ways_due;		/* resctrl lags behind the ways or the threads */
	bool ways_failing;
};

static void
note_other_tenant(const char *name, void *context)
{
	struct session *session = context;
	uint64_t all = nuca_bit_run(0, session->request.grid.colors), colors;

	for (unsigned i = 0; i < session->demands.count; i++)
		if (strcmp(session->demands.tenants[i].name, name) == 0)
			return;
	if (!nuca_tenant_runs(name, &colors) || colors == 0 || colors == all)
		return;
	cli_say("%s is running in colours %s, and is not governed here", name,
		nuca_format_bit_list(colors).text);
	session->others_colors |= colors;
}

/* Keeps out of other tenants' colours, if that leaves enough. */
static int
divide_colors(struct session *session, struct nuca_governor_conf *conf)
{
	if (session->demands.grid.colors > 1)
		nuca_tenant_visit(note_other_tenant, session);
	conf->reserved = session->others_colors;
	if (conf->reserved != 0) {
		if (nuca_governor_init(&session->governor, conf, &session->demands) == 0)
			return 0;
		nuca_log(NUCA_LOG_WARNING,
			 "sharing the colours of tenants that are not governed: %s",
			 nuca_last_error());
	}
	conf->reserved = 0;
	return nuca_governor_init(&session->governor, conf, &session->demands);
}

static int
start_governor(struct session *session)
{
	const struct partition_request *request = &session->request;
	struct nuca_grid *grid = &session->demands.grid;
	struct nuca_governor_conf conf = nuca_governor_defaults(grid->colors);

	if (grid->colors > request->grid.colors)
		return nuca_fail(ENOSPC, "it has %u colours, but this machine has %u", grid->colors,
				 request->grid.colors);
	if (grid->ways > request->grid.ways)
		return nuca_fail(ENOSPC, "it has %u ways, but this machine has %u%s%s", grid->ways,
				 request->grid.ways, *request->no_ways != '\0' ? ", as " : "",
				 request->no_ways);
	grid->min_ways = NUCA_MAX(grid->min_ways, NUCA_MIN(request->grid.min_ways, grid->ways));
	conf.low = request->low;
	conf.high = request->high;
	conf.patience = request->patience;
	conf.unit = request->unit != 0 ? request->unit : conf.unit;
	return divide_colors(session, &conf);
}

/* Perf counters take two descriptors for each thread, which can pass the usual limit of 1024. */
static void
allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Says whether the tenant runs: at first, and then when that changes. */
static void
report_running(struct session *session, unsigned index, bool first)
{
	struct tenant_state *state = &session->tenants[index];
	const char *name = session->plan.tenants[index].name;
	int pids[NUCA_TENANT_PROCESSES];
	unsigned count = nuca_tenant_processes(state->page, pids);

	if (!first && state->running == (count > 0))
		return;
	state->running = count > 0;
	if (state->running)
		cli_say("%s is running: process %d%s", name, pids[0], count > 1 ? " and more" : "");
	else if (first)
		cli_say("%s is not running: start it with NUCASLICE_TENANT=%s", name, name);
	else
		cli_say("%s has ended", name);
}

static int
open_tenants(struct session *session)
{
	uint64_t colors[NUCA_MAX_TENANTS];

	allow_many_files();
	session->plan.colors = session->demands.grid.colors;
	session->plan.ways = session->demands.grid.ways;
	session->plan.count = session->demands.count;
	for (unsigned i = 0; i < session->plan.count; i++) {
		const struct nuca_demand *demand = &session->demands.tenants[i];
		struct tenant_state *state = &session->tenants[i];

		memcpy(session->plan.tenants[i].name, demand->name, sizeof(demand->name));
		state->page = nuca_tenant_govern(demand->name, &state->lock);
		if (state->page == NULL)
			return nuca_set_errno(errno);
		session->threads[i] = hwloc_bitmap_alloc();
		if (session->threads[i] == NULL)
			return nuca_fail(ENOMEM, "no memory for the tenants' threads");
		state->counters = nuca_thread_counters_create(&nuca_llc_events);
		if (state->counters == NULL && i == 0)
			nuca_log(NUCA_LOG_WARNING,
				 "%s: only tenants that report a figure will change",
				 nuca_last_error());
		colors[i] = nuca_tenant_given_colors(state->page);
		state->reports = nuca_tenant_take_reading(state->page).accesses > 0;
		report_running(session, i, true);
	}
	if (!nuca_governor_resume(&session->governor, colors) && session->plan.colors > 1)
		nuca_log(NUCA_LOG_WARNING,
			 "some tenants cannot keep their present colours, which are outside this "
			 "grid, below their minimum, or shared with one that has a latency target");
	return 0;
}

static void
close_session(struct session *session)
{
	for (unsigned i = 0; i < session->plan.count && session->tenants[i].page != NULL; i++) {
		nuca_thread_counters_free(session->tenants[i].counters);
		hwloc_bitmap_free(session->threads[i]);
		nuca_tenant_close(session->tenants[i].page);
		close(session->tenants[i].lock);
	}
	nuca_demands_clear(&session->demands);
}

static struct nuca_reading
take_reading(struct session *session, unsigned index)
{
	struct tenant_state *state = &session->tenants[index];
	struct nuca_reading reading = nuca_tenant_take_reading(state->page);
	hwloc_bitmap_t threads = hwloc_bitmap_alloc();
	double latency = reading.latency;

	report_running(session, index, false);
	if (threads != NULL) {
		nuca_tenant_threads(state->page, threads);
		session->ways_due |= !hwloc_bitmap_isequal(threads, session->threads[index]);
		hwloc_bitmap_free(session->threads[index]);
		session->threads[index] = threads;
	}
	state->reports |= reading.accesses > 0;
	if (state->counters != NULL && !state->reports)
		reading = nuca_thread_counters_take(state->counters, session->threads[index]);
	reading.latency = latency;
	/*
	 * A tenant that has ended is reported as one hit, so that the governor may take its
	 * colours. One that is only silent has no accesses, and keeps them.
	 */
	state->has_run |= state->running;
	if (state->has_run && !state->running && reading.accesses == 0)
		reading.accesses = 1;
	return reading;
}

/* Tenants may overlap in colours, which resctrl knows nothing of, so it is given only the ways. */
static int
set_ways(struct session *session)
{
	static struct nuca_plan by_ways;
	hwloc_bitmap_t threads[NUCA_MAX_TENANTS];

	by_ways = session->plan;
	for (unsigned i = 0; i < by_ways.count; i++) {
		by_ways.tenants[i].rect =
			(struct nuca_rect){1, session->governor.tenants[i].rect.ways};
		by_ways.tenants[i].cpus = session->demands.tenants[i].cpus;
		threads[i] = CPU_COUNT(&by_ways.tenants[i].cpus) == 0 ? session->threads[i] : NULL;
	}
	return nuca_ways_apply(&session->request.tree, &by_ways, threads);
}

static void
print_change(const struct session *session, uint64_t period, unsigned index, double latency)
{
	const struct nuca_grant *tenant = &session->plan.tenants[index];
	double miss_rate = session->governor.tenants[index].miss_rate;

	if (cli_wants_json()) {
		json_t *event = json_pack(
			"{sI ss so so* sf sf sb}", "period", (json_int_t)period, "name",
			tenant->name, "colors", nuca_bits_to_json(tenant->rect.colors), "ways",
			session->governor.by_ways ? nuca_bits_to_json(tenant->rect.ways) : NULL,
			"miss_rate", miss_rate, "latency", NUCA_MIN(latency, 1e300), "running",
			session->tenants[index].running);

		json_dumpf(event, stdout, JSON_REAL_PRECISION(6));
		json_decref(event);
	} else {
		printf("period %llu: %s has colours %s", (unsigned long long)period, tenant->name,
		       nuca_format_bit_list(tenant->rect.colors).text);
		if (session->governor.by_ways)
			printf(", ways %s", nuca_format_bit_list(tenant->rect.ways).text);
		if (period > 0 && latency > 0)
			printf(" (latency %.4g)", latency);
		else if (period > 0)
			printf(" (miss rate %.1f%%)", 100 * miss_rate);
	}
	putchar('\n');
	fflush(stdout);
}

/* If resctrl refuses at the start, nothing is changed. Later, it is tried again each period. */
static int
publish(struct session *session, uint64_t period, const struct nuca_reading *readings)
{
	const struct nuca_governed *decided = session->governor.tenants;

	for (unsigned i = 0; i < session->plan.count; i++)
		session->ways_due |= decided[i].rect.ways != session->plan.tenants[i].rect.ways;
	if (session->governor.by_ways && session->ways_due) {
		int status = set_ways(session);

		if (status < 0 && period == 0)
			return status;
		if (status < 0 && !session->ways_failing)
			nuca_log(NUCA_LOG_WARNING, "%s", nuca_last_error());
		session->ways_due = session->ways_failing = status < 0;
	}
	for (unsigned i = 0; i < session->plan.count; i++) {
		/* A grid that divides only ways has a single colour, which means all colours. */
		if (session->plan.colors > 1)
			nuca_tenant_set_colors(session->tenants[i].page, decided[i].rect.colors);
		if (nuca_rect_equal(session->plan.tenants[i].rect, decided[i].rect))
			continue;
		session->plan.tenants[i].rect = decided[i].rect;
		print_change(session, period, i, readings[i].latency);
	}
	return 0;
}

static int
govern(struct session *session)
{
	uint64_t period_ms = session->request.period_ms;
	uint64_t periods = session->request.periods != 0 ? session->request.periods : UINT64_MAX;
	struct timespec pause = {(time_t)(period_ms / 1000), (long)(period_ms % 1000) * 1000000};
	struct nuca_reading readings[NUCA_MAX_TENANTS] = {0};
	sigset_t stop;
	int status;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	status = publish(session, 0, readings);
	for (uint64_t done = 0; status == 0 && done < periods; done++) {
		if (sigtimedwait(&stop, NULL, &pause) > 0)
			break;
		for (unsigned i = 0; i < session->plan.count; i++)
			readings[i] = take_reading(session, i);
		nuca_governor_step(&session->governor, readings);
		status = publish(session, done + 1, readings);
	}
	return status;
}

static int
run_govern(int argc, char **argv)
{
	static struct session session;
	struct partition_request *request = &session.request;
	struct nuca_governor_conf defaults = nuca_governor_defaults(1);
	int status;

	*request = (struct partition_request){.period_ms = 1000,
					      .patience = defaults.patience,
					      .low = defaults.low,
					      .high = defaults.high};
	status = partition_start(request, argc, argv, "period periods unit patience low high json",
				 1, NUCA_MAX_TENANTS);
	if (status == 0 && request->low > request->high)
		return cli_bad_usage("--low, %g, is above --high, %g", request->low, request->high);
	if (status == 0)
		status = nuca_demands_read(&session.demands, request->files, request->file_count,
					   &request->grid);
	if (status == 0 && (status = start_governor(&session)) < 0)
		partition_blame_files(request, status);
	if (status == 0 && (status = open_tenants(&session)) == 0)
		status = govern(&session);
	close_session(&session);
	return status;
}

static const struct cli_command govern_command = {
	.name = "govern",
	.summary = "Move colours and ways between running tenants as their needs change",
	.arguments = "TENANTS.json... [OPTION...]",
	.help = "Watches the programs that run with NUCASLICE_TENANT set to a name in TENANTS.json,\n"
		"\n"
		"  {\"tenants\": [{\"name\": \"fw\"}, {\"name\": \"dpi\", \"low\": 0.1, \"high\": 0.4},\n"
		"               {\"name\": \"voice\", \"latency_target\": 50}]}\n"
		"\n"
		"and prints each change. Miss rates come from perf counters, or from the tenants\n"
		"through <nucaslice/tenant.h>. It says which tenants are running, and starts from the\n"
		"colours that `nucaslice apply` gave them. When it ends, they keep what they have.\n"
		"\n"
		"  --period MS      time between decisions (1000)\n"
		"  --high RATE      a tenant that misses more than this asks for colours (0.65)\n"
		"  --low RATE       one that misses less gives some up when asked (0.3)\n"
		"  --unit N         colours in one step (a sixteenth of them)\n"
		"  --patience N     periods within its latency target before a tenant shrinks (20)\n"
		"  --periods N      stop after this many\n"
		"  --json           print each change as a line of JSON\n" PARTITION_ROOT_HELP,
	.run = run_govern,
};
CLI_REGISTER(govern_command)
