# SPDX-License-Identifier: BSD-3-Clause
"""Tracking and `nucaslice top`, on programs that know nothing of nucaslice."""
import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from apps import Program, env_prefix, linked_libraries, needs_program
from dpdk import BASE_ADDRESS, dpdk_release, needs_hugepages, needs_root, steering, with_hugetlbfs
from support import BUILD, NUCASLICE, PLUGIN, SOURCE, preloads, run
from testpmd import Testpmd, lcore_option, load_plugin, memory_options

BUGGY = BUILD / "tests/dpdk/buggy"
SMALL = ["--no-huge", "--no-shconf", "-m64"]
REPORT = re.compile(r".*(?:double free|foreign free|write after free|never freed|exhausted).*")


def command(*steps, memory=SMALL, program=BUGGY, lcores=None):
    options, env = load_plugin(PLUGIN)
    return [*env_prefix(env), program, "--no-pci", lcores or lcore_option(), *memory, *options,
            "--mbuf-pool-ops-name=nucaslice", "--", *steps]


def log_of(tmp_path, *steps, **env):
    result = run(*command(*steps), env={"NUCASLICE_TRACK": "on", **env,
                                        "RUNTIME_DIRECTORY": str(tmp_path)})
    return result.stdout + result.stderr


def place_of(function, text):
    """How a report names the first line of `function` that contains `text`."""
    lines = (SOURCE / "tests/dpdk/buggy.c").read_text().splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith(function + "("))
    return f"(buggy.c:{next(i for i in range(start, len(lines)) if text in lines[i]) + 1})"


def top(program, *options, **more):
    return run(NUCASLICE, "top", "--interval=0.1", *options, env=program.run_folder, **more)


def pools(program, *options):
    document = json.loads(top(program, "--json", *options, status=None).stdout)
    return {pool["name"]: pool for pool in document["pools"]}


@pytest.mark.parametrize("ending", [["free"], ["cleanup"], []])
def test_a_leak_is_traced_to_its_line(ending, tmp_path):
    log = log_of(tmp_path, "leak", *ending)
    [line] = REPORT.findall(log)
    assert "pool packets: 37 objects never freed" in line
    assert f"forget_packets {place_of('forget_packets', 'new_packet')} < main" in log
    assert "on lcore 0" in log


@pytest.mark.parametrize("steered", [False, True])
def test_a_double_free_is_reported_once_and_ignored(steered, tmp_path):
    log = log_of(tmp_path, "twice", "drain", "free", **(steering(tmp_path) if steered else {}))
    [line] = [line for line in REPORT.findall(log) if "exhausted" not in line]
    second, first = line.split("first freed")
    assert "double free" in second and "by drop_again" in second
    assert "by drop_packet" in first
    assert f"< free_twice {place_of('free_twice', 'drop_packet')}" in first
    assert "drained 4095" in log and ("steering by" in log) == steered


@pytest.mark.parametrize("steps, part, function", [
    (["late", "free"], "packet data", "write_late"),
    (["late"], "packet data", "write_late"),
    (["late", "correct", "cleanup"], "packet data", "write_late"),
    (["late-header", "correct", "cleanup"], "mbuf header", "write_header_late")])
def test_a_late_write_names_the_free(steps, part, function, tmp_path):
    [line] = REPORT.findall(log_of(tmp_path, *steps))
    assert f"write after free to the {part}" in line and function in line


def test_objects_of_other_pools_are_refused(tmp_path):
    log = log_of(tmp_path, "foreign", "drain", "free")
    other, wild = [line for line in REPORT.findall(log) if "exhausted" not in line]
    assert "by free_to_the_wrong_pool" in other and "another pool, other" in other
    assert "belongs to no pool" in wild and "drained 4095" in log


@pytest.mark.parametrize("track", ["on", "sampled"])
@pytest.mark.parametrize("steered", [False, True])
def test_clones_chains_and_external_buffers_are_no_faults(track, steered, tmp_path):
    log = log_of(tmp_path, "correct", "free", NUCASLICE_TRACK=track,
                 **(steering(tmp_path) if steered else {}))
    assert "pool packets: tracking" in log and not REPORT.findall(log)


