# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice compare`, on real testpmd and on a script whose rates the tests choose."""
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from apps import CPUS
from dpdk import steering
from support import NUCASLICE, preloads, run
from testpmd import lcore_option, memory_options

PATTERN = ["--pattern", "rate: (.*)pps"]
BRIEF = ["--rounds", 2, "--warm-up", 0, "--time", 0.05]
# Logs a pool's line as the driver would, and takes the argument that belongs to this run's pool.
POOL = '''
case $NUCASLICE_FORCE_OPS/$NUCASLICE_POLICY in
nucaslice/spread) r=$2; echo "nucaslice: pool p: not steering (spread), policy spread";;
nucaslice/*) r=$3; echo "nucaslice: pool p: ${HOW:-steering by profile made-up}, policy x";;
*) r=$1;;
esac
[ $NUCASLICE_POLICY = farthest ] && r=$4
'''
PRINTS = POOL + 'printf "\\033[1mrate: \\033[0m%s pps, lost ${r#*/}\\r\\n" "${r%/*}"'

# Answers as the telemetry of a program with NICs does. Port 0 misses packets, port 1 sends few of
# those that it receives, port 2 has its counters reset, port 3 is not started, and port 4 stands
# still between every other pair of readings. Port 5 is a pipeline's, and port 6 the ring within it.
NICS = """
import json, os, socket
server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
folder = f"{os.environ['RUNTIME_DIRECTORY']}/dpdk/{os.getpid()}"
os.makedirs(folder)
server.bind(f"{folder}/dpdk_telemetry.v2")
server.listen()
client, _ = server.accept()
client.send(b'{"max_output_len": 16384}')
ours, n = os.environ["NUCASLICE_FORCE_OPS"] == "nucaslice", 0
readings = 2
while request := client.recv(1024).decode():
    command, _, port = request.partition(",")
    n += 1
    reply = {"/ethdev/list": [*range(7)],
             "/ethdev/info": {"dev_started": int(port != "3"), "name": "net_ring0" * (port == "6")},
             "/nucaslice/list": ["p"] * ours, "/nucaslice/pool": {"steering": 0}}.get(command)
    if command == "/ethdev/stats":
        readings += 1
        reply = [{"ipackets": 90 * n, "opackets": 90 * n, "imissed": (10 if ours else 30) * n},
                 {"ipackets": 1000 * n, "opackets": n, "rx_nombuf": n},
                 {"ipackets": 1000 - n}, None, {"ipackets": readings // 2},
                 {"ipackets": 100 * n, "opackets": 23 * n},
                 {"ipackets": 23 * n, "opackets": 23 * n}][int(port)]
    client.send(json.dumps({command: reply}).encode())
"""


def script(text, *rates):
    return ["--", "sh", "-c", text, "sh", *rates]


def compare(*arguments, **options):
    result = run(NUCASLICE, "compare", "--json", *BRIEF, *arguments, **options)
    document = json.loads(result.stdout)
    document["ratios"] = {(each["of"], each["over"]): each for each in document["ratios"]}
    return {**document, "verdict": " ".join(document["verdict"]), "said": result.stderr}


def failure(*arguments, status=1):
    return run(NUCASLICE, "compare", *BRIEF, *arguments, status=status).stderr


def forwarder(*eal):
    return ["--", "dpdk-testpmd", "--no-pci", lcore_option(), *memory_options(256),
            "--vdev=net_null0", *eal, "--", "--total-num-mbufs=4095", "--no-mlockall",
            "--no-flush-rx"]


@pytest.fixture(autouse=True)
def private_run_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path_factory.mktemp("r")))


@preloads
def test_testpmd_is_measured_on_each_pool_whatever_it_asks_for(tmp_path):
    result = compare("-v", *forwarder("--mbuf-pool-ops-name=nucaslice"), env=steering(tmp_path))
    assert [each["pool"] for each in result["runs"]] == [
        "ring_mp_mc", "nucaslice", "steered", "farthest"] * 2
    assert all(each["rate"] > 0 and each["drops"] == 0 for each in result["runs"])
    assert result["charts"][0]["title"] == "Packets sent"
    for words in ["ops selected: ring_mp_mc", "policy spread", "policy closest-one",
                  "policy farthest"]:
        assert result["said"].count(words) == 2
    assert result["said"].count("Bye") == 8, "each run ends in good order"
    assert "by profile made-up" in " ".join(result["notes"])


