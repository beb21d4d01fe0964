"""Measures steering against labels and a nodeSelector, both on the stock kube-scheduler."""

import contextlib
import json
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from harness.autoscalers import KARPENTER_POOL
from harness.objects import Object, module_spec, pod, requirement
from harness.process import Process, wait_for
from harness.serve import Serve
from harness.steering import UNFIT, is_gated
from harness.webhook import Webhook
from results import Results, Target, duration, median_ratio
from throughput import PODS, Race, Run, add_cpu_row, affinity_by_hand, cpu_seconds, rates

PAIRS = 3
STEERED = {"steered": "true"}
SPREAD: Object = {
    "maxSkew": 1,
    "topologyKey": "fifth",
    "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": {"matchLabels": STEERED},
}
Found = TypeVar("Found")


class Contest:
    """The same Pods on one cluster, either steered or with a nodeSelector for their module."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.race = Race(folder, stack)
        self.api = self.race.plane.api
        self.registry = self.race.registry
        self.race.plane.install_crds()
        webhook = Webhook(folder)
        self.server = Serve(
            folder,
            *("--kubeconfig", self.race.plane.kubeconfig, *webhook.flags),
            registries=[self.registry.settings],
            # Longer than any pause below.
            steering={"enabled": True, "leaseDuration": "10m"},
            waking={"enabled": False},
        )
        stack.callback(self.server.kill)
        self.server.wait_ready(120)
        for configuration in (webhook.configuration(), webhook.mutating_configuration()):
            configuration["webhooks"][0]["objectSelector"] = {"matchLabels": STEERED}
            if configuration["kind"].startswith("Validating"):
                # The chart leaves nodefit's own patches out, by the name of its account.
                configuration["webhooks"][0]["rules"][0]["operations"] = ["CREATE"]
            self.api.create(configuration)
        self.images: dict[str, str] = {}
        trial = self.pod("trial", "absent", steered=True)
        self.server.wait_until(
            "the webhook", lambda: is_gated(self.api.request("POST", f"{PODS}?dryRun=All", trial))
        )

    def pod(self, name: str, module: str, steered: bool) -> Object:
        if module not in self.images:
            self.images[module] = self.registry.push(f"{module}:1", module_spec(module))
        item = pod(name, self.images[module], nodeSelector={} if steered else {module: "true"})
        item["metadata"]["labels"] = STEERED if steered else {}
        return item

    def create(self, count: int, module: str, steered: bool) -> None:
        """Returns once none of the Pods is gated."""
        self.api.create_all(self.pod(f"p{i}", module, steered) for i in range(count))
        while steered and any(map(is_gated, self.api.get(PODS)["items"])):
            time.sleep(1)

    def clear(self) -> None:
        self.api.request("DELETE", PODS, {"gracePeriodSeconds": 0})

    @contextlib.contextmanager
    def side(self, steered: bool) -> Iterator[None]:
        """nodefit is stopped for the baseline, so that its watch costs that side nothing."""
        if not steered:
            self.server.child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.server.child.send_signal(signal.SIGCONT)
            time.sleep(1)

    @contextlib.contextmanager
    def scheduler(self) -> Iterator[Process]:
        """One that has bound a Pod, and so has listed the nodes."""
        process = self.race.plane.start_scheduler(self.race.folder, None)
        try:
            self.api.create(self.pod("first", "vfio_pci", steered=False))
            self.api.bound_node("first", timeout=120)
            yield process
        finally:
            process.kill()
            self.clear()

    def time_to_bind(self, items: list[Object]) -> list[float]:
        """Creates each Pod once the one before is bound. The times are in microseconds."""
        times = []
        with self.race.bindings() as bindings:
            for item in items:
                start = time.monotonic()
                self.api.create(item)
                times.append((next(bindings) - start) * 1e6)
                time.sleep(0.02)
        return times


def in_turns(
    contest: Contest, pairs: int, run: Callable[[bool], Found]
) -> list[tuple[Found, Found]]:
    """Each pair has the steered result, then the baseline's. The order of the runs alternates."""
    results = []
    for pair in range(pairs):
        found = {}
        for steered in (True, False) if pair % 2 else (False, True):
            with contest.side(steered):
                found[steered] = run(steered)
        results.append((found[True], found[False]))
    return results


def time_new_need(contest: Contest, results: Results, name: str, item: Object) -> float:
    """In seconds. The Pod must go to a node with vfio_pci, which are those with x86-64-v3."""
    item["metadata"]["labels"] = STEERED
    (delay,) = contest.time_to_bind([item])
    assert "vfio_pci" in contest.race.modules[contest.api.bound_node(item["metadata"]["name"])]
    heading = ["Need, which 2,500 nodes meet", "From creation to binding"]
    table = results.tables.setdefault("Steering: the first Pod with a new need", [heading])
    table.append([name, duration(delay)])
    return delay / 1e6


def measure_wait_for_all(contest: Contest, results: Results) -> None:
    item = contest.pod("spread", "vfio_pci", steered=True)
    item["spec"]["topologySpreadConstraints"] = [{**SPREAD, "minDomains": 2}]
    with contest.scheduler():
        time_new_need(contest, results, "Stated, of a Pod that must wait for all labels", item)