def test_one_pool_can_be_tracked(tmp_path):
    log = log_of(tmp_path, "leak", NUCASLICE_TRACK="", NUCASLICE_POOLS="pack*:track=on")
    assert "37 objects never freed" in log and "pool other: tracking" not in log


@preloads
def test_run_sets_the_variable():
    for option, value in [("--track", "on"), ("--track=sampled", "sampled")]:
        result = run(NUCASLICE, "run", option, "--", "printenv", "NUCASLICE_TRACK")
        assert result.stdout.strip() == value
    assert "sampled" in run(NUCASLICE, "run", "--track=often", "--", "true", status=2).stderr


def test_the_plugin_needs_no_internal_symbol_of_dpdk():
    needed = run("nm", "-D", "--undefined-only", PLUGIN).stdout
    assert "rte_mempool_register_ops" in needed
    assert not re.findall(r"rte_\w+@(?:INTERNAL|EXPERIMENTAL)", needed)


def test_a_stripped_program_gives_offsets_and_libdw_is_not_linked(tmp_path):
    run("strip", "-o", tmp_path / "stripped", BUGGY)
    result = run(*command("leak", program=tmp_path / "stripped"),
                 env={"NUCASLICE_TRACK": "on", "RUNTIME_DIRECTORY": str(tmp_path)})
    offsets = re.findall(r"stripped\+(0x\w+)", result.stdout + result.stderr)
    assert "forget_packets" in run("addr2line", "-fie", BUGGY, *offsets).stdout
    assert not any("libdw" in path for path in linked_libraries(PLUGIN))


def test_a_secondary_shares_the_records(tmp_path):
    needs_hugepages(64)
    memory = [f"--huge-dir={tmp_path}/huge", "--iova-mode=va", BASE_ADDRESS]
    with Program() as primary:
        primary.start(*with_hugetlbfs(tmp_path / "huge"), *command("leak-slowly", memory=memory),
                      env={"NUCASLICE_TRACK": "on"})
        primary.wait_for(lambda: "pool other: tracking" in primary.log())
        # Processes must not share an lcore id, because they would share its cache.
        lcores = lcore_option().replace("=0@", "=2@").replace(",1@", ",3@")
        result = run("nsenter", f"--mount=/proc/{primary.process.pid}/ns/mnt",
                     *command("twice", "leak", memory=[*memory, "--proc-type=secondary"],
                              lcores=lcores),
                     env=primary.run_folder)
        assert "by drop_again" in result.stdout + result.stderr
        pool = pools(primary, "--leaks")["packets"]
        assert pool["double_frees"] == 100
        assert sum(group["count"] for group in pool["held"] if "of process" in group["thread"]
                   and group["stack"][0].startswith("buggy+0x")) == 37


def test_sampling_logs_a_double_free_at_once_and_reads_its_names_later(tmp_path):
    log = log_of(tmp_path, "keep-twice", NUCASLICE_TRACK="sampled")
    at_once, later = [line for line in REPORT.findall(log) if "double free" in line]
    assert "buggy+0x" in at_once and "drop_again" not in at_once
    assert re.search("drop_again.*drop_packet", later)


def test_sampling_is_right_about_every_object_that_it_names(tmp_path):
    log = log_of(tmp_path, "correct", "hoard", "free", NUCASLICE_TRACK="sampled")
    assert "pool packets: tracking 133 of its 4095 objects" in log
    assert "pool packets: 4000 objects never freed" in log
    sites = re.findall(r"\d+ taken .* ago by (.*)", log)
    assert sites and all("hoard" in site for site in sites)


@pytest.mark.parametrize("track", ["on", "sampled"])
def test_a_report_names_the_rings_that_hold_the_mbufs(track, tmp_path):
    assert re.findall(r"(\d+) of them wait in ring (.*)",
                      log_of(tmp_path, "ring", NUCASLICE_TRACK=track)) \
        == [("1023", "to_sender, which is full"), ("1", "to_worker")]


