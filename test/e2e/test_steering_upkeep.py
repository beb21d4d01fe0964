"""Steering's limits, its saved state, its account, and its removal."""

import base64
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.affinity import expression, requiring
from harness.api import ApiError, object_path
from harness.chart import helm_uninstall
from harness.command import nodefit
from harness.control_plane import succeeds
from harness.loopback import LoopbackServer
from harness.manual import blocks
from harness.objects import machine, pod, timestamp
from harness.process import run, wait_for
from harness.serve import PLAIN_IMAGE
from harness.steering import FIT, GATE, POOL, STATE, TAINT, is_gated, metric, starting
from harness.tools import tool

pytest_plugins = ["harness.steering"]


def test_a_stated_need_past_the_limit_holds_its_pod_until_there_is_room(cluster):
    api = cluster.api
    cluster.plane.create_namespace("other")
    cluster.add_nodes(all=["m0", "m1", "m2"])
    cluster.start(steering={"maxNeeds": 2})
    api.create(pod("first", cluster.image("m0", "m0")))
    api.bound_node("first")
    api.create(pod("held", cluster.image("m1", "m1")))
    api.pending_message("held", "so the Pod waits: its namespace has used its half")

    # Another namespace still has room, and a saved need serves everyone.
    api.create(pod("theirs", cluster.image("m1", "m1"), namespace="other"))
    assert api.bound_node("theirs", "other") and api.bound_node("held")
    api.create(pod("last", cluster.image("m2", "m2"), namespace="other"))
    api.pending_message("last", "the cluster has reached the limit of 2", "other")
    api.delete(pod("theirs", namespace="other"))
    api.delete(pod("held"))
    assert api.bound_node("last", "other", timeout=60)


def test_the_look_ups_of_deleted_pods_are_dropped_and_a_waiting_pod_is_told(cluster):
    api, scripted = cluster.api, cluster.scripted
    cluster.add_nodes(bare=[])
    cluster.start(lookups={"maxPerHost": 1})
    release = scripted.hold("/slow/")
    api.create(pod("waits", cluster.image("slow")))
    wait_for("the one look-up that may run", lambda: scripted.count("/slow/"))
    api.create_all(pod(f"brief-{i}", cluster.image(f"brief-{i}")) for i in range(8))
    for i in range(8):
        api.delete(pod(f"brief-{i}"))
    assert "waiting for the registry" in cluster.event("WaitingForImage", "waits")
    release.set()
    api.create(pod("next", cluster.image("next")))
    assert api.bound_node("waits") and api.bound_node("next")
    assert scripted.count("/brief-") + scripted.count("/brief-", "HEAD") == 0


def test_a_need_is_dropped_once_nothing_names_it(cluster, cleanup):
    api = cluster.api
    cluster.add_nodes({POOL: "a"}, all=["kept", "daemon", "gone"], bare=[])
    cluster.start(steering={"keepUnusedFor": "2s"})
    for name in ("kept", "daemon", "gone"):
        api.create(pod(name, cluster.image(name, name)))
        api.bound_node(name)
    template = {"metadata": {"labels": {"a": "b"}}, "spec": api.pod("daemon")["spec"]}
    daemons = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "daemon"}}
    api.create({**daemons, "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": template}})
    cleanup.callback(api.delete, daemons)
    api.delete(pod("daemon"))
    api.patch("/api/v1/namespaces/default/pods/gone/status", {"status": {"phase": "Succeeded"}})
    wait_for("the need to go", lambda: len(cluster.status()["needs"]) == 2)
    assert [cluster.marks("all"), cluster.marks("bare")] == [["fit"] * 2, ["unfit"] * 2]

    api.create(pod("back", cluster.image("gone", "gone")))
    assert api.bound_node("back") == "all"


def test_state_of_a_later_version_is_left_alone(cluster):
    api, image = cluster.api, cluster.image("future", "vfio_pci")
    cluster.add_nodes(vfio=["vfio_pci"])
    cluster.start()
    api.create(pod("first", image))
    api.bound_node("first")
    path = f"{STATE}/nodefit-steering-need-{cluster.status()['needs'][0]['hash']}"
    stored = api.patch(path, {"data": {"version": "3"}})
    assert 'data.version is "3"' in cluster.command("status", expect=1)
    api.create(pod("second", image))
    assert "cannot be read" in cluster.event("Held", "second")
    assert api.get(path) == stored and cluster.marks("vfio") == ["fit"]


