# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice info`."""
import json
import os

from support import NUCASLICE, run


def info(status=0, **settings):
    env = {f"NUCASLICE_{name.upper()}": str(value) for name, value in settings.items()}
    return json.loads(run(NUCASLICE, "info", "--json", env=env, status=status).stdout)


def test_it_describes_this_machine():
    document, text = info(), run(NUCASLICE, "info").stdout
    assert document["cpu"]["online"] == os.sysconf("SC_NPROCESSORS_ONLN")
    assert document["cpu"]["name"] in text
    assert f"{document['colors']['count']}, from address bits" in text
    assert all(item["fix"] in text for item in document["missing"])
    fixes = " ".join(item["fix"] for item in document["missing"])
    assert ("--no-huge" in fixes) == (sum(size["free"] for size in document["hugepages"]) == 0)
    assert document["physical_addresses"]["usable"] or "import" not in fixes
    assert ("nucaslice probe" in fixes) == (document["pool"]["profile"] is None)


def test_it_says_what_a_pool_would_do(tmp_path):
    profile = tmp_path / "two.json"
    profile.write_text(json.dumps({
        "format": 1, "name": "two", "hash": {"slices": 2, "masks": ["0x40"], "table": [0, 1]},
        "latency": {str(cpu): [30, 50] for cpu in range(1024)}}))
    pool = info(profile=profile, policy="closest-one")["pool"]
    assert (pool["profile"], pool["steers"], pool["policy"]) == ("two", True, "closest-one")
    pool = info(profile=profile)["pool"]
    assert not pool["steers"] and pool["reason"]


def test_a_bad_setting_is_reported_with_the_rest():
    document = info(status=1, profile="/nowhere.json")
    assert "/nowhere.json" in document["pool"]["error"]
    assert "caches" in document
