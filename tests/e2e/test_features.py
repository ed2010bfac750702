# SPDX-License-Identifier: BSD-3-Clause
"""A build on a system that has only what the driver and its command need."""
import json
import re
from pathlib import Path

import pytest

from support import BUILD, PLUGIN, SOURCE, only_once, run
from testpmd import Testpmd

pytestmark = only_once

NEEDED = ["libdpdk", "jansson", "hwloc", "libelf", "libdw"]


@pytest.fixture(scope="module")
def small_system(tmp_path_factory):
    """An environment in which pkg-config knows only those packages and what they require."""
    folder, names = tmp_path_factory.mktemp("pkgconfig"), list(NEEDED)
    for name in names:
        file = Path(run("pkg-config", "--variable=pcfiledir", name).stdout.strip(), f"{name}.pc")
        (folder / file.name).symlink_to(file)
        lines = run("pkg-config", "--print-requires", "--print-requires-private", name).stdout
        names += {line.split()[0] for line in lines.splitlines()} - set(names)
    assert "liblz4" not in names
    return {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}


def programs(build):
    installed = json.loads((build / "meson-info/intro-installed.json").read_text())
    return {Path(path).name for path in installed.values() if Path(path).parent.name == "bin"}


def test_the_driver_is_built_without_the_flow_libraries_and_runs_testpmd(small_system, tmp_path):
    assert programs(BUILD) == {"nucaslice", "nucaslice-flow", "nucaslice-l2fwd"}
    # Without optimisation, since only the time of this test depends on it.
    run("meson", "setup", tmp_path, SOURCE, "-Doptimization=0", "-Ddebug=false", env=small_system)
    assert programs(tmp_path) == {"nucaslice"}
    plugin = PLUGIN.relative_to(BUILD)
    run("ninja", "-C", tmp_path, "-j2", plugin, timeout=900)
    with Testpmd(tmp_path / plugin, ["net_null0"], mbufs=8191) as testpmd:
        testpmd.wait_for(lambda: testpmd.packets_sent() > 10000)
        assert testpmd.ask("/nucaslice/list") == ["mb_pool_0"]
        assert testpmd.stop() == 0


def test_to_ask_for_the_flow_programs_there_is_an_error(small_system, tmp_path):
    output = run("meson", "setup", tmp_path, SOURCE, "-Dflow=enabled", env=small_system, status=1)
    assert re.search(r"ERROR: .*(libpcap|liblz4|liblzma|libzstd|bz2)", output.stdout)
