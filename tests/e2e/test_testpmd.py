# SPDX-License-Identifier: BSD-3-Clause
"""Debian's unmodified dpdk-testpmd on the plugin."""
import random
import shutil
import struct
from pathlib import Path

import pytest

from dpdk import dpdk_release, steering
from support import PLUGIN
from testpmd import Testpmd

PCAP_HEADER = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
NULL_PORTS = ["net_null0", "net_null1"]


def frames_of(path):
    data, frames, at = path.read_bytes(), [], len(PCAP_HEADER)
    while at < len(data):
        length = struct.unpack_from("<I", data, at + 8)[0]
        frames.append(data[at + 16:at + 16 + length])
        at += 16 + length
    return frames


def pool_of(testpmd):
    return testpmd.ask("/nucaslice/pool," + testpmd.ask("/nucaslice/list")[0])


@pytest.mark.parametrize("layout", ["default", "carved"])
def test_forwards_a_capture_byte_for_byte(layout, tmp_path):
    draw = random.Random(5)
    frames = [draw.randbytes(draw.choice([60, 61, 590, 1514, 9000])) for _ in range(3000)]
    source, sink = tmp_path / "in.pcap", tmp_path / "out.pcap"
    source.write_bytes(PCAP_HEADER + b"".join(
        struct.pack("<IIII", 1, 0, len(frame), len(frame)) + frame for frame in frames))
    env = {**steering(tmp_path), "NUCASLICE_LAYOUT": "carved"} if layout == "carved" else {}
    # Older pcap PMDs chain mbufs unasked, and refuse the option.
    scatter = ["--enable-scatter"] if dpdk_release() >= (26, 7) else []
    with Testpmd(PLUGIN, [f"net_pcap0,rx_pcap={source},tx_pcap={sink}"], env=env, mbufs=8191,
                 options=["--no-flush-rx", "--port-topology=loop", *scatter]) as testpmd:
        testpmd.wait_for(lambda: testpmd.packets_sent() == len(frames))
        assert pool_of(testpmd)["steering"] == (layout == "carved")
        assert testpmd.stop() == 0
    assert frames_of(sink) == frames


def test_the_log_and_telemetry_describe_the_pool(tmp_path):
    with Testpmd(PLUGIN, NULL_PORTS, env=steering(tmp_path), mbufs=8191) as testpmd:
        testpmd.wait_for(lambda: testpmd.packets_sent() > 500_000)
        pool = pool_of(testpmd)
        assert testpmd.ask("/nucaslice/pool,no-such-pool") is None
        assert testpmd.stop() == 0
        [line] = [line for line in testpmd.log().splitlines() if line.startswith("nucaslice:")]
    assert "steering by profile made-up, policy closest-one, lcore->home 0->0 1->" in line
    assert f"layout {pool['layout']}, memory +" in line
    assert sum(pool["objects_per_home"]) == 8191
    assert (pool["home_rate_ppm"], pool["steals"]) == (1_000_000, 0)


def test_loads_from_under_a_world_writable_folder(tmp_path):
    folder = tmp_path / "open to all"
    folder.mkdir()
    folder.chmod(0o777)
    with Testpmd(Path(shutil.copy(PLUGIN, folder)), NULL_PORTS, mbufs=8191) as testpmd:
        testpmd.wait_for(testpmd.packets_sent)
        assert "nucaslice probe" in pool_of(testpmd)["reason"]


@pytest.mark.parametrize("name, value, cause", [
    ("NUCASLICE_POLICY", "closest", "is not one of auto, closest-one"),
    ("NUCASLICE_PROFILE", "/no/such.json", "/no/such.json: No such file"),
    ("NUCASLICE_PROFILE", "spr-56", "profile import"),
    ("NUCASLICE_COLORS", "63", "out of range"),
])
def test_a_bad_setting_fails_the_pool_by_name(name, value, cause):
    with Testpmd(PLUGIN, NULL_PORTS, env={name: value}, mbufs=8191) as testpmd:
        assert testpmd.process.wait(120) == 1
        [line] = [line for line in testpmd.log().splitlines() if line.startswith("nucaslice:")]
    assert "cannot create pool" in line and name in line and cause in line
