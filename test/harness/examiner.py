"""A mixed fleet with `nodefit examiner` and `nodefit serve`, and programs that need a newer CPU."""

import itertools
from pathlib import Path
from typing import Any

from harness.api import object_path
from harness.control_plane import ControlPlane
from harness.images import Compiler, Files, Image, cpu_features, store
from harness.objects import Object, machine, pod, timestamp
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry
from harness.serve import Service

PROFILES = "/apis/nodefit.io/v1alpha1/imageprofiles"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/nodefit-examiner"
# Its loop is vectorised, and runs only for some arguments.
VECTOR_SOURCE = """
int numbers[4096];
int main(int count, char** words) {
  if (count > 1) for (int i = 0; i < 4096; ++i) numbers[i] = numbers[i] * count + words[1][0];
  return numbers[7] & 1;
}
"""
_serial = itertools.count()


class Programs:
    """`plain` runs anywhere. For x86-64-v3, `noted` has hard evidence and `hinted` only a hint."""

    def __init__(self, folder: Path) -> None:
        compiler = Compiler(folder)
        self.base = compiler.small_glibc()
        self.plain = compiler.program()
        self.noted = compiler.program("-Wl,-z,x86-64-v3")
        self.hinted = compiler.build("hinted", VECTOR_SOURCE, "-O3", "-march=x86-64-v3")

    def image(
        self, program: bytes, more: Files | None = None, architecture: str = "amd64"
    ) -> Image:
        """An image that equals no other, and runs `program` as /app."""
        own: Files = {"/app": program, "/serial": str(next(_serial)), **(more or {})}
        return Image([self.base, own], {"Entrypoint": ["/app"]}, architecture)


def publish(registry: ScriptedRegistry, name: str, image: Image) -> str:
    return registry.tag(name, store(registry, image))


def add_fleet(plane: ControlPlane, **levels: str) -> None:
    """By default "old" has x86-64-v2, and "new" has v3."""
    for name, level in (levels or {"old": "x86-64-v2", "new": "x86-64-v3"}).items():
        plane.api.create_all([machine(name, {"name": name}), cpu_features(name, level)])


def lured_pod(name: str, image: str, **spec: Any) -> Object:
    """A Pod that goes to the node "old" unless something keeps it off."""
    term = {"matchExpressions": [{"key": "name", "operator": "In", "values": ["old"]}]}
    preferred = [{"weight": 100, "preference": term}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    return pod(name, image, affinity=affinity, **spec)


def start_examiner(plane: ControlPlane, folder: Path, **config: Any) -> Service:
    """Returns once it holds the Lease."""
    flags = ("--kubeconfig", plane.kubeconfig, "--cache-dir", folder / "layers")
    examiner = Service(folder, "examiner", *flags, **config).wait_ready()
    examiner.wait_until("the Lease", lambda: examiner.metric("nodefit_examiner_leader") == 1)
    return examiner


def profile_of(plane: ControlPlane, image: str, phase: str = "Examined") -> Object:
    """Waits for the only profile that was first found under that name, and returns its spec."""

    def found() -> Object | None:
        specs = [each["spec"] for each in plane.api.get(PROFILES)["items"]]
        return next((x for x in specs if (x["image"], x["phase"]) == (image, phase)), None)

    return wait_for(f"a profile of {image} that is {phase}", found, 60)


def report(plane: ControlPlane, item: Object, *states: Object, init: bool = False) -> None:
    """Stands in for a kubelet that reports a state for each of the Pod's (init) containers."""
    key = "initContainer" if init else "container"
    statuses = [
        {"name": each["name"], "image": each["image"], "imageID": "", "restartCount": 0, **state}
        for each, state in zip(item["spec"][f"{key}s"], states)
    ]
    status = {"phase": "Pending" if init else "Running", f"{key}Statuses": statuses}
    plane.api.patch(f"{object_path(item)}/status", {"status": status})


def ready(seconds: float = 600) -> Object:
    """The state of a container that has been Ready for that long."""
    return {"ready": True, "state": {"running": {"startedAt": timestamp(seconds)}}}


def crashed(status: int = 132, restarts: int = 1, reason: str = "Error", ran: float = 0) -> Object:
    """The state of a container that has just failed, after it ran for that many seconds."""
    times = {"startedAt": timestamp(ran), "finishedAt": timestamp()}
    return {
        "ready": False,
        "restartCount": restarts,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": status, "reason": reason, **times}},
    }
