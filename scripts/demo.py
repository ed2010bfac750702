# SPDX-License-Identifier: BSD-3-Clause
"""The second half of scripts/demo: testpmd on a steered pool, and on the default one."""
import sys
import time
from pathlib import Path

from testpmd import Testpmd

PLUGIN = Path("build/drivers/mempool/nucaslice/librte_mempool_nucaslice.so")
WARM_UP_PACKETS = 1 << 20
SECONDS = 2


def forward(policy: str) -> None:
    print(f"\nNUCASLICE_POLICY={policy} dpdk-testpmd --mbuf-pool-ops-name nucaslice")
    with Testpmd(PLUGIN, ["net_null0", "net_null1"], env={"NUCASLICE_POLICY": policy}) as testpmd:
        testpmd.wait_for(lambda: testpmd.packets_sent() > WARM_UP_PACKETS)
        before, started = testpmd.packets_sent(), time.monotonic()
        time.sleep(SECONDS)
        rate = (testpmd.packets_sent() - before) / (time.monotonic() - started)
        pool = testpmd.ask("/nucaslice/pool," + testpmd.ask("/nucaslice/list")[0])
        testpmd.stop()
        for line in testpmd.log().splitlines():
            if line.startswith("nucaslice:"):
                print(f"  {line}")
    print(f"  throughput: {rate / 1e6:.1f} Mpps between two net_null ports")
    for cpu, home, ppm in zip(pool["cpus"], pool["cpu_home"], pool["cpu_home_rate_ppm"]):
        print(f"  pairing: CPU {cpu} -> slice {home}, home rate {ppm / 1e4:.2f}%")


def main() -> int:
    try:
        forward("closest-one")
        forward("auto")
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return 1
    print("\nOne run of a whole process is too noisy to compare with another. For paired figures:"
          "\n  build/apps/nucaslice/nucaslice bench pool")
    return 0


if __name__ == "__main__":
    sys.exit(main())
