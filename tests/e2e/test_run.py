# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice run`, the malloc shim under real programs, and the checks of a debug build."""
import json
import os
import random
import resource
import shutil
import signal
import struct
from pathlib import Path

import pytest

from support import BUILD, HAS_ASAN, NUCASLICE, OPTIONS, PLUGIN, SOURCE, preloads, run

SHIM = BUILD / "lib/preload/libnucaslice-preload.so"
DEFAULT_OPS = PLUGIN.parents[2] / "run/libnucaslice-default-ops.so"
MALLOC_USER = BUILD / "tests/unit/arena/malloc_user"
MALLOC_LOAD = BUILD / "tests/unit/arena/malloc_load"
MISUSE = BUILD / "tests/unit/arena/arena_misuse"
HAS_CHECKS = OPTIONS["checks"] or OPTIONS["optimization"] == "0"


def need(program):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")


def write_profile(path, rows):
    path.write_text(json.dumps({
        "format": 1, "name": "made-up", "latency": rows,
        "hash": {"slices": 8, "masks": ["0x40", "0x80", "0x100"], "table": list(range(8))}}))
    return path


@pytest.fixture
def profile(tmp_path):
    """For every CPU, slice 5 is the nearest and slice 7 the farthest."""
    row = [50, 50, 50, 50, 50, 30, 50, 90]
    return write_profile(tmp_path / "p.json", {str(cpu): row for cpu in range(1024)})


def steered(profile, *command, policy="closest-two", **options):
    return run(NUCASLICE, "run", "--profile", profile, "--policy", policy, "--", *command,
               **options)


def on_one_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def assert_same_output(profile, *command, **options):
    plain, shimmed = run(*command, **options), steered(profile, *command, **options)
    assert plain.stdout and (shimmed.stdout, shimmed.stderr) == (plain.stdout, plain.stderr)


@preloads
def test_small_blocks_of_every_thread_are_steered(profile):
    result = steered(profile, MALLOC_USER, "columns", policy="closest-one", preexec_fn=on_one_cpu)
    assert int(result.stdout, 16) == 1 << 5


@preloads
def test_the_shim_works_from_the_environment_alone(profile):
    env = {"LD_PRELOAD": str(SHIM), "NUCASLICE_PROFILE": str(profile),
           "NUCASLICE_POLICY": "farthest"}
    assert run(MALLOC_USER, "columns", env=env, preexec_fn=on_one_cpu).stdout == "0x80\n"
    result = run(MALLOC_USER, "columns", env={**env, "NUCASLICE_POLICY": "nearest"})
    assert result.stdout == "0x1ff\n" and "not steered: NUCASLICE_POLICY" in result.stderr


@preloads
def test_auto_without_evidence_leaves_malloc_alone_and_says_so(profile):
    result = steered(profile, MALLOC_USER, "columns", policy="auto")
    assert result.stdout == "0x1ff\n" and result.stderr.count("not steering") == 1


@preloads
@pytest.mark.parametrize("policy", ["dynamic", "spread"])
def test_threads_and_forks_give_the_same_output(profile, policy):
    assert steered(profile, MALLOC_USER, policy=policy).stdout == run(MALLOC_USER).stdout


@preloads
def test_threads_that_time_their_own_cpu_and_follow_it(tmp_path):
    result = run(NUCASLICE, "run", "--profile", write_profile(tmp_path / "p.json", {}), "--policy",
                 "closest-half", "--follow-ms", "5", "--colors", "0", MALLOC_USER)
    assert result.stdout == run(MALLOC_USER).stdout


def counts_under_shim(profile, *arguments, **options):
    env = {"LD_PRELOAD": str(SHIM), "NUCASLICE_PROFILE": str(profile),
           "NUCASLICE_POLICY": "closest-one"}
    result = run(MALLOC_LOAD, *arguments, env=env, **options)
    assert result.stderr == ""
    return [int(word) for word in result.stdout.split()]


@preloads
def test_a_refused_mapping_is_retried_seldom_and_steering_resumes(profile):
    attempts, steered_later = counts_under_shim(profile, "refused", 100000)
    assert 1 <= attempts <= 50
    assert steered_later >= 90000


