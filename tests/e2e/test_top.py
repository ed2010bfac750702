# SPDX-License-Identifier: BSD-3-Clause
"""`nucaslice top` tells the truth about pools that it shows, and about those that it cannot."""
import json
import sys
from contextlib import contextmanager

import pytest

from apps import Program
from sessions import link_statically, sessions
from support import NUCASLICE, preloads, run

RUN = [NUCASLICE, "run"]
# Answers as a program with one pool would, from the replies in its argument.
TELEMETRY = """
import json, os, socket, sys
folder = os.environ["RUNTIME_DIRECTORY"] + "/dpdk/rte"
os.makedirs(folder)
server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
server.bind(folder + "/dpdk_telemetry.v2")
server.listen()
print("waiting", flush=True)
while client := server.accept()[0]:
    client.send(b'{"max_output_len": 16384}')
    while request := client.recv(1024).decode():
        client.send(json.dumps({request: json.loads(sys.argv[1]).get(request)}).encode())
"""


@contextmanager
def started(*command, ready="waiting"):
    with Program() as program:
        program.start(*command)
        program.wait_for(lambda: ready in program.log())
        yield program


def top(program, *options):
    result = run(NUCASLICE, "top", "--interval=0.05", *options, env=program.run_folder, status=None)
    return " ".join((result.stdout + result.stderr).split())


def survey(program, *options):
    document = json.loads(run(NUCASLICE, "top", "--interval=0.05", "--json", *options,
                              env=program.run_folder, status=None).stdout)
    return {pool["name"]: pool for pool in document["pools"]}, " ".join(document["notes"])


@preloads
def test_every_one_of_many_pools_is_shown_or_owned_up_to():
    with started(*RUN, "--all-pools", *sessions("many", "wait")) as program:
        assert set(survey(program)[0]) == {f"many{i}" for i in range(600)}
    with started(*sessions("many", "wait")) as program:
        assert "has at least 512 pools on other drivers" in survey(program)[1]


@preloads
def test_names_in_any_script_come_through():
    with started(*RUN, "--track", *sessions("odd", "leak", "wait")) as program:
        pools, notes = survey(program, "--leaks")
        assert set(pools) == {'café, "50%"', "%80%9F%A5%C0%E1%FF"} and notes == ""
        pool = pools['café, "50%"']
        assert pool["program"] == "рабочий%D0" and "рабочий" in pool["held"][0]["thread"]
        assert list(survey(program, "--pool=café*")[0]) == ['café, "50%"']


@preloads
def test_odd_names_of_stock_pools_hide_nothing():
    with started(*RUN, *sessions("odd", "packets", "wait")) as program:
        pools, notes = survey(program)
        assert list(pools) == ["packets"] and "has 2 pools on other drivers" in notes


@preloads
@pytest.mark.parametrize("launcher, step, words", [
    ([], "sessions", "not shown: sessions. It was not started by `nucaslice run`"),
    (RUN, "sessions", "not shown: sessions. Pools from rte_mempool_create()"),
    ([*RUN, "--track"], "own", "not shown: own. The program gave them a driver"),
    ([*RUN, "env", "-u", "LD_PRELOAD"], "packets", "a wrapper drops LD_PRELOAD"),
], ids=range(4))
def test_a_pool_out_of_reach_is_named_with_the_reason(launcher, step, words):
    with started(*launcher, *sessions(step, "wait")) as program:
        assert words in top(program)


def test_a_dpdk_that_is_not_exported_is_given_as_the_reason(tmp_path):
    with started(*sessions("sessions", "wait", program=link_statically(tmp_path / "p"))) as program:
        assert "sessions. It has DPDK linked in and does not export it" in top(program)


@preloads
def test_an_exhausted_pool_is_not_called_idle():
    command = sessions("sessions", "exhaust")
    with started(*RUN, "--all-pools", *command, ready="exhausted") as program:
        text = program.wait_for(lambda: "EXHAUSTED" in (text := top(program)) and text)
        assert "idle" not in text


@pytest.mark.parametrize("with_home", [83, 65000])
def test_few_homes_and_full_rings_are_told(with_home):
    replies = {
        "/nucaslice/list": ["p"],
        "/nucaslice/pool,p": {"name": "p", "size": 65535, "steering": 1, "home_rate_ppm": 998000,
                              "track": "sampled", "objects_per_home": [with_home - 3, 3]},
        "/nucaslice/held,p": {"tracked": 1024, "rings": ["to%2Ctx"], "ring_counts": [511],
                              "circulating": 7}}
    with started(sys.executable, "-IS", "-c", TELEMETRY, json.dumps(replies)) as program:
        text = top(program, "--leaks")
        assert ("only 83 of 65535 objects have a home" in text) == (with_home == 83)
        # Rings are searched for all objects, and not only for those that are tracked.
        assert "511 are in ring to,tx among the 1024 objects that are tracked:" in text
        assert "7 are still being written to" in text
