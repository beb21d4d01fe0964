"""The cases of test/cases/reported in which `explain` gave a false pass or a poor reason."""

import json

import pytest

from harness.command import ROOT, nodefit

CASES = ROOT / "test/cases/reported"


def explain_pod(case, file="pod.yaml"):
    flags = ("-f", file, "--config", "config.yaml", "--cluster", "cluster.yaml")
    return nodefit("explain", *flags, cwd=CASES / case, expect=1).stdout


def explain_spec(case, *flags, expect=1):
    source = ("--spec", "spec.yaml", "--cluster", "cluster.yaml")
    return nodefit("explain", *source, *flags, cwd=CASES / case, expect=expect)


@pytest.mark.parametrize(
    "case, file, kind",
    [
        ("workload-cr-skipped", "pod.yaml", "JobSet"),
        ("workload-kinds", "jobset.yaml", "JobSet"),
        ("workload-kinds", "ray.yaml", "Ray"),
    ],
)
def test_a_custom_workload_is_judged(case, file, kind):
    headlines = [each for each in explain_pod(case, file).splitlines() if each.startswith(kind)]
    assert any("0 of 1 nodes fit" in each for each in headlines)


def test_a_selector_that_rules_out_the_fitting_node_fails():
    output = explain_pod("explain-ignores-selector")
    assert "but the Pod can use none" in output
    assert "Fit, but ruled out by the Pod's nodeSelector (1)" in output


def test_a_dump_without_node_features_is_could_not_tell():
    result = explain_spec("nodes-labels-only", expect=2)
    assert "kubectl get nodes,nodefeatures -A -o json" in result.stderr and result.stdout == ""


def test_an_unpublished_feature_differs_from_one_that_does_not_match():
    nodes = json.loads(explain_spec("feature-not-published", "-o", "json").stdout)["nodes"]
    reasons = {each["name"]: each["reason"] for each in nodes}
    assert "publishes no pci.device" in reasons["dropped"]
    assert "pci.device" in reasons["other"] and "publish" not in reasons["other"]


def test_a_built_in_module_gets_a_hint():
    (node,) = json.loads(explain_spec("built-in-module", "-o", "json").stdout)["nodes"]
    (hint,) = node["hints"]
    assert "built in" in hint and "kernel.enabledmodule" in hint
    assert hint in explain_spec("built-in-module").stdout


def test_a_term_that_all_alternatives_share_is_shown_once():
    assert explain_spec("explain-repeats-rows").stdout.count("vendor=1002") == 1
