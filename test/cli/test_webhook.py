"""POST /validate, called directly, with nodes from files."""

import copy
import json

import pytest

from harness.certs import Authority
from harness.command import ROOT, nodefit
from harness.objects import module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE, write_objects
from harness.webhook import Webhook

POOL = "karpenter.sh/nodepool"
DECLARED = "nodefit.io/declared-features"
RESIZE = "InPlacePodLevelResourcesVerticalScaling"
UPDATE_FEATURES = [
    RESIZE,
    "InPlacePodVerticalScalingInitContainers",
    "InPlacePodVerticalScalingMemoryBackedVolumes",
]


@pytest.fixture
def hook(tmp_path):
    return Webhook(tmp_path)


@pytest.fixture
def start(tmp_path, serve, hook):
    fleet = [
        node("old", {POOL: "blue", RESIZE: "true"}),
        node("other", {POOL: "green"}),
        # Heartbeats in files are never stale.
        node("new", {POOL: "blue"}, declared=UPDATE_FEATURES, heartbeat_age=86400),
        node_feature("old"),
        node_feature("new", "vfio_pci"),
    ]
    nodes = write_objects(tmp_path / "nodes.jsonl", fleet)
    return lambda **config: serve("--cluster", nodes, *hook.flags, **config)


def sized(memory, on="old", **settings):
    return pod("p", PLAIN_IMAGE, nodeName=on, resources={"limits": {"memory": memory}}, **settings)


def annotated(annotations, **spec):
    return pod("p", PLAIN_IMAGE, annotations=annotations, **spec)


