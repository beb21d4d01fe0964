"""Which nodes a steered Pod's affinity selects: those that exist, and those yet to come.

No real autoscaler runs here; see harness.autoscalers, and test/karpenter.
"""

import contextlib
import random

import pytest

from harness.affinity import expression, preferred_terms, required_terms, requiring, selects
from harness.autoscalers import INSTANCE_TYPE, KARPENTER_POOL, karpenter_launch, would_scale_up
from harness.command import nodefit
from harness.control_plane import ControlPlane
from harness.objects import machine, module_spec, node_feature, pod
from harness.process import wait_for
from harness.steering import POOL, TAINT, is_gated, metric, starting

pytest_plugins = ["harness.steering"]

MODULES = ["m0", "m1", "m2", "m3"]
PLATFORMS = ["linux/amd64", "linux/arm64", "windows/amd64"]


def some(chance, items, least=0):
    return chance.sample(items, chance.randint(least, len(items)))


def random_term(chance, names):
    tests = [
        expression("zone", chance.choice(["In", "NotIn"]), *some(chance, ["1", "2", "3"], 1)),
        expression("zone", chance.choice(["Gt", "Lt"]), "2"),
        expression(POOL, chance.choice(["Exists", "DoesNotExist"])),
        # Steering adds this very expression for some images.
        expression("kubernetes.io/os", "In", "linux"),
    ]
    term = {"matchExpressions": chance.sample(tests, chance.randint(0, 2))}
    if chance.random() < 0.2:
        term["matchFields"] = [expression("metadata.name", "NotIn", chance.choice(names))]
    return term


@pytest.mark.parametrize("seed", range(3))
def test_the_affinity_selects_exactly_the_nodes_that_fit_and_that_the_pod_allows(cluster, seed):
    chance, api, scripted = random.Random(seed), cluster.api, cluster.scripted
    pools = [{}, {POOL: "a"}, {POOL: "b"}, {POOL: "c"}]
    pools += [{KARPENTER_POOL: "a", INSTANCE_TYPE: "x"}] * (seed != 0)
    # Each node's platform, and its modules if NFD has described it.
    nodes = {
        f"n{i}": (chance.choice(PLATFORMS), None if i % 8 == 0 else some(chance, MODULES))
        for i in range(24)
    }
    for name, (platform, modules) in nodes.items():
        api.create(machine(name, {"zone": chance.choice("123"), **chance.choice(pools)}, platform))
        if modules is not None:
            api.create(node_feature(name, *modules))
    # Each image's platforms, and the modules of which it needs one.
    images = {}
    for i in range(10):
        platforms, modules = some(chance, PLATFORMS, 1), chance.sample(MODULES, i % 3)
        index = scripted.index([scripted.manifest(f"{seed}-{i}", each) for each in platforms])
        if modules:
            scripted.attach(index["digest"], module_spec(*modules))
        images[f"{scripted.host}/random@{index['digest']}"] = (platforms, modules)
    # A node of Karpenter's is open until NFD has described it, or this time is up.
    cluster.start(steering={"featureTimeout": "1s"})
    wait_for("samples", lambda: len(cluster.status()["samples"]) >= 2)

    def fits(image, name):
        (platforms, wanted), (platform, has) = images[image], nodes[name]
        return platform in platforms and (not wanted or bool(set(wanted) & set(has or [])))

    pods = []
    for i in range(40):
        terms = [random_term(chance, list(nodes)) for _ in range(chance.randint(0, 3))]
        spec = {"affinity": requiring(*terms)} if terms else {}
        spec["nodeSelector"] = {"zone": "1"} if chance.random() < 0.1 else {}
        pods.append(pod(f"cold-{i}", *chance.sample(list(images), chance.randint(1, 2)), **spec))
    api.create_all(pods)
    cold = [cluster.ungated(each["metadata"]["name"]) for each in pods]
    warm = [cluster.dry_run({**x, "metadata": {"name": "w", "namespace": "default"}}) for x in pods]
    assert not any(map(is_gated, warm))

    labelled = api.get("/api/v1/nodes")["items"]
    sizes = set()
    for original, *steered in zip(pods, cold, warm):
        expected = {
            each["metadata"]["name"]
            for each in labelled
            if selects(original, each)
            and all(
                fits(x["image"], each["metadata"]["name"]) for x in original["spec"]["containers"]
            )
        }
        sizes.add(len(expected))
        for result in steered:
            assert {x["metadata"]["name"] for x in labelled if selects(result, x)} == expected
        if expected:
            assert api.bound_node(original["metadata"]["name"]) in expected
    assert 0 in sizes and len(sizes) > 4


@pytest.fixture
def simulation(tmp_path, cleanup):
    (tmp_path / "simulation").mkdir()
    plane = cleanup.enter_context(contextlib.closing(ControlPlane(tmp_path / "simulation")))
    cleanup.callback(plane.start_scheduler(tmp_path / "simulation", None).kill)
    return plane.api


