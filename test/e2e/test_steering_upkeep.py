"""Steering's limits, its saved state, its account, and its removal."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.affinity import expression, requiring
from harness.api import Api, ApiError, object_path
from harness.chart import helm_uninstall
from harness.command import nodefit
from harness.control_plane import succeeds
from harness.objects import machine, pod, timestamp
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE
from harness.steering import FIT, GATE, POOL, STATE, TAINT, is_gated, metric, starting

pytest_plugins = ["harness.steering"]


def test_a_need_past_the_limit_counts_as_a_failed_look_up(cluster):
    api = cluster.api
    cluster.plane.create_namespace("other")
    cluster.add_nodes(all=["m0", "m1", "m2"])
    cluster.start(steering={"maxNeeds": 2})
    api.create(pod("first", cluster.image("m0", "m0")))
    api.bound_node("first")
    api.create_all(
        [pod("allowed", cluster.image("m1", "m1")), pod("held", cluster.image("held/m1", "m1"))]
    )
    assert api.bound_node("allowed")
    assert "not checked: its namespace has used its half" in cluster.event(
        "NeedNotSteered", "allowed"
    )
    api.pending_message("held", "so the Pod waits")
    annotated = {"nodefit.io/declared-features": "RestartAllContainersOnContainerExits"}
    api.create(pod("declares", PLAIN_IMAGE, annotations=annotated))
    api.pending_message("declares", "needed by the Pod, so the Pod waits")

    # Another namespace still has room, and a saved need serves everyone.
    api.create(pod("theirs", cluster.image("m1", "m1"), namespace="other"))
    assert api.bound_node("theirs", "other") and api.bound_node("held")
    api.create(pod("last", cluster.image("m2", "m2"), namespace="other"))
    assert "the cluster has reached the limit of 2" in cluster.event(
        "NeedNotSteered", "last", "other"
    )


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
    assert "cannot be read" in cluster.event("NeedNotSteered", "second")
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
    account = Api(plane.port, plane.authority.cert, cluster.release.token)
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
            account.patch(path, change)
    with pytest.raises(ApiError, match="only its own ConfigMaps"):
        account.request("DELETE", f"{STATE}/nodefit")
    with pytest.raises(ApiError, match="^403"):
        account.request("DELETE", gated)
    account.patch(gated, {"spec": {**ungating, "affinity": ours}})
    account.patch(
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
