# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice bench lines` gives every curve that it promises. No test looks at a speed."""
import json
import os

import pytest

from support import NUCASLICE, run, slow_when_sanitized

STEERING = {"closest-one", "closest-two", "closest-half", "dynamic", "farthest"}


def bench(*options, env=None):
    result = run(NUCASLICE, "bench", "lines", "--seconds", "0", "--json", *options, env=env)
    document = json.loads(result.stdout)
    return {chart["id"]: chart for chart in document["charts"]}, " ".join(document["notes"])


@slow_when_sanitized
def test_every_subject_has_every_curve(tmp_path):
    profile = tmp_path / "p.json"
    profile.write_text(json.dumps({
        "format": 1, "name": "made-up", "latency": {str(cpu): [1, 2, 3, 4] for cpu in range(1024)},
        "hash": {"slices": 4, "masks": ["0x40", "0x80"], "table": [0, 1, 2, 3]}}))
    charts, notes = bench("--sizes", "16K, 8k", "--cores", "one", "--stream", "on",
                          env={"NUCASLICE_PROFILE": str(profile)})
    assert {"list-one-stream", "alloc-free"} <= set(charts)
    series = {series["name"]: series["points"] for series in charts["list-one-stream"]["series"]}
    assert STEERING | {"contiguous", "malloc", "auto", "spread"} <= set(series)
    for peer in ["jemalloc", "mimalloc"]:
        assert (peer in series) != (f"{peer} was not measured" in notes)
    for points in series.values():
        assert [point["x"] for point in points] == [8192, 16384]
        assert all(point["value"]["median"] > 0 for point in points)


def test_a_machine_that_cannot_be_steered_says_so():
    charts, notes = bench("--sizes", "8K", "--only", "list",
                          env={"NUCASLICE_PROFILE": "none", "NUCASLICE_TIMING_MS": "0"})
    assert "No steering policy was measured" in notes
    assert {"list-one", "list-one-stream"} <= set(charts)
    assert ("list-all" in charts) != ("Only one core" in notes)
    assert "list-all" not in charts or len(os.sched_getaffinity(0)) > 1
    assert not STEERING & {series["name"] for series in charts["list-one"]["series"]}


def short_run(*options, prefix=(), **env):
    return run(*prefix, NUCASLICE, "bench", "lines", "--only=list", "--sizes=8K", "--seconds=0",
               "--stream=off", *options, env={"NUCASLICE_TIMING_MS": "0", **env})


def test_one_cpu_is_enough_and_the_results_reach_the_report(tmp_path):
    table = short_run(prefix=["taskset", "-c", max(os.sched_getaffinity(0))]).stdout
    assert "List walk on 1 core" in table
    assert max(len(line) for line in table.splitlines()) <= 100
    run(NUCASLICE, "report", "-o", tmp_path / "page.html")
    assert "List walk on 1 core" in (tmp_path / "page.html").read_text()


def test_failing_to_keep_results_is_only_a_warning():
    result = short_run("--cores=one", "--json", XDG_CACHE_HOME="/dev/null/cache")
    assert json.loads(result.stdout)["charts"] and "not kept" in result.stderr


@pytest.mark.parametrize("option, value", [
    ("--sizes", "1K"), ("--sizes", "1M,"), ("--only", "tree"), ("--cores", "2"),
    ("--seconds", "-1")])
def test_bad_options_are_refused(option, value):
    assert option in run(NUCASLICE, "bench", "lines", option, value, status=2).stderr
