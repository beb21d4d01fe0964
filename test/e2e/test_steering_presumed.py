"""Presumed needs under steering, with an unmodified kube-scheduler."""

import pytest

from harness.affinity import required_terms
from harness.objects import machine, node_feature, pod, requirement
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE
from harness.steering import FIT, configure

pytest_plugins = ["harness.steering"]


@pytest.fixture
def api(cluster):
    """The node "new" has the module x, and room for one Pod of one CPU. "old" has room for many."""
    cluster.api.create_all([machine("old"), machine("new", cpu="1")])
    cluster.api.create_all([node_feature("old"), node_feature("new", "x")])
    cluster.api.request("DELETE", "/apis/nodefit.io/v1alpha1/clusterimagerequirements")
    hints = requirement("hints", PLAIN_IMAGE, "x", namespace=None, strength="Presumed")
    cluster.api.create(hints)
    return cluster.api


def label_of(cluster, name, namespace="default"):
    (term,) = required_terms(cluster.ungated(name, namespace))
    (key,) = (each["key"] for each in term["matchExpressions"] if each["key"].startswith(FIT))
    return key


def test_it_lapses_for_one_namespace_and_its_label_is_not_used_again(cluster, api):
    cluster.plane.create_namespace("lab")
    replica = cluster.start()
    api.create(pod("other", PLAIN_IMAGE, namespace="lab", cpu="1"))
    assert api.bound_node("other", "lab") == "new"
    api.create(pod("waits", PLAIN_IMAGE, cpu="1"))
    assert "[presumed" in cluster.event("WaitingForBetterNode", "waits")
    first, others = label_of(cluster, "waits"), label_of(cluster, "other", "lab")
    assert first != others and "nodeName" not in api.pod("waits")["spec"]

    configure(replica, infer={"presumeFor": "2s"})
    assert api.bound_node("waits") == "old"
    old, new = (cluster.node(name)["metadata"]["labels"] for name in ("old", "new"))
    assert old[first] == "lapsed" and others not in old and {first, others} <= set(new)

    api.create(pod("later", PLAIN_IMAGE, cpu="1"))
    assert label_of(cluster, "later") not in (first, others)


def test_it_gives_way_at_once_where_no_usable_node_meets_it(cluster, api):
    cluster.start()
    assert "affinity" not in api.create(pod("large", PLAIN_IMAGE, cpu="2"))["spec"]
    assert api.bound_node("large") == "old"

    api.create(pod("first", PLAIN_IMAGE, cpu="1"))
    assert api.bound_node("first") == "new"
    api.create(pod("second", PLAIN_IMAGE, cpu="1"))
    cluster.event("WaitingForBetterNode", "second")
    api.patch("/api/v1/nodes/new", {"spec": {"unschedulable": True}})
    assert api.bound_node("second") == "old"


def test_a_need_that_every_node_meets_takes_no_label(cluster, api):
    api.replace(node_feature("old", "x"))
    cluster.start()
    assert not {"affinity", "schedulingGates"} & set(api.create(pod("p", PLAIN_IMAGE))["spec"])


def test_a_pod_whose_only_fitting_node_is_tainted_is_told(cluster, api):
    api.patch("/api/v1/nodes/new", {"spec": {"taints": [{"key": "hpc", "effect": "NoSchedule"}]}})
    cluster.start()
    api.create(pod("p", cluster.image("needy", "x")))
    message = wait_for("the condition", lambda: cluster.condition("p"))["message"]
    assert "1 node(s) fit but are ruled out by the taint hpc:NoSchedule" in message
    assert "1 node(s) lack kernel.loadedmodule x" in message
