"""Runs tests on each supported Kubernetes minor, and `doctor -f` on old and new.

Usage: matrix.py [MINOR]...
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.command import ROOT, nodefit
from harness.control_plane import ControlPlane
from harness.tools import ToolMissing
from harness.versions import FOR_DOCTOR, ON_SERVERS

JOB = ROOT / "test/e2e/job-with-policies.yaml"
POLICIES = ["spec.podFailurePolicy", "spec.podReplacementPolicy"]


# Steering's also hold the chart's admission policies to each minor's CEL.
SUITES = {
    "placement": ["e2e/test_placement.py"],
    "steering": [
        *("e2e/test_steering.py", "e2e/test_steering_upkeep.py", "e2e/test_steering_daemons.py"),
        *("-k", "gated_for or own_terms or says_why or account or marks_every or leaves_out"),
    ],
}


def passes(suite: str, minor: str) -> bool:
    # With CI set, a server that cannot be fetched is a failure and not a skip.
    env = {**os.environ, "NODEFIT_KUBE_VERSION": minor, "CI": "true"}
    env.pop("NODEFIT_KUBE_BIN", None)
    argv = [sys.executable, "-m", "pytest", *SUITES[suite]]
    return subprocess.run(argv, cwd=ROOT / "test", env=env).returncode == 0


def doctor_finds(minor: str, expected: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(ControlPlane(Path(folder), kubernetes=minor)) as plane:
            command = ("doctor", "-f", JOB, "--kubeconfig", plane.kubeconfig)
            shown = nodefit(*command, expect=None)
            print(shown.stdout + shown.stderr, end="", flush=True)
            if shown.returncode != (1 if expected else 0):
                return False
            (job,) = json.loads(nodefit(*command, "-o", "json", expect=None).stdout)["objects"]
            return bool(job["dropped"] == expected)


def main(chosen: list[str]) -> int:
    known = FOR_DOCTOR + ON_SERVERS
    if not set(chosen) <= set(known):
        print(f"{__doc__}MINOR is one of {', '.join(known)}.", file=sys.stderr)
        return 2
    results = {}
    for minor in chosen or known:
        print(f"== Kubernetes {minor}", flush=True)
        if minor in FOR_DOCTOR:
            results[f"{minor} doctor -f: policies dropped"] = doctor_finds(minor, POLICIES)
            continue
        for suite in SUITES:
            results[f"{minor} {suite}"] = passes(suite, minor)
        if minor == ON_SERVERS[-1]:
            results[f"{minor} doctor -f: policies kept"] = doctor_finds(minor, [])
    for name, passed in results.items():
        print(f"{'pass' if passed else 'FAIL'}  {name}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except ToolMissing as error:
        print(error, file=sys.stderr)
        sys.exit(2)
