"""The examples in the manual's pages on specs and on Gardener do what the pages say."""

import json
import shlex

import pytest

from harness.command import ROOT, nodefit
from harness.manual import blocks


def test_the_gardener_walk_through():
    sessions = blocks("gardener.md", "console")
    assert len(sessions) >= 4
    for session in sessions:
        command, output = session.split("\n", 1)
        result = nodefit(
            *shlex.split(command.removeprefix("$ nodefit ")),
            cwd=ROOT / "manifests/examples/gardener",
            expect=1 if "unservable" in command else 0,
        )
        assert result.stdout == output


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
