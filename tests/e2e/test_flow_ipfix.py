# SPDX-License-Identifier: BSD-3-Clause
"""nucaslice-flow's IPFIX, read by our own reader, by nfdump, by pmacct and by tshark."""
import csv
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import captures as c
import layers
from dpdk import needs_namespaces
from flows import FLOW, PIPES, columns, records, started, track, wait_for
from ipfix import Collector, as_ipfix, decode, templates_of
from support import BUILD, run

S = c.SECOND
MANY = 50000
MIXED_RECORDS = 4501 + 8


def icmp(kind, code=0, six=False, reply=False):
    make, hosts = (c.ipv6, [c.A6, c.B6]) if six else (c.ipv4, [c.A, c.B])
    return c.ethernet(make(bytes([kind, code]) + bytes(30), 58 if six else 1,
                           *(hosts[::-1] if reply else hosts)))


ICMP = [icmp(8), icmp(0, reply=True), icmp(3, 1), icmp(3, 3), icmp(11),
        icmp(128, six=True), icmp(129, six=True, reply=True), icmp(1, 4, six=True)]


def mixed_frames(flows):
    """Both IP versions, VLANs, ICMP, replies, and every reason to end."""
    yield from c.timed(ICMP)
    for number in range(flows):
        make = c.ipv6 if number % 3 == 0 else c.ipv4
        hosts = (c.A6, c.B6) if number % 3 == 0 else (c.A, c.B)
        tags = [(0x88a8, 5), (0x8100, 4095)][:number % 5]
        time = 1700000000 * S + number * S // 7 + number // 2000 * 99 * S
        yield time, c.ethernet(make(c.tcp(number, 80, 0x02), c.TCP, *hosts), tags=tags)
        if number % 2:
            reply = c.tcp(80, number, 0x14 if number % 4 == 1 else 0x12, bytes(number % 99))
            yield time + 5000000, c.ethernet(make(reply, c.TCP, *hosts[::-1]), tags=tags)
        if number < 300:
            yield time, c.ethernet(c.ipv4(c.udp()))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("ipfix") / "mixed.pcap"
    path.write_bytes(c.pcap(mixed_frames(3000)))
    return path


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    path = tmp_path_factory.mktemp("ipfix") / "many.pcap"
    path.write_bytes(run(BUILD / "apps/flow/pcap-baseline", "write", 3 * MANY, MANY, 4,
                         text=False).stdout)
    return path


def test_a_file_holds_what_csv_does(mixed, tmp_path):
    options = ["--tcp-end", "--active=30", "--idle=20", "--max-flows=110"]
    for ours, csvs in [([], ["--uniflow"]), (["--biflow"], [])]:
        run(FLOW, "-r", mixed, *options, *ours, "-o", tmp_path / "out.ipfix", "--export-domain=7")
        rows = decode((tmp_path / "out.ipfix").read_bytes(), 7)
        assert rows == as_ipfix(track(mixed, *options, *csvs).rows, biflow=bool(ours))
        assert {row["end_reason"] for row in rows} == {"idle", "active", "closed", "flush", "limit"}


def exported(frames, *options, link=c.ETHERNET):
    return run(FLOW, "-r-", "--format=ipfix", *options, input=c.pcap(frames, link),
               text=False).stdout


def test_each_direction_has_its_own_times_an_interface_and_a_sampling_rate():
    there, back = c.ethernet(c.ipv4(c.udp(1, 2))), c.ethernet(c.ipv4(c.udp(2, 1), c.UDP, c.B, c.A))
    frames = [(1 * S, there), (2 * S, back), (3 * S, there), (4 * S, back), (5 * S, back)]
    assert columns(decode(exported(frames, "--export-interface=9")),
                   "src sport packets first last interface sampling") == [
        (c.A, 1, 2, 1000, 3000, 9, 1), (c.B, 2, 3, 2000, 5000, 9, 1)]


def test_icmp_is_kept_apart_by_type_and_code_with_an_echo_and_its_reply_together(tmp_path):
    (tmp_path / "in").write_bytes(c.pcap(ICMP))
    assert sorted(columns(track(tmp_path / "in").rows,
                          "proto icmp_type icmp_code packets rev_packets sport dport")) == [
        (1, 3, 1, 1, 0, 0, 0), (1, 3, 3, 1, 0, 0, 0), (1, 8, 0, 1, 1, 0, 0), (1, 11, 0, 1, 0, 0, 0),
        (58, 1, 4, 1, 0, 0, 0), (58, 128, 0, 1, 1, 0, 0)]
    assert sorted(divmod(row["icmp"], 256) for row in decode(exported(ICMP))) == [
        (0, 0), (1, 4), (3, 1), (3, 3), (8, 0), (11, 0), (128, 0), (129, 0)]


