"""NFD's two lists of modules and two spellings, in explain, validate-node and the examples."""

import json

import pytest

from harness.command import ROOT, nodefit
from harness.objects import node, node_feature
from harness.serve import write_objects

LOADED, ENABLED = "kernel.loadedmodule", "kernel.enabledmodule"


def having(name, modules):
    """The NodeFeature of a node with huge pages, two network cards and these lists of modules."""
    item = node_feature(name)
    features = item["spec"]["features"]
    features["flags"] = {k: {"elements": {name: {} for name in v}} for k, v in modules.items()}
    features["attributes"]["memory.hugepages"] = {"elements": {"enabled": "true"}}
    cards = [{"attributes": {"vendor": each, "class": "0200"}} for each in ("8086", "15b3")]
    features["instances"] = {"pci.device": {"elements": cards}}
    return item


def pattern(text):
    return {"matchName": {"op": "InRegexp", "value": [text]}}


@pytest.mark.parametrize(
    "test, modules, hint",
    [
        ({"matchExpressions": {"ice": {"op": "Exists"}}}, {LOADED: ["ice"]}, f"so {LOADED} would"),
        (pattern("^vfio_pci$"), {ENABLED: ["vfio-pci"]}, "spells the module"),
        (pattern("^vfio-pci$"), {ENABLED: ["vfio_pci"]}, "write [-_] in the pattern"),
    ],
)
def test_a_near_miss_does_not_fit_and_gets_a_hint(tmp_path, test, modules, hint):
    rule = {"matchFeatures": [{"feature": ENABLED, **test}]}
    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps({"version": "v1alpha1", "compatibilities": [{"rules": [rule]}]}))
    near, far = having("near", modules), having("far", dict.fromkeys(modules, ["other"]))
    cluster = write_objects(tmp_path / "cluster.json", [node("near"), near, node("far"), far])
    report = nodefit("explain", "--spec", spec, "--cluster", cluster, "-o", "json", expect=1)
    hints = {each["name"]: each.get("hints", []) for each in json.loads(report.stdout)["nodes"]}
    assert hints["far"] == [] and [hint in each for each in hints["near"]] == [True]
    for features, expected in ((near, True), (far, False)):
        flags = ("--spec", spec, "--features", "-")
        result = nodefit("validate-node", *flags, stdin=json.dumps(features), expect=1)
        assert (hint in result.stderr) == expected


@pytest.mark.parametrize("example", ["dpdk", "rdma"])
@pytest.mark.parametrize("feature", [LOADED, ENABLED])
def test_the_examples_accept_either_list(example, feature):
    features = having("a", {feature: ["vfio_pci", "ib_uverbs", "mlx5_ib"]})
    flags = ("--spec", ROOT / f"manifests/examples/specs/{example}.yaml", "--features", "-")
    assert "Compatible." in nodefit("validate-node", *flags, stdin=json.dumps(features)).stdout


def test_a_module_that_is_sought_in_every_way_is_named_once(tmp_path):
    features = having("a", {LOADED: ["ice"], ENABLED: ["ice"]})
    cluster = write_objects(tmp_path / "cluster.json", [node("a"), features])
    spec = ROOT / "manifests/examples/specs/dpdk.yaml"
    text = nodefit("explain", "--spec", spec, "--cluster", cluster, expect=1).stdout
    assert f"lack {ENABLED} vfio_pci" in text and LOADED not in text and "vfio-pci" not in text
