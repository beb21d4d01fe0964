"""Finds the real programs that tests run against."""

import functools
import os
import subprocess
from pathlib import Path

from harness.command import ROOT

DEFAULT_KUBERNETES = os.environ.get("NODEFIT_KUBE_VERSION", "1.34")
SERVERS = ("etcd", "docker-registry", "prometheus", "promtool")
CLIENTS = ("kubectl", "helm", "oras", "crane")


class ToolMissing(Exception):
    """Makes a test skip, or fail under CI=true."""


@functools.cache
def _install(group: str) -> "subprocess.CompletedProcess[str]":
    script = ROOT / "third_party/install-test-tools.sh"
    return subprocess.run([script, group], capture_output=True, text=True, timeout=1200)


def tool(name: str, kubernetes: str | None = None) -> Path:
    """The program from the folder $NODEFIT_KUBE_BIN, or else installed into the tools cache.

    `kubernetes` asks for one minor, such as "1.31", of a Kubernetes server.
    """
    folder = os.environ.get("NODEFIT_KUBE_BIN")
    if folder and kubernetes is None and (Path(folder) / name).exists():
        return Path(folder) / name
    group = f"kubernetes-{kubernetes or DEFAULT_KUBERNETES}"
    if name in SERVERS + CLIENTS:
        group = "servers" if name in SERVERS else "clients"
    result = _install(group)
    if result.returncode != 0:
        raise ToolMissing(
            f"{name} is missing. Set NODEFIT_KUBE_BIN to a folder that holds it, or install "
            f"micromamba so that it can be fetched from conda-forge. {result.stderr.strip()}"
        )
    return Path(result.stdout.strip()) / name