def test_no_template_id_has_two_shapes():
    runs = [templates_of(exported([], *biflow, *tunnels))
            for biflow in [[], ["--biflow"]] for tunnels in [[], ["--tunnels=inner"]]]
    assert len(set().union(*runs)) == sum(map(len, runs)) == 16


def test_uniflow_gives_a_record_for_each_direction_that_has_packets(mixed):
    expected = [row for both in track(mixed).rows for row in columns([both], "src sport bytes")
                + columns([both], "dst dport rev_bytes") if row[2] > 0]
    rows = decode(run(FLOW, "-r", mixed, "--format=ipfix", text=False).stdout)
    assert columns(rows, "src sport bytes") == expected and "rev_bytes" not in rows[0]
    assert columns(track(mixed, "--uniflow").rows, "src sport bytes") == expected


def test_the_tunnels_id_is_exported_with_its_type():
    inner = c.ethernet(c.ipv6(c.udp()))
    nvgre = bytes.fromhex("2000 6558 00000700") + inner
    frames = [c.ipv4(layers.vxlan(inner, 5000)), c.ipv4(nvgre, c.GRE), c.ipv4(c.udp())]
    assert sorted(divmod(row["segment"], 1 << 56)
                  for row in decode(exported(frames, "--tunnels=inner", link=c.RAW))) == [
        (0, 0), (1, 5000), (2, 0x700)]


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_collector_with_a_small_buffer_gets_every_record(mixed, scheme, host):
    try:
        collector = Collector(scheme, host).start()
    except OSError:
        pytest.skip(f"loopback has no {host}")
    with collector:
        result = run(FLOW, "-r", mixed, "--export", collector.url)
        assert decode(collector.stop()) == as_ipfix(track(mixed, "--uniflow").rows)
    assert result.stdout == "" and f"{MIXED_RECORDS} records exported, 0 lost" in result.stderr
    if scheme == "udp":
        templates = [at for at, chunk in enumerate(collector.chunks) if chunk[16:18] == b"\0\2"]
        assert templates == list(range(0, len(collector.chunks), 65))
        assert 1300 < max(map(len, collector.chunks)) <= 1400


SMALL_MTU = """
import subprocess, sys
from ipfix import Collector, decode
subprocess.run("ip link set lo up mtu 700".split(), check=True)
with Collector("udp").start() as collector:
    subprocess.run([*sys.argv[1:], "--export", collector.url], check=True)
    print(len(decode(collector.stop())), max(map(len, collector.chunks)))
"""


def test_messages_fit_a_small_mtu(mixed):
    needs_namespaces()
    count, longest = map(int, run("unshare", "--net", sys.executable, "-c", SMALL_MTU, FLOW, "-r",
                                  mixed, cwd=Path(__file__).parent).stdout.split())
    assert count == MIXED_RECORDS and 550 < longest <= 700 - 28


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_collector_that_is_down_costs_only_its_own_records(mixed, scheme):
    with Collector(scheme) as down, Collector(scheme).start() as up:
        result = track(mixed, "--export", down.url, "--export", up.url, "--uniflow", status=1)
        assert decode(up.stop()) == as_ipfix(result.rows)
    assert result.stderr.count(f"{down.url}: Connection refused") == 1
    assert f"{down.url}: {MIXED_RECORDS} of {MIXED_RECORDS} records were lost" in result.stderr


def test_collectors_that_stop_reading_are_given_up_on(many):
    with ExitStack() as stack:
        urls = [stack.enter_context(Collector(scheme).start(reading=False)).url
                for scheme in ["udp", "tcp"]]
        for process in [stack.enter_context(
                started(FLOW, "-r", many, "--biflow", "--export", url, **PIPES)) for url in urls]:
            log = process.communicate(timeout=120)[1].decode()
            sent, lost = map(int, re.search(r"(\d+) records exported, (\d+) lost", log).groups())
            assert "stopped reading" in log and 0 < sent < 2000 and sent + lost == MANY
            assert process.returncode == 1


