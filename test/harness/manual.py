"""Reads the pages under docs/, and their examples."""

import re

from harness.command import ROOT


def page_text(name: str) -> str:
    """The page of that file name, whichever part of the manual it is in."""
    (path,) = ROOT.glob(f"docs/*/{name}")
    return path.read_text()


def blocks(page: str, language: str) -> list[str]:
    """The contents of the page's fenced code blocks in that language."""
    return re.findall(rf"^```{language}\n(.*?)^```", page_text(page), re.MULTILINE | re.DOTALL)