def test_the_recorded_update_cases(start, hook):
    start()
    lines = (ROOT / "test/cases/declared.jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if "oldPod" in case]
    assert len(cases) > 30

    def refusal(case, on):
        pods = [copy.deepcopy(case[key]) for key in ("pod", "oldPod")]
        for each in pods:
            each["spec"]["nodeName"] = on
        return hook.refusal(*pods, subResource="resize")

    for case in cases:
        assert refusal(case, "new") is None, case["id"]
        assert refusal(case, "") is None, case["id"]
        if case["requires"]:
            expected = f' {", ".join(case["requires"])}, which node "old" does not declare'
            assert refusal(case, "old").endswith(expected), case["id"]
        else:
            assert refusal(case, "old") is None, case["id"]


def test_which_updates_are_judged(start, hook):
    server = start()
    before, after = sized("1Gi"), sized("1073741825")
    assert hook.refusal(sized("1024Mi"), before) is None
    assert RESIZE in hook.refusal(after, before)
    assert '"gone" is not known' in hook.refusal(sized("2Gi", "gone"), sized("1Gi", "gone"))
    assert hook.review(sized("2Gi", "new"), sized("1Gi", "new")) == {"allowed": True}
    for request in (
        {"subResource": "status"},
        {"namespace": "kube-system"},
        {"operation": "DELETE", "object": None},
        {"resource": {"group": "apps", "resource": "deployments"}},
    ):
        assert hook.review(after, before, **request) == {"allowed": True}
    for metadata in (
        {"deletionTimestamp": "2026-01-01T00:00:00Z"},
        {"annotations": {"kubernetes.io/config.mirror": "1", DECLARED: "Invented"}},
    ):
        assert hook.refusal({**after, "metadata": metadata}, before) is None
    assert hook.refusal(sized("2Gi", priorityClassName="system-node-critical"), before) is None
    labels = {"pool": "blue", "kubelet_minor": "1.34", "stage": "update", "mode": "enforce"}
    assert server.metric("nodefit_pool_rejections_total", **labels) == 1
    assert server.metric("nodefit_requests_total", verb="validate", code="200") == 11

    for declared in ({"infer": False}, {"kubernetesVersion": "1.34"}):
        server.reconfigure(declaredFeatures=declared)
        assert hook.refusal(after, before) is None


@pytest.mark.parametrize(
    "version, declared, inferred",
    [("1.35.4", [], False), ("1.35.4", ["Anything"], True), ("1.36.0", [], True)],
)
def test_nothing_is_inferred_while_the_gate_seems_off(
    tmp_path, serve, hook, version, declared, inferred
):
    nodes = write_objects(tmp_path / "nodes.jsonl", [node("old"), node("b", declared=declared)])
    server = serve("--cluster", nodes, *hook.flags, declaredFeatures={"kubernetesVersion": version})
    assert bool(hook.refusal(sized("2Gi"), sized("1Gi"))) == inferred

    restarter = pod("p", PLAIN_IMAGE)
    restarter["spec"]["containers"][0]["restartPolicyRules"] = [{"action": "RestartAllContainers"}]
    assert server.filter(restarter, ["old"])[0] == ([] if inferred else ["old"])
    restarter["spec"]["nodeName"] = "old"
    assert bool(hook.refusal(restarter)) == inferred

    assert server.filter(annotated({DECLARED: RESIZE}), ["old"])[0] == []
    bound, needy = (annotated(each, nodeName="old") for each in ({}, {DECLARED: RESIZE}))
    assert 'node "old" does not declare' in hook.refusal(needy, bound)


def test_annotations_are_checked_when_set_or_changed(start, hook):
    server = start()
    invented = annotated({DECLARED: "Invented"})
    assert 'unknown feature "Invented"' in hook.refusal(invented)
    assert 'unknown feature "Invented"' in hook.refusal(invented, annotated({}))
    assert "did you mean" in hook.refusal(annotated({"nodefit.io/tag": "a"}))
    assert 'the tag "a"' in hook.refusal(annotated({"nodefit.io/tags": "a"}))
    woken = annotated({DECLARED: "Invented", "nodefit.io/retry": "now"})
    assert hook.refusal(woken, invented) is None

    bound, needy = (annotated(each, nodeName="old") for each in ({}, {DECLARED: RESIZE}))
    assert 'node "old" does not declare' in hook.refusal(needy, bound)
    assert hook.refusal(needy, needy) is None

    server.reconfigure(declaredFeatures={"custom": [{"name": "Invented"}], "draining": [RESIZE]})
    assert hook.refusal(invented) is None
    assert "being rolled back" in hook.refusal(annotated({DECLARED: RESIZE}))
    assert hook.refusal(needy, needy) is None
    assert "being rolled back" in hook.refusal(sized("2Gi", on="new"), sized("1Gi", on="new"))

    term = {"feature": "k8s.declaredfeature", "matchExpressions": {"Timed": {"op": "Exists"}}}
    sets = [{"rules": [{"matchFeatures": [term]}]}]
    spec = server.config_file.with_name("spec.json")
    spec.write_text(json.dumps({"version": "v1alpha1", "compatibilities": sets}))
    timed = [{"name": "Timed", "when": [{"path": "activeDeadlineSeconds"}]}]
    images = [{"match": "spec.test/*", "specFile": str(spec)}]
    server.reconfigure(declaredFeatures={"custom": timed}, images=images)
    limited = annotated({}, nodeName="old", activeDeadlineSeconds=5)
    assert "needs the feature Timed" in hook.refusal(limited, bound)
    assert hook.refusal(limited, limited) is None
    assert hook.refusal(pod("p", "spec.test/a")) is None
    server.reconfigure(declaredFeatures={"custom": timed, "draining": ["Timed"]}, images=images)
    assert "being rolled back" in hook.refusal(pod("p", "spec.test/a"))

    pinned = annotated({DECLARED: "Invented"}, nodeName="new")
    for version, refused in (("1.36.0", True), ("1.36.1", False)):
        custom = [{"name": "Invented", "maxVersion": "1.36.0"}]
        server.reconfigure(declaredFeatures={"custom": custom, "kubernetesVersion": version})
        assert bool(hook.refusal(pinned)) == refused


def test_a_pod_with_a_node_name_is_refused_only_if_known_not_to_fit(start, hook, registry):
    start(registries=[registry.settings])
    image = registry.push("dpdk:1", module_spec("vfio_pci"))
    message = wait_for("a refusal", lambda: hook.refusal(pod("p", image, nodeName="old")))
    assert 'node "old"' in message and "lack kernel.loadedmodule vfio_pci" in message
    for fits_or_unknown in ("new", "other", "gone"):
        assert hook.refusal(pod("p", image, nodeName=fits_or_unknown)) is None
    assert hook.refusal(pod("p", image)) is None
    assert hook.refusal(pod("p", image, nodeName="old"), pod("p", image, nodeName="old")) is None


def test_a_refusal_stands_only_where_pool_and_namespace_enforce(start, hook):
    rollout = {"poolModes": {"blue": "Enforce"}, "namespaceModes": {"canary": "Enforce"}}
    server = start(mode="Audit", rollout=rollout)

    def resize(on, namespace):
        return hook.review(sized("2Gi", on), sized("1Gi", on), namespace=namespace)

    assert not resize("old", "canary")["allowed"]
    for response in (resize("old", "default"), resize("other", "canary")):
        assert response["allowed"] and RESIZE in response["warnings"][0]
    assert server.metric("nodefit_pool_rejections_total", stage="update", mode="audit") == 2


def test_bad_requests_and_a_new_certificate(start, hook, tmp_path):
    server = start()
    bodies = [b"", b"[]", b"[" * 100000, b'{"request": {"uid": "u", "operation": "CREATE"}}']
    for body in bodies:
        status, text = hook.send(body)
        assert status == 400 and text.startswith("AdmissionReview: ")
    assert server.metric("nodefit_requests_total", verb="validate", code="400") == len(bodies)
    assert hook.send(b"", "GET")[0] == 405
    assert hook.send(b"{}", path="/filter")[0] == 404
    assert server.post("/validate", b"{}")[0] == 404

    hook.authority = Authority(tmp_path, "next-ca")
    for new, old in zip(hook.authority.issue("server"), (hook.cert, hook.key)):
        new.replace(old)
    assert wait_for("the new certificate", lambda: hook.review(annotated({})))["allowed"]

    without_tls = nodefit("serve", "--webhook-listen", "127.0.0.1:0", expect=2)
    assert "needs --tls-cert-file" in without_tls.stderr
