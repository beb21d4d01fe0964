"""Presumed needs and topology spread under the extender, with a real scheduler."""

import datetime

import pytest

from harness.api import object_path
from harness.command import nodefit
from harness.objects import machine, node_feature, pod, requirement
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE

REQUIREMENTS = "/apis/nodefit.io/v1alpha1/namespaces/default/imagerequirements"
ZONE = "topology.kubernetes.io/zone"


@pytest.fixture
def api(plane):
    """The node "new" has the module x, and room for one Pod of one CPU. "old" has room for many."""
    plane.install_crds()
    plane.api.request("DELETE", REQUIREMENTS)
    plane.api.create_all([machine("old", {ZONE: "a"}), machine("new", {ZONE: "b"}, cpu="1")])
    plane.api.create_all([node_feature("old"), node_feature("new", "x")])
    return plane.api


@pytest.fixture
def start(api, plane, serve, scheduler):
    def with_need(strength, **config):
        api.create(requirement("hints", PLAIN_IMAGE, "x", strength=strength))
        server = serve("--kubeconfig", plane.kubeconfig, **config)
        scheduler(server.url)
        return server

    return with_need


def seconds(stamp):
    return datetime.datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S%z").timestamp()


def bound_at(api, name):
    conditions = api.pod(name)["status"]["conditions"]
    return next(seconds(x["lastTransitionTime"]) for x in conditions if x["type"] == "PodScheduled")


def test_a_pod_waits_for_a_better_node_that_is_full(api, start):
    start("Presumed")
    api.create(pod("first", PLAIN_IMAGE, cpu="1"))
    assert api.bound_node("first") == "new"
    api.create(pod("second", PLAIN_IMAGE, cpu="1"))
    assert "to drop it, delete that object" in api.pending_message("second", "[presumed")

    # It could never have run on "new", so there is nothing to wait for.
    api.create(pod("large", PLAIN_IMAGE, cpu="2"))
    assert api.bound_node("large") == "old"
    api.delete(pod("first"))
    assert api.bound_node("second") == "new"


def test_it_lapses_counted_from_when_the_pod_was_ungated(api, start):
    start("Presumed", infer={"presumeFor": "4s"})
    gated = api.create(pod("gated", PLAIN_IMAGE, cpu="1", schedulingGates=[{"name": "queue"}]))
    api.create(pod("first", PLAIN_IMAGE, cpu="1"))
    assert api.bound_node("first") == "new"
    second = api.create(pod("second", PLAIN_IMAGE, cpu="1"))
    created = seconds(second["metadata"]["creationTimestamp"])
    assert api.bound_node("second") == "old" and bound_at(api, "second") >= created + 4

    ungated = bound_at(api, "second")
    api.patch(object_path(gated), {"spec": {"schedulingGates": None}})
    assert api.bound_node("gated") == "old" and bound_at(api, "gated") >= ungated + 4


def test_a_spread_over_a_zone_that_does_not_fit_is_named(api, plane, start):
    server = start("Required")
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "web"}}
    for name in ("one", "two"):
        item = pod(name, PLAIN_IMAGE, topologySpreadConstraints=[spread])
        item["metadata"]["labels"] = {"app": "web"}
        api.create(item)
        assert name == "two" or api.bound_node(name) == "new"
    (event,) = wait_for("the Event", lambda: api.events("SpreadOverUnfitNodes"))
    assert event["involvedObject"]["name"] == "two"
    assert f"spread over {ZONE}, but no node fits in a." in event["message"]
    assert "Use steering" in event["message"]
    flags = ("--kubeconfig", plane.kubeconfig, "--config", server.config_file)
    assert event["message"] in nodefit("explain", "pod/two", *flags).stdout
