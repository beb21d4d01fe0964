"""A file that is named and holds nothing, as a failed export leaves it, is an error."""

import pytest

from harness.command import nodefit
from harness.objects import node, pod
from harness.serve import PLAIN_IMAGE, write_config, write_objects

EXPLAIN = "explain -f pod.json --config config.yaml --cluster cluster"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "cluster").mkdir()
    write_objects(tmp_path / "cluster/all.json", [node("a"), pod("p", PLAIN_IMAGE, nodeName="a")])
    write_objects(tmp_path / "pod.json", [pod("p", PLAIN_IMAGE)])
    write_config(tmp_path / "config.yaml")
    return lambda command, expect: nodefit(*command.split(), expect=expect, cwd=tmp_path).stderr


@pytest.mark.parametrize("contents", ["", " \r\n", "\ufeff", "# nothing\n---\n"])
@pytest.mark.parametrize(
    "command",
    [
        f"{EXPLAIN} --cluster",
        f"{EXPLAIN} -f",
        "audit --config config.yaml --cluster cluster --cluster",
        "draft --config config.yaml -f",
        "doctor -f pod.json -f",
    ],
)
def test_a_file_of_objects(run, tmp_path, command, contents):
    (tmp_path / "failed.yaml").write_text(contents)
    assert "failed.yaml: the file is empty" in run(f"{command} failed.yaml", 2)


def test_standard_input_and_a_file_of_authorities(run, tmp_path):
    assert "-: the file is empty" in run(f"{EXPLAIN} --cluster -", 2)
    (tmp_path / "ca.pem").write_text("\n")
    assert "ca.pem: the file is empty" in run(f"{EXPLAIN} --ca-file ca.pem", 2)


def test_in_a_folder_an_export_may_not_be_empty_but_a_rendered_template_may(run, tmp_path):
    (tmp_path / "rendered").mkdir()
    (tmp_path / "rendered/ingress.yaml").write_text("# Source: ingress.yaml\n")
    run(f"{EXPLAIN} -f rendered", 0)
    (tmp_path / "cluster/requirements.json").touch()
    assert "cluster/requirements.json: the file is empty" in run(EXPLAIN, 2)


@pytest.mark.parametrize("contents", ['{"kind": "List", "items": []}', "items: []\nkind: List\n"])
def test_an_empty_list_is_an_answer(run, tmp_path, contents):
    (tmp_path / "none.yaml").write_text(contents)
    assert run(f"{EXPLAIN} --cluster none.yaml -f none.yaml", 0) == ""
