"""Measures how fast the real kube-scheduler binds Pods on 5,000 Nodes."""

import contextlib
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from harness.affinity import expression, requiring
from harness.control_plane import ADMIN_TOKEN, ControlPlane
from harness.images import cpu_features
from harness.objects import Object, machine, module_spec, pod
from harness.process import Process
from harness.scripted_registry import ScriptedRegistry
from harness.serve import Serve
from results import Results, duration, median_ratio, spread_of

NODES = 5000
PAIRS = 7
PODS = "/api/v1/namespaces/default/pods"
LONGEST_RUN_SECONDS = 120


def modules_of(number: int) -> list[str]:
    """Half of the nodes have vfio_pci, and half of those score higher. 1% have nvidia."""
    steps = {"vfio_pci": 2, "ib_core": 4, "fifth": 5, "nvidia": 100, "rare": 1000}
    return [name for name, step in steps.items() if number % step == 0]


def features_of(name: str, modules: list[str]) -> Object:
    item = cpu_features(name, "x86-64-v3" if "vfio_pci" in modules else "x86-64-v2")
    flags = item["spec"]["features"]["flags"]
    flags["kernel.loadedmodule"]["elements"] = {each: {} for each in modules}
    return item


def cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.child.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Run:
    """What happened from a scheduler's first binding to its last."""

    pods: int
    seconds: float
    scheduler_cpu_seconds: float
    nodefit_cpu_seconds: float

    @property
    def per_second(self) -> float:
        return (self.pods - 1) / self.seconds

    def microseconds_each(self, seconds: float) -> float:
        return seconds * 1e6 / (self.pods - 1)


# A run with nodefit, and the baseline's run next to it.
Pair = tuple[Run, Run]


def add_cpu_row(results: Results, name: str, pairs: list[Pair]) -> None:
    """CPU time is steadier than a rate: it leaves out the API server and the machine's stalls."""

    def median(runs: list[Run], seconds: Callable[[Run], float]) -> str:
        return duration(statistics.median(run.microseconds_each(seconds(run)) for run in runs))

    ours, baselines = [own for own, _ in pairs], [baseline for _, baseline in pairs]
    totals = [
        (own.scheduler_cpu_seconds + own.nodefit_cpu_seconds, baseline.scheduler_cpu_seconds)
        for own, baseline in pairs
    ]
    heading = ["Mode", "Scheduler", "nodefit", "Scheduler with a `nodeSelector`", "Ratio", "Spread"]
    results.tables.setdefault("CPU time for each Pod bound", [heading]).append(
        [
            name,
            median(ours, lambda run: run.scheduler_cpu_seconds),
            median(ours, lambda run: run.nodefit_cpu_seconds),
            median(baselines, lambda run: run.scheduler_cpu_seconds),
            f"{statistics.median(own / baseline for own, baseline in totals):.2f}×",
            "{:.2f} to {:.2f}".format(*spread_of(totals)),
        ]
    )


