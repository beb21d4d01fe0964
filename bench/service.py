"""Measures `nodefit serve` over HTTP, fed by the stand-in API server."""

import contextlib
import json
import re
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from http.client import HTTPConnection
from pathlib import Path

from harness.command import BUILD, ROOT
from harness.control_plane import write_kubeconfig
from harness.process import Process, run
from harness.serve import Serve, write_objects
from results import Latencies, Results, Target, duration

POD = ROOT / "bench/pod.json"
SPEC = ROOT / "bench/spec.yaml"
NEW_SPECS = 41


def memory_mb(server: Serve, field: str) -> float:
    status = Path(f"/proc/{server.child.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024 / 1e6


class Rig:
    """One nodefit with a generated fleet."""

    def __init__(
        self,
        folder: Path,
        stack: contextlib.ExitStack,
        nodes: int,
        *flags: str,
        serve_flags: Sequence[str] = (),
    ) -> None:
        self.folder = folder
        self.fleet = [str(BUILD / "nodefit-fleet"), "--nodes", str(nodes), *flags]
        (folder / "fleet.log").unlink(missing_ok=True)
        api = Process([*self.fleet, "serve"], folder / "fleet.log")
        stack.callback(api.kill)
        self.api = api.wait_until("the fleet's address", lambda: api.log().strip())
        kubeconfig = write_kubeconfig(folder / "kubeconfig", {"server": f"http://{self.api}"}, {})
        rules = [{"match": "bench.test/dpdk:*", "specFile": str(SPEC)}]
        for i in range(NEW_SPECS):
            # Equal specs share their verdicts, so each of these has a weight of its own.
            file = folder / f"new-{i}.yaml"
            file.write_text(SPEC.read_text().replace("weight: 100", f"weight: {101 + i}"))
            rules.append({"match": f"bench.test/new-{i}:*", "specFile": str(file)})
        self.server = Serve(folder, "--kubeconfig", kubeconfig, *serve_flags, images=rules)
        stack.callback(self.server.kill)
        self.server.wait_ready(300)
        self.load_cpu_seconds = self.server.metric("nodefit_process_cpu_seconds_total")
        self.peak_mb = memory_mb(self.server, "VmHWM")
        self.names = run(*self.fleet, "names").split()
        passing, _ = self.server.filter(json.loads(POD.read_text()), self.names)
        assert passing == self.names[::2], "half of the nodes must fit"

    def command(self, path: str) -> None:
        with contextlib.closing(HTTPConnection(self.api, timeout=600)) as connection:
            connection.request("GET", path)
            connection.getresponse().read()

    def drive(self, nodes: list[str], *flags: object, pods: Path = POD) -> Latencies:
        (self.folder / "nodes").write_text("\n".join(nodes))
        output = run(
            *(BUILD / "nodefit-load", "--address", f"127.0.0.1:{self.server.port}", "--json"),
            *("--pod", pods, "--nodes", self.folder / "nodes", *flags),
        )
        return dict(json.loads(output))

    def first_calls(self) -> Latencies:
        text = POD.read_text()
        pods = [json.loads(text.replace("/dpdk:", f"/new-{i}:")) for i in range(NEW_SPECS)]
        path = write_objects(self.folder / "pods.jsonl", pods)
        return self.drive(self.names, "--first-calls", pods=path)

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


def p50(latencies: Latencies, name: str = "nodefit") -> float:
    return latencies[name]["p50"]


def ratio(measure: str, first: float, second: float, limit: float) -> Target:
    return Target(measure, f"{duration(first)} / {duration(second)}", first / second, limit)


def measure_verbs(rig: Rig, results: Results) -> None:
    rate = ("--rate", 400, "--seconds", 6)
    for name, nodes, flags in (
        ("Warm filter, 5,000 names", rig.names, ()),
        ("Warm filter, 500 names", rig.names, ("--count", 500)),
        ("Warm prioritize, 2,500 names", rig.names[::2], ("--verb", "prioritize")),
    ):
        found = results.latencies[name] = rig.drive(nodes, *rate, *flags)
        results.targets.append(
            ratio(f"{name}, against the floor", p50(found), p50(found, "floor"), 3)
        )

    # Before the changes, which give each node that they touch a module list of its own.
    calls = rig.first_calls()
    measure = "First call for a new spec, against a warm one"
    results.targets.append(ratio(measure, p50(calls, "first"), p50(calls, "warm"), 5))

    pairs = []
    for _ in range(3):
        quiet = rig.drive(rig.names, "--rate", 400, "--seconds", 2.5)
        with rig.changing(7):
            pairs.append((rig.drive(rig.names, "--rate", 400, "--seconds", 2.5), quiet))
    busy, quiet = sorted(pairs, key=lambda pair: p50(pair[0]) / p50(pair[1]))[1]
    results.latencies["Filter, 5,000 names, 100 changes a second"] = busy
    measure = "Filter under 100 changes a second, against quiet"
    results.targets.append(ratio(measure, p50(busy), p50(quiet), 1.2))


def measure_turnover(rig: Rig, results: Results) -> None:
    def settled() -> float:
        time.sleep(12)  # Freed memory is given back every ten seconds.
        return memory_mb(rig.server, "VmRSS")

    start = settled()
    for _ in range(10):
        rig.command("/replace")
    end = settled()
    passing, _ = rig.server.filter(json.loads(POD.read_text()), rig.names)
    assert not passing and rig.server.metric("nodefit_index_nodes") == len(rig.names)
    measure = "Memory after replacing every node ten times, against the start"
    results.targets.append(Target(measure, f"{end:.0f} MB / {start:.0f} MB", end / start, 1.2))


def measure(folder: Path, results: Results) -> None:
    load_seconds = []
    with contextlib.ExitStack() as stack:
        rig = Rig(folder, stack, 5000)
        load_seconds.append(rig.load_cpu_seconds)
        measure_verbs(rig, results)
        peak = memory_mb(rig.server, "VmHWM")
        results.targets.append(
            Target("Peak resident memory", "first list and all calls above", peak, 100, unit=" MB")
        )
        whole = run(*rig.fleet, "nodes").splitlines()
        results.latencies["Filter, 500 whole Nodes (`nodeCacheCapable: false`)"] = rig.drive(
            whole, "--count", 500, "--rate", 50, "--seconds", 3
        )

    with contextlib.ExitStack() as stack:
        small = Rig(folder, stack, 5000)
        load_seconds.append(small.load_cpu_seconds)
        small_filter = p50(small.drive(small.names, "--rate", 100, "--seconds", 3))
        measure_turnover(small, results)

    with contextlib.ExitStack() as stack:
        large = Rig(folder, stack, 50_000)
        found = large.drive(large.names, "--rate", 100, "--seconds", 3)
    name = "50,000 nodes against 5,000"
    load = statistics.mean(load_seconds) * 1e6
    memory = f"{large.peak_mb:.0f} MB / {small.peak_mb:.0f} MB"
    results.targets += [
        ratio(f"{name}: CPU time to load", large.load_cpu_seconds * 1e6, load, 12),
        ratio(f"{name}: filter of all names", p50(found), small_filter, 12),
        Target(f"{name}: peak memory", memory, large.peak_mb / small.peak_mb, 12),
    ]

    with contextlib.ExitStack() as stack:
        worst = Rig(folder, stack, 5000, "--unique-pci")
        calls = worst.first_calls()
    results.tables["Worst case: every node's PCI list differs"] = [
        ["Measure", "Result"],
        ["Peak resident memory", f"{worst.peak_mb:.0f} MB"],
        ["CPU time to load", duration(worst.load_cpu_seconds * 1e6)],
        ["First filter call for a new spec, p50", duration(p50(calls, "first"))],
        ["Second call, p50", duration(p50(calls, "warm"))],
    ]
