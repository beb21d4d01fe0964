"""Under load no Pod is misplaced, no ordinary Pod waits for others, and no Event is lost."""

import contextlib
import itertools
import time

import pytest

from harness.api_proxy import ApiProxy
from harness.lookups import BRIEF_TRUST, RDMA, VFIO, outlast_trust
from harness.objects import module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE

FLEET = {"bare-0": [], "bare-1": [], "rdma": ["ib_core"], "vfio": ["vfio_pci"]}
PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture
def api(plane):
    for name, modules in FLEET.items():
        roomy = node(name)
        roomy["status"]["allocatable"]["pods"] = "2000"
        plane.api.create_all([roomy, node_feature(name, *modules)])
    return plane.api


@pytest.fixture
def scripted(cleanup):
    """A mock, because no real registry can be told how slowly to answer."""
    return cleanup.enter_context(contextlib.closing(ScriptedRegistry()))


def woken(api):
    pods = api.get(PODS)["items"]
    return {each["metadata"]["name"] for each in pods if each["metadata"].get("annotations")}


def test_1000_new_images_misplace_no_pod_and_hold_up_no_other_namespace(
    plane, api, scripted, serve, scheduler
):
    # At this pace the burst would take a quarter of an hour.
    scripted.delay(2, "/app-")
    api.create_all(pod(f"burst-{i}", scripted.push(f"app-{i}:1", VFIO)) for i in range(1000))
    server = serve("--kubeconfig", plane.kubeconfig, registries=[scripted.settings])
    scheduler(server.url)
    server.wait_until("the burst", lambda: server.metric("nodefit_image_cache_entries") == 1000)
    plane.create_namespace("other")
    api.create(pod("late", scripted.push("late:1", RDMA), namespace="other"))
    assert api.bound_node("late", "other", timeout=120) == "rdma"
    assert server.metric("nodefit_lookups_total", result="spec") < 900, "it waited for the burst"
    scripted.scripts.clear()

    unbound = f"{PODS}?fieldSelector=spec.nodeName=&limit=1"
    wait_for("all Pods", lambda: time.sleep(1) or not api.get(unbound)["items"], 400)
    assert {each["spec"]["nodeName"] for each in api.get(PODS)["items"]} == {"vfio"}
    assert server.metric("nodefit_unchecked_images_total") == 0


def test_a_pod_is_placed_by_its_tags_new_spec_and_a_broken_one_draws_an_event(
    plane, api, registry, serve, scheduler
):
    flags = ("--kubeconfig", plane.kubeconfig)
    server = serve(*flags, registries=[registry.settings], lookups=BRIEF_TRUST)
    scheduler(server.url)
    api.create(pod("first", registry.push("moving:1", VFIO)))
    assert api.bound_node("first") == "vfio"
    outlast_trust(server, registry.push("last:1", VFIO))
    image = registry.push("moving:1", RDMA)
    registry.attach(image, "version: v9")
    api.create(pod("second", image))
    assert api.bound_node("second") == "rdma"
    (event,) = wait_for("the Event", lambda: api.events("ImageLookupFailed"))
    assert "the newest valid spec stays in force" in event["message"] and "v9" in event["message"]


def test_a_pod_that_waits_for_its_tag_evicts_nothing_while_a_fitting_node_is_free(
    plane, scripted, serve, scheduler
):
    api = plane.api
    for name in ("free", "full"):
        api.create_all([node(name, cpu="2"), node_feature(name, "vfio_pci")])
    plane.add_priority_class("urgent", 100)
    flags = ("--kubeconfig", plane.kubeconfig)
    server = serve(*flags, registries=[scripted.settings], lookups=BRIEF_TRUST)
    image = scripted.push("app:1", VFIO)
    api.create(pod("resident", PLAIN_IMAGE, cpu="2", nodeName="full"))
    scheduler(server.url)
    api.create(pod("first", image))
    assert api.bound_node("first") == "free"
    outlast_trust(server, scripted.push("last:1", VFIO))
    scripted.delay(0.5)
    api.create(pod("urgent", image, cpu="1", priorityClassName="urgent"))
    assert api.bound_node("urgent") == "free"
    assert "deletionTimestamp" not in api.pod("resident")["metadata"]
    assert server.metric("nodefit_requests_total", verb="preempt") >= 1


def test_a_reload_wakes_only_changed_pods_and_a_look_up_goes_ahead_of_them(
    plane, api, scripted, serve, tmp_path
):
    """The test makes the scheduler's calls itself, so that each Pod is tried exactly once."""

    def config(**modules):
        for name, module in modules.items():
            (tmp_path / f"{module}.yaml").write_text(module_spec(module))
        rules = [{"match": f"plain.test/{k}", "specFile": f"{v}.yaml"} for k, v in modules.items()]
        return {"images": rules, "registries": [scripted.settings], "waking": {"perSecond": 2}}

    def reject(name, image):
        reply = server.call("filter", {"Pod": api.create(pod(name, image)), "NodeNames": [*FLEET]})
        assert reply["NodeNames"] == []

    server = serve("--kubeconfig", plane.kubeconfig, **config(one="a", many="b", same="c"))
    reject("one", "plain.test/one")
    for kind, i in itertools.product(("many", "same"), range(60)):
        reject(f"{kind}-{i}", f"plain.test/{kind}")

    server.reconfigure(**config(one="other", many="b", same="c"))
    wait_for("the Pod whose reason changed", lambda: "one" in woken(api))
    time.sleep(1.5)
    assert woken(api) == {"one"}

    release = scripted.hold("")
    reject("ordinary", scripted.push("ordinary:1"))
    server.reconfigure(**config(one="other", many="vfio_pci", same="c"))
    wait_for("the reload's wakes", lambda: len(woken(api)) > 2)
    release.set()
    wait_for("the look-up's wake", lambda: "ordinary" in woken(api), 60)
    kinds = [name.split("-")[0] for name in woken(api)]
    assert kinds.count("many") < 40 and "same" not in kinds


def test_no_drift_event_is_lost(plane, api, serve, tmp_path, cleanup):
    count = 1200
    (tmp_path / "vfio.yaml").write_text(VFIO)
    api.create_all(pod(f"app-{i}", "plain.test/dpdk", nodeName="vfio") for i in range(count))
    faults = iter([503] * 50 + [403] * 3)

    def fail_some_events(call):
        status = next(faults, None) if call.path.endswith("/events") else None
        if status:
            call.reply(status)
        return bool(status)

    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(plane)))
    proxy.intercept = fail_some_events
    rules = [{"match": "plain.test/dpdk", "specFile": "vfio.yaml"}]
    server = serve("--kubeconfig", proxy.kubeconfig, images=rules)
    time.sleep(1)
    api.replace(node_feature("vfio"))

    def events(result):
        return server.metric("nodefit_events_total", result=result)

    server.wait_until("the Events", lambda: events("posted") + events("failed") == count, 240)
    assert len(api.events("NodeNoLongerFits")) == count - 3
    assert (events("retried"), events("failed"), events("dropped")) == (50, 3, 0)
    assert server.metric("nodefit_drifted_pods_total") == count
