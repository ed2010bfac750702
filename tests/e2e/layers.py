# SPDX-License-Identifier: BSD-3-Clause
"""Wraps an IP packet in each link type, tag and tunnel that the parser knows."""
import struct

import captures as c

OUTER, OUTER_PEER = "203.0.113.1", "203.0.113.2"
TEB = 0x6558


def is_six(ip):
    return ip[0] >> 4 == 6


def kind_of(ip):
    return c.IPV6 if is_six(ip) else c.IPV4


def typed(ip):
    return struct.pack("!H", kind_of(ip)) + ip


def snap(ip):
    return b"\xaa\xaa\x03\0\0\0" + typed(ip)


def ppp(ip):
    return (b"\0\x57" if is_six(ip) else b"\0\x21") + ip


def wifi(body, control=0x0801, more=b""):
    return struct.pack("!H22x", control) + more + body


def radiotap(frame, flags=0):
    """With two words of presence bits, so that the time before the flags needs padding."""
    return struct.pack("<BxHII4xQB", 0, 25, 0x80000003, 0, 1, flags) + frame


def ppi(frame, link, flags=0):
    return struct.pack("<BBHIHHQH10x", 0, 0, 32, link, 2, 20, 1, flags) + frame


def erf(payload, kind, extensions=b""):
    kind |= 0x80 if extensions else 0
    return struct.pack("!QBBHHH", 1, kind, 4, 16 + len(extensions + payload), 0,
                       len(payload)) + extensions + payload


def nflog(ip, order, family):
    def attribute(kind, value):
        return struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
    return (bytes([family, 0, 0, 0]) + attribute(1, struct.pack("!H2x", kind_of(ip)))
            + attribute(10, b"drop\0") + attribute(9, ip))


def pktap(frame, link, order="<"):
    return struct.pack(order + "III96x", 108, 1, link) + frame


def nsh(payload, protocol, words=2):
    return bytes([0x0f, 0xc0 | words, 2, protocol]) + bytes(4 * words - 4) + payload


def pseudowire(frame, mac):
    return c.ethernet(c.mpls(bytes.fromhex(mac) + frame[6:]), 0x8847)


