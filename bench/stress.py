"""Measures what one Pod feels of other people's load, and what one costly Pod can take."""

import contextlib
import datetime
import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness.costly import costly_spec, node_feature_with_many_modules, request_with_huge_pod
from harness.objects import Object, module_spec, node, node_feature, pod
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE, Serve, write_objects
from results import Results, Target, duration, median_ratio
from rig import Rig, memory_mb

WAITING_PODS = 5000
SPECS = 1000
SAMPLES = 11
numbers = itertools.count()


def microseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e6


def ask(server: Serve, candidate: Object, names: list[str]) -> Any:
    """One filter call, for a Pod that can be woken."""
    candidate["metadata"]["uid"] = candidate["metadata"]["name"]
    return server.call("filter", {"Pod": candidate, "NodeNames": names})


def rules_for_absent_cards(folder: Path, generation: str) -> list[Object]:
    """Each rule's spec is another, and has every node's PCI list read to its end."""
    rules = []
    for i in range(SPECS):
        wanted = {"vendor": {"op": "In", "value": [f"{generation}{i:03x}"]}}
        rule = {"matchFeatures": [{"feature": "pci.device", "matchExpressions": wanted}]}
        file = folder / f"card-{generation}-{i}.json"
        file.write_text(json.dumps({"version": "v1alpha1", "compatibilities": [{"rules": [rule]}]}))
        rules.append({"match": f"bench.test/card-{i}", "specFile": str(file)})
    return rules


def wake_delay(rig: Rig, registry: ScriptedRegistry) -> float:
    """From the registry's first answer for an ordinary Pod's new image until the Pod is patched."""
    name = f"ordinary-{next(numbers)}"
    release = registry.hold(f"/{name}/")
    assert not ask(rig.server, pod(name, registry.push(f"{name}:1")), rig.names[:500])["NodeNames"]
    time.sleep(0.2)
    released = time.time()
    release.set()

    def log_line() -> str | None:
        lines = rig.server.log().splitlines()
        return next((each for each in lines if f'"default/{name}","cause":"lookup"' in each), None)

    time.sleep(0.2)  # Reading the log sooner would take a core from what is measured.
    line: str = rig.server.wait_until("the wake", log_line, 600)
    woken = datetime.datetime.fromisoformat(json.loads(line)["time"]).timestamp()
    return (woken - released) * 1e6


