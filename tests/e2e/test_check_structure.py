# SPDX-License-Identifier: BSD-3-Clause
"""The linter's checks of names, layers and circles, on made-up trees."""
import re

import pytest

import c_source
import check_structure
from support import BUILD, SOURCE, only_once, run

pytestmark = only_once

DRIVER = "drivers/mempool/nucaslice"
HEADERS = ["lib/util/util.h", "lib/pool/pool.h", "lib/include/nucaslice/arena.h",
           "lib/include/nucaslice/log.h", "tools/sim/sim.h", "apps/common/eal.h",
           "apps/flow/job.h", f"{DRIVER}/include/nucaslice/mempool.h", f"{DRIVER}/compat.h",
           f"{DRIVER}/pool.h", f"{DRIVER}/track/track.h", "tests/support/support.h"]


@pytest.fixture
def faults(tmp_path, monkeypatch):
    def in_tree(files):
        for name, text in (dict.fromkeys(HEADERS, "") | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return [f"{fault.files[0]}:{fault.line}: {fault.text}"
                for fault in check_structure.faults()]

    monkeypatch.chdir(tmp_path)
    yield in_tree
    c_source.includes.cache_clear()
    c_source.macros.cache_clear()
    c_source.definitions.cache_clear()


def function(name, body=""):
    return f"int\n{name}(void)\n{{\n\t{body};\n}}\n"


@pytest.mark.parametrize("name, header", [
    ("lib/pool/a.c", '"pool/pool.h"'),
    ("lib/pool/a.c", '"util/util.h"'),
    ("lib/util/a.c", "<nucaslice/log.h>"),
    ("tools/probe/a.c", '"sim/sim.h"'),
    (f"{DRIVER}/a.c", "<rte_mempool.h>"),
    (f"{DRIVER}/a.c", '"track/track.h"'),
    (f"{DRIVER}/track/a.c", '"../compat.h"'),
    ("apps/flow/a.c", "<nucaslice/mempool.h>"),
    ("tests/unit/a.c", '"common/eal.h"'),
])
def test_an_include_of_a_lower_layer_passes(faults, name, header):
    assert faults({name: f"#include {header}\n"}) == []


@pytest.mark.parametrize("name, header", [
    ("lib/util/a.c", '"pool/pool.h"'),
    ("lib/util/a.c", '"../pool/pool.h"'),
    ("lib/pool/a.c", "<nucaslice/arena.h>"),
    ("lib/pool/a.c", "<rte_mempool.h>"),
    ("lib/flow/a.c", '"sim/sim.h"'),
    ("tools/probe/a.c", "<nucaslice/mempool.h>"),
    ("tools/probe/a.c", '"common/eal.h"'),
    (f"{DRIVER}/a.c", '"sim/sim.h"'),
    (f"{DRIVER}/track/a.c", '"../pool.h"'),
    ("apps/common/a.c", '"flow/job.h"'),
    ("apps/flow/a.c", '"support/support.h"'),
])
def test_an_include_in_the_wrong_direction_is_refused(faults, name, header):
    [message] = faults({name: f"#include <stdio.h>\n#include {header}\n"})
    assert message.startswith(f"{name}:2: ") and "may not include" in message


@pytest.mark.parametrize("caller, called", [
    ("lib/util/a.c", "lib/pool/b.c"),
    ("lib/arena/a.c", "lib/preload/b.c"),
    ("tools/sim/a.c", f"{DRIVER}/b.c"),
    (f"{DRIVER}/track/a.c", f"{DRIVER}/b.c"),
    (f"{DRIVER}/a.c", "drivers/run/b.c"),
])
def test_a_call_in_the_wrong_direction_is_refused_without_an_include(faults, caller, called):
    [message] = faults({caller: "int nuca_b(void);\n" + function("nuca_a", "nuca_b()"),
                        called: function("nuca_b")})
    assert message.startswith(f"{caller}:3: ") and f"may not call nuca_b in {called}" in message


def test_a_new_folder_of_the_library_needs_a_place(faults):
    [message] = faults({"lib/new/a.c": ""})
    assert "lib/new has no place" in message


@pytest.mark.parametrize("suffix, text", [
    (".c", function("twice")),
    (".c", "struct ops *\ntwice(int (*visit)(void *), int n)\n{\n}\n"),
    (".c", "__attribute__((cold)) void\ntwice(void)\n{\n}\n"),
    (".c", "\nconst struct ops twice = {.get = get};\n"),
    (".c", "\nunsigned twice[2 * (N + 1)];\n"),
    (".c", "\nvoid (*twice)(void);\n"),
    (".c", "HOT_PATH " + function("twice")),
    (".h", "\nstruct twice {\n\tint a;\n};\n"),
    (".h", "\nenum twice { ONE };\n"),
    (".h", "\ntypedef int twice;\n"),
    (".h", "static inline " + function("twice")),
])
def test_a_name_that_is_defined_twice_is_refused(faults, suffix, text):
    assert faults({f"lib/arena/a{suffix}": text, f"{DRIVER}/b{suffix}": text}) == \
        [f"lib/arena/a{suffix}:2: twice is also defined at {DRIVER}/b{suffix}:2"]


def test_a_name_in_a_header_may_not_mean_something_else_in_a_file(faults):
    assert faults({"apps/flow/a.h": "struct job {};", "lib/util/b.c": "struct job {};"}) == \
        ["lib/util/b.c:1: job is also defined at apps/flow/a.h:1"]


@pytest.mark.parametrize("text", [
    "static " + function("own"), "static int own;", "struct own { int a; };", function("main"),
    "int declared(void);", "extern int declared;", "struct declared;", "enum { ONE };",
    "/* int a; */", 'static char a[] = "}; int b;";', "#define A int b;",
    "#define INLINED static inline\nINLINED " + function("own"),
])
def test_private_names_and_declarations_may_repeat(faults, text):
    assert faults({"lib/arena/a.c": text, "lib/pool/b.c": text}) == []


@pytest.mark.parametrize("files", [
    {"a.c": function("a", "b()"), "b.c": function("b", "a()")},
    {"a.c": function("a", "b()"), "b.c": function("b", "c()"), "c.c": function("c", "a()")},
    {"a.c": function("a", "use(&b)"), "b.c": "struct ops b = {.get = a};"},
    {"a.c": '#include "b.h"\n' + function("a", "fast()"), "b.c": function("b", "a()"),
     "b.h": "#define SLOW b()\nstatic inline " + function("fast", "SLOW")},
], ids=["two", "three", "through a table", "through a header"])
def test_files_that_call_each_other_are_refused(faults, files):
    [message] = faults({f"lib/pool/{name}": text for name, text in files.items()})
    assert "files call each other" in message
    assert all(f"lib/pool/{name} calls" in message for name in files if name.endswith(".c"))


@pytest.mark.parametrize("body", ["x.a = 1", "x->a()", "/* a() */", 'puts("a()")', "struct a *x"])
def test_a_mention_is_not_a_call(faults, body):
    assert faults({"lib/pool/a.c": function("a", "b()"), "lib/pool/b.c": function("b", body)}) == []


def test_folders_that_call_each_other_are_refused(faults):
    [message] = faults({"tools/a/one.c": function("one", "two()"),
                        "tools/b/two.c": function("two", "three()"),
                        "tools/a/three.c": function("three")})
    assert "folders call each other" in message


def test_a_call_of_malloc_is_not_one_of_the_shim(faults):
    assert faults({"lib/preload/malloc.c": function("malloc", "nuca_alloc()"),
                   "lib/arena/a.c": function("nuca_alloc", "malloc()")}) == []


def test_the_script_fails_for_the_files_that_are_involved(faults):
    faults({"lib/pool/a.c": "int a;", "lib/pool/b.c": "int a;", "lib/pool/c.c": "int c;"})
    script = SOURCE / "scripts/check_structure.py"
    assert run(script, status=1).stderr == "lib/pool/b.c:1: a is also defined at lib/pool/a.c:1\n"
    run(script, "lib/pool/a.c", status=1)
    run(script, "lib/pool/c.c")


def test_the_reader_finds_the_symbols_that_the_compiler_does():
    listing = run("nm", "--extern-only", "--defined-only", BUILD / "lib/libnucaslice.a").stdout
    compiled = set(re.findall(r" [TDBR] (nuca_\w+)$", listing, re.M))
    read = {each.name for source in (SOURCE / "lib").rglob("*.c")
            for each in c_source.definitions(source) if each.kind == "external"}
    assert compiled and compiled <= read