def rates(pairs: list[Pair]) -> list[tuple[float, float]]:
    return [(own.per_second, baseline.per_second) for own, baseline in pairs]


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
        api.create_all(features_of(name, has) for name, has in self.modules.items())
        self.registry = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        specs = {"vfio_pci": module_spec(vfio_pci=50, ib_core=100)}
        self.images = {
            module: self.registry.push(f"race/{module}:1", specs.get(module, module_spec(module)))
            for module in ("vfio_pci", "nvidia", "rare")
        }

    def run(self, module: str, count: int, extender: Object | None, **settings: Any) -> Run:
        """Starts a scheduler on `count` waiting Pods.

        Without `extender` the Pods use a nodeSelector, and nodefit does not run.
        """
        api = self.plane.api
        selector = {} if extender is not None else {module: "true"}
        image = self.images[module]
        api.create_all(pod(f"p{i}", image, nodeSelector=selector) for i in range(count))
        with contextlib.ExitStack() as stack:
            server = None
            if extender is not None:
                flags = ("--kubeconfig", self.plane.kubeconfig)
                server = Serve(self.folder, *flags, registries=[self.registry.settings])
                stack.callback(server.kill)
                server.wait_ready(120).filter(pod("look-up", image), [next(iter(self.modules))])
            found = self.bind_all(module, count, server, extender, **settings)
        return found

    def bind_all(
        self,
        module: str,
        count: int,
        nodefit: Serve | None = None,
        extender: Object | None = None,
        **settings: Any,
    ) -> Run:
        """Starts a scheduler on the waiting Pods, and deletes them once they are bound.

        It calls `nodefit` only if `extender` is given.
        """
        api = self.plane.api
        url = nodefit.url if nodefit and extender is not None else None
        with contextlib.ExitStack() as stack:
            bindings = stack.enter_context(self.bindings())
            scheduler = self.plane.start_scheduler(self.folder, url, extender, **settings)
            stack.callback(scheduler.kill)

            def clocks(now: float) -> list[float]:
                return [now, cpu_seconds(scheduler), cpu_seconds(nodefit) if nodefit else 0]

            start = clocks(next(bindings))
            later = list(itertools.islice(bindings, count - 1))
            spent = [last - first for first, last in zip(start, clocks(later[-1]))]
        bound = [each["spec"].get("nodeName") for each in api.get(PODS)["items"]]
        assert all(module in self.modules[name] for name in bound if name), "a Pod was misplaced"
        api.request("DELETE", PODS, {"gracePeriodSeconds": 0})
        return Run(1 + len(later), *spent)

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


def measure_pair(race: Race, number: int) -> Pair:
    """The order of the two sides alternates, since a shared machine's speed drifts."""
    sides: list[Object | None] = [{}, None]
    step = 1 if number % 2 else -1
    own, baseline = [race.run("vfio_pci", 600, extender) for extender in sides[::step]][::step]
    return own, baseline


def affinity_by_hand(module: str, expressions: int = 3) -> Object:
    """With all three, it is like a steered Pod's."""
    tests = [expression(module, "Exists"), expression("kubernetes.io/os", "In", "linux")]
    tests.append(expression("kubernetes.io/arch", "In", "amd64"))
    return requiring({"matchExpressions": tests[:expressions]})


def compare_affinity_by_hand(race: Race) -> list[list[str]]:
    """What node affinity costs the scheduler, with no nodefit at all."""

    def run(module: str, expressions: int) -> Run:
        affinity = affinity_by_hand(module, expressions)
        items = (pod(f"p{i}", race.images[module], affinity=affinity) for i in range(600))
        race.plane.api.create_all(items)
        return race.bind_all(module, 600)

    rows = [["Nodes that fit", "Expressions", "Pods a second", "The scheduler's CPU time"]]
    for name, module in (("Half", "vfio_pci"), ("Five", "rare")):
        rounds = [(run(module, 1), race.run(module, 600, None), run(module, 3)) for _ in range(2)]
        for count, pairs in (
            ("1", [(one, baseline) for one, baseline, _ in rounds]),
            ("3", [(three, baseline) for _, baseline, three in rounds]),
        ):
            seconds = [(a.scheduler_cpu_seconds, b.scheduler_cpu_seconds) for a, b in pairs]
            ratios = [statistics.median(a / b for a, b in each) for each in (rates(pairs), seconds)]
            rows.append([name, count, *(f"{ratio:.2f}×" for ratio in ratios)])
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
        by_hand = compare_affinity_by_hand(race)
    results.tables["Node affinity written by hand, against a `nodeSelector`"] = by_hand
    name = "Pods bound a second, against a `nodeSelector`"
    results.targets.append(median_ratio(name, rates(pairs), 0.95, "{:.0f}".format))
    add_cpu_row(results, "Extender, half fit", pairs)
    results.tables["Other scheduler settings"] = [
        ["Setting", "Pods bound", "First to last", "Pods a second"],
        *(
            [name, str(run.pods), f"{run.seconds:.1f} s", f"{run.per_second:.0f}"]
            for name, run in others.items()
        ),
    ]
