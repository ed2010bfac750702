# SPDX-License-Identifier: BSD-3-Clause
"""The benchmarks of pools, and the probe's pool trial, which runs the same traffic."""
import json
import os

import pytest

from dpdk import steering
from support import NUCASLICE, run


def medians(document):
    return {chart["id"]: {series["name"]: series["points"][0]["value"]["median"]
                          for series in chart["series"]} for chart in document["charts"]}


def test_carved_beats_cachedirector_on_simulated_machines():
    document = json.loads(run(NUCASLICE, "bench", "layout", "--json").stdout)
    assert all(chart["simulated"] for chart in document["charts"])
    charts = medians(document)
    assert len(charts) == 10
    for name, figures in charts.items():
        if name.endswith(("hot lines", "extra memory")):
            assert figures["carved"] < figures["CacheDirector"], name
        if name.endswith("packet line"):
            assert figures["carved"] < figures["strided"] < 0.97 * figures["stock"], name
        if name.endswith("pages touched"):
            assert figures["strided"] < 1.1 * figures["stock"] < figures["carved"], name


def bench(command, *options, env=None, **more):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    return run(NUCASLICE, "bench", command, *options,
               env={"ASAN_OPTIONS": "detect_leaks=0", **(env or {})}, **more)


def bench_pool(*options, **more):
    return bench("pool", "--batches=1", *options, **more)


def test_bench_pool_measures_every_control(tmp_path):
    document = json.loads(bench_pool("--scenario=evicted", "--mbufs=8191", "--json",
                                     env=steering(tmp_path, "auto")).stdout)
    charts = medians(document)
    times = charts["evicted"]
    assert {"ring_mp_mc", "stack", "nucaslice", "nucaslice spread", "nucaslice farthest"} \
        <= set(times)
    assert min(times.values()) > 0
    if any("distance was not measured" in note for note in document["notes"]):
        pytest.skip("single loads could not be timed on this machine")
    assert set(charts["evicted/distance"]) == set(times)


@pytest.mark.parametrize("raw", [[], ["--raw"]])
def test_bench_pool_runs_every_scenario_in_another_shape(raw):
    document = json.loads(bench_pool("--subjects=ring_mt_hts,nucaslice", "--mbufs=8191", "--json",
                                     "--ring=512", "--cache=32", "--private=128", *raw).stdout)
    assert set(medians(document)) >= {"forward", "aged", "bursty", "pipeline", "exchange",
                                      "uncached", "single", "cached-single", "oversubscribed",
                                      "evicted", "serial"}
    assert "private areas of 128 bytes; rings of 512; cache 32" in document["notes"][0]
    ours = [series["points"][0] for chart in document["charts"] for series in chart["series"]
            if series["name"] == "nucaslice"]
    assert ours and all(point["reference_speedup"]["median"] > 0 for point in ours)


@pytest.mark.parametrize("option", ["--ring=1000", "--mbufs=100", "--private=3", "--cache=513",
                                    "--scenario=sideways", "--subjects=a,,b",
                                    "--subjects=spread+sideways"])
def test_bench_pool_refuses_a_shape_that_cannot_run(option):
    assert option.split("=")[0] in bench_pool(option, status=2).stderr


def test_bucket_is_left_out_where_threads_have_no_lcore_id():
    result = bench_pool("--subjects=ring_mp_mc,bucket,spread+sampled", "--json",
                        "--scenario=oversubscribed", "--mbufs=8191", "--ring=512")
    document = json.loads(result.stdout)
    assert "never freed" not in result.stderr
    assert list(medians(document)["oversubscribed"]) == ["ring_mp_mc", "nucaslice spread+sampled"]
    assert any("no lcore id" in note for note in document["notes"])


def test_bench_calls_finds_the_slowest_call_of_each_pool(tmp_path):
    document = json.loads(bench("calls", "--mbufs=4095", "--json",
                                env=steering(tmp_path, "auto")).stdout)
    for burst in ["1", "32"]:
        slowest = medians(document)[f"burst-{burst}"]
        assert list(slowest) == ["ring_mp_mc", "nucaslice", "nucaslice closest-one"]
        assert min(slowest.values()) > 0


def test_the_probe_judges_pools_on_the_packet_path(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    profile = {"NUCASLICE_PROFILE": steering(tmp_path)["NUCASLICE_PROFILE"]}
    run(NUCASLICE, "probe", "--pools", "-o", tmp_path / "out.json", env=profile)
    saved = json.loads((tmp_path / "out.json").read_text())
    trial = saved["pool_trial"]
    candidates = [trial, *trial.pop("others")]
    assert len({(each["policy"], each["layout"]) for each in candidates}) == 4
    assert all(each["serial_over_farthest"]["median"] > 0 for each in candidates)
    speedups = {name: figure for name, figure in trial.items() if "_over_" in name}
    wins = all(figure["median"] >= 0.98 for figure in speedups.values()) and all(
        trial[name]["median"] >= 1.02 and trial[name]["low"] > 1
        for name in ["evicted_over_spread", "evicted_over_farthest"])
    assert "forward_over_spread" in speedups and (not wins or len(speedups) == 13)
    assert (saved.get("pool_policy"), saved.get("pool_layout")) == \
        ((trial["policy"], trial["layout"]) if wins else (None, None))
    assert saved["hash"]["slices"] == 4
    assert "needs -o" in run(NUCASLICE, "probe", "--pools", env=profile, status=2).stderr
    assert "no profile" in run(NUCASLICE, "probe", "--pools", status=1).stderr