def measure_waking(folder: Path, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        rig = Rig(folder, stack, 5000, "--unique-pci", serve_flags=["--log-level", "debug"])
        server, registry = rig.server, rig.registry

        def configure(generation: str) -> None:
            rules = rules_for_absent_cards(folder, generation)
            server.reconfigure(images=rules, registries=[registry.settings])

        def delay() -> list[float]:
            return [wake_delay(rig, registry) for _ in range(SAMPLES)]

        def woken() -> float:
            return server.metric("nodefit_wakes_total", cause="config")

        configure("e")
        idle = delay()
        for i in range(WAITING_PODS):
            image = f"bench.test/card-{i * SPECS // WAITING_PODS}"
            assert not ask(server, pod(f"waiting-{i}", image), rig.names[:100])["NodeNames"]
        assert server.metric("nodefit_waiting_pods") >= WAITING_PODS - 100
        with rig.changing(15):
            loaded = delay()
        configure("f")
        server.wait_until("the reload's wakes", lambda: woken() > 100)
        reloading = delay()
        assert woken() < WAITING_PODS, "the reload's wakes must outlast the measurement"
    for case, delays in (
        ("with 5,000 waiting Pods", loaded),
        ("during a reload that wakes them all", reloading),
    ):
        measure = f"Wake after a look-up, {case}, against idle"
        results.targets.append(median_ratio(measure, list(zip(delays, idle)), 3))


@contextlib.contextmanager
def one_node(folder: Path, feature: Object) -> Iterator[tuple[Serve, ScriptedRegistry]]:
    cluster = write_objects(folder / "one.jsonl", [node("one"), feature])
    with contextlib.ExitStack() as stack:
        registry = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        server = Serve(folder, "--cluster", cluster, registries=[registry.settings])
        stack.callback(server.kill)
        yield server.wait_ready(), registry


def measure_costly_pods(folder: Path, results: Results) -> None:
    with one_node(folder, node_feature_with_many_modules("one")) as (server, registry):
        server.filter(pod("first", registry.push("first:1")), ["one"])
        start_mb = memory_mb(server, "VmRSS")
        costly = pod("costly", *(registry.push(f"app:{i}", costly_spec(i)) for i in range(50)))
        release = registry.hold("")
        ask(server, costly, ["one"])
        release.set()
        server.wait_until("specs", lambda: server.metric("nodefit_lookups_total") == 51)
        cached_mb = memory_mb(server, "VmRSS")
        calls: list[float] = []

        def fits() -> bool:
            start = time.perf_counter()
            reply = ask(server, costly, ["one"])
            calls.append(time.perf_counter() - start)
            return bool(reply["NodeNames"])

        settling = microseconds(lambda: server.wait_until("the verdict", fits, 300))

        def cpu_ms(body: bytes, status: int) -> float:
            before = server.metric("nodefit_process_cpu_seconds_total")
            assert server.post("/filter", body)[0] == status
            return 1000 * (server.metric("nodefit_process_cpu_seconds_total") - before)

        refused = max(
            cpu_ms(request_with_huge_pod(PLAIN_IMAGE, (megabytes << 20) // 3), 400)
            for megabytes in (16, 7)
        )
        accepted = cpu_ms(request_with_huge_pod(PLAIN_IMAGE, 199_000, "x" * 38), 200)
        time.sleep(12)  # Freed memory is given back every ten seconds.
        peak_mb, end_mb = memory_mb(server, "VmHWM"), memory_mb(server, "VmRSS")
    detail = f"the longest of {len(calls)} calls"
    results.targets += [
        Target(
            "The verdict for a Pod with 50 costly specs", "one node", settling / 1e6, 5, unit=" s"
        ),
        Target("A call for a Pod with 50 costly specs", detail, max(calls) * 1000, 100, unit=" ms"),
        Target("CPU time to refuse a huge Pod", "the worse of two", refused, 100, unit=" ms"),
        Target("CPU time for the largest Pod accepted", "one call", accepted, 100, unit=" ms"),
        Target("Peak memory with those Pods", "one node", peak_mb, 200, unit=" MB"),
        Target(
            "Memory after those Pods, against when their specs had been cached",
            f"{end_mb:.0f} MB / {cached_mb:.0f} MB; {start_mb:.0f} MB at the start",
            end_mb / cached_mb,
            1.5,
        ),
    ]


def measure_look_ups(folder: Path, results: Results) -> None:
    spec = module_spec("vfio_pci")
    with one_node(folder, node_feature("one")) as (server, registry):

        def verdict(image: str, module: str = "vfio_pci") -> float:
            def unfit() -> None:
                _, reasons = server.filter(pod("app", image, namespace="other"), ["one"])
                assert f"lack kernel.loadedmodule {module}" in reasons["one"], reasons

            return microseconds(unfit)

        def new_image() -> float:
            return statistics.median(
                verdict(registry.push(f"new-{next(numbers)}:1", spec)) for _ in range(5)
            )

        registry.delay(0.08)
        moving = registry.push("moving:1", module_spec("other"))
        verdict(moving, "other")
        time.sleep(5)  # A younger result is trusted without asking.
        idle = new_image()
        start = time.perf_counter()
        for i in range(1000):
            ask(server, pod(f"burst-{i}", registry.push(f"burst-{i}:1", spec)), ["one"])
        beside_burst = new_image()
        moved = verdict(registry.push("moving:1", spec))
        assert server.metric("nodefit_lookups_total") < 1000, "the burst must outlast these"
        server.wait_until("the burst", lambda: server.metric("nodefit_lookups_total") > 1011, 300)
        burst = (time.perf_counter() - start) * 1e6
        assert server.metric("nodefit_lookups_total", result="spec") > 1011

        registry.delay(1.92)
        platforms = ["amd64", "arm64", "ppc64le", "s390x"]
        index = registry.index([registry.manifest("slow", f"linux/{each}") for each in platforms])
        registry.attach(index["digest"], spec)
        slow = verdict(registry.tag("slow:1", index))
    name = "The last of 1,000 new images, at 80 ms a registry call"
    results.targets.append(Target(name, "from one namespace", burst / 1e6, 15, unit=" s"))
    results.tables["From the first call to the verdict"] = [
        ["Image", "The registry takes", "Time"],
        ["A new one", "80 ms a call", duration(idle)],
        ["The same, behind 1,000 of another namespace", "80 ms a call", duration(beside_burst)],
        ["A tag that has just moved, behind those 1,000", "80 ms a call", duration(moved)],
        ["A new one with four platforms", "2 s a call", duration(slow)],
    ]


def measure(folder: Path, results: Results) -> None:
    measure_waking(folder, results)
    measure_costly_pods(folder, results)
    measure_look_ups(folder, results)
