#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Checks the shape of the whole source: no name is defined twice, includes and calls follow the
layers of docs/architecture.md, and no files or folders call each other in a circle.

Run it from the top of the source tree. With files named, it reports only faults that involve them.
"""
import graphlib
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from c_source import Definition, definitions, includes, with_headers

DRIVER = "drivers/mempool/nucaslice"
LIB = [f"lib/{folder}" for folder in ["util", "machine", "profile", "place", "timing", "steering",
                                      "tenant", "pool", "arena", "flow", "preload"]]
# What needs DPDK but none of the driver's code: its public headers, and compat.h.
DPDK_HEADERS = f"{DRIVER}/include"
DRIVERS = [*LIB, DPDK_HEADERS, f"{DRIVER}/track", DRIVER, "drivers/run"]
PROGRAMS = [*DRIVERS, "tools", "apps/common", "apps", "examples", "tests"]
# The layers that each layer may use. Tools and drivers do not use each other.
BELOW = {layer: PROGRAMS[:rank] for rank, layer in enumerate(PROGRAMS)} | {"tools": LIB}
LAYER_OF_HEADER = {
    f"{DRIVER}/compat.h": DPDK_HEADERS,
    # It includes every public header, and the driver's too in a program that uses DPDK.
    "lib/include/nucaslice.h": DPDK_HEADERS,
    "lib/include/nucaslice/flow_dpdk.h": DPDK_HEADERS,
    # Any other public header belongs to the folder of lib that has its name.
    "lib/include/nucaslice/log.h": "lib/util",
    "lib/include/nucaslice/settings.h": "lib/util",
    "lib/include/nucaslice/packet.h": "lib/flow",
}
SHIPPED = ["lib", "drivers", "tools", "apps"]
# These libraries stand in for functions of libc and DPDK, which all other code means by the names.
PRELOADED = ["lib/preload", "drivers/run"]

# For each file and each other file that it calls, the first such call: its line and the name.
Calls = dict[Path, dict[Path, tuple[int, str]]]


@dataclass
class Fault:
    files: list[Path]  # the line is in the first
    line: int
    text: str


def layer_of(path: Path) -> str | None:
    if str(path) in LAYER_OF_HEADER:
        return LAYER_OF_HEADER[str(path)]
    if path.parts[:2] == ("lib", "include"):
        path = Path("lib", path.stem, path.name)
    return next((str(folder) for folder in path.parents if str(folder) in BELOW), None)


def may_use(user: Path, used: Path) -> bool:
    own, other = layer_of(user), layer_of(used)
    return own is None or own == other or other in BELOW[own]


def include_faults(source: Path) -> Iterator[Fault]:
    own = layer_of(source)
    if own is None:
        yield Fault([source], 1, f"{source.parent} has no place among the layers in "
                                 "scripts/check_structure.py")
    for line, name, header in includes(source):
        if own in LIB and name.startswith("rte_"):
            yield Fault([source], line, f"lib may not include DPDK's {name}")
        elif header and not may_use(source, header):
            yield Fault([source], line, f"{own} may not include {header}")


def stands_in(each: Definition) -> bool:
    return (each.kind == "external" and not each.name.startswith("nuca_")
            and layer_of(each.path) in PRELOADED)


def repeated_names(sources: list[Path]) -> Iterator[Fault]:
    """Names that only their own .c files can see do not meet, and may repeat."""
    named: dict[tuple[bool, str], dict[Path, Definition]] = defaultdict(dict)
    for source in sources:
        for each in definitions(source):
            if each.kind != "macro" and each.name != "main" and not stands_in(each):
                named[each.kind == "type", each.name].setdefault(source, each)
    for by_file in named.values():
        shared = [each for each in by_file.values()
                  if each.kind == "external" or each.path.suffix == ".h"]
        for each in by_file.values():
            if shared and each is not shared[0]:
                yield Fault([each.path, shared[0].path], each.line,
                            f"{each.name} is also defined at {shared[0].path}:{shared[0].line}")


def names_in_scope(source: Path) -> dict[str, Definition]:
    """What a file and all its headers define."""
    return {each.name: each for file in reversed(with_headers(source))
            for each in definitions(file) if each.kind != "type"}


def find_calls(sources: list[Path]) -> Calls:
    """As the linker sees them: to use an inline function or a macro is to call what that calls, and
    to take a function's address or to use a variable is a call too."""
    external = {each.name: each.path for source in sources for each in definitions(source)
                if each.kind == "external" and not stands_in(each)}
    calls: Calls = {source: {} for source in sources if source.suffix == ".c"}
    for source, called in calls.items():
        scope, seen = names_in_scope(source), set[str]()
        for caller in definitions(source):
            pending = sorted(caller.references)
            for name in pending:
                if name in seen:
                    continue
                seen.add(name)
                if name not in scope and name in external:
                    called.setdefault(external[name], (caller.line, name))
                elif name in scope and scope[name].path != source:
                    pending += sorted(scope[name].references)
    return calls


def call_faults(calls: Calls) -> Iterator[Fault]:
    for source, called in calls.items():
        for other, (line, name) in called.items():
            if not may_use(source, other):
                yield Fault([source], line, f"{layer_of(source)} may not call {name} in {other}")


def circles(calls: Calls, by_folder: bool) -> Iterator[Fault]:
    """Reports a circle, takes one of its calls away, and goes on until none is left."""
    graph: dict[Path, dict[Path, tuple[Path, Path]]] = defaultdict(dict)
    for source, called in calls.items():
        for other in called:
            start, end = (source.parent, other.parent) if by_folder else (source, other)
            # A folder and the folders in it are one component, so they may call each other's files.
            if not start.is_relative_to(end) and not end.is_relative_to(start):
                graph[start].setdefault(end, (source, other))
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            nodes = error.args[1][::-1]
        steps = [graph[start][end] for start, end in zip(nodes, nodes[1:])]
        yield Fault([source for source, _ in steps], calls[steps[0][0]][steps[0][1]][0],
                    f"{'folders' if by_folder else 'files'} call each other: " + "; ".join(
                        f"{source} calls {calls[source][other][1]}" for source, other in steps))
        del graph[nodes[0]][nodes[1]]


def faults() -> Iterator[Fault]:
    files = sorted(path for folder in [*SHIPPED, "examples", "tests"]
                   for path in Path(folder).rglob("*")
                   if path.suffix in [".c", ".h", ".cpp", ".hpp"])
    for file in files:
        yield from include_faults(file)
    shipped = [file for file in files if file.parts[0] in SHIPPED and file.suffix in [".c", ".h"]]
    yield from repeated_names(shipped)
    calls = find_calls(shipped)
    yield from call_faults(calls)
    yield from circles(calls, by_folder=False)
    yield from circles(calls, by_folder=True)


def main() -> int:
    named = {Path(os.path.relpath(name)) for name in sys.argv[1:]}
    found = [fault for fault in faults() if not named or named.intersection(fault.files)]
    for fault in found:
        print(f"{fault.files[0]}:{fault.line}: {fault.text}", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
