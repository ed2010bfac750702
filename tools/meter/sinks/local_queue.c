/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the fill of a local UDP socket through sock_diag(7), as ss does. It needs no privilege. */
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>

#include "meter/sinks/local_queue.h"

union endpoint {
	struct sockaddr any;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

static void
copy_endpoint(const union endpoint *from, void *address, __be16 *port)
{
	if (from->any.sa_family == AF_INET6)
		memcpy(address, &from->six.sin6_addr, sizeof(from->six.sin6_addr));
	else
		memcpy(address, &from->four.sin_addr, sizeof(from->four.sin_addr));
	*port = from->any.sa_family == AF_INET6 ? from->six.sin6_port : from->four.sin_port;
}

/* The kernel sends to an address of its own from that address, or else from 127.0.0.1. */
static bool
is_local(const struct inet_diag_req_v2 *request)
{
	const struct inet_diag_sockid *id = &request->id;

	return memcmp(id->idiag_src, id->idiag_dst, sizeof(id->idiag_src)) == 0 ||
	       (request->sdiag_family == AF_INET &&
		ntohl(id->idiag_dst[0]) >> 24 == IN_LOOPBACKNET);
}

static bool
make_request(struct inet_diag_req_v2 *request, int fd)
{
	union endpoint ours = {0}, theirs = {0};

	if (getsockname(fd, &ours.any, &(socklen_t){sizeof(ours)}) != 0 ||
	    getpeername(fd, &theirs.any, &(socklen_t){sizeof(theirs)}) != 0)
		return false;
	*request = (struct inet_diag_req_v2){
		(uint8_t)theirs.any.sa_family, IPPROTO_UDP, 1 << (INET_DIAG_SKMEMINFO - 1),
		.id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
	/* For UDP the kernel finds the socket that would get a datagram so addressed. */
	copy_endpoint(&ours, request->id.idiag_src, &request->id.idiag_sport);
	copy_endpoint(&theirs, request->id.idiag_dst, &request->id.idiag_dport);
	return true;
}

/* A quarter of the buffer is left to the collector's other exporters. */
static int
read_answer(const struct nlmsghdr *answer)
{
	size_t start = NLMSG_SPACE(sizeof(struct inet_diag_msg));
	const struct rtattr *part = (const void *)((const char *)answer + start);

	for (int left = (int)(answer->nlmsg_len - start); RTA_OK(part, left);
	     part = RTA_NEXT(part, left)) {
		const uint32_t *memory = RTA_DATA(part);

		if (part->rta_type == INET_DIAG_SKMEMINFO)
			return memory[SK_MEMINFO_RMEM_ALLOC] < memory[SK_MEMINFO_RCVBUF] / 4 * 3;
	}
	return -1;
}

int
local_queue_has_room(int netlink, int fd)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} question = {{sizeof(question), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST}, {0}};
	union {
		struct nlmsghdr header;
		char bytes[1024];
	} answer;
	ssize_t got;

	if (!make_request(&question.body, fd) || !is_local(&question.body) ||
	    send(netlink, &question, sizeof(question), 0) < 0)
		return -1;
	got = recv(netlink, &answer, sizeof(answer), MSG_DONTWAIT);
	if (got < 0 || !NLMSG_OK(&answer.header, (size_t)got) ||
	    answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return -1;
	return read_answer(&answer.header);
}
