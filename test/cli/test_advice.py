"""The webhook's warnings about Pods and workloads, called directly, with nodes from files."""

import contextlib
import threading

import pytest

from harness.objects import module_spec, pod
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE, write_objects
from harness.webhook import Webhook
from harness.workloads import (
    GPU,
    IMAGE_RULES,
    POOL,
    RDMA,
    VFIO,
    custom,
    fleet,
    member,
    template,
    workload,
    write_specs,
)


@pytest.fixture
def scripted():
    with contextlib.closing(ScriptedRegistry()) as registry:
        yield registry


@pytest.fixture
def hook(tmp_path):
    return Webhook(tmp_path)


@pytest.fixture
def start(tmp_path, serve, hook, scripted):
    write_specs(tmp_path)
    flags = ("--cluster", write_objects(tmp_path / "nodes.json", fleet()), *hook.flags)
    shared = {"images": IMAGE_RULES, "registries": [scripted.settings]}
    return lambda **config: serve(*flags, **shared, **config)


@pytest.fixture
def warnings(hook):
    """The warnings for a write, which must be allowed."""

    def of(item, old=None, **request):
        group, _, version = item["apiVersion"].rpartition("/")
        resource = {"group": group, "version": version, "resource": item["kind"].lower() + "s"}
        response = hook.review(item, old, resource=resource, **request)
        assert response["allowed"]
        return response.get("warnings", [])

    return of


def test_what_fits_no_node_is_allowed_with_a_warning(start, warnings):
    start()
    assert warnings(pod("p", VFIO)) == warnings(workload("Deployment", "a", VFIO)) == []
    assert warnings(pod("p", GPU)) == [
        "nodefit: the Pod fits no node that it can use: "
        f"4 node(s) lack kernel.loadedmodule nvidia, needed by {GPU}"
    ]
    (pinned,) = warnings(workload("CronJob", "a", RDMA, nodeSelector={POOL: "web"}))
    assert pinned.startswith("nodefit: the Pod template fits no node that it can use: 2 node(s)")
    assert pinned.endswith("1 node(s) fit but are ruled out by the Pod's nodeSelector")
    (partly,) = warnings(workload("DaemonSet", "a", VFIO))
    assert "does not fit 2 of the 4 nodes that the DaemonSet targets" in partly
    assert warnings(workload("DaemonSet", "a", VFIO, nodeSelector={POOL: "net"})) == []


def test_needs_that_no_scheduler_will_heed_are_warned_of(start, warnings):
    start(schedulerNames=["nodefit"])
    (warning,) = warnings(workload("Job", "a", VFIO))
    assert '"default-scheduler" does not ask nodefit' in warning
    assert warning.endswith("set schedulerName: nodefit")
    assert warnings(workload("Job", "a", VFIO, schedulerName="nodefit")) == []
    assert warnings(workload("Job", "a", PLAIN_IMAGE)) == []


def test_writes_that_nobody_waits_for_get_no_warning(start, warnings):
    start()
    misfit = workload("Deployment", "a", GPU)
    assert warnings(misfit, workload("Deployment", "a", VFIO)) != []
    assert warnings(misfit, misfit, dryRun=True) != []
    assert warnings(misfit, misfit) == []
    assert warnings(member("StatefulSet/db", GPU)) == []
    assert warnings(workload("Deployment", "a", GPU, "kube-system")) == []


def test_only_a_dry_run_hears_of_what_was_not_checked(start, warnings, scripted):
    start()
    many = custom("example.test/v1", "Fleet", {"parts": [template(GPU)] * 20})
    assert len(warnings(many)) == 16 and "template spec.parts[15] fits no" in warnings(many)[15]
    assert "not fully checked" in warnings(many, dryRun=True)[16]
    for item in (workload("Job", "a", f"{scripted.host}/absent:1"), workload("Job", "a", "$IMAGE")):
        assert warnings(item) == []
        (warning,) = warnings(item, dryRun=True)
        assert "was not fully checked" in warning


def test_a_slow_registry_does_not_hold_a_write_up(start, warnings, scripted, cleanup):
    server = start()
    answer = threading.Event()
    cleanup.callback(answer.set)
    scripted.scripts.append(lambda call: not answer.wait())
    job = workload("Job", "a", scripted.push("slow:1", module_spec("nvidia")))
    (warning,) = warnings(job, dryRun=True)
    assert "not fully checked" in warning and "ask again" in warning
    answer.set()
    server.wait_until("the verdict", lambda: "fits no node" in "".join(warnings(job)))


def test_audit_logs_a_rejection_but_not_a_wait_for_a_look_up(start, scripted, cleanup):
    server = start(mode="Audit")
    answer = threading.Event()
    cleanup.callback(answer.set)
    scripted.scripts.append(lambda call: not answer.wait())
    waiting = pod("waiting", scripted.push("slow:1", module_spec("vfio_pci")))
    for each in (waiting, pod("misfit", GPU)):
        assert server.filter(each, ["web-1"]) == (["web-1"], {})
    server.wait_until("the log", lambda: "default/misfit" in server.log())
    assert server.log().count("would have been rejected") == 1
