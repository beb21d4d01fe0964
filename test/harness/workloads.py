"""Workloads, and a small fleet on which some of their images fit."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.command import nodefit
from harness.objects import Object, machine, module_spec, node_feature, pod
from harness.serve import write_config, write_objects

POOL = "karpenter.sh/nodepool"
# Each of these images needs the kernel module of its name. No node of fleet() has `nvidia`.
MODULES = ("vfio_pci", "ib_core", "nvidia")
VFIO, RDMA, GPU = (f"app.test/{module}:1" for module in MODULES)
SPEC_FILES = {f"{module}.json": module_spec(module) for module in MODULES}
IMAGE_RULES = [{"match": f"app.test/{each}:*", "specFile": f"{each}.json"} for each in MODULES]


def pool_node(name: str, *modules: str, **spec: Any) -> list[Object]:
    """The Node and NodeFeature of "POOL-N". `spec` is that of the Node."""
    labels = {POOL: name.rpartition("-")[0]}
    return [{**machine(name, labels), "spec": spec}, node_feature(name, *modules)]


def fleet() -> list[Object]:
    return [
        *pool_node("web-1"),
        *pool_node("web-2"),
        *pool_node("net-1", "vfio_pci"),
        *pool_node("hpc-1", "vfio_pci", "ib_core"),
    ]


def template(*images: str, **spec: Any) -> Object:
    return {"spec": pod("", *images, **spec)["spec"]}


def custom(api_version: str, kind: str, spec: Object, name: str = "job") -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def workload(kind: str, name: str, image: str, namespace: str = "", **pod_spec: Any) -> Object:
    """A Deployment, StatefulSet, DaemonSet, Job or CronJob, with the label app=`name`."""
    labels = {"app": name}
    pods: Object = {"metadata": {"labels": labels}, **template(image, **pod_spec)}
    spec: Object = {"template": pods}
    if kind.endswith("Job"):
        pods["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    if kind == "CronJob":
        spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
    result = custom("batch/v1" if kind.endswith("Job") else "apps/v1", kind, spec, name)
    result["metadata"]["labels"] = labels
    if namespace:
        result["metadata"]["namespace"] = namespace
    return result


def member(owner: str, image: str, on: str = "", **settings: Any) -> Object:
    """A Pod of `owner`, such as "StatefulSet/db", on that node or else pending."""
    kind, name = owner.split("/")
    if on:
        settings["nodeName"] = on
    result = pod(f"{name}-{on or 'pending'}", image, **settings)
    reference: Object = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name}
    result["metadata"] |= {
        "labels": {"app": name},
        "ownerReferences": [{**reference, "controller": True}],
    }
    return result


def write_specs(folder: Path) -> None:
    """Lets a config in `folder` have IMAGE_RULES."""
    for name, text in SPEC_FILES.items():
        (folder / name).write_text(text)


class Dump:
    """A cluster in files, with a config that has IMAGE_RULES. Give `flags` to a command."""

    def __init__(self, folder: Path, objects: Sequence[Object], **config: Any) -> None:
        write_specs(folder)
        self.flags = (
            *("--config", write_config(folder / "config.yaml", images=IMAGE_RULES, **config)),
            *("--cluster", write_objects(folder / "cluster.json", objects)),
        )

    def text(self, *args: object, given: Sequence[Object] = (), expect: int = 0) -> str:
        """The command's output. The objects in `given` are its standard input."""
        stdin = "\n".join(map(json.dumps, given))
        return nodefit(*args, *self.flags, stdin=stdin, expect=expect).stdout

    def report(self, *args: object, given: Sequence[Object] = (), expect: int = 0) -> Any:
        return json.loads(self.text(*args, "-o", "json", given=given, expect=expect))
