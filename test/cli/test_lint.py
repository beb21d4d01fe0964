"""nodefit lint, and the JSON Schema that editors use for the same files."""

import json

import jsonschema
import pytest
import yaml

from harness.command import ROOT, nodefit

EXAMPLES = sorted((ROOT / "manifests/examples/specs").glob("*.yaml"))
SCHEMA = json.loads((ROOT / "manifests/spec.schema.json").read_text())


def spec_of(expression):
    term = {"feature": "k8s.label", "matchExpressions": {"x": expression}}
    return {"version": "v1alpha1", "compatibilities": [{"rules": [{"matchFeatures": [term]}]}]}


def test_examples_pass_lint_and_the_schema():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert len(EXAMPLES) >= 5
    assert nodefit("lint", "--strict", *EXAMPLES).stdout == ""
    for example in EXAMPLES:
        jsonschema.validate(yaml.safe_load(example.read_text()), SCHEMA)


def test_a_warning_fails_only_under_strict():
    spec = (ROOT / "manifests/examples/specs/dpdk.yaml").read_text().replace("8086", "0x8086")
    assert nodefit("lint", "-", stdin=spec).stdout.startswith("-:29:34: warning: ")
    nodefit("lint", "--strict", "-", stdin=spec, expect=1)


def test_invalid_is_1_and_unreadable_is_2(tmp_path):
    broken = tmp_path / "broken.yaml"
    broken.write_text("version: v1alpha1\na: b: c\n")
    assert nodefit("lint", broken, *EXAMPLES, expect=1).stdout.startswith(f"{broken}:2:5: error: ")
    result = nodefit("lint", tmp_path / "absent.yaml", broken, expect=2)
    assert "absent.yaml: No such file" in result.stderr
    assert "broken.yaml" in result.stdout


def test_a_folders_specs_requirements_and_configs_are_checked_and_its_other_files_are_not():
    report = nodefit("lint", "--strict", "-o", "json", ROOT / "manifests/examples").stdout
    # Beside the specs there are an ImageRequirement and two configs.
    assert json.loads(report) == {"files": len(EXAMPLES) + 3, "findings": []}
    result = nodefit("lint", ROOT / "manifests/examples/pods", expect=2)
    assert "has no spec, ImageRequirement or config" in result.stderr


def test_json_gives_the_place_of_each_finding(tmp_path):
    (tmp_path / "config.yaml").write_text("apiVersion: nodefit.io/v1alpha1\nkind: Config\nmod: 1\n")
    (tmp_path / "job.yaml").write_text("kind: Job\n")
    dpdk = (ROOT / "manifests/examples/specs/dpdk.yaml").read_text()
    (tmp_path / "spec.yaml").write_text(dpdk.replace("8086", "0x8086"))
    report = json.loads(nodefit("lint", "-f", tmp_path, "-o", "json", expect=1).stdout)
    assert '"mode"' in report["findings"][0]["message"] and report["files"] == 2
    keys = ("file", "line", "column", "severity")
    assert [[each[key] for key in keys] for each in report["findings"]] == [
        [f"{tmp_path}/config.yaml", 3, 1, "error"],
        [f"{tmp_path}/spec.yaml", 29, 34, "warning"],
    ]


def test_schema_and_parser_agree_on_operators_and_value_counts():
    operators = SCHEMA["definitions"]["expression"]["properties"]["op"]["enum"]
    validator = jsonschema.Draft7Validator(SCHEMA)
    for op in [*operators, "Equals"]:
        for count in range(4):
            spec = spec_of({"op": op, "value": ["1", "5", "9"][:count]})
            nodefit("lint", "-", stdin=json.dumps(spec), expect=int(not validator.is_valid(spec)))


@pytest.mark.parametrize(
    "spec",
    [
        {"version": "v1alpha1", "compatibilities": []},
        {"version": "v1alpha1", "compatibilities": [{"rules": [{"matchFeature": []}]}]},
        {**spec_of({"op": "Exists"}), "version": "v2"},
        spec_of({"op": "In", "values": ["a"]}),
        spec_of({"op": "Gt", "value": ["1"], "type": "semver"}),
    ],
)
def test_schema_and_parser_both_refuse(spec):
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(spec)
    nodefit("lint", "-", stdin=json.dumps(spec), expect=1)
