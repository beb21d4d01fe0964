"""Rolls a declared feature out and back on a real control plane.

No server that can be installed stores status.declaredFeatures, so nodefit reads Nodes through
harness.api_proxy, which restores the field. The proxy also injects the faults.
"""

import contextlib
import itertools
import json

import pytest
import yaml

from harness.api import ApiError
from harness.api_proxy import ApiProxy
from harness.chart import pod_of, render
from harness.command import NODEFIT, ROOT, nodefit
from harness.control_plane import succeeds
from harness.manual import blocks
from harness.objects import node, pod, timestamp
from harness.process import Process, wait_for
from harness.serve import PLAIN_IMAGE, write_config
from harness.webhook import Webhook

FEATURE = "RestartAllContainersOnContainerExits"
NEEDS = {"nodefit.io/declared-features": FEATURE}
POOL = "karpenter.sh/nodepool"
STATE = "/api/v1/namespaces/default/configmaps/nodefit-rollout"
# A short deadline keeps the tests short. A heartbeat in the future stays fresh however slow
# the machine is.
QUICK = {"staleAfter": "2s"}
FRESH, STALE = -3600, 3600


@pytest.fixture
def proxy(plane, cleanup):
    succeeds(lambda: plane.api.request("DELETE", STATE))
    return cleanup.enter_context(contextlib.closing(ApiProxy(plane)))


def member(name, pool, declared=(FEATURE,), age=FRESH):
    return node(name, {POOL: pool}, declared=declared, heartbeat_age=age)


def beat(api, age, *names, ready="True"):
    condition = {"type": "Ready", "status": ready, "lastHeartbeatTime": timestamp(age)}
    for name in names:
        api.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [condition]}})


def needy(name, **spec):
    return pod(name, PLAIN_IMAGE, annotations=NEEDS, **spec)


def stored_pools(api):
    return json.loads(api.get(STATE)["data"]["pools"]) if succeeds(lambda: api.get(STATE)) else {}


def await_polls(proxy, count):
    """Waits until the state has been read that many more times; four span QUICK's deadline."""
    goal = proxy.paths.count(STATE) + count
    wait_for("polls of the state", lambda: proxy.paths.count(STATE) >= goal)


def await_passing(server, names, expected):
    wait_for(f"{expected} to pass", lambda: server.filter(needy("p"), names)[0] == expected)


def refuse(proxy, matches, status=403):
    def intercept(call):
        if matches(call):
            call.reply(status, b'{"message": "injected"}')
        return matches(call)

    proxy.intercept = intercept


def rollout(proxy, server, *args, expect=0):
    source = ("--kubeconfig", proxy.kubeconfig, "--config", server.config_file)
    return nodefit("rollout", *args, *source, expect=expect)


def report(proxy, server, *args, expect=0):
    return json.loads(rollout(proxy, server, *args, "-o", "json", expect=expect).stdout)


def stops(status):
    return {gate["name"] for gate in status["gates"] if gate["result"] == "stop"}


