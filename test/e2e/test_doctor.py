"""`nodefit doctor` against a real kube-apiserver."""

import contextlib
import json

from harness.api_proxy import ApiProxy
from harness.command import ROOT, nodefit
from harness.objects import node, node_feature, pod
from harness.serve import PLAIN_IMAGE, write_objects


def findings(kubeconfig, *flags, expect):
    """For each check, its findings as "level: summary"."""
    result = nodefit("doctor", "--kubeconfig", kubeconfig, "-o", "json", *flags, expect=expect)
    found = {}
    for each in json.loads(result.stdout)["findings"]:
        assert each["level"] == "ok" or (each["lost"] and each["remedy"])
        found.setdefault(each["check"], []).append(f"{each['level']}: {each['summary']}")
    return {check: "\n".join(lines) for check, lines in found.items()}


def dropped(plane, path, expect):
    flags = ("-f", path, "--kubeconfig", plane.kubeconfig, "-o", "json")
    objects = json.loads(nodefit("doctor", *flags, expect=expect).stdout)["objects"]
    return {each["name"]: each["error"] or each["dropped"] for each in objects}


def test_the_findings_on_a_cluster(plane, tmp_path, cleanup):
    api = plane.api
    api.create_all([node("a", declared=["Some"]), node("b"), node_feature("a")])
    before = api.get("/api/v1/nodes")["items"]
    found = findings(plane.kubeconfig, expect=0)
    assert found["server-version"].startswith("ok") and "1.31 to 1.38" in found["server-version"]
    assert found["declared-features"] == "warning: the server drops status.declaredFeatures"
    assert "kube-apiserver: NodeDeclaredFeatures is off" in found["feature-gate"]
    assert "kubelet a: NodeDeclaredFeatures is unknown" in found["feature-gate"]
    assert "kube-scheduler: NodeDeclaredFeatures is unknown" in found["feature-gate"]
    assert "covers 1 of 2 nodes (50%)" in found["nfd"]
    assert found["permissions"].startswith("ok")
    assert "emulated-version" not in found and "nfd-kernel" not in found
    assert api.get("/api/v1/nodes")["items"] == before
    assert "to do: " in nodefit("doctor", "--kubeconfig", plane.kubeconfig).stdout

    api.create_all([node("c", kubeletVersion="v1.29.4"), node("d", kubeletVersion="v1.39.0-eks")])
    api.create_all(node(f"n{minor}", kubeletVersion=f"v1.{minor}.1") for minor in range(35, 39))
    scrape = tmp_path / "scheduler.txt"
    scrape.write_text('kubernetes_feature_enabled{name="NodeDeclaredFeatures",stage="BETA"} 1\n')
    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(plane)))

    def without_nfd(call):
        if "nodefeatures" in call.path:
            call.reply(404)
        return "nodefeatures" in call.path

    proxy.intercept = without_nfd
    flags = ("--component", f"kube-scheduler={scrape}", "--service-account", "nodefit/nobody")
    found = findings(proxy.kubeconfig, *flags, expect=1)
    assert "failure: 1 kubelet(s): 1.29, older" in found["kubelet-version"]
    assert "warning: 1 kubelet(s): 1.39, newer" in found["kubelet-version"]
    for minor in range(35, 39):
        assert f"ok: 1 kubelet(s): 1.{minor}, within" in found["kubelet-version"]
    assert found["declared-features"].startswith("ok")
    assert "on in kube-scheduler; off in kube-apiserver" in found["feature-gate"]
    assert found["nfd"] == "failure: the NodeFeature CRD is not installed"
    assert "failure: nodefit/nobody may not list or watch nodes" in found["permissions"]
    assert "may not get configmaps/nodefit-rollout in nodefit" in found["permissions"]


def test_what_newer_versions_and_another_nfd_group_lose_is_said(plane, cleanup):
    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(plane)))

    def as_1_35_without_nfd(call):
        if call.path == "/version":
            call.reply(200, b'{"gitVersion": "v1.35.2"}')
        elif "nodefeatures" in call.path:
            call.reply(404)
        else:
            return False
        return True

    proxy.intercept = as_1_35_without_nfd
    said = nodefit("doctor", "--kubeconfig", proxy.kubeconfig, expect=1).stdout
    manual = (ROOT / "docs/reference/kubernetes-versions.md").read_text()
    assert "ok       the API server: v1.35.2, within 1.31 to 1.38 (tested by object shapes)" in said
    assert "nfd.openshift.io" in said and "nfd.openshift.io" in manual
    assert "none is inferred from a Pod" in said and "infer: false" not in said


