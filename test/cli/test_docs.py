"""Keeps the manual true to the code."""

import re
import shutil

import yaml

from harness.certs import Authority
from harness.command import ROOT, nodefit
from harness.manual import blocks

EXAMPLES = ROOT / "manifests/examples"
PAGES = sorted(ROOT.glob("docs/**/*.md"))


def test_links_lead_to_pages_and_headings():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("bench/*.md"), *PAGES]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, f"{page.name} links to {path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("bench/*.md")]
    assert len(pages) > 20
    assert [page for page in pages if f"]({page.relative_to(ROOT)})" not in readme] == []


def test_the_reference_config_loads_and_has_every_key(tmp_path):
    text = blocks("configuration.md", "yaml")[0]
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    shutil.copy(Authority(tmp_path).cert, tmp_path / "ca.pem")
    (tmp_path / "providers.yaml").write_text("kind: CredentialProviderConfig")
    (tmp_path / "config.yaml").write_text(text)
    source = ("--config", tmp_path / "config.yaml", "--cluster", EXAMPLES / "cluster")
    assert "1 of 4 nodes fit" in nodefit("explain", "--image", "vendor/dpdk:1", *source).stdout

    loader = (ROOT / "extender/config/load.cc").read_text()
    key_lists = re.findall(r"read_\.Map\([^;{]*\{([^}]*)\}", loader)
    keys = set(re.findall(r'"(\w+)"', "".join(key_lists)))
    assert len(keys) > 40
    assert keys == set(re.findall(r"(\w+):(?: |$)", yaml.dump(yaml.safe_load(text)), re.MULTILINE))
