# SPDX-License-Identifier: BSD-3-Clause
"""nucaslice-flow on every kind of packet, and its rules for flows."""
import json
import random
import struct

import pytest

import captures as c
import layers
from flows import columns, track
from support import shared

KEY = "proto src sport dst dport"
S = c.SECOND


@pytest.fixture
def read(tmp_path):
    def read(frames, *options, link=c.RAW):
        (tmp_path / "in.pcap").write_bytes(c.pcap(frames, link))
        return track(tmp_path / "in.pcap", *options)
    return read


@pytest.mark.parametrize("ip, key", [
    (c.ipv4(c.udp()), (17, c.A, 1000, c.B, 53)),
    (c.ipv6(c.tcp(), c.TCP), (6, c.A6, 1000, c.B6, 53))], ids=["4", "6"])
def test_every_encapsulation_gives_the_same_flow(read, ip, key):
    for name, (link, frame) in layers.encapsulations(ip).items():
        assert columns(read([frame], link=link).rows, KEY + " vlan packets bytes") == [
            (*key, 0, 1, len(ip))], name


@pytest.mark.parametrize("order", "<>")
def test_pcapng_of_either_byte_order_holds_them_all(tmp_path, order):
    ng = c.Pcapng(order)
    four, six = (list(layers.encapsulations(ip(c.udp())).values()) for ip in [c.ipv4, c.ipv6])
    frames = four + six
    (tmp_path / "in").write_bytes(ng.section() + b"".join(
        ng.interface(link) + ng.packet(data, number) for number, (link, data) in enumerate(frames)))
    assert columns(track(tmp_path / "in").rows, "packets") == [(len(four),), (len(six),)]


@pytest.mark.parametrize("folder", ["inputs", "more-inputs"])
def test_the_published_inputs_give_their_flows(folder):
    for name, flows in json.loads(shared(f"{folder}/expected.json").read_text()).items():
        options = {"tunnel": ["--tunnels=inner"], "tcp": ["--tcp-end"]}.get(name.split("-")[0], [])
        rows = track(shared(f"{folder}/{name}"), *options).rows
        assert [{key: row[key] for key in flows[0]} for row in rows] == flows, name


def test_a_marvell_tag_keeps_the_vlan_that_it_replaced(read):
    frame = bytes(12) + b"\xe0\x08\xa0\x07" + layers.typed(c.ipv4(c.udp()))
    assert columns(read([frame], link=284).rows, "sport vlan") == [(1000, 7)]


def test_only_the_first_part_of_a_split_arcnet_packet_counts(read):
    result = read([bytes([1, 2, 0xd4, flag, 0, 1]) + c.ipv4(c.udp()) for flag in [3, 2, 4]], link=7)
    assert columns(result.rows, "packets") == [(1,)] and result.skipped == {"not IP": 2}


def test_no_mac_address_makes_a_pseudowire_invent_or_lose_a_flow(read):
    draw = random.Random(1)
    arp = c.ethernet(b"\0\1\x08\0\6\4" + bytes(40), 0x806)
    inner = [c.ethernet(c.ipv4(c.udp(payload=bytes(1400)))), c.ethernet(c.ipv6(c.udp())), arp,
             c.ethernet(c.ipv4(c.udp()), tags=[(0x8100, 5)]), c.ethernet(bytes(99), 0x88cc)]
    macs = [bytes([first, *(draw.choice([0, 0, 8, draw.randrange(256)]) for _ in range(5))]).hex()
            for first in range(0, 256, 2) for _ in range(8)]
    result = read([layers.pseudowire(frame, mac) for frame in inner for mac in macs],
                  link=c.ETHERNET)
    assert columns(result.rows, "src vlan packets") == [
        (c.A, 0, len(macs)), (c.A6, 0, len(macs)), (c.A, 5, len(macs))]
    assert result.skipped == {"not IP": 2 * len(macs)}