def links(ip):
    """As name: (link type, frame)."""
    six, ethernet = is_six(ip), c.ethernet(ip)
    arcnet, nlpid = (b"\xc4", b"\x8e") if six else (b"\xd4", b"\xcc")
    frames = {
        "cooked": (c.COOKED, struct.pack("!HHH8s", 0, 1, 6, b"") + typed(ip)),
        "cooked-snap": (c.COOKED, struct.pack("!HHH8sH", 0, 1, 6, b"", 4) + snap(ip)),
        "cooked2": (c.COOKED2, struct.pack("!HHIHBB8s", kind_of(ip), 0, 1, 1, 0, 6, b"") + ip),
        "null-little": (c.NULL, struct.pack("<I", 30 if six else 2) + ip),
        "null-big": (c.NULL, struct.pack(">I", 28 if six else 2) + ip),
        "loop": (c.LOOP, struct.pack(">I", 24 if six else 2) + ip),
        "ppp": (9, b"\xff\3" + ppp(ip)),
        "ppp-bare": (9, ppp(ip)),
        "ppp-short": (9, ppp(ip)[1:]),
        "ppp-bridged": (9, b"\0\x31\0\1" + ethernet),
        "ppp-serial": (50, b"\xff\3" + ppp(ip)),
        "ppp-serial-cisco": (50, b"\x0f\0" + typed(ip)),
        "ppp-directed": (204, b"\1\xff\3" + ppp(ip)),
        "pppoe-link": (51, c.pppoe(ip, ppp(ip)[:2])),
        "cisco-hdlc": (104, b"\x0f\0" + typed(ip)),
        "cisco-hdlc-mpls": (104, b"\x0f\0\x88\x47" + c.mpls(ip)),
        "cisco-hdlc-directed": (205, b"\0\x0f\0" + typed(ip)),
        "nflog-little": (239, nflog(ip, "<", 10 if six else 2)),
        "nflog-big": (239, nflog(ip, ">", 10 if six else 2)),
        "nflog-bridge": (239, nflog(ip, "<", 7)),
        "pflog-freebsd": (117, bytes([61, 28 if six else 2]) + bytes(62) + ip),
        "pflog-openbsd": (117, bytes([100, 24 if six else 2]) + bytes(98) + ip),
        "pktap": (258, pktap(ethernet, c.ETHERNET)),
        "pktap-big-raw": (258, pktap(ip, 12, ">")),
        "wifi": (105, wifi(snap(ip))),
        "wifi-qos-ht-wds": (105, wifi(snap(ip), 0x8883, bytes(12))),
        "wifi-decrypted": (105, wifi(b"\1\0\0\x20\0\0\0\0" + snap(ip), 0x0841)),
        "wifi-aggregate": (105, wifi(c.ethernet(snap(ip), len(snap(ip))), 0x8801, b"\x80\0")),
        "radiotap-padded": (127, radiotap(wifi(bytes(2) + snap(ip), 0x8801, bytes(2)), 0x20)),
        "prism": (119, struct.pack("<II136x", 0x44, 144) + wifi(snap(ip))),
        "avs": (163, struct.pack("!II56x", 0x80211001, 64) + wifi(snap(ip))),
        "ppi-wifi": (192, ppi(wifi(snap(ip)), 105)),
        "ppi-ethernet": (192, ppi(ethernet, c.ETHERNET)),
        "erf": (197, erf(bytes(2) + ethernet, 2)),
        "erf-extended": (197, erf(bytes(2) + ethernet, 2, b"\x91" + bytes(7) + b"\3" + bytes(7))),
        "erf-pos": (197, erf(b"\xff\3" + ppp(ip), 1)),
        "erf-ip": (197, erf(ip, 23 if six else 22)),
        "juniper": (178, b"MGC\0" + ethernet),
        "juniper-extended": (178, b"MGC\x81\0\3\3\1\1" + ethernet),
        "juniper-no-link": (178, b"MGC\2" + struct.pack("<I", 6 if six else 2) + ip),
        "ipoib": (242, bytes(40) + struct.pack("!H2x", kind_of(ip)) + ip),
        "pktap-macos": (149, pktap(ethernet, c.ETHERNET)),
        "fddi": (10, b"\x50" + ethernet[:12] + snap(ip)),
        "ipnet": (226, struct.pack("!BB2xI16x", 1, 26 if six else 2, len(ip)) + ip),
        "arcnet": (7, b"\1\2" + arcnet + b"\0\0\1" + ip),
        "arcnet-exception": (7, b"\1\2" + arcnet + b"\xff\xff\xff" + arcnet + b"\0\0\1" + ip),
        "arcnet-linux": (129, b"\1\2\0\0" + arcnet + b"\0\0\1" + ip),
        "frame-relay-cisco": (107, b"\x18\x41" + typed(ip)),
        "frame-relay": (107, b"\x18\x41\3" + nlpid + ip),
        "frame-relay-address-3": (107, b"\x18\x40\1\3" + nlpid + ip),
        "frame-relay-address-4": (107, b"\x18\x40\0\1\3" + nlpid + ip),
        "frame-relay-snap": (107, b"\x18\x41\3\0\x80\0\0\0" + typed(ip)),
        "frame-relay-bridged": (107, b"\x18\x41\3\0\x80\0\x80\xc2\0\7" + ethernet),
        "frame-relay-ppp": (107, b"\x18\x41\3\xcf" + ppp(ip)),
        "frame-relay-directed": (206, b"\1\x18\x41\3" + nlpid + ip),
        "dsa-broadcom": (281, ethernet[:12] + b"\0\0\x20\1" + typed(ip)),
        "dsa-broadcom-prepended": (282, b"\0\0\x20\1" + ethernet),
        "dsa-marvell": (284, ethernet[:12] + b"\xc0\x08\x0f\xff" + typed(ip)),
        "edsa-marvell": (285, ethernet[:12] + b"\xda\xda\0\0\xc0\x08\0\1" + typed(ip)),
    }
    if not six:
        frames["arcnet-old"] = (7, b"\1\2\xf0" + ip)
    frames.update({f"raw-{link}": (link, ip) for link in [12, 14, c.RAW, 229 if six else 228]})
    return frames


