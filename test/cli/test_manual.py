"""The manual's examples that need no cluster do what its pages say."""

import json
import shlex

import pytest
import yaml

from harness.chart import find, render
from harness.command import ROOT, nodefit
from harness.manual import blocks


@pytest.mark.parametrize(
    "page, folder, statuses",
    [("gardener.md", "examples/gardener", [0, 0, 1, 0]), ("explain.md", "examples", [0, 1])],
)
def test_commands_print_what_the_page_shows(page, folder, statuses):
    for session, status in zip(blocks(page, "console"), statuses, strict=True):
        command, output = session.split("\n", 1)
        args = shlex.split(command.removeprefix("$ nodefit "))
        assert nodefit(*args, cwd=ROOT / "manifests" / folder, expect=status).stdout == output


def test_the_values_for_eks_give_a_config_that_nodefit_accepts(tmp_path):
    install, ecr = map(yaml.safe_load, blocks("eks.md", "yaml"))
    objects = render(**{**install, **ecr, "config": {**install["config"], **ecr["config"]}})
    for name, text in find(objects, "ConfigMap", "nodefit")["data"].items():
        (tmp_path / name).write_text(text)
    nodefit("lint", "--strict", tmp_path / "config.yaml")


def test_the_specs_shown_are_lint_clean():
    specs = blocks("rules.md", "yaml") + blocks("writing-specs.md", "yaml")
    assert len(specs) >= 3
    for spec in specs:
        nodefit("lint", "--strict", "-", stdin=spec)


@pytest.mark.parametrize("count, status", [(3, 1), (4, 0)])
def test_the_template_shown_counts_gpus(tmp_path, count, status):
    gpus = [{"attributes": {"vendor": "10de", "class": "0302"}}] * count
    features = tmp_path / "features.json"
    features.write_text(json.dumps({"instances": {"pci.device": {"elements": gpus}}}))
    spec = next(each for each in blocks("rules.md", "yaml") if "varsTemplate" in each)
    nodefit("validate-node", "--spec", "-", "--features", features, stdin=spec, expect=status)
