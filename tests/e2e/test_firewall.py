# SPDX-License-Identifier: BSD-3-Clause
"""The example firewall, end to end on captures, and the DPDK header that it is built on."""
import struct

import pytest

import captures as c
from firewall import INSIDE, OUTSIDE, filtered
from support import BUILD, run
from testpmd import lcore_option

FIN, SYN, RST, ACK = 1, 2, 4, 16
ICMP6, FRAGMENT6 = 58, 44
PASS, DROP = True, False
MAX_FLOWS = 65536
# The inside host's sequence numbers wrap round during each test.
FIRST_SEQ = {INSIDE: 2**32 - 3, OUTSIDE: 5000}


class Peers:
    """Makes the frames between one port of an inside host and a server outside."""

    def __init__(self, six, port=1000):
        self.six, self.port = six, port

    def ip(self, side, payload, proto, **fields):
        hosts = [c.A6, c.B6] if self.six else [c.A, c.B]
        return (c.ipv6 if self.six else c.ipv4)(payload, proto, hosts[side], hosts[1 - side],
                                                **fields)

    def ports(self, side):
        return [self.port, 443][::-1 if side == OUTSIDE else 1]

    def tcp(self, side, flags, seq=0, ack=0, data=b""):
        """`seq` and `ack` count from each side's SYN."""
        header = struct.pack("!HHIIBBHHH", *self.ports(side), (FIRST_SEQ[side] + seq) % 2**32,
                             (FIRST_SEQ[1 - side] + ack) % 2**32, 0x50, flags, 512, 0, 0)
        return side, c.ethernet(self.ip(side, header + data, c.TCP))

    def udp(self, side):
        return side, c.ethernet(self.ip(side, c.udp(*self.ports(side)), c.UDP))

    def fragment(self, side, ident, first):
        data = c.udp(*self.ports(side), bytes(8)) if first else b"the rest"
        place = {"offset": 0 if first else 16, "more": first}
        if self.six:
            return side, c.ethernet(self.ip(side, c.fragment6(data, c.UDP, ident, **place),
                                            FRAGMENT6))
        return side, c.ethernet(self.ip(side, data, c.UDP, ident=ident, **place))

    def too_big(self, frame, to=None):
        """A router's ICMP error about `frame`."""
        quoted = frame[14:14 + (48 if self.six else 28)]
        if self.six:
            packet = c.ipv6(b"\2" + bytes(7) + quoted, ICMP6, "2001:db8:9::1", to or c.A6)
        else:
            packet = c.ipv4(b"\3\4" + bytes(6) + quoted, c.ICMP, "198.51.100.1", to or c.A)
        return OUTSIDE, c.ethernet(packet)

    def handshake(self):
        return [(PASS, self.tcp(INSIDE, SYN)), (PASS, self.tcp(OUTSIDE, SYN | ACK, 0, 1)),
                (PASS, self.tcp(INSIDE, ACK, 1, 1))]


@pytest.fixture(params=[False, True], ids=["ipv4", "ipv6"])
def peers(request):
    return Peers(request.param)


def check(script, open_flows, folder):
    """Frames that follow each other on a port go in one burst."""
    steps, expected = [], [[], []]
    for passes, (port, frame) in script:
        if not steps or steps[-1][0] != port:
            steps.append((port, []))
        steps[-1][1].append(frame)
        expected[port] += [frame] * passes
    assert filtered(steps, folder) == (expected, open_flows)


def test_replies_pass_and_unsolicited_packets_do_not(peers, tmp_path):
    other = Peers(peers.six, 1001)
    check([(DROP, peers.tcp(OUTSIDE, SYN)), (DROP, peers.udp(OUTSIDE)),
           *peers.handshake(),
           (PASS, peers.udp(INSIDE)),
           (PASS, peers.tcp(OUTSIDE, ACK, 1, 1, b"hello")), (PASS, peers.udp(OUTSIDE)),
           (DROP, other.tcp(OUTSIDE, ACK, 1, 1)), (DROP, other.udp(OUTSIDE)),
           (DROP, peers.tcp(OUTSIDE, SYN)),
           # The inside host's own address, coming from outside.
           (DROP, (OUTSIDE, peers.udp(INSIDE)[1]))], 2, tmp_path)


def test_a_connection_opens_only_by_the_handshake(peers, tmp_path):
    other = Peers(peers.six, 1001)
    check([(DROP, other.tcp(INSIDE, ACK)), (DROP, other.tcp(INSIDE, SYN | FIN)),
           (PASS, peers.tcp(INSIDE, SYN)), (PASS, peers.tcp(INSIDE, SYN)),
           (DROP, other.tcp(OUTSIDE, ACK)),
           (DROP, peers.tcp(OUTSIDE, ACK, 1, 1, b"early")),
           (DROP, peers.tcp(OUTSIDE, SYN | ACK, 0, 10**6)), (DROP, peers.tcp(OUTSIDE, RST)),
           (PASS, peers.tcp(OUTSIDE, SYN | ACK, 0, 1))], 1, tmp_path)


