# SPDX-License-Identifier: BSD-3-Clause
"""nucaslice-flow with --tunnels inner."""
import pytest

import captures as c
import layers
from flows import FLOW, columns, track
from layers import OUTER, OUTER_PEER
from support import run

KEY = "proto src sport dst dport"
INNER = c.ipv4(c.udp())


@pytest.fixture
def read(tmp_path):
    def read(packets, *options):
        (tmp_path / "in.pcap").write_bytes(c.pcap(packets, c.RAW))
        return track(tmp_path / "in.pcap", "--tunnels=inner", *options).rows
    return read


def in_vxlan(frame, vni=1, **fields):
    return c.ipv4(layers.vxlan(frame, vni), c.UDP, OUTER, OUTER_PEER, **fields)


@pytest.mark.parametrize("outer", [c.ipv4, c.ipv6])
@pytest.mark.parametrize("inner", [c.ipv4, c.ipv6])
def test_every_tunnel_gives_its_inner_flow_and_id(read, outer, inner):
    packets, expected = [], []
    for port, name in enumerate(layers.tunnels(inner(c.udp()))):
        ip = inner(c.udp(port))
        proto, payload, ident = layers.tunnels(ip)[name]
        packets.append(outer(payload, proto))
        expected.append((port, 53, len(ip), ident))
    assert columns(read(packets), "sport dport bytes tunnel_id") == expected


def test_a_tunnel_cut_before_the_inner_addresses_counts_as_the_outer_flow(read):
    packets = [c.ipv4(payload, proto, OUTER, OUTER_PEER)
               for proto, payload, _ in layers.tunnels(INNER).values()]
    rows = read([(0, ip[:cut], len(ip)) for ip in packets for cut in range(20, len(ip))])
    assert {row["src"] for row in rows} == {OUTER, c.A}
    assert sum(row["packets"] for row in rows if row["src"] == c.A) == len(packets) * (
        len(INNER) - 20)


def test_teredo_peers_are_found_on_any_port_by_their_prefix(read):
    client = "2001:0:4136:e378:8000:63bf:3fff:fdd2"
    inner = [c.ipv6(c.udp(), src=client), c.ipv6(c.udp(53, 1000), src=c.B6, dst=client),
             c.ipv6(c.udp()), c.ipv6(c.udp(), src=client, length=999)]
    rows = read([c.ipv4(c.udp(40000, 50000, ip)) for ip in inner])
    assert columns(rows, "src packets rev_packets") == [(client, 1, 1), (c.A, 2, 0)]


def test_control_messages_count_as_the_outer_flow(read):
    frame = c.ethernet(INNER)
    payloads = [c.udp(1, 1701, b"\x80\2\0\7\0\x09" + layers.ppp(INNER)),
                c.udp(2, 1701, b"\0\3" + bytes(6) + frame),
                c.udp(3, 5247, b"\1" + layers.capwap(frame)[9:]),
                c.udp(4, 37008, b"\1\4\0\1\1" + frame), c.udp(5, 37008, b"\1\0\0\7\1" + frame)]
    rows = read([c.ipv4(payload, c.UDP, OUTER) for payload in payloads])
    assert columns(rows, "src sport") == [(OUTER, port) for port in range(1, 6)]


def test_the_id_and_the_inner_vlan_are_in_the_key(read):
    reply = c.ipv4(c.udp(53, 1000), c.UDP, c.B, c.A)
    packets = [in_vxlan(c.ethernet(INNER), 1), in_vxlan(c.ethernet(INNER), 2), INNER,
               in_vxlan(c.ethernet(reply), 2), in_vxlan(c.ethernet(INNER, tags=[(0x8100, 7)]), 2)]
    assert columns(read(packets), "tunnel_id vlan packets rev_packets") == [
        (1, 0, 1, 0), (2, 0, 1, 1), (0, 0, 1, 0), (2, 7, 1, 0)]


