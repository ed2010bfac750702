# SPDX-License-Identifier: BSD-3-Clause
"""nucaslice-flow's inputs and outputs, good and bad."""
import csv
import gzip
import json
import os
import pty
import random
import re
import signal
import subprocess
import tty
from functools import partial
from pathlib import Path

import pytest

import captures as c
import layers
from flows import FLOW, PIPES, check_summary, columns, records, started, track, wait_for
from support import BUILD, run

FRAMES = [c.ethernet(c.ipv4(c.udp(port, payload=bytes(port)))) for port in range(1, 601)]
PCAP = c.pcap(FRAMES)
PCAP_BASELINE = BUILD / "apps/flow/pcap-baseline"
PACKERS = ["gzip", "zstd", "xz", "bzip2", "lz4"]
TIME = 1700000000 * 10**6


def pcapng(order="<"):
    ng = c.Pcapng(order)
    return ng.section() + ng.interface() + b"".join(
        ng.packet(frame, 0, TIME + number) for number, frame in enumerate(FRAMES))


@pytest.fixture
def save(tmp_path):
    def save(data, name="in.pcap"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name
    return save


def halves(pack):
    return pack(PCAP[:1001]) + pack(PCAP[1001:])


FORMS = {
    "big-endian": c.pcap(FRAMES, order=">"),
    "nanoseconds": c.pcap(FRAMES, order=">", magic=0xa1b23c4d),
    "modified": c.pcap(FRAMES, magic=0xa1b2cd34),
    "checksum bits": c.pcap(FRAMES, link=0x24000001),
    "joined": c.pcap(list(c.timed(FRAMES))[:9]) + c.pcap(list(c.timed(FRAMES))[9:], order=">"),
    "pcapng": pcapng(),
    "big-endian pcapng in gzip": gzip.compress(pcapng(">")),
    "gzip members": halves(gzip.compress) + bytes(100),
    "zstd frames": b"\x50\x2a\x4d\x18\1\0\0\0x" + halves(partial(c.compressed, "zstd")),
    "gzip in xz": c.compressed("xz", gzip.compress(PCAP)),
    "legacy lz4": halves(lambda data: run("lz4", "-lc", input=data, text=False).stdout),
    **{f"{name} streams": halves(partial(c.compressed, name)) for name in ["xz", "bzip2", "lz4"]},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_reads_alike(save, form):
    expected = track(save(PCAP))
    assert len(expected.rows) == len(FRAMES)
    assert track(save(FORMS[form])).stdout == expected.stdout
    assert run(FLOW, "-r", "-", input=FORMS[form], text=False).stdout.decode() == expected.stdout


def flipped(data, bit):
    return data[:bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1:]


@pytest.mark.parametrize("packer", PACKERS)
def test_compressed_files_read_as_their_own_tool_reads_them(save, packer):
    draw = random.Random(1)
    frames = [c.ethernet(c.ipv4(c.udp(port, payload=draw.randbytes(99)))) for port in range(600)]
    whole, middle = c.pcap(frames), len(c.pcap(frames[:300]))
    one, two, empty = (c.compressed(packer, data) for data in [whole[:middle], whole[middle:], b""])
    expected = track(save(whole)).stdout
    for number, data in enumerate([
            one + empty + two, empty + one + two + empty, one + two + bytes(512),
            one + two + bytes(3), one + bytes(512) + two, one + flipped(two, 1), one + two[:2],
            one + two[:-9], one + two[:-1], one + two[:len(two) * 3 // 4],
            *(one + flipped(two, draw.randrange(8 * len(two))) for _ in range(5))]):
        tool = run(packer, "-dc", input=data, text=False, status=None)
        # bzip2 can leave out a member and still exit with 0.
        sound = tool.returncode == 0 and tool.stdout == whole
        result = track(save(data), status=0 if sound else 1)
        if sound:
            assert result.stdout == expected, number
        elif whole.startswith(tool.stdout):
            assert len(result.rows) >= (len(tool.stdout) - 24) // (16 + len(frames[0])), number


def test_a_stop_is_seen_among_skipped_blocks(save):
    skipped = c.compressed("zstd", c.Pcapng().block(0xbad, "") * 10**6)
    file = save(c.compressed("zstd", pcapng()) + skipped * 20000)
    with started(FLOW, "-r", file, **PIPES) as process:
        stat = Path(f"/proc/{process.pid}/stat")
        wait_for(process, lambda: int(stat.read_text().split()[13]) > 30)  # ticks of user time
        process.terminate()
        assert len(records(process.communicate(timeout=30)[0].decode())) == len(FRAMES)


def test_pcapng_mixes_link_types_clocks_and_sections(save):
    ip = [c.ipv4(c.udp(port)) for port in range(5)]
    little, big = c.Pcapng(), c.Pcapng(">")
    file = save(
        little.section() + little.interface() + little.interface(c.RAW, 9, -1)
        + little.packet(c.ethernet(ip[0]), 0, 1500000) + little.block(0xbad, "", tail=bytes(300000))
        + little.packet(ip[1], 1, 3 * c.SECOND + 7)
        + big.section() + big.interface(c.RAW, 0x8a, 2) + big.packet(ip[2], 0, 1024 + 256)
        + big.simple_packet(ip[3]) + big.old_packet(ip[4]) + big.block(5, "III", 0, 0, 0))
    assert sorted(columns(track(file).rows, "sport first")) == [
        (0, "1.500000000"), (1, "2.000000007"), (2, "3.250000000"), (3, "3.250000000"),
        (4, "2.000000000")]
    assert columns(track(file, "-f", "udp port 1").rows, "sport") == [(1,)]


def test_flows_run_on_from_file_to_file(save):
    result = track(save(PCAP), save(gzip.compress(PCAP), "b.gz"), "-r", save(pcapng(), "c"))
    assert columns(result.rows, "packets") == [(3,)] * len(FRAMES)


@pytest.mark.parametrize("whole", [PCAP, pcapng()], ids=["pcap", "pcapng"])
@pytest.mark.parametrize("lacking", [5, len(FRAMES[-1]) + 10])
def test_a_file_cut_off_gives_the_flows_up_to_there(save, tmp_path, whole, lacking):
    result = track(save(whole[:-lacking]), status=1)
    assert len(result.rows) == 599
    assert "in.pcap: the file is cut off at packet 600" in result.stderr
    run(FLOW, "-r", tmp_path / "in.pcap", save(PCAP, "next"), "-o", tmp_path / "out", status=1)
    assert sum(row["packets"] for row in records((tmp_path / "out").read_text())) == 1199


@pytest.mark.parametrize("data, words", [
    *((c.compressed(name, PCAP) + c.compressed(name, PCAP)[:-900],
       "the compressed data is cut off or damaged") for name in PACKERS),
    (PCAP + b"\xff" * 99, "damaged (a length of 4294967295 bytes) at packet 601"),
    (pcapng() + c.Pcapng().packet(FRAMES[0], 1), "not described) at packet 601"),
    (pcapng()[:-1] + b"\1", "two lengths differ) at packet 600"),
    (pcapng() + c.Pcapng().interface(147) + c.Pcapng().packet(b"radio", 1),
     "link type USER0 (147) is not supported"),
    (pcapng() + c.Pcapng().interface(192) + c.Pcapng().packet(layers.ppi(b"can", 227), 1),
     "link type PPI (192) wraps another that is not supported"),
], ids=range(10))
def test_damage_further_on_is_reported(save, data, words):
    result = track(save(data), status=1)
    assert words in result.stderr and len(result.rows) > 200


@pytest.mark.parametrize("data, words", [
    (b"", "the file is empty"), (PCAP[:10], "the file is cut off"),
    (b"first,last\n", "not a pcap or pcapng file"), (gzip.compress(b"hello"), "not a pcap"),
    (b"\x28\xb5\x2f\xfd\x00\xa8" + bytes(99), "the compressed data is cut off or damaged"),
    (gzip.compress(b""), "the file is empty"),
    (gzip.compress(b"snoop\0\0\0\0\0\0\2"),
     "not a pcap or pcapng file, but a snoop capture; first run: editcap -F pcapng"),
    (b"GMBU\0\2" + bytes(99), "not a pcap or pcapng file, but a Microsoft Network Monitor"),
    (layers.erf(bytes(2) + FRAMES[0], 2), "not a pcap or pcapng file, but an Endace ERF"),
    (c.pcap(FRAMES, 106), "link type ATM_CLIP (106) is not supported")], ids=range(10))
def test_a_bad_file_is_refused_and_nothing_is_lost(save, tmp_path, data, words):
    old = save(b"old", "out.csv")
    assert f"in.pcap: {words}" in run(FLOW, "-r", save(data), "-o", old, status=1).stderr
    assert old.read_bytes() == b"old" and len(list(tmp_path.iterdir())) == 2


def test_a_capture_without_packets_gives_a_header(save):
    assert track(save(c.pcap([]))).stdout == (
        "first,last,proto,src,sport,dst,dport,vlan,packets,bytes,rev_packets,rev_bytes,tcp_flags,"
        "rev_tcp_flags,end_reason,inner_vlan,icmp_type,icmp_code\n")


@pytest.mark.parametrize("options, words", [
    (["--format=xml"], "--format"), (["--idle=-1"], "--idle"), (["--max-flows=0"], "--max-flows"),
    (["--top"], "--top needs a value"), (["--nope"], "unknown option '--nope'"),
    (["-f", "port banana"], "filter 'port banana'"), (["-p1"], "come after EAL"),
    (["--rotate=60"], "--rotate needs an output file"), (["--tunnels=both"], "--tunnels"),
    (["--export-rate=9"], "needs --export"), (["--duration=1"], "for -i"),
    (["--biflow", "--uniflow"], "do not go together"), (["--export-interface=0"], "from 1 to"),
    (["-o", "in.pcap"], "both input and output")])
def test_wrong_options(save, tmp_path, options, words):
    assert words in run(FLOW, "-r", save(PCAP), *options, status=2, cwd=tmp_path).stderr
    assert (tmp_path / "in.pcap").read_bytes() == PCAP


def test_a_missing_file_shows_before_any_is_read(save):
    result = run(FLOW, "-r", save(PCAP), "nowhere.pcap", status=1)
    assert "nowhere.pcap: No such file" in result.stderr and result.stdout == ""


def test_filter_and_count(save):
    result = track(save(PCAP), "-f", "udp src portrange 5-7", "-c", 100)
    assert columns(result.rows, "sport") == [(5,), (6,), (7,)]
    assert result.skipped == {"filtered": 97}
    for name in ["null-little", "null-big", "raw-14", "cooked2"]:
        link, frame = layers.encapsulations(c.ipv6(c.udp()))[name]
        file = save(c.pcap([frame], link, ">" if name == "null-big" else "<"))
        assert len(track(file, "-f", "ip6 and port 53").rows) == 1, name


def test_json_lines_hold_what_csv_does(save, tmp_path):
    run(FLOW, "-r", save(PCAP), "-o", tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(line, parse_float=str) for line in lines] == track(save(PCAP)).rows


def test_readable_times_protocols_and_flags(save):
    file = save(c.pcap([c.ipv4(c.tcp(flags=0x13), c.TCP), c.ipv4(b"", 253)], c.RAW))
    rows = list(csv.DictReader(run(FLOW, "-r", file, "--readable").stdout.splitlines()))
    assert columns(rows, "last proto tcp_flags rev_tcp_flags") == [
        ("2023-11-14T22:13:20.000000000Z", "TCP", "FSA", ""),
        ("2023-11-14T22:13:20.000001000Z", "253", "", "")]
    lines = run(FLOW, "-r", file, "--readable", "--format=json").stdout.splitlines()
    assert [json.loads(line, parse_int=str) for line in lines] == rows


def test_top_ranks_whole_flows(save):
    long = [(second * c.SECOND, FRAMES[0]) for second in range(0, 1000, 50)]
    file = save(c.pcap(long + FRAMES[1:]))
    assert columns(records(run(FLOW, "-r", file, "--top=3").stdout), "sport") == [
        (600,), (599,), (598,)]
    assert columns(records(run(FLOW, "-r", file, "--top=2", "--by=packets").stdout),
                   "sport packets") == [(1, 20), (2, 1)]


def test_a_terminal_gets_an_aligned_table(save):
    file = save(c.pcap([FRAMES[0], c.ethernet(c.ipv6(c.tcp(flags=0x12), c.TCP))]))
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    subprocess.run([FLOW, "-q", "-r", file], stdout=theirs, check=True)
    text = ""
    while text.count("\n") < 3:
        text += os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    heading, first, second = text.splitlines()
    assert heading.index("DESTINATION") == first.index(f"{c.B}:53") == second.index(f"[{c.B6}]:53")
    assert first.startswith("2023-11-14 22:13:20.000") and " SA " in second


def test_a_full_disk_or_a_closed_pipe_is_an_error(save):
    assert "/dev/full: No space" in run(FLOW, "-r", save(PCAP), "-o", "/dev/full", status=1).stderr
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([FLOW, "-r", save(PCAP)], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == 1 and b"standard output: Broken pipe" in result.stderr


def test_sigint_flushes_the_open_flows():
    with started(FLOW, "-r", "-", **PIPES) as process:
        process.stdin.write(c.pcap(FRAMES[:5]))
        header = process.stdout.readline()  # comes when it has nothing more to read
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0
        rows = records((header + process.stdout.read()).decode())
        assert columns(rows, "end_reason") == [("flush",)] * 5
        check_summary(process.stderr.read().decode(), rows)


def test_progress_shows_on_a_long_read():
    pipes = dict.fromkeys(["stdin", "stderr"], subprocess.PIPE)
    with started(FLOW, "-r-", "--progress", "-o/dev/null", bufsize=0, **pipes) as process:
        os.set_blocking(process.stderr.fileno(), False)
        process.stdin.write(PCAP)
        while not (line := process.stderr.read()):
            process.stdin.write(PCAP[24:])
        assert re.search(rb"standard input: \d+ packets, 600 flows open", line)


def test_memory_is_bounded_by_the_flow_limit():
    if b"libasan" in FLOW.read_bytes() or b"libtsan" in FLOW.read_bytes():
        pytest.skip("a sanitizer's own memory would be counted")

    def peak(limit):
        with started(FLOW, "-qr-", f"--max-flows={limit}", "-o/dev/null",
                     stdin=subprocess.PIPE) as process:
            subprocess.run([PCAP_BASELINE, "write", "700000", "700000", "6"], stdout=process.stdin,
                           check=True)
            with open(f"/proc/{process.pid}/status") as status:
                return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])
    assert 96 < (peak(530000) - peak(1)) / 530000 <= 160
