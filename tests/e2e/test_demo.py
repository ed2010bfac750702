# SPDX-License-Identifier: BSD-3-Clause
"""The second half of scripts/demo shows what it promises. No test looks at a figure's size."""
import json
import re
import sys

from dpdk import steering
from support import BUILD, NUCASLICE, SOURCE, run, slow_when_sanitized


@slow_when_sanitized
def test_the_demo_shows_placement_and_distance(tmp_path):
    output = run(sys.executable, "-B", SOURCE / "scripts/demo.py", BUILD,
                 env=steering(tmp_path)).stdout
    steered, default = output.split("NUCASLICE_POLICY=auto")
    assert "by the hash of profile made-up" in steered
    assert "in a known slice: 65535 of 65535 mbufs" in steered
    assert "placement: none, because" in default
    for part in [steered, default]:
        assert re.search(r"pool: 65535 mbufs made in [\d.]+ s", part)
        assert re.search(r"ring of 1024 are [\d.]+ cycles away, a stock pool's [\d.]+"
                         r"|distance: not measured: \w", part)
    guest = json.loads(run(NUCASLICE, "info", "--json").stdout)["cpu"]["guest"]
    assert ("closest-one NUCASLICE_FOLLOW_MS=100" in output) == guest
