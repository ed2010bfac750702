/* SPDX-License-Identifier: BSD-3-Clause */
/* Connects to a collector, sends to it, and notices when it has gone. */
#include "meter/sinks/connection.h"

#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "meter/clock.h"
#include "meter/sinks/local_queue.h"

/* Hosts send one ICMP error a second, so a sooner try could fail unnoticed. */
#define RETRY_NS SECOND_NS
#define ICMP_DELAY_NS (SECOND_NS / 4)
#define CONNECT_NS (3 * SECOND_NS)
#define DEAD_PEER_MS 30000
/* Leaves room for a tunnel's headers on a path whose first link has an MTU of 1500. */
#define LONGEST_MESSAGE 1400
#define IPV6_AND_UDP_HEADERS 48

static int
connect_to(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, address->ai_socktype | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -errno;
	if (connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)
		return fd;
	error = errno;
	close(fd);
	return -error;
}

uint16_t
connection_longest_message(const struct connection *connection)
{
	int longest = LONGEST_MESSAGE;

	for (const struct addrinfo *to = connection->addresses; to != NULL && !connection->tcp;
	     to = to->ai_next) {
		bool six = to->ai_family == AF_INET6;
		int fd = connect_to(to), mtu = 0;

		if (fd < 0)
			continue;
		if (getsockopt(fd, six ? IPPROTO_IPV6 : IPPROTO_IP, six ? IPV6_MTU : IP_MTU, &mtu,
			       &(socklen_t){sizeof(mtu)}) == 0)
			longest = NUCA_MIN(longest, mtu - IPV6_AND_UDP_HEADERS);
		close(fd);
	}
	return (uint16_t)NUCA_MAX(longest, IPFIX_MIN_MESSAGE);
}

static uint32_t
take_oldest(struct connection *connection)
{
	uint32_t records = connection->in_flight[connection->oldest].records;

	connection->oldest = (connection->oldest + 1) % CONNECTION_IN_FLIGHT;
	connection->count--;
	return records;
}

static void
count_arrivals(struct connection *connection, uint64_t reached)
{
	while (connection->count > 0 &&
	       connection->in_flight[connection->oldest].arrived_at <= reached) {
		connection->delivered += take_oldest(connection);
		connection->error = 0;
	}
}

static void
count_acknowledged(struct connection *connection)
{
	int unacknowledged;

	if (connection->count > 0 && ioctl(connection->fd, SIOCOUTQ, &unacknowledged) == 0)
		count_arrivals(connection, connection->bytes_sent - (uint64_t)unacknowledged);
}

void
connection_hang_up(struct connection *connection)
{
	if (connection->tcp && connection->fd >= 0) {
		count_acknowledged(connection);
		/* Discards what is unsent, so that records counted as lost do not arrive later. */
		if (connection->count > 0)
			setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
				   sizeof(struct linger));
	}
	while (connection->count > 0)
		connection->lost += take_oldest(connection);
	if (connection->fd >= 0)
		close(connection->fd);
	connection->fd = -1;
	connection->bytes_sent = 0;
	connection->sequence = 0;
}

/* The host's next address is tried at once, and after the last there is a pause. */
static enum connection_state
fail(struct connection *connection, int error)
{
	connection_hang_up(connection);
	connection->address = connection->address->ai_next;
	if (connection->address != NULL)
		return CONNECTION_BUSY;
	connection->address = connection->addresses;
	connection->retry_ns = nuca_now_ns() + RETRY_NS;
	connection->error = error;
	return CONNECTION_DOWN;
}

static int
reconnect(struct connection *connection)
{
	int fd = connect_to(connection->address);

	if (fd < 0)
		return fd;
	connection->fd = fd;
	connection->opened_ns = nuca_now_ns();
	if (connection->tcp)
		setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){DEAD_PEER_MS}, sizeof(int));
	return 0;
}

static int
pending_error(int fd)
{
	int error = 0;

	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
	return error != 0 ? error : ECONNRESET;
}

static bool
has_room(struct connection *connection)
{
	int room;

	if (connection->tcp) {
		count_acknowledged(connection);
		return connection->count < CONNECTION_IN_FLIGHT;
	}
	room = local_queue_has_room(connection->netlink, connection->fd);
	connection->watched = room >= 0;
	count_arrivals(connection, connection->watched ? UINT64_MAX : nuca_now_ns());
	if (connection->count == CONNECTION_IN_FLIGHT)
		connection->delivered += take_oldest(connection);
	return room != 0;
}

enum connection_state
connection_poll(struct connection *connection)
{
	struct pollfd socket = {.events = POLLOUT | POLLRDHUP};
	int status;

	if (connection->fd < 0 && nuca_now_ns() < connection->retry_ns)
		return CONNECTION_DOWN;
	if (connection->fd < 0 && (status = reconnect(connection)) < 0)
		return fail(connection, -status);
	socket.fd = connection->fd;
	poll(&socket, 1, 0);
	if (socket.revents & ~POLLOUT)
		return fail(connection, pending_error(connection->fd));
	if (socket.revents == 0 && connection->bytes_sent == 0 &&
	    nuca_now_ns() - connection->opened_ns > CONNECT_NS)
		return fail(connection, ETIMEDOUT);
	return has_room(connection) && socket.revents != 0 ? CONNECTION_READY : CONNECTION_BUSY;
}

/* A socket that polls as writable has room for a whole message, so a short write is a failure. */
void
connection_send(struct connection *connection, struct ipfix_message *message)
{
	unsigned slot = (connection->oldest + connection->count) % CONNECTION_IN_FLIGHT;
	ssize_t sent;

	ipfix_stamp(message, &connection->sequence);
	sent = send(connection->fd, message->bytes, message->length, MSG_NOSIGNAL);
	connection->bytes_sent += (uint64_t)NUCA_MAX(sent, 0);
	if (sent != (ssize_t)message->length) {
		connection->lost += message->records;
		fail(connection, sent < 0 ? errno : ENOBUFS);
		return;
	}
	connection->in_flight[slot].arrived_at =
		connection->tcp ? connection->bytes_sent : nuca_now_ns() + ICMP_DELAY_NS;
	connection->in_flight[slot].records = message->records;
	connection->count++;
}

int
connection_open(struct connection *connection, const struct collector_address *address)
{
	struct addrinfo hints = {.ai_socktype = address->tcp ? SOCK_STREAM : SOCK_DGRAM,
				 .ai_flags = AI_NUMERICSERV};
	char port[8];
	int error;

	connection->tcp = address->tcp;
	connection->fd = -1;
	snprintf(port, sizeof(port), "%u", address->port);
	error = getaddrinfo(address->host, port, &hints, &connection->addresses);
	if (error != 0)
		return nuca_fail(EHOSTUNREACH, "%s: %s", address->url, gai_strerror(error));
	connection->address = connection->addresses;
	connection->netlink = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	return 0;
}

void
connection_close(struct connection *connection)
{
	connection_hang_up(connection);
	close(connection->netlink);
	freeaddrinfo(connection->addresses);
}