def tags(ip):
    """Ethernet frames, by name."""
    ethernet, check_value = c.ethernet(ip), b"Z" * 16
    return {
        "ethernet": ethernet,
        "padded": ethernet + b"\xff" * 30,
        "priority-tag": c.ethernet(ip, tags=[(0x8100, 0xe000)]),
        "snap": c.ethernet(snap(ip), len(snap(ip))),
        "mpls": c.ethernet(c.mpls(ip, 3), 0x8847),
        "pseudowire": c.ethernet(c.mpls(bytes(4) + ethernet), 0x8847),
        **{f"pseudowire-{mac}": pseudowire(ethernet, mac) for mac in [
            "00005e005302", "020000000002", "4a0000000002", "460000300002", "600000000002",
            "6c0000000010"]},
        "pppoe": c.ethernet(c.pppoe(ip, ppp(ip)[:2]), 0x8864),
        "pppoe-short": c.ethernet(c.pppoe(ip, ppp(ip)[1:2]), 0x8864),
        "fabricpath": c.ethernet(b"\0\x60" + ethernet, 0x8903),
        "trill": c.ethernet(b"\0\x4a" + bytes(8) + ethernet, 0x22f3),
        "vn-tag": c.ethernet(b"\x80\5\0\0" + typed(ip), 0x8926),
        "e-tag": c.ethernet(bytes(6) + typed(ip), 0x893f),
        "pbb": c.ethernet(b"\0\0\1\0" + ethernet, 0x88e7),
        "macsec": c.ethernet(b"\0\0\0\0\0\7" + typed(ip) + check_value, 0x88e5),
        "macsec-sci": c.ethernet(b"\x20\0\0\0\0\7" + bytes(8) + typed(ip) + check_value, 0x88e5),
        "nsh": c.ethernet(nsh(ip, 2 if is_six(ip) else 1, 6), 0x894f),
        "nsh-ethernet": c.ethernet(nsh(ethernet, 3), 0x894f),
        "edsa": c.ethernet(b"\0\0\xc0\x08\0\1" + typed(ip), 0xdada),
        "cisco-metadata": c.ethernet(b"\1\1\0\1\0\x10" + typed(ip), 0x8909),
        "arista-64": c.ethernet(b"\0\1\0\x10" + bytes(8) + typed(ip), 0xd28b),
        "arista-48": c.ethernet(b"\0\1\1\x20" + bytes(6) + typed(ip), 0xd28b),
    }


def encapsulations(ip):
    """Every way to frame one IP packet, as name: (link type, frame)."""
    return {**{name: (c.ETHERNET, frame) for name, frame in tags(ip).items()}, **links(ip)}


def vxlan(frame, vni):
    return c.udp(50000, 4789, struct.pack("!II", 8 << 24, vni << 8) + frame)


def gre(payload, kind, flags=0, fields=b""):
    return struct.pack("!HH", flags, kind) + fields + payload


def gtp(ip, flags=0x30, more=b"", teid=77):
    return c.udp(2152, 2152, struct.pack("!BBHI", flags, 255, len(more + ip), teid) + more + ip)


def capwap(frame, flags=0, ident=0, offset=0, ports=(50000, 5247)):
    return c.udp(*ports, struct.pack("!IHH", 2 << 19 | 1 << 9 | flags, ident, offset) + frame)


def tzsp(frame, link, tags=b""):
    return c.udp(50000, 37008, struct.pack("!BBH", 1, 0, link) + tags + b"\1" + frame)


def teredo(ip):
    """Teredo carries only IPv6."""
    origin, authentication = bytes(8), b"\0\1\2\3" + bytes(14)
    return {} if not is_six(ip) else {
        "teredo": (c.UDP, c.udp(50000, 3544, ip), 0),
        "teredo-origin": (c.UDP, c.udp(3544, 50000, origin + ip), 0),
        "teredo-authenticated": (c.UDP, c.udp(3544, 50000, authentication + origin + ip), 0),
    }