def test_a_mixed_pool_from_audit_to_rollback(plane, proxy, serve, scheduler):
    api = plane.api
    new = [f"new-{i}" for i in range(4)]
    api.create_all(member(name, "mixed") for name in new)
    api.create(node("old", {POOL: "mixed", "age": "old"}, heartbeat_age=FRESH))
    server = serve("--kubeconfig", proxy.kubeconfig, mode="Audit", declaredFeatures=QUICK)
    scheduler(server.url)
    serial = itertools.count()

    def ordinary_pods_are_bound():
        name = f"ordinary-{next(serial)}"
        api.create(pod(name, PLAIN_IMAGE))
        assert api.bound_node(name)
        assert server.filter(pod("p", PLAIN_IMAGE), [*new, "old"])[0] == [*new, "old"]

    def status(*flags, expect):
        replica = f"http://127.0.0.1:{server.metrics_port}"
        return report(proxy, server, "status", "--replica", replica, *flags, expect=expect)

    # Audit lets a misplacement happen, and counts it.
    api.create(needy("audited", nodeSelector={"age": "old"}))
    assert api.bound_node("audited") == "old"
    ordinary_pods_are_bound()
    audit = status(expect=1)
    (row,) = audit["pools"]
    assert (row["pool"], row["mode"], row["nodes"], row["reporting"]) == ("mixed", "Audit", 5, 4)
    assert row["auditRejections"] >= 1 and row["filterRejections"] == 0
    assert stops(audit) == {"reports"}

    # Enforce, on this pool and namespace only.
    modes = {"poolModes": {"mixed": "Enforce"}, "namespaceModes": {"default": "Enforce"}}
    enforcing = {"mode": "Audit", "rollout": modes}
    server.reconfigure(**enforcing, declaredFeatures=QUICK)
    api.create(needy("refused", nodeSelector={"age": "old"}))
    api.pending_message("refused", f"lack declared feature {FEATURE}")
    api.create(needy("placed"))
    assert api.bound_node("placed") in new
    assert server.filter(needy("p", namespace="elsewhere"), ["old"])[0] == ["old"]
    ordinary_pods_are_bound()
    probe = ("--probe", FEATURE, "--probe-image", PLAIN_IMAGE, "--min-reporting", "0.8")
    assert status(*probe, expect=0)["probes"][0]["node"] in new
    assert not api.get("/api/v1/pods?labelSelector=app.kubernetes.io/name=nodefit-probe")["items"]

    # Two stale nodes are avoided, and the pool stays open.
    beat(api, STALE, *new[:2])
    await_passing(server, new, new[2:])
    await_polls(proxy, 6)
    assert not succeeds(lambda: api.get(STATE))
    assert server.metric("nodefit_pool_stale_nodes", pool="mixed", kubelet_minor="1.34") == 2
    assert "freshness" in stops(status(expect=1))
    ordinary_pods_are_bound()

    # The third isolates it, fresh node and all.
    beat(api, STALE, new[2])
    wait_for("isolation", lambda: server.metric("nodefit_isolated_pools") == 1)
    assert stored_pools(api)["mixed"]["stale"] == new[:3]
    api.create(needy("held"))
    api.pending_message("held", "isolated")
    source = ("--config", server.config_file, "--kubeconfig", proxy.kubeconfig)
    explained = nodefit("explain", "-f", "-", *source, stdin=json.dumps(needy("p")), expect=1)
    assert "isolated" in explained.stdout
    ordinary_pods_are_bound()

    # Neither a restart nor a node's recovery ends that.
    server.kill()
    beat(api, FRESH, new[2])
    server.start()
    assert server.wait_ready().filter(needy("p"), new)[0] == []
    await_polls(proxy, 6)
    assert "isolation" in stops(status(expect=1))
    ordinary_pods_are_bound()

    beat(api, STALE, new[2])
    second = serve("--kubeconfig", proxy.kubeconfig)
    assert "isolated" in second.filter(needy("p"), new[3:])[1][new[3]]
    wait_for("three stale nodes", lambda: server.metric("nodefit_pool_stale_nodes") == 3)
    assert "3 stale" in rollout(proxy, server, "confirm", "mixed").stdout
    assert api.bound_node("held") == new[3]
    await_passing(second, new, new[3:])
    await_polls(proxy, 6)
    assert stored_pools(api) == {"mixed": {"acknowledged": new[:3]}}
    assert "not isolated" in rollout(proxy, server, "confirm", "mixed", expect=1).stdout
    assert 'did you mean "mixed"' in rollout(proxy, server, "confirm", "mixd", expect=2).stderr
    beat(api, FRESH, *new)
    wait_for("the acknowledgements to lapse", lambda: stored_pools(api) == {})
    ordinary_pods_are_bound()

    # Rollback: drain, wait for the dependent Pods to go, then take the feature away.
    server.reconfigure(**enforcing, declaredFeatures={**QUICK, "draining": [FEATURE]})
    api.create(needy("late"))
    api.pending_message("late", "being rolled back")
    dependents = report(proxy, server, "check-rollback", FEATURE, expect=1)["pods"]
    names = {each["name"] for each in dependents}
    assert names == {"audited", "refused", "placed", "held", "late"}
    for name in names:
        api.delete(needy(name))
    assert "Safe" in rollout(proxy, server, "check-rollback", FEATURE).stdout
    for name in new:
        api.replace(member(name, "mixed", declared=()))
    wait_for("the reports to go", lambda: server.metric("nodefit_pool_reporting_nodes") == 0)
    ordinary_pods_are_bound()
    assert "cannot store declared features" not in server.log()


def test_dead_nodes_and_broken_watches_isolate_nothing(plane, proxy, serve):
    api = plane.api
    spot, steady = ([f"{pool}-{i}" for i in range(3)] for pool in ("spot", "steady"))
    api.create_all(member(name, name.split("-")[0]) for name in spot + steady)
    server = serve("--kubeconfig", proxy.kubeconfig, declaredFeatures=QUICK, watchTimeout="10m")
    beat(api, STALE, *spot, ready="Unknown")
    await_passing(server, spot + steady, steady)

    # The watch goes silent while the nodes look stale, and never hears of their recovery. Until
    # then lists fail, as in an outage.
    refuse(proxy, lambda call: call.path.startswith("/api/v1/nodes"), 503)
    beat(api, STALE, *steady)
    await_passing(server, steady, [])
    await_polls(proxy, 6)
    proxy.freeze_watches()
    beat(api, FRESH, *steady)
    proxy.intercept = lambda call: False
    lists = proxy.paths.count("/api/v1/nodes?limit=250")
    wait_for("two lists", lambda: proxy.paths.count("/api/v1/nodes?limit=250") >= lists + 2)
    assert "no recent heartbeat" in server.filter(needy("p"), steady)[1][steady[0]]
    assert server.metric("nodefit_isolated_pools") == 0 and stored_pools(api) == {}