@pytest.mark.parametrize("first", [INSIDE, OUTSIDE])
def test_a_closed_connection_goes(peers, first, tmp_path):
    second = 1 - first
    check([*peers.handshake(),
           (PASS, peers.tcp(first, FIN | ACK, 1, 1, b"bye")), (PASS, peers.tcp(second, ACK, 1, 5)),
           (PASS, peers.tcp(second, ACK, 1, 5, b"half open")),
           (PASS, peers.tcp(second, FIN | ACK, 10, 5)),
           (PASS, peers.tcp(first, ACK, 5, 10)),  # of the data, and not yet of the FIN
           (PASS, peers.tcp(second, FIN | ACK, 10, 5)), (PASS, peers.tcp(first, ACK, 5, 11)),
           (DROP, peers.tcp(first, ACK, 5, 11)), (DROP, peers.tcp(second, ACK, 11, 5))],
          0, tmp_path)


def test_a_reset_ends_a_connection_and_its_ports_can_be_used_again(peers, tmp_path):
    check([(PASS, peers.tcp(INSIDE, SYN)), (PASS, peers.tcp(OUTSIDE, RST | ACK, 0, 1)),
           *peers.handshake(),
           (PASS, peers.tcp(OUTSIDE, RST, 1)), (DROP, peers.tcp(OUTSIDE, ACK, 1, 1)),
           (DROP, peers.tcp(INSIDE, ACK, 1, 1))], 0, tmp_path)


def test_fragments_pass_with_their_flow(peers, tmp_path):
    other = Peers(peers.six, 1001)
    check([(PASS, peers.fragment(INSIDE, 1, True)), (PASS, peers.fragment(INSIDE, 1, False)),
           (PASS, peers.fragment(OUTSIDE, 2, True)), (PASS, peers.fragment(OUTSIDE, 2, False)),
           (DROP, other.fragment(OUTSIDE, 3, True)), (DROP, other.fragment(OUTSIDE, 3, False)),
           (DROP, peers.fragment(OUTSIDE, 4, False)),
           (DROP, other.fragment(OUTSIDE, 2, True)), (DROP, other.fragment(OUTSIDE, 2, False))],
          1, tmp_path)


def test_errors_pass_only_about_open_flows(peers, tmp_path):
    query = peers.udp(INSIDE)
    check([(PASS, query), (PASS, peers.too_big(query[1])),
           (DROP, peers.too_big(Peers(peers.six, 1001).udp(INSIDE)[1])),
           (DROP, peers.too_big(query[1], "2001:db8::2" if peers.six else "10.0.0.2"))],
          1, tmp_path)


def test_a_ping_lets_in_only_its_reply_and_errors_about_it(peers, tmp_path):
    request, reply, proto = (128, 129, ICMP6) if peers.six else (8, 0, c.ICMP)

    def icmp(side, kind, ident):
        return side, c.ethernet(peers.ip(side, struct.pack("!B3xH2x", kind, ident), proto))
    ping = icmp(INSIDE, request, 7)
    check([(PASS, ping), (PASS, icmp(OUTSIDE, reply, 7)), (PASS, peers.too_big(ping[1])),
           (DROP, icmp(OUTSIDE, reply, 8)), (DROP, icmp(OUTSIDE, request, 7)),
           (DROP, icmp(OUTSIDE, 13, 7))], 1, tmp_path)


def test_address_resolution_passes_and_broken_frames_do_not(tmp_path):
    arp = c.ethernet(bytes(28), 0x0806)
    solicitation = c.ethernet(c.ipv6(b"\x87" + bytes(23), ICMP6, c.B6, "ff02::1:ff00:1"))
    syn = Peers(False).tcp(INSIDE, SYN)[1]
    check([(PASS, (INSIDE, arp)), (DROP, (INSIDE, syn[:20])), (DROP, (INSIDE, syn[:44])),
           (PASS, (OUTSIDE, solicitation)), (PASS, (OUTSIDE, arp)),
           (DROP, (OUTSIDE, c.ethernet(c.ipv6(b"\x80" + bytes(7), ICMP6, c.B6, c.A6))))],
          0, tmp_path)


def test_a_flood_from_either_side_leaves_a_connection_alone(tmp_path):
    peers = Peers(False)
    flood = [Peers(False, port) for port in range(65536)]
    check([*peers.handshake(), *((DROP, each.udp(OUTSIDE)) for each in flood[:2000]),
           *((number < MAX_FLOWS - 1, each.udp(INSIDE)) for number, each in enumerate(flood)),
           (PASS, peers.tcp(OUTSIDE, ACK, 1, 1))], MAX_FLOWS, tmp_path)


def test_the_header_for_dpdk(tmp_path):
    run(BUILD / "tests/dpdk/flow_tests", "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry",
        "-m64", lcore_option(), env={"RUNTIME_DIRECTORY": str(tmp_path)})
