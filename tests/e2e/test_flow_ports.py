# SPDX-License-Identifier: BSD-3-Clause
"""The forwarder and the tracker on DPDK's virtual devices."""
import fcntl
import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import captures as c
from captures import frames_of
from dpdk import needs_namespaces, steering
from flows import FLOW, L2FWD, PIPES, check_summary, columns, records, started, track, wait_for
from ipfix import Collector, as_ipfix, decode
from support import NUCASLICE, SOURCE, run
from testpmd import lcore_option, memory_options

NULLS = ["net_null0", "net_null1"]
UNTIMED = "proto src sport dst dport vlan packets bytes rev_packets rev_bytes tcp_flags"


@pytest.fixture(autouse=True)
def private_run_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))


def eal(*vdevs, more=()):
    return ["--no-pci", "--no-telemetry", lcore_option(), *memory_options(256),
            *(f"--vdev={vdev}" for vdev in vdevs), *more, "--"]


def pcap_port(folder, number, *queues):
    """A port with a queue for each list of frames. Queue q writes to out-<number>-<q>."""
    vdev = f"net_pcap{number}"
    for queue, frames in enumerate(queues):
        (folder / f"in-{number}-{queue}").write_bytes(c.pcap(frames))
        vdev += f",rx_pcap={folder}/in-{number}-{queue},tx_pcap={folder}/out-{number}-{queue}"
    return vdev


def conversations(count, reply=False):
    """One direction of many flows, among them IPv6 and fragments."""
    for number in range(count):
        hosts = [f"10.1.{number >> 8}.{number & 255}", c.B, f"2001:db8::{number:x}", c.B6]
        hosts4, hosts6 = (pair[::-1] if reply else pair for pair in [hosts[:2], hosts[2:]])
        ports = [53, number] if reply else [number, 53]
        yield c.ethernet(c.ipv4(c.udp(*ports, bytes(8)), c.UDP, *hosts4, ident=1, more=True))
        yield c.ethernet(c.ipv6(c.tcp(*ports), c.TCP, *hosts6), tags=[(0x8100, 9)])
        yield c.ethernet(c.ipv4(b"later", c.UDP, *hosts4, ident=1, offset=16))


def assert_all_mbufs_returned(log):
    assert re.search(r"\b(\d+) of \1 mbufs returned", log), log


def test_a_capture_is_passed_on_byte_for_byte(tmp_path):
    draw = random.Random(1)
    frames = [draw.randbytes(draw.choice([14, 60, 61, 1514, 2048, 9100])) for _ in range(1500)]
    ports = [pcap_port(tmp_path, 0, frames[:500], frames[500:1000]),
             pcap_port(tmp_path, 1, frames[1000:], [])]
    result = run(L2FWD, *eal(*ports), "-p3", "-P", "-q2", "--queues=2", "--no-mac-updating",
                 "-c1500", env=steering(tmp_path))
    assert [frame for name in ["1-0", "1-1", "0-0", "0-1"]
            for frame in frames_of(tmp_path / f"out-{name}")] == frames
    assert "1000 received, 1000 sent, 0 dropped" in result.stdout
    assert "ops nucaslice, closest-one" in result.stdout
    assert_all_mbufs_returned(result.stderr)


def test_a_frame_that_net_pcap_cannot_write_is_dropped(tmp_path):
    frames = [b"a" * 60, bytes(80000), b"b" * 60]
    result = run(L2FWD, *eal(pcap_port(tmp_path, 0, frames)), "--no-mac-updating", "-c3")
    written = frames_of(tmp_path / "out-0-0")
    assert written[0] == frames[0] and written[-1] == frames[2]
    assert_all_mbufs_returned(result.stderr)


@pytest.mark.parametrize("options, peers", [
    ([], [1, 0, 2]), (["--portmap=(0,2), (1,1)"], [2, 1, 0])])
def test_ports_are_paired_and_addresses_rewritten(tmp_path, options, peers):
    frames = [c.ethernet(c.ipv4(c.udp(port))) for port in range(3)]
    ports = [pcap_port(tmp_path, port, [frames[port]]) for port in range(3)]
    result = run(L2FWD, *eal(*ports, more=["--mbuf-pool-ops-name=ring_mp_mc"]), "-c3", *options)
    assert "ops ring_mp_mc" in result.stdout
    for port, peer in enumerate(peers):
        frame, = frames_of(tmp_path / f"out-{peer}-0")
        assert frame[:6] == bytes([2, 0, 0, 0, 0, peer]) and frame[6:11] == b"\2pcap"
        assert frame[12:] == frames[port][12:]


@pytest.mark.parametrize("program, options", [(FLOW, []), (L2FWD, ["--flows=-"])],
                         ids=["flow", "l2fwd"])
