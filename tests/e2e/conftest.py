# SPDX-License-Identifier: BSD-3-Clause
import os

import pytest


@pytest.fixture(autouse=True)
def private_settings(tmp_path_factory, monkeypatch):
    """Keeps the developer's settings and profiles from the tests, and the tests' from them."""
    for name in [name for name in os.environ if name.startswith("NUCASLICE_")]:
        monkeypatch.delenv(name)
    for name in ["XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR",
                 "NUCASLICE_RUN_DIR"]:
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("xdg")))
