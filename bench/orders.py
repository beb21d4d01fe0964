"""Records in which order a real kube-scheduler offers the nodes to an extender."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from harness.control_plane import ControlPlane
from harness.loopback import Call, LoopbackServer
from harness.objects import Object, machine, pod
from harness.serve import PLAIN_IMAGE

CALLS = 16
# The names of each filter call.
Calls = list[list[str]]


@dataclass
class Orders:
    of_all: Calls
    sampled: Calls  # Under the default percentageOfNodesToScore.


def node_in_a_zone(number: int, name: str) -> Object:
    """One in a hundred is cordoned, and so left out of every call."""
    item = machine(name, {"topology.kubernetes.io/zone": f"eu-west-1{'abc'[number % 3]}"})
    return {**item, "spec": {"unschedulable": number % 101 == 0}}


def record(folder: Path, names: list[str]) -> Orders:
    calls: Calls = []

    def pass_all(call: Call) -> None:
        calls.append(json.loads(call.body)["NodeNames"])
        call.reply(200, json.dumps({"NodeNames": calls[-1]}).encode())

    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(contextlib.closing(ControlPlane(folder)))
        extender = stack.enter_context(contextlib.closing(LoopbackServer(pass_all, None)))
        plane.api.create_all(node_in_a_zone(*each) for each in enumerate(names))
        for percent in (100, 0):
            scheduler = plane.start_scheduler(
                folder, extender.url, {"prioritizeVerb": ""}, percentageOfNodesToScore=percent
            )
            stack.callback(scheduler.kill)
            for number in range(CALLS):
                plane.api.create(pod(f"p{percent}-{number}", PLAIN_IMAGE))
                plane.api.bound_node(f"p{percent}-{number}", timeout=120)
            scheduler.kill()
    assert len(calls) == 2 * CALLS, "each Pod must take one call"
    return Orders(calls[:CALLS], calls[CALLS:])
