"""Repair under a flood of crashes, and in a race. The kubelets are stand-ins."""

import contextlib
import functools
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api_proxy import ApiProxy
from harness.crashes import Kubelets, needing, start_controllers, workload
from harness.examiner import add_fleet
from harness.objects import pod
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry

STATE = "/api/v1/namespaces/default/configmaps"


@pytest.fixture
def kubelets(plane, tmp_path, cleanup):
    plane.api.request("DELETE", STATE)
    add_fleet(plane)
    cleanup.callback(plane.api.request, "DELETE", "/apis/apps/v1/namespaces/default/replicasets")
    cleanup.callback(start_controllers(plane, tmp_path).kill)
    return cleanup.enter_context(contextlib.closing(Kubelets(plane)))


@pytest.fixture
def scripted(cleanup):
    return cleanup.enter_context(contextlib.closing(ScriptedRegistry()))


def crashing_workload(api, kubelets, image, name):
    """A ReplicaSet, and the Pod of it that crashes on the old node."""
    owner = workload("default", image, kind="ReplicaSet", name=name)
    item = pod(name, image, nodeName="old")
    item["metadata"]["labels"] = {"app": name}
    kubelets.report(api.create(item), needing("new"))
    return api.create(owner)


def test_a_pod_that_is_replaced_before_the_call_is_not_evicted(
    plane, kubelets, scripted, serve, cleanup
):
    api, image = plane.api, scripted.push("app:1")
    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(plane)))
    replaced = []

    def replace_first(call):
        if call.path.endswith("/pods/app/eviction") and not replaced:
            api.delete(pod("app"))
            replaced.append(api.create(pod("app", image, nodeName="old")))
        return False

    proxy.intercept = replace_first
    server = serve("--kubeconfig", proxy.kubeconfig, registries=[scripted.settings])
    crashing_workload(api, kubelets, image, "app")
    server.wait_until("the call", lambda: server.metric("nodefit_evictions_total"))
    assert server.metric("nodefit_evictions_total", result="conflict") == 1
    assert api.pod("app")["metadata"]["uid"] == replaced[0]["metadata"]["uid"]
    assert api.events("EvictedFromUnfitNode") == []


def test_the_limit_holds_when_a_thousand_workloads_crash_and_a_replica_is_killed(
    plane, kubelets, scripted, serve
):
    api, image, limit = plane.api, scripted.push("app:1"), 60
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: crashing_workload(api, kubelets, image, f"w{i}"), range(1000)))

    def crashing():
        return api.get("/api/v1/pods?fieldSelector=spec.nodeName=old")["items"]

    wait_for("the adoptions", lambda: all("ownerReferences" in x["metadata"] for x in crashing()))
    config = {"registries": [scripted.settings], "repair": {"perMinute": limit}}
    start = time.monotonic()
    first, second = (serve("--kubeconfig", plane.kubeconfig, **config) for _ in range(2))
    first.wait_until("some evictions", lambda: first.metric("nodefit_evictions_total") >= 5)
    first.kill()
    first.start()
    for replica in (second, first.wait_ready()):
        gauge = functools.partial(replica.metric, "nodefit_crashing_pods", outcome="rate_limit")
        replica.wait_until("the limit", lambda: gauge() >= 1000 - limit)
    evicted = 1000 - len(crashing())
    # The killed replica may have entered an eviction that it did not live to make.
    assert limit - 2 <= evicted <= limit * (1 + (time.monotonic() - start) // 60)
    ledger = json.loads(api.get(f"{STATE}/nodefit-evictions")["data"]["evictions"])
    assert len(ledger) >= evicted
