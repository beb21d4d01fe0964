"""Measures how fast the real kube-scheduler binds Pods on 5,000 Nodes."""

import contextlib
import itertools
import statistics
import time
from collections.abc import Iterator
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from harness.affinity import expression, requiring
from harness.control_plane import ADMIN_TOKEN, ControlPlane
from harness.objects import Object, machine, module_spec, node_feature, pod
from harness.serve import Serve
from results import Results, Target

NODES = 5000
PAIRS = 5
RUNS_PER_SIDE = 3
PODS = "/api/v1/namespaces/default/pods"
LONGEST_RUN_SECONDS = 120


def modules_of(number: int) -> list[str]:
    """Half of the nodes have vfio_pci, and half of those score higher. 1% have nvidia."""
    steps = {"vfio_pci": 2, "ib_core": 4, "fifth": 5, "nvidia": 100, "rare": 1000}
    return [name for name, step in steps.items() if number % step == 0]


class Race:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder = folder
        self.plane = stack.enter_context(contextlib.closing(ControlPlane(folder)))
        self.plane.install_nfd()
        names = [
            f"ip-{i * 2654435761 % 2**32:08x}-{i:07}.eu-west-1.compute.example"
            for i in range(NODES)
        ]
        self.modules = {name: modules_of(i) for i, name in enumerate(names)}
        api = self.plane.api
        api.create_all(
            machine(name, dict.fromkeys(has, "true")) for name, has in self.modules.items()
        )
        api.create_all(node_feature(name, *has) for name, has in self.modules.items())
        (folder / "vfio_pci.yaml").write_text(module_spec(vfio_pci=50, ib_core=100))
        (folder / "nvidia.yaml").write_text(module_spec("nvidia"))

    def run(self, module: str, count: int, extender: Object | None, **settings: Any) -> list[float]:
        """Starts a scheduler on `count` waiting Pods, and returns when each was bound.

        Without `extender` the Pods use a nodeSelector, and nodefit does not run.
        """
        api = self.plane.api
        selector = {} if extender is not None else {module: "true"}
        image = f"bench.test/{module}:1"
        api.create_all(pod(f"p{i}", image, nodeSelector=selector) for i in range(count))
        with contextlib.ExitStack() as stack:
            url = None
            if extender is not None:
                rules = [{"match": image, "specFile": f"{module}.yaml"}]
                server = Serve(self.folder, "--kubeconfig", self.plane.kubeconfig, images=rules)
                stack.callback(server.kill)
                url = server.wait_ready(120).url
            times = self.bind_all(module, count, url, extender, **settings)
        return times

    def bind_all(
        self,
        module: str,
        count: int,
        url: str | None = None,
        extender: Object | None = None,
        **settings: Any,
    ) -> list[float]:
        """Starts a scheduler on the waiting Pods, returns when each was bound, and deletes them."""
        api = self.plane.api
        with contextlib.ExitStack() as stack:
            bindings = stack.enter_context(self.bindings())
            stack.callback(self.plane.start_scheduler(self.folder, url, extender, **settings).kill)
            times = list(itertools.islice(bindings, count))
        bound = [each["spec"].get("nodeName") for each in api.get(PODS)["items"]]
        assert all(module in self.modules[name] for name in bound if name), "a Pod was misplaced"
        api.request("DELETE", PODS, {"gracePeriodSeconds": 0})
        return times

    @contextlib.contextmanager
    def bindings(self) -> Iterator[Iterator[float]]:
        """Gives the time of each binding from now on."""
        api = self.plane.api
        version = api.get(f"{PODS}?limit=1")["metadata"]["resourceVersion"]
        query = f"watch=1&resourceVersion={version}&timeoutSeconds={LONGEST_RUN_SECONDS}"
        watch = HTTPSConnection("127.0.0.1", api.port, context=api.context)
        with contextlib.closing(watch):
            watch.request(
                "GET",
                f"{PODS}?{query}&fieldSelector=spec.nodeName!%3D",
                headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
            )
            events = watch.getresponse()
            yield (time.monotonic() for line in events if line.startswith(b'{"type":"ADDED"'))


def per_second(times: list[float]) -> float:
    return (len(times) - 1) / (times[-1] - times[0])


def measure_pair(race: Race, pair: int) -> tuple[float, float]:
    """Pods a second with nodefit, and with the baseline.

    A shared machine's speed swings by more than the two differ, so each side gets several runs,
    and their order alternates.
    """
    ours: list[float] = []
    baseline: list[float] = []
    sides: list[tuple[list[float], Object | None]] = [(ours, {}), (baseline, None)]
    for turn in range(pair, pair + RUNS_PER_SIDE):
        for rates, extender in sides if turn % 2 else reversed(sides):
            rates.append(per_second(race.run("vfio_pci", 600, extender)))
    return statistics.harmonic_mean(ours), statistics.harmonic_mean(baseline)


def compare_affinity_by_hand(race: Race) -> list[list[str]]:
    """What node affinity like steering's costs the scheduler, with no nodefit at all."""
    rows = [["Nodes that fit", "Pods a second with affinity / with a `nodeSelector`", "Ratio"]]
    for name, module in (("Half", "vfio_pci"), ("Five", "rare")):
        tests = [expression(module, "Exists"), expression("kubernetes.io/os", "In", "linux")]
        tests.append(expression("kubernetes.io/arch", "In", "amd64"))
        affinity = requiring({"matchExpressions": tests})
        pairs = []
        for _ in range(2):
            race.plane.api.create_all(
                pod(f"p{i}", "bench.test/a:1", affinity=affinity) for i in range(600)
            )
            by_hand = per_second(race.bind_all(module, 600))
            pairs.append((by_hand, per_second(race.run(module, 600, None))))
        ratio = statistics.median(ours / baseline for ours, baseline in pairs)
        rows.append([name, ", ".join(f"{a:.0f} / {b:.0f}" for a, b in pairs), f"{ratio:.2f}×"])
    return rows


def measure(folder: Path, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        race = Race(folder, stack)
        pairs = [measure_pair(race, pair) for pair in range(PAIRS)]
        others = {
            "Half fit, `nodeCacheCapable: false`": race.run(
                "vfio_pci", 150, {"nodeCacheCapable": False}
            ),
            "1% fit, default sampling and wakes": race.run("nvidia", 300, {}),
            "1% fit, `percentageOfNodesToScore: 100`": race.run(
                "nvidia", 300, {}, percentageOfNodesToScore=100
            ),
        }
        results.tables["Node affinity written by hand"] = compare_affinity_by_hand(race)
    results.targets.append(
        Target(
            "Pods bound a second, against a `nodeSelector`",
            ", ".join(f"{ours:.0f}/{baseline:.0f}" for ours, baseline in pairs),
            statistics.median(ours / baseline for ours, baseline in pairs),
            0.95,
            at_most=False,
        )
    )
    results.tables["Other scheduler settings"] = [
        ["Setting", "Pods bound", "First to last", "Pods a second"],
        *(
            [name, str(len(times)), f"{times[-1] - times[0]:.1f} s", f"{per_second(times):.0f}"]
            for name, times in others.items()
        ),
    ]
