# SPDX-License-Identifier: BSD-3-Clause
"""Usage: seeds.py TARGET FOLDER. Writes the inputs that a fuzzer starts from."""
import gzip
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))
import captures as c  # noqa: E402
import layers  # noqa: E402

PACKETS = [
    c.ipv4(c.tcp(), c.TCP),
    c.ipv4(b"\x08" + bytes(7), c.ICMP),
    c.ipv4(c.udp(), options=b"\x01\x83\x07\x04\x0a\0\0\x07", ident=1, more=True),
    c.ipv6(c.extension(c.fragment6(c.udp(), c.UDP, 1, more=True), 44), 0),
]


def packet_seeds():
    for ip in PACKETS:
        frames = [*layers.encapsulations(ip).values(),
                  (c.ETHERNET, c.ethernet(ip, tags=[(0x88a8, 1), (0x8100, 2)]))]
        for proto, payload, _ in layers.tunnels(ip).values():
            twice = c.ipv6(layers.vxlan(c.ethernet(c.ipv4(payload, proto)), 1))
            frames += [(c.RAW, c.ipv4(payload, proto)), (c.RAW, twice)]
        for link, frame in frames:
            yield link.to_bytes(2, "big") + bytes(1) + frame


def capture_seeds():
    frames = [c.ethernet(ip) for ip in PACKETS]
    for order in "<>":
        ng = c.Pcapng(order)
        files = [c.pcap(frames, order=order, magic=magic) for magic in [0xa1b2c3d4, 0xa1b2cd34]]
        files.append(ng.section() + ng.interface() + ng.interface(c.RAW, 0x8a, 5)
                     + ng.packet(frames[0]) + ng.block(5, "I", 0) + ng.packet(PACKETS[2], 1, 99)
                     + ng.simple_packet(frames[1]) + ng.old_packet(frames[1]))
        for file in files:
            yield from [file, file + file, gzip.compress(file, 0), gzip.compress(file),
                        *(c.compressed(name, file) for name in ["zstd", "xz", "bzip2", "lz4"])]


def profile_import_seeds():
    return [b"3\n21\n11100, 100200\n2, 0, 1, 2\n", b"4\n39\n5b5f575440, 6eb5faa880\n",
            b"8 20\n0x11100 0x100200 0x0\n|2\n0\n1\n2\n"]


def profile_json_seeds():
    files = [HERE.parent / "unit/profile/format-1.json", *HERE.parents[1].glob("profiles/*.json")]
    return [path.read_bytes() for path in files]


def seeds(target):
    """Other targets start from the files in seeds/TARGET, if there are any."""
    made = {"packet": packet_seeds, "capture": capture_seeds,
            "profile_import": profile_import_seeds, "profile_json": profile_json_seeds}
    yield from made.get(target, list)()
    yield from (path.read_bytes() for path in (HERE / "seeds" / target).glob("*"))


if __name__ == "__main__":
    for number, seed in enumerate(seeds(sys.argv[1])):
        (Path(sys.argv[2]) / f"seed-{number}").write_bytes(seed)