@preloads
def test_a_driver_that_dpdk_lacks_is_not_replaced_in_silence():
    said = failure("--no-steering", "--baseline", "no_such", *forwarder())
    assert "on no_such: the program ended with status 1" in said


@preloads
def test_drops_and_the_direction_come_from_the_ports_counters():
    program = ["--no-steering", "--", sys.executable, "-IS", "-c", NICS]
    result = compare("--ports", "0,3", *program)
    assert [each["drops"] for each in result["runs"]] == [25, 10] * 2
    assert result["charts"][0]["title"] == "Packets sent" and "drops fewer" in result["verdict"]
    result = compare("--ports", 1, *program)
    assert result["charts"][0]["title"] == "Packets received"
    assert "no free mbuf in 4 of 4 runs" in result["verdict"]
    assert "reset its ports' counters" in failure("--ports", 2, *program)
    assert "The rate was still changing" in compare("--ports", 4, *program)["verdict"]


@preloads
def test_a_pipeline_that_overruns_its_ring_is_measured_by_what_it_sends():
    """Its two stages share a CPU, so the first drops nearly all while the second waits."""
    text = f"""dpdk-testpmd --no-pci '--lcores=(0-2)@{CPUS[0]}' {' '.join(memory_options(256))} \\
        --vdev=net_null0 --vdev=net_ring0 -- --nb-cores=2 --total-num-mbufs=8191 --no-mlockall \\
        --no-flush-rx; exit"""
    result = compare("--no-steering", "--warm-up", 0.1, "--time", 0.2, *script(text))
    assert result["charts"][0]["title"] == "Packets sent"
    assert all(each["drops"] > 0 for each in result["runs"]) and "did not send" in result["verdict"]


@preloads
def test_what_a_forwarder_does_not_send_is_lost():
    program = ["--no-steering", "--", sys.executable, "-IS", "-c", NICS]
    for ports in ["5", "5,6"]:
        result = compare("--ports", ports, *program)
        assert result["charts"][0]["title"] == "Packets sent"
        assert [each["drops"] for each in result["runs"]] == pytest.approx([77] * 4)
        assert "did not send 77%" in result["verdict"]
        assert "No drops" not in " ".join(result["notes"])


@preloads
@pytest.mark.parametrize("failing, rounds", [("1", 4), ("4|5|6", 3)], ids=["once", "for a round"])
def test_a_run_that_fails_to_steer_costs_only_its_round(tmp_path, failing, rounds):
    flaky = f'''if [ $NUCASLICE_POLICY = closest-one ]; then echo >> {tmp_path}/runs
        case $(wc -l < {tmp_path}/runs) in {failing}) HOW="not steering (busy)"; set 1 2 99;; esac
        fi''' + PRINTS
    result = compare("--rounds", 4, *PATTERN, *script(flaky, 1, 2, 6, 3))
    assert result["ratios"]["steered", "nucaslice"]["ratio"] == pytest.approx(3)
    assert [each["pool"] for each in result["runs"]].count("steered") == rounds
    assert ("in 3 of 4 rounds. In the rest it failed: busy" in result["verdict"]) == (rounds == 3)


@preloads
@pytest.mark.parametrize("rates, verdict", [
    (["1,000", "2k", "0.003 M", "1500"], ["is faster on nucaslice: 2.00 times", "Steering wins"]),
    ([100, 100, 100, 100], ["there is no difference that these runs can show",
                            "Steering makes no difference that these runs can show"]),
    ([100, 90, 45, 45], ["is slower on nucaslice: 0.90 times", "Steering is slower: 0.50"]),
    ([100, 101, 120, 120], ["a difference of under 2%", "not clearly faster than `farthest`"]),
    (["100/5", "100/1", "120/9", "90/1"], ["drops fewer packets", "but drops more packets"]),
], ids=range(5))
def test_the_verdict_follows_the_rates(rates, verdict):
    drops = ["--drop-pattern", "lost (.*)"] if "/" in str(rates[0]) else []
    said = compare(*PATTERN, *drops, *script(PRINTS, *rates))["verdict"]
    assert all(words in said for words in verdict), said


