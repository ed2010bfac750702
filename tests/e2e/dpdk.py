# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of real DPDK programs share. The launcher itself is scripts/testpmd.py."""
import json
import os
import subprocess

import pytest

from support import run
from testpmd import hugepages_free

# DPDK's own choice is taken under ASan, and it then picks one that a secondary may have in use.
BASE_ADDRESS = "--base-virtaddr=0x200000000000"


def dpdk_release():
    return tuple(map(int, run("pkg-config", "--modversion", "libdpdk").stdout.split(".")[:2]))


def needs_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def needs_hugepages(megabytes=512):
    if not hugepages_free(megabytes):
        pytest.skip(f"needs {megabytes} MiB of free hugepages")


def needs_namespaces():
    needs_root()
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("cannot make namespaces here")


def with_hugetlbfs(folder):
    """A command prefix that runs a program with a private hugetlbfs on `folder`."""
    needs_namespaces()
    folder.mkdir(exist_ok=True)
    return ["unshare", "--mount", "sh", "-c", 'mount -t hugetlbfs none "$0" && exec "$@"',
            str(folder)]


def made_up_slice(address):
    return address >> 9 & 3


def nearest_slice(cpu):
    return sorted(os.sched_getaffinity(0)).index(cpu) * 3 % 4 if cpu in os.sched_getaffinity(0) \
        else cpu % 4


def steering(folder, policy="closest-one"):
    """Settings that steer on any machine: four made-up slices, chosen by address bits 9 and 10."""
    rows = {str(cpu): [30 + 7 * abs(slice_ - nearest_slice(cpu)) for slice_ in range(4)]
            for cpu in range(os.cpu_count())}
    path = folder / "made-up.json"
    path.write_text(json.dumps({
        "format": 1, "name": "made-up", "latency": rows,
        "hash": {"slices": 4, "masks": ["0x200", "0x400"], "table": [0, 1, 2, 3]}}))
    return {"NUCASLICE_PROFILE": str(path), "NUCASLICE_POLICY": policy}
