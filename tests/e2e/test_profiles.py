# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice slice` and `nucaslice profile`, also against the published hashes."""
import csv
import json
import random
import subprocess

import pytest

from support import NUCASLICE, SOURCE, run, shared

SLICE_BABY = "3\n21\n11100, 100200\n2, 0, 1, 2\n"


def slices_of(profile, addresses):
    text = "".join(f"{address:#x}\n" for address in addresses)
    return [int(word) for word in
            run(NUCASLICE, "slice", "--profile", profile, input=text).stdout.split()]


def expected_slice(function, address):
    parities = [bin(address & int(mask, 16)).count("1") & 1 for mask in function["masks"]]
    return function["table"][sum(parity << bit for bit, parity in enumerate(parities))]


def listed():
    rows = json.loads(run(NUCASLICE, "profile", "list", "--json").stdout)["profiles"]
    return {row["name"]: row for row in rows}


def published_files(name):
    hashes = shared("hashes")
    return sorted([*hashes.glob(f"mccalpin/*_{name}-slice.tbl"), *hashes.glob(f"ssb/{name}_*")])


def test_a_long_stream_follows_the_formula(tmp_path):
    chance = random.Random(1)
    function = {"slices": 250, "masks": [hex(chance.getrandbits(58) << 6) for _ in range(9)],
                "table": [chance.randrange(250) for _ in range(512)]}
    profile = tmp_path / "made up.json"
    profile.write_text(json.dumps({"format": 1, "name": "made-up", "hash": function}))
    addresses = [chance.getrandbits(chance.randint(1, 64)) for _ in range(20000)]
    assert slices_of(profile, addresses) == [expected_slice(function, a) for a in addresses]


@pytest.mark.parametrize("text", [b"\xef\xbb\xbf0x40\r\n0X1C0\r\n", b"40\r1c0", b" 40 \n\n\t1c0"])
def test_addresses_as_people_save_them(text):
    assert run(NUCASLICE, "slice", "-p", "zen3", input=text, text=False).stdout == b"1\n7\n"


@pytest.mark.parametrize("line", ["zz", "-40", "1" * 17, "40 80", "4\0000", "0" * 100000],
                         ids=lambda line: repr(line[:20]))
def test_a_bad_address_stops_at_its_line(line):
    result = run(NUCASLICE, "slice", "-p", "zen3", input=f"40\r\n\r\n{line}\n80\n", status=1)
    assert result.stdout == "1\n"
    assert "line 3" in result.stderr


def test_slice_answers_before_its_input_ends():
    with subprocess.Popen(["timeout", "120", NUCASLICE, "slice", "--profile", "zen3"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for number in range(8):
            print(hex(number * 64), file=child.stdin, flush=True)
            assert child.stdout.readline() == f"{number}\n"


def test_addresses_above_the_range_warn_once():
    result = run(NUCASLICE, "slice", "40", "4000000000", "4000000040",
                 env={"NUCASLICE_PROFILE": "intel-8"})
    assert result.stdout == "1\n0\n1\n"
    assert result.stderr.count("above address bit 37") == 1


def test_a_missing_table_says_how_to_get_it():
    result = run(NUCASLICE, "slice", "--profile", "knl-38", "0", status=1)
    assert "profile import Results/BaseSequence_KNL_38-slice.tbl" in result.stderr


def test_every_file_in_profiles_is_shipped():
    assert set(listed()) >= {path.stem for path in (SOURCE / "profiles").glob("*.json")}


def test_show_describes_every_field():
    fixture = SOURCE / "tests/unit/profile/format-1.json"
    text = run(NUCASLICE, "profile", "show", fixture).stdout
    for words in ["0x2000000080", "256 GiB", "Made up", "31.0*", "40.0*", "closest-one", "guest"]:
        assert words in text
    shown = run(NUCASLICE, "profile", "show", fixture, "--json").stdout
    assert json.loads(shown) == json.loads(fixture.read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_import_is_found_by_its_name(tmp_path, encoding):
    source = tmp_path / "hash.txt"
    source.write_bytes(SLICE_BABY.replace("\n", "\r\n").encode(encoding))
    assert "--name" in run(NUCASLICE, "profile", "import", source, status=2).stderr
    run(NUCASLICE, "profile", "import", source, "--name", "lab")
    assert listed()["lab"]["slices"] == 3
    assert slices_of("lab", [0, 0x40, 0x80, 0x100]) == [2, 0, 1, 0]


def test_a_failed_import_loses_nothing(tmp_path):
    good, cut = tmp_path / "good.txt", tmp_path / "cut.txt"
    good.write_text(SLICE_BABY)
    cut.write_text(SLICE_BABY[:-4])
    assert str(cut) in run(NUCASLICE, "profile", "import", cut, "-o", good, status=1).stderr
    assert "replace" in run(NUCASLICE, "profile", "import", good, "-o", good, status=1).stderr
    assert good.read_text() == SLICE_BABY


def test_imports_predict_every_holdout_row(tmp_path):
    checked = 0
    for measured in shared("hashes/morgan-measured").glob("*.csv"):
        profile = tmp_path / "profile.json"
        run(NUCASLICE, "profile", "import", *published_files(measured.name.split("_")[0]),
            "-o", profile)
        rows = [row for row in csv.DictReader(measured.read_text().splitlines())
                if row["kind"] == "holdout"]
        addresses = [int(row["phys_addr"], 16) for row in rows]
        assert slices_of(profile, addresses) == [int(row["slice"]) for row in rows], measured
        checked += len(rows)
    assert checked == 448


def test_every_published_function_is_recognised_and_agrees():
    chance = random.Random(2)
    for name, function in json.loads(shared("hashes/functions.json").read_text()).items():
        files = published_files(name)
        chance.shuffle(files)
        profile = "intel-8"
        if name != "maurice8":
            profile = run(NUCASLICE, "profile", "import", *files).stderr.split()[2]
        shown = json.loads(run(NUCASLICE, "profile", "show", profile, "--json").stdout)
        assert shown["source"]["credit"] and shown["matches"], name
        assert all(shown["hash"][key] == function[key] for key in ["slices", "masks", "table"])
        addresses = [chance.getrandbits(function["claimed_top_bit"] + 1) for _ in range(300)]
        assert slices_of(profile, addresses) == [expected_slice(function, a) for a in addresses]
    assert all(row["has_table"] for row in listed().values())


def test_a_mismatched_pair_is_not_passed_off_as_published():
    base, masks = published_files("ICX_28")[0], published_files("SKX_22")[1]
    result = run(NUCASLICE, "profile", "import", base, masks, "-o", "-")
    assert "masks of skx-22, but not its published table" in result.stderr
    assert "source" not in json.loads(result.stdout)
