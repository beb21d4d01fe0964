"""A real kube-scheduler places Pods by the specs that oras attached to their images."""

import contextlib
import time

import pytest

from harness.api_proxy import ApiProxy
from harness.objects import gpu_node, gpu_pod, module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE

FLEET = {"bare": [], "vfio": ["vfio_pci"], "rdma": ["ib_core"], "both": ["vfio_pci", "ib_core"]}


def add_nodes(api, *names, **settings):
    for name in names:
        api.create(node(name, **settings))
        api.create(node_feature(name, *FLEET[name]))


@pytest.fixture
def start(plane, registry, serve, scheduler):
    def start_both(kubeconfig=plane.kubeconfig, extender=None, **config):
        server = serve("--kubeconfig", kubeconfig, registries=[registry.settings], **config)
        scheduler(server.url, extender=extender)
        return server

    return start_both


@pytest.mark.parametrize("node_cache", [True, False])
def test_pods_land_on_fitting_nodes(plane, registry, start, node_cache):
    api = plane.api
    add_nodes(api, *FLEET)
    start(extender={"nodeCacheCapable": node_cache})
    dpdk = registry.push("dpdk:1", module_spec("vfio_pci"))
    mpi = registry.push("mpi:1", module_spec("ib_core"))
    weighted = registry.push("weighted:1", module_spec(ib_core=100, vfio_pci=10))
    for i in range(6):
        api.create(pod(f"one-{i}", dpdk))
        api.create(pod(f"two-{i}", dpdk, initContainers=[{"name": "init", "image": mpi}]))
        api.create(pod(f"heavy-{i}", weighted))
    for i in range(6):
        assert api.bound_node(f"one-{i}") in ("vfio", "both")
        assert api.bound_node(f"two-{i}") == "both"
        assert api.bound_node(f"heavy-{i}") in ("rdma", "both")


def test_an_image_without_a_spec_is_kept_off_old_drivers(plane, registry, start):
    api = plane.api
    api.create(gpu_node("old", "11.8"))
    server = start()

    def join(name, cuda, **info):
        """As a real node is, it is unschedulable at first. One that nodefit has not seen passes."""
        known = server.metric("nodefit_index_nodes")
        api.create(gpu_node(name, cuda, **info) | {"spec": {"unschedulable": True}})
        wait_for("the index", lambda: server.metric("nodefit_index_nodes") > known)
        api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": False}})

    builds = [registry.push(f"llm:{each}", platform=f"linux/{each}") for each in ("amd64", "arm64")]
    for each in builds:
        variables = ("--env", "NVIDIA_REQUIRE_CUDA=cuda>=12.4", "--env", "NVIDIA_REQUIRE_X=oops")
        registry.crane("mutate", *variables, each)
    image = f"{registry.host}/llm:3"
    registry.crane("index", "append", *(f"--manifest={each}" for each in builds), "-t", image)
    api.create(gpu_pod("llm", image))
    gap = f"node(s) have CUDA 11.8, but NVIDIA_REQUIRE_CUDA of {image} needs 12"
    api.pending_message("llm", f"1 {gap}")
    (warning,) = wait_for("the warning", lambda: api.events("ImageWarning"))
    assert 'NVIDIA_REQUIRE_X has the term "oops"' in warning["message"]

    # No node had this platform so far, so its config has to be read before it can be judged.
    join("old-arm", "11.8", architecture="arm64")
    api.pending_message("llm", f"2 {gap}")
    join("new", "12.4")
    assert api.bound_node("llm", timeout=15) == "new"

    join("recent", "12.2")
    for i in range(4):
        api.create(gpu_pod(f"more-{i}", image))
    assert {api.bound_node(f"more-{i}") for i in range(4)} == {"new"}


def test_a_pending_pod_says_why_and_is_bound_once_a_node_fits(plane, registry, start):
    api = plane.api
    add_nodes(api, "bare", "rdma")
    server = start()
    image = registry.push("dpdk:1.4", module_spec("vfio_pci"))
    api.create(pod("needy", image))
    api.create(pod("ordinary", registry.push("ordinary:1")))
    api.pending_message("needy", f"2 node(s) lack kernel.loadedmodule vfio_pci, needed by {image}")
    assert api.bound_node("ordinary") in ("bare", "rdma")

    # Past the scheduler's own retry, the Pod is asleep, and nothing wakes it in vain.
    time.sleep(4)
    calls = server.metric("nodefit_requests_total", verb="filter")
    time.sleep(2)
    assert server.metric("nodefit_requests_total", verb="filter") == calls

    api.replace(node_feature("bare", "vfio_pci"))
    assert api.bound_node("needy", timeout=15) == "bare"
    assert server.metric("nodefit_wakes_total", cause="node") == 1


