"""Runs `nodefit draft`, and tries what it prints on nodes."""

import json
import platform
import subprocess
from pathlib import Path
from typing import Any

from harness.command import nodefit
from harness.images import FLAGS, cpu_features
from harness.objects import Object, node
from harness.serve import write_objects

# The tests compile x86-64 programs with this machine's gcc.
IS_X86_64 = platform.machine() == "x86_64"
V2, V3 = "-Wl,-z,x86-64-v2", "-Wl,-z,x86-64-v3"


def draft(*args: object, **settings: Any) -> "subprocess.CompletedProcess[str]":
    """Keeps no results, so that no test depends on another."""
    return nodefit("draft", "--plain-http", "--no-cache", *args, **settings)


def findings(*args: object, **settings: Any) -> Any:
    """What `-o json` says of the only platform of the only image."""
    (image,) = json.loads(draft(*args, "-o", "json", **settings).stdout)["images"]
    (only,) = image["platforms"]
    return only


def levels(*args: object, **settings: Any) -> tuple[str | None, str | None]:
    """The level that is required, and the one that is preferred."""
    found = findings(*args, **settings)
    return found["required"].get("level"), found["preferred"].get("level")


def cluster_of_levels() -> list[Object]:
    """A node named after each level, and "arm" and "no-nfd", which publish no features."""
    objects = [node("arm", architecture="arm64"), node("no-nfd")]
    for level in FLAGS:
        objects += [node(level), cpu_features(level, level)]
    return objects


def fitting(spec: str, folder: Path) -> dict[str, int]:
    """The score of each node of `cluster_of_levels` that fits. The spec must lint cleanly."""
    nodefit("lint", "--strict", "-", stdin=spec)
    (folder / "spec.yaml").write_text(spec)
    cluster = write_objects(folder / "cluster.json", cluster_of_levels())
    result = nodefit("explain", "--spec", folder / "spec.yaml", "--cluster", cluster, "-o", "json")
    nodes = json.loads(result.stdout)["nodes"]
    return {each["name"]: each["score"] for each in nodes if each["fits"]}
