/* SPDX-License-Identifier: BSD-3-Clause */
/* Flows from a network interface, through libpcap. It sleeps in poll() while the link is idle. */
#include <inttypes.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <stdlib.h>

#include "common/cli.h"
#include "common/stop.h"
#include "flow/copies.h"
#include "flow/meter.h"
#include "meter/clock.h"

/* Enough for the headers of nested tunnels. Copying no payloads lets the buffer hold more. */
#define SNAP_LENGTH 512
#define USUAL_BUFFER (32 * NUCA_MIB)
#define TICK_MS 100
#define TICK_NS (TICK_MS * UINT64_C(1000000))
/* The kernel hands over a block that is not full after one or two ticks. */
#define DELIVERY_NS (5 * TICK_NS / 2)
#define PACKETS_PER_ROUND 1024
#define DROP_WARNING_NS (60 * SECOND_NS)

struct listener {
	struct meter *meter;
	const char *name;
	pcap_t *handle;
	struct copies *copies; /* only on the interface `any` */
	uint16_t link;
	uint32_t ns_per_tick;
	uint64_t latest_ns;
	uint64_t stop_ns; /* packets after this time are left out */
	uint64_t tick_due_ns, warning_due_ns;
	struct pcap_stat seen; /* libpcap's counters have 32 bits, so their steps are summed */
	uint64_t kernel_drops, interface_drops;
};

static void
take_packet(u_char *context, const struct pcap_pkthdr *header, const u_char *data)
{
	struct listener *listener = (struct listener *)context;
	struct meter *meter = listener->meter;
	struct capture_frame frame = {data, header->caplen, header->len, .link = listener->link};

	listener->latest_ns = frame.time_ns = (uint64_t)header->ts.tv_sec * SECOND_NS +
					      (uint64_t)header->ts.tv_usec * listener->ns_per_tick;
	if (listener->latest_ns > listener->stop_ns)
		return;
	meter->counts->read++;
	if (listener->copies != NULL)
		meter->waiting += copies_settle(listener->copies, meter->counts, &frame,
						meter->job->flows.table.by_tunnel,
						&meter->packets[meter->waiting]);
	else
		meter_add(meter, &frame);
	if (meter->waiting >= METER_BURST)
		meter_count(meter);
}

/* Returns how many packets came. If none is ready, it waits a tick for the next round. */
static int
receive(struct listener *listener, unsigned most)
{
	int count = pcap_dispatch(listener->handle, (int)most, take_packet, (u_char *)listener);

	meter_count(listener->meter);
	if (count < 0)
		return nuca_fail(EIO, "%s: %s", listener->name, pcap_geterr(listener->handle));
	if (count == 0)
		poll(&(struct pollfd){pcap_get_selectable_fd(listener->handle), POLLIN, 0}, 1,
		     TICK_MS);
	return count;
}

/* Returns whether the kernel has dropped any since the last call. */
static bool
read_drops(struct listener *listener)
{
	struct pcap_stat before = listener->seen;

	if (pcap_stats(listener->handle, &listener->seen) != 0)
		return false;
	listener->kernel_drops += listener->seen.ps_drop - before.ps_drop;
	/* A driver may reset its counters, which libpcap passes on as a step back. */
	if (listener->seen.ps_ifdrop - before.ps_ifdrop <= INT32_MAX)
		listener->interface_drops += listener->seen.ps_ifdrop - before.ps_ifdrop;
	return listener->seen.ps_drop != before.ps_drop;
}

static void
report_drops(const struct listener *listener)
{
	cli_say("%s: %" PRIu64 " packets dropped by the kernel%s", listener->name,
		listener->kernel_drops, listener->kernel_drops > 0 ? ": see --buffer" : "");
	if (listener->interface_drops > 0)
		cli_say("%s: %" PRIu64 " packets dropped by the interface", listener->name,
			listener->interface_drops);
}

/* While there is a backlog, the table's time is that of the packets, lest their flows end first. */
static void
tick(struct listener *listener, bool has_backlog)
{
	uint64_t now_ns = nuca_now_ns();

	if (now_ns < listener->tick_due_ns)
		return;
	listener->tick_due_ns = now_ns + TICK_NS / 2;
	meter_expire(listener->meter,
		     has_backlog ? listener->latest_ns : wall_clock_ns() - DELIVERY_NS);
	meter_show_progress(listener->meter, listener->name, -1);
	if (meter_answer_signal(listener->meter)) {
		read_drops(listener);
		report_drops(listener);
	}
	if (now_ns < listener->warning_due_ns)
		return;
	listener->warning_due_ns = now_ns + SECOND_NS;
	if (read_drops(listener)) {
		report_drops(listener);
		listener->warning_due_ns = now_ns + DROP_WARNING_NS;
	}
}

/* Counts the packets that came before the stop, and are still with the kernel. */
static int
drain(struct listener *listener)
{
	uint64_t limit = listener->meter->job->ports.count, end_ns = nuca_now_ns() + DELIVERY_NS;
	const struct packet_counts *counts = listener->meter->counts;
	int count = 1;

	listener->stop_ns = wall_clock_ns();
	while (count >= 0 && (limit == 0 || counts->read < limit) &&
	       listener->latest_ns <= listener->stop_ns && (count > 0 || nuca_now_ns() < end_ns))
		count = receive(listener, 1);
	return count;
}

