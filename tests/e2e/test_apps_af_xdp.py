# SPDX-License-Identifier: BSD-3-Clause
"""af_xdp, which hands our pool's memory to the kernel, on a veth pair in a namespace."""
import struct

import pytest

from apps import needs_program
from captures import ethernet, ipv4, pcap, udp
from dpdk import needs_hugepages, needs_namespaces, steering
from support import PLUGIN, run
from testpmd import Testpmd

# Without IPv6 the kernel sends nothing of its own. libxdp keeps its state in the two mounts.
SET_UP = """
    set -e
    mount -t bpf none /sys/fs/bpf
    mount -t tmpfs none /run
    [ ! -d /proc/sys/net/ipv6 ] || echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
    ip link add near type veth peer name far
    ip link set near up
    ip link set far up
    exec "$@"
"""
IN_NAMESPACE = ["unshare", "--net", "--mount", "sh", "-c", SET_UP, "sh"]
FRAMES = [ethernet(ipv4(udp(sport=i, payload=bytes([i]) * (20 + 14 * i)))) for i in range(100)]


def frames_in(path):
    data, offset, frames = path.read_bytes() if path.exists() else b"", 24, []
    while offset + 16 <= len(data):
        length = struct.unpack_from("=I", data, offset + 8)[0]
        frames.append(data[offset + 16:offset + 16 + length])
        offset += 16 + length
    return frames


@pytest.fixture
def ports(tmp_path):
    """Paired so that one capture crosses the veth pair each way."""
    needs_program("ip")
    needs_program("dpdk-testpmd")
    needs_namespaces()
    needs_hugepages()
    works = run(*IN_NAMESPACE, "dpdk-testpmd", "--no-pci", "--in-memory", "--iova-mode=va",
                "--no-telemetry", "--vdev=net_af_xdp0,iface=near", "--", "--total-num-mbufs=8192",
                "--no-mlockall", input="", status=None, env={"RUNTIME_DIRECTORY": str(tmp_path)})
    if works.returncode != 0 or "start packet forwarding" not in works.stdout:
        pytest.skip("af_xdp does not work here, even with DPDK's own pool")
    (tmp_path / "in.pcap").write_bytes(pcap(FRAMES))
    files = f"rx_pcap={tmp_path}/in.pcap,tx_pcap={tmp_path}"
    return ["net_af_xdp0,iface=near", f"net_pcap0,{files}/received.pcap",
            "net_af_packet0,iface=far", f"net_pcap1,{files}/sent.pcap"]


@pytest.mark.parametrize("policy", ["auto", "closest-one"])
def test_frames_cross_both_ways_unchanged(ports, tmp_path, policy):
    with Testpmd(PLUGIN, ports, wrapper=IN_NAMESPACE, env=steering(tmp_path, policy),
                 options=["--no-flush-rx"], mbufs=16384) as testpmd:
        for name in ["received.pcap", "sent.pcap"]:
            testpmd.wait_for(lambda: frames_in(tmp_path / name) == FRAMES)
        pool = testpmd.ask("/nucaslice/pool,mb_pool_0")
    assert pool["layout"] == "dense" and pool["steering"] == (policy != "auto")
