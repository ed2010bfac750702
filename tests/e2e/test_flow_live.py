# SPDX-License-Identifier: BSD-3-Clause
"""nucaslice-flow as a monitor: live pipes, interfaces, rotation and SIGHUP."""
import os
import re
import resource
import shutil
import signal
import sys
import time
from contextlib import contextmanager

import pytest

import captures as c
import layers
from dpdk import needs_namespaces
from flows import FLOW, PIPES, check_summary, columns, records, started, wait_for
from ipfix import Collector, decode
from support import BUILD, only_once, run

S = c.SECOND


def frame(port, payload=b"data"):
    return c.ethernet(c.ipv4(c.udp(port, payload=payload)))


def files_in(folder):
    """The whole files, as name: rows."""
    return {str(path.relative_to(folder)): records(path.read_text())
            for path in sorted(folder.rglob("*.csv"))}


def ports_in(folder):
    return {name: [row["sport"] for row in rows] for name, rows in files_in(folder).items()}


@pytest.mark.parametrize("options, reason", [
    (["--idle=0.2"], "idle"), (["--idle=0", "--active=0.2"], "active"), (["--tcp-end"], "closed")])
def test_flows_end_while_a_live_pipe_is_silent(options, reason):
    with started(FLOW, "-r-", "--live", *options, **PIPES) as process:
        process.stdin.write(c.pcap([c.ipv4(c.tcp(flags=4), c.TCP)], c.RAW))
        rows = records((process.stdout.readline() + process.stdout.readline()).decode())
        assert columns(rows, "packets end_reason") == [(1, reason)]
        rest, log = process.communicate()
    assert rest == b"" and check_summary(log.decode(), rows) == {}


