# SPDX-License-Identifier: BSD-3-Clause
"""What `meson install` leaves, used from a temporary folder as other projects would use it."""
import functools
import re
import shlex

import pytest

import captures as c
from dpdk import steering
from firewall import INSIDE, OUTSIDE, filtered
from support import BUILD, OPTIONS, SOURCE, run
from testpmd import lcore_option

PROGRAMS = ["nucaslice", "nucaslice-flow", "nucaslice-l2fwd"]
NEED_DPDK = ["mempool", "flow_dpdk"]
EAL = ["--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "-m256", lcore_option()]
EXAMPLE_ARGUMENTS = {
    "reflect": ["--"],
    "firewall": ["--vdev=net_null1", "--"],
    "nat": ["--vdev=net_null1", "--", "10.0.0.254", "203.0.113.1", "02:00:00:00:00:01", "1-99"],
}
# Names nothing of ours, so only the linker flags can keep the driver in the program.
ASKS_BY_NAME = """
#include <string.h>
#include <rte_eal.h>
#include <rte_mempool.h>
int main(int argc, char **argv)
{
    if (rte_eal_init(argc, argv) < 0)
        return 2;
    for (unsigned i = 0; i < rte_mempool_ops_table.num_ops; i++)
        if (strcmp(rte_mempool_ops_table.ops[i].name, "nucaslice") == 0)
            return 0;
    return 1;
}
"""


class Installation:
    def __init__(self, root, options):
        self.root, self.options = root, options
        self.prefix = root / options["prefix"].lstrip("/")
        self.lib = self.prefix / options["libdir"]
        self.include = self.prefix / "include"
        self.env = {"PKG_CONFIG_PATH": str(self.lib / "pkgconfig"),
                    "LD_LIBRARY_PATH": str(self.lib)}

    def flags(self, *arguments):
        return shlex.split(run("pkg-config", *arguments, env=self.env).stdout)

    @functools.cache
    def compile(self, source):
        run("cc", "-Wall", "-Werror", "-c", source, "-o", self.root / f"{source.stem}.o",
            *self.flags("--cflags", "nucaslice-dpdk"))
        return self.root / f"{source.stem}.o"

    def link(self, source, *flags):
        """It needs no LD_LIBRARY_PATH, though the libraries are in no folder of the system's."""
        program = self.root / source.stem
        run("cc", "-Wl,--as-needed", self.compile(source), "-o", program, *flags)
        return program

    def build(self, source, package="nucaslice-dpdk"):
        return self.link(source, *self.flags("--libs", package))

    def build_static(self, source):
        """Without DPDK's own archives, which take long and need many more packages."""
        of_dpdk = set(self.flags("--static", "--libs", "libdpdk"))
        ours = [flag for flag in self.flags("--static", "--libs", "nucaslice-dpdk")
                if flag not in of_dpdk]
        program = self.link(source, *ours, *self.flags("--libs", "libdpdk", "jansson", "hwloc"),
                            "-lm")
        assert "nucaslice" not in run("ldd", program).stdout.replace(str(self.root), "")
        return program

    def example(self, name):
        return self.prefix / f"share/doc/nucaslice/examples/{name}.c"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if OPTIONS["b_sanitize"] not in ["none", []]:
        pytest.skip("a sanitized library cannot be linked by plain programs")
    installation = Installation(tmp_path_factory.mktemp("root"), OPTIONS)
    # `ninja uninstall` goes by this log, so that of a real installation has to survive.
    log = BUILD / "meson-logs/install-log.txt"
    if log.exists():
        log.rename(log.with_suffix(".kept"))
    try:
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", installation.root)
    finally:
        log.unlink(missing_ok=True)
        if log.with_suffix(".kept").exists():
            log.with_suffix(".kept").rename(log)
    for file in installation.lib.glob("pkgconfig/*.pc"):
        file.write_text(file.read_text().replace("\nprefix=", f"\nprefix={installation.root}"))
    return installation


def exports(library):
    symbols = run("nm", "--dynamic", "--defined-only", library).stdout
    return set(re.findall(r" (\w+)@@NUCASLICE_[\d.]+$", symbols, re.M))


def test_the_export_lists_are_the_public_headers(installed):
    prototypes = installed.root / "prototypes"
    run("gcc", "-xc", "-", "-fsyntax-only", "-aux-info", prototypes,
        *installed.flags("--cflags", "nucaslice-dpdk"), input="#include <nucaslice.h>\n")
    declared = re.findall(r"/(\w+)\.h:.* extern [^(]*\b(nuca_\w+) \(", prototypes.read_text())
    assert {header for header, _ in declared} | {"flow_dpdk"} == \
        {path.stem for path in installed.include.glob("nucaslice/*.h")}
    assert exports(installed.lib / "libnucaslice.so.1") == \
        {name for header, name in declared if header != "mempool"}
    assert exports(installed.lib / "librte_mempool_nucaslice.so") == \
        {name for header, name in declared if header == "mempool"}


@pytest.mark.parametrize("archive", ["libnucaslice.a", "nucaslice/librte_mempool_nucaslice.a"])
def test_the_archives_keep_to_the_prefix(installed, archive):
    listing = run("nm", "--extern-only", "--defined-only", installed.lib / archive).stdout
    symbols = re.findall(r"^\w+ [TDBR] (\w+)$", listing, re.M)
    assert symbols and [name for name in symbols if not name.startswith("nuca_")] == []


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c11"], ["c++", "-xc++", "-std=c++17"]])
def test_each_header_stands_alone_without_dpdk(installed, compiler):
    headers = [path for path in installed.include.rglob("*.h") if path.stem not in NEED_DPDK]
    run(*compiler, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *headers,
        *installed.flags("--cflags", "nucaslice"))


@pytest.mark.parametrize("compiler", [["cc", "-xc"], ["c++", "-xc++", "-std=c++17"]])
def test_each_header_for_dpdk_stands_alone(installed, compiler):
    run(*compiler, "-Wall", "-Wextra", "-Werror", "-fsyntax-only",
        *(installed.include / f"nucaslice/{name}.h" for name in NEED_DPDK),
        *installed.flags("--cflags", "nucaslice-dpdk"))


def test_the_firewall_builds_and_filters(installed, tmp_path):
    program = installed.build(installed.example("firewall"))
    query, reply = (c.ethernet(c.ipv4(c.udp(1000, 53))),
                    c.ethernet(c.ipv4(c.udp(53, 1000), src=c.B, dst=c.A)))
    stray = c.ethernet(c.ipv4(c.udp(53, 1001), src=c.B, dst=c.A))
    steps = [(INSIDE, [query]), (OUTSIDE, [stray, reply])]
    assert filtered(steps, tmp_path, program) == ([[query], [reply]], 1)


def test_the_example_builds_and_steers(installed, tmp_path):
    program = installed.build(installed.example("reflect"))
    output = run(program, *EAL, "--vdev=net_null0", "--", "64000",
                 env={**steering(tmp_path), "RUNTIME_DIRECTORY": str(tmp_path)})
    assert "reflected 64000 frames\nsteered with closest-one" in output.stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in SOURCE.glob("examples/*.c")))