def test_only_a_fitting_pool_is_scaled_up_from_zero(cluster, simulation):
    api = cluster.api
    cluster.add_nodes({POOL: "a"}, a1=["vfio_pci"])
    cluster.add_nodes({POOL: "b"}, b1=[])
    first = cluster.start()
    cluster.wait_for_samples("a1", "b1")
    cluster.remove_nodes("a1")
    first.close()
    replica = cluster.start()

    api.create(pod("waits", cluster.image("dpdk", "vfio_pci")))
    api.pending_message("waits", "didn't match Pod's node affinity")
    waiting = api.pod("waits")
    # An empty group's template has the provider's labels. Any other's copies one of its nodes.
    for pool, grows in (("a", True), ("b", False), ("unlisted", False)):
        labels = machine("", {POOL: pool})["metadata"]["labels"]
        assert would_scale_up(simulation, waiting, labels) == grows
    assert not would_scale_up(simulation, waiting, cluster.node("b1")["metadata"]["labels"])

    other = {"key": "example.test/other", "effect": "PreferNoSchedule"}
    api.create({**machine("a2", {POOL: "a"}), "spec": {"taints": [TAINT, other]}})
    api.pending_message("waits", "untolerated taint")
    assert cluster.marks("a2") == ["tainted"]
    api.create(node_feature("a2", "vfio_pci"))
    assert api.bound_node("waits") == "a2"
    assert cluster.marks("a2") == ["fit"] and cluster.node("a2")["spec"]["taints"] == [other]
    assert would_scale_up(simulation, waiting, cluster.node("a2")["metadata"]["labels"])
    assert metric(replica, "nodefit_steering_wrong_forecasts_total") == 0


def test_a_new_node_that_belies_the_forecast_gets_no_pod(cluster):
    api, image = cluster.api, cluster.image("dpdk", "vfio_pci")
    cluster.add_nodes({POOL: "a"}, a1=["vfio_pci"])
    replica = cluster.start(steering={"featureTimeout": "3s"})
    cluster.wait_for_samples("a1")
    cluster.remove_nodes("a1")
    api.create_all([pod("waits", image), pod("bold", image, tolerations=[{"operator": "Exists"}])])
    assert [len(required_terms(cluster.ungated(each))) for each in ("waits", "bold")] == [2, 1]

    api.create_all(starting(machine(name, {POOL: "a"})) for name in ("changed", "silent"))
    api.create(node_feature("changed"))
    for name in ("changed", "silent"):
        wait_for(f"{name} to be judged", lambda: cluster.marks(name) == ["unfit"])
    api.pending_message("waits", "2 node(s) didn't match Pod's node affinity")
    cluster.wait_for_samples("changed")
    assert metric(replica, "nodefit_steering_wrong_forecasts_total") == 2
    api.create(pod("later", image))
    assert len(required_terms(cluster.ungated("later"))) == 1

    api.create(node_feature("silent", "vfio_pci"))
    assert api.bound_node("waits") == api.bound_node("bold") == "silent"


def test_under_cluster_autoscaler_a_pool_that_nobody_listed_still_grows(
    cluster, simulation, cleanup
):
    api = cluster.api
    name = {"namespace": "kube-system", "name": "cluster-autoscaler-status"}
    status = api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": name})
    cleanup.callback(api.delete, status)
    cluster.add_nodes({POOL: "b"}, b1=[])
    cluster.add_nodes({POOL: "lacking"}, c1=[])
    replica = cluster.start()
    cluster.wait_for_samples("b1")
    api.create(pod("waits", cluster.image("dpdk", "vfio_pci")))
    waiting = cluster.ungated("waits")
    for pool, grows in (("unlisted", True), ("b", False)):
        labels = machine("", {POOL: pool})["metadata"]["labels"]
        assert would_scale_up(simulation, waiting, labels) == grows
    assert not would_scale_up(simulation, waiting, cluster.node("c1")["metadata"]["labels"])

    flags = ("--config", replica.folder / "config/config.yaml")
    report = nodefit("doctor", *flags, "--kubeconfig", cluster.plane.kubeconfig, expect=None).stdout
    assert "before nodefit has judged it" in " ".join(report.split())


def test_karpenter_launches_no_type_that_is_known_not_to_fit_and_forges_no_label(cluster):
    kinds = {"a-small": [], "a-large": ["ib_core"], "a-metal": ["ib_core", "vfio_pci"]}
    kinds |= {"b-small": [], "b-metal": ["vfio_pci", "nvidia"]}
    for name, modules in kinds.items():
        pool, size = name.split("-")
        cluster.add_nodes({KARPENTER_POOL: pool, INSTANCE_TYPE: size}, **{name: modules})
    cluster.start()
    cluster.wait_for_samples(*kinds)
    pools = dict.fromkeys(("a", "b"), ["small", "large", "metal", "never-seen"])

    def launch(name, *modules, **weighted):
        cluster.api.create(pod(name, cluster.image(name, *modules, **weighted)))
        found = karpenter_launch(cluster.ungated(name), pools)
        assert found is None or not found.stamped
        return found and (found.pool, found.instance_types)

    # These Pods run, so this is also what consolidation and drift would replace their nodes with.
    assert launch("rdma", "ib_core") == ("a", ["large", "metal", "never-seen"])
    assert launch("gpu", "nvidia") == ("b", ["large", "metal", "never-seen"])
    assert launch("weighted", ib_core=50, vfio_pci=100) == ("a", ["large", "metal", "never-seen"])
    assert preferred_terms(cluster.api.pod("weighted")) == []
    cluster.remove_nodes(*kinds)
    assert launch("from-zero", "vfio_pci") == ("a", ["metal", "never-seen"])
    assert launch("nowhere", "absent") == ("a", ["never-seen"])

    scripted = cluster.scripted
    arm = scripted.tag("arm:1", scripted.manifest("arm", "linux/arm64"))
    cluster.api.create(pod("torn", arm, cluster.image("amd")))
    assert karpenter_launch(cluster.ungated("torn"), pools).instance_types == ["never-seen"]