def test_a_caller_without_permissions_gets_unknowns(plane):
    kubeconfig = plane.kubeconfig_for("nobody", {"token": plane.api.token, "as": "nobody"})
    found = findings(kubeconfig, expect=1)
    assert found["nodes"].startswith("unknown: cannot list Nodes")
    assert "kube-apiserver: NodeDeclaredFeatures is unknown" in found["feature-gate"]
    assert "the caller may not patch pods" in found["permissions"]


QUIET = """
apiVersion: v1
kind: Namespace
metadata: {name: not-yet, creationTimestamp: null}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: not-yet, labels: {}, resourceVersion: "7", generation: 3}
spec:
  replicas: 0
  paused: false
  minReadySeconds: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {note: ""}}
    spec:
      hostPID: no
      hostUsers: false
      nodeSelector: {}
      tolerations: []
      volumes: [{name: v, secret: {secretName: s, defaultMode: 0644}}]
      containers:
      - name: web
        image: plain.test/app:1
        stdin: false
        env: [{name: A, value: ""}, {name: A, value: b}]
        ports: [{containerPort: 80, hostPort: 0}]
        volumeMounts: [{name: v, mountPath: /v, readOnly: false}]
        resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {}}
status: {readyReplicas: 2}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hunter2}
---
apiVersion: v1
kind: Service
metadata: {name: existing}
spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}
"""


def test_what_the_server_keeps_raises_no_alarm(plane, tmp_path):
    spec = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "existing"}}
    plane.api.create({**service, "spec": spec})
    (tmp_path / "quiet.yaml").write_text(QUIET)
    names = ("not-yet", "web", "login", "existing")
    assert dropped(plane, tmp_path / "quiet.yaml", 0) == dict.fromkeys(names, [])
    assert dropped(plane, ROOT / "test/e2e/job-with-policies.yaml", 0) == {"solver": []}
    assert not plane.api.get("/api/v1/secrets")["items"]
    assert not plane.api.get("/apis/batch/v1/jobs")["items"]


def test_unknown_and_gated_fields_are_listed(plane, tmp_path):
    gated = pod("gated", PLAIN_IMAGE, hostPID=False, hostNetwork=False, futureSwitch=False)
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [1]}}
    gated["spec"]["containers"][0].update(restartPolicyRules=[rule], imagePulPolicy="Never")
    plane.api.create_all([pod("gated", PLAIN_IMAGE), node("declaring")])
    unserved = {"apiVersion": "example.test/v1", "kind": "Widget", "metadata": {"name": "w"}}
    path = write_objects(tmp_path / "m.jsonl", [gated, node("declaring", declared=["A"]), unserved])
    assert dropped(plane, path, 1) == {
        "gated": [
            "spec.containers[0].restartPolicyRules",
            "spec.containers[0].imagePulPolicy",
            "spec.futureSwitch",
        ],
        "declaring": ["status.declaredFeatures"],
        "w": 'this cluster does not serve "Widget" in "example.test/v1"',
    }
    shown = nodefit("doctor", "-f", path, "--kubeconfig", plane.kubeconfig, expect=1).stdout
    assert f"{path}:2:" in shown and "Node/declaring: status.declaredFeatures would be" in shown


def test_bad_input_cannot_be_told(plane, tmp_path):
    path = tmp_path / "bad.yaml"
    for text, error in (
        ("", "the file is empty"),
        ("{kind: List, items: []}", "holds no object"),
        ("a: [", "bad.yaml:"),
        ("just text", "bad.yaml:1"),
        ("{apiVersion: ../v1, kind: Pod}", "invalid apiVersion"),
        ("{apiVersion: v1, kind: Pod, metadata: {name: p}}", "spec.containers: Required"),
    ):
        path.write_text(text)
        result = nodefit("doctor", "-f", path, "--kubeconfig", plane.kubeconfig, expect=2)
        assert error in result.stderr