def test_a_named_pipe_with_no_writer_yet_can_be_waited_for_and_left(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with started(FLOW, "-r", tmp_path / "pipe", "--live", **PIPES) as process:
        assert process.stdout.readline().startswith(b"first,")
        process.terminate()
        assert process.wait(120) == 0
    with started(FLOW, "-r", tmp_path / "pipe", **PIPES) as process:
        (tmp_path / "pipe").write_bytes(c.pcap([frame(1)]))
        assert len(records(process.communicate()[0].decode())) == 1


def test_captures_rotate_by_their_own_times_in_local_periods(tmp_path):
    hour = 1700000000 // 3600 * 3600 + 1800
    times = [hour + 10, hour + 3590, hour + 3600, hour + 5 * 3600]
    capture = c.pcap([(at * S, frame(port)) for port, at in enumerate(times)])

    def rotate(name, *options):
        run(FLOW, "-r-", "--rotate=3600", "-o", tmp_path / name, *options, input=capture,
            text=False, env={"TZ": "IST-5:30"})
    rotate("%F/%H%M.csv")
    assert ports_in(tmp_path) == {"2023-11-15/0400.csv": [0], "2023-11-15/0500.csv": [1, 2],
                                  "2023-11-15/0900.csv": [3]}
    rotate("top/%F.csv", "--top=1")
    assert ports_in(tmp_path / "top") == {"2023-11-15.csv": [0], "2023-11-15_1.csv": [1],
                                          "2023-11-15_2.csv": [3]}
    rotate("%H.ipfix")
    assert [len(decode(path.read_bytes())) for path in sorted(tmp_path.glob("*.ipfix"))] == [
        1, 2, 1]


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_sighup_starts_a_new_file_and_replaces_none(tmp_path, options):
    with started(FLOW, "-r-", "-o", tmp_path / "flows.csv", *options, **PIPES) as process:
        process.stdin.write(c.pcap([(0, frame(1)), (100 * S, frame(2))]))
        process.stdin.write(c.pcap([(100 * S, frame(2))]))
        wait_for(process, lambda: any("idle" in path.read_text() for path in tmp_path.iterdir()))
        assert ports_in(tmp_path) == {}
        process.send_signal(signal.SIGHUP)
        wait_for(process, (tmp_path / "flows.csv").exists)
        process.communicate()
    assert process.returncode == 0 and len(list(tmp_path.iterdir())) == 2
    assert ports_in(tmp_path) == {"flows.csv": [1], "flows_1.csv": [2]}


def test_a_file_that_cannot_be_opened_later_ends_the_run(tmp_path):
    (tmp_path / "60").write_text("")
    result = run(FLOW, "-r-", "--rotate=60", "--idle=1", "-o", tmp_path / "%s/out.csv", text=False,
                 input=c.pcap([(0, frame(1)), (60 * S, frame(2))]), status=1)
    assert b"60/out.csv: Not a directory" in result.stderr
    assert ports_in(tmp_path) == {"0/out.csv": [1]}


@pytest.mark.parametrize("ahead", [0, 31, 40])
def test_one_packet_far_ahead_does_not_stop_rotation(tmp_path, ahead):
    """Packets are read 32 at a time, so it is the first, the last and in the midst of a burst."""
    frames = [((number + 86400 * (number == ahead)) * S, frame(number)) for number in range(400)]
    run(FLOW, "-r-", "--rotate=100", "--idle=1", "-o", tmp_path / "%s.csv", input=c.pcap(frames),
        text=False)
    ports = ports_in(tmp_path)
    assert all(start + 50 in ports[f"{start}.csv"] for start in [100, 200, 300])
    assert sorted(sum(ports.values(), [])) == list(range(400))


@pytest.mark.parametrize("option", ["--live", "--rotate=60"])
def test_folders_are_made_for_a_plain_name(tmp_path, option):
    run(FLOW, "-r-", option, "-o", tmp_path / "a/b/flows.csv", input=c.pcap([frame(1)]), text=False)
    assert sum(ports_in(tmp_path / "a/b").values(), []) == [1]


def counters(process):
    process.send_signal(signal.SIGUSR1)
    line = next(line for line in process.stderr if b"so far: " in line)
    return {name.decode(): int(count) for count, name in re.findall(rb"(\d+) (\w+)", line)}


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_sigusr1_prints_the_counters(options):
    with started(FLOW, "-qr-", *options, **PIPES) as process:
        process.stdin.write(c.pcap([frame(1), frame(1), frame(2), c.ethernet(bytes(28), 0x806)]))
        process.stdout.readline()
        wait_for(process, lambda: counters(process) == {
            "packets": 4, "skipped": 1, "flows": 2, "records": 0, "exported": 0, "lost": 0})
        assert len(process.communicate()[0].splitlines()) == 2


def test_a_full_disk_costs_a_live_run_only_the_records_that_did_not_fit(tmp_path):
    def send(ports):
        process.stdin.write(c.pcap([frame(port) for port in ports]))
        wait_for(process, lambda: counters(process)["exported"] == ports.stop)
    (tmp_path / "flows.csv").write_text("old")
    with Collector("tcp").start() as collector, started(
            FLOW, "-r-", "--live", "--idle=0.01", "--export", collector.url, "-o",
            tmp_path / "flows.csv", **PIPES) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2000, 2000))
        wait_for(process, lambda: list(tmp_path.glob("*.part")))
        send(range(10))
        send(range(10, 500))
        process.send_signal(signal.SIGHUP)
        wait_for(process, (tmp_path / "flows_1.csv").exists)
        send(range(500, 510))
        log = process.communicate()[1].decode()
        assert len(decode(collector.stop())) == 510
    assert (tmp_path / "flows.csv").read_text() == "old"
    first, second = (ports_in(tmp_path)[f"flows_{number}.csv"] for number in [1, 2])
    assert set(first) >= set(range(10)) and set(second) >= set(range(500, 510))
    assert f"{510 - len(first + second)} of 510 records were lost" in log
    assert process.returncode == 1 and not list(tmp_path.glob("*.part"))


