"""Reads the examples out of the pages under docs/."""

import re

from harness.command import ROOT


def blocks(page: str, language: str) -> list[str]:
    """The contents of the page's fenced code blocks in that language."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