def tunnels(ip):
    """As name: (the outer IP packet's protocol, its payload, the tunnel's ID)."""
    ethernet, kind, radio = c.ethernet(ip), kind_of(ip), wifi(snap(ip))
    session, cookie, sublayer = b"\0\0\0\7", b"E\0\0\x20 ok.", b"\x40\0\0\1"

    def geneve(payload, kind, options=b""):
        return c.udp(50000, 6081, struct.pack("!BxHI", len(options) // 4, kind, 9 << 8)
                     + options + payload)

    def erspan3(payload, last):
        return gre(struct.pack("!HH6xH", 0x2000, 0xfc00 | 1023, last) + payload, 0x22eb, 0x1000,
                   bytes(4))
    return {
        "vxlan": (c.UDP, vxlan(ethernet, 0xffffff), 0xffffff),
        "vxlan-gpe": (c.UDP, c.udp(1, 4790, struct.pack("!B2xBI", 12, 1 + is_six(ip), 5 << 8) + ip),
                      5),
        "geneve": (c.UDP, geneve(ethernet, TEB), 9),
        "geneve-options": (c.UDP, geneve(ip, kind, b"\1\2\3\1" + bytes(4)), 9),
        "gre": (c.GRE, gre(ip, kind), 0),
        "gre-all-fields": (c.GRE, gre(ip, kind, 0xb000, struct.pack("!III", 0, 2**32 - 1, 3)),
                           2**32 - 1),
        "gre-ethernet": (c.GRE, gre(ethernet, TEB, 0x2000, struct.pack("!I", 6)), 6),
        "gre-mpls": (c.GRE, gre(c.mpls(ip), 0x8847), 0),
        "pptp": (c.GRE, gre(ppp(ip), 0x880b, 0x3081, struct.pack("!HHII", len(ip) + 2, 1, 1, 1)),
                 0),
        "erspan-1": (c.GRE, gre(ethernet, 0x88be), 0),
        "erspan-2": (c.GRE, gre(struct.pack("!HH4x", 0x1000, 0x1800 | 12) + ethernet, 0x88be,
                                0x1000, bytes(4)), 12),
        "erspan-3": (c.GRE, erspan3(ethernet, 0), 1023),
        "erspan-3-platform-ip": (c.GRE, erspan3(bytes(8) + ip, 2 << 10 | 1), 1023),
        "gtp-u": (c.UDP, gtp(ip), 0),
        "gtp-u-sequence": (c.UDP, gtp(ip, 0x32, b"\0\1\0\x85"), 0),
        "gtp-u-5g": (c.UDP, gtp(ip, 0x34, b"\0\0\0\x85" + b"\1\x10\1\x40" + b"\1\x08\x68\0"), 0),
        "ip-in-ip": (41 if is_six(ip) else 4, ip, 0),
        "gre-in-udp": (c.UDP, c.udp(50000, 4754, gre(ip, kind, 0x2000, struct.pack("!I", 8))), 8),
        "gre-wifi": (c.GRE, gre(radio, 0x8200), 0),
        "gre-wifi-last": (c.GRE, gre(radio, 0x8370), 0),
        "gre-frame-relay": (c.GRE, gre(b"\x18\x41" + typed(ip), 0x6559), 0),
        "gre-wccp": (c.GRE, gre(bytes(4) + ip, 0x883e), 0),
        "gre-eoip": (c.GRE, gre(ethernet, 0x6400, 0x2001, struct.pack("!HH", len(ethernet), 1)), 0),
        "mpls-in-udp": (c.UDP, c.udp(50000, 6635, c.mpls(ip, 2)), 0),
        "mpls-in-ip": (137, c.mpls(ip), 0),
        "etherip": (97, b"\x30\0" + ethernet, 0),
        "ethernet-in-ip": (143, ethernet, 0),
        "l2tp": (c.UDP, c.udp(1701, 1701, b"\0\2\0\7\0\x09\xff\3" + ppp(ip)), 0),
        "l2tp-all-fields": (c.UDP, c.udp(1701, 50000, struct.pack(
            "!7H3x", 0x4a02, 19 + len(ip), 7, 9, 1, 1, 3) + ppp(ip)), 0),
        "l2tp-from-gtps-port": (c.UDP, c.udp(2152, 1701, b"\0\2\0\7\0\x09" + ppp(ip)), 0),
        "l2tp3": (c.UDP, c.udp(1701, 1701, b"\0\3\0\0" + session + sublayer + ethernet), 0),
        "l2tp3-in-ip": (115, session + ethernet, 0),
        "l2tp3-cookie": (115, session + cookie + sublayer + ethernet, 0),
        "l2tp3-hdlc": (115, session + cookie[4:] + b"\x0f\0" + typed(ip), 0),
        "capwap": (c.UDP, capwap(ethernet, ports=(5247, 50000)), 0),
        "capwap-wifi": (c.UDP, capwap(radio, 0x100), 0),
        "capwap-cisco": (c.UDP, capwap(wifi(snap(ip), 0x0108), 0x100), 0),
        "tzsp": (c.UDP, tzsp(ethernet, 1), 0),
        "tzsp-wifi-tags": (c.UDP, tzsp(radio, 18, b"\0\x0a\1\1\x12\1\6"), 0),
        **teredo(ip),
    }
