"""Measures the memory of commands on a whole cluster's files, and what a fault in one costs."""

import json
import mmap
import os
import random
import re
import string
import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.command import BUILD, NODEFIT, ROOT
from harness.process import run
from harness.serve import write_config
from kubectl_output import LAYOUTS, Layout
from results import Results, Target

# A smaller cluster gives a quick trial.
NODES = int(os.environ.get("FILES_NODES", 5000))
PODS = 10 * NODES
WORKLOADS = 500
SPEC = ROOT / "bench/spec.yaml"

# A process inherits its parent's peak memory as its own, so a small parent is put in between.
USAGE = """
import json, resource, subprocess, sys
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
cpu, output = used.ru_utime + used.ru_stime, done.stdout[:1000] + done.stdout[-1000:] + done.stderr
print(json.dumps([done.returncode, output, cpu, used.ru_maxrss * 1024 / 1e6]))
"""


@dataclass
class Usage:
    status: int
    output: str
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.megabytes:.0f} MB, {self.cpu_seconds:.1f} s"


def usage(*args: object, status: int, says: str) -> Usage:
    """Runs nodefit, whose output must match the pattern `says`."""
    found = Usage(*json.loads(run(sys.executable, "-c", USAGE, NODEFIT, *args)))
    assert found.status == status and re.search(says, found.output), found.output
    return found


