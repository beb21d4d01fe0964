"""Measures learning and repair on a real control plane. The kubelets are stand-ins."""

import contextlib
import statistics
import time
from pathlib import Path

import crowd
from harness.control_plane import ControlPlane
from harness.crashes import Kubelets, lure, start_controllers, workload
from harness.examiner import add_fleet, crashed
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry
from harness.serve import Serve
from results import Results, Target
from rig import memory_mb

# A kubelet looks at its containers once a second, and restarts one at once the first time.
BETWEEN_CRASHES = 2
QUIET_SECONDS = 20


def seconds_to_replace(
    plane: ControlPlane, kubelets: Kubelets, image: str, namespace: str
) -> float:
    def pod_on(node: str) -> object:
        return next(
            (x for x in kubelets.pods(namespace) if x["spec"].get("nodeName") == node), None
        )

    plane.create_namespace(namespace)
    plane.api.create(workload(namespace, image, affinity=lure("old")))
    wait_for("the first Pod", lambda: pod_on("old"))
    (item,) = kubelets.pods(namespace)
    start = time.perf_counter()
    kubelets.report(item, lambda *_: {"ready": False, "state": crashed()["lastState"]})
    time.sleep(BETWEEN_CRASHES)
    kubelets.report(item, lambda *_: crashed())
    wait_for("the replacement", lambda: pod_on("new"))
    return time.perf_counter() - start


def measure(folder: Path, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(contextlib.closing(ControlPlane(folder)))
        registry = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        kubelets = stack.enter_context(contextlib.closing(Kubelets(plane)))
        plane.install_nfd()
        add_fleet(plane)
        image = registry.push("app:1")
        api = stack.enter_context(contextlib.closing(crowd.CrowdedApi(plane, image, "new")))
        server = Serve(folder, "--kubeconfig", api.kubeconfig, registries=[registry.settings])
        stack.callback(server.kill)
        lists = "nodefit_watch_lists_total"
        server.wait_ready().wait_until(
            "the Pods", lambda: server.metric(lists, resource="bound_pods"), 600
        )
        time.sleep(QUIET_SECONDS)
        writes = len(api.writes)
        cpu = server.metric("nodefit_process_cpu_seconds_total")
        cost = (
            f"`serve` then has {memory_mb(server, 'VmRSS'):.0f} MB, and has used {cpu:.0f} s of CPU"
        )

        stack.callback(plane.start_scheduler(folder, server.url).kill)
        stack.callback(start_controllers(plane, folder).kill)
        times = [seconds_to_replace(plane, kubelets, image, f"crash-{turn}") for turn in range(5)]
    detail = (
        f"the median of five, the longest {max(times):.1f} s; {BETWEEN_CRASHES} s are the kubelet's"
    )
    results.targets += [
        Target(
            "From the first crash to a bound replacement",
            detail,
            statistics.median(times),
            10,
            unit=" s",
        ),
        Target("Writes to the API server among 150,000 healthy Pods", cost, writes, 0, unit=""),
    ]
