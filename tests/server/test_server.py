# SPDX-License-Identifier: BSD-3-Clause
"""testpmd, the forwarder and the tracker on the PCI NICs and NUMA nodes of scripts/test-server."""
import os
import re
from collections import Counter

import pytest

from flows import columns, records
from guest import node_of_cpu
from programs import FLOWS, FRAMES, MEASURED, WARM_UP, WINDOW, Run, frames_for
from slices import Slices

NO_TIMEOUTS = ["--idle=0", "--active=0"]

in_every_mode = pytest.mark.parametrize("slices, iova", [
    pytest.param(None, "va", id="unsteered-iova_va"),
    pytest.param(None, "pa", id="unsteered-iova_pa"),
    pytest.param(Slices(56), "va", id="56_slices-iova_va"),
    pytest.param(Slices(8), "pa", id="8_slices-iova_pa")])
on_one_nic = pytest.mark.skipif(os.environ.get("NUCA_TEST_NIC") != "virtio-net-pci",
                                reason="any NIC will do, so only virtio-net-pci runs it")


def check_frames(run, order=list):
    for port in range(2):
        assert order(run.output[1 - port]) == order(frames_for(port)[:run.count])
    assert "nucaslice-l2fwd" not in run.log or re.search(r"\b(\d+) of \1 mbufs returned", run.log)


def check_placement(run):
    """Goes by the physical addresses that the observer read from pagemap, not by the driver."""
    for port in range(2):
        packets = [packet for packet in run.packets if packet.port == port]
        assert len(packets) == FRAMES
        assert {node_of_cpu(packet.cpu) for packet in packets} == {port}
        assert {run.guest.node_of_memory(packet.physical) for packet in packets} == {port}
        if run.slices:
            at_home = sum(run.slices.slice_of(packet.physical) == run.slices.nearest(packet.cpu)
                          for packet in packets[WARM_UP:]) / MEASURED
            print(f"node {port}: {at_home:.1%} at home")
            assert at_home >= 0.99
    assert run.log.count("steering by profile" if run.slices else "not steering (") >= 2


def check_records(run):
    """One record for each flow, with the packets and the IP bytes of both directions."""
    rows, sent, seen = records((run.folder / "flows").read_text()), Counter(), Counter()
    for port in range(2):
        for number, frame in enumerate(frames_for(port)[:run.count]):
            sent[1000 + number % FLOWS] += len(frame) - 14
    for row in rows:
        seen[max(row["sport"], row["dport"])] += row["bytes"] + row["rev_bytes"]
    assert columns(rows, "packets rev_packets") == [(run.count // FLOWS,) * 2] * FLOWS
    assert seen == sent


@in_every_mode
def test_forwarder(guest, folder, slices, iova):
    run = Run(guest, folder, slices, iova).forwarder()
    check_frames(run)
    check_placement(run)


@in_every_mode
def test_tracker(guest, folder, slices, iova):
    run = Run(guest, folder, slices, iova).tracker("-oflows", *NO_TIMEOUTS)
    check_records(run)
    check_placement(run)


@in_every_mode
def test_testpmd(guest, folder, slices, iova):
    run = Run(guest, folder, slices, iova).testpmd()
    check_frames(run)
    check_placement(run)


def test_symmetric_rss(guest, folder):
    if guest.nic not in ["igb", "vmxnet3"]:
        pytest.skip("DPDK offers no RSS on this NIC")
    run = Run(guest, folder).forwarder("--symmetric-rss", "--flows=flows", *NO_TIMEOUTS,
                                       lcores="0,10", count=2 * WINDOW)
    check_frames(run, order=sorted)
    check_records(run)
    # vmxnet3 states no key size, and QEMU's model of it uses only one queue.
    assert ("in software" in run.log) == (guest.nic == "vmxnet3")
    assert guest.nic == "vmxnet3" or len({(one.port, one.queue) for one in run.packets}) == 4


@on_one_nic
def test_gigabyte_pages(guest, folder):
    run = Run(guest, folder, Slices(56), "pa", pages="1G").forwarder()
    check_frames(run)
    check_placement(run)


@on_one_nic
def test_a_port_with_no_lcore_on_its_node(guest, folder):
    run = Run(guest, folder).forwarder(lcores="0,2", count=WINDOW)
    check_frames(run)
    assert "port 1 is on NUMA node 1, but lcore 2 polls it from node 0" in run.log
    assert "port 0 is on" not in run.log


def test_a_node_that_the_cpuset_forbids(guest, folder):
    if guest.nic == "virtio-net-pci":
        pytest.skip("DPDK's virtio PMD does not take a device on such a node")
    run = Run(guest, folder, prefix=guest.cpuset("0-7", "0")).forwarder(lcores="0,2", count=WINDOW)
    check_frames(run)
    assert {guest.node_of_memory(packet.physical) for packet in run.packets} == {0}
    assert "port 1 is on NUMA node 1, whose memory the cpuset forbids" in run.log