def test_a_restart_wakes_the_pods_left_waiting(plane, registry, start):
    api = plane.api
    add_nodes(api, "bare")
    server = start()
    api.create(pod("needy", registry.push("dpdk:1", module_spec("vfio_pci"))))
    api.pending_message("needy", "lack kernel.loadedmodule vfio_pci")
    time.sleep(4)
    server.kill()
    api.replace(node_feature("bare", "vfio_pci"))
    server.start()
    assert api.bound_node("needy") == "bare"
    assert server.metric("nodefit_wakes_total", cause="startup") == 1


@pytest.mark.parametrize("node_cache", [True, False])
def test_preemption_evicts_only_on_a_fitting_node(plane, registry, start, node_cache):
    api = plane.api
    add_nodes(api, "bare", "vfio", cpu="1")
    for name, value in (("low", 1), ("middle", 2), ("high", 100)):
        plane.add_priority_class(f"{name}-{node_cache}".lower(), value)

    def ranked(name, image, rank, **spec):
        return pod(name, image, cpu="1", priorityClassName=f"{rank}-{node_cache}".lower(), **spec)

    # Left to itself, the scheduler would evict the Pod of lower priority, on the unfit node.
    api.create(ranked("on-bare", PLAIN_IMAGE, "low", nodeName="bare"))
    api.create(ranked("on-vfio", PLAIN_IMAGE, "middle", nodeName="vfio"))
    start(extender={"nodeCacheCapable": node_cache})
    api.create(ranked("nowhere", registry.push("gpu:1", module_spec("nvidia")), "high"))
    api.pending_message("nowhere", "Insufficient cpu")
    uid = api.pod("nowhere")["metadata"]["uid"]
    (event,) = wait_for(
        "the Event",
        lambda: [e for e in api.events("PreemptionRefused") if e["involvedObject"]["uid"] == uid],
    )
    assert "lack kernel.loadedmodule nvidia" in event["message"]
    api.create(ranked("urgent", registry.push("dpdk:1", module_spec("vfio_pci")), "high"))
    assert api.bound_node("urgent") == "vfio"
    names = {each["metadata"]["name"] for each in api.get("/api/v1/pods")["items"]}
    assert names == {"on-bare", "urgent", "nowhere"}


def test_a_declared_feature_is_honoured(plane, start, cleanup):
    api = plane.api
    feature = "RestartAllContainersOnContainerExits"
    api.create(node("old", labels={feature: "true"}))
    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(plane)))
    start(proxy.kubeconfig)
    api.create(pod("needy", PLAIN_IMAGE, annotations={"nodefit.io/declared-features": feature}))
    api.create(
        pod("misspelt", PLAIN_IMAGE, annotations={"nodefit.io/declared-features": "Restart"})
    )
    api.create(pod("ordinary", PLAIN_IMAGE))
    api.pending_message("needy", f"1 node(s) lack declared feature {feature}")
    api.pending_message("misspelt", 'unknown feature "Restart"')
    assert api.bound_node("ordinary") == "old"
    api.create(node("new", declared=[feature]))
    assert api.bound_node("needy") == "new"


def test_a_feature_is_inferred_from_the_pods_spec(plane, start, cleanup):
    api = plane.api
    api.create_all([node("old"), node("new", declared=["Sctp"])])
    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(plane)))
    when = [{"path": "containers[].ports[].protocol", "equals": "SCTP"}]
    start(proxy.kubeconfig, declaredFeatures={"custom": [{"name": "Sctp", "when": when}]})
    for i in range(5):
        needy = pod(f"needy-{i}", PLAIN_IMAGE)
        needy["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "protocol": "SCTP"}]
        api.create(needy)
    assert {api.bound_node(f"needy-{i}") for i in range(5)} == {"new"}


def test_a_running_pod_is_warned_when_its_node_drifts(plane, registry, start):
    api = plane.api
    add_nodes(api, "both")
    server = start()
    api.create(pod("dpdk", registry.push("dpdk:1", module_spec("vfio_pci"))))
    api.create(pod("mpi", registry.push("mpi:1", module_spec("ib_core"))))
    assert {api.bound_node("dpdk"), api.bound_node("mpi")} == {"both"}
    api.replace(node_feature("both", "ib_core"))
    (event,) = wait_for("the drift Event", lambda: api.events("NodeNoLongerFits"))
    assert (event["type"], event["involvedObject"]["name"]) == ("Warning", "dpdk")
    assert "lack kernel.loadedmodule vfio_pci" in event["message"]
    assert server.metric("nodefit_drifted_pods_total") == 1
    assert "deletionTimestamp" not in api.pod("dpdk")["metadata"]