@pytest.mark.parametrize("steps", [["daemon", "leak"], ["leak", "child"],
                                   ["child", "leak", "cleanup"], ["helper", "leak", "helper"],
                                   ["closing-child", "leak"], ["closing-helper", "leak"]])
def test_leaks_are_logged_once_after_a_fork(steps, tmp_path):
    log = log_of(tmp_path, *steps)
    [line] = REPORT.findall(log)
    assert "37 objects never freed" in line and "forget_packets (buggy.c:" in log


@pytest.mark.parametrize("track", ["on", "sampled"])
def test_a_pool_of_one_object_is_tracked(track, tmp_path):
    def reports(*steps):
        log = log_of(tmp_path, "single", *steps, NUCASLICE_TRACK=track)
        assert "pool single: tracking" in log
        return " ".join(REPORT.findall(log))

    assert reports("free") == ""
    assert "double free" in reports("twice", "free")
    assert reports("leak-one", "free").endswith("single: 1 object never freed before the pool was")


def test_mbuf_history_is_no_write_after_free(tmp_path):
    log = log_of(tmp_path, "history", "free")
    assert "pool packets: tracking" in log and not REPORT.findall(log)


def test_an_mbuf_that_is_recycled_is_not_listed_with_the_leaks():
    with Program() as program:
        program.start(*command("recycle", "leak-slowly"), env={"NUCASLICE_TRACK": "on"})

        def old_sites():
            return {frame.split()[0] for group in pools(program, "--leaks").get("packets", {})
                    .get("held", []) if group["oldest_ms"] > 1100 for frame in group["stack"]}
        program.wait_for(lambda: "leak_slowly" in old_sites())
        program.wait_for(lambda: "recycle" not in old_sites())


def test_asking_about_a_pool_that_is_being_freed_does_no_harm():
    needs_hugepages(64)
    with Program() as program:
        program.start(*command("churn", memory=["--in-memory"]), env={"NUCASLICE_TRACK": "on"})
        program.wait_for(lambda: "pool brief" in program.log())
        [path] = program.folder.glob("dpdk/*/dpdk_telemetry.v2")
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
            telemetry.connect(str(path))
            telemetry.recv(1024)
            answered = 0
            while answered < 100:
                telemetry.send(b"/nucaslice/held,brief")
                answered += json.loads(telemetry.recv(16384))["/nucaslice/held"] is not None
        assert program.process.poll() is None


@pytest.mark.parametrize("track", ["on", "sampled"])
def test_top_leads_from_a_climb_to_the_packets(track, tmp_path):
    with Program() as program:
        program.start(*command("leak-slowly"), env={"NUCASLICE_TRACK": track})
        program.wait_for(lambda: pools(program, "--interval=0.5").get("packets", {})
                         .get("likely_leak"))
        assert not pools(program)["other"]["likely_leak"]
        program.wait_for(lambda: "by leak_slowly (buggy.c:" in top(program, "--leaks").stdout)
        top(program, "--pcap", tmp_path / "oldest.pcap")
        capture = (tmp_path / "oldest.pcap").read_bytes()
        assert capture[:4] == b"\xd4\xc3\xb2\xa1" and capture[40:46] == b"leaked"