@preloads
def test_noise_gives_a_wide_interval_and_the_order_alternates(tmp_path):
    noisy = POOL + f'''echo $r >> {tmp_path}/order
        [ $r = 1 ] && r=100 || r=$((100 * $(grep -c 2 {tmp_path}/order)))
        echo "rate: $r pps"'''
    result = compare("--no-steering", "--rounds", 4, *PATTERN, *script(noisy, 1, 2))
    [ratio] = result["ratios"].values()
    # The ratios are 1, 2, 3 and 4.
    assert [ratio[key] for key in ["ratio", "low", "high"]] == pytest.approx(
        [2.2134, 0.8503, 5.7615], rel=0.002)
    assert ratio["finding"] == "no difference that these runs can show"
    order = (tmp_path / "order").read_text().split()
    assert order[:2] == order[3:1:-1] and order[4:6] == order[:5:-1]


@preloads
@pytest.mark.parametrize("options, text", [
    ([], 'echo "rate: 7 pps"; sleep 0.1; while echo "rate: $r pps"; do sleep 0.02; done'),
    (["--at-exit"], 'trap "echo rate: $r pps; exit" INT; echo up; while :; do sleep 0.02; done'),
], ids=["periodic", "at exit"])
def test_a_program_that_runs_until_it_is_stopped(options, text):
    result = compare("--no-steering", *PATTERN, *options, "--ready", "up|rate",
                     *script(POOL + text, 10, 30))
    assert result["ratios"]["nucaslice", "ring_mp_mc"]["ratio"] == pytest.approx(3)


@preloads
def test_pools_that_do_not_steer_are_not_passed_off_as_steered():
    result = compare(*PATTERN, *script(PRINTS, 1, 2, 9, 3), env={"HOW": "not steering (no hash)"})
    assert list(result["ratios"]) == [("nucaslice", "ring_mp_mc")]
    assert "the pools do not steer: no hash" in result["verdict"]


@preloads
def test_save_records_only_what_is_clear(tmp_path):
    path = Path(steering(tmp_path)["NUCASLICE_PROFILE"])

    def policy_after(*rates, **env):
        compare("--save", "--profile", path, "--policy", "closest-two", *PATTERN,
                *script(PRINTS, 1, *rates), env=env)
        return json.loads(path.read_text()).get("pool_policy")

    before = path.read_text()
    assert policy_after(10, 12, 12) is None
    assert policy_after(10, 12, 9, HOW="steering by page patterns") is None
    assert path.read_text() == before
    assert policy_after(10, 12, 9) == "closest-two"
    assert json.loads(path.read_text())["pool_trial"]["program"]["over_spread"]["low"] == \
        pytest.approx(1.2)
    assert policy_after(10, 10, 10) == "closest-two"
    assert policy_after(10, 8, 8) is None
    path.write_text(json.dumps({"format": 1, "name": "no-hash"}))
    assert policy_after(10, 12, 9, HOW="steering by page patterns") == "closest-two"


@preloads
def test_save_finds_the_probed_profile_behind_one_of_another_machine(tmp_path):
    ours, other = (Path(os.environ[name], "nucaslice/profile.json")
                   for name in ["XDG_CONFIG_DIRS", "XDG_CONFIG_HOME"])
    host = compare("--no-steering", *PATTERN, *script(PRINTS, 1, 1))["machine"]
    made_up = json.loads(Path(steering(tmp_path)["NUCASLICE_PROFILE"]).read_text())
    for path, model in [(ours, host["model"]), (other, host["model"] + 1)]:
        path.parent.mkdir()
        path.write_text(json.dumps({**made_up, "origin": {**host, "model": model}}))
    compare("--save", *PATTERN, *script(PRINTS, 1, 10, 12, 9))
    assert json.loads(ours.read_text())["pool_policy"] == "closest-one"
    assert "pool_policy" not in other.read_text()