def test_ip_over_mpls_may_have_been_offloaded_or_sliced(read):
    ip4, ip6 = c.ipv4(c.udp(payload=bytes(200)), src="8.0.69.0"), c.ipv6(c.udp(payload=bytes(200)))
    packets = [ip4, ip4[:10] + bytes(2) + ip4[12:], ip4[:99], ip6[:99], ip6 + bytes(99)]
    rows = read([c.ethernet(c.mpls(ip), 0x8847) for ip in packets], link=c.ETHERNET).rows
    assert columns(rows, "src packets") == [("8.0.69.0", 3), (c.A6, 2)]


def test_radio_frames_that_are_damaged_or_hold_no_ip_are_skipped(read):
    data = layers.wifi(layers.snap(c.ipv4(c.udp())))
    other = [layers.wifi(data[24:], 0x8000), layers.wifi(b"", 0x4801), b"\xd4" + bytes(9),
             layers.wifi(bytes(range(99)), 0x0841)]
    assert read([layers.radiotap(frame) for frame in other] + [layers.radiotap(data, 0x40)],
                link=127).skipped == {"not IP": 4, "malformed": 1}
    assert read([layers.ppi(data, 105, 4)], link=192).skipped == {"malformed": 1}


def test_every_packet_of_a_radio_aggregate_counts(read):
    bodies = [b"\xaa\xaa\3\0\0\0\x08\6" + bytes(28)] + [
        layers.snap(c.ipv4(c.udp(port, payload=bytes(size))))
        for port, size in enumerate([1472, 1, 2, 3] * 20)]
    subframes = [c.ethernet(body, len(body)) + bytes(-(14 + len(body)) % 4) for body in bodies]
    frame = layers.radiotap(layers.wifi(b"".join(subframes), 0x8801, b"\x80\0"))
    result = read([frame, layers.radiotap(frame[25:], 0x40)], link=127)
    assert columns(result.rows, "sport bytes") == [
        (port, len(body) - 8) for port, body in enumerate(bodies[1:])]
    assert result.skipped == {"not IP": 1, "malformed": 1}
    assert len(read([frame] * 3, "-c1", link=127).rows) == 80


def test_the_summary_names_the_commonest_ether_types(read):
    kinds = {0x806: 7, 0x88cc: 6, 0x1234: 5, 38: 4, 0x88e5: 3, 0x9000: 2, 0x8137: 1}
    frames = [c.ethernet(b"\x2c" * 40, kind, [(0x8100, 1)]) for kind in kinds
              for _ in range(kinds[kind])]
    assert ("not IP: 7 ARP (0x0806), 6 LLDP (0x88cc), 5 of type 0x1234, 4 LLC, "
            "3 encrypted MACsec (0x88e5), 3 of other types") in read(frames, link=c.ETHERNET).stderr


def test_a_frame_cut_at_any_byte_is_accounted_for(read):
    ip = c.ipv6(c.extension(c.tcp(), c.TCP), 0)
    for name, (link, frame) in layers.encapsulations(ip).items():
        cuts = range(frame.index(ip) + len(ip))
        result = read([(0, frame[:cut], len(frame)) for cut in cuts], link=link)
        assert result.skipped == {"truncated": frame.index(ip) + 40}, name
        assert sum(row["bytes"] for row in result.rows) == len(ip) * (len(ip) - 40)
        assert columns(result.rows, "proto sport packets") == [(0, 0, 8), (6, 0, 4), (6, 1000, 16)]


