"""Measures `nodefit serve` over HTTP, fed by the stand-in API server."""

import contextlib
import time
from pathlib import Path

import orders
from harness.objects import pod
from harness.process import run
from results import Latencies, Results, Target, duration, median_ratio, spread_of
from rig import Rig, memory_mb

NEW_SPECS = 101
MANY_SPECS = 10_000
WAITING_PODS = 5000
RATE = ("--rate", 400)


def p50_ratio(measure: str, found: Latencies, ours: str, other: str, limit: float) -> Target:
    first, second = found[ours]["p50"], found[other]["p50"]
    spread = spread_of(list(zip(found[ours]["parts"], found[other]["parts"])))
    detail = f"{duration(first)} / {duration(second)}"
    return Target(measure, detail, first / second, limit, spread=spread)


def add_call(results: Results, name: str, found: Latencies, limit: float) -> None:
    results.latencies[name] = found
    measure = f"{name}, against the floor"
    results.targets.append(p50_ratio(measure, found, "nodefit", "floor", limit))


def measure_recorded_orders(rig: Rig, results: Results) -> None:
    recorded = orders.record(rig.folder, rig.names)
    fitting = set(rig.names[::2])
    passed = [[name for name in call if name in fitting] for call in recorded.of_all]
    for name, calls, flags, limit in (
        ("Warm filter, 5,000 names", recorded.of_all, (), 1.3),
        ("Warm filter, 500 names", recorded.sampled, (), 1.3),
        ("Warm prioritize, 2,500 names", passed, ("--verb", "prioritize"), 1.5),
    ):
        found = rig.replay(calls, *RATE, "--seconds", 5, *flags)
        add_call(results, f"{name} as a scheduler sent them", found, limit)


def measure_pauses(rig: Rig, results: Results) -> None:
    rows = [["Calls a second", "Filter, 500 names", "Empty handler", "Floor"]]
    for rate in (4000, 1000, 400, 100):
        found = rig.drive(rig.names, "--count", 500, "--rate", rate, "--seconds", 2)
        rows.append(
            [str(rate), *(duration(found[x]["p50"]) for x in ("nodefit", "server", "floor"))]
        )
    results.tables["The pause between calls"] = rows


def measure_verbs(rig: Rig, results: Results) -> None:
    for name, nodes, flags, limit in (
        ("Warm filter, 5,000 names", rig.names, (), 1.7),
        ("Warm filter, 500 names", rig.names, ("--count", 500), 1.3),
        ("Warm prioritize, 2,500 names", rig.names[::2], ("--verb", "prioritize"), 1.5),
    ):
        add_call(results, name, rig.drive(nodes, *RATE, "--seconds", 5, *flags), limit)


def measure_whole_nodes(rig: Rig, results: Results) -> None:
    whole = run(*rig.fleet, "nodes", "--large-nodes").splitlines()
    size = sum(map(len, whole)) / len(whole) / 1000
    found = rig.drive(whole, "--count", 500, "--rate", 50, "--seconds", 3)
    add_call(results, f"Filter, 500 whole Nodes of {size:.0f} KB", found, 3)


def measure_first_calls(rig: Rig, results: Results, fleet: str, limit: float) -> None:
    found = rig.drive(rig.names, *RATE, "--first-calls", pods=rig.pods_with_new_specs(NEW_SPECS))
    measure = f"First call for a new spec{fleet}, against a warm one"
    results.targets.append(p50_ratio(measure, found, "first", "warm", limit))


def measure_turns(rig: Rig, results: Results, fleet: str) -> None:
    pods = rig.pods_with_new_specs(MANY_SPECS)
    passing = rig.server.metric("nodefit_decisions_total", result="some_fit")
    found = rig.drive(rig.names, *RATE, "--seconds", 4, "--turns", pods=pods)
    passing = rig.server.metric("nodefit_decisions_total", result="some_fit") - passing
    assert passing >= MANY_SPECS + 2 * found["turns"]["calls"], "every call must get its verdict"
    measure = f"10,000 specs taking turns{fleet}, against one"
    target = p50_ratio(measure, found, "turns", "one", 2)
    peak = memory_mb(rig.server, "VmHWM")
    name = f"Peak resident memory with 10,000 specs{fleet}"
    results.targets += [target, Target(name, "after those calls", peak, 100, unit=" MB")]


def measure_under_change(rig: Rig, results: Results) -> None:
    """It leaves each node that it touches with a module list of its own."""
    pairs = []
    for _ in range(3):
        quiet = rig.drive(rig.names, *RATE, "--seconds", 1.5)
        with rig.changing(7):
            busy = rig.drive(rig.names, *RATE, "--seconds", 1.5)
        pairs.append((busy["nodefit"]["p50"], quiet["nodefit"]["p50"]))
    results.latencies["Filter, 5,000 names, 100 changes a second"] = busy
    measure = "Filter under 100 changes a second, against quiet"
    results.targets.append(median_ratio(measure, pairs, 1.2))


