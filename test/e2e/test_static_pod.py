"""The static Pod and the default scheduler's configuration, as shipped, under their own users."""

import contextlib
import re

import pytest
import yaml

from harness.api import Api, ApiError
from harness.chart import create_restricted_namespace, kubectl
from harness.command import ROOT, nodefit
from harness.control_plane import succeeds
from harness.kubelet import LocalPod, start_scheduler
from harness.objects import module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.serve import metric_sum, write_config

STATIC = ROOT / "manifests/static-pod"
STRICTLY = ("--validate=strict", "--warnings-as-errors")


def shipped(name):
    return yaml.safe_load((STATIC / name).read_text())


def kubeconfig_of(plane, user):
    cert, key = plane.authority.issue(user.replace(":", "-"), f"/CN={user}")
    login = {"client-certificate": str(cert), "client-key": str(key)}
    return plane.kubeconfig_for(cert.stem, login)


def test_the_pod_is_restricted_but_for_its_host_needs(plane):
    created = kubectl(plane, "create", "--dry-run=server", *STRICTLY, "-f", STATIC / "pod.yaml")
    assert "pod/nodefit created" in created

    create_restricted_namespace(plane, "restricted")
    static = shipped("pod.yaml")
    static["metadata"]["namespace"] = "restricted"
    with pytest.raises(ApiError) as refusal:
        plane.api.create(static)
    violations = set(re.findall(r"[:,] ([a-zA-Z ]+) \(", str(refusal.value)))
    assert violations == {"host namespaces", "hostPort", "restricted volume types"}


def test_a_cluster_boots_without_nodefit_and_then_uses_it(plane, registry, tmp_path, cleanup):
    api = plane.api
    api.create_all([node("bare"), node("other"), node_feature("bare"), node_feature("other")])
    image = registry.push("dpdk:1", module_spec("vfio_pci"))
    host = tmp_path / "host"
    host.mkdir()
    write_config(host / "config.yaml", **shipped("config.yaml"), registries=[registry.settings])
    kubeconfig = kubeconfig_of(plane, "nodefit").replace(host / "kubeconfig")
    spec, host_paths = shipped("pod.yaml")["spec"], {"/etc/kubernetes/nodefit": host}
    static = LocalPod(plane, spec, tmp_path, "kube-system", kubeconfig, host_paths)
    cleanup.enter_context(contextlib.closing(static))

    config = yaml.safe_load(static.with_local_ports((STATIC / "scheduler.yaml").read_text()))
    flags = (f"--config={tmp_path}/config.yaml", "--secure-port=0")
    login = kubeconfig_of(plane, "system:kube-scheduler")
    cleanup.callback(start_scheduler(plane, tmp_path, config, login, *flags).kill)
    api.create(pod("unchecked", image))
    assert api.bound_node("unchecked", timeout=60)

    # Alive but not yet allowed to list: exempt Pods are placed, and those that need facts wait.
    static.start_container("nodefit")
    static.wait_for_probe("nodefit", "livenessProbe")
    assert not static.probe("nodefit", "readinessProbe")
    api.create(pod("needy", image))
    api.create(pod("system", image, namespace="kube-system"))
    assert api.bound_node("system", "kube-system")
    api.pending_message("needy", "0/2 nodes are available")

    files = (f"--filename={STATIC / name}" for name in ("rbac.yaml", "admission-policy.yaml"))
    kubectl(plane, "apply", *STRICTLY, *files)
    static.wait_for_probe("nodefit", "readinessProbe")
    api.replace(node_feature("other", "vfio_pci"))
    assert api.bound_node("needy", timeout=60) == "other"
    api.create(pod("absent", f"{registry.host}/absent:1"))
    wait_for("the look-up's Event", lambda: api.events("ImageLookupFailed"))
    # Nodes, NodeFeatures, two each of Pods and claims, the rollout state, lessons and the Lease.
    wait_for("the watches", lambda: metric_sum(static.metrics(), "nodefit_watch_healthy") == 9)
    wait_for("the state", lambda: metric_sum(static.metrics(), "nodefit_rollout_state_healthy"))

    user = Api(plane.port, plane.authority.cert, "")
    user.context.load_cert_chain(*plane.authority.issue("nodefit"))
    path = "/api/v1/namespaces/default/pods/needy?dryRun=All"
    relabel = {"metadata": {"labels": {"new": "1"}}}
    wait_for("the policy to be loaded", lambda: not succeeds(lambda: user.patch(path, relabel)))
    with pytest.raises(ApiError, match="may change only the nodefit.io/retry"):
        user.patch(path, relabel)
    assert user.patch(path, {"metadata": {"annotations": {"nodefit.io/retry": "now"}}})
    state = "/api/v1/namespaces/kube-system/configmaps/nodefit-rollout"
    assert user.request("PUT", state, user.get(state))
    doctor = ("doctor", "--kubeconfig", kubeconfig, "--config", host / "config.yaml")
    assert "may do all that `serve` does" in nodefit(*doctor, expect=None).stdout
