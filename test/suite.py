"""Runs CTest, and then says how many tests were skipped, why, and what would make them run.

Usage: suite.py BUILD [CTEST_FLAG]...

CTest's own totals count a skipped test as passed, and a whole Python file as one test.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from harness.tools import REMEDY

PYTEST_SKIPS = re.compile(r"^SKIPPED \[(\d+)\] .*?: (.*)", re.MULTILINE)
GTEST_SKIP = re.compile(r": Skipped\n(?!\[)(.+)")


def count_skips(report: Path) -> Counter[str]:
    """The number of skipped tests for each reason, from CTest's JUnit report."""
    skips: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        output = case.findtext("system-out", "")
        # A Python file that failed may have skipped other tests, so every output is searched.
        found = PYTEST_SKIPS.findall(output)
        for count, reason in found:
            skips[reason] += int(count)
        # A missing program is "skipped" in the report too, but CTest counts it as a failure.
        if not found and any(each.get("message", "").startswith("SKIP_")
                             for each in case.iter("skipped")):
            said = GTEST_SKIP.search(output)
            skips[f"{case.get('name')}: {said[1] if said else 'no reason was given'}"] += 1
    return skips


def summary(skips: Counter[str]) -> str:
    """Lists the reasons with the commonest last, where it is seen first."""
    total = skips.total()
    if total == 0:
        return "No test was skipped."
    lines = [f"{total} {'test was' if total == 1 else 'tests were'} SKIPPED and did not run:"]
    for reason, count in reversed(skips.most_common()):
        why, _, command = reason.partition(f" {REMEDY} ")
        lines.append(f"{count:5}  {why}")
        if command:
            lines.append(f"       {REMEDY} {command}")
    return "\n".join(lines)


def main(build: str, flags: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        argv = ["ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error"]
        # The reasons come last in a test's output, and CTest keeps only so much of it.
        argv += ["--test-output-size-passed", "65536", "--test-output-truncation", "head"]
        status = subprocess.run([*argv, "--output-junit", str(report), *flags]).returncode
        if report.exists():
            print(f"\n{summary(count_skips(report))}")
    return status


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], sys.argv[2:]))
