"""A real kube-scheduler places Pods by the capabilities of their Gardener pools."""

import json

import pytest
import yaml

from harness.command import ROOT, nodefit
from harness.objects import node, pod
from harness.serve import PLAIN_IMAGE

EXAMPLE = ROOT / "manifests/examples/gardener"
SECURE = "gardener-boot-type=secure"


def add_node(api, name, pool, version, cpu="64"):
    labels = {"worker.gardener.cloud/pool": pool, "node.kubernetes.io/instance-type": "general-4"}
    api.create(node(name, labels, cpu=cpu, osImage=f"Garden Linux {version}"))


def asking(name, capabilities):
    return pod(name, PLAIN_IMAGE, annotations={"nodefit.io/capabilities": capabilities}, cpu="100m")


@pytest.fixture
def server(plane, serve, scheduler):
    """Serves the example's pools, with nodes of which none boots securely."""
    add_node(plane.api, "general-1", "general", "1877.4")
    add_node(plane.api, "secure-old", "secure", "1877.2")
    add_node(plane.api, "stranger", "unlisted", "1877.3")
    files = yaml.safe_load((EXAMPLE / "config.yaml").read_text())["gardener"]
    gardener = {key: str(EXAMPLE / name) for key, name in files.items()}
    running = serve("--kubeconfig", plane.kubeconfig, gardener=gardener)
    scheduler(running.url)
    return running


def test_a_secure_boot_pod_lands_on_the_secure_pool_only(plane, server):
    api = plane.api
    api.create(asking("first", SECURE))
    api.pending_message("first", SECURE)

    # The smallest node, which the scheduler would otherwise avoid.
    add_node(api, "secure-1", "secure", "1877.3", cpu="1")
    assert api.bound_node("first") == "secure-1"
    for i in range(4):
        api.create(asking(f"vault-{i}", f"{SECURE},network=accelerated|standard"))
        api.create(asking(f"web-{i}", "gardener-boot-type=standard"))
    assert {api.bound_node(f"vault-{i}") for i in range(4)} == {"secure-1"}
    assert {api.bound_node(f"web-{i}") for i in range(4)} == {"general-1"}

    source = ["--config", server.config_file, "--kubeconfig", plane.kubeconfig]
    report = nodefit("explain", "-f", EXAMPLE / "pod.yaml", *source, "-o", "json")
    nodes = {each["name"]: each for each in json.loads(report.stdout)["nodes"]}
    assert [name for name, each in nodes.items() if each["fits"]] == ["secure-1"]
    assert SECURE in nodes["secure-1"]["capabilities"]
    assert "gardener-boot-type=standard" in nodes["general-1"]["capabilities"]
    assert nodes["secure-old"]["capabilities"] == nodes["stranger"]["capabilities"] == []


def test_an_undefined_value_is_named_on_the_pending_pod(plane, server):
    plane.api.create(asking("typo", "gardener-boot-type=secur"))
    assert 'did you mean "secure"?' in plane.api.pending_message("typo", "has no value")
