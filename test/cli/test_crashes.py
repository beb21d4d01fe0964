"""`audit` and `explain` put a crash down to its node from files alone, with no nodefit running."""

import contextlib
import json
import shutil

import pytest

from harness.command import ROOT, nodefit
from harness.scripted_registry import ScriptedRegistry

SOURCE = ("--config", "config.yaml", "--cluster", "cluster.yaml")


@pytest.fixture
def case(tmp_path):
    with contextlib.closing(ScriptedRegistry()) as registry:
        registry.push("cache:1")
        shutil.copytree(
            ROOT / "test/cases/reported/crash-on-old-node", tmp_path, dirs_exist_ok=True
        )
        for file in tmp_path.glob("*.yaml"):
            file.write_text(file.read_text().replace("REG", registry.host))
        yield tmp_path


def test_audit_lists_the_pod_whose_init_container_dies_and_what_its_node_lacks(case):
    report = json.loads(nodefit("audit", *SOURCE, "-o", "json", cwd=case, expect=1).stdout)
    ((pod,),) = (each["pods"] for each in report["unfit"])
    assert (pod["name"], pod["node"], report["unfit"][0]["otherNodeFits"]) == (
        "cache-1",
        "old",
        True,
    )
    assert (
        "illegal instruction on old, which lacks AVX, AVX2, and is healthy on new" in pod["reason"]
    )


def test_explain_says_that_the_node_does_not_fit(case):
    report = json.loads(nodefit("explain", "-n", "shop", *SOURCE, "-o", "json", cwd=case).stdout)
    assert {each["name"]: each["fits"] for each in report["nodes"]} == {"old": False, "new": True}
    (need,) = (each for each in report["needs"] if each["origin"] == "learned")
    assert "lacks AVX, AVX2" in need["evidence"]


@pytest.mark.parametrize("setting", ["repair: {learn: false}", "infer: {enabled: false}"])
def test_learning_can_be_switched_off(case, setting):
    with (case / "config.yaml").open("a") as config:
        config.write(f"{setting}\n")
    assert "0 do not fit" in nodefit("audit", *SOURCE, cwd=case).stdout