AH = bytes([c.TCP, 4]) + bytes(22)
ROUTE = b"\x01\x83\x07%c" + c.packed("198.51.100.7")
PACKETS = {
    "options": (c.ipv4(c.udp(), options=b"\x94\x04\0\0"), (17, c.A, 1000, c.B, 53)),
    "source route": (c.ipv4(c.udp(), options=ROUTE % 4), (17, c.A, 1000, "198.51.100.7", 53)),
    "finished route": (c.ipv4(c.udp(), options=ROUTE % 8), (17, c.A, 1000, c.B, 53)),
    "sctp": (c.ipv4(struct.pack("!HH8x", 7, 9), c.SCTP), (132, c.A, 7, c.B, 9)),
    "icmp error": (c.ipv4(b"\3\3" + bytes(6) + c.ipv4(c.udp()), c.ICMP), (1, c.A, 0, c.B, 0)),
    "gre": (c.ipv4(b"\0\0\x08\0" + c.ipv4(c.udp(), src="1.1.1.1"), c.GRE), (47, c.A, 0, c.B, 0)),
    "6in4": (c.ipv4(c.ipv6(c.udp()), 41), (41, c.A, 0, c.B, 0)),
    "unknown": (c.ipv4(c.udp(), 253), (253, c.A, 0, c.B, 0)),
    "extensions": (c.ipv6(c.extension(c.extension(c.extension(AH + c.tcp(), 51), 60, 3), 43), 0),
                   (6, c.A6, 1000, c.B6, 53)),
    "esp": (c.ipv6(bytes(32), 50), (50, c.A6, 0, c.B6, 0)),
    "atomic fragment": (c.ipv6(c.fragment6(c.udp(), c.UDP, 1), 44), (17, c.A6, 1000, c.B6, 53)),
    "tso": (c.ipv4(c.tcp(payload=bytes(70000)), c.TCP, length=0), (6, c.A, 1000, c.B, 53)),
    "big tcp": (c.ipv6(c.extension(c.tcp(payload=bytes(300000)), c.TCP), 0, length=0),
                (6, c.A6, 1000, c.B6, 53)),
}


@pytest.mark.parametrize("name", PACKETS)
def test_keys_and_bytes_whatever_the_snap_length(read, name):
    ip, key = PACKETS[name]
    frame = c.ethernet(ip)
    rows = read([(0, frame), (1, frame[:128], len(frame))], link=c.ETHERNET).rows
    assert columns(rows, KEY + " packets bytes") == [(*key, 2, 2 * len(ip))]


def test_padding_is_neither_bytes_nor_ports(read):
    frames = [c.ethernet(ip) + b"\xff" * 20 for ip in [
        c.ipv4(b""), c.ipv6(b"", 59), c.ipv6(b"")]]
    frames.append(c.ethernet(c.ipv6(b"", c.TCP)) + b"\xff" * 10)
    assert columns(read(frames, link=c.ETHERNET).rows, "sport bytes") == [(0, 20)] + [(0, 40)] * 3


def test_bad_packets_are_counted_by_reason(read):
    good = c.ipv4(c.udp())
    malformed = [b"", b"\2" * 9, c.ethernet(good)[:30], c.ethernet(b"\x44" + good[1:]),
                 c.ethernet(b"\x4f" + good[1:]), c.ethernet(c.ipv4(c.udp(), length=19)),
                 c.ethernet(good * 2, c.IPV6), c.ethernet(bytes(400), 0x8847),
                 c.ethernet(b"\0\1\x81\0" * 99, 0x8100)]
    other = [c.ethernet(bytes(28), 0x0806), c.ethernet(b"\x42\x42\3" + bytes(35), 38),
             c.ethernet(c.pppoe(bytes(8), b"\xc0\x21"), 0x8864),
             c.ethernet(b"\xaa\xaa\3\0\0\x0c\x08\0" + good, 40)]
    result = read(malformed + other + [c.ethernet(good)], link=c.ETHERNET)
    assert result.skipped == {"malformed": len(malformed), "not IP": len(other)}
    assert len(result.rows) == 1


