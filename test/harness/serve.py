"""Runs `nodefit serve`, and calls it as a scheduler would."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from harness import loopback
from harness.command import NODEFIT
from harness.objects import Object
from harness.process import Process, free_port

# An image that the tests' configs skip, so that no look-up leaves the machine.
PLAIN_IMAGE = "plain.test/app:1"


def write_config(path: Path, **config: Any) -> Path:
    """Writes a config, atomically. Images that are not on a listed registry are skipped.

    A failed look-up counts at once, unless the test gives `lookups.patience`. With None for that,
    nodefit's own default holds.
    """
    lookups = {"patience": "0s", **config.get("lookups", {})}
    config["lookups"] = {key: value for key, value in lookups.items() if value is not None}
    on_loopback = [{"match": f"{each['host']}/*"} for each in config.get("registries", [])]
    config["images"] = [*config.get("images", []), *on_loopback, {"match": "*", "skip": True}]
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps({"apiVersion": "nodefit.io/v1alpha1", "kind": "Config", **config}))
    return draft.replace(path)


def write_objects(path: Path, objects: Sequence[Object]) -> Path:
    path.write_text("".join(json.dumps(each) + "\n" for each in objects))
    return path


def metric_sum(scrape: str, name: str, **labels: str) -> float:
    """The sum of the series of `name` that have these labels. Fails if there is none."""
    values = [
        float(match[2])
        for match in re.finditer(rf"^{name}(\{{.*\}})? (\S+)$", scrape, re.MULTILINE)
        if all(f'{key}="{value}"' in (match[1] or "") for key, value in labels.items())
    ]
    assert values, f"no series {name} {labels}"
    return sum(values)


class Service(Process):
    """A command that runs until stopped. Health and metrics are read from --metrics-listen."""

    def __init__(
        self, folder: Path, *argv: object, env: dict[str, str] | None = None, **config: Any
    ) -> None:
        self.metrics_port = free_port()
        self.config_file = write_config(folder / f"config-{self.metrics_port}.yaml", **config)
        super().__init__(
            [
                *(NODEFIT, *argv, "--config", self.config_file),
                *("--metrics-listen", f"127.0.0.1:{self.metrics_port}"),
            ],
            folder / f"nodefit-{self.metrics_port}.log",
            env,
        )

    def wait_ready(self, timeout: float = 60) -> Self:
        self.wait_until("nodefit", lambda: self.get("/readyz")[0] == 200, timeout)
        return self

    def reconfigure(self, **config: Any) -> None:
        """Replaces the config and waits until it is in force."""
        pattern = re.compile(r'fingerprint="(\w+)"')
        before = pattern.findall(self.get("/metrics")[1])
        write_config(self.config_file, **config)
        self.wait_until("a reload", lambda: pattern.findall(self.get("/metrics")[1]) != before)

    def get(self, path: str) -> tuple[int, str]:
        return loopback.send(self.metrics_port, "GET", path)

    def metric(self, name: str, **labels: str) -> float:
        return metric_sum(self.get("/metrics")[1], name, **labels)


class Serve(Service):
    """`flags` must name the cluster."""

    def __init__(
        self, folder: Path, *flags: object, env: dict[str, str] | None = None, **config: Any
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        listen = ("--listen", f"127.0.0.1:{self.port}")
        super().__init__(folder, "serve", *flags, *listen, env=env, **config)

    def post(self, path: str, body: bytes) -> tuple[int, str]:
        return loopback.send(self.port, "POST", path, body)

    def call(self, verb: str, request: Object) -> Any:
        status, text = self.post(f"/{verb}", json.dumps(request).encode())
        assert status == 200, text
        return json.loads(text)

    def filter(self, pod: Object, names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """The passing names and the reasons, once the Pod's look-ups have ended."""

        def decided() -> Any:
            reply = self.call("filter", {"Pod": pod, "NodeNames": names})
            return "waiting for the registry" not in json.dumps(reply) and reply

        reply: Any = self.wait_until("the look-up", decided)
        return reply["NodeNames"], reply["FailedAndUnresolvableNodes"]
