"""What each release's users wrote still opens. The files in test/released never change.

`config.yaml` is that release's reference config, with every key, and `values.yaml` its chart's.
`requirements.yaml` is its example as each kind. What nodefit itself stores is kept beside the tests
of its readers.
"""

import json
import shutil

import pytest
import yaml

from harness.certs import Authority
from harness.chart import IMAGE, config_of, render
from harness.command import ROOT, nodefit
from harness.images import cpu_features
from harness.objects import node
from harness.serve import write_config, write_objects

RELEASED = ROOT / "test/released"
EXAMPLES = ROOT / "manifests/examples"
each_release = pytest.mark.parametrize("release", sorted(each.name for each in RELEASED.iterdir()))


@each_release
def test_a_config_with_every_key_loads(release, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    shutil.copy(Authority(tmp_path).cert, tmp_path / "ca.pem")
    (tmp_path / "providers.yaml").write_text("kind: CredentialProviderConfig")
    shutil.copy(RELEASED / release / "config.yaml", tmp_path)
    source = ("--config", tmp_path / "config.yaml", "--cluster", EXAMPLES / "cluster")
    assert "1 of 4 nodes fit" in nodefit("explain", "--image", "vendor/dpdk:1", *source).stdout


@each_release
def test_a_copy_of_the_charts_values_renders(release):
    values = yaml.safe_load((RELEASED / release / "values.yaml").read_text())
    values["image"] |= IMAGE
    config = config_of(render(**values))
    assert config["lookups"]["pullSecrets"] == values["pullSecrets"]
    assert config["schedulerNames"] == [values["scheduler"]["name"]]


def test_both_kinds_of_requirement_are_still_required(tmp_path):
    nodes = [node("old"), cpu_features("old", "x86-64-v2")]
    nodes += [node("new"), cpu_features("new", "x86-64-v3")]
    flags = ("--cluster", write_objects(tmp_path / "nodes.json", nodes))
    flags += ("--cluster", RELEASED / "5fa581c/requirements.yaml")
    flags += ("--config", write_config(tmp_path / "config.yaml"), "-n", "shop", "-o", "json")
    report = json.loads(nodefit("explain", "--image", "mongo:8.0", *flags).stdout)
    assert {(each["object"], each["strength"]) for each in report["needs"]} == {
        ("ClusterImageRequirement mongo", "required"),
        ("ImageRequirement shop/mongo", "required"),
    }
    assert [each["name"] for each in report["nodes"] if each["fits"]] == ["new"]