def test_vlans_are_in_the_key_unless_switched_off(read):
    stacks = [[], [(0x8100, 0x2005)], [(0x88a8, 5), (0x8100, 6)],
              [(0x9100, 5), (0x8100, 6), (0x88a8, 7), (0x8100, 4095)]]
    frames = [c.ethernet(c.ipv4(c.udp()), tags=tags) for tags in stacks]
    assert columns(read(frames, link=c.ETHERNET).rows, "vlan inner_vlan") == [
        (0, 0), (5, 0), (5, 6), (5, 4095)]
    assert columns(read(frames, "--no-vlan", link=c.ETHERNET).rows, "vlan packets") == [(0, 4)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_fragments_join_their_flow(read, order):
    def parts(ident, port):
        first = c.udp(port, payload=bytes(8))
        yield [c.ipv4(first if n == 0 else b"\xee" * 16, ident=ident, offset=16 * n, more=n < 2)
               for n in order]
        first = c.extension(c.udp(port, payload=b""), c.UDP)
        yield [c.ipv6(c.fragment6(first if n == 0 else b"\xee" * 16, 60, ident, 16 * n, n < 2), 44)
               for n in order]
    interleaved = [part for step in zip(*parts(1, 111), *parts(2, 222)) for part in step]
    rows = read(interleaved + [c.ipv4(b"\xee" * 8, ident=3, offset=8)]).rows
    assert sorted(columns(rows, "src proto sport packets bytes")) == [
        (c.A, 17, 0, 1, 28), (c.A, 17, 111, 3, 108), (c.A, 17, 222, 3, 108),
        (c.A6, 17, 111, 3, 192), (c.A6, 17, 222, 3, 192)]


def ask(flags=0x10, port=1000):
    return c.ipv4(c.tcp(port, 53, flags), c.TCP, c.B, c.A)


def answer(flags=0x10):
    return c.ipv4(c.tcp(53, 1000, flags, b"12345"), c.TCP, c.A, c.B)


def test_both_directions_make_one_record(read):
    assert read([(5 * S + 1000, ask(0x02)), (6 * S, answer(0x12)), (7 * S, ask(0x81))]).rows == [{
        "first": "5.000001000", "last": "7.000000000", "proto": 6, "src": c.B, "sport": 1000,
        "dst": c.A, "dport": 53, "vlan": 0, "packets": 2, "bytes": 80, "rev_packets": 1,
        "rev_bytes": 45, "tcp_flags": 0x83, "rev_tcp_flags": 0x12, "end_reason": "flush",
        "inner_vlan": 0, "icmp_type": 0, "icmp_code": 0}]


def test_timeouts(read):
    frames = [(0, ask())] + [(t * S, answer()) for t in [*range(50, 400, 50), 411]]
    names = "src packets rev_packets end_reason"
    assert columns(read(frames).rows, names) == [
        (c.B, 1, 5, "active"), (c.B, 0, 2, "idle"), (c.A, 1, 0, "flush")]
    assert columns(read(frames, "--idle=0", "--active=0").rows, names) == [(c.B, 1, 8, "flush")]
    assert len(read(frames, "--idle=49.5").rows) == len(frames)


def test_time_may_step_back_and_lie_past_2038(read):
    rows = read([((2**32 - 1) * S, ask()), ((2**32 - 100) * S, answer())]).rows
    assert columns(rows, "first last") == [("4294967196.000000000", "4294967295.000000000")]


def test_the_earliest_packet_sets_the_direction_wherever_it_is_stored(read):
    rows = read([(2 * S, answer(0x12)), (S, ask(0x02)), (3 * S, ask())]).rows
    assert columns(rows, "src packets tcp_flags rev_bytes") == [(c.B, 2, 0x12, 45)]


@pytest.mark.parametrize("ending", [[ask(0x11), answer(0x11), ask()], [answer(0x14), ask(), ask()]],
                         ids=["fin", "rst"])
def test_tcp_end_gives_reused_ports_a_new_record(read, ending):
    frames = [ask(0x02), answer(0x12), *ending, answer(0x02), ask(0x12)]
    assert columns(read(frames, "--tcp-end").rows, "src packets rev_packets end_reason") == [
        (c.B, 3, 2, "closed"), (c.A, 1, 1, "flush")]
    assert len(read(frames).rows) == 1


def test_a_full_table_ends_the_idlest_flow(read):
    result = read([ask(port=port) for port in [1, 2, 3, 1, 4]], "--max-flows=3")
    assert columns(result.rows, "sport end_reason")[0] == (2, "limit")
    assert len(result.rows) == 4 and "1 of them ended early" in result.stderr