@preloads
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["as", "data"])
def test_a_memory_limit_leaves_room_for_the_next_allocator(profile, limit):
    """The blocks take 32 MB from glibc, and would take 512 MB from an arena."""
    [got] = counts_under_shim(
        profile, "blocks", 1000000, preexec_fn=lambda: resource.setrlimit(limit, (100 << 20,) * 2))
    assert got == 1000000


@preloads
def test_threads_with_no_hash_share_the_memory_timed_for_their_cpu():
    """A heap for each thread would be 200 MiB. Shared, they take under 1 MiB for each slice."""
    [mapped] = counts_under_shim("none", "threads", 100, preexec_fn=on_one_cpu)
    assert mapped <= 128 << 20


@preloads
def test_another_allocator_can_come_next(profile):
    found = list(Path("/usr/lib").glob("*/libjemalloc.so.2"))
    if not found:
        pytest.skip("jemalloc is not installed")
    result = steered(profile, "sort", input="b\na\n", env={"LD_PRELOAD": str(found[0])})
    assert result.stdout == "a\nb\n"


@preloads
def test_sort(profile):
    numbers = random.Random(1)
    text = "".join(f"{numbers.random()} {i}\n" for i in range(150000))
    assert_same_output(profile, "sort", "--parallel=2", input=text)


@preloads
def test_perl(profile):
    need("perl")
    assert_same_output(profile, "perl", "-e", """
        my %h; $h{"k$_"} = [$_, "v" x ($_ % 90)] for 1 .. 30000;
        delete $h{"k$_"} for grep { $_ % 3 } 1 .. 30000;
        $| = 1; if (fork) { wait } else { $h{"c$_"} = [1, ""] for 1 .. 5000 }
        my $n = 0; $n += $_->[0] + length $_->[1] for values %h; print "$n\\n", `echo child`""")


@preloads
def test_tshark(profile, tmp_path):
    need("tshark")
    capture = tmp_path / "udp.pcap"
    with capture.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 101))
        for i in range(300):
            file.write(struct.pack("<IIII", i, 0, 32, 32))
            file.write(struct.pack(">BBHHHBBHIIHHHHI", 0x45, 0, 32, i, 0, 64, 17, 0,
                                   0x0a000000 + i, 0x0a010000, 20000 + i, 9, 12, 0, i))
    assert_same_output(profile, "tshark", "-n", "-V", "-r", capture)


@preloads
def test_the_program_gets_the_settings_and_gives_its_status(profile):
    result = run(NUCASLICE, "run", "--profile", profile.name, "--policy=Spread", "--timing-ms", "7",
                 "--working-set", "1M", "sh", "-c", "cd /; env; exit 3", cwd=profile.parent,
                 status=3)
    for line in [f"NUCASLICE_PROFILE={profile.resolve()}", "NUCASLICE_TIMING_MS=7",
                 "NUCASLICE_WORKING_SET=1M", f"LD_PRELOAD={SHIM}"]:
        assert line in result.stdout.splitlines()
    assert result.stderr == ""


@pytest.mark.parametrize("options, env, status, words", [
    (["--policy", "nearest"], {}, 2, "--policy"),
    (["--working-set", "much"], {}, 2, "--working-set"),
    (["--load", "both"], {}, 2, "--load"),
    (["--profile", "/no/such.json"], {}, 1, "/no/such.json"),
    (["--colors", "63"], {}, 1, "out of range"),
    (["--tenant", "a/b"], {}, 1, "a/b"),
    ([], {"NUCASLICE_FOLLOW_MS": "-1"}, 1, "NUCASLICE_FOLLOW_MS"),
])
def test_bad_settings_are_refused_before_the_program_starts(options, env, status, words):
    result = run(NUCASLICE, "run", *options, "--", "echo", "ran", env=env, status=status)
    assert words in result.stderr and result.stdout == ""


