"""Reads the versions file, which drives the test matrix and the manual's table."""

import json

from harness.command import ROOT

ROWS: list[dict[str, str]] = json.loads(
    (ROOT / "extender/cli/doctor/kubernetes-versions.json").read_text()
)
# Oldest first.
ON_SERVERS = [row["oldest"] for row in reversed(ROWS) if row["testing"] == "servers"]
FOR_DOCTOR = [row["doctorTestedOn"] for row in ROWS if "doctorTestedOn" in row]


def table() -> str:
    testing = {"servers": "On real servers", "shapes": "By object shapes only", "none": "Untested"}
    lines = ["| Kubernetes | Tested | Loses |", "|---|---|---|"]
    for row in ROWS:
        oldest, newest = row.get("oldest"), row.get("newest")
        name = oldest if oldest == newest else f"{oldest} to {newest}"
        if newest is None:
            name = f"{oldest} and later"
        if oldest is None:
            name = f"{newest} and earlier"
        lines.append(f"| {name} | {testing[row['testing']]} | {row['loses']} |")
    return "\n".join(lines) + "\n"
