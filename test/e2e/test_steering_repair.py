"""Repair under steering, with a stock scheduler. The kubelets are stand-ins."""

import contextlib

from harness.crashes import Kubelets, lure, needing, start_controllers, workload
from harness.examiner import add_fleet
from harness.process import wait_for

pytest_plugins = ["harness.steering"]

CRASHED = "CrashedOnUnfitNode"


def test_under_steering_the_replacement_follows_the_lesson(cluster, tmp_path, cleanup):
    plane = cluster.plane
    plane.create_namespace("steered")
    add_fleet(plane)
    cluster.start()
    cleanup.callback(start_controllers(plane, tmp_path).kill)
    kubelets = cleanup.enter_context(contextlib.closing(Kubelets(plane)))
    kubelets.behaviours["steered"] = needing("new")
    plane.api.create(workload("steered", cluster.image("app"), affinity=lure("old")))
    kubelets.wait_for_nodes("steered", "new")
    assert kubelets.nodes("steered", gone=True) == ["old"]
    (need,) = cluster.status()["needs"]
    assert (need["strength"], need["description"]) == ("presumed", "a CPU with more features")


def test_no_pod_is_evicted_whose_replacement_the_webhook_would_not_see(cluster, tmp_path, cleanup):
    terms = [{"key": "steer", "operator": "In", "values": ["yes", "please"]}]
    terms.append({"key": "opt-out", "operator": "DoesNotExist"})
    webhook = {"timeoutSeconds": 30, "namespaceSelector": {"matchExpressions": terms}}
    cluster.release.upgrade(webhook=webhook)
    plane = cluster.plane
    plane.create_namespace("left-out")
    plane.api.patch("/api/v1/namespaces/default", {"metadata": {"labels": {"steer": "yes"}}})
    add_fleet(plane)
    cluster.start()
    cleanup.callback(start_controllers(plane, tmp_path).kill)
    kubelets = cleanup.enter_context(contextlib.closing(Kubelets(plane)))
    for namespace in ("left-out", "default"):
        kubelets.behaviours[namespace] = needing("new")
        plane.api.create(workload(namespace, cluster.image("app"), affinity=lure("old")))
    kubelets.wait_for_nodes("default", "new")
    wait_for("the Event", lambda: "nor steering" in str(plane.api.events(CRASHED, "left-out")))
    assert kubelets.nodes("left-out") == ["old"]