def test_top_shows_counters_in_every_format(tmp_path):
    with Program() as program:
        read_end, write_end = os.pipe()
        with open(program.folder / "log", "w") as log:
            program.process = subprocess.Popen(
                map(str, command("drain", "leak", "wait", memory=[*SMALL, "--file-prefix=a*b"])),
                stdin=read_end, stdout=log, stderr=log,
                env={**os.environ, **program.run_folder, **steering(tmp_path)})
        program.wait_for(lambda: "waiting" in program.log())
        assert re.search("pool packets.*exhausted", program.log())
        pool = pools(program, "--file-prefix=a*b")["packets"]
        assert [pool[name] for name in ["size", "in_use", "peak_in_use", "failed_gets", "pid"]] \
            == [4095, 37, 4095, 1, program.process.pid]
        assert "home" in pool["lcores"][0] and not pool["likely_leak"]
        text = top(program, "--once", "--pool=pack*").stdout
        assert re.search(r"4095 +37 +1 +4095", text) and "other" not in text
        assert max(map(len, text.splitlines())) <= 80
        top(program, "--prometheus", "-o", tmp_path / "pools.prom")
        metrics = (tmp_path / "pools.prom").read_text()
        assert re.search(r'^nucaslice_pool_in_use\{pool="packets",[^}]*\} 37$', metrics, re.M)
        assert "# TYPE nucaslice_pool_failed_gets_total counter" in metrics
        assert "NUCASLICE_TRACK=on" in top(program, "--leaks", status=1).stderr
        assert "no DPDK program" in top(program, "--file-prefix=a*", status=1).stderr
        os.close(write_end)
        os.close(read_end)


def test_top_says_what_to_do_without_a_program_or_permission():
    with Program() as nothing:
        assert "nucaslice run" in top(nothing, status=1).stderr
        needs_root()
        (nothing.folder / "dpdk/rte").mkdir(parents=True)
        (nothing.folder / "dpdk/rte").chmod(0)
        result = run("setpriv", "--bounding-set=-dac_override,-dac_read_search", NUCASLICE, "top",
                     env=nothing.run_folder, status=1)
        assert "Permission denied" in result.stderr and "sudo" in result.stderr


@pytest.mark.parametrize("track, mode", [("on", "macswap"), ("on", "txonly"), ("sampled", "io")])
def test_testpmd_is_clean(track, mode):
    needs_program("dpdk-testpmd")
    # From 25.07, a null device that copies does leak every packet that it sends.
    copy = int(dpdk_release() < (25, 7))
    with Testpmd(PLUGIN, [f"net_null0,copy={copy}", "net_null1"], env={"NUCASLICE_TRACK": track},
                 options=[f"--forward-mode={mode}", "--txpkts=64,64"], mbufs=8191) as testpmd:
        testpmd.wait_for(lambda: testpmd.packets_sent() > (2e7 if track == "sampled" else 5e5))
        testpmd.stop()
        assert ": tracking" in testpmd.log() and not REPORT.findall(testpmd.log())


def test_dpdks_mbuf_suite_has_no_false_faults(tmp_path):
    """Three of its cases do leak: test_failing_mbuf_sanity_check() keeps its good mbuf,
    test_nb_segs_and_next_reset() its last three, and create_packet() drops an empty segment. So the
    reports must equal what DPDK itself counts in use, on its own driver, as each pool is freed."""
    if not shutil.which("dpdk-test") or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs dpdk-test and two CPUs")

    def suite(*words, **env):
        result = run(*words, input="", errors="replace",
                     env={"DPDK_TEST": "mbuf_autotest", "RUNTIME_DIRECTORY": str(tmp_path), **env})
        assert "Test OK" in result.stdout
        return result.stdout + result.stderr

    counter = BUILD / "tests/dpdk/libcount_at_free.so"
    stock = suite("dpdk-test", "--no-pci", lcore_option(), *memory_options(512),
                  LD_LIBRARY_PATH=str(counter.parent), LD_PRELOAD=counter.name)
    in_use = dict(re.findall(r"pool (\S+) is freed with (\d+) in use", stock))
    log = suite(*command(memory=memory_options(512), program="dpdk-test")[:-1],
                NUCASLICE_TRACK="on")
    assert set(re.findall(r"pool (\S+): tracking", log)) == set(in_use) != set()
    assert dict(re.findall(r"pool (\S+): (\d+) objects? never freed", log)) \
        == {pool: count for pool, count in in_use.items() if count != "0"}
    # It also empties its pools on purpose.
    assert not [line for line in REPORT.findall(log) if not re.search("exhausted|never", line)]