def test_directions_from_two_lcores_meet_in_one_record(tmp_path, program, options):
    ports = [pcap_port(tmp_path, port, conversations(3000, port == 1)) for port in range(2)]
    result = run(program, *eal(*ports), "-c18000", "--idle=0", "--active=0", *options)
    rows = records(result.stdout)
    assert check_summary(result.stderr, rows) == {}
    assert sorted(columns(rows, "packets rev_packets")) == [(1, 1)] * 3000 + [(2, 2)] * 3000


def test_a_port_gives_the_flows_that_its_file_does(tmp_path):
    frames = [*conversations(50), *conversations(40, True), c.ethernet(bytes(28), 0x806)]
    options = ["-f", "not host 10.1.0.7", "--idle=0", "--active=0"]
    result = run(FLOW, *eal(pcap_port(tmp_path, 0, frames)), f"-c{len(frames)}", *options)
    rows, expected = records(result.stdout), track(tmp_path / "in-0-0", *options)
    assert sorted(columns(rows, UNTIMED)) == sorted(columns(expected.rows, UNTIMED))
    assert check_summary(result.stderr, rows) == expected.skipped == {"not IP": 1, "filtered": 4}


def test_idle_flows_come_out_while_it_runs(tmp_path):
    port = pcap_port(tmp_path, 0, conversations(1))
    with started(FLOW, *eal(port), "--idle=0.01", stdout=subprocess.PIPE, text=True) as process:
        assert any(",idle," in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0


def flow_counters(folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
        telemetry.connect(str(next(folder.glob("dpdk/*/dpdk_telemetry.v2"))))
        telemetry.recv(1024)
        telemetry.send(b"/nucaslice/flows")
        return json.loads(telemetry.recv(65536))["/nucaslice/flows"]


def in_any_order(exported):
    return sorted(sorted(record.items()) for record in exported)


@pytest.mark.parametrize("program, options", [(FLOW, ["-o-"]), (L2FWD, ["--flows=-"])],
                         ids=["flow", "l2fwd"])
def test_output_that_nobody_reads_holds_up_neither_ports_nor_collector(tmp_path, socket_path,
                                                                       program, options):
    folder = Path(socket_path).parent
    words = eal(pcap_port(tmp_path, 0, [*conversations(3000), c.ethernet(bytes(28), 0x806)]))
    words.remove("--no-telemetry")
    with Collector("tcp").start() as collector, started(
            program, *words, *options, "--idle=0.2", "--export", collector.url, **PIPES,
            env={**os.environ, "RUNTIME_DIRECTORY": str(folder)}) as process:
        assert any(re.search(b"listening|forwarding", line) for line in process.stderr)

        def is_all_exported():
            counters = flow_counters(folder)
            return (counters["packets"], counters["not_ip"], counters["record_packets"],
                    counters["open_flows"], counters["exported"]) == (
                9001, 1, 9000, 0, counters["records"])
        wait_for(process, is_all_exported)
        process.send_signal(signal.SIGINT)
        rows = records(process.communicate(timeout=120)[0].decode())
        assert process.returncode == 0
        # Each output has its own thread, which interleaves the lcores' records in its own way.
        assert in_any_order(decode(collector.stop())) == in_any_order(as_ipfix(rows))


@pytest.mark.parametrize("options, status", [([], 0), (["--flows=/dev/full", "--idle=0.01"], 1)])
def test_the_forwarder_outlives_signals_and_a_full_disk(tmp_path, options, status):
    port = pcap_port(tmp_path, 0, conversations(2))
    with started(L2FWD, *eal(port), "-T0", *options, **PIPES) as process:
        assert any((b"No space" if options else b"forwarding") in line for line in process.stderr)
        process.send_signal(signal.SIGHUP)

        def has_forwarded():
            process.send_signal(signal.SIGUSR1)
            return b"6 sent" in next(line for line in process.stdout if line.startswith(b"port"))
        wait_for(process, has_forwarded)
        assert has_forwarded() and has_forwarded()
        process.terminate()
        log = process.communicate(timeout=120)[1].decode()
    assert process.returncode == status and ("4 of 4 records were lost" in log) == bool(options)


def test_reports_that_nobody_reads_hold_up_neither_forwarding_nor_the_stop(tmp_path):
    """The main lcore has to get past a report to see that its time is up."""
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", 0) as full:
        full.write(bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        with started(L2FWD, *eal(pcap_port(tmp_path, 0, conversations(1))), "--duration=1.2", "-T1",
                     "--flows", tmp_path / "flows.csv", stdout=full,
                     stderr=subprocess.PIPE) as process:
            log = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 1 and "the reports could not be written" in log
    assert check_summary(log, records((tmp_path / "flows.csv").read_text())) == {}


def test_records_that_overflow_the_queue_are_counted(tmp_path):
    port = pcap_port(tmp_path, 0, conversations(20)) + ",infinite_rx=1"
    with started(FLOW, *eal(port), "--max-flows=1", "--progress", **PIPES) as process:
        counts = (re.search(rb": (\d+) packets$", line) for line in process.stderr)
        assert any(count and int(count[1]) > 2000000 for count in counts)
        process.send_signal(signal.SIGINT)
        text, log = process.communicate(timeout=120)
    lost, made = map(int, re.search(rb"(\d+) of (\d+) records were lost", log).groups())
    assert process.returncode == 1 and text.count(b"\n") - 1 == made - lost


def test_live_rates_and_a_clean_stop(tmp_path, monkeypatch):
    for name, value in steering(tmp_path).items():
        monkeypatch.setenv(name, value)
    with open(tmp_path / "log", "w") as log, started(
            L2FWD, *eal(*NULLS), "-T1", "--symmetric-rss", "--flows=/dev/null", stdout=log,
            stderr=log) as process:
        wait_for(process, lambda: re.search(r"home rate \d", (tmp_path / "log").read_text()))
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0
    log = (tmp_path / "log").read_text()
    assert "2 ports, 4 queues, 2 lcores" in log
    assert re.search(r"port 1 -> 0: +[\d.]+ Mpps, [1-9]", log)
    assert_all_mbufs_returned(log)


@pytest.fixture
def socket_path():
    """Not under the test's own folder, because it has to be short."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/memif"


def test_memif(tmp_path, socket_path):
    memif = f"net_memif0,socket={socket_path},socket-abstract=no,role="
    endless = pcap_port(tmp_path, 0, conversations(20)) + ",infinite_rx=1"
    with started(FLOW, *eal(memif + "server"), "-c1000", "-oflows", cwd=tmp_path, text=True,
                 stderr=subprocess.PIPE) as tracker:
        assert any("listening" in line for line in tracker.stderr)
        with started(L2FWD, *eal(endless, memif + "client"), "-q2"):
            assert tracker.wait(120) == 0
    assert 53 in {row["dport"] for row in records((tmp_path / "flows").read_text())}


SEND_TO_TAP = """
import socket, subprocess, sys
with subprocess.Popen(sys.argv[2:], stderr=subprocess.PIPE, text=True) as forwarder:
    assert any("forwarding" in line for line in forwarder.stderr)
    ends = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x800)) for _ in "ab"]
    for number, end in enumerate(ends):
        end.bind((f"tap{number}", 0))
        end.settimeout(100)
    try:
        ends[0].send(bytes.fromhex(sys.argv[1]))
        print(ends[1].recv(2000).hex())
    finally:
        forwarder.terminate()
    print(forwarder.stderr.read())