def test_a_live_run_tries_again_to_open_its_file(tmp_path):
    with started(FLOW, "-r-", "--live", "-o", tmp_path / "log/flows.csv", **PIPES) as process:
        process.stdin.write(c.pcap([frame(1)]))
        wait_for(process, lambda: list(tmp_path.glob("log/*.part")))
        shutil.rmtree(tmp_path / "log")
        (tmp_path / "log").write_text("")
        process.send_signal(signal.SIGHUP)
        assert b"counting goes on" in process.stderr.readline()
        (tmp_path / "log").unlink()
        wait_for(process, lambda: list(tmp_path.glob("log/*.part")))
        process.communicate()
    assert ports_in(tmp_path) == {"log/flows.csv": [1]}


@only_once
@pytest.mark.parametrize("name", ["nucaslice-flow", "nucaslice-l2fwd"])
def test_systemd_accepts_the_unit(tmp_path, name):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit, program = tmp_path / f"{name}.service", next(BUILD.glob(f"apps/*/{name}"))
    unit.write_text(re.sub(r"(?<=ExecStart=)\S+", str(program),
                           (BUILD / "packaging/systemd" / unit.name).read_text()))
    assert name not in run("systemd-analyze", "verify", "--man=no", unit).stderr


SEND = """
import socket, sys
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as end:
    end.bind((sys.argv[1], 0))
    for frame in [bytes.fromhex(text) for text in sys.argv[3:]] * int(sys.argv[2]):
        end.send(frame)
"""
SET_UP = """
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
ip link add near type veth peer name far && ip link set near up && ip link set far up &&
echo ready && exec cat
"""


class Veth:
    """The pair `near` and `far`, in a network namespace that is otherwise empty and silent."""

    def __init__(self, holder):
        self.enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

    def send(self, frames, times=1, by="far"):
        run(*self.enter, sys.executable, "-c", SEND, by, times, *(data.hex() for data in frames))

    def index(self, name):
        return int(run(*self.enter, "ip", "-o", "link", "show", name).stdout.split(":")[0])

    @contextmanager
    def listen(self, *options, interface="near"):
        with started(*self.enter, FLOW, "-i", interface, *options, **PIPES) as process:
            assert any(b"listening on" in line for line in process.stderr)
            yield process


@pytest.fixture
def veth():
    needs_namespaces()
    with started("unshare", "--net", "sh", "-c", SET_UP, **PIPES) as holder:
        if holder.stdout.readline() != b"ready\n":
            pytest.skip("cannot make a veth pair here")
        yield Veth(holder)


def stopped(process):
    process.send_signal(signal.SIGINT)
    text, log = (data.decode() for data in process.communicate(timeout=120))
    assert process.returncode == 0, log
    return records(text), log


def test_an_interface_counts_every_packet_up_to_the_stop(veth):
    frames = [frame(1, bytes(1400)), c.ethernet(c.ipv6(c.udp(2)), tags=[(0x8100, 9)]),
              c.ethernet(bytes(28), 0x806)]
    with veth.listen() as process:
        before = time.time()
        veth.send(frames, 1000)
        rows, log = stopped(process)
    assert columns(rows, "sport vlan packets bytes") == [(1, 0, 1000, 1428000), (2, 9, 1000, 52000)]
    assert before <= float(rows[0]["first"]) < float(rows[0]["last"]) <= time.time()
    assert check_summary(log, rows) == {"not IP": 1000}
    assert "near: 0 packets dropped by the kernel" in log


def test_filter_count_and_duration(veth):
    with veth.listen("-f", "udp src port 2", "-c5") as process:
        veth.send([frame(1), frame(2)], 9)
        assert columns(records(process.communicate()[0].decode()), "sport packets") == [(2, 5)]
    assert "0 packets read" in run(*veth.enter, FLOW, "-i", "any", "--duration=0.01").stderr