static int
listen_until_stopped(struct listener *listener)
{
	double seconds = listener->meter->job->ports.seconds;
	uint64_t end_ns = seconds > 0 ? nuca_now_ns() + (uint64_t)(seconds * 1e9) : UINT64_MAX;
	unsigned wanted;

	while ((wanted = meter_wanted(listener->meter, PACKETS_PER_ROUND)) > 0 &&
	       nuca_now_ns() < end_ns) {
		uint64_t asked_ns = nuca_now_ns();
		int count = receive(listener, wanted);

		if (count < 0)
			return count;
		/* If the program was held up while it waited, packets may have piled up unseen. */
		tick(listener, count > 0 || nuca_now_ns() - asked_ns > 2 * TICK_NS);
	}
	request_stop();
	return drain(listener);
}

static int
activation_failure(const struct listener *listener, int status)
{
	const char *cause = pcap_geterr(listener->handle);

	if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED)
		return nuca_fail(EPERM, "%s: capturing needs root, or the capability CAP_NET_RAW",
				 listener->name);
	if (status == PCAP_ERROR_NO_SUCH_DEVICE)
		return nuca_fail(ENODEV, "%s: there is no such interface", listener->name);
	return nuca_fail(EIO, "%s: %s", listener->name,
			 *cause != '\0' ? cause : pcap_statustostr(status));
}

/* The kernel learns the snap length only from a filter, so even an empty one is set. */
static int
set_filter(struct listener *listener, const char *expression)
{
	struct bpf_program code;
	int status;

	if (pcap_compile(listener->handle, &code, expression, 1, PCAP_NETMASK_UNKNOWN) < 0)
		return cli_bad_usage("filter '%s' on %s: %s", expression, listener->name,
				     pcap_geterr(listener->handle));
	status = pcap_setfilter(listener->handle, &code);
	pcap_freecode(&code);
	return status < 0 ? activation_failure(listener, status) : 0;
}

static int
open_interface(struct listener *listener, const struct flow_job *job)
{
	bool is_any = strcmp(listener->name, "any") == 0;
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *handle = listener->handle = pcap_create(listener->name, error);
	int status;

	if (handle == NULL)
		return nuca_fail(EIO, "%s: %s", listener->name, error);
	/* These fail only on an active handle. Without nanoseconds, microseconds will do. */
	status = pcap_set_snaplen(handle, SNAP_LENGTH) |
		 pcap_set_promisc(handle, job->ports.promiscuous && !is_any) |
		 pcap_set_timeout(handle, TICK_MS) |
		 pcap_set_buffer_size(
			 handle, (int)(job->buffer_bytes > 0 ? job->buffer_bytes : USUAL_BUFFER));
	if (status == 0 &&
	    pcap_set_tstamp_precision(handle, PCAP_TSTAMP_PRECISION_NANO) != PCAP_ERROR_ACTIVATED)
		status = pcap_activate(handle);
	if (status < 0)
		return activation_failure(listener, status);
	if (status > 0)
		cli_say("%s: %s", listener->name, pcap_geterr(handle));
	/* Only this link type tells which interface showed a packet. */
	if (is_any && pcap_set_datalink(handle, DLT_LINUX_SLL2) != 0)
		return activation_failure(listener, PCAP_ERROR);
	if (is_any && (listener->copies = calloc(1, sizeof(*listener->copies))) == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	listener->ns_per_tick =
		pcap_get_tstamp_precision(handle) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
	/* On Linux, libpcap's numbers for the link types that we know are those of files. */
	listener->link = (uint16_t)pcap_datalink(handle);
	if (!nuca_link_supported(listener->link))
		return nuca_fail(ENOTSUP, "%s: link type %s is not supported", listener->name,
				 capture_link_name(listener->link).text);
	if (pcap_setnonblock(handle, 1, error) < 0)
		return nuca_fail(EIO, "%s: %s", listener->name, error);
	return set_filter(listener, job->filter != NULL ? job->filter : "");
}

/* If the interface goes away, its flows are still written. */
static int
run(struct listener *listener, const struct flow_job *job)
{
	bool failed;

	if (!job->quiet)
		cli_say("listening on %s", listener->name);
	failed = listen_until_stopped(listener) < 0;
	if (failed)
		cli_say("%s", nuca_last_error());
	read_drops(listener);
	if (!job->quiet || listener->kernel_drops + listener->interface_drops > 0)
		report_drops(listener);
	meter_flush(listener->meter, wall_clock_ns());
	return failed;
}

int
job_read_interface(struct meter *meter)
{
	struct listener listener = {meter, meter->job->interface, .stop_ns = UINT64_MAX};
	int status = open_interface(&listener, meter->job);

	if (status == 0)
		status = run(&listener, meter->job);
	if (listener.handle != NULL)
		pcap_close(listener.handle);
	free(listener.copies);
	return status;
}
