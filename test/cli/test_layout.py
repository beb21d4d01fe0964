"""Holds the source to the layout that the architecture page describes."""

import re

from harness.command import ROOT

TREES = ("matcher", "extender")


def text_of(folder):
    return "".join(each.read_text() for each in folder.rglob("*") if each.is_file())


def test_folders_include_only_what_the_architecture_page_says():
    rows = re.findall(
        r"^\| `((?:matcher|extender)/\w+)` \|.*\|(.*)\|$",
        (ROOT / "docs/internals/architecture.md").read_text(),
        re.MULTILINE,
    )
    folders = {f"{tree}/{each.name}" for tree in TREES for each in (ROOT / tree).glob("*/")}
    assert {name for name, _ in rows} == folders

    def in_full(user, name):
        """A name in the table is of the same tree if that has it, and else of matcher/."""
        own = f"{user.split('/')[0]}/{name}"
        return own if own in folders - {user} else f"matcher/{name}"

    uses = {name: {in_full(name, x) for x in re.findall(r"`(\w+)`", cell)} for name, cell in rows}

    def reachable(name):
        return {name}.union(*map(reachable, uses[name]))

    for name in folders:
        included = re.findall(r'#include "((?:matcher|extender)/\w+)/', text_of(ROOT / name))
        assert uses[name] <= set(included) <= reachable(name), name


def test_beast_and_libcurl_each_have_one_user():
    sources = [each for tree in TREES for each in (ROOT / tree).rglob("*") if each.is_file()]
    users = {"boost/asio": "http_server", "boost/beast": "http_server", "curl/": "http_client"}
    for library, user in users.items():
        assert {each.parent.name for each in sources if library in each.read_text()} == {user}


def test_tests_mirror_the_source():
    folders = [each for tree in TREES for each in (ROOT / "test" / tree).glob("**")]
    assert len(folders) > 20
    assert [each for each in folders if not (ROOT / each.relative_to(ROOT / "test")).is_dir()] == []