def test_an_interface_rotates_by_the_clock_and_each_file_is_whole(veth, tmp_path):
    def all_ports():
        return sum(ports_in(tmp_path).values(), [])
    with veth.listen("--idle=0.1", "--rotate=2", "-o", tmp_path / "%s.csv") as process:
        for port in [1, 2]:
            veth.send([frame(port)])
            wait_for(process, lambda: port in all_ports())
        stopped(process)
    assert all_ports() == [1, 2] and not list(tmp_path.glob("*.part"))
    assert all(path.read_text().startswith("first,") and int(path.stem) % 2 == 0
               for path in tmp_path.iterdir())


def test_what_the_kernel_drops_is_reported(veth):
    with veth.listen("--buffer=1M") as process:
        process.send_signal(signal.SIGSTOP)
        veth.send([frame(1, bytes(1000))], 10000)
        process.send_signal(signal.SIGCONT)
        rows, log = stopped(process)
    dropped = int(re.findall(r"(\d+) packets dropped by the kernel", log)[-1])
    assert dropped > 0 and dropped + rows[0]["packets"] == 10000


def test_the_kernel_keeps_only_the_start_of_each_packet(veth):
    with veth.listen("--buffer=4M") as process:
        process.send_signal(signal.SIGSTOP)
        veth.send([frame(1, bytes(1400))], 4000)
        process.send_signal(signal.SIGCONT)
        assert columns(stopped(process)[0], "packets") == [(4000,)]


def test_a_counter_of_the_interface_that_falls_is_no_drop(veth, tmp_path):
    counter = tmp_path / "near/statistics/rx_missed_errors"
    counter.parent.mkdir(parents=True)
    counter.write_text("0000001000")
    with started(*veth.enter, "unshare", "--mount", "sh", "-c",
                 'mount --bind "$0" /sys/class/net && exec "$1" -i near', tmp_path, FLOW,
                 **PIPES) as process:
        if b"listening on" not in process.stderr.readline():
            pytest.skip("cannot mount over /sys/class/net here")
        for value in [5, 12]:
            with counter.open("r+") as file:
                file.write(f"{value:010}")
            counters(process)
            assert any(b"by the kernel" in line for line in process.stderr)
        assert re.findall(r"(\d+) packets dropped by the interface", stopped(process)[1])[-1] == "7"


def test_ipfix_names_the_interface(veth, tmp_path):
    with veth.listen("-o", tmp_path / "out.ipfix") as process:
        veth.send([frame(1)])
        stopped(process)
    assert columns(decode((tmp_path / "out.ipfix").read_bytes()), "interface") == [
        (veth.index("near"),)]


ROUTER = f"""
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 0 >/proc/sys/net/ipv4/conf/all/rp_filter
echo 0 >/proc/sys/net/ipv4/conf/$0/rp_filter
ip link set $0 address 02:00:00:00:00:02 up && ip address add 10.0.0.2/24 dev $0
ip link add out mtu 1000 type veth peer name beyond && ip link set out up && ip link set beyond up
ip address add 192.0.2.1/24 dev out && ip neighbour add {c.B} lladdr 02:00:00:00:00:09 dev out
"""


@pytest.mark.parametrize("inside", ["near", "bridge0"])
def test_any_counts_a_routed_packet_once(veth, inside):
    if inside == "bridge0" and run(*veth.enter, "sh", "-c", "ip link add bridge0 type bridge && "
                                   "ip link set near master bridge0", status=None).returncode:
        pytest.skip("cannot make a bridge here")
    run(*veth.enter, "sh", "-ec", ROUTER, inside)
    # `far` and `beyond` stand for other hosts.
    ours = f"udp and not ifindex {veth.index('far')} and not ifindex {veth.index('beyond')}"
    with veth.listen("-f", ours, interface="any") as process:
        run(*veth.enter, "bash", "-c", f"for _ in 1 2 3; do echo >/dev/udp/{c.B}/7; done")
        veth.send([frame(1), frame(2, bytes(1200))], 50)  # the second leaves as two fragments
        veth.send([c.ethernet(c.ipv4(c.udp(9, 53), src="192.0.2.1"))], by="out")  # as after NAT
        rows, log = stopped(process)
    assert [(row["sport"], row["packets"], row["bytes"]) for row in rows if row["dport"] == 53] == [
        (1, 50, 50 * 32), (2, 50, 50 * 1228)]
    assert sum(row["packets"] for row in rows if row["dport"] == 7) == 3
    assert check_summary(log, rows) == {
        "seen on another interface": 151 + 100 * (inside == "bridge0")}


