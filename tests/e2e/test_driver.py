# SPDX-License-Identifier: BSD-3-Clause
"""The driver under its own DPDK test programs, and under DPDK's."""
import json
import os
import re
import shutil

import pytest

from dpdk import needs_hugepages, needs_root, steering
from support import BUILD, PLUGIN, run, slow_when_sanitized
from testpmd import lcore_option, load_plugin, memory_options

NO_HUGE = ["--no-huge", "--no-shconf", "-m384"]
MEMORY = {
    "no-huge": NO_HUGE,
    "iova-va": ["--in-memory", "--iova-mode=va"],
    "iova-pa": ["--in-memory", "--iova-mode=pa"],
}


def run_eal(program, *options, tmp_path, env=None, prefix=(), **more):
    return run(*prefix, program, "--no-pci", "--no-telemetry", lcore_option(), *options,
               env={**(env or {}), "RUNTIME_DIRECTORY": str(tmp_path)}, **more)


@pytest.mark.parametrize("memory", [
    "no-huge", "iova-va", pytest.param("iova-pa", marks=slow_when_sanitized)])
def test_properties(memory, tmp_path):
    if memory != "no-huge":
        needs_hugepages(384)
    if memory == "iova-pa":
        needs_root()
    run_eal(BUILD / "tests/dpdk/pool_tests", *MEMORY[memory], tmp_path=tmp_path)


@slow_when_sanitized
def test_properties_without_the_right_to_physical_addresses(tmp_path):
    needs_root()
    run_eal(BUILD / "tests/dpdk/pool_tests", *NO_HUGE, tmp_path=tmp_path,
            prefix=["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"])


@pytest.mark.parametrize("program", ["pool_faults", "pool_follow", "pool_races"])
def test_faults_and_moves(program, tmp_path):
    run_eal(BUILD / "tests/dpdk" / program, "--no-huge", "--no-shconf", "-m64", tmp_path=tmp_path)


@pytest.mark.parametrize("cache", [0, 250, 512])
def test_a_worker_converges_behind_virtio_user(cache, tmp_path):
    needs_hugepages(128)
    run_eal(BUILD / "tests/dpdk/pool_prefilled", *MEMORY["iova-va"], "--single-file-segments",
            "-m128", cache, tmp_path=tmp_path, env={"ASAN_OPTIONS": "detect_leaks=0"})


@pytest.mark.parametrize("suite", ["mempool_autotest", "mbuf_autotest"])
@pytest.mark.parametrize("layout", ["default", "carved"])
def test_dpdks_own_suites(suite, layout, tmp_path):
    if not shutil.which("dpdk-test"):
        pytest.skip("this DPDK's packages have no dpdk-test")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("they need two CPUs")
    if suite == "mempool_autotest":
        needs_hugepages()
    options, env = load_plugin(PLUGIN)
    if layout == "carved":
        env.update(steering(tmp_path), NUCASLICE_LAYOUT="carved")
    result = run_eal("dpdk-test", *options, *memory_options(512), "--mbuf-pool-ops-name=nucaslice",
                     env={**env, "DPDK_TEST": suite}, tmp_path=tmp_path, input="", errors="replace")
    assert "Test OK" in result.stdout
    assert ("steering by profile made-up" if layout == "carved" else "not steering") \
        in result.stdout + result.stderr


@pytest.mark.parametrize("slices", [8, 32])
def test_the_forwarder_sizes_its_pool_by_the_slices(slices, tmp_path):
    needs_hugepages(384)
    profile = tmp_path / "many.json"
    profile.write_text(json.dumps({
        "format": 1, "name": "many",
        "hash": {"slices": slices, "table": list(range(slices)),
                 "masks": [hex(64 << bit) for bit in range(slices.bit_length() - 1)]},
        "latency": {str(cpu): [30 + (slice_ - cpu) % slices for slice_ in range(slices)]
                    for cpu in range(os.cpu_count())}}))
    log = run_eal(BUILD / "apps/l2fwd/nucaslice-l2fwd", *MEMORY["iova-va"], "--vdev=net_null0",
                  "--vdev=net_null1", "--", "--count=10000", tmp_path=tmp_path,
                  env={"NUCASLICE_PROFILE": str(profile), "NUCASLICE_POLICY": "closest-one",
                       "ASAN_OPTIONS": "detect_leaks=0"}).stderr
    assert "steering by profile many" in log and "too small" not in log
    assert int(re.search(r"of (\d+) mbufs returned", log)[1]) // slices >= 2 * 1024 + 2 * 256
