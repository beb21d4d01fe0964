"""The manual's table of Kubernetes versions is true to the versions file."""

from harness import versions
from harness.command import ROOT


def test_the_table_is_that_of_the_file():
    assert versions.table() in (ROOT / "docs/reference/kubernetes-versions.md").read_text()


def test_the_file_keeps_the_policy():
    minors = [int(each.split(".")[1]) for each in versions.ON_SERVERS]
    assert minors == list(range(minors[0], minors[0] + 4))
    for newer, older in zip(versions.ROWS, versions.ROWS[1:]):
        assert newer["oldest"] == f"1.{int(older['newest'].split('.')[1]) + 1}"
    assert versions.ROWS[-1]["newest"] == f"1.{minors[0] - 1}"
