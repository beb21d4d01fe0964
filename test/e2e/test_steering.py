"""Steering with an unmodified kube-scheduler that has no extender, under the chart's account."""

import base64
import contextlib
import json
import re
import time

import pytest

from harness.affinity import expression, preferred_terms, required_terms, requiring
from harness.api import ApiError, object_path
from harness.chart import Release
from harness.crashes import lure
from harness.loopback import LoopbackServer
from harness.objects import gpu_node, gpu_pod, machine, module_spec, node_feature, pod, requirement
from harness.process import Process, wait_for
from harness.serve import PLAIN_IMAGE
from harness.steering import FIT, GATE, POOL, configure, is_gated, metric
from harness.tools import tool

pytest_plugins = ["harness.steering"]


@pytest.fixture
def api(cluster):
    """Has the nodes "bare", which is the roomiest, "rdma", and "vfio"."""
    cluster.api.create_all([machine("bare", cpu="512"), node_feature("bare")])
    cluster.add_nodes(rdma=["ib_core"], vfio=["vfio_pci"])
    return cluster.api


def test_a_pod_is_gated_for_a_new_image_and_steered_at_once_for_a_known_one(cluster, api):
    replica = cluster.start()
    tagged = cluster.registry.push("dpdk:1", module_spec("vfio_pci"))
    image = f"{tagged}@{cluster.registry.crane('digest', tagged)}"
    assert is_gated(api.create(pod("cold", image)))
    assert api.bound_node("cold") == "vfio"
    assert [cluster.marks(each) for each in ("bare", "rdma", "vfio")] == [[], [], ["fit"]]

    warm = api.create(pod("warm", image))
    assert not is_gated(warm) and warm["spec"]["affinity"] == api.pod("cold")["spec"]["affinity"]
    assert api.bound_node("warm") == "vfio"
    assert metric(replica, "nodefit_steering_writes_total", result="failed") == 0

    status = cluster.status()
    (need,) = status["needs"]
    assert (need["phase"], need["fitNodes"], need["users"], need["image"]) == ("ready", 1, 2, image)
    assert FIT + need["hash"] in cluster.node("vfio")["metadata"]["labels"]
    assert re.search(rf"{need['hash']} +ready +1 +0 +2", cluster.command("status"))


def test_a_pod_that_can_run_anywhere_is_left_untouched(cluster, api):
    cluster.start()
    image = cluster.image("ordinary")
    api.create(pod("first", image))
    assert api.bound_node("first") and "affinity" not in api.pod("first")["spec"]
    second = api.create(pod("second", image))
    assert not {"affinity", "schedulingGates"} & set(second["spec"])
    assert "annotations" not in second["metadata"]

    api.create(machine("arm", platform="linux/arm64", cpu="4096"))
    wait_for("the platform to count", lambda: required_terms(cluster.dry_run(pod("p", image))))
    api.create(pod("third", image))
    assert api.bound_node("third") != "arm"
    assert cluster.status()["needs"] == []


def test_audit_mode_and_exemptions_change_no_pod(cluster, api):
    cluster.plane.create_namespace("trial")
    replica = cluster.start(rollout={"namespaceModes": {"trial": "Audit"}})
    image = cluster.image("audited", "absent")

    def is_changed(**settings):
        stored = cluster.dry_run(pod("p", image, **settings))
        return bool({"affinity", "schedulingGates"} & set(stored["spec"]))

    assert is_changed()
    assert not is_changed(namespace="trial") and not is_changed(namespace="kube-system")
    assert not is_changed(priorityClassName="system-node-critical")
    assert "schedulingGates" not in cluster.dry_run(pod("p", PLAIN_IMAGE, nodeName="bare"))["spec"]
    pinned = pod("p", PLAIN_IMAGE, nodeName="bare", schedulingGates=[GATE])
    assert not is_gated(cluster.dry_run(pinned))
    configure(replica, mode="Audit")
    wait_for("Audit mode", lambda: not is_changed())


