# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice run` reaches every pool of a DPDK program, however it is started and linked."""
import re
import sys

import pytest

from apps import CPUS, needs_program
from sessions import SESSIONS, compile_sessions, link_statically, pkg_config, sessions
from support import NUCASLICE, SOURCE, preloads, run
from testpmd import lcore_option, memory_options

pytestmark = preloads
NO_POOL = "no nucaslice pool"


@pytest.fixture(autouse=True)
def private_run_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path_factory.mktemp("r")))


@pytest.fixture(scope="module", params=[["bus_vdev"], []], ids=["vdev bus", "no bus"])
def static_program(request, tmp_path_factory):
    return link_statically(tmp_path_factory.mktemp("static") / "sessions", "-rdynamic",
                           libraries=request.param)


def under_run(options, command):
    result = run(NUCASLICE, "run", *options, "--", *command, errors="replace")
    return result.stdout + result.stderr


def drivers(log):
    return dict(re.findall(r"^(\S+) is on (\S+)$", log, re.M))


def assert_both_faults(log):
    assert log.count("pool sessions: 37 objects never freed") == 1, log
    assert "forget_sessions (sessions.c:" in log and NO_POOL not in log
    assert re.search(r"double free.* close_twice \(sessions\.c:", log)


def start_script(tmp_path, command):
    script = tmp_path / "start"
    script.write_text("#!/bin/sh\n" + " ".join(f"'{word}'" for word in command) + "\nexit\n")
    script.chmod(0o755)
    return [script]


@pytest.mark.parametrize("wrapper", [
    [], ["taskset", "-c", CPUS[0]], ["env", "A=b"], ["chrt", "--other", 0],
    [sys.executable, "-ISc", "import subprocess, sys; subprocess.run(sys.argv[1:])"],
], ids=["none", "taskset", "env", "chrt", "python"])
def test_faults_are_found_behind_a_wrapper(wrapper):
    log = under_run(["--track"], [*wrapper, *sessions("sessions", "leak", "twice")])
    assert_both_faults(log)
    assert "malloc" not in log


@pytest.mark.parametrize("daemon", [[], ["daemon"]], ids=["foreground", "daemon"])
def test_faults_are_found_behind_a_script(tmp_path, daemon):
    command = sessions("sessions", *daemon, "leak", "twice")
    assert_both_faults(under_run(["--track"], start_script(tmp_path, command)))


def test_a_program_that_outlives_its_launcher_is_not_said_to_be_missing():
    """Python closes its child's descriptors, as start-stop-daemon does."""
    launcher = "import os, subprocess, sys; subprocess.Popen(sys.argv[1:]); os._exit(0)"
    assert_both_faults(under_run(["--track"], [
        sys.executable, "-ISc", launcher, *sessions("sessions", "leak", "twice")]))


def test_a_script_needs_no_option(tmp_path):
    log = under_run([], start_script(tmp_path, sessions("packets", "sessions")))
    assert drivers(log) == {"packets": "nucaslice", "sessions": "ring_mp_mc"}


def test_all_pools_takes_those_on_the_ring_that_match():
    command = sessions("sessions", "own", "anonymous")
    log = under_run(["--all-pools"], command)
    assert drivers(log) == {"sessions": "nucaslice", "own": "stack", "anonymous": "nucaslice"}
    assert "pool own keeps the driver stack" in log
    assert drivers(under_run(["--track", "--all-pools=!(sess*)"], command)) == {
        "sessions": "ring_mp_mc", "own": "stack", "anonymous": "nucaslice"}


def test_the_platforms_driver_is_kept():
    assert drivers(under_run(["--track"], sessions("platform", "packets"))) == {"packets": "stack"}


def test_a_dpdk_of_another_abi_runs_without_the_driver(tmp_path):
    needs_program("cc")
    run("cc", "-rdynamic", "-o", tmp_path / "old", "-xc", "-", input="""
        const char *rte_version(void) { return "DPDK 21.11.2"; }
        int rte_eal_process_type(void) { return 0; }
        int rte_eal_init(void) { return 0; }
        int main(void) { return rte_eal_init(); }""")
    assert "not of the release that nucaslice was built for" in under_run([], [tmp_path / "old"])


def test_the_variable_chooses_which_pools_are_tracked(monkeypatch):
    monkeypatch.setenv("NUCASLICE_POOLS", "sess*:track=on")
    log = under_run(["--all-pools"], sessions("sessions", "packets", "leak", "twice"))
    assert_both_faults(log)
    assert "pool packets: tracking" not in log


