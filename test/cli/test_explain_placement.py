"""`nodefit explain` heeds a Pod's own rules about nodes, and says what it found."""

import contextlib
import json
import re

import pytest

from harness.affinity import expression, requiring
from harness.objects import module_spec, pod
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE
from harness.workloads import GPU, POOL, RDMA, VFIO, Dump, fleet, member, pool_node, workload

TAINT = {"key": "dedicated", "value": "hpc", "effect": "NoSchedule"}
CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    nodes = [
        *pool_node("web-1"),
        *pool_node("net-1", "vfio_pci", taints=[{**TAINT, "effect": "PreferNoSchedule"}]),
        *pool_node("net-2", "vfio_pci", unschedulable=True),
        *pool_node("hpc-1", "vfio_pci", "ib_core", taints=[TAINT]),
    ]
    return Dump(tmp_path_factory.mktemp("dump"), nodes)


@pytest.mark.parametrize(
    "spec, rule",
    [
        ({}, "the taint dedicated=hpc:NoSchedule"),
        ({"tolerations": [{**TAINT, "value": "other"}]}, "the taint dedicated=hpc:NoSchedule"),
        ({"tolerations": [TAINT], "nodeSelector": {POOL: "web"}}, "the Pod's nodeSelector"),
        (
            {"affinity": requiring({"matchExpressions": [expression(POOL, "NotIn", "hpc")]})},
            "the Pod's required node affinity",
        ),
        ({"nodeName": "web-1"}, "the Pod's nodeName"),
    ],
)
def test_the_rule_that_keeps_a_pod_off_its_only_fitting_node_is_named(dump, spec, rule):
    given = [pod("p", RDMA, **spec)]
    text = dump.text("explain", "-f", "-", given=given, expect=1)
    assert text.startswith("p: 1 of 4 nodes fit, but the Pod can use none\n")
    assert f"Fit, but ruled out by {rule} (1): hpc-1\n" in text
    node = dump.report("explain", "-f", "-", given=given, expect=1)["nodes"][0]
    keys = ("name", "pool", "fits", "eligible", "ruledOutBy")
    assert [node[key] for key in keys] == ["hpc-1", "hpc", True, False, rule]


def test_tolerations_open_a_tainted_or_cordoned_node(dump):
    def ruled_out(*tolerations):
        report = dump.report("explain", "-f", "-", given=[pod("p", VFIO, tolerations=tolerations)])
        return {n["name"]: n["ruledOutBy"] for n in report["nodes"] if not n["eligible"]}

    assert ruled_out(TAINT) == {"net-2": "a cordon"}
    assert list(ruled_out(CORDON)) == ["hpc-1"]
    assert ruled_out({"operator": "Exists"}) == {}


def test_a_daemon_set_must_fit_every_node_that_it_targets(dump):
    text = dump.text("explain", "-f", "-", given=[workload("DaemonSet", "agent", VFIO)], expect=1)
    # A DaemonSet's Pods tolerate a cordon.
    assert "3 of 4 nodes fit; it targets 3, of which 1 do not fit\n" in text
    assert "Targeted, but unfit (1): web-1\n" in text
    narrowed = workload("DaemonSet", "agent", VFIO, nodeSelector={POOL: "net"})
    dump.text("explain", "-f", "-", given=[narrowed, workload("Deployment", "web", VFIO)])


def test_stored_pods_of_every_shape_stand_in_for_their_workloads_templates(tmp_path):
    pods = [
        member("RayCluster/ray", PLAIN_IMAGE, "web-1"),
        member("RayCluster/ray", PLAIN_IMAGE, "web-2"),
        member("RayCluster/ray", GPU),
        *(member("DaemonSet/agent", VFIO, on, namespace="ops") for on in ("net-1", "web-2")),
    ]
    dump = Dump(tmp_path, [*fleet(), *pods])
    assert re.findall(r"^RayCluster.*", dump.text("explain", "-n", "default", expect=1), re.M) == [
        "RayCluster/ray: 0 of 4 nodes fit (Pod ray-pending)",
        "RayCluster/ray: 4 of 4 nodes fit (Pod ray-web-1)",
    ]
    text = dump.text("explain", "-n", "ops", expect=1)
    assert text.startswith("DaemonSet/agent: 2 of 4 nodes fit; it targets 2, of which 1 do not")
    assert "Targeted, but unfit (1): web-2\n" in text


def test_nodes_are_counted_by_pool_and_wide_lists_each(dump):
    given = [pod("p", VFIO)]
    assert dump.report("explain", "-f", "-", given=given)["pools"] == [
        {"name": "hpc", "nodes": 1, "fitting": 1, "usable": 0},
        {"name": "net", "nodes": 2, "fitting": 2, "usable": 1},
        {"name": "web", "nodes": 1, "fitting": 0, "usable": 0},
    ]
    text = dump.text("explain", "-f", "-", given=given)
    assert re.search(r"^net +2 +2 +1$", text, re.M) and "RULED OUT BY" not in text
    assert "Free room on the nodes" in text and text.endswith("are not modelled.\n")
    wide = dump.text("explain", "-f", "-", "-o", "wide", given=given)
    rows = dict(re.findall(r"^(\w+-\d) +\w+ +(yes|no) ", wide, re.M))
    assert rows == {"hpc-1": "yes", "net-1": "yes", "net-2": "yes", "web-1": "no"}


def test_several_images_are_one_pod_that_may_use_any_node(dump):
    report = dump.report("explain", "--image", VFIO, "--image", RDMA)
    assert [each["name"] for each in report["nodes"] if each["fits"]] == ["hpc-1"]
    assert all(each["eligible"] for each in report["nodes"])


def test_the_set_that_matched_is_named_and_so_are_images_without_a_spec(tmp_path):
    spec = json.loads(module_spec("nvidia", "ib_core"))
    spec["compatibilities"][1]["description"] = "Talks over InfiniBand"
    with contextlib.closing(ScriptedRegistry()) as registry:
        solver, bare = registry.push("solver:1", json.dumps(spec)), registry.push("bare:1")
        dump = Dump(tmp_path, fleet(), registries=[registry.settings])
        given = [pod("p", solver, bare, PLAIN_IMAGE)]
        text = dump.text("explain", "-f", "-", given=given)
        report = dump.report("explain", "-f", "-", given=given)
    (match,) = report["nodes"][0]["matches"]
    assert (match["image"], match["description"]) == (solver, "Talks over InfiniBand")
    assert "ib_core" in match["set"]
    assert f"matches set {match['set']} of {solver}: Talks over InfiniBand\n" in text
    assert f"{bare} has no compatibility spec.\n" in text
    assert f"{PLAIN_IMAGE} is skipped by the config.\n" in text
    coverage = {each["image"]: each["coverage"] for each in report["images"]}
    assert coverage == {solver: "spec", bare: "platform", PLAIN_IMAGE: "skipped"}