def test_a_pods_own_terms_gates_and_preferences_keep_their_meaning(cluster, api):
    cluster.add_nodes({"zone": "1", POOL: "a"}, east=["vfio_pci"])
    cluster.add_nodes({"zone": "2"}, west=[])
    cluster.start()
    cluster.wait_for_samples("east")
    affinity = requiring(*({"matchExpressions": [expression("zone", "In", z)]} for z in "12"), {})
    liking = {"weight": 7, "preference": {"matchExpressions": [expression("zone", "Exists")]}}
    affinity["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = [liking]
    image, queue = cluster.image("zoned", "vfio_pci"), [{"name": "example.test/queue"}]
    api.create(pod("cold", image, affinity=affinity, schedulingGates=queue))
    cold = cluster.ungated("cold")
    assert cold["spec"]["schedulingGates"] == queue and preferred_terms(cold) == [liking]
    assert len(required_terms(cold)) == 5 and required_terms(cold)[-1] == {}
    api.patch(object_path(cold), {"spec": {"schedulingGates": None}})
    api.create(pod("warm", image, affinity=affinity))
    assert api.bound_node("cold") == api.bound_node("warm") == "east"

    # As when a backup is restored, or `kubectl debug` copies a Pod.
    copy = pod("copy", image, affinity=cold["spec"]["affinity"])
    copy["metadata"]["annotations"] = cold["metadata"]["annotations"]
    api.create(copy)
    assert required_terms(cluster.ungated("copy")) == required_terms(cold)


def test_weights_become_preferences(cluster, api):
    cluster.start()
    image = cluster.image("weighted", vfio_pci=30, ib_core=100)
    api.create_all(pod(f"p{i}", image) for i in range(3))
    assert {api.bound_node(f"p{i}") for i in range(3)} == {"rdma"}
    assert [each["weight"] for each in preferred_terms(api.pod("p0"))] == [30, 100]


def test_a_pods_own_preference_outranks_a_specs_weights(cluster, api):
    api.patch("/api/v1/nodes/vfio", {"metadata": {"labels": {"name": "vfio"}}})
    cluster.start()
    image = cluster.image("outranked", vfio_pci=10, ib_core=100)
    liking = lure("vfio")
    preferred_terms({"spec": {"affinity": liking}})[0]["weight"] = 20
    api.create_all(pod(f"p{i}", image, affinity=liking) for i in range(5))
    assert {api.bound_node(f"p{i}") for i in range(5)} == {"vfio"}


def test_a_pod_that_kueue_has_pinned_is_told_so(cluster, api):
    api.patch("/api/v1/nodes/bare", {"metadata": {"labels": {"kubernetes.io/hostname": "bare"}}})
    cluster.start()
    asks = {"kueue.x-k8s.io/podset-required-topology": "rack"}
    pinned = {"kubernetes.io/hostname": "bare"}
    api.create(pod("p", cluster.image("job", "vfio_pci"), annotations=asks, nodeSelector=pinned))
    assert "Kueue's topology-aware scheduling" in cluster.event("NoFittingNode", "p")


def test_inferred_needs_are_steered_by_too(cluster):
    api, scripted = cluster.api, cluster.scripted
    for name, cuda in {"old": "11.8", "lesser": "12.2", "new": "12.4"}.items():
        item = gpu_node(name, cuda)
        item["metadata"]["labels"] |= machine(name)["metadata"]["labels"]
        api.create(item)
    cluster.start()
    config = {"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=12.4"]}}
    api.create(gpu_pod("llm", scripted.tag("llm:3", scripted.manifest("llm", config=config))))
    assert api.bound_node("llm") == "new"
    marks = [cluster.marks(each) for each in ("old", "lesser", "new")]
    assert marks == [["unfit"], ["fit"], ["fit"] * 2]
    # A node of which nothing is known meets such a need, so any autoscaler may add one.
    (term,) = required_terms(api.pod("llm"))
    assert term["matchExpressions"][-1]["operator"] == "DoesNotExist"

    for name in ("old", "lesser"):
        api.delete(machine(name))
    again = gpu_pod("again", api.pod("llm")["spec"]["containers"][0]["image"])
    wait_for("an untouched Pod", lambda: "affinity" not in cluster.dry_run(again)["spec"])