def test_release_and_clean_work_while_nodefit_is_down(cluster):
    api = cluster.api
    cluster.add_nodes({POOL: "a"}, a1=["used", "unused"])
    replica = cluster.start()
    cluster.wait_for_samples("a1")
    for name in ("used", "unused"):
        api.create(pod(name, cluster.image(name, name), cpu="30"))
        api.bound_node(name)
    api.create(pod("no-room", cluster.image("used", "used"), cpu="60"))
    api.create(pod("held", f"{cluster.scripted.host}/held/absent:1"))
    api.pending_message("held", "cannot look up")
    cluster.ungated("no-room")
    api.delete(pod("unused"))
    replica.close()
    api.create(starting(machine("a2", {POOL: "a"})))

    assert cluster.command("release") == "lifted the taint of node a2\nungated Pod default/held\n"
    assert api.bound_node("held") and cluster.condition("held") is None
    api.pending_message("no-room", "1 node(s) didn't match Pod's node affinity")
    assert cluster.command("release").startswith("No Pod has nodefit's gate")

    assert "removed 1 label(s) from node a1" in cluster.command("clean")
    assert [cluster.marks("a1"), cluster.marks("a2")] == [["fit"], ["unfit"]]
    assert len(cluster.status()["needs"]) == 1
    assert cluster.command("clean", "-n", "nodefit") == "No label of steering's is unused.\n"


def test_the_manuals_commands_for_the_worst_case_need_only_kubectl(cluster, tmp_path, cleanup):
    api = cluster.api
    saved = api.get(cluster.release.MUTATING_WEBHOOK)
    saved["metadata"] = {key: saved["metadata"][key] for key in ("name", "labels", "annotations")}
    cleanup.callback(api.create, saved)
    api.create_all([machine("old"), starting(machine("new"))])
    queue = {"name": "example.test/queue"}
    api.create(pod("ours", PLAIN_IMAGE, schedulingGates=[GATE]))
    api.create(pod("both", PLAIN_IMAGE, schedulingGates=[GATE, queue]))
    (script,) = (each for each in blocks("steering.md", "sh") if "kubectl taint" in each)
    env = (f"KUBECONFIG={cluster.plane.kubeconfig}", f"HOME={tmp_path}")
    run("env", *env, f"PATH={tool('kubectl').parent}", "/bin/sh", "-c", script + "true")
    assert api.bound_node("ours") and api.pod("both")["spec"]["schedulingGates"] == [queue]
    assert cluster.marks("new") == []