def test_kubelets_get_time_to_report_after_an_outage(plane, proxy, serve):
    names = [f"late-{i}" for i in range(3)]
    plane.api.create_all(member(name, "late") for name in names)
    server = serve("--kubeconfig", proxy.kubeconfig, declaredFeatures=QUICK, watchTimeout="2s")
    refuse(proxy, lambda call: True, 503)
    wait_for("the outage", lambda: server.metric("nodefit_watch_healthy", resource="nodes") == 0)
    server.reconfigure()
    beat(plane.api, STALE, *names)
    proxy.intercept = lambda call: False
    await_passing(server, names, [])
    await_polls(proxy, 2)
    assert server.metric("nodefit_isolated_pools") == 0

    # Those that stay silent for the whole deadline do count.
    server.reconfigure(declaredFeatures=QUICK)
    wait_for("isolation", lambda: server.metric("nodefit_isolated_pools") == 1)


def test_an_outage_of_writes_isolates_nothing(plane, proxy, serve):
    names = [f"mute-{i}" for i in range(3)]
    plane.api.create_all(member(name, "mute") for name in names)
    server = serve("--kubeconfig", proxy.kubeconfig, declaredFeatures=QUICK)
    refuse(proxy, lambda call: call.command != "GET", 500)
    beat(plane.api, STALE, *names)
    wait_for("the failed write", lambda: "taking that for an outage" in server.log())
    beat(plane.api, FRESH, *names)
    await_passing(server, names, names)
    proxy.intercept = lambda call: False
    wait_for("the recovery", lambda: server.metric("nodefit_rollout_state_healthy"))
    assert server.metric("nodefit_isolated_pools") == 0 and stored_pools(plane.api) == {}


def test_a_state_that_cannot_be_used_holds_only_dependent_pods(plane, proxy, serve):
    api = plane.api
    names = ["blue-1", "gpu-4"]
    api.create_all([member("blue-1", "blue"), member("gpu-4", "gpu")])
    refuse(proxy, lambda call: call.path == STATE)
    server = serve("--kubeconfig", proxy.kubeconfig, declaredFeatures=QUICK)
    assert server.filter(needy("p"), names)[0] == []
    assert server.filter(pod("p", PLAIN_IMAGE), names)[0] == names
    assert server.metric("nodefit_rollout_state_healthy") == 0

    # The manual's example pins the format.
    (example,) = (each for each in blocks("formats.md", "json") if "ConfigMap" in each)
    documented = json.loads(example)
    api.create(documented)
    proxy.intercept = lambda call: False
    await_passing(server, names, ["blue-1"])
    assert server.log().count("cannot read the rollout state") == 1

    newer = {"version": "2", "pools": "anything"}
    api.patch(STATE, {"data": newer})
    wait_for("the refusal", lambda: "knows only version 1" in server.log())
    api.create_all(member(f"red-{i}", "red", age=STALE) for i in range(3))
    await_polls(proxy, 6)
    assert "knows only version 1" in rollout(proxy, server, "confirm", "gpu", expect=2).stderr
    assert api.get(STATE)["data"] == newer
    assert server.filter(needy("p"), names)[0] == ["blue-1"]

    # An isolation that cannot be written holds all the same, and is written when it can be.
    refuse(proxy, lambda call: call.command == "PUT")
    api.patch(STATE, {"data": documented["data"]})
    wait_for("isolation", lambda: server.metric("nodefit_isolated_pools") == 2)
    beat(api, FRESH, "red-0", "red-1", "red-2")
    await_polls(proxy, 3)
    assert "red" not in stored_pools(api)
    proxy.intercept = lambda call: False
    wait_for("the write", lambda: "red" in stored_pools(api))