def test_a_sidecar_that_a_later_webhook_adds_counts(cluster, api, cleanup):
    cluster.start()
    app, sidecar = cluster.image("app", "vfio_pci", "ib_core"), cluster.image("mesh", "ib_core")

    def inject(call):
        container = {"name": "sidecar", "image": sidecar}
        patch = json.dumps([{"op": "add", "path": "/spec/containers/-", "value": container}])
        review = json.loads(call.body)
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        review["response"] = {**response, "patch": base64.b64encode(patch.encode()).decode()}
        call.reply(200, json.dumps(review).encode(), {"Content-Type": "application/json"})

    plane = cluster.plane
    injector = cleanup.enter_context(
        contextlib.closing(LoopbackServer(inject, (plane.cert, plane.key)))
    )
    ours = api.get(Release.MUTATING_WEBHOOK)
    authority = base64.b64encode(plane.authority.cert.read_bytes()).decode()
    entry = ours["webhooks"][0] | {"reinvocationPolicy": "Never"}
    entry["clientConfig"] = {"url": injector.url, "caBundle": authority}
    later = {**ours, "metadata": {"name": "zz-injector"}, "webhooks": [entry]}
    api.create(pod("plain", app))
    api.bound_node("plain")
    api.create(later)
    cleanup.callback(api.delete, later)
    wait_for(
        "the injector", lambda: cluster.dry_run(pod("p", PLAIN_IMAGE))["spec"]["containers"][1:]
    )
    own = requiring({"matchExpressions": [expression("absent", "DoesNotExist")]})
    for name in ("cold", "warm"):
        api.create(pod(name, app, affinity=own))
        assert api.bound_node(name) == "rdma"
        (term,) = required_terms(api.pod(name))
        assert [each["key"].startswith(FIT) for each in term["matchExpressions"]].count(True) == 2

    # Without the second call, nodefit is as blind as it is to a change late in the second pass.
    def set_reinvocation(policy):
        change = {"op": "replace", "path": "/webhooks/0/reinvocationPolicy", "value": policy}
        api.request("PATCH", Release.MUTATING_WEBHOOK, [change], "application/json-patch+json")

    def refusal():
        try:
            cluster.dry_run(pod("p", PLAIN_IMAGE))
        except ApiError as error:
            return str(error)

    set_reinvocation("Never")
    cleanup.callback(set_reinvocation, "IfNeeded")
    assert f"{sidecar} needs a compatibility spec" in wait_for("a refusal", refusal)


def test_a_pending_pod_says_why_and_is_bound_once_a_node_fits(cluster, api):
    cluster.start()
    image = cluster.image("gpu", "nvidia")
    api.create(pod("waits", image))
    reason = f"0/3 nodes fit: 3 node(s) lack kernel.loadedmodule nvidia, needed by {image}."
    assert api.pending_message("waits", "nodes fit") == reason
    assert cluster.event("NoFittingNode", "waits") == reason

    api.create(machine("joined"))
    assert "1 node(s) have not published" in api.pending_message("waits", "0/4 nodes fit")
    assert cluster.marks("joined") == []
    api.replace(node_feature("rdma", "nvidia"))
    assert api.bound_node("waits") == "rdma"
    wait_for("the condition to go", lambda: cluster.condition("waits") is None)


def test_a_pod_whose_requirement_has_changed_says_that_it_keeps_the_old_one(cluster, api, cleanup):
    mistyped = api.create(requirement("app", PLAIN_IMAGE, "vfio_cpi"))
    cleanup.callback(api.delete, mistyped)
    cluster.start()
    api.create(pod("old", PLAIN_IMAGE))
    api.pending_message("old", "(ImageRequirement default/app)")
    api.replace(requirement("app", PLAIN_IMAGE, "vfio_pci"))
    assert "vfio_cpi" in api.pending_message("old", "a new Pod would need something else")
    api.create(pod("new", PLAIN_IMAGE))
    assert api.bound_node("new") == "vfio"


def test_a_label_comes_off_only_for_a_known_mismatch(cluster, api):
    cluster.start()
    api.create(pod("runs", cluster.image("either", "vfio_pci", "ib_core")))
    api.bound_node("runs")
    # Its NodeFeature now describes another kernel, as after a reboot.
    api.patch("/api/v1/nodes/vfio/status", {"status": {"nodeInfo": {"kernelVersion": "7.0"}}})
    api.replace(node_feature("rdma"))
    wait_for("the label to go", lambda: cluster.marks("rdma") == [])
    assert cluster.marks("vfio") == ["fit"]