def test_a_slow_sink_neither_holds_up_a_stop_nor_costs_another(many, tmp_path):
    """The five runs wait side by side. Nothing reads their standard output."""
    with ExitStack() as stack:
        # At the default rate for another host, a full table would take 20 s.
        sink = stack.enter_context(Collector("udp").start())
        paced = stack.enter_context(started(FLOW, "-r-", "--export-rate=50000", "--export",
                                            sink.url, **PIPES))
        subprocess.run([BUILD / "apps/flow/pcap-baseline", "write", "1000000", "1000000", "4"],
                       stdout=paced.stdin, check=True)
        paced.terminate()
        runs = []
        for number, (live, slow) in enumerate((live, slow) for live in [[], ["--live"]]
                                              for slow in [True, False]):
            collector = stack.enter_context(Collector("tcp").start())
            options = ["--export-rate=20", "-o", tmp_path / f"{number}.csv"] if slow else ["-o-"]
            runs.append((stack.enter_context(started(
                FLOW, "-r-", "--idle=0.001", "--export", collector.url, *live, *options, **PIPES)),
                collector, slow and options[-1]))
        for process, collector, _ in runs:
            process.stdin.write(many.read_bytes()[:24 + 76 * 1600])
            wait_for(process, lambda: len(collector.chunks) > 1)
        for process, *_ in runs:
            process.terminate()
        for process, collector, file in runs:
            process.wait(60)
            log = process.stderr.read().decode()
            read = int(re.search(r"(\d+) packets read", log)[1])
            rows = records(file.read_text()) if file else decode(collector.stop())
            assert sum(row["packets"] + row.get("rev_packets", 0) for row in rows) == read > 0
            assert "too slow to wait for" in log
        assert re.search(rb"\d+ of \d+ records were lost: it was too slow", paced.stderr.read())


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_collector_that_comes_late_gets_the_later_records(scheme):
    with Collector(scheme) as collector, started(
            FLOW, "-r-", "--live", "--idle=0.01", "--export", collector.url, "-o-",
            **PIPES) as process:
        process.stdin.write(c.pcap([c.ipv4(c.udp(1))], c.RAW))
        assert b"refused" in process.stderr.readline()
        assert any(b",idle," in line for line in process.stdout)
        collector.start()
        assert b"is back" in process.stderr.readline()
        log = process.communicate(c.pcap([c.ipv4(c.udp(2))], c.RAW))[1]
        ports = [row["sport"] for row in decode(collector.stop())]
    assert process.returncode == 0 and ports[-1] == 2
    assert f"{len(ports)} records exported, {2 - len(ports)} lost".encode() in log


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def directions(rows):
    """The CSV's packets, bytes and flags. An ICMP message has its type and code as `dport`."""
    replies = {8: 0, 128: 129}
    for row in rows:
        there, back = (row["sport"], row["dport"]), (row["dport"], row["sport"])
        if row["proto"] in [1, 58]:
            there = 0, 256 * row["icmp_type"] + row["icmp_code"]
            back = 0, 256 * replies.get(row["icmp_type"], 0)
        yield row["src"], row["dst"], *there, row["packets"], row["bytes"], row["tcp_flags"]
        if row["rev_packets"]:
            yield (row["dst"], row["src"], *back, row["rev_packets"], row["rev_bytes"],
                   row["rev_tcp_flags"])


@contextmanager
def collecting(command):
    """Runs `command(port)`, and gives its URL. Stops it once it has read all that was sent."""
    with Collector("udp") as free:
        url, port = free.url, free.address[1]

    def queued():
        """The bytes that wait at its socket; None until it has one."""
        return next((int(line.split()[4].split(":")[1], 16) for line
                     in Path("/proc/net/udp").read_text().splitlines()
                     if line.split()[1] == f"0100007F:{port:04X}"), None)
    with started(*command(port), text=True, stdout=subprocess.PIPE,
                 stderr=subprocess.STDOUT) as process:
        try:
            wait_for(process, lambda: queued() is not None)
            process.url = url
            yield process
            wait_for(process, lambda: queued() == 0)
        finally:
            process.send_signal(signal.SIGINT)
            process.log = process.communicate(timeout=120)[0]