def test_a_webhook_that_marks_every_update_does_not_stop_nodefit(cluster, cleanup):
    def mark(call):
        review = json.loads(call.body)
        request = review.pop("request")
        metadata = request["object"]["metadata"]
        patch = [
            {
                "op": "add",
                "path": f"/metadata/{key}",
                "value": {**metadata.get(key, {}), "by": value},
            }
            for key, value in (("labels", request["uid"]), ("annotations", request["uid"]))
        ]
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        body = json.dumps({**review, "response": {**response, "patch": encoded}})
        call.reply(200, body.encode(), {"Content-Type": "application/json"})

    api, plane = cluster.api, cluster.plane
    marker = cleanup.enter_context(
        contextlib.closing(LoopbackServer(mark, (plane.cert, plane.key)))
    )
    authority = base64.b64encode(plane.authority.cert.read_bytes()).decode()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    entry = {
        "name": "marker.example.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [{**rule, "resources": ["pods", "nodes"]}],
        "clientConfig": {"url": marker.url, "caBundle": authority},
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    other = api.create({**kind, "metadata": {"name": "marker"}, "webhooks": [entry]})
    cleanup.callback(api.delete, other)
    cluster.add_nodes(bare=[], vfio=["vfio_pci"])
    wait_for(
        "the marker", lambda: "by" in api.patch("/api/v1/nodes/bare", {})["metadata"]["labels"]
    )
    cluster.start()
    assert is_gated(api.create(pod("app", cluster.image("marked", "vfio_pci"))))
    assert api.bound_node("app") == "vfio" and "by" in api.pod("app")["metadata"]["annotations"]

    for path in ("/api/v1/namespaces/default/pods/app", "/api/v1/nodes/vfio"):
        owners = api.get(path)["metadata"]["managedFields"]
        for forged in ({}, {"managedFields": [{}]}, {"managedFields": owners[:1]}):
            with pytest.raises(ApiError, match="nodefit may change only"):
                cluster.account.patch(path, {"metadata": {"labels": {"own": "1"}, **forged}})


def test_a_pod_with_a_thousand_terms_is_ungated(cluster):
    cluster.add_nodes({"rack": "999"}, bare=[], vfio=["vfio_pci"])
    cluster.start()
    terms = [{"matchExpressions": [expression("rack", "In", str(i))]} for i in range(1000)]
    cluster.api.create(pod("wide", cluster.image("wide", "vfio_pci"), affinity=requiring(*terms)))
    assert cluster.api.bound_node("wide") == "vfio"


def test_clean_leaves_the_labels_to_a_leader(cluster):
    cluster.add_nodes(vfio=["vfio_pci"])
    cluster.start()
    cluster.api.create(pod("brief", cluster.image("brief", "vfio_pci")))
    cluster.api.bound_node("brief")
    cluster.api.delete(pod("brief"))
    assert "the leader is removing its labels" in cluster.command("clean")
    wait_for("the need to go", lambda: cluster.status()["needs"] == [])
    assert cluster.marks("vfio") == []


def test_the_account_may_touch_only_what_is_steerings(cluster):
    api, plane = cluster.api, cluster.plane
    theirs = {"key": "example.test/theirs", "effect": "NoSchedule"}
    api.create({**machine("n", {"zone": "1"}), "spec": {"taints": [TAINT, theirs]}})
    queue = {"name": "example.test/queue"}
    gated = object_path(api.create(pod("gated", PLAIN_IMAGE, schedulingGates=[queue, GATE])))
    queued = object_path(api.create(pod("queued", PLAIN_IMAGE, schedulingGates=[queue])))
    ours = requiring({"matchExpressions": [expression(FIT + "0", "Exists")]})
    host = requiring({"matchExpressions": [expression("kubernetes.io/hostname", "In", "n")]})
    named = requiring({"matchFields": [expression("metadata.name", "In", "n")]})
    ungating = {"schedulingGates": [queue]}
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp()}
    for path, change in (
        ("/api/v1/nodes/n", {"metadata": {"labels": {"zone": "2"}}}),
        ("/api/v1/nodes/n", {"metadata": {"labels": {"zone": None}}}),
        ("/api/v1/nodes/n", {"metadata": {"annotations": {"a": "b"}}}),
        ("/api/v1/nodes/n", {"spec": {"unschedulable": True}}),
        ("/api/v1/nodes/n", {"spec": {"taints": [TAINT]}}),
        ("/api/v1/nodes/n", {"spec": {"taints": [{**TAINT, "effect": "NoExecute"}, theirs]}}),
        ("/api/v1/nodes/n", {"spec": {"taints": [theirs, {**TAINT, "value": "other"}]}}),
        (gated, {"spec": {"schedulingGates": []}}),
        (gated, {"spec": {**ungating, "affinity": host}}),
        (gated, {"spec": {**ungating, "affinity": named}}),
        (gated, {"spec": {**ungating, "nodeSelector": {"zone": "1"}}}),
        (gated, {"spec": {**ungating, "activeDeadlineSeconds": 1}}),
        (gated + "/status", {"status": {"conditions": [ready]}}),
        (gated + "/status", {"status": {"phase": "Failed"}}),
        (queued, {"spec": {"affinity": ours}}),
        (f"{STATE}/nodefit", {"data": {"config.yaml": ""}}),
    ):
        with pytest.raises(ApiError, match="nodefit may (change|write) only"):
            cluster.account.patch(path, change)
    with pytest.raises(ApiError, match="only its own ConfigMaps"):
        cluster.account.request("DELETE", f"{STATE}/nodefit")
    with pytest.raises(ApiError, match="^403"):
        cluster.account.request("DELETE", gated)
    cluster.account.patch(gated, {"spec": {**ungating, "affinity": ours}})
    cluster.account.patch(
        "/api/v1/nodes/n", {"metadata": {"labels": {FIT + "0": "0"}}, "spec": {"taints": [theirs]}}
    )

    config = cluster.release.replica(cluster.folder / "unstarted").folder / "config/config.yaml"
    flags = (
        "--config",
        config,
        "--kubeconfig",
        plane.kubeconfig,
        "--service-account=nodefit/nodefit",
    )
    assert "may do all that `serve` does" in nodefit("doctor", *flags, expect=None).stdout


