"""A stand-in for the kubelets, whose containers fare as a test says, and workloads for them."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.api import ApiError, object_path
from harness.control_plane import ControlPlane
from harness.examiner import crashed, ready
from harness.objects import Object, pod, timestamp
from harness.process import Process, wait_for
from harness.tools import tool

# A container's state, from its name and its node's.
Behaviour = Callable[[str, str], Object]
# Long enough to be healthy.
A_WHILE = 150


def needing(*nodes: str, status: int = 132, restarts: int = 1) -> Behaviour:
    """Healthy on those nodes, and failing on all others."""
    return lambda container, node: ready(A_WHILE) if node in nodes else crashed(status, restarts)


def status_of(item: Object, behaviour: Behaviour) -> Object:
    spec = item["spec"]
    statuses = [
        {"name": each["name"], "image": each["image"], "imageID": "", "restartCount": 0}
        | behaviour(each["name"], spec["nodeName"])
        for each in spec["containers"]
    ]
    is_ready = all(each["ready"] for each in statuses)
    phase = "Running"
    if spec["restartPolicy"] == "Never":
        phase = "Succeeded" if is_ready else "Failed"
        for each in statuses:
            ended = each.pop("lastState", {"terminated": {"exitCode": 0}})
            each.update(state=ended, ready=False, restartCount=0)
    since = {"status": str(is_ready), "lastTransitionTime": timestamp(A_WHILE)}
    conditions = [{"type": each, **since} for each in ("Ready", "ContainersReady")]
    whole = {"phase": phase, "startTime": timestamp(A_WHILE), "conditions": conditions}
    return {**whole, "containerStatuses": statuses}


@dataclass
class Start:
    namespace: str
    name: str
    node: str
    is_gone: bool = False


class Kubelets:
    """Reports once on each bound Pod of the namespaces in `behaviours`, and notes when it goes."""

    def __init__(self, plane: ControlPlane) -> None:
        self.api = plane.api
        self.behaviours: dict[str, Behaviour] = {}
        self.starts: dict[str, Start] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self) -> None:
        while not self._closing.wait(0.15):
            for namespace, behaviour in list(self.behaviours.items()):
                with contextlib.suppress(ApiError, ConnectionError):
                    self._visit(namespace, behaviour)

    def _visit(self, namespace: str, behaviour: Behaviour) -> None:
        items = {each["metadata"]["uid"]: each for each in self.pods(namespace)}
        for uid, start in self.starts.items():
            start.is_gone |= start.namespace == namespace and uid not in items
        for uid, item in items.items():
            if uid not in self.starts and "nodeName" in item["spec"]:
                self.report(item, behaviour)
                start = Start(namespace, item["metadata"]["name"], item["spec"]["nodeName"])
                self.starts = {**self.starts, uid: start}

    def report(self, item: Object, behaviour: Behaviour) -> None:
        change = {
            "metadata": {"uid": item["metadata"]["uid"]},
            "status": status_of(item, behaviour),
        }
        self.api.patch(f"{object_path({**item, 'apiVersion': 'v1', 'kind': 'Pod'})}/status", change)

    def pods(self, namespace: str) -> list[Object]:
        return list(self.api.get(f"/api/v1/namespaces/{namespace}/pods")["items"])

    def nodes(self, namespace: str, gone: bool = False) -> list[str]:
        """Those of the Pods that have started and are still there, or of those that are gone."""
        own = (each for each in self.starts.values() if each.namespace == namespace)
        return sorted(each.node for each in own if each.is_gone == gone)

    def wait_for_nodes(self, namespace: str, *nodes: str) -> None:
        try:
            wait_for(f"Pods on {nodes}", lambda: self.nodes(namespace) == sorted(nodes), 60)
        except AssertionError as error:
            raise AssertionError(f"{error}: they are on {self.nodes(namespace)}") from None

    def close(self) -> None:
        self._closing.set()
        self._thread.join()


def start_controllers(plane: ControlPlane, folder: Path) -> Process:
    """The real ones, of workloads and disruption budgets."""
    names = "deployment,replicaset,statefulset,daemonset,job,disruption"
    flags = (f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0")
    speed = ("--kube-api-qps=1000", "--kube-api-burst=1000")
    argv = [tool("kube-controller-manager"), f"--controllers={names}", *flags, *speed]
    return Process(argv, folder / "kube-controller-manager.log")


def lure(*nodes: str) -> Object:
    """The affinity of a Pod that goes to the first of those nodes that nothing keeps it off."""
    preferred = [
        {
            "weight": 100 // (1 + rank),
            "preference": {
                "matchExpressions": [{"key": "name", "operator": "In", "values": [node]}]
            },
        }
        for rank, node in enumerate(nodes)
    ]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}


def workload(
    namespace: str,
    *images: str,
    kind: str = "Deployment",
    name: str = "app",
    replicas: int = 1,
    **spec: Any,
) -> Object:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, *images, **spec)["spec"]}
    own = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}}
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"template": template, **({} if kind == "Job" else own)},
    }