def measure_new_needs(contest: Contest, results: Results) -> None:
    """It leaves labels on every node, so it comes last."""
    api, registry, server = contest.api, contest.registry, contest.server

    def stated(name: str, **spec: Any) -> Object:
        return pod(name, registry.push(f"{name}:1", module_spec("vfio_pci", name)), **spec)

    def of_level(name: str) -> Object:
        index = registry.index([registry.manifest(name, "linux/amd64/v3")])
        return pod(name, registry.tag(f"{name}:1", index))

    spread = stated("spreads", topologySpreadConstraints=[SPREAD])
    api.create(requirement("hints", f"{registry.host}/hinted", "vfio_pci", strength="Presumed"))
    with contest.scheduler():
        times = [
            time_new_need(contest, results, "Stated", stated("stated")),
            time_new_need(contest, results, "Stated, of a Pod that must spread", spread),
            time_new_need(contest, results, "A CPU level", of_level("level")),
            time_new_need(contest, results, "Presumed", pod("hinted", registry.push("hinted:1"))),
        ]
        first = next(iter(contest.race.modules))
        api.patch(f"/api/v1/nodes/{first}", {"metadata": {"labels": {KARPENTER_POOL: "main"}}})
        unseen = f"/api/v1/nodes?limit=1&labelSelector=!{UNFIT}seen"
        for _ in range(100):
            time.sleep(5)
            if not server.metric("nodefit_steering_outdated_nodes"):
                break
        assert not api.get(unseen)["items"]
        times.append(time_new_need(contest, results, "Stated, beside Karpenter", stated("late")))
    name = "Steering: the first Pod with a new need"
    results.targets.append(Target(name, "the longest of five kinds", max(times), 1, unit=" s"))


def measure_latency(contest: Contest, results: Results) -> None:
    count, turns = 60, 5

    def median_for(steered: bool, **spec: Any) -> float:
        items = [contest.pod(f"p{i}", "vfio_pci", steered) for i in range(count)]
        for item in items:
            item["spec"] |= spec
        median = statistics.median(contest.time_to_bind(items))
        contest.clear()
        return median

    def seconds_in_webhooks() -> float:
        name = "nodefit_request_duration_seconds_sum"
        return sum(contest.server.metric(name, verb=verb) for verb in ("mutate", "validate"))

    by_hand = []

    def run(steered: bool) -> float:
        if not steered:
            by_hand.append(
                median_for(False, nodeSelector={}, affinity=affinity_by_hand("vfio_pci"))
            )
        return median_for(steered)

    with contest.scheduler():
        before = seconds_in_webhooks()
        pairs = in_turns(contest, turns, run)
        in_webhooks = (seconds_in_webhooks() - before) * 1e6 / (count * turns)
    results.targets.append(median_ratio("Steering: create to bind, known need", pairs, 1.3))
    results.tables["Steering: from creation to binding"] = [
        ["Pod", "Time"],
        ["With a `nodeSelector`", duration(statistics.median(other for _, other in pairs))],
        ["With node affinity written by hand", duration(statistics.median(by_hand))],
        ["Steered", duration(statistics.median(own for own, _ in pairs))],
        ["Of that, in nodefit's two handlers", duration(in_webhooks)],
    ]


def measure_rates(contest: Contest, results: Results) -> None:
    for name, module in (("half", "vfio_pci"), ("five", "rare")):

        def run(steered: bool, module: str = module) -> Run:
            contest.create(600, module, steered)
            return contest.race.bind_all(module, 600, contest.server)

        pairs = in_turns(contest, PAIRS, run)
        measure = f"Steering: Pods bound a second when {name} fit"
        results.targets.append(median_ratio(measure, rates(pairs), 0.95, "{:.0f}".format))
        add_cpu_row(results, f"Steering, {name} fit", pairs)


def measure_pods_that_fit_nowhere(contest: Contest, results: Results) -> None:
    def pods_saying(text: str) -> int:
        return sum(text in json.dumps(each["status"]) for each in contest.api.get(PODS)["items"])

    def run(steered: bool) -> float:
        with contest.scheduler() as scheduler:
            before = cpu_seconds(scheduler)
            contest.create(1000, "absent", steered)
            for i in range(30):
                contest.api.create(contest.pod(f"ordinary-{i}", "vfio_pci", steered=False))
                time.sleep(1)
            wait_for("1,000 refusals", lambda: pods_saying("Unschedulable") == 1000, 120)
            spent = cpu_seconds(scheduler) - before
            explained = 1000 if steered else 0
            wait_for("nodefit's reasons", lambda: pods_saying("nodes fit") == explained, 120)
        return spent

    pairs = in_turns(contest, 1, run)
    name = "Steering: scheduler CPU with 1,000 Pods that fit nowhere"
    results.targets.append(median_ratio(name, pairs, 1.5, "{:.1f} s".format))


def measure(folder: Path, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        contest = Contest(folder, stack)
        measure_wait_for_all(contest, results)
        measure_latency(contest, results)
        measure_rates(contest, results)
        measure_pods_that_fit_nowhere(contest, results)
        measure_new_needs(contest, results)