def test_both_teids_of_a_gtp_session_make_one_flow(read):
    reply = c.ipv4(c.udp(53, 1000), c.UDP, c.B, c.A)
    packets = [c.ipv4(layers.gtp(INNER, teid=1)), c.ipv4(layers.gtp(reply, teid=2))]
    assert columns(read(packets), "packets rev_packets") == [(1, 1)]


def test_tunnels_nest_four_deep_and_the_innermost_id_counts(read):
    def nested(depth):
        ip = c.ipv4(layers.gtp(INNER), c.UDP, OUTER, OUTER_PEER)
        for vni in range(1, depth):
            ip = in_vxlan(c.ethernet(ip), 10 * depth + vni)
        return ip
    assert columns(read([nested(2), nested(4), nested(5)]), "src dport tunnel_id") == [
        (c.A, 53, 21), (c.A, 53, 41), (OUTER, 2152, 51)]


def test_what_holds_no_ip_counts_as_the_outer_flow(read):
    echo = c.udp(2152, 2152, b"\x32\1\0\4" + bytes(8))
    packets = [in_vxlan(c.ethernet(bytes(28), 0x806)), c.ipv4(echo),
               c.ipv4(c.udp(7, 4789, bytes(99))), c.ipv4(layers.gre(b"", 0), c.GRE)]
    assert columns(read(packets), "proto dport bytes tunnel_id") == [
        (17, 4789, 78, 0), (17, 2152, 40, 0), (17, 4789, 127, 0), (47, 0, 24, 0)]


def test_fragments_inside_a_tunnel_join_their_flow(read):
    inside = [in_vxlan(c.ethernet(ip), vni) for vni in [1, 2] for ip in [
        c.ipv4(b"later", ident=1, offset=16), c.ipv4(c.udp(vni, 53, bytes(8)), ident=1, more=True)]]
    assert columns(read(inside), "tunnel_id sport packets") == [(1, 1, 2), (2, 2, 2)]


def split_tunnel(way):
    """An inner packet of 228 bytes, in three parts."""
    frame = c.ethernet(c.ipv4(c.udp(payload=bytes(200))))
    whole = frame if way == "capwap" else layers.vxlan(frame, 3)
    for at in [0, 96, 192]:
        part, place = whole[at:at + 96], {"ident": 9, "offset": at, "more": at < 192}
        if way == "capwap":
            yield c.ipv4(layers.capwap(part, 0x80 if at < 192 else 0xc0, 9, at), c.UDP, OUTER)
        elif way == "ipv6":
            yield c.ipv6(c.fragment6(part, c.UDP, **place), 44)
        else:
            ip = c.ipv4(part, c.UDP, OUTER, **place)
            yield in_vxlan(c.ethernet(ip), 8) if way == "nested" else ip


@pytest.mark.parametrize("way", ["ipv4", "ipv6", "nested", "capwap"])
def test_the_bytes_of_outer_fragments_count_once(read, way):
    first, second, third = split_tunnel(way)
    for order in [(first, second, third), (third, second, first), (second, first, third)]:
        assert columns(read(order), "src sport packets bytes") == [(c.A, 1000, 1, 228)]
    assert columns(read([second, third]), "sport packets") == [(0, 2)]


def test_the_id_is_a_column_of_every_format(tmp_path):
    (tmp_path / "in.pcap").write_bytes(c.pcap([in_vxlan(c.ethernet(INNER), 5000)], c.RAW))

    def lines(*options):
        return run(FLOW, "-r", tmp_path / "in.pcap", *options).stdout.splitlines()
    assert lines()[0].endswith(",inner_vlan,icmp_type,icmp_code") and ",4789," in lines()[1]
    assert lines("--tunnels=inner")[0] == lines()[0].replace(",icmp_type", ",tunnel_id,icmp_type")
    assert ',"tunnel_id":5000,' in lines("--tunnels=inner", "--format=json")[0]
    assert [line.split()[-1] for line in lines("--tunnels=inner", "--format=table")] == [
        "TUNNEL", "5000"]
