# SPDX-License-Identifier: BSD-3-Clause
"""Runs DPDK programs whose command lines the tests write in full, and watches their pools."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import PLUGIN, run
from testpmd import Testpmd

CPUS = sorted(os.sched_getaffinity(0))


def needs_program(name):
    if shutil.which(name) is None:
        pytest.skip(f"needs {name}")


def linked_libraries(program):
    return re.findall(r"=> (/.*) \(0x", run("ldd", program).stdout)


class Program(Testpmd):
    """Any DPDK program, with a run folder of its own. Use it in a `with`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nucaslice-"))
        self.process = None

    def start(self, *command, env=None):
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=log,
                stderr=subprocess.STDOUT, env={**os.environ, **self.run_folder, **(env or {})})

    def __exit__(self, *exception):
        if self.process is None:
            shutil.rmtree(self.folder)
        else:
            super().__exit__(*exception)

    @property
    def run_folder(self):
        return {"RUNTIME_DIRECTORY": str(self.folder)}


def env_prefix(settings):
    """Sets variables for one program, and not for the tools that lead up to it."""
    return ["env", *(f"{name}={value}" for name, value in settings.items())]


def loaded_by_preload(*libraries):
    """The environment that preloads the plugin, and `libraries` after it."""
    sanitizer = [path for path in linked_libraries(PLUGIN) if "libasan" in path]
    # LD_PRELOAD cannot name a path with a space in it, but it can search.
    return {"LD_PRELOAD": " ".join([*sanitizer, PLUGIN.name, *libraries]),
            "LD_LIBRARY_PATH": str(PLUGIN.parent), "ASAN_OPTIONS": "detect_leaks=0"}
