"""Steering when its leader dies or stops, or its writes fail.

A proxy before the real API server refuses or holds back chosen writes.
"""

import contextlib
import itertools
import json
import threading

import pytest

from harness.api_proxy import ApiProxy
from harness.objects import machine, node_feature, pod, timestamp
from harness.process import wait_for
from harness.steering import LEASE, POOL, is_gated, metric

pytest_plugins = ["harness.steering"]


@pytest.fixture
def proxy(cluster, cleanup):
    """Its kubeconfig is that of the chart's account."""
    server = cleanup.enter_context(contextlib.closing(ApiProxy(cluster.plane)))
    user = {"token": cluster.release.token}
    server.kubeconfig = cluster.plane.kubeconfig_for("proxied", user, server.url)
    return server


def wait_to_lead(replica):
    wait_for("the lease", lambda: metric(replica, "nodefit_steering_leader"))


# The need is saved, three nodes are labelled, the need is marked ready, and the Pod is ungated.
WRITES = ["configmaps", "nodes", "nodes", "nodes", "configmaps", "pods"]


@pytest.mark.parametrize("done", range(len(WRITES)))
def test_the_leader_may_die_between_any_two_steps(cluster, proxy, done):
    api = cluster.api
    api.create_all([machine("a-bare", {POOL: "a"}, cpu="512"), node_feature("a-bare")])
    cluster.add_nodes({POOL: "a"}, fit1=["vfio_pci"], fit2=["vfio_pci"])
    leader = cluster.start(proxy.kubeconfig, webhook=False)
    cluster.wait_for_samples("fit2")
    standby = cluster.start()
    written, turns, stopped = [], itertools.count(), threading.Event()

    def intercept(call):
        if call.command == "GET" or "/leases" in call.path or "webhookconf" in call.path:
            return False
        if next(turns) < done:
            written.append(next(each for each in WRITES if each in call.path))
            return False
        stopped.set()
        proxy.closing.wait(60)
        return True

    proxy.intercept = intercept
    api.create(pod("app", cluster.image(f"step-{done}", "vfio_pci")))
    assert stopped.wait(30)
    leader.processes["nodefit"].kill()
    assert written == WRITES[:done] and is_gated(api.pod("app"))
    assert api.bound_node("app") in ("fit1", "fit2")
    wait_to_lead(standby)
    assert [cluster.marks(each) for each in ("a-bare", "fit1", "fit2")] == [
        ["unfit"],
        ["fit"],
        ["fit"],
    ]


@pytest.mark.parametrize("method", ["POST", "PUT"], ids=["taking", "renewing"])
def test_a_replica_that_stops_during_a_write_of_the_lease_releases_it(cluster, proxy, method):
    stored = threading.Event()

    def store_without_answering(call):
        if call.command != method or "/leases" not in call.path or stored.is_set():
            return False
        cluster.api.request(method, call.path, json.loads(call.body))
        stored.set()
        proxy.closing.wait(60)
        return True

    proxy.intercept = store_without_answering
    replica = cluster.start(proxy.kubeconfig, webhook=False, steering={"leaseDuration": "24s"})
    assert stored.wait(30) and cluster.status()["leader"]
    replica.close()
    assert "holderIdentity" not in cluster.api.get(LEASE)["spec"]


def test_the_lease_is_released_although_a_late_renewal_gets_in_between(cluster, proxy):
    delayed = []

    def delay_until_the_next_write(call):
        if call.command != "PUT" or "/leases" not in call.path:
            return False
        delayed.append(json.loads(call.body))
        if len(delayed) == 1:
            proxy.closing.wait(60)
            return True
        if len(delayed) == 2:
            cluster.api.request("PUT", LEASE, delayed[0])
        return False

    proxy.intercept = delay_until_the_next_write
    replica = cluster.start(proxy.kubeconfig, webhook=False, steering={"leaseDuration": "24s"})
    wait_for("a renewal", lambda: delayed)
    replica.close()
    assert "holderIdentity" not in cluster.api.get(LEASE)["spec"]


