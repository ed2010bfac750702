# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice curve`, `plan` and `bench isolation`."""
import json
import random
import struct
from collections import Counter

import pytest

from support import NUCASLICE, SOURCE, run, slow_when_sanitized

FORMAT_1 = SOURCE / "tests/unit/partition/plan-format-1.json"


def plan(document, *options, **expect):
    return run(NUCASLICE, "plan", "-", *options, input=json.dumps(document), **expect)


def grid(colors, ways, **curves):
    return {"colors": colors, "ways": ways,
            "tenants": [{"name": name, "misses": misses} for name, misses in curves.items()]}


def cliff(regions):
    return [1] * regions + [0]


def rectangles(result):
    return {tenant["name"]: (tenant["colors"], tenant["ways"])
            for tenant in json.loads(result.stdout)["tenants"]}


def test_the_picture_and_settings_of_swaps_example(tmp_path):
    saved = tmp_path / "plan.json"
    text = plan(grid(8, 8, p1=cliff(40), p2=cliff(12), p3=cliff(12)), "-o", saved).stdout
    assert "colour 0-3     1  1  1  1  1  2  2  2\ncolour 4-7     1  1  1  1  1  3  3  3\n" in text
    assert "NUCASLICE_TENANT=p3 NUCASLICE_COLORS=4-7  # 3: ways 5-7, 12 regions" in text
    after = plan(grid(8, 8, p1=cliff(8), p2=cliff(8), p3=cliff(48)), "--from", saved, "--json")
    assert rectangles(after)["p1"] == ([4, 5, 6, 7], [6, 7])
    assert rectangles(after)["p2"] == ([0, 1, 2, 3], [6, 7])