@pytest.mark.parametrize("build", [Installation.build, Installation.build_static])
def test_each_example_links_and_starts(installed, tmp_path, name, build):
    """A null device's frames are not IP, so the network functions drop them all."""
    output = run(build(installed, installed.example(name)), *EAL, "--vdev=net_null0",
                 *EXAMPLE_ARGUMENTS[name], 640, env={"RUNTIME_DIRECTORY": str(tmp_path)}).stdout
    assert int(re.search(r"(?:reflected|dropped) (\d+)", output)[1]) >= 640


def test_linking_keeps_a_driver_that_nothing_calls(installed, tmp_path):
    source = tmp_path / "asks.c"
    source.write_text(ASKS_BY_NAME)
    env = {"RUNTIME_DIRECTORY": str(tmp_path)}
    run(installed.build(source, "libdpdk"), *EAL, env=env, status=1)
    run(installed.build(source), *EAL, env=env)
    run(installed.build_static(source), *EAL, env=env)


def test_the_plugin_is_in_the_pmd_folder_and_finds_its_library(installed):
    if (installed.options["prefix"], installed.options["pmd_dir"]) != ("/usr/local", "auto"):
        pytest.skip("the build has a prefix or PMD folder of its own")
    macro = run("cc", "-E", "-P", "-", *installed.flags("--cflags", "libdpdk"),
                input="RTE_EAL_PMD_PATH").stdout.split()[-1]
    link = installed.root / macro.strip('"/') / "librte_mempool_nucaslice.so"
    plugin = installed.root / link.readlink().relative_to("/")
    assert f"{installed.lib}/libnucaslice.so.1" in run("ldd", plugin).stdout


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_has_a_manual_with_its_options(installed, name):
    page = (installed.prefix / f"share/man/man1/{name}.1").read_text().replace(r"\-", "-")
    command = ["probe"] if name == "nucaslice" else []
    usage = run(installed.prefix / "bin" / name, *command, "--help", env=installed.env).stdout
    options = re.findall(r"--[a-z-]+", usage)
    assert options and all(option in page for option in options)
    if command:
        listing = run(installed.prefix / "bin" / name, "--help", env=installed.env).stdout
        assert page.count("\n.SS ") == listing.count("\n  ")
        assert page.index(".SH DESCRIPTION") < page.index(".SH COMMANDS") < page.index(".SH EXAMP")


@pytest.mark.parametrize("line, expected", [
    ("nucaslice prof", ["profile"]),
    ("nucaslice profile ", ["import", "list", "show"]),
    ("nucaslice profile import a.tbl --s", ["--system"]),
    ("nucaslice slice --profile spr", ["spr-56", "spr-60"]),
    ("nucaslice he", ["help"]),
    ("nucaslice help profile i", ["import"]),
    ("nucaslice run --handoff f", ["fifo", "flush"]),
    ("nucaslice run -- nucaslice-l", ["nucaslice-l2fwd"]),
    ("nucaslice-flow --form", ["--format"]),
    ("nucaslice-flow -r ", []),
    ("nucaslice-l2fwd --he", ["--help"]),
])
def test_completion(installed, line, expected):
    words = line.split(" ")
    script = '''source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _nucaslice "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"'''
    file = installed.prefix / "share/bash-completion/completions" / words[0]
    env = {**installed.env, "PATH": f"{installed.prefix}/bin:/usr/bin:/bin"}
    assert run("bash", "-c", script, file, *words, env=env).stdout.split() == expected


def test_the_profiles_are_installed(installed):
    def names(folder):
        return {path.name for path in folder.glob("*.json")}

    assert names(installed.prefix / "share/nucaslice/profiles") == names(SOURCE / "profiles")