def test_status_compares_replicas_and_components(plane, proxy, serve, tmp_path):
    api = plane.api
    api.create_all([member("a", "blue"), member("b", "blue", (FEATURE, "Other"))])
    api.create(member("c", "green", ()))
    first, second = (serve("--kubeconfig", proxy.kubeconfig) for _ in range(2))
    replies = {}
    # The Pods that nodefit ships. No kubelet runs them; the two servers stand in.
    static = yaml.safe_load((ROOT / "manifests/static-pod/pod.yaml").read_text())
    for name, server, shipped in (
        ("first", first, pod_of(render())),
        ("second", second, static),
    ):
        replica = pod(name, PLAIN_IMAGE)
        replica["metadata"]["labels"] = shipped["metadata"]["labels"]
        replica["spec"] = {**shipped["spec"], "priorityClassName": None, "priority": None}
        api.create(replica)
        path = f"/api/v1/namespaces/default/pods/{name}"
        api.patch(f"{path}/status", {"status": {"phase": "Running"}})
        replies[f"{path}:8889/proxy/metrics"] = lambda server=server: server.get("/metrics")[1]

    # A real API server proxies to no Pod on loopback, and there is no kubelet.
    def intercept(call):
        if call.path in replies:
            call.reply(200, replies[call.path]().encode())
        return call.path in replies

    proxy.intercept = intercept

    def status(*flags, expect):
        return report(proxy, first, "status", "--pool", "blue", *flags, expect=expect)

    idle = rollout(proxy, first, "status", "--pool", "blue", "--max-latency", 10, expect=2)
    assert "no filter call" in idle.stdout
    absent = ("--component", f"kube-scheduler={tmp_path}/absent")
    assert "absent: No such file" in rollout(proxy, first, "status", *absent, expect=2).stderr
    assert first.filter(pod("p", PLAIN_IMAGE), ["a"])[0] == ["a"]
    healthy = status("--max-rejections", 0, "--max-latency", 10, expect=0)
    assert len(healthy["replicas"]) == 2 and len(healthy["pools"][0]["featureSets"]) == 2
    assert "green" in rollout(proxy, first, "status", expect=1).stdout
    assert stops(status("--feature", "Other", expect=1)) == {"reports"}

    first.reconfigure(
        declaredFeatures={"custom": [{"name": "Other"}]}, rollout={"poolModes": {"bleu": "Audit"}}
    )
    assert 'did you mean "blue"' in rollout(proxy, first, "status", expect=1).stderr
    other = pod("p", PLAIN_IMAGE, annotations={"nodefit.io/declared-features": "Other"})
    assert first.filter(other, ["a"])[0] == []
    gate = 'kubernetes_feature_enabled{name="NodeDeclaredFeatures",stage="BETA"} 1\n'
    replies["/api/v1/nodes/a/proxy/metrics"] = lambda: gate
    limits = ("--max-rejections", 0, "--max-latency", 0)
    assert stops(status(*limits, expect=1)) == {"config", "feature-gate", "rejections", "latency"}
    assert stops(status(*limits, "--window", 1, expect=1)) == {"config", "feature-gate"}

    # With no scheduler the probe stays pending, and is removed all the same.
    probe = ("--probe", FEATURE, "--probe-image", PLAIN_IMAGE, "--probe-timeout", 1)
    assert "probe" in stops(status(*probe, expect=1))
    assert len(api.get("/api/v1/pods")["items"]) == 2
    argv = [NODEFIT, "rollout", "status", "--kubeconfig", proxy.kubeconfig, *probe[:-1], 600]
    waiting = Process(argv, tmp_path / "probe.log")
    waiting.wait_until("a probe a pool", lambda: len(api.get("/api/v1/pods")["items"]) == 4)
    assert waiting.terminate() == 2 and len(api.get("/api/v1/pods")["items"]) == 2

    del replies["/api/v1/nodes/a/proxy/metrics"]
    replies["/api/v1/namespaces/default/pods/second:8889/proxy/metrics"] = lambda: "<html>"
    assert not stops(status(expect=2))


def test_status_sees_that_nothing_is_enforced(plane, proxy, serve, scheduler, tmp_path):
    plane.api.create(member("a", "blue"))
    server = serve("--kubeconfig", proxy.kubeconfig, mode="Audit")
    scheduler(None)
    flags = ("status", "--replica", f"http://127.0.0.1:{server.metrics_port}")
    probe = ("--probe", FEATURE, "--probe-image", PLAIN_IMAGE)
    assert "did not call nodefit" in rollout(proxy, server, *flags, *probe, expect=1).stdout

    wished = ("--kubeconfig", proxy.kubeconfig, "--config", write_config(tmp_path / "wished.yaml"))
    assert "may not be theirs" in nodefit("rollout", *flags, *wished, expect=2).stdout
    server.config_file.write_text("mode: [")
    wait_for("the refusal", lambda: server.metric("nodefit_config_valid") == 0)
    assert "refused a new config" in nodefit("rollout", *flags, *wished, expect=1).stdout