def test_the_extender_keeps_working_beside_steering(cluster, cleanup):
    api = cluster.api
    cluster.release.upgrade(scheduler={"enabled": True})
    cleanup.callback(cluster.release.upgrade, scheduler={"enabled": False})
    cluster.add_nodes(bare=[], vfio=["vfio_pci"])
    replica = cluster.start()
    replica.start_container("kube-scheduler")
    image = cluster.image("both", "vfio_pci")
    api.create_all([pod("stock", image), pod("opted-in", image, schedulerName="nodefit")])
    assert api.bound_node("stock") == api.bound_node("opted-in", timeout=60) == "vfio"
    assert metric(replica, "nodefit_requests_total", verb="filter", code="200") > 0


def run_release_job(cluster, helm_command):
    """Stands in for the Job's controller and kubelet while Helm waits for its hook."""
    api, path = cluster.api, "/apis/batch/v1/namespaces/nodefit/jobs/nodefit-release"
    with ThreadPoolExecutor(1) as pool:
        helm = pool.submit(helm_command)
        wait_for(
            "the Job", lambda: (helm.done() and helm.result()) or succeeds(lambda: api.get(path))
        )
        spec = api.get(path)["spec"]["template"]["spec"]
        # The namespace is restricted, so this shows that the Job's Pod would be admitted.
        cluster.dry_run({**pod("job", namespace="nodefit"), "spec": spec})
        user = {"token": cluster.release.token_of(spec["serviceAccountName"])}
        kubeconfig = cluster.plane.kubeconfig_for("job", user)
        nodefit(*spec["containers"][0]["command"][1:], env={"KUBECONFIG": str(kubeconfig)})
        done = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
        times = dict.fromkeys(("startTime", "completionTime"), timestamp())
        api.patch(f"{path}/status", {"status": {"conditions": done, "succeeded": 1, **times}})
        helm.result()


@pytest.mark.parametrize("way", ["upgrade", "uninstall"])
def test_turning_it_off_or_uninstalling_leaves_nothing_gated_or_tainted(cluster, way):
    api, release = cluster.api, cluster.release
    cluster.add_nodes(vfio=["vfio_pci"])
    replica = cluster.start()
    api.create(pod("runs", cluster.image("runs", "vfio_pci")))
    api.create(pod("held", f"{cluster.scripted.host}/held/absent:1"))
    api.create(starting(machine("new", {POOL: "a"})))
    api.bound_node("runs")
    assert is_gated(api.pod("held"))
    replica.close()

    settings = release.values["steering"]
    if way == "upgrade":
        run_release_job(cluster, lambda: release.upgrade(steering={"enabled": False}))
    else:
        run_release_job(cluster, lambda: helm_uninstall(cluster.plane))
    assert api.bound_node("held") and "tainted" not in cluster.marks("new")
    assert cluster.marks("vfio") == ["fit"]
    assert not succeeds(lambda: api.get(release.MUTATING_WEBHOOK))
    if way == "upgrade":
        release.upgrade(steering=settings)
        return
    roles = api.get("/apis/rbac.authorization.k8s.io/v1/clusterroles")["items"]
    assert not [each for each in roles if "nodefit" in each["metadata"]["name"]]
    api.delete(pod("runs"))
    cluster.command("clean")
    assert cluster.marks("vfio") == cluster.marks("new") == []
