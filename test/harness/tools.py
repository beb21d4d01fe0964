"""Finds the real programs that tests run against."""

import functools
import os
import subprocess
from pathlib import Path

from harness.command import ROOT

DEFAULT_KUBERNETES = os.environ.get("NODEFIT_KUBE_VERSION", "1.34")
SERVERS = ("etcd", "docker-registry", "prometheus", "promtool")
CLIENTS = ("kubectl", "helm", "oras", "crane")
INSTALLER = "third_party/install-test-tools.sh"
NO_MICROMAMBA = 3  # An exit status of the installer.
REMEDY = "To get what is missing, run:"


class ToolMissing(Exception):
    """Makes a test skip, or fail under CI=true.

    The message is one line and names no single program, so that suite.py can count tests by cause.
    """

    def __init__(self, why: str, command: str) -> None:
        super().__init__(f"{why} {REMEDY} {command}")


@functools.cache
def _install(group: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([ROOT / INSTALLER, group], capture_output=True, text=True, timeout=1200)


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
    if result.returncode == NO_MICROMAMBA:
        raise ToolMissing(
            "Kubernetes, Helm, oras and crane are fetched with micromamba, which is not installed.",
            "bash <(curl -L https://micro.mamba.pm/install.sh)",
        )
    if result.returncode != 0:
        said = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
        raise ToolMissing(f"Fetching {group} failed ({said}).", f"{INSTALLER} {group}")
    return Path(result.stdout.strip()) / name
