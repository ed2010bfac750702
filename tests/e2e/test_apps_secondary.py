# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-proc-info and dpdk-dumpcap as secondaries of a testpmd that forwards from our pool."""
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from apps import Program, env_prefix, linked_libraries, loaded_by_preload, needs_program
from dpdk import needs_hugepages, steering, with_hugetlbfs
from support import PLUGIN, run
from testpmd import lcore_option, load_plugin

MBUFS = 4096
# dumpcap cannot be given --no-pci, so the namespace shows it no devices.
HIDE_PCI = ["sh", "-c", '[ ! -d "$0" ] || mount -t tmpfs none "$0" && exec "$@"',
            "/sys/bus/pci/devices"]
SANITIZED = any("libasan" in path for path in linked_libraries(PLUGIN))
# A secondary needs the primary's addresses, and ASan holds DPDK's usual ones.
BASE = ["--base-virtaddr=0x200000000000"] if SANITIZED else []


def as_if_installed(folder):
    """A command prefix that lays the plugin over the PMD folder, in its mount namespace only."""
    libraries = linked_libraries(shutil.which("dpdk-testpmd"))
    eal = next(Path(path) for path in libraries if "librte_eal" in path)
    pmds = list((eal.parent / "dpdk").glob("pmds-*"))
    if len(pmds) != 1 or SANITIZED:
        pytest.skip("needs one PMD folder, and a plugin that loads without a sanitizer's runtime")
    (folder / "pmds").mkdir()
    shutil.copy(PLUGIN, folder / "pmds")
    prefix = ["sh", "-c", 'mount -t overlay -o "lowerdir=$0:$1" none "$1" && shift && exec "$@"',
              folder / "pmds", pmds[0].resolve()]
    if run("unshare", "--mount", *prefix, "true", status=None).returncode != 0:
        pytest.skip("cannot mount an overlay here")
    return prefix


class Primary(Program):
    def forward(self, loading):
        prefix, options, env = [*with_hugetlbfs(self.folder / "huge"), *HIDE_PCI], [], {}
        self.installed = loading == "installed"
        if self.installed:
            prefix += as_if_installed(self.folder)
        elif loading == "-d":
            options, env = load_plugin(PLUGIN)
        else:
            env = loaded_by_preload()
        self.start(*prefix, *env_prefix(env), "dpdk-testpmd", "--no-pci", lcore_option(), *options,
                   "--huge-dir", self.folder / "huge", "--vdev=net_null0,size=100", *BASE,
                   "--mbuf-pool-ops-name=nucaslice", "--", f"--total-num-mbufs={MBUFS}",
                   "--stats-period=3600", "--no-mlockall", env=steering(self.folder))
        self.wait_for(self.packets_sent)

    def secondary(self, *preload):
        """A command prefix that joins this primary."""
        env = {"LD_PRELOAD": " ".join(preload)} if self.installed else loaded_by_preload(*preload)
        return ["nsenter", "--mount", f"--target={self.process.pid}",
                *env_prefix({**env, **self.run_folder})]

    def assert_forwarding(self):
        sent = self.packets_sent()
        self.wait_for(lambda: self.packets_sent() > sent)


@pytest.fixture(params=["installed", "-d", "preload"])
def primary(request):
    needs_program("dpdk-testpmd")
    needs_hugepages(256)
    with Primary() as program:
        program.forward(request.param)
        yield program


def packet_lengths(pcapng):
    lengths, offset = [], 0
    while offset + 28 <= len(pcapng):
        kind, size = struct.unpack_from("=II", pcapng, offset)
        if kind == 6:
            lengths.append(struct.unpack_from("=I", pcapng, offset + 24)[0])
        offset += size
    return lengths


def test_proc_info_counts_the_pool(primary):
    needs_program("dpdk-proc-info")
    shown = run(*primary.secondary(), "dpdk-proc-info", "--no-pci", "--",
                "--show-mempool=mb_pool_0").stdout
    assert "ops_name nucaslice" in shown
    # The worker holds at most a burst; the rest of the margin is for counting while it runs.
    assert MBUFS // 2 < int(re.search(r"avail \((\d+)\)", shown)[1]) <= MBUFS
    primary.assert_forwarding()


def test_dumpcap_captures_from_the_pool(primary):
    needs_program("dpdk-dumpcap")
    # Drivers that testpmd links take their slots early, and must do so in dumpcap too.
    linked = [path for path in linked_libraries(shutil.which("dpdk-testpmd"))
              if "librte_mempool_" in path]
    # It is killed, because its orderly exit frees a pool that the primary may still be filling.
    with subprocess.Popen([*primary.secondary(*linked), "dpdk-dumpcap", "-q", "-w", "-"],
                          stdout=subprocess.PIPE) as dumpcap:
        try:
            os.set_blocking(dumpcap.stdout.fileno(), False)
            capture = bytearray()
            primary.wait_for(lambda: capture.extend(dumpcap.stdout.read(65536) or b"")
                             or len(capture) >= 65536 or dumpcap.poll() is not None)
        finally:
            dumpcap.kill()
    lengths = packet_lengths(capture)
    assert len(lengths) >= 200 and set(lengths) == {100}
    primary.assert_forwarding()
