"""The first Pods with a new need go early, and still where their own rules say."""

import collections

import pytest

from harness.objects import machine, node_feature, pod
from harness.process import wait_for
from harness.steering import TAINT, fit_labels, metric

pytest_plugins = ["harness.steering"]

ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
# Labelling them takes 12 s or more, and the zone c comes last.
ZONES = {f"n{i:03}": "abc"[i // 200] for i in range(600)}


@pytest.fixture(scope="module")
def large(steered, tmp_path_factory):
    steered.folder = tmp_path_factory.mktemp("homes")
    api = steered.api
    api.create_all(machine(name, {ZONE: zone, HOST: name}) for name, zone in ZONES.items())
    api.create_all(node_feature(name, "common") for name in ZONES)
    api.create_all([machine("bare", {ZONE: "a"}), node_feature("bare")])
    steered.start()
    yield steered
    steered.reset()


def member(name, group, image, **spec):
    item = pod(name, image, **spec)
    item["metadata"]["labels"] = {"group": group}
    return item


def nodes_before_all_labels(cluster, *items):
    """The Pods' need must be a new one."""
    api = cluster.api
    for item in items:
        api.create(item)
    nodes = [api.bound_node(item["metadata"]["name"]) for item in items]
    assert metric(cluster.replicas[0], "nodefit_steering_outdated_nodes") > 0
    assert not api.events("Preempted")
    return nodes


def test_a_rollout_keeps_its_spread_over_the_zones(large):
    for i, name in enumerate(("n198", "n199", "n398", "n399")):
        large.api.create(member(f"old-{i}", "web", large.image("old"), nodeName=name))
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    rule["labelSelector"] = {"matchLabels": {"group": "web"}}
    image = large.image("web", "common", "web")
    items = [member(f"web-{i}", "web", image, topologySpreadConstraints=[rule]) for i in range(2)]
    zones = collections.Counter(ZONES[name] for name in nodes_before_all_labels(large, *items))
    assert zones == {"c": 2}


def test_a_pod_joins_the_one_that_it_must_be_near(large):
    large.api.create(member("cache", "cache", large.image("old"), nodeName="n397"))
    wanted = {"key": "group", "operator": "In", "values": ["cache", "other"]}
    term = {"topologyKey": HOST, "labelSelector": {"matchExpressions": [wanted]}}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    item = pod("near", large.image("near", "common", "near"), affinity=affinity)
    assert nodes_before_all_labels(large, item) == ["n397"]


def test_a_new_volume_is_made_in_a_zone_of_its_class(large):
    api = large.api
    api.request(
        "POST",
        "/apis/storage.k8s.io/v1/storageclasses",
        {
            "metadata": {"name": "zonal"},
            "provisioner": "disks.example.test",
            "volumeBindingMode": "WaitForFirstConsumer",
            "allowedTopologies": [{"matchLabelExpressions": [{"key": HOST, "values": ["n395"]}]}],
        },
    )
    claims = "/api/v1/namespaces/default/persistentvolumeclaims"
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    api.request(
        "POST",
        claims,
        {"metadata": {"name": "data"}, "spec": {**spec, "storageClassName": "zonal"}},
    )
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    api.create(pod("db", large.image("db", "common", "db"), volumes=[volume]))

    def selected():
        annotations = api.get(f"{claims}/data")["metadata"].get("annotations", {})
        return annotations.get("volume.kubernetes.io/selected-node")

    assert wait_for("the scheduler's choice", selected) == "n395"
    assert metric(large.replicas[0], "nodefit_steering_outdated_nodes") > 0


def test_a_pending_pod_is_bound_only_once_its_nodes_label_has_settled(large):
    api = large.api
    api.create(pod("late", large.image("late", "late")))
    large.event("NoFittingNode", "late")
    outdated = "nodefit_steering_outdated_nodes"
    wait_for("all other labels", lambda: metric(large.replicas[0], outdated) == 0, 180)
    version = api.get("/api/v1/nodes?limit=1")["metadata"]["resourceVersion"]
    api.delete(node_feature("bare"))
    api.create(node_feature("bare", "late"))
    assert api.bound_node("late") == "bare"
    query = f"watch=1&timeoutSeconds=1&resourceVersion={version}&fieldSelector=metadata.name=bare"
    states = [each["object"] for each in api.watch(f"/api/v1/nodes?{query}")]
    labelled = next(each for each in states if fit_labels(each))
    assert labelled["spec"]["taints"] == [{**TAINT, "value": "settling"}]
    assert not states[-1]["spec"].get("taints")
