# SPDX-License-Identifier: BSD-3-Clause
"""The second half of scripts/demo: testpmd on a steered pool, and on the default one.

Usage: demo.py [BUILD_FOLDER]
"""
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from testpmd import Testpmd

SECONDS = 1


def cpus_move() -> bool:
    """Whether the probe saw the nearest slice change, as it does where a host moves vCPUs."""
    path = Path(os.environ.get("NUCASLICE_PROFILE", ""))
    try:
        return bool(json.loads(path.read_text(encoding="utf-8-sig")).get("ranking_moves"))
    except (OSError, ValueError):
        return False  # a shipped profile's name, or a file that the driver will complain of


def is_guest(build: Path) -> bool:
    info = subprocess.run([build / "apps/nucaslice/nucaslice", "info", "--json"],
                          stdout=subprocess.PIPE, env={**os.environ, "NUCASLICE_PROFILE": "none",
                                                       "NUCASLICE_POLICY": "spread"}, check=True)
    return bool(json.loads(info.stdout)["cpu"]["guest"])


def describe_placement(pool: dict[str, Any], log: str) -> None:
    if not pool["steering"]:
        print(f"  placement: none, because {pool['reason']}")
        return
    how = "by page patterns, with no physical addresses" if "by page patterns" in log else \
        f"by the hash of profile {pool['profile']}, so page patterns were not needed"
    known = sum(pool["objects_per_home"])
    print(f"  placement: {how}")
    print(f"  in a known slice: {known} of {pool['size']} mbufs ({known / pool['size']:.2%})")
    for cpu, home, ppm in zip(pool["cpus"], pool["cpu_home"], pool["cpu_home_rate_ppm"]):
        print(f"  pairing: CPU {cpu} -> slice {home}, home rate {ppm / 1e4:.2f}%")


def forward(build: Path, env: dict[str, str]) -> None:
    print("\n" + " ".join(f"{name}={value}" for name, value in env.items()),
          "dpdk-testpmd --mbuf-pool-ops-name nucaslice")
    with Testpmd(build / "drivers/mempool/nucaslice/librte_mempool_nucaslice.so",
                 ["net_null0", "net_null1"], env=env,
                 preload=[build / "scripts/libdemo_ring.so"]) as testpmd:
        testpmd.wait_for(lambda: "demo: distance" in testpmd.log())
        before, started = testpmd.packets_sent(), time.monotonic()
        time.sleep(SECONDS)
        rate = (testpmd.packets_sent() - before) / (time.monotonic() - started)
        pool = testpmd.ask("/nucaslice/pool," + testpmd.ask("/nucaslice/list")[0])
        log = testpmd.log()
        testpmd.stop()
    for line in dict.fromkeys(log.splitlines()):
        if line.startswith(("nucaslice:", "demo:")):
            print("  " + line.removeprefix("demo: "))
    describe_placement(pool, log)
    print(f"  throughput: {rate / 1e6:.1f} Mpps between two net_null ports")


def main() -> int:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build")
    follow = {"NUCASLICE_FOLLOW_MS": "100"}
    # A host can leave its vCPUs in place for the whole of a probe, and move them a moment later.
    may_move = cpus_move() or is_guest(build)
    try:
        forward(build, {"NUCASLICE_POLICY": "closest-one", **(follow if may_move else {})})
        forward(build, {"NUCASLICE_POLICY": "auto", **(follow if cpus_move() else {})})
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return 1
    print("\nNearer is not always faster, and one run of a whole process is too noisy to compare"
          f"\nwith another. For paired speeds:\n  {build}/apps/nucaslice/nucaslice bench pool")
    return 0


if __name__ == "__main__":
    sys.exit(main())
