# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice probe`, as a user runs it."""
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from support import NUCASLICE, run

ZEN3_HASH = {"slices": 8, "masks": ["0x40", "0x80", "0x100"], "table": list(range(8))}
OLD = '{"format": 1, "name": "old"}\n'


@pytest.fixture
def out(tmp_path):
    """A profile that is already there."""
    path = tmp_path / "profile.json"
    path.write_text(OLD)
    return path


def simulate(machine, out, *options, **how):
    return run(NUCASLICE, "probe", "--simulate", machine, "-o", out, *options, **how)


def start_on_terminal(*arguments, env=None):
    ours, theirs = pty.openpty()
    process = subprocess.Popen([NUCASLICE, "probe", *arguments], stdout=theirs, stderr=theirs,
                               env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **(env or {})})
    os.close(theirs)
    return process, os.fdopen(ours, "rb", buffering=0)


def read_to_end(process, terminal):
    chunks = []
    with terminal:
        try:
            while chunk := terminal.read(65536):
                chunks.append(chunk)
        except OSError:  # how a terminal says that its program has gone
            pass
    process.wait()
    return b"".join(chunks).decode()


def test_the_profile_it_writes_is_one_the_other_commands_read(out):
    result = simulate("zen3", out)
    assert "0x40 0x80 0x100" in result.stdout and "35*" in result.stdout
    assert "\033" not in result.stdout and result.stderr == ""
    slices = run(NUCASLICE, "slice", "--profile", out, input="0\n40\n1c0\n200\n").stdout
    assert slices.split() == ["0", "1", "7", "0"]


def test_json_is_the_profile_and_the_verdict(out):
    printed = json.loads(simulate("zen3", out, "--json").stdout)
    assert printed.pop("steering")["wins"] is False
    assert printed == json.loads(out.read_text())
    assert printed["hash"] == ZEN3_HASH and printed["verdict"] == "slices" and printed["simulated"]
    assert printed["accuracy"] >= 0.99 and len(printed["latency"]) == 8
    levels = printed["levels"]
    assert levels["l1"] < levels["l2"] < levels["llc"] < levels["dram"]


@pytest.mark.parametrize("machine, verdict", [("flat", "flat"), ("guest", "page-patterns")])
def test_a_machine_without_a_hash_gets_a_profile_that_says_why(out, machine, verdict):
    printed = " ".join(simulate(machine, out).stdout.split())
    profile = json.loads(out.read_text())
    assert "hash" not in profile and profile["verdict"] == verdict
    assert profile["reason"] in printed


def test_a_profile_of_page_patterns_has_a_heat_map_and_opens_again(out):
    printed = simulate("guest", out).stdout
    assert "32, in 1 page pattern." in printed and "Cycles from each core" in printed
    profile = json.loads(out.read_text())
    assert profile["page_patterns"] == {"slices": 32} and profile["repeatability"] >= 0.99
    assert {len(row) for row in profile["latency"].values()} == {32}
    assert json.loads(run(NUCASLICE, "profile", "show", out, "--json").stdout) == profile
    assert "32, by page patterns" in run(NUCASLICE, "profile", "show", out).stdout
    assert "page patterns" in run(NUCASLICE, "slice", "--profile", out, input="0\n",
                                  status=1).stderr


def test_inconclusive_fails_and_keeps_the_old_profile(out):
    result = simulate("noisy", out, "--json", status=1)
    printed = json.loads(result.stdout)
    assert printed["verdict"] == "inconclusive"
    assert f"inconclusive: {printed['reason']}" in result.stderr
    assert out.read_text() == OLD


def test_ctrl_c_keeps_the_old_profile(out):
    process, terminal = start_on_terminal("--simulate", "mesh-56", "-o", out)
    assert b"Timing" in terminal.read(200)
    process.send_signal(signal.SIGINT)
    read_to_end(process, terminal)
    if process.returncode == 0:
        pytest.skip("the probe ended before the signal came")
    assert out.read_text() == OLD and list(out.parent.iterdir()) == [out]


def test_a_terminal_gets_progress_and_a_coloured_map(out):
    shown = read_to_end(*start_on_terminal("--simulate", "zen3", "-o", out))
    assert "Looking for slices" in shown
    assert len({cell.split("m")[0] for cell in shown.split(";48;5;")[1:]}) >= 4
    plain = read_to_end(*start_on_terminal("--simulate", "zen3", "-o", out, env={"NO_COLOR": "1"}))
    assert "35*" in plain and ";48;5;" not in plain


@pytest.mark.parametrize("arguments, status, words", [
    (["-o", "/nonexistent/folder/p.json"], 1, "/nonexistent/folder/p.json"),
    (["-o", "/"], 1, "Is a directory"),
    (["-o", "-"], 2, "--json"),
    (["-o", "p.json", "--system"], 2, "--system"),
    (["--simulate", "zen3"], 2, "needs -o"),
    (["--simulate", "vax", "-o", "p.json"], 2, "gold-6134"),
    (["p.json"], 2, "unexpected argument"),
])
def test_bad_arguments(tmp_path, arguments, status, words):
    assert words in run(NUCASLICE, "probe", *arguments, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def probe_this_machine():
    result = run(NUCASLICE, "probe", "--quick", "--json", status=None)
    printed = json.loads(result.stdout)
    assert result.returncode == (printed["verdict"] == "inconclusive"), result.stderr
    if result.returncode != 0:
        pytest.skip(f"this machine is too noisy: {printed['reason']}")
    return printed


def test_this_machines_profile_is_found_by_default():
    printed = probe_this_machine()
    assert (Path(os.environ["XDG_CONFIG_HOME"]) / "nucaslice/profile.json").exists()
    found = json.loads(run(NUCASLICE, "profile", "show", "--json").stdout)
    assert found["origin"] == printed["origin"] and found.get("hash") == printed.get("hash")
