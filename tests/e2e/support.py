# SPDX-License-Identifier: BSD-3-Clause
"""Where the built programs are, and how the end-to-end tests run them."""
import json
import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NUCA_TEST_BUILD", SOURCE / "build")).resolve()
NUCASLICE = BUILD / "apps/nucaslice/nucaslice"
PLUGIN = BUILD / "drivers/mempool/nucaslice/librte_mempool_nucaslice.so"
OPTIONS = {option["name"]: option["value"] for option in
           json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())}
HAS_ASAN = "address" in OPTIONS["b_sanitize"]

preloads = pytest.mark.skipif(
    HAS_ASAN, reason="AddressSanitizer must be the first library that a program loads")
slow_when_sanitized = pytest.mark.skipif(
    HAS_ASAN, reason="slow under the sanitizers, where shorter tests run nearly the same code")
only_once = pytest.mark.skipif(
    HAS_ASAN, reason="runs nothing of this build, so the plain pass is enough")


def run(*command, env=None, status=0, timeout=300, **options):
    """Runs a command with `env` added, and checks its exit status unless that is None."""
    options.setdefault("text", True)
    result = subprocess.run([str(word) for word in command], env={**os.environ, **(env or {})},
                            capture_output=True, timeout=timeout, **options)
    if status is not None:
        assert result.returncode == status, f"{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result


def shared(name):
    """A file of the published data beside the checkout. Skips the test if it is not there."""
    path = SOURCE.parent / "shared" / name
    if not path.exists():
        pytest.skip("the published data in ../shared is not here")
    return path
