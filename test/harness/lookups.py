"""A small fleet in a file, and ways to see what a look-up makes of an image on it.

A test file gets the fixtures by naming this module in `pytest_plugins`.
Its helpers are imported before that, so: PYTEST_DONT_REWRITE
"""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness.certs import Authority
from harness.command import nodefit
from harness.objects import module_spec, node, node_feature, pod
from harness.scripted_registry import ScriptedRegistry
from harness.serve import Serve, write_config, write_objects

NODES = ["bare", "rdma", "vfio"]
VFIO = module_spec("vfio_pci")
RDMA = module_spec("ib_core")
BRIEF_TRUST = {"tagsTrustedFor": "2s"}


class Fleet:
    """Has the NODES, each with the module of its name. `registries` go into every config."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.registries: list[ScriptedRegistry] = []
        self.file = folder / "cluster.jsonl"
        self.write()

    def write(self, **architectures: str) -> None:
        nodes = [node(name, architecture=architectures.get(name, "amd64")) for name in NODES]
        modules: list[list[str]] = [[], ["ib_core"], ["vfio_pci"]]
        features = [node_feature(name, *each) for name, each in zip(NODES, modules)]
        write_objects(self.file, nodes + features)

    def add_registry(self, tls: bool = False) -> ScriptedRegistry:
        name = f"ca-{len(self.registries)}"
        self.registries.append(ScriptedRegistry(Authority(self.folder, name) if tls else None))
        return self.registries[-1]

    def config(self, **config: Any) -> dict[str, Any]:
        return {"registries": [each.settings for each in self.registries], **config}

    def _explain(self, image: str, env: dict[str, str] | None, config: dict[str, Any]) -> Any:
        file = write_config(self.folder / "explain.yaml", **self.config(**config))
        flags = ("--config", file, "--cluster", self.file, "-o", "json")
        return nodefit("explain", "--image", image, *flags, expect=None, env=env)

    def fitting(self, image: str, env: dict[str, str] | None = None, **config: Any) -> list[str]:
        """The nodes that `explain` finds fit. The look-up must succeed."""
        result = self._explain(image, env, config)
        assert result.returncode in (0, 1), result.stderr
        return sorted(each["name"] for each in json.loads(result.stdout)["nodes"] if each["fits"])

    def failure(self, image: str, env: dict[str, str] | None = None, **config: Any) -> str:
        """What `explain` says of a look-up that must fail."""
        result = self._explain(image, env, config)
        assert result.returncode == 2, result.stdout + result.stderr
        return str(result.stderr)


def passing(server: Serve, *images: str) -> list[str]:
    return server.filter(pod("app", *images), NODES)[0]


def reason(server: Serve, *images: str) -> str:
    """The one reason for which every node must be rejected."""
    names, reasons = server.filter(pod("app", *images), NODES)
    assert names == []
    (text,) = set(reasons.values())
    return text


def outlast_trust(server: Serve, image: str) -> None:
    """Returns once the tags that `server` has looked up so far are no longer trusted.

    `image` must be new to it and have a spec. Its tag is the last to be resolved again.
    """

    def checks() -> float:
        return server.metric("nodefit_tag_checks_total", result="unchanged")

    def is_checked() -> bool:
        server.filter(pod("app", image), NODES)
        return checks() > before

    before = checks()
    server.wait_until("a tag's check", is_checked)


def write_program(path: Path, source: str) -> Path:
    """A fake credential helper or plugin, in Python. `here` is its folder."""
    preamble = "import json, os, pathlib, sys\nhere = pathlib.Path(__file__).parent\n"
    path.write_text(f"#!{sys.executable} -S\n{preamble}{source}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def fleet(tmp_path: Path) -> Iterator[Fleet]:
    created = Fleet(tmp_path)
    yield created
    for each in created.registries:
        each.close()


@pytest.fixture
def scripted(fleet: Fleet) -> ScriptedRegistry:
    return fleet.add_registry()


@pytest.fixture
def serve_fleet(fleet: Fleet, serve: Callable[..., Serve]) -> Callable[..., Serve]:
    def start(*flags: object, **config: Any) -> Serve:
        return serve("--cluster", fleet.file, *flags, **fleet.config(**config))

    return start


@pytest.fixture
def closing(cleanup: contextlib.ExitStack) -> Callable[[Any], Any]:
    """Returns its argument, which is closed after the test."""
    return lambda server: cleanup.enter_context(contextlib.closing(server))
