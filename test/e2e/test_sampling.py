"""Under the scheduler's default sampling, Pods find the one fitting node among many."""

import time

import yaml

from harness.command import ROOT
from harness.objects import module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE


def test_the_one_fitting_node_is_found(plane, registry, serve, scheduler):
    api = plane.api
    names = [f"node-{i:04}" for i in range(1000)]
    modules = {"node-0777": ["vfio_pci"], "node-0333": ["nvidia"], "node-0555": ["ib_core"]}
    api.create_all(node(name) for name in names)
    api.create_all(node_feature(name, *modules.get(name, [])) for name in names)
    server = serve("--kubeconfig", plane.kubeconfig, registries=[registry.settings])
    scheduler(server.url)
    image = registry.push("dpdk:1", module_spec("vfio_pci"))

    for i in range(6):
        api.create(pod(f"alone-{i}", image))
        assert api.bound_node(f"alone-{i}", timeout=120) == "node-0777"
    assert server.metric("nodefit_wakes_total", cause="sample") > 0

    for i in range(5):
        api.create(pod(f"crowded-{i}", image))
        api.create_all(pod(f"other-{i}-{j}", PLAIN_IMAGE) for j in range(20))
    for i in range(5):
        assert api.bound_node(f"crowded-{i}", timeout=180) == "node-0777"
        assert all(api.bound_node(f"other-{i}-{j}") for j in range(20))

    # A Pod whose only fitting node is full evicts there, if it may.
    plane.add_priority_class("high", 100)
    api.create(pod("victim", PLAIN_IMAGE, cpu="60", nodeName="node-0555"))
    mpi = registry.push("mpi:1", module_spec("ib_core"))
    api.create(pod("urgent", mpi, cpu="60", priorityClassName="high"))
    assert api.bound_node("urgent", timeout=180) == "node-0555"

    # If it may not, it is woken for one round of sweeps and then left alone.
    api.create(pod("filler", PLAIN_IMAGE, cpu="60", nodeName="node-0333"))
    before = server.metric("nodefit_wakes_total", cause="sample")
    calls = server.metric("nodefit_requests_total", verb="filter")
    api.create(pod("stuck", registry.push("gpu:1", module_spec("nvidia")), cpu="60"))
    counts = [calls]

    def quiet_for_longer_than_any_back_off():
        time.sleep(1)
        counts.append(server.metric("nodefit_requests_total", verb="filter"))
        return len(counts) > 12 and calls < counts[-12] == counts[-1]

    wait_for("the sweeps to end", quiet_for_longer_than_any_back_off, 240)
    # Five sweeps of three windows. The scheduler makes some of the attempts by itself, whenever
    # the Pod's status message changes.
    assert counts[-1] - calls > 15
    # A wake of the Pod before may have been under way, but a second round would add 15.
    assert server.metric("nodefit_wakes_total", cause="sample") - before <= 16
    assert "nodeName" not in api.pod("stuck")["spec"]


def test_on_a_full_cluster_the_one_fitting_node_is_cleared(plane, registry, serve, scheduler):
    api = plane.api
    names = [f"node-{i:03}" for i in range(400)]
    api.create_all(node(name, cpu="1") for name in names)
    api.create_all(node_feature(name, *["vfio_pci"] * (name == "node-007")) for name in names)
    api.create_all(pod(f"on-{name}", PLAIN_IMAGE, cpu="1", nodeName=name) for name in names)
    server = serve("--kubeconfig", plane.kubeconfig, registries=[registry.settings])
    shipped = yaml.safe_load((ROOT / "manifests/static-pod/scheduler.yaml").read_text())
    scheduler(server.url, profiles=shipped["profiles"])
    image = registry.push("dpdk:2", module_spec("vfio_pci"))
    for rank in range(1, 5):
        plane.add_priority_class(f"rank-{rank}", rank)
        api.create(pod(f"urgent-{rank}", image, cpu="1", priorityClassName=f"rank-{rank}"))
        assert api.bound_node(f"urgent-{rank}") == "node-007"
    assert len(api.get("/api/v1/pods")["items"]) == len(names)
    assert server.metric("nodefit_refused_preemptions_total") == 0
