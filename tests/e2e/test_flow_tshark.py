# SPDX-License-Identifier: BSD-3-Clause
"""nucaslice-flow beside tshark, on other projects' captures and on those of layers.py."""
import shutil
from collections import Counter

import pytest

import captures as c
import layers
from flows import track
from support import SOURCE, run, shared

FIELDS = ("frame.protocols frame.len ip.src ip.dst ip.len ip.id ip.frag_offset ipv6.src ipv6.dst "
          "ipv6.plen ipv6.opt.jumbo ipv6.fraghdr.ident ipv6.fraghdr.offset tcp.srcport tcp.dstport "
          "udp.srcport udp.dstport sctp.srcport sctp.dstport").split()
NAMES = sorted(path.name for path in (SOURCE.parent / "shared/captures").glob("*.pcap*"))


def outer_layers(packet):
    """The outermost IP version and the layer on it; None if there is no IP."""
    protocols = packet["frame.protocols"]
    if packet["ip.src"] and ":ip:" not in protocols + ":":
        protocols = protocols.replace(":mpls:", ":mpls:ip:")  # tshark 4.6 leaves it out
    names = [name for name in protocols.split(":") if not name.startswith("ipv6.")]
    names = [name for name in names if name != "ah"] + [None]
    return next(((name, names[at + 1]) for at, name in enumerate(names)
                 if name in ["ip", "ipv6"]), None)


def by_tshark(path):
    """Packets and bytes for each (src, sport, dst, dport)."""
    output = run("tshark", "-n", "-r", path, "-oip.defragment:false", "-oipv6.defragment:false",
                 "-Tfields", "-Eoccurrence=f", *(f"-e{name}" for name in FIELDS)).stdout
    totals, first_fragments = Counter(), {}
    for packet in (dict(zip(FIELDS, line.split("\t"))) for line in output.splitlines()):
        if not (found := outer_layers(packet)):
            continue
        ip, transport = found
        src, dst = packet[f"{ip}.src"], packet[f"{ip}.dst"]
        ports = [int(packet.get(f"{transport}.{end}port") or 0) for end in ["src", "dst"]]
        if ip == "ip":
            length, ident, offset = int(packet["ip.len"]), packet["ip.id"], packet["ip.frag_offset"]
        else:
            length = 40 + (int(packet["ipv6.plen"]) or int(packet["ipv6.opt.jumbo"]))
            ident, offset = packet["ipv6.fraghdr.ident"], packet["ipv6.fraghdr.offset"]
        if int(offset or 0) == 0:
            first_fragments[src, dst, ident] = ports
        sport, dport = first_fragments.get((src, dst, ident), [0, 0])
        totals[src, sport, dst, dport, "packets"] += 1
        totals[src, sport, dst, dport, "bytes"] += length
    return totals


@pytest.mark.parametrize("name", NAMES or ["none"])
def test_packets_bytes_and_ports_equal_tsharks(name):
    path = shared(f"captures/{name}")
    if not shutil.which("tshark"):
        pytest.skip("needs tshark")
    totals = Counter()
    for row in track(path).rows:
        for what in ["packets", "bytes"]:
            totals[row["src"], row["sport"], row["dst"], row["dport"], what] += row[what]
            totals[row["dst"], row["dport"], row["src"], row["sport"], what] += row[f"rev_{what}"]
    assert +totals and +totals == by_tshark(path)


def test_tshark_finds_the_same_packet_in_our_links_and_tunnels(tmp_path):
    """Left out are those that it does not know, or reads so only when it is told to."""
    if not shutil.which("tshark"):
        pytest.skip("needs tshark")
    ip, ng = c.ipv6(c.udp(7777, 7778)), c.Pcapng()
    frames = {**layers.encapsulations(ip), **{
        name: (c.RAW, c.ipv4(payload, proto))
        for name, (proto, payload, _) in layers.tunnels(ip).items()}}
    frames = {name: frame for name, frame in frames.items() if not name.startswith((
        "pseudowire", "dsa", "edsa", "nflog-big", "pktap-", "wifi-decrypted", "cisco-hdlc-directed",
        "frame-relay-directed", "erspan-3-platform", "l2tp3", "capwap-wifi"))}
    (tmp_path / "in").write_bytes(ng.section() + b"".join(
        ng.interface(link) + ng.packet(data, number)
        for number, (link, data) in enumerate(frames.values())))
    ports = run("tshark", "-n", "-r", tmp_path / "in", "-Tfields", "-Eoccurrence=l",
                "-eudp.srcport").stdout.splitlines()
    assert dict(zip(frames, ports)) == dict.fromkeys(frames, "7777")
    assert {row["sport"] for row in track(tmp_path / "in", "--tunnels=inner").rows} == {7777}
