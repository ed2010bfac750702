# SPDX-License-Identifier: BSD-3-Clause
"""The example NAT on two lcores, between two TAP devices in network namespaces of the test's."""
import ctypes
import os
import re
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import captures as c
from dpdk import needs_namespaces
from support import BUILD, run
from testpmd import lcore_option

NAT = BUILD / "tests/dpdk/nat"
EAL = ["--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "-m256"]
INSIDE, OUTSIDE = 0, 1
GATEWAY, PUBLIC, NEXT_HOP = "10.0.0.254", "203.0.113.1", "02:00:00:00:01:01"
HOSTS, SERVERS = ["10.0.0.1", "10.0.0.2"], [f"198.51.100.{n}" for n in range(1, 9)]
PROTOCOLS = [c.TCP, c.UDP, c.ICMP]
CLONE_NEWNET = 0x40000000


def checksum(data):
    return -int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff


def packet(proto, src, dst, ttl=64, data=b"odd"):
    """From one (address, port) to another. An echo has its identifier as the asker's port, and
    None as the other's."""
    (source, sport), (destination, dport) = src, dst
    if proto == c.ICMP:
        body = struct.pack("!BxHHH", 0 if sport is None else 8, 0, sport or dport, 1) + data
    else:
        body = (c.tcp if proto == c.TCP else c.udp)(sport, dport, payload=data)
    pseudo = c.packed(source) + c.packed(destination) + struct.pack("!HH", proto, len(body))
    total = checksum(body) if proto == c.ICMP else checksum(pseudo + body)
    at = {c.TCP: 16, c.UDP: 6, c.ICMP: 2}[proto]
    body = body[:at] + struct.pack("!H", total or 0xffff * (proto == c.UDP)) + body[at + 2:]
    return with_ttl(c.ipv4(body, proto, source, destination), ttl)


def with_ttl(ip, ttl):
    header = ip[:8] + bytes([ttl, ip[9], 0, 0]) + ip[12:20]
    return header[:10] + struct.pack("!H", checksum(header)) + ip[12:]


def server(proto, address=SERVERS[0]):
    return address, None if proto == c.ICMP else 443


def public_port(ip):
    return struct.unpack_from("!H", ip, 24 if ip[9] == c.ICMP else 20)[0]


def error(quoted, to, ttl=64):
    body = b"\3\4\0\0\0\0\5\0" + quoted
    body = body[:2] + struct.pack("!H", checksum(body)) + body[4:]
    return with_ttl(c.ipv4(body, c.ICMP, "192.0.2.77", to), ttl)


class Namespace(ThreadPoolExecutor):
    """A thread in a network namespace of its own, which has no IPv6 to make noise."""

    def __init__(self):
        super().__init__(1)
        assert self.call(ctypes.CDLL(None).unshare, CLONE_NEWNET) == 0
        self.id = self.call(threading.get_native_id)
        if (setting := Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")).exists():
            self.call(setting.write_text, "1")

    def call(self, function, *arguments, **options):
        return self.submit(function, *arguments, **options).result()

    def ip(self, commands):
        self.call(run, "ip", "-batch", "-", input=commands)


class Nat(ExitStack):
    def start(self, folder, *arguments):
        self.spaces = [self.enter_context(Namespace()) for _ in range(2)]
        self.process = self.enter_context(self.spaces[INSIDE].call(
            subprocess.Popen,
            [NAT, *EAL, lcore_option(), "--vdev=net_tap0,iface=tap0", "--vdev=net_tap1,iface=tap1",
             "--", GATEWAY, PUBLIC, NEXT_HOP, *map(str, arguments)],
            stdout=subprocess.PIPE, text=True, env={**os.environ, "RUNTIME_DIRECTORY": folder}))
        self.callback(self.process.kill)
        assert self.process.stdout.readline().startswith("translating on 2 lcores")
        self.spaces[INSIDE].ip(f"link set tap1 netns {self.spaces[OUTSIDE].id}")
        self.spaces[OUTSIDE].ip(f"link set tap1 address {NEXT_HOP} up")
        self.wires = [self.socket(side, socket.AF_PACKET, socket.SOCK_RAW) for side in range(2)]
        for side, wire in enumerate(self.wires):
            wire.bind((f"tap{side}", c.IPV4))

    def socket(self, side, *kind):
        made = self.enter_context(self.spaces[side].call(socket.socket, *kind))
        made.settimeout(60)
        return made

    def send(self, side, *packets):
        for ip in packets:
            self.wires[side].send(c.ethernet(ip))

    def receive(self, side):
        frame = self.wires[side].recv(2048)
        assert frame[:6].hex(":") == [c.ethernet(b"E")[6:12].hex(":"), NEXT_HOP][side]
        return frame[14:]

    def cross(self, side, ip):
        self.send(side, ip)
        return self.receive(1 - side)

    def totals(self):
        """Once it has stopped: the frames sent, dropped, and dropped for want of a port."""
        output = self.process.communicate(timeout=60)[0]
        assert self.process.returncode == 0
        return tuple(map(int, re.findall(r"\d+", output)))


@pytest.fixture
def nat(tmp_path):
    needs_namespaces()
    if not os.access("/dev/net/tun", os.W_OK):
        pytest.skip("needs /dev/net/tun")
    with Nat() as nat:
        yield lambda *arguments: nat.start(tmp_path, *arguments) or nat


def test_hosts_with_the_same_port_each_get_their_own_replies(nat):
    nat = nat("2000-2001")
    for proto in PROTOCOLS:
        for address in SERVERS:
            remote, ports = server(proto, address), {}
            for host in HOSTS:
                left = nat.cross(INSIDE, packet(proto, (host, 1000), remote))
                ports[host] = public_port(left)
                assert left == packet(proto, (PUBLIC, ports[host]), remote, 63)
                assert nat.cross(INSIDE, packet(proto, (host, 1000), remote)) == left
            assert sorted(ports.values()) == [2000, 2001]
            for host in HOSTS:
                assert nat.cross(OUTSIDE, packet(proto, remote, (PUBLIC, ports[host]))) == packet(
                    proto, remote, (host, 1000), 63)


@pytest.mark.parametrize("proto", PROTOCOLS)
def test_no_packet_leaves_once_the_ports_have_run_out(nat, proto):
    remote, late = server(proto), 100
    nat = nat("7-9", 3 + late)
    left = [nat.cross(INSIDE, packet(proto, (c.A, port), remote)) for port in [1, 2, 3]]
    assert sorted(map(public_port, left)) == [7, 8, 9]
    # Each flow sends several in a row, so that a burst has references to a removed flow.
    nat.send(INSIDE, *(packet(proto, (c.A, 10 + number // 5), remote) for number in range(late)))
    assert nat.totals() == (3, late, late)


def test_what_belongs_to_no_flow_or_cannot_be_translated_is_dropped(nat):
    remote, host, public = server(c.UDP), (c.A, 1000), (PUBLIC, 2048)
    query, ping = packet(c.UDP, public, remote), packet(c.ICMP, host, server(c.ICMP))
    inside = [packet(c.UDP, host, remote, ttl=1), packet(c.UDP, public, remote),
              packet(c.UDP, remote, public), packet(c.UDP, host, ("224.0.0.1", 1)),
              packet(c.ICMP, (c.A, None), (remote[0], 5)),
              packet(c.TCP, host, remote)[:30], c.ipv4(bytes(8), c.TCP), c.ipv4(bytes(8), c.GRE),
              c.ipv4(c.udp(), options=bytes(4)), c.ipv6(c.udp()), c.ipv4(b"later", offset=8)]
    outside = [packet(c.UDP, remote, host), packet(c.TCP, remote, public),
               packet(c.UDP, (remote[0], 444), public), packet(c.UDP, (SERVERS[1], 443), public),
               packet(c.ICMP, (remote[0], 2048), (PUBLIC, None)), error(query[:27], PUBLIC),
               error(packet(c.UDP, host, remote), PUBLIC), error(query, PUBLIC)[:-1] + b"!",
               error(packet(c.UDP, remote, public), PUBLIC)]
    nat = nat("2048-2048", 2 + len(inside) + len(outside))
    nat.cross(INSIDE, packet(c.UDP, host, remote))
    nat.cross(INSIDE, ping)
    nat.send(INSIDE, *inside)
    nat.send(OUTSIDE, *outside)
    assert nat.totals() == (2, len(inside) + len(outside), 0)


def test_an_error_reaches_the_host_with_the_packet_that_it_sent(nat):
    nat = nat()
    for proto in PROTOCOLS:
        for address in SERVERS:
            left = nat.cross(INSIDE, packet(proto, (c.A, 1000), server(proto, address)))
            sent = packet(proto, (c.A, 1000), server(proto, address), 63)
            for length in [28, len(left)]:
                assert nat.cross(OUTSIDE, error(left[:length], PUBLIC)) == error(
                    sent[:length], c.A, 63)


def test_udp_keeps_having_a_checksum_or_none(nat):
    nat, remote = nat("2000-2000"), server(c.UDP)
    bare = c.ipv4(c.udp(1000, 443), c.UDP, c.A, remote[0])
    assert nat.cross(INSIDE, bare)[20:] == c.udp(2000, 443)
    data = packet(c.UDP, (PUBLIC, 2000), remote, data=bytes(2))[26:28]
    assert nat.cross(INSIDE, packet(c.UDP, (c.A, 1000), remote, data=data))[26:28] == b"\xff\xff"


def test_linux_talks_to_linux_through_it(nat):
    nat, far, data = nat(), "203.0.113.2", bytes(range(256)) * 20
    nat.spaces[INSIDE].ip(f"address add {c.A}/24 dev tap0\nroute add default via {GATEWAY}")
    nat.spaces[OUTSIDE].ip(f"address add {far}/24 dev tap1")

    ping = nat.socket(INSIDE, socket.AF_INET, socket.SOCK_RAW, c.ICMP)
    ping.sendto(packet(c.ICMP, (c.A, 77), (far, None))[20:], (far, 0))
    assert ping.recv(99)[20:] == packet(c.ICMP, (far, None), (c.A, 77))[20:]

    # These datagrams go in four fragments each.
    client, listener = (nat.socket(side, socket.AF_INET, socket.SOCK_DGRAM) for side in range(2))
    listener.bind((far, 53))
    client.sendto(data, (far, 53))
    received, sender = listener.recvfrom(9999)
    listener.sendto(received[::-1], sender)
    assert (sender[0], client.recv(9999)) == (PUBLIC, data[::-1])

    client, listener = (nat.socket(side) for side in range(2))
    listener.bind((far, 80))
    listener.listen()
    client.connect((far, 80))
    with listener.accept()[0] as accepted:
        accepted.sendall(data)
    assert client.makefile("rb").read() == data


def test_wrong_arguments_are_refused(tmp_path):
    for words in [[GATEWAY, PUBLIC], [GATEWAY, PUBLIC, NEXT_HOP, "0-9"]]:
        result = run(NAT, *EAL, lcore_option(), "--", *words, status=1,
                     env={"RUNTIME_DIRECTORY": str(tmp_path)})
        assert "usage: nat" in result.stderr + result.stdout