def test_a_replica_that_stops_leaves_the_lease_of_another_alone(cluster):
    replica = cluster.start(webhook=False, steering={"leaseDuration": "60s"})
    wait_to_lead(replica)
    taken = cluster.api.patch(LEASE, {"spec": {"holderIdentity": "another"}})
    replica.close()
    assert cluster.api.get(LEASE) == taken


def test_status_fails_for_a_holder_that_has_not_renewed(cluster):
    renewed = timestamp(180).replace("Z", ".000000Z")
    spec = {"holderIdentity": "absent", "leaseDurationSeconds": 86400, "renewTime": renewed}
    lease = {"metadata": {"name": "nodefit-steering"}, "spec": spec}
    cluster.api.request("POST", LEASE.rpartition("/")[0], lease)
    assert "Leader:      none" in cluster.command("status", expect=1)


def test_a_pod_that_slipped_past_the_webhook_is_judged(cluster):
    api, image = cluster.api, cluster.image("slipped", "vfio_pci")
    cluster.add_nodes(bare=[])
    replica = cluster.start(webhook=False)
    wait_to_lead(replica)
    api.create(pod("unreachable", image))
    assert "lack kernel.loadedmodule vfio_pci" in cluster.event("BoundToUnfitNode", "unreachable")

    replica.close()
    api.create(pod("down", image))
    api.bound_node("down")
    cluster.start(webhook=False)
    assert "lack kernel.loadedmodule vfio_pci" in cluster.event("BoundToUnfitNode", "down")


def test_an_ordinary_pod_is_ungated_although_no_replica_can_lead(cluster, proxy):
    def refuse_leases(call):
        if "/leases" in call.path:
            call.reply(403, b"{}")
        return "/leases" in call.path

    proxy.intercept = refuse_leases
    cluster.add_nodes(vfio=["vfio_pci"])
    replica = cluster.start(proxy.kubeconfig)
    images = {"ordinary": cluster.image("leaderless"), "needy": cluster.image("new", "vfio_pci")}
    assert all(is_gated(cluster.api.create(pod(name, image))) for name, image in images.items())
    assert cluster.api.bound_node("ordinary") and is_gated(cluster.api.pod("needy"))
    assert metric(replica, "nodefit_steering_longest_wait_seconds") > 2
    assert "Leader:      none" in cluster.command("status", expect=1)
    proxy.intercept = lambda call: False
    assert cluster.api.bound_node("needy") == "vfio"


def test_a_follower_whose_look_up_failed_leaves_the_pod_to_the_leader(cluster, proxy):
    def refuse_nodes(call):
        if call.command == "PATCH" and "/nodes/" in call.path:
            call.reply(500, b"{}")
            return True
        return False

    api = cluster.api
    cluster.add_nodes({POOL: "a"}, bare=[], vfio=["vfio_pci"])
    wait_to_lead(cluster.start(proxy.kubeconfig))
    proxy.intercept = refuse_nodes
    api.create(pod("app", cluster.image("disputed", "vfio_pci")))
    wait_for("the need", lambda: cluster.status()["needs"])
    cluster.scripted.fail("/disputed/", 503)
    follower = cluster.start(webhook=False)
    api.pending_message("app", "still labelling the nodes")
    assert is_gated(api.pod("app"))
    assert metric(follower, "nodefit_lookups_total", result="unavailable") > 0
    proxy.intercept = lambda call: False
    assert api.bound_node("app", timeout=60) == "vfio"


def test_a_node_that_refuses_its_label_keeps_no_pod_gated(cluster, proxy):
    def refuse_node(call):
        if call.path == "/api/v1/nodes/stubborn":
            call.reply(403, b"{}")
        return call.path == "/api/v1/nodes/stubborn"

    proxy.intercept = refuse_node
    cluster.add_nodes(stubborn=["vfio_pci"], vfio=["vfio_pci"])
    cluster.start(proxy.kubeconfig)
    cluster.api.create(pod("app", cluster.image("stubborn", "vfio_pci")))
    assert cluster.api.bound_node("app") == "vfio"
    proxy.intercept = lambda call: False
    wait_for("the label", lambda: cluster.marks("stubborn") == ["fit"])
