"""What `nodefit audit` says of coverage, of pending Pods, and of what enforcing would strand."""

import contextlib
import re

import pytest

from harness.command import nodefit
from harness.objects import gpu_node, gpu_pod, module_spec, pod
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE
from harness.workloads import GPU, POOL, RDMA, VFIO, Dump, fleet, member

CUDA_12 = {"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=12.4"]}}


@pytest.fixture
def scripted():
    with contextlib.closing(ScriptedRegistry()) as registry:
        yield registry


def test_coverage_says_how_each_image_is_checked(tmp_path, scripted):
    images = {
        "spec": scripted.push("spec:1", module_spec("vfio_pci")),
        "platform": scripted.push("bare:1"),
        "skipped": PLAIN_IMAGE,
        "failed": f"{scripted.host}/absent:1",
    }
    pods = [pod(name, image, namespace=name, nodeName="net-1") for name, image in images.items()]
    images["inferred"] = scripted.tag("llm:1", scripted.manifest("llm", config=CUDA_12))
    pods.append(gpu_pod("inferred", images["inferred"]))
    pods[-1]["metadata"]["namespace"] = "inferred"
    objects = [*fleet(), gpu_node("gpu", "12.4"), *pods]
    dump = Dump(tmp_path, objects, registries=[scripted.settings])

    listed = dump.report("audit", expect=2)["images"]
    assert {each["coverage"]: each["image"] for each in listed} == images
    assert all((each["pods"], each["namespaces"]) == (1, [each["coverage"]]) for each in listed)
    summary = "Coverage of 5 images: 1 spec, 1 inferred, 1 platform, 1 skipped, 1 failed\n"
    assert summary in dump.text("audit", expect=2)

    for name, status in {"spec": 0, "inferred": 0, "platform": 1, "skipped": 1}.items():
        dump.text("audit", "-n", name)
        dump.text("audit", "-n", name, "--require-coverage", expect=status)

    unchecked = Dump(tmp_path, objects, registries=[scripted.settings], checkPlatform=False)
    (image,) = unchecked.report("audit", "-n", "platform", "--require-coverage", expect=1)["images"]
    assert image["coverage"] == "none"


def test_a_cluster_where_nothing_is_checked_says_so(tmp_path):
    dump = Dump(tmp_path, [*fleet(), member("StatefulSet/db", PLAIN_IMAGE, "web-1")])
    assert "1 image(s) have neither a spec nor an inferred need" in dump.text("audit")
    for words in (["audit"], ["what-if", "--remove-pool", "web"]):
        for flag in ("-n", "-l"):
            error = nodefit(*words, flag, "tpyo", *dump.flags, expect=2).stderr
            assert f'found no running or pending Pod with {flag} "tpyo"' in error


def test_each_unfit_workload_says_whether_another_node_fits(tmp_path):
    pods = [
        member("StatefulSet/movable", VFIO, "web-1"),
        member("StatefulSet/homeless", GPU, "web-1"),
        member("StatefulSet/pinned", VFIO, "web-1", nodeSelector={POOL: "web"}),
        member("DaemonSet/agent", VFIO, "web-1"),
        member("StatefulSet/fine", VFIO, "net-1"),
    ]
    dump = Dump(tmp_path, [*fleet(), *pods])
    unfit = dump.report("audit", expect=1)["unfit"]
    assert {each["workload"]: each["otherNodeFits"] for each in unfit} == {
        "StatefulSet/movable": True,
        "StatefulSet/homeless": False,
        "StatefulSet/pinned": False,
        "DaemonSet/agent": False,
    }
    text = dump.text("audit", expect=1)
    assert re.search(r"StatefulSet/movable +1 +web-1 +yes +node\(s\) lack .* vfio_pci", text)
    assert "Enforcing would strand 3 workload(s)" in text
    assert dump.report("audit", "-l", "app in (fine)")["pods"] == 1


def test_a_pending_pod_fails_only_if_it_has_no_node(tmp_path):
    pods = [
        member("Job/waiting", RDMA),
        member("Job/stuck", RDMA, nodeSelector={POOL: "net"}),
        member("Job/exempt", GPU, namespace="kube-system"),
    ]
    dump = Dump(tmp_path, [*fleet(), *pods])
    report = dump.report("audit", expect=1)
    assert [report[key] for key in ("pods", "pendingPods", "exemptPods", "unfit")] == [0, 3, 1, []]
    (stuck,) = report["pending"]
    assert stuck["workload"] == "Job/stuck"
    reason = stuck["pods"][0]["reason"]
    assert "ib_core" in reason and "ruled out by the Pod's nodeSelector" in reason
    assert "3 pending Pods: 1 fit no node\n" in dump.text("audit", expect=1)
    dump.text("audit", "-l", "app!=stuck", "--require-coverage")
