# SPDX-License-Identifier: BSD-3-Clause
"""Starts tests/run/sessions.c, as Meson built it or as the tests compile it."""
from pathlib import Path

import pytest

from apps import CPUS, needs_program
from support import BUILD, SOURCE, run

SESSIONS = BUILD / "tests/run/sessions"
LIBRARIES = ["eal", "log", "argparse", "kvargs", "telemetry", "ring", "stack", "mempool", "mbuf",
             "mempool_ring", "mempool_stack"]


def sessions(*steps, program=SESSIONS, eal=()):
    return [program, *steps, "--dpdk", "--no-pci", "--no-huge", "--no-shconf", "-m128",
            f"--lcores=0@{CPUS[0]}", *eal]


def pkg_config(*options):
    return run("pkg-config", *options, "libdpdk").stdout.split()


def compile_sessions(program, *flags, compiler="cc"):
    needs_program(compiler)
    return run(compiler, "-g", "-O1", "-D_GNU_SOURCE", *pkg_config("--cflags"), "-o", program,
               SOURCE / "tests/run/sessions.c", *flags, status=None)


def link_statically(program, *flags, libraries=()):
    folder = Path(*pkg_config("--variable=libdir"))
    archives = [path for name in [*LIBRARIES, *libraries]
                if (path := folder / f"librte_{name}.a").exists()]
    system = [word for word in pkg_config("--static", "--libs")
              if word in ["-lm", "-lnuma", "-lbsd", "-lfdt", "-larchive"]]
    result = compile_sessions(program, *flags, "-Wl,--whole-archive", *archives,
                              "-Wl,--no-whole-archive", *system)
    if result.returncode != 0:
        pytest.skip(f"cannot link DPDK statically: {result.stderr[-300:]}")
    return program