def tails(rig: Rig) -> dict[str, list[float]]:
    runs = [rig.drive(rig.names, *RATE, "--seconds", 2) for _ in range(5)]
    return {side: [each[side]["p99"] for each in runs] for side in ("nodefit", "floor")}


def leave_pods_waiting(rig: Rig) -> None:
    image = rig.pod["spec"]["containers"][0]["image"]
    unfit = rig.names[1:200:2]
    rig.server.filter(rig.pod, unfit)
    for i in range(WAITING_PODS):
        waiting = pod(f"waiting-{i}", image)
        waiting["metadata"]["uid"] = f"waiting-{i}"
        assert not rig.server.call("filter", {"Pod": waiting, "NodeNames": unfit})["NodeNames"]


def measure_crowd(rig: Rig, results: Results) -> None:
    idle = tails(rig)
    measure_turns(rig, results, "")
    leave_pods_waiting(rig)
    assert rig.server.metric("nodefit_image_cache_entries") >= MANY_SPECS
    assert rig.server.metric("nodefit_waiting_pods") >= WAITING_PODS - 100
    measure = "Warm filter p99 with 10,000 cached images and 5,000 waiting Pods, against idle"
    busy = tails(rig)
    target, floor = (median_ratio(measure, list(zip(busy[side], idle[side])), 1.5) for side in idle)
    target.detail += f"; the floor's is {floor.detail}"
    results.targets.append(target)


def measure_turnover(rig: Rig, results: Results) -> None:
    def settled() -> float:
        time.sleep(12)  # Freed memory is given back every ten seconds.
        return memory_mb(rig.server, "VmRSS")

    start = settled()
    for _ in range(10):
        rig.command("/replace")
    end = settled()
    passing, _ = rig.server.filter(rig.pod, rig.names)
    assert not passing and rig.server.metric("nodefit_index_nodes") == len(rig.names)
    measure = "Memory after replacing every node ten times, against the start"
    results.targets.append(median_ratio(measure, [(end, start)], 1.1, "{:.0f} MB".format))


def measure_scale(folder: Path, results: Results) -> None:
    def filter_all(rig: Rig) -> list[float]:
        return list(rig.drive(rig.names, "--rate", 100, "--seconds", 2)["nodefit"]["parts"])

    with contextlib.ExitStack() as stack:
        small = Rig(folder, stack, 5000)
        small_filter = filter_all(small)
        measure_turnover(small, results)
    with contextlib.ExitStack() as stack:
        large = Rig(folder, stack, 50_000)
        large_filter = filter_all(large)
    name = "50,000 nodes against 5,000"
    load = (large.load_cpu_seconds * 1e6, small.load_cpu_seconds * 1e6)
    memory = (large.peak_mb, small.peak_mb)
    results.targets += [
        median_ratio(f"{name}: CPU time to load", [load], 12),
        median_ratio(f"{name}: filter of all names", list(zip(large_filter, small_filter)), 12),
        median_ratio(f"{name}: peak memory", [memory], 12, "{:.0f} MB".format),
    ]


def measure(folder: Path, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        rig = Rig(folder, stack, 5000)
        measure_recorded_orders(rig, results)
        measure_verbs(rig, results)
        measure_pauses(rig, results)
        measure_first_calls(rig, results, "", 1.5)
        measure_under_change(rig, results)
        peak = memory_mb(rig.server, "VmHWM")
        results.targets.append(
            Target("Peak resident memory", "first list and all calls above", peak, 40, unit=" MB")
        )
        measure_whole_nodes(rig, results)
    with contextlib.ExitStack() as stack:
        measure_crowd(Rig(folder, stack, 5000), results)

    rows = [["Fleet", "Peak memory while loading", "CPU time to load"]]

    def add_fleet(name: str, loaded: Rig) -> None:
        rows.append([name, f"{loaded.peak_mb:.0f} MB", duration(loaded.load_cpu_seconds * 1e6)])

    add_fleet("The usual one", rig)
    with contextlib.ExitStack() as stack:
        rig = Rig(folder, stack, 5000, "--unique-pci")
        add_fleet("Every node's PCI list differs", rig)
        measure_first_calls(rig, results, " when every PCI list differs", 3)
        measure_turns(rig, results, " when every PCI list differs")
    with contextlib.ExitStack() as stack:
        add_fleet("Nodes carry NFD's labels", Rig(folder, stack, 5000, "--large-nodes"))
    with contextlib.ExitStack() as stack:
        add_fleet("Only eight nodes", Rig(folder, stack, 8))
    results.tables["Loading other fleets"] = rows
    measure_scale(folder, results)
