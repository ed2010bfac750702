# SPDX-License-Identifier: BSD-3-Clause
"""What a new user meets first: help, misspelt variables, and the line that each pool logs."""
import re

import pytest

from flows import FLOW, L2FWD
from support import NUCASLICE, PLUGIN, SOURCE, preloads, run
from testpmd import Testpmd, lcore_option, load_plugin, memory_options


def test_help_describes_each_command():
    listing = run(NUCASLICE, "help").stdout
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?) ", listing, re.M)
    assert {"run", "bench pool"} <= set(names)
    for name in names:
        text = run(NUCASLICE, "help", *name.split()).stdout
        assert text.startswith(f"Usage: nucaslice {name} ")
        assert text == run(NUCASLICE, *name.split(), "--help").stdout
    assert run(NUCASLICE, "help", "bench").stdout == run(NUCASLICE, "bench", "--help").stdout
    assert "unknown command 'rnu'" in run(NUCASLICE, "help", "rnu", status=2).stderr


@preloads
def test_run_sets_the_handoff():
    command = [NUCASLICE, "run", "--handoff"]
    assert "is not one of" in run(*command, "lifo", "--", "true", status=2).stderr
    assert run(*command, "fifo", "--", "printenv", "NUCASLICE_HANDOFF").stdout == "fifo\n"


@pytest.mark.parametrize("typed, meant", [
    ("NUCASLICE_POLCY", "POLICY"), ("NUCASLICE_COLOURS", "COLORS"), ("nucaslice_pools", "POOLS"),
    ("NUCALSICE_LAYOUT", "LAYOUT"), ("NUCASLICE_WORKINGSET", "WORKING_SET"),
    ("NUCASLICE_TENANT" + "T" * 300, "TENANT"),
], ids=range(6))
def test_a_misspelt_variable_is_named_with_the_nearest(typed, meant):
    [line] = run(NUCASLICE, "profile", "list", env={typed: "1"}).stderr.splitlines()
    assert typed[:30] in line and line.endswith(f"the nearest is NUCASLICE_{meant}")


def test_no_variable_that_is_read_or_documented_gets_a_warning():
    names = set()
    for folder, files, quote in [("lib", "*.[ch]", '"'), ("drivers", "*.[ch]", '"'),
                                 ("apps", "*.[ch]", '"'), ("docs", "*.md", "`")]:
        for path in (SOURCE / folder).rglob(files):
            names |= set(re.findall(f"{quote}(NUCASLICE_[A-Z_]+[A-Z]){quote}", path.read_text()))
    assert len(names) > 12
    [line] = run(NUCASLICE, "profile", "list", env=dict.fromkeys(names, "")).stderr.splitlines()
    assert "NUCASLICE_POLCY" in line, "the manual's example of a mistake"


def test_the_driver_warns_of_a_misspelt_variable():
    with Testpmd(PLUGIN, ["net_null0"], env={"NUCASLICE_POLCY": "farthest"}, mbufs=4095,
                 options=["--no-flush-rx"]) as testpmd:
        testpmd.wait_for(testpmd.packets_sent)
        testpmd.stop()
        assert testpmd.log().count("NUCASLICE_POLCY; the nearest is NUCASLICE_POLICY") == 1


@pytest.mark.parametrize("level, shown", [("warning", True), ("error", False),
                                          ("pmd.mempool.nucaslice:warning", False)])
def test_a_program_that_logs_only_warnings_shows_the_pools_line(level, shown, tmp_path):
    options, env = load_plugin(PLUGIN)
    result = run("dpdk-testpmd", "--no-pci", "--no-telemetry", lcore_option(), *options,
                 *memory_options(256), "--vdev=net_null0", f"--log-level={level}",
                 "--mbuf-pool-ops-name=nucaslice", "--", "--total-num-mbufs=4095", "--no-flush-rx",
                 "--no-mlockall", input="\n", env={**env, "RUNTIME_DIRECTORY": str(tmp_path)})
    assert ("nucaslice: pool mb_pool_0" in result.stdout + result.stderr) == shown


@pytest.mark.parametrize("program", [L2FWD, FLOW], ids=["l2fwd", "flow"])
def test_our_own_programs_show_the_pools_line(program, tmp_path):
    # The layout is named, because `auto` carves where there are no hugepages.
    def log(*level):
        return run(program, "--no-pci", "--no-telemetry", lcore_option(), *memory_options(256),
                   "--vdev=net_null0", "--vdev=net_null1", *level, "--", "--duration", "0.01",
                   env={"RUNTIME_DIRECTORY": str(tmp_path), "NUCASLICE_LAYOUT": "dense"}).stderr

    assert re.search(r"pool \S+: not steering .*, policy spread, layout dense", log())
    assert "not steering" not in log("--log-level=pmd.mempool.nucaslice:warning")