def test_check_rollback_weighs_owners_pools_and_specs(plane, proxy, serve, tmp_path):
    api = plane.api
    api.create_all([member("a", "blue"), member("b", "green"), member("c", "green", ())])
    term = {"feature": "k8s.declaredfeature", "matchExpressions": {FEATURE: {"op": "Exists"}}}
    sets = [{"rules": [{"name": "declared", "matchFeatures": [term]}]}]
    spec = {"version": "v1alpha1", "compatibilities": sets}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    images = [{"match": "spec.test/*", "specFile": "spec.json"}]
    server = serve("--kubeconfig", proxy.kubeconfig, images=images)
    owned = needy("web-1", nodeName="a", cpu="1500m")
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1"}
    owned["metadata"]["ownerReferences"] = [{**owner, "controller": True}]
    api.create_all([owned, pod("by-spec", "spec.test/app:1", nodeName="a")])
    api.create_all([needy("done", nodeName="b"), pod("ordinary", PLAIN_IMAGE, nodeName="b")])
    api.patch("/api/v1/namespaces/default/pods/done/status", {"status": {"phase": "Succeeded"}})

    blue = report(proxy, server, "check-rollback", FEATURE, "--pool", "blue", expect=1)
    assert {each["workload"] for each in blue["pods"]} == {"StatefulSet/web", "Pod/by-spec"}
    assert blue["remaining"] == {"nodes": 1, "milliCPU": 64000, "memoryBytes": 256 << 30}
    assert blue["requested"]["milliCPU"] == 1501
    assert "web" in rollout(proxy, server, "check-rollback", FEATURE, "--pool", "green").stdout
    for mistake in (("Restart",), (FEATURE, "--pool", "bleu")):
        assert "unknown" in rollout(proxy, server, "check-rollback", *mistake, expect=2).stderr

    # No exemption, hold or missing NodeFeature hides a dependent Pod.
    sets[0]["rules"][0]["matchFeatures"].append({"feature": "kernel.config"})
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    server.reconfigure(images=images, declaredFeatures={"draining": [FEATURE]})
    hidden = {
        "exempt": {"namespace": "kube-system"},
        "mistagged": {"annotations": {"nodefit.io/tags": "x"}},
        "demanding": {"annotations": {"nodefit.io/declared-features": "VolumeBindMountOptions"}},
    }
    api.create_all(pod(name, "spec.test/a", nodeName="a", **more) for name, more in hidden.items())
    found = report(proxy, server, "check-rollback", FEATURE, expect=1)["pods"]
    assert {each["name"] for each in found} == {"web-1", "by-spec", *hidden}


def test_the_api_server_relays_a_refusal(plane, proxy, serve, tmp_path, cleanup):
    api = plane.api
    api.create(node("old"))
    hook = Webhook(tmp_path)
    config = {"declaredFeatures": {"kubernetesVersion": "1.35"}}
    server = serve("--kubeconfig", proxy.kubeconfig, *hook.flags, **config)
    api.create(hook.configuration())
    cleanup.callback(api.delete, hook.configuration())
    dry_run = "/api/v1/namespaces/default/pods?dryRun=All"
    pinned = needy("pinned", nodeName="old")
    wait_for("the webhook", lambda: not succeeds(lambda: api.request("POST", dry_run, pinned)))
    with pytest.raises(ApiError, match=f"403: .*pods.nodefit.io.*old.*{FEATURE}"):
        api.create(pinned)

    guaranteed = pod("sized", PLAIN_IMAGE, nodeName="old")
    guaranteed["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1", "memory": "1Gi"}}
    api.create(guaranteed)

    def resize(cpu):
        amounts = {"cpu": cpu}
        change = {"name": "c0", "resources": {"limits": amounts, "requests": amounts}}
        path = "/api/v1/namespaces/default/pods/sized/resize"
        kind = "application/strategic-merge-patch+json"
        return api.request("PATCH", path, {"spec": {"containers": [change]}}, kind)

    # As on a stock 1.35, no node declares anything, so the gate counts as off.
    assert resize("3")["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "3"
    wait_for("the warning", lambda: "cannot store declared features" in server.log())

    api.create(node("new", declared=[FEATURE]))
    await_passing(server, ["new", "old"], ["new"])
    resize("3000m")
    with pytest.raises(ApiError, match="403: .*GuaranteedQoSPodCPUResize.*old"):
        resize("2")
    server.reconfigure(mode="Audit", **config)
    assert resize("2")["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "2"
    assert server.log().count("cannot store declared features") == 1