def test_a_failed_look_up_holds_only_what_the_config_says(cluster, api):
    replica = cluster.start()
    host = cluster.scripted.host
    images = {"allowed": f"{host}/absent:1", "held": f"{host}/held/late:1"}
    images["vetted"] = cluster.image("vetted/bare")
    api.create_all(pod(name, image) for name, image in images.items())
    assert api.bound_node("allowed")
    assert "the image is not checked" in cluster.event("ImageLookupFailed", "allowed")
    # Some registries answer 404 for a private image, which the webhook leaves to the gatekeeper.
    assert is_gated(api.create(pod("again", images["allowed"])))
    assert api.bound_node("again")
    assert metric(replica, "nodefit_unchecked_images_total", cause="not_found") == 2
    api.pending_message("held", f"nodefit cannot look up {images['held']}")
    assert "requires a compatibility spec" in cluster.event("Held", "vetted")
    assert [each["name"] for each in cluster.status()["gatedPods"]] == ["held", "vetted"]
    assert metric(replica, "nodefit_steering_gated_pods", state="held") == 2

    cluster.image("held/late", "vfio_pci")
    assert api.bound_node("held") == "vfio"
    wait_for("the condition to go", lambda: cluster.condition("held") is None)


@pytest.mark.parametrize("delay", [0, 1])
def test_preemption_evicts_only_on_fitting_nodes(cluster, delay):
    api, names = cluster.api, [f"n{i}" for i in range(30)]
    cluster.add_nodes(**{name: ["vfio_pci"] * (name in ("n7", "n29")) for name in names})
    cluster.start()
    api.create_all(pod(f"on-{name}", PLAIN_IMAGE, cpu="40", nodeName=name) for name in names)
    cluster.scripted.delay(delay)
    image = cluster.image(f"urgent-{delay}", "vfio_pci")
    for name in ("first", "second"):
        api.create(pod(name, image, cpu="40", priorityClassName="system-cluster-critical"))
    assert {api.bound_node("first"), api.bound_node("second")} == {"n7", "n29"}
    left = {each["metadata"]["name"] for each in api.get("/api/v1/pods")["items"]}
    assert {f"on-{name}" for name in names} - left == {"on-n7", "on-n29"}


@pytest.fixture
def workloads(cluster, api, tmp_path, cleanup):
    """Runs the real controllers. Gives a function that readies bound Pods, and lists all."""
    controllers = "--controllers=deployment-controller,replicaset-controller"
    flags = (f"--kubeconfig={cluster.plane.kubeconfig}", "--leader-elect=false", "--secure-port=0")
    manager = Process([tool("kube-controller-manager"), controllers, *flags], tmp_path / "kcm.log")
    for kind in ("replicasets", "deployments"):
        cleanup.callback(api.request, "DELETE", f"/apis/apps/v1/namespaces/default/{kind}")
    cleanup.callback(manager.kill)

    def run_pods():
        pods = api.get("/api/v1/namespaces/default/pods")["items"]
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        for each in pods:
            if "nodeName" in each["spec"] and each["status"]["phase"] == "Pending":
                with contextlib.suppress(ApiError):
                    api.patch(
                        f"/api/v1/namespaces/default/pods/{each['metadata']['name']}/status",
                        {"status": ready},
                    )
        return pods

    return run_pods


def workload(kind, image, **spec):
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": pod("", image)["spec"]}
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def update(api, item):
    api.patch(object_path(item), {"spec": item["spec"]})


def test_a_deployment_rolls_once(cluster, api, workloads):
    cluster.start()
    old, new = cluster.image("old", "vfio_pci"), cluster.image("new", "ib_core")
    seen = set()

    def placed(image, node):
        pods = workloads()
        seen.update(each["metadata"]["name"] for each in pods)
        found = [(x["spec"]["containers"][0]["image"], x["spec"].get("nodeName")) for x in pods]
        return found == [(image, node)] * 3

    api.create(workload("Deployment", old, replicas=3))
    wait_for("the first version", lambda: placed(old, "vfio"))
    update(api, workload("Deployment", new, replicas=3))
    wait_for("the second version", lambda: placed(new, "rdma"))
    time.sleep(1)
    assert placed(new, "rdma") and len(seen) == 6
    assert len(api.get("/apis/apps/v1/namespaces/default/replicasets")["items"]) == 2