def test_a_run_with_no_pool_of_ours_says_so():
    assert "rte_mempool_create() need --all-pools" in under_run([], sessions("sessions"))
    assert under_run(["--track"], ["env", *sessions("own")]).count(NO_POOL) == 1
    for options, count in [(["--track"], 1), ([], 1), (["--policy=spread"], 0)]:
        assert under_run(options, ["true"]).count(NO_POOL) == count
    assert "LD_PRELOAD" in under_run([], ["env", "-u", "LD_PRELOAD", *sessions("packets")])


def test_a_dpdk_that_is_loaded_later_and_privately_is_reached(tmp_path):
    """As by an extension module of Python, whose other scripts get nothing of DPDK."""
    assert compile_sessions(tmp_path / "s.so", "-shared", "-fPIC",
                            *pkg_config("--libs")).returncode == 0
    script = """if True:
        import ctypes, sys
        assert "librte_" not in open("/proc/self/maps").read()
        words = (ctypes.c_char_p * len(sys.argv))(*map(str.encode, sys.argv[1:]))
        ctypes.CDLL(sys.argv[1]).main(len(sys.argv) - 1, words)"""
    command = sessions("sessions", "leak", "twice", program=tmp_path / "s.so")
    assert_both_faults(under_run(["--track"], [sys.executable, "-ISc", script, *command]))


def test_a_static_program_keeps_its_options_and_its_children(static_program):
    command = sessions("packets", "sessions", "own", "child", program=static_program)
    log = under_run([], command)
    assert drivers(log) == {"packets": "nucaslice", "sessions": "ring_mp_mc", "own": "stack"}
    assert "the child ran" in log and NO_POOL not in log
    assert drivers(under_run([], [*command, "--mbuf-pool-ops-name=stack"]))["packets"] == "stack"
    assert_both_faults(under_run(["--track"], [
        "env", *sessions("sessions", "leak", "twice", program=static_program)]))


def test_compare_runs_a_static_program_on_each_driver(static_program):
    said = run(NUCASLICE, "compare", "-v", "--rounds=2", "--no-steering", "--all-pools",
               "--pattern", "rate: (.*)pps", "--", "env",
               *sessions("packets", "sessions", "child", "rate", program=static_program,
                         eal=["--mbuf-pool-ops-name=stack"])).stderr
    for pool in ["packets", "sessions"]:
        assert said.count(f"{pool} is on ring_mp_mc") == said.count(f"{pool} is on nucaslice") == 2


def test_dpdks_crypto_benchmark_has_no_false_faults():
    needs_program("dpdk-test-crypto-perf")
    log = under_run(["--track"], [
        "dpdk-test-crypto-perf", "--no-pci", lcore_option(), *memory_options(256),
        "--vdev=crypto_null", "--", "--devtype=crypto_null", "--optype=cipher-only",
        "--cipher-algo=null", "--cipher-key-sz=0", "--cipher-iv-sz=0", "--total-ops=20000",
        "--pool-sz=2048", "--silent"])
    assert "pool sess_mp_0: not steering" in log and "pool pool_cdev_0_qp_0: tracking" in log
    assert not re.search("double free|foreign free|after free|never freed", log), log


def leak_line():
    lines = (SOURCE / "tests/run/sessions.c").read_text().splitlines()
    return f"sessions.c:{lines.index('forget_sessions(void)') + 4}"


def test_a_program_from_clang_gets_its_lines(tmp_path):
    assert compile_sessions(tmp_path / "p", *pkg_config("--libs"), compiler="clang").returncode == 0
    log = under_run(["--track"], sessions("sessions", "leak", program=tmp_path / "p"))
    assert f"forget_sessions ({leak_line()})" in log


def test_a_debug_link_is_followed_unless_its_file_has_changed(tmp_path):
    program, debug = tmp_path / "p", tmp_path / ".debug/p.debug"
    debug.parent.mkdir()
    run("objcopy", "--only-keep-debug", SESSIONS, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", SESSIONS, program)
    command = sessions("sessions", "leak", program=program)
    assert f"forget_sessions ({leak_line()})" in under_run(["--track"], command)
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert " p+0x" in under_run(["--track"], command)


def test_the_offset_in_a_stripped_program_that_is_not_pie_suits_addr2line(tmp_path):
    assert compile_sessions(tmp_path / "p", "-fno-pie", "-no-pie",
                            *pkg_config("--libs")).returncode == 0
    run("strip", "-o", tmp_path / "bare", tmp_path / "p")
    log = under_run(["--track"], sessions("sessions", "leak", program=tmp_path / "bare"))
    offset = re.findall(r"bare\+(0x\w+)", log)[0]
    assert leak_line() in run("addr2line", "-ie", tmp_path / "p", offset).stdout
