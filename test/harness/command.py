"""Runs nodefit's commands."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NODEFIT_BUILD", ROOT / "build"))
NODEFIT = BUILD / "nodefit"


def environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    """This process's environment, less all that could lead to a real cluster, proxy or login."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("KUBE", "DOCKER_"))
    }
    return {**kept, "KUBECONFIG": "/nonexistent", "DOCKER_CONFIG": "/nonexistent", **(extra or {})}


def nodefit(
    *args: object,
    expect: int | None = 0,
    stdin: str = "",
    env: dict[str, str] | None = None,
    cwd: Path = ROOT,
) -> "subprocess.CompletedProcess[str]":
    """Runs nodefit to its end and checks its exit status, unless `expect` is None."""
    result = subprocess.run(
        [NODEFIT, *map(str, args)],
        input=stdin,
        capture_output=True,
        text=True,
        env=environment(env),
        cwd=cwd,
        timeout=120,
    )
    assert expect in (None, result.returncode), (
        f"exit status {result.returncode}\n{result.stdout}{result.stderr}"
    )
    return result