def through_nfdump(capture, folder, fields, *options):
    """The CSV's rows, and the records that nfdump stored."""
    needs("nfcapd", "nfdump")
    with collecting(lambda port: ["nfcapd", "-4", "-b127.0.0.1", "-p", port, "-w", folder]) as nf:
        rows = track(capture, *options, "--export", nf.url).rows
    assert set(re.findall(r"Sequence Errors: (\d+), Bad Packets: (\d+)", nf.log)) == {("0", "0")}

    def value(word):
        if re.fullmatch(r"[.CEUAPRSF]{8}", word):
            return int(re.sub(r"\w", "1", word).replace(".", "0"), 2)
        if icmp := re.fullmatch(r"(\d+)\.(\d+)", word):
            return 256 * int(icmp[1]) + int(icmp[2])
        return int(word) if word.isdigit() else word
    text = run("nfdump", "-R", folder, "-q", "-N", "-6", "-o", f"fmt:{fields}").stdout
    return rows, [tuple(map(value, line.split())) for line in text.splitlines()]


@pytest.mark.parametrize("capture", ["mixed", "many"])
def test_nfdump_agrees_with_csv(request, tmp_path, capture):
    rows, stored = through_nfdump(request.getfixturevalue(capture), tmp_path,
                                  "%sa %da %sp %dp %pkt %byt %flg")
    assert Counter(stored) == Counter(directions(rows))


def test_nfdump_keeps_the_forward_flags_of_a_biflow(mixed, tmp_path):
    rows, stored = through_nfdump(mixed, tmp_path, "%sa %sp %ipkt %ibyt %opkt %obyt %flg",
                                  "--biflow")
    assert Counter(stored) == Counter(
        columns(rows, "src sport packets bytes rev_packets rev_bytes tcp_flags"))


def test_pmacct_agrees_with_csv(mixed, tmp_path):
    needs("nfacctd")
    stored = tmp_path / "stored.csv"

    def command(port):
        (tmp_path / "conf").write_text(f"""
            nfacctd_ip: 127.0.0.1
            nfacctd_port: {port}
            plugins: print
            plugin_pipe_size: 40000000
            aggregate: src_host, dst_host, src_port, dst_port, proto, tcpflags
            print_output: csv
            print_output_file: {stored}
            print_output_file_append: true
            print_refresh_time: 1
            """)
        return ["nfacctd", "-f", tmp_path / "conf"]

    def whole_lines():
        return stored.read_text().split("\n")[:-1] if stored.exists() else []
    with collecting(command) as nfacctd:
        # Records that come before its plugin is running are not written until it stops.
        assert any("Purging cache" in line for line in nfacctd.stdout)
        rows = track(mixed, "--export", nfacctd.url).rows
        wait_for(nfacctd, lambda: len(whole_lines()) > MIXED_RECORDS)
    assert Counter((row["SRC_IP"], row["DST_IP"], *(int(row[name]) for name in [
        "SRC_PORT", "DST_PORT", "PACKETS", "BYTES", "TCP_FLAGS"]))
        for row in csv.DictReader(whole_lines())) == Counter(directions(rows))


@pytest.mark.parametrize("capture", ["mixed", "many"])
def test_tshark_agrees_with_csv(request, tmp_path, capture):
    needs("tshark")
    with Collector("udp").start() as collector:
        run(FLOW, "-r", request.getfixturevalue(capture), "--export", collector.url, "-o",
            tmp_path / "out.csv")
    (tmp_path / "sent.pcap").write_bytes(
        c.pcap([c.ipv4(c.udp(1000, 4739, chunk)) for chunk in collector.chunks], c.RAW))
    fields = ["cflow.srcport", "cflow.dstport", "cflow.packets", "cflow.octets", "_ws.expert"]
    text = run("tshark", "-n", "-r", tmp_path / "sent.pcap", "-dudp.port==4739,cflow", "-Tfields",
               *(f"-e{name}" for name in fields)).stdout
    *values, complaints = ([int(value) if value.isdigit() else value for cell in column
                            for value in cell.split(",") if value]
                           for column in zip(*(line.split("\t") for line in text.splitlines())))
    assert complaints == []
    assert list(zip(*values)) == [
        row[2:6] for row in directions(records((tmp_path / "out.csv").read_text()))]


@pytest.mark.parametrize("url", ["127.0.0.1:9", "http://127.0.0.1", "udp://", "udp://::1:9",
                                 "udp://[::1", "udp://127.0.0.1:0", "tcp://127.0.0.1:65536"])
def test_a_wrong_url_is_refused(mixed, url):
    assert "--export" in run(FLOW, "-r", mixed, "--export", url, status=2).stderr
