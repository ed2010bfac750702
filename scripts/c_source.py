# SPDX-License-Identifier: BSD-3-Clause
"""Reads what a C file includes, defines and refers to.

It matches braces and does not compile, so it takes a second for the whole tree, needs no build, and
sees the code of every architecture and feature.
"""
import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

INCLUDE_PATH = ["lib", "lib/include", "tools", "drivers/mempool/nucaslice",
                "drivers/mempool/nucaslice/include", "apps", "tests"]
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])(.+?)[>"]', re.M)
NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|extern "C" \{|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""",
                      re.S)
DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+))?((?:\\\n|.)*)", re.M)
ATTRIBUTE = re.compile(r"\b(?:__attribute__|_Alignas|alignas|__rte_aligned)"
                       r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
TAG = re.compile(r"\b(?:struct|union|enum)\s+(\w+)\s*\{")
FUNCTION_HEAD = re.compile(r"[^=(]*?(\w+)\s*\([^=]*\)\s*", re.S)
# The name in `int (*name)(void)`, or in `int name[3] = ...`. A prototype matches neither.
DECLARATOR = re.compile(r"[^=(]*?(?:\(\s*\*\s*(?:const\s+)?(\w+)|\s\**(\w+)\s*(?:\[[^=]*)?(?:=|$))")
# Members and tags have name spaces of their own.
REFERENCE = re.compile(r"(?:\.|->|\b(?:struct|union|enum|goto)\s+)\w+|([A-Za-z_]\w*)")


@dataclass(frozen=True)
class Definition:
    name: str
    path: Path
    line: int
    kind: str  # "external" if the linker sees it, or "static", "macro" or "type"
    references: frozenset[str] = frozenset()


def without(pattern: re.Pattern[str], text: str) -> str:
    """Keeps the newlines, so that lines keep their numbers."""
    return pattern.sub(lambda match: "\n" * match[0].count("\n"), text)


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def find_header(source: Path, name: str, quoted: bool) -> Path | None:
    """None for a header that is not in the tree: the system's, or a generated one."""
    folders = [str(source.parent)] * quoted + INCLUDE_PATH
    paths = (os.path.join(folder, name) for folder in folders)
    return next((Path(os.path.relpath(path)) for path in paths if os.path.isfile(path)), None)


@functools.cache
def includes(source: Path) -> list[tuple[int, str, Path | None]]:
    """The line of each #include, the name in it, and the header if that is in the tree."""
    text = source.read_text(encoding="utf-8")
    return [(line_of(text, match.start()), match[2], find_header(source, match[2], match[1] == '"'))
            for match in INCLUDE.finditer(text)]


def with_headers(source: Path) -> list[Path]:
    """The file, and all headers of the tree that it includes directly or not."""
    files = [source]
    for file in files:
        files += sorted({header for _, _, header in includes(file) if header} - set(files))
    return files


def references(code: str) -> frozenset[str]:
    return frozenset(REFERENCE.findall(code))


def statements(code: str) -> Iterator[tuple[int, str, str]]:
    """Each statement at file scope: its offset, its text outside braces, and all of its text."""
    start = resume = depth = 0
    outside = ""
    for mark in re.finditer(r"[{};]", code):
        if depth == 0:
            outside += code[resume:mark.start()]
        depth = max(depth + {"{": 1, "}": -1, ";": 0}[mark[0]], 0)
        resume = mark.end()
        if depth == 0 and (mark[0] == ";" or FUNCTION_HEAD.fullmatch(outside)):
            yield start, outside, code[start:resume]
            start, outside = resume, ""


def defined_by(outside: str, whole: str, in_header: bool,
               static_words: set[str]) -> tuple[str, str] | None:
    """The name that a statement defines, and its kind."""
    words = outside.split()
    is_function = whole.endswith("}")
    match = (FUNCTION_HEAD if is_function else DECLARATOR).match(outside.rstrip())
    if not match:
        return None
    name = match[match.lastindex or 0]
    if "typedef" in words:
        return name, "type"
    if static_words.intersection(words):
        return name, "static"
    is_tag = {"struct", "union", "enum"}.intersection(words[-2:])
    if name.isupper() or not is_function and (in_header or is_tag or "extern" in words):
        return None
    return name, "external"


@functools.cache
def macros(source: Path) -> list[Definition]:
    code = without(NOT_CODE, source.read_text(encoding="utf-8"))
    return [Definition(match[1], source, line_of(code, match.start()), "macro",
                       references(match[2]))
            for match in DIRECTIVE.finditer(code) if match[1]]


@functools.cache
def definitions(source: Path) -> list[Definition]:
    code = without(NOT_CODE, source.read_text(encoding="utf-8"))
    code = without(ATTRIBUTE, without(DIRECTIVE, code))
    # A macro can stand for `static inline`.
    static_words = {"static"} | {macro.name for file in with_headers(source)
                                 for macro in macros(file) if "static" in macro.references}
    found = list(macros(source))
    found += [Definition(match[1], source, line_of(code, match.start()), "type")
              for match in TAG.finditer(code)]
    for offset, outside, whole in statements(code):
        if defined := defined_by(outside, whole, source.suffix == ".h", static_words):
            name, kind = defined
            line = line_of(code, offset + max(whole.find(name), 0))
            found.append(Definition(name, source, line, kind,
                                    references(whole) if kind != "type" else frozenset()))
    return found
