# SPDX-License-Identifier: BSD-3-Clause
"""Programs built for release 1.1.0 keep working, its files open, and the library stays small."""
import html
import json
import re
import shlex

import pytest

from dpdk import steering
from support import BUILD, NUCASLICE, OPTIONS, PLUGIN, SOURCE, run
from testpmd import lcore_option

RELEASED = SOURCE / "tests/compat/1.1.0"
CURRENT = [SOURCE / "lib/include", SOURCE / "drivers/mempool/nucaslice/include"]
LIBRARY = BUILD / "lib/libnucaslice.so.1"
MAX_INTERNAL_EXPORTS = 150


def introspect(subject):
    return json.loads((BUILD / f"meson-info/intro-{subject}.json").read_text())


def dpdk_flags(*kinds):
    return shlex.split(run("pkg-config", *kinds, "libdpdk").stdout)


def sanitizer_flags():
    """A sanitized library loads only into a program that has the same sanitizers."""
    value = OPTIONS["b_sanitize"]
    names = value if isinstance(value, str) else ",".join(value)
    return [] if names in ["", "none"] else [f"-fsanitize={names}"]


def released_headers():
    return {path.stem: path.read_text() for path in RELEASED.glob("nucaslice/*.h")}


def released_map(library):
    return RELEASED / (library.name.partition(".")[0] + ".map")


def released_exports(library):
    """Pairs of a symbol and its version."""
    nodes = re.findall(r"^(\S+) \{(.*?)^\}", released_map(library).read_text(), re.M | re.S)
    return {(name, version) for version, body in nodes for name in re.findall(r"nuca_\w+", body)}


def exports(library):
    """Pairs of a symbol and its version."""
    return re.findall(r" [^A] (\w+)@@?(\S+)$",
                      run("nm", "--dynamic", "--defined-only", library).stdout, re.M)


@pytest.mark.parametrize("library, count", [(LIBRARY, 62), (PLUGIN, 10)], ids=["library", "driver"])
def test_released_versions_have_the_released_functions(library, count):
    released = released_exports(library)
    versions = {version for _, version in released}
    assert len(released) == count
    assert {pair for pair in exports(library) if pair[1] in versions} == released


def released_constants():
    """A C expression for each size, offset and value that a compiled program has built in."""
    text = "".join(released_headers().values())
    yield from re.findall(r"^\t(NUCA_\w+)", text, re.M)
    yield from re.findall(r'^#define (NUCA_\w+) [^"]', text, re.M)
    for struct, body in re.findall(r"^(struct \w+) \{(.*?)^\};", text, re.M | re.S):
        yield from [f"sizeof({struct})", f"_Alignof({struct})"]
        declarators = re.sub(r"\(\*(\w+)\)\(.*\)", r"\1", body)
        for member in re.findall(r"(\w+)(?:\[\w+\])?[,;]", declarators):
            if member not in ["reserved", "padding"]:
                yield from [f"offsetof({struct}, {member})", f"sizeof((({struct} *)0)->{member})"]


def evaluate(expressions, includes, program):
    prints = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    run("cc", "-xc", "-", "-o", program, *(f"-I{folder}" for folder in includes),
        *dpdk_flags("--cflags"),
        input=f"#include <stdio.h>\n#include <nucaslice.h>\nint main(void) {{\n{prints}}}\n")
    return dict(zip(expressions, map(int, run(program).stdout.split()), strict=True))


def test_structs_and_constants_are_as_released(tmp_path):
    expressions = list(released_constants())
    released = evaluate(expressions, [RELEASED], tmp_path / "released")
    assert released["offsetof(struct nuca_flow_key, dport)"] == 34
    assert released["NUCA_HANDOFF_FIFO"] == 4
    assert released["offsetof(struct nuca_packet, tunnel_id)"] == 52
    assert evaluate(expressions, CURRENT, tmp_path / "current") == released


def released_stand_in(library, folder):
    """Empty functions under the released soname and versions. A program linked with them asks the
    loader for exactly what it would have asked of the released library."""
    stand_in = folder / library.name
    run("cc", "-xc", "-", "-shared", "-fPIC", "-o", stand_in, f"-Wl,-soname,{library.name}",
        f"-Wl,--version-script={released_map(library)}",
        input="".join(f"void {name}(void) {{}}\n" for name, _ in released_exports(library)))
    return stand_in


def test_a_program_built_for_the_release_runs(tmp_path):
    program = tmp_path / "user"
    run("cc", SOURCE / "tests/compat/user.c", "-o", program, f"-I{RELEASED}", *sanitizer_flags(),
        released_stand_in(PLUGIN, tmp_path), released_stand_in(LIBRARY, tmp_path),
        *dpdk_flags("--cflags", "--libs"))
    run(program, "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "-m128", lcore_option(),
        env={**steering(tmp_path), "LD_LIBRARY_PATH": f"{LIBRARY.parent}:{PLUGIN.parent}",
             "NUCASLICE_RUN_DIR": str(tmp_path), "RUNTIME_DIRECTORY": str(tmp_path)})


def test_the_profile_and_results_that_the_release_wrote_open_whole(tmp_path):
    """The files are samples of the formats. Their figures are simulated, or of one short run."""
    profile, results = RELEASED / "profile.json", RELEASED / "results.json"
    run(NUCASLICE, "report", "-o", tmp_path / "page.html", "--profile", profile, results)
    page = html.unescape((tmp_path / "page.html").read_text())
    charts = json.loads(results.read_text())["charts"]
    assert charts and all(chart["title"] in page for chart in charts)
    assert all(f"<th>{series['name']}</th>" in page for series in charts[0]["series"])
    latencies = json.loads(profile.read_text())["latency"]
    assert page.count('<td class="h') == sum(map(len, latencies.values())) > 0


def test_internal_exports_are_few_and_tied_to_the_release():
    versions = [version for _, version in exports(LIBRARY)
                if not re.fullmatch(r"NUCASLICE_[\d.]+", version)]
    assert set(versions) == {"NUCASLICE_INTERNAL_" + introspect("projectinfo")["version"]}
    assert len(versions) <= MAX_INTERNAL_EXPORTS


def inputs_from_tests(files):
    """Those of `files`, and of the files that they are built from, that lie in tests/."""
    targets = {name for target in introspect("targets") for name in target["filename"]}
    built = [name.removeprefix(f"{BUILD}/") for name in files if name in targets]
    inputs = run("ninja", "-C", BUILD, "-t", "inputs", *built).stdout.splitlines()
    paths = [(BUILD / name).resolve() for name in [*files, *inputs]]
    return [path for path in paths if path.is_relative_to(SOURCE / "tests")]


def test_nothing_installed_is_built_from_tests():
    assert SOURCE / "tests/support/support.c" in inputs_from_tests([f"{BUILD}/tests/test_util"])
    installed = list(introspect("installed"))
    assert f"{BUILD}/apps/nucaslice/nucaslice" in installed
    assert inputs_from_tests(installed) == []
