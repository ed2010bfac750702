# SPDX-License-Identifier: BSD-3-Clause
"""A strict reader of IPFIX, and collectors on loopback, for the tests of the exporter."""
import ipaddress
import socket
import struct
import threading

REVERSE = 29305
NAMES = {1: "bytes", 2: "packets", 4: "proto", 6: "tcp_flags", 7: "sport", 8: "src", 11: "dport",
         12: "dst", 27: "src", 28: "dst", 58: "vlan", 136: "end_reason", 152: "first", 153: "last",
         245: "inner_vlan", 351: "segment", 10: "interface", 34: "sampling", 32: "icmp",
         139: "icmp"}
REASONS = {1: "idle", 2: "active", 3: "closed", 4: "flush", 5: "limit"}


def split(data, header):
    """Cuts data into parts that each have their length in their third and fourth bytes."""
    at = 0
    while at < len(data):
        length, = struct.unpack_from("!H", data, at + 2)
        assert header < length <= len(data) - at
        yield data[at:at + length]
        at += length


def read_templates(body):
    while body:
        ident, count = struct.unpack_from("!HH", body)
        at, fields = 4, []
        for _ in range(count):
            element, length = struct.unpack_from("!HH", body, at)
            reverse = element >> 15
            assert not reverse or body[at + 4:at + 8] == struct.pack("!I", REVERSE)
            fields.append(("rev_" * reverse + NAMES[element & 0x7fff], length))
            at += 4 + 4 * reverse
        yield ident, fields
        body = body[at:]


def templates_of(data):
    """Those of the first message."""
    return {ident: fields for one_set in split(next(split(data, 16))[16:], 4)
            for ident, fields in read_templates(one_set[4:])}


def read_records(body, fields):
    at = 0
    while at < len(body):
        record = {}
        for name, length in fields:
            value, at = body[at:at + length], at + length
            record[name] = (str(ipaddress.ip_address(value)) if name in ["src", "dst"]
                            else int.from_bytes(value, "big"))
        yield {**record, "end_reason": REASONS[record["end_reason"]]}
    assert at == len(body)


def decode(data, domain=0):
    """The records of one file or connection, whose sequence numbers must have no gap."""
    templates, rows = {}, []
    for message in split(data, 16):
        version, _, _, *numbers = struct.unpack_from("!HHIII", message)
        assert (version, *numbers) == (10, len(rows), domain)
        for one_set in split(message[16:], 4):
            ident = int.from_bytes(one_set[:2], "big")
            if ident == 2:
                templates.update(read_templates(one_set[4:]))
            else:
                rows += read_records(one_set[4:], templates[ident])
    return rows


def as_ipfix(rows, biflow=False):
    """Rows of CSV, as IPFIX has them. Without `biflow` they must have one direction each."""
    def convert(row):
        icmp = 256 * row["icmp_type"] + row["icmp_code"]
        return {**{name: value for name, value in row.items()
                   if not name.startswith("icmp_") and (biflow or not name.startswith("rev_"))},
                **{name: int(row[name].replace(".", "")) // 10**6 for name in ["first", "last"]},
                **({"icmp": icmp, "dport": icmp} if row["proto"] in [1, 58] else {}),
                "interface": 1, "sampling": 1}
    return [convert(row) for row in rows]


class Collector:
    """Holds a port of its own. It is down until start(): TCP does not listen, and UDP is connected
    to itself, so that the kernel refuses every other sender."""

    def __init__(self, scheme, host="127.0.0.1"):
        self.tcp, self.chunks, self.stopping, self.thread = scheme == "tcp", [], False, None
        self.family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.socket = self.bound((host, 0))
        self.address = self.socket.getsockname()
        self.url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.address[1]}"
        if not self.tcp:
            self.socket.connect(self.address)

    def bound(self, address):
        end = socket.socket(self.family, socket.SOCK_STREAM if self.tcp else socket.SOCK_DGRAM)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
        end.settimeout(0.02)
        end.bind(address)
        return end

    def start(self, reading=True):
        if self.tcp:
            self.socket.listen()
        else:
            self.socket.close()
            self.socket = self.bound(self.address)
        if reading:
            self.thread = threading.Thread(target=self.read)
            self.thread.start()
        return self

    def read(self):
        source = None if self.tcp else self.socket
        while True:
            last_try = self.stopping
            try:
                source = source or self.socket.accept()[0]
                source.settimeout(0.02)
                if not (chunk := source.recv(65536)):
                    break
                self.chunks.append(chunk)
            except socket.timeout:
                if last_try:
                    break
        if source:
            source.close()

    def stop(self):
        """Reads what is waiting, and returns all that came."""
        self.stopping = True
        if self.thread:
            self.thread.join()
        self.socket.close()
        return b"".join(self.chunks)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