@pytest.mark.parametrize("count", [3, 7, 48])
@pytest.mark.parametrize("alike", [False, True])
def test_the_bound_holds_when_recomputed_from_the_output(count, alike):
    dice = random.Random(count)
    share = 256 // count
    curves = {f"t{i}": cliff(share) if alike else
              [dice.random() / 9 + 0.9 ** r for r in range(dice.randrange(1, 300))]
              for i in range(count)}
    tenants = json.loads(plan(grid(16, 16, **curves), "--json").stdout)["tenants"]
    members = Counter(tenant.get("group", tenant["name"]) for tenant in tenants)
    owners, predicted, equal = {}, 0, 0
    for tenant in tenants:
        group, curve = tenant.get("group", tenant["name"]), curves[tenant["name"]]
        cells = [(color, way) for color in tenant["colors"] for way in tenant["ways"]]
        assert all(owners.setdefault(cell, group) == group for cell in cells)
        predicted += curve[min(len(cells) // members[group], len(curve) - 1)]
        equal += curve[min(share, len(curve) - 1)]
    assert predicted <= equal


def test_a_format_1_plan_is_still_read_and_written():
    document = grid(2, 8, fw=cliff(10), nat=cliff(3), log=[1], tap=[1])
    document["tenants"][0]["cpus"] = [0]
    old = json.loads(FORMAT_1.read_text())
    new = json.loads(plan(document, "--from", FORMAT_1, "--json").stdout)
    assert old.keys() <= new.keys()
    assert all(new[key] == old[key] for key in ["format", "colors", "ways", "tenants"])


def test_names_stay_text_in_the_settings():
    name = "it's $(false) `x`; é"
    line = next(line for line in plan(grid(4, 1, **{name: [1]})).stdout.splitlines()
                if line.startswith("NUCASLICE_"))
    assert run("sh", "-c", line + '\nprintf %s "$NUCASLICE_TENANT"').stdout == name


def test_geometry_defaults_to_this_machines():
    result = plan({"tenants": [{"name": "fw", "misses": [1, 0]}]}, "--json")
    assert (json.loads(result.stdout)["ways"] == 1) == ("colours alone" in result.stderr)


@pytest.mark.parametrize("change, words", [
    ({"tenants": []}, "1 to 256 tenants"),
    ({"colors": 65}, '"colors" must be a whole number from 1 to 64'),
    ({"format": 2}, "format 2 is newer"),
    ({"tenants": [{"name": "a"}]}, "has no \"misses\""),
    ({"tenants": [{"name": "a", "misses": [1, -1]}]}, "tenant 'a': misses[1]"),
    ({"tenants": [{"name": "../a", "misses": [1]}]}, "slash"),
    ({"tenants": [{"name": n, "misses": [1]} for n in ["a", " a "]]}, "two tenants are named 'a'"),
    ({"tenants": [{"name": n, "misses": [1], "min_regions": 9} for n in "ab"]}, "18 regions"),
])
def test_bad_tenants_are_refused_and_the_old_plan_kept(tmp_path, change, words):
    saved = tmp_path / "plan.json"
    saved.write_text("old")
    assert words in plan({**grid(4, 4, a=[1]), **change}, "-o", saved, status=1).stderr
    assert saved.read_text() == "old"


def test_a_misspelt_field_is_pointed_out():
    document = {"tenants": [{"name": "a", "misses": [1], "min_region": 2}]}
    assert 'unknown field "min_region"' in plan(document).stderr


def curve(*arguments, **options):
    return run(NUCASLICE, "curve", "--cache", "64K", "--colors", 4, "--ways", 4, *arguments,
               **options)


@pytest.mark.parametrize("form, encoding", [
    ("{:x}\n", "ascii"), ("0x{:X} \r\n", "utf-8-sig"), ("{:x}\r\n", "utf-16"),
    (" L {:08x},8\n# note\n", "ascii"),
])
def test_a_loop_has_a_cliff_at_its_size(tmp_path, form, encoding):
    trace = tmp_path / "trace"
    trace.write_bytes("".join(form.format(64 * (i % 192)) for i in range(1920)).encode(encoding))
    entry = json.loads(curve("--trace", trace, "--name", "loop").stdout)
    assert entry == {"name": "loop", "regions": 16, "misses": [1, 1, 1, 0.1]}


def test_a_bad_trace_names_its_line():
    assert "-:2: address: 'zz'" in curve("--trace", "-", input="40\nzz\n", status=1).stderr
    assert "holds no addresses" in curve("--trace", "-", input="", status=1).stderr


def test_a_captures_curve_is_a_tenant_on_any_grid(tmp_path):
    capture = tmp_path / "flows.pcap"
    packets = [struct.pack("<IIII", 1, i, 28, 28) +
               struct.pack(">BBHIBBHIIHHHH", 0x45, 0, 28, 0, 64, 17, 0, 1, 2, i % 300, 53, 8, 0)
               for i in range(6000)]
    capture.write_bytes(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 99, 101) +
                        b"".join(packets))
    entry = json.loads(curve(capture, "--name", "fw").stdout)
    # 300 nodes and their buckets take more than 4 regions of 64 lines, and fewer than 10.
    assert entry["misses"][4] > 0.45 and entry["misses"][-1] < 0.06 and len(entry["misses"]) <= 11
    document = {"colors": 4, "ways": 1, "tenants": [{"name": "tap", "misses": [1]}, entry]}
    assert len(rectangles(plan(document, "--json"))["fw"][0]) == 3


def bench(part):
    result = run(NUCASLICE, "bench", "isolation", "--quick", "--json", "--only", part)
    return {chart["id"]: {series["name"]: {point["x"]: point["value"]["median"]
                                           for point in series["points"]}
                          for series in chart["series"]}
            for chart in json.loads(result.stdout)["charts"]}


def test_partitioning_removes_the_simulated_neighbours_misses():
    charts = bench("neighbour")
    assert min(charts["neighbour"]["unpartitioned"].values()) > 20
    assert all(min(removed.values()) >= 90 for removed in charts["removed"].values())


@slow_when_sanitized
def test_colors_with_ways_beat_either_alone():
    misses = bench("tenants")["tenants"]
    for count in (24, 48):
        assert misses["colours and ways"][count] < min(misses["colours"][count],
                                                       misses["ways"][count])


def test_the_governor_follows_a_change_of_phase():
    charts = bench("phases")
    for hungry, first, last in [("hungry first", 2, 22), ("hungry second", 24, 44)]:
        assert charts["phase_misses"][hungry][first] > 30
        assert charts["phase_colors"][hungry][last] >= 12
        assert all(misses[last] < 15 for misses in charts["phase_misses"].values())


def test_the_real_machine_is_measured_or_the_reason_given():
    text = run(NUCASLICE, "bench", "isolation", "--quick", "--only", "machine").stdout
    assert "alone, in its colours" in text or "was not measured" in text


def test_plan_takes_the_files_that_curve_writes(tmp_path):
    def curve(name, lines):
        run(NUCASLICE, "curve", "--trace", "-", "--cache", "4K", "--colors", 8, "--ways", 1,
            "--name", name, "-o", tmp_path / name,
            input="".join(f"{64 * (i % lines):x}\n" for i in range(4000)))
        return tmp_path / name

    big, small = curve("big", 40), curve("small", 8)
    assert list(rectangles(run(NUCASLICE, "plan", big, "--json"))) == ["big"]
    tap = grid(8, 1, tap=[1])
    curves = [json.loads(file.read_text()) for file in [big, small]]
    joined = {**tap, "tenants": tap["tenants"] + curves}
    assert plan(tap, big, small).stdout == plan(joined).stdout
    assert len(rectangles(plan(tap, big, small, "--json"))["big"][0]) >= 5
    assert f"{big}: an earlier file also has" in plan(tap, big, big, status=1).stderr
    (tmp_path / "other").write_text(json.dumps(grid(4, 1, nat=[1])))
    assert 'other: "colors" differs' in plan(tap, tmp_path / "other", status=1).stderr