def test_programs_that_cannot_run(tmp_path):
    (tmp_path / "data").write_text("")
    assert "no program" in run(NUCASLICE, "run", "--", status=2).stderr
    assert "no-such-program" in run(NUCASLICE, "run", "no-such-program", status=127).stderr
    assert "denied" in run(NUCASLICE, "run", tmp_path / "data", status=126).stderr


def compile_program(tmp_path, source, *flags):
    need("cc")
    (tmp_path / "program.c").write_text(source)
    if run("cc", *flags, "-o", "program", "program.c", cwd=tmp_path, status=None).returncode:
        pytest.skip(f"cc cannot link with {flags}")
    return tmp_path / "program"


def test_a_program_that_nothing_can_be_loaded_into_is_refused(tmp_path):
    program = compile_program(tmp_path, "int main(void) { return 0; }", "-static")
    assert "statically linked" in run(NUCASLICE, "run", program, status=1).stderr
    program = compile_program(tmp_path, """int puts(const char *);
        int main(void) { return puts("mbuf_user_pool_ops"); }""", "-s")
    assert "does not export" in run(NUCASLICE, "run", program, status=1).stderr


def start_testpmd(launcher, *eal_options, **options):
    need("dpdk-testpmd")
    cpu = min(os.sched_getaffinity(0))
    result = run(*launcher, "dpdk-testpmd", *eal_options, "--no-pci", "--no-huge", "-m", "256",
                 "--no-shconf", "--no-telemetry", "--lcores", f"(0,1)@{cpu}",
                 "--vdev", "net_null0", "--", "--total-num-mbufs", "2048", input="\n", **options)
    return result.stdout + result.stderr


@preloads
def test_a_dpdk_program_gets_the_driver():
    assert "preferred mempool ops selected: nucaslice" in start_testpmd([NUCASLICE, "run", "--"])


@preloads
def test_the_programs_own_choice_of_driver_stands():
    output = start_testpmd([NUCASLICE, "run", "--"], "--mbuf-pool-ops-name=ring_sp_sc")
    assert "preferred mempool ops selected: ring_sp_sc" in output


@preloads
def test_the_default_changes_only_when_the_variable_asks():
    output = start_testpmd([], env={"LD_PRELOAD": f"{PLUGIN}:{DEFAULT_OPS}"})
    assert "preferred mempool ops selected: ring_mp_mc" in output


@preloads
def test_a_script_can_ask_for_the_driver():
    result = run(NUCASLICE, "run", "--load", "driver", "env")
    assert f"LD_PRELOAD={DEFAULT_OPS}\n" in result.stdout
    assert "NUCASLICE_DEFAULT_OPS=1" in result.stdout


@pytest.mark.parametrize("plugin", [PLUGIN, PLUGIN.parent / "static" / PLUGIN.name],
                         ids=["shared", "static"])
def test_the_plugin_replaces_no_function_of_dpdk(plugin):
    need("nm")
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", plugin).stdout.split()
    assert any(name.startswith("nuca_mempool_stats") for name in symbols)
    assert [name for name in symbols if name.startswith("rte_")] == []


@pytest.mark.skipif(not HAS_CHECKS, reason="needs a debug build, or -Dchecks=true")
@pytest.mark.parametrize("misuse, words", [
    ("twice", "double free"), ("static", "foreign free"), ("other-arena", "foreign free"),
    ("inside", "foreign free"), ("as-pair", "wrong-sized free")])
def test_a_debug_build_catches_bad_frees(misuse, words):
    assert words in run(MISUSE, misuse, status=-signal.SIGABRT).stderr


@pytest.mark.parametrize("misuse", ["after-free", "overflow"])
def test_address_sanitizer_sees_the_lines(tmp_path, misuse):
    """Also in a program that links a library which was built without it."""
    program = MISUSE
    if not HAS_ASAN:
        source = SOURCE / "tests/unit/arena/misuse.c"
        program = compile_program(
            tmp_path, source.read_text(), "-fsanitize=address", f"-I{SOURCE}/lib/include",
            f"-Wl,-rpath,{BUILD}/lib", "-Wl,--no-as-needed", f"{BUILD}/lib/libnucaslice.so")
    run(program)
    assert "use-after-poison" in run(program, misuse, status=None).stderr