"""


def test_tap():
    needs_namespaces()
    try:
        open("/dev/net/tun").close()
    except OSError:
        pytest.skip("needs /dev/net/tun")
    frame = c.ethernet(c.ipv4(c.udp(payload=bytes(99)))).hex()
    result = run("unshare", "--net", sys.executable, "-c", SEND_TO_TAP, frame, L2FWD,
                 *eal("net_tap0,iface=tap0", "net_tap1,iface=tap1"), "--no-mac-updating")
    assert frame in result.stdout
    assert_all_mbufs_returned(result.stdout)


@pytest.mark.parametrize("vdevs, options, status, words", [
    ([], [], 1, "there are no ports"),
    (NULLS, ["-p7"], 2, "there is no port 2"),
    (NULLS, ["-pzz"], 2, "-p"),
    (NULLS, ["-q1", "--queues=2"], 2, "need 4 lcores"),
    (NULLS, ["--portmap=(0,1)(1,0)"], 2, "port 1 is in two pairs"),
    (NULLS, ["--portmap=(0,0)"], 2, "port 1 is in no pair"),
    (NULLS, ["--portmap=0-1"], 2, "is not like"),
    (NULLS, ["--top=3"], 2, "need --flows"),
    (["net_ring0"], ["--queues=99"], 1, "port 0: 99 queues are wanted"),
    (["net_ring0"], ["--symmetric-rss"], 1, "it has no RSS")])
def test_wrong_set_ups(vdevs, options, status, words):
    assert words in run(L2FWD, *eal(*vdevs), "-c1", *options, status=status).stderr


def test_the_benchmark_runs():
    text = run(NUCASLICE, "bench", "flows", "--quick", "--max=1K", "--json").stdout
    assert len(json.loads(text)["charts"]) == 8
    assert all(name in text for name in ["rte_hash", "farthest", "forward-p99.9"])


def test_the_benchmark_of_placement_runs():
    text = run(NUCASLICE, "bench", "flows", "--quick", "--only=placement", "--max=4K", "--json",
               env={"NUCASLICE_TIMING_MS": "10"}).stdout
    assert [chart["id"] for chart in json.loads(text)["charts"]] == [
        "single-uniform", "single-state-uniform", "single-linked-uniform"]


def test_the_comparison_with_libpcap_runs():
    text = run(sys.executable, SOURCE / "scripts/flow_speed.py", "capture", "--packets=1000",
               "--rounds=2", "--json", "--build", FLOW.parents[2]).stdout
    assert json.loads(text)["nucaslice-flow, times libpcap's CPU"]["median"] > 0
