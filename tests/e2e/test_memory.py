# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice bench memory`: what it measures and says. No test depends on a figure's size."""
import json
import os

import pytest

from support import NUCASLICE, run

CPUS = sorted(os.sched_getaffinity(0))
POLICIES = ["closest-one", "closest-two", "closest-half", "dynamic", "spread", "farthest"]


@pytest.fixture
def bench(tmp_path):
    """Runs a short sweep, with a made-up profile that needs no privilege."""
    profile = tmp_path / "profile.json"
    profile.write_text(json.dumps({
        "format": 1, "name": "made-up",
        "hash": {"slices": 4, "masks": ["0x40", "0x80"], "table": [0, 1, 2, 3]},
        "latency": {str(cpu): [31, 40, 44, 52] for cpu in CPUS}}))

    def run_bench(*options, prefix=(), **settings):
        return run(*prefix, NUCASLICE, "bench", "memory", "--profile", profile, "--min=16K",
                   "--max=32K", "--seconds=0.01", *options, **settings)
    return run_bench


def charts_of(result):
    return {chart["id"]: chart for chart in json.loads(result.stdout)["charts"]}


def names(chart):
    return [series["name"] for series in chart["series"]]


def test_every_pattern_and_policy_is_swept(bench):
    charts = charts_of(bench("--alpha=0.5, 1.55", "--json"))
    assert list(charts) == [f"one-core/{name}"
                            for name in ["sequential", "uniform", "zipf-0.5", "zipf-1.55"]]
    for chart in charts.values():
        assert names(chart) == ["contiguous", *POLICIES]
        for series in chart["series"]:
            assert [point["x"] for point in series["points"]] == [16384, 32768]
            for value in [point["value"] for point in series["points"]]:
                assert 0 < value["low"] <= value["median"] <= value["high"]
        assert chart["series"][0]["points"][0]["speedup"]["median"] == 1


def test_the_controls_run_beside_a_chosen_policy(bench):
    charts = charts_of(bench("--pattern=cycle", "--policy=Closest_Two", "--stream=2", "--json"))
    assert names(charts["one-core/cycle"]) == ["contiguous", "closest-two", "spread", "farthest"]


def test_one_cpu_is_enough(bench):
    result = bench("--pattern=uniform", prefix=["taskset", "-c", CPUS[-1]])
    assert "Uniform loads, one core" in result.stdout
    assert max(len(line) for line in result.stdout.splitlines()) <= 100


def test_without_slices_only_ordinary_memory_is_timed(bench):
    result = bench("--profile=none", "--pattern=uniform", "--json",
                   env={"NUCASLICE_TIMING_MS": "0"})
    assert names(charts_of(result)["one-core/uniform"]) == ["contiguous"]
    assert "Slice-aware memory was not measured" in result.stdout


def test_results_reach_the_report(bench, tmp_path):
    bench("--pattern=sequential")
    run(NUCASLICE, "report", "-o", tmp_path / "page.html")
    assert "Sequential loads, one core" in (tmp_path / "page.html").read_text()


def test_failing_to_keep_results_is_only_a_warning(bench):
    result = bench("--pattern=uniform", "--json",
                   env={"XDG_CACHE_HOME": "/dev/null/cache"})
    assert charts_of(result) and "not kept" in result.stderr


@pytest.mark.parametrize("option, status, words", [
    ("--alpha=-1", 2, "--alpha"), ("--alpha=nan", 2, "--alpha"), ("--alpha=1,", 2, "--alpha"),
    ("--alpha=" + ",".join("1" * 9), 2, "at most 8"), ("--pattern=bursty", 2, "--pattern"),
    ("--policy=auto", 2, "--policy"), ("--min=1M", 2, "--min is above --max"),
    ("--max=2G", 2, "--max"), ("--cpu=1023", 1, "CPU 1023"),
    ("--profile=/no/such.json", 1, "/no/such.json"),
])
def test_bad_options_are_named(bench, option, status, words):
    assert words in bench(option, status=status).stderr