@preloads
def test_each_program_joins_the_report(tmp_path):
    for name, rate in [("one", 2), ("two", 3), ("one", 4)]:
        text = run(NUCASLICE, "compare", *BRIEF, "--no-steering", "--name", name, *PATTERN,
                   *script(PRINTS + " # <script>", 1, rate)).stdout
    assert "nucaslice over ring_mp_mc  4.000 (4.000 to 4.000)  faster" in text
    run(NUCASLICE, "report", "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "one is faster on nucaslice: 4.00" in page and "two is faster on nucaslice: 3.00" in page
    assert "2.00 times" not in page and "<script>" not in page


@preloads
@pytest.mark.parametrize("options, text, words", [
    (PATTERN, "echo no such port; exit 3", ["ended with status 3", "| no such port"]),
    (PATTERN, "echo rate: 1 pps", ["the program has no nucaslice pool"]),
    (PATTERN, "echo rate: 1,5 pps", ["'1,5 ', which is not a number"]),
    (PATTERN, "echo 1 pps", ["found no rate"]),
    (PATTERN, "echo 'nucaslice: pool p: not steering (x), policy spread\nrate: 1 pps'",
     ["on ring_mp_mc: the program has a nucaslice pool all the same"]),
    ([], "true", ["it has to keep running"]),
    (["--start-timeout", 0.1], "sleep 60", ["opened no DPDK telemetry socket"]),
    (["--start-timeout", 0.1, "--ready", "up"], "sleep 60", ["no line matched --ready"]),
], ids=range(8))
def test_a_run_that_cannot_be_measured_says_why(options, text, words):
    said = failure(*options, *script(text))
    assert all(each in said for each in words), said


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "no program"), (["--rounds", 1, "true"], 2, "from 2 to 1000"),
    (["--pattern", "pps", "true"], 2, "in brackets"), (["--pattern", "(", "true"], 2, "--pattern"),
    (["--policy", "farthest", "true"], 2, "is not one of"), (["--name", "../x", "true"], 2, "name"),
    (["--at-exit", "true"], 2, "need --pattern"), (["true", "--no-telemetry"], 2, "leave out"),
    (["--save", "true"], 1, "nucaslice probe"), (["no-such-program"], 1, "No such file"),
    (["--save", "--profile", "zen3", "true"], 1, "is not a file"),
], ids=range(11))
def test_a_bad_request_is_refused_before_any_run(arguments, status, words):
    said = failure(*arguments, status=status)
    assert words in said and "round 1" not in said


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@preloads
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_stopped_comparison(tmp_path, stop):
    # The fifth run stalls, and leaves a daemon that ignores all but SIGKILL.
    stalls = f'''echo >> runs; if [ $(wc -l < runs) -lt 5 ]; then {PRINTS}; exit; fi
        trap "touch asked; exit" INT
        (setsid sh -c 'trap "" INT TERM; echo $$ > new; mv new daemon; exec sleep 600' &)
        while :; do sleep 0.02; done'''
    command = [NUCASLICE, "compare", "--no-steering", "--stop-timeout", 1, *PATTERN,
               *script(stalls, 1, 2)]
    with subprocess.Popen([str(word) for word in command], cwd=tmp_path, text=True,
                          stdout=subprocess.PIPE, start_new_session=True) as process:
        wait_until((tmp_path / "daemon").exists)
        daemon = Path("/proc", (tmp_path / "daemon").read_text().strip())
        os.killpg(process.pid, stop)
        if stop == signal.SIGKILL:
            wait_until(lambda: not daemon.exists())
        else:
            assert "2 rounds (interrupted)" in process.communicate()[0]
            assert process.returncode == 128 + stop and not daemon.exists()
    assert (tmp_path / "asked").exists()


@preloads
def test_a_second_interrupt_kills_a_program_that_will_not_stop(tmp_path):
    stubborn = '''trap "touch asked" INT; trap "" TERM; echo $$ > new; mv new pid
        while :; do sleep 0.02; done'''
    command = [NUCASLICE, "compare", "--no-steering", "--stop-timeout", 150, *PATTERN,
               *script(stubborn)]
    with subprocess.Popen([str(word) for word in command], cwd=tmp_path) as process:
        wait_until((tmp_path / "pid").exists)
        process.send_signal(signal.SIGINT)
        wait_until((tmp_path / "asked").exists)
        # Those of the first second count as one.
        wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert process.returncode == 128 + signal.SIGINT
    assert not Path("/proc", (tmp_path / "pid").read_text().strip()).exists()
