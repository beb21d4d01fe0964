"""One `nodefit serve` with a generated fleet, a registry and a load driver."""

import contextlib
import json
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from harness.command import BUILD, ROOT
from harness.control_plane import write_kubeconfig
from harness.objects import Object, pod, requirement
from harness.process import Process, run
from harness.scripted_registry import ScriptedRegistry
from harness.serve import Serve, Service, write_objects
from profiles import lessons, profile
from results import Latencies

POD = (ROOT / "bench/pod.json").read_text()
SPEC = (ROOT / "bench/spec.yaml").read_text()
CUDA_IMAGE = {"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=12.2"]}}
IMAGES_PER_CALL = 200


def memory_mb(server: Service, field: str) -> float:
    status = Path(f"/proc/{server.child.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024 / 1e6


def pod_with(image: str, sidecar: str) -> Object:
    text = POD.replace("bench.test/dpdk:1", image).replace("bench.test/proxy:1", sidecar)
    return dict(json.loads(text))


def replicas_of(item: Object) -> list[Object]:
    """They differ as a ReplicaSet's do: in name, uid, version, age, and their token's volume."""
    replicas = []
    for number in range(16):
        text = json.dumps(item).replace("x7k2p", f"x7k{number:02}")
        replica = json.loads(text.replace("9xq4z", f"9xq{number:02}"))
        metadata = replica["metadata"]
        metadata["uid"] = f"{metadata['uid'][:-2]}{number:02}"
        metadata["resourceVersion"] = str(99_990 + number)
        metadata["creationTimestamp"] = f"2026-01-01T00:00:{number:02}Z"
        replicas.append(replica)
    return replicas


def start_modest_registry() -> ScriptedRegistry:
    """A real registry is on another machine, so this one runs only on a core that is idle."""

    def start() -> ScriptedRegistry:
        # The threads that it starts inherit this from the one that calls.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        return ScriptedRegistry()

    with ThreadPoolExecutor(1) as other_thread:
        return other_thread.submit(start).result()


class Rig:
    """Its `pod` has needs from an artifact, an image's config, a lesson and ImageRequirements.

    With `profiles`, its images are among that many that have one.
    """

    def __init__(
        self,
        folder: Path,
        stack: contextlib.ExitStack,
        nodes: int,
        *flags: str,
        serve_flags: Sequence[str] = (),
        profiles: int = 10,
    ) -> None:
        self.folder = folder
        self.registry = stack.enter_context(contextlib.closing(start_modest_registry()))
        self.fleet = [str(BUILD / "nodefit-fleet"), "--nodes", str(nodes), *flags]
        self.names = run(*self.fleet, "names").split()
        wanted = requirement("modules", f"{self.registry.host}/dpdk*", "vfio_pci")
        main, sidecar = self.store("dpdk", SPEC), self.registry.manifest("proxy")
        tag = self.registry.tag
        self.pod = pod_with(tag("dpdk:1", main), tag("proxy:1", sidecar))
        hints = requirement(
            "hints", f"{self.registry.host}/proxy*", "vfio_pci", strength="Presumed"
        )
        lists = {
            "/imagerequirements?": [wanted, hints],
            "nodefit-lessons": [self.lessons(main["digest"])],
        }
        if profiles:
            lists["/imageprofiles?"] = self.profiles([main["digest"], sidecar["digest"]], profiles)
        argv = [*self.fleet, "serve"]
        for number, (target, items) in enumerate(lists.items()):
            argv += ["--list", target, str(write_objects(folder / f"list-{number}.jsonl", items))]
        (folder / "fleet.log").unlink(missing_ok=True)
        api = Process(argv, folder / "fleet.log")
        stack.callback(api.kill)
        self.api = api.wait_until("the fleet's address", lambda: api.log().strip())
        kubeconfig = write_kubeconfig(folder / "kubeconfig", {"server": f"http://{self.api}"}, {})
        self.server = Serve(
            folder, "--kubeconfig", kubeconfig, *serve_flags, registries=[self.registry.settings]
        )
        stack.callback(self.server.kill)
        self.server.wait_ready(300)
        self.load_cpu_seconds = self.server.metric("nodefit_process_cpu_seconds_total")
        self.peak_mb = memory_mb(self.server, "VmHWM")

        passing, _ = self.server.filter(self.pod, self.names)
        assert passing == self.names[::2], "half of the nodes must fit"
        self.check_needs()
        if profiles:
            assert self.server.metric("nodefit_profiles") == profiles
            self.check_reason("probe:1", 0, "needs RDMA")

    def check_reason(self, name: str, node: int, reason: str) -> None:
        image = f"{self.registry.host}/{name}"
        _, reasons = self.server.filter(pod_with(image, image), [self.names[node]])
        assert reason in reasons[self.names[node]], reasons

    def lessons(self, digest: str) -> Object:
        """The image crashed:1 has the same one and no other need, to show that it is in force."""
        crashed = self.registry.manifest("crashed")
        self.registry.tag("crashed:1", crashed)
        second = json.loads(run(self.fleet[0], "--nodes", 2, "all").splitlines()[-1])
        flags = list(second["spec"]["features"]["flags"]["cpu.cpuid"]["elements"])
        return lessons([digest, crashed["digest"]], self.pod["spec"]["containers"][0], flags)

    def profiles(self, digests: list[str], count: int) -> list[Object]:
        """The image probe:1 has one that no node meets, to show that such hashes match the Pod."""
        containers = self.pod["spec"]["containers"] + self.pod["spec"]["initContainers"]
        probe = self.registry.manifest("probe")
        self.registry.tag("probe:1", probe)
        rdma = [{"strength": "hard", "needs": {"rdma": True}, "reason": "a probe"}]
        own = [profile(probe["digest"], *containers, findings=rdma)]
        own += [profile(each, *containers) for each in digests]
        return own + [profile(f"sha256:{i:064x}", containers[0]) for i in range(count - len(own))]

    def store(self, name: str, spec: str) -> Object:
        manifest = self.registry.manifest(name, config=CUDA_IMAGE)
        self.registry.attach(manifest["digest"], spec)
        return manifest

    def check_needs(self) -> None:
        """Images that lack the artifact show that the other needs are in force."""
        bare = self.registry.manifest("bare", config=CUDA_IMAGE)
        for name in ("dpdk-bare:1", "bare:1"):
            self.registry.tag(name, bare)
        self.check_reason("dpdk-bare:1", 1, "ImageRequirement")
        self.check_reason("bare:1", 3, "NVIDIA_REQUIRE_CUDA")
        self.check_reason("crashed:1", 1, "illegal instruction")
        self.check_reason("proxy:1", 1, "presumed, until")

    def pods_with_new_specs(self, count: int) -> list[Object]:
        """Their images are looked up, but their specs have not been evaluated.

        Each spec accepts a vendor that no other does. The images are pinned by digest, or a Pod
        whose turn came after five seconds would wait for its tag.
        """
        images = []
        for i in range(count):
            spec = SPEC.replace('["15b3"]', f'["15b3", "x{count}-{i}"]')
            digest = self.store(f"dpdk-{count}-{i}", spec)["digest"]
            images.append(f"{self.registry.host}/dpdk@{digest}")

        def looked_up() -> float:
            return self.server.metric("nodefit_lookups_total", result="spec")

        for first in range(0, count, IMAGES_PER_CALL):
            some = images[first:][:IMAGES_PER_CALL]
            goal = looked_up() + len(some)
            release = self.registry.hold("")
            self.server.call("filter", {"Pod": pod("ask", *some), "NodeNames": self.names[:1]})
            release.set()
            self.server.wait_until("the look-ups", lambda: looked_up() >= goal, 120)
        return [pod_with(each, each) for each in images]

    def command(self, path: str) -> None:
        with contextlib.closing(HTTPConnection(self.api, timeout=600)) as connection:
            connection.request("GET", path)
            connection.getresponse().read()

    def drive(self, nodes: list[str], *flags: object, pods: Sequence[Object] = ()) -> Latencies:
        (self.folder / "nodes").write_text("\n".join(nodes))
        file = write_objects(self.folder / "pods.jsonl", pods or replicas_of(self.pod))
        output = run(
            *(BUILD / "nodefit-load", "--address", f"127.0.0.1:{self.server.port}", "--json"),
            *("--pod", file, "--nodes", self.folder / "nodes", *flags),
        )
        return dict(json.loads(output))

    def replay(self, calls: list[list[str]], *flags: object) -> Latencies:
        return self.drive([name for each in calls for name in (*each, "--")], "--in-order", *flags)

    @contextlib.contextmanager
    def changing(self, seconds: int) -> Iterator[None]:
        """While 100 NodeFeatures change a second."""
        changed = "nodefit_index_last_change_timestamp_seconds"
        start = time.time()
        changes = threading.Thread(target=self.command, args=[f"/change?count={100 * seconds}"])
        changes.start()
        yield
        assert changes.is_alive(), "the changes must outlast the measurement"
        assert self.server.metric(changed) >= max(start, time.time() - 2), "no change arrived"
        changes.join()
