# SPDX-License-Identifier: BSD-3-Clause
"""One pool under the threads of several processes. scripts/soak runs this at length."""
import os
import re
import shutil
import subprocess
import tempfile
import time

import pytest

from dpdk import BASE_ADDRESS, needs_hugepages, steering, with_hugetlbfs
from support import BUILD

OBJECTS = int(os.environ.get("NUCA_SOAK_OBJECTS", 12_000_000))
PROCESSES = 3
KILLS = int(os.environ.get("NUCA_SOAK_KILLS", 1))


@pytest.fixture(params=["steered", "unsteered"])
def start(request, tmp_path):
    """Starts the primary, then secondaries. Each has lcore ids, and so caches, of its own."""
    needs_hugepages(64)
    wrapper = with_hugetlbfs(tmp_path / "huge")
    folder, processes = tempfile.mkdtemp(prefix="nucaslice-"), []
    env = {**os.environ, "RUNTIME_DIRECTORY": folder, "ASAN_OPTIONS": "detect_leaks=0",
           **(steering(tmp_path) if request.param == "steered" else {})}

    def start_one(*arguments):
        cpus, first = sorted(os.sched_getaffinity(0)), 2 * len(processes)
        lcores = ",".join(f"{lcore}@{cpus[lcore % len(cpus)]}" for lcore in (first, first + 1))
        prefix = ["nsenter", "--mount", f"--target={processes[0].pid}"] if processes else wrapper
        process = subprocess.Popen(
            [*prefix, BUILD / "tests/dpdk/pool_soak", "--no-pci", "--no-telemetry",
             "--log-level=*:error", BASE_ADDRESS, f"--huge-dir={tmp_path / 'huge'}",
             f"--lcores={lcores}",
             f"--proc-type={'secondary' if processes else 'primary'}", "--", *map(str, arguments)],
            env=env, stdout=subprocess.PIPE, text=True)
        processes.append(process)
        assert "ready\n" in iter(process.stdout.readline, "")
        return process

    yield start_one
    for process in processes:
        process.kill()
        process.communicate()
    shutil.rmtree(folder)


def result_of(primary):
    output = primary.communicate(timeout=3000)[0]
    print(output, end="")
    return map(int, re.search(r"(\d+) objects got and put, (\d+) lost", output).groups())


def test_accounts_for_every_object(start):
    each = -(-OBJECTS // PROCESSES)
    primary = start(each, PROCESSES - 1)
    for secondary in [start(each) for _ in range(PROCESSES - 1)]:
        assert secondary.wait(timeout=3000) == 0
    moved, lost = result_of(primary)
    assert moved >= OBJECTS and lost == 0


def test_killed_secondaries_cost_only_what_they_held(start):
    primary = start(OBJECTS // 2, 1)
    for turn in range(KILLS):
        victim = start(10 ** 15)
        time.sleep(0.1 + turn / 100)
        victim.kill()
    assert start(OBJECTS // 2).wait(timeout=3000) == 0
    moved, lost = result_of(primary)
    # Five threads, each with two bursts in hand and 32 in transit; two full caches.
    assert moved >= OBJECTS and lost <= KILLS * (5 * (2 * 96 + 32) + 2 * (256 + 384))
