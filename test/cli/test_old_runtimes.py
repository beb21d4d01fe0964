"""A node without runtime handlers either has none, or does not say."""

import json

import pytest

from harness.command import ROOT, nodefit
from harness.objects import node, pod
from harness.serve import PLAIN_IMAGE, write_config, write_objects

# The kubelet's version, the runtime's, and whether a Pod that needs a handler's ability may run.
NODES = [
    ("v1.34.3", "containerd://1.7.27", False),
    ("v1.30.0-eks", "containerd://1.6.28-k3s1", False),
    ("v1.30.2", "cri-o://1.29.4", False),
    ("v1.29.9", "containerd://1.7.27", True),
    ("v1.34.3", "containerd://2.0.0-rc.1", True),
    ("v1.34.3", "cri-o://1.34.0", True),
    ("v1.34.3", "containerd://1a2b3c4", True),
    ("v1.34.3", "containerd://0.0.0+unknown", True),
    ("v1.34.3", "other://1.0.0", True),
    ("v1.34.3", "", True),
    ("", "containerd://1.7.27", True),
]


def test_the_reported_case():
    command = "explain -f pod.yaml --config config.yaml --cluster cluster.yaml".split()
    said = nodefit(*command, expect=1, cwd=ROOT / "test/cases/reported/userns-old-runtime").stdout
    assert "lack a container runtime with userNamespaces (hostUsers: false)" in said


@pytest.mark.parametrize("need", ["hostUsers", "runtimeClassName", "recursiveReadOnly"])
def test_the_versions_decide(tmp_path, need):
    nodes = [
        node(f"n{i}", kubeletVersion=kubelet, containerRuntimeVersion=runtime)
        for i, (kubelet, runtime, _) in enumerate(NODES)
    ]
    backported = node("backported", containerRuntimeVersion="containerd://1.7.27")
    abilities = {"userNamespaces": True, "recursiveReadOnlyMounts": True}
    backported["status"]["runtimeHandlers"] = [{"name": "", "features": abilities}]
    workload = pod("p", PLAIN_IMAGE, hostUsers=need == "recursiveReadOnly")
    if need == "runtimeClassName":
        workload["spec"][need] = "kata"
    if need == "recursiveReadOnly":
        workload["spec"]["containers"][0]["volumeMounts"] = [{need: "Enabled"}]
    flags = (
        *("-f", write_objects(tmp_path / "pod.json", [workload])),
        *("--cluster", write_objects(tmp_path / "nodes.json", [*nodes, backported])),
        *("--config", write_config(tmp_path / "config.yaml"), "-o", "json"),
    )
    report = json.loads(nodefit("explain", *flags).stdout)
    expected = {f"n{i}": row[2] for i, row in enumerate(NODES)} | {"backported": True}
    assert {each["name"]: each["fits"] for each in report["nodes"]} == expected
