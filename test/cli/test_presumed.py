"""Presumed needs, and what a node must have allocatable, in the commands' reports."""

import pytest

from harness.command import ROOT, nodefit
from harness.objects import gpu_pod, pod, requirement
from harness.serve import PLAIN_IMAGE
from harness.workloads import GPU, POOL, Dump, member, pool_node, workload

HINTS = requirement("hints", PLAIN_IMAGE, "vfio_pci", strength="Presumed")
NODES = [*pool_node("old-1"), *pool_node("new-1", "vfio_pci")]


@pytest.fixture
def dump(tmp_path):
    pods = [member("Deployment/web", PLAIN_IMAGE, on) for on in ("old-1", "new-1")]
    return Dump(tmp_path, [*NODES, HINTS, *pods, member("DaemonSet/agent", PLAIN_IMAGE, "old-1")])


def test_explain_shows_whether_a_presumed_need_is_in_force(dump):
    def verdicts(item):
        report = dump.report("explain", "-f", "-", given=[item])
        (need,) = report["needs"]
        assert need["strength"] == "presumed"
        return need["inForce"], {each["name"]: each["fits"] for each in report["nodes"]}

    assert verdicts(pod("p", PLAIN_IMAGE)) == (True, {"new-1": True, "old-1": False})
    for without_a_choice in (
        pod("p", PLAIN_IMAGE, nodeSelector={POOL: "old"}),
        pod("p", PLAIN_IMAGE, nodeName="old-1"),
        workload("DaemonSet", "agent", PLAIN_IMAGE),
    ):
        assert verdicts(without_a_choice) == (False, {"new-1": True, "old-1": True})
    assert "to drop it, delete that object" in dump.text("explain", "--image", PLAIN_IMAGE)


def test_audit_lists_a_pod_that_has_a_better_node(dump):
    text = dump.text("audit", expect=1)
    assert "Deployment/web" in text and "[presumed" in text and "DaemonSet/agent" not in text


def test_what_if_does_not_vouch_for_a_pod_whose_presumed_need_would_give_way(dump):
    dump.text("what-if", "--remove-pool", "old")
    text = dump.text("what-if", "--remove-pool", "new", expect=2)
    assert "Deployment/web" in text and "[presumed, but the Pod has no better node]" in text


def test_an_unknown_strength_is_an_error(tmp_path):
    file = tmp_path / "hints.yaml"
    file.write_text(
        "apiVersion: nodefit.io/v1alpha1\nkind: ImageRequirement\nmetadata: {name: a}\n"
        "spec:\n  images: [r.test/a]\n  infer: false\n  strength: presumed\n"
    )
    result = nodefit("lint", file, expect=1)
    assert 'hints.yaml:7:13: error: strength must be Required or Presumed, not "presumed"' in (
        result.stdout + result.stderr
    )


def test_a_cpu_node_is_no_home_for_a_gpu_pod():
    flags = ("-f", "pod.yaml", "--config", "config.yaml", "--cluster", "cluster.yaml")
    result = nodefit("explain", *flags, cwd=ROOT / "test/cases/reported/gpu-on-cpu-node", expect=1)
    assert "ruled out by too little allocatable nvidia.com/gpu (1): cpu-only" in result.stdout


def gpu_pool_node(name, *modules, **spec):
    objects = pool_node(name, *modules, **spec)
    objects[0]["status"]["allocatable"]["nvidia.com/gpu"] = "8"
    return objects


def test_a_cpu_node_that_fits_hides_no_mismatch_on_the_gpu_nodes(tmp_path):
    objects = [*pool_node("cpu-1", "nvidia"), *gpu_pool_node("gpu-1"), gpu_pod("train", GPU)]
    text = Dump(tmp_path, objects).text("audit", expect=1)
    assert "lack kernel.loadedmodule nvidia" in text and "too little allocatable" in text


def test_a_template_is_taken_to_tolerate_the_taint_of_its_gpu(tmp_path):
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
    dump = Dump(tmp_path, gpu_pool_node("gpu-1", "nvidia", taints=[taint]))
    text = dump.text("explain", "-f", "-", given=[gpu_pod("p", GPU)])
    assert "ExtendedResourceToleration" in text
    dump.text("explain", "-f", "-", given=[pod("p", GPU)], expect=1)