def test_any_takes_no_packet_of_a_conversation_for_a_copy(veth):
    with veth.listen("-f", f"ifindex {veth.index('near')}", interface="any") as process:
        for by, ports, hosts in [("far", (1, 2), (c.A, c.B)), ("near", (2, 1), (c.B, c.A))]:
            veth.send([c.ethernet(c.ipv4(c.udp(*ports, by.encode()), c.UDP, *hosts, ident=number))
                       for number in range(1000)], by=by)
        assert columns(stopped(process)[0], "packets rev_packets") == [(1000, 1000)]


def test_any_counts_a_tunnel_that_ends_on_this_host_once(veth):
    """`out` stands for the tunnel's interface, so that the kernel needs no module for one."""
    def segment(port, size, *hosts):
        return c.ethernet(c.ipv4(c.tcp(port, 80, 0x10, bytes(size)), c.TCP, *hosts))

    def outer(data, **more):
        return c.ethernet(c.ipv4(data, c.UDP, "192.0.2.8", "192.0.2.9", **more))
    run(*veth.enter, "sh", "-ec", "ip link add out type veth peer name beyond; "
        "ip link set out up; ip link set beyond up")
    ours = f"ifindex {veth.index('near')} or ifindex {veth.index('out')}"
    with veth.listen("-f", ours, "--tunnels=inner", interface="any") as process:
        # Coming in, offload merges two segments after the tunnel.
        veth.send([outer(layers.vxlan(data, 7)) for data in [frame(1), *[segment(2, 50)] * 2]])
        veth.send([frame(1), segment(2, 100)], by="beyond")
        # Going out, it cuts one in two, and IP fragments the tunnel's packet.
        long = c.ethernet(c.ipv4(c.udp(3, payload=bytes(400)), c.UDP, c.B, c.A))
        veth.send([long, segment(4, 100, c.B, c.A)], by="out")
        whole = layers.vxlan(long, 7)
        veth.send([outer(whole[:200], ident=1, more=True), outer(whole[200:], ident=1, offset=200),
                   *[outer(layers.vxlan(segment(4, 50, c.B, c.A), 7))] * 2], by="near")
        rows, log = stopped(process)
    assert sorted(columns(rows, "sport packets bytes")) == [
        (1, 1, 32), (2, 2, 180), (3, 1, 428), (4, 1, 140)]
    assert check_summary(log, rows) == {"seen on another interface": 5, "tunnel fragment": 1}


def test_an_interface_that_goes_away_leaves_its_flows(veth):
    with veth.listen("--active=0.01") as process:
        veth.send([frame(1)])
        assert any(b",active," in line for line in process.stdout)
        run(*veth.enter, "ip", "link", "delete", "near")
        log = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and b"1 packets read = 1 counted" in log


@pytest.mark.parametrize("prefix, options, status, words", [
    ([], ["-i", "absent"], 1, "absent: there is no such interface"),
    ([], ["-i", "near", "-f", "port banana"], 2, "filter 'port banana'"),
    ([], ["-i", "near", "-i", "far"], 2, "-i takes one"),
    ([], ["-i", "near", "in.pcap"], 2, "together with -i"),
    (["setpriv", "--bounding-set=-net_raw"], ["-i", "near"], 1, "CAP_NET_RAW")])
def test_wrong_set_ups(veth, prefix, options, status, words):
    assert words in run(*veth.enter, *prefix, FLOW, *options, status=status).stderr