def fleet_texts(layout: Layout) -> Iterator[str]:
    argv = [str(BUILD / "nodefit-fleet"), "all", f"--nodes={NODES}"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as fleet:
        for line in fleet.stdout or []:
            yield layout.text_of(json.loads(line))


def running_pod() -> Any:
    """With $NAME wherever real Pods differ, since alike Pods take less memory."""
    pod = json.loads((ROOT / "bench/pod.json").read_text())
    pod.update(apiVersion="v1", kind="Pod")
    metadata, spec = pod["metadata"], pod["spec"]
    metadata.update(name="$app-$suffix", generateName="$app-", namespace="$ns", uid="$uid")
    metadata.update(resourceVersion="$version", creationTimestamp="$time")
    metadata["ownerReferences"][0].update(name="$app", uid="$owner")
    spec["nodeName"] = "$node"
    del spec["containers"][1:], spec["initContainers"]  # Most Pods of a cluster have no sidecar.
    spec["volumes"][0]["name"] = spec["containers"][0]["volumeMounts"][0]["name"] = "api-$volume"
    steps = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
    condition = {"status": "True", "lastProbeTime": None, "lastTransitionTime": "$time"}
    container = {
        "name": "worker",
        "containerID": "containerd://$container",
        "image": spec["containers"][0]["image"],
        "imageID": "bench.test/dpdk@sha256:$digest",
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": "$time"}},
    }
    pod["status"].update(phase="Running", podIP="$ip", podIPs=[{"ip": "$ip"}], startTime="$time")
    pod["status"]["conditions"] = [dict(condition, type=step) for step in steps]
    pod["status"]["containerStatuses"] = [container]
    return pod


def pod_texts(layout: Layout) -> Iterator[str]:
    """One Pod in a hundred runs on a node that does not fit it."""
    nodes = run(BUILD / "nodefit-fleet", "names", f"--nodes={NODES}").split()
    template = string.Template(layout.text_of(running_pod()))
    bits = random.Random(1).getrandbits
    for i in range(PODS):
        workload = i * WORKLOADS // PODS
        own = random.Random(workload).getrandbits
        yield template.substitute(
            ns=f"team-{workload // 10:02}",
            app=f"app-{workload:03}-{own(40):010x}",
            owner=uuid.UUID(int=own(128)),
            digest=f"{own(256):064x}",
            suffix=f"{bits(48):012x}",
            uid=uuid.UUID(int=bits(128)),
            version=bits(30),
            time=f"2026-01-{1 + bits(4):02}T{bits(4):02}:{bits(5):02}:{bits(5):02}Z",
            node=nodes[2 * (bits(30) % (NODES // 2)) + (i % 100 == 0)],
            volume=f"{bits(24):06x}",
            container=f"{bits(256):064x}",
            ip=f"10.{bits(8)}.{bits(8)}.{bits(8)}",
        )


def write(path: Path, layout: Layout, texts: Iterable[str]) -> Path:
    with path.open("w") as file:
        for i, text in enumerate(texts):
            file.write((layout.between if i else layout.head) + text)
        file.write(layout.tail)
    return path


def drop_a_late_quote(path: Path) -> tuple[int, int]:
    """Blanks a closing quote 98% into the file, and returns its offset and line."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as text:
        at = text.find(b'"y"', len(text) * 98 // 100) + 2
        text[at] = ord(" ")
        step = 1 << 24
        return at, 1 + sum(text[i:min(i + step, at)].count(b"\n") for i in range(0, at, step))


def measure_layout(folder: Path, layout: Layout) -> tuple[str, dict[str, Usage]]:
    """The sizes of the two files, and each command's usage."""
    nodes = write(folder / "nodes", layout, fleet_texts(layout))
    pods = write(folder / "pods", layout, pod_texts(layout))
    sizes = " + ".join(f"{each.stat().st_size / 1e6:,.0f}" for each in (nodes, pods)) + " MB"
    rule = {"match": "bench.test/*", "specFile": str(SPEC)}
    source = ("--config", write_config(folder / "config.json", images=[rule]), "--cluster", nodes)
    explain = ("explain", "--spec", SPEC, *source)
    half_fit = f"{NODES // 2} of {NODES}"
    misplaced = f"{PODS} running Pods: {PODS // 100} do not fit"
    found = {
        "nodes": usage(*explain, status=0, says=half_fit),
        "pods": usage(*explain, "--cluster", pods, status=0, says=half_fit),
        "audit": usage("audit", *source, "--cluster", pods, status=1, says=misplaced),
    }
    at, line = drop_a_late_quote(nodes)
    # A YAML quote may span lines, so the fault shows in the next one.
    place = rf"nodes:({line}|{line + 1}):\d+: invalid"
    found["bad"] = usage(*explain, status=2, says=place)
    os.truncate(nodes, at)
    found["cut"] = usage(*explain, status=2, says=place)
    return sizes, found


def measure(folder: Path, results: Results) -> None:
    columns = {
        "nodes": "`explain`, nodes alone",
        "bad": "With one bad object",
        "cut": "Cut short",
        "pods": "`explain`, with Pods",
        "audit": "`audit`",
    }
    rows = [["Layout", "Nodes + Pods", *columns.values()]]
    found: dict[str, dict[str, Usage]] = {}
    for layout in LAYOUTS:
        sizes, found[layout.name] = measure_layout(folder, layout)
        rows.append([layout.name, sizes, *(str(found[layout.name][each]) for each in columns)])
    results.tables["Peak memory and CPU time on `--cluster` files"] = rows

    def add_worst(what: str, values: dict[str, float], limit: float, unit: str) -> None:
        worst = max(values, key=lambda name: values[name])
        detail = f"the worst of {len(values)} layouts: {worst}"
        results.targets.append(Target(what, detail, values[worst], limit, unit=unit))

    def peak(name: str, commands: Iterable[str]) -> float:
        return max(found[name][each].megabytes for each in commands)

    json_layouts = [layout.name for layout in LAYOUTS if layout.is_json]
    add_worst(
        f"Peak memory on JSON files of {NODES:,} nodes, sound or not",
        {name: peak(name, ["nodes", "bad", "cut"]) for name in json_layouts},
        100,
        " MB",
    )
    add_worst(
        f"Peak memory on any files of {NODES:,} nodes and {PODS:,} Pods",
        {name: peak(name, columns) for name in found},
        200,
        " MB",
    )
    add_worst(
        "CPU time for a file with a fault near its end, against a sound one",
        {
            name: max(each["bad"].cpu_seconds, each["cut"].cpu_seconds) / each["nodes"].cpu_seconds
            for name, each in found.items()
        },
        1.25,
        "×",
    )
