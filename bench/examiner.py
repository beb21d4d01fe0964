"""Measures `nodefit examiner` with a real API server and registry, and `serve` with profiles."""

import contextlib
import random
import time
from pathlib import Path

import crowd
import draft
from harness.control_plane import ControlPlane
from harness.examiner import PROFILES, Programs, add_fleet, publish, start_examiner
from harness.images import Image, layer, push
from harness.objects import pod
from harness.registry import Registry
from harness.scripted_registry import ScriptedRegistry, digest_of
from harness.serve import Service
from harness.tools import tool
from results import Results, Target, median_ratio
from rig import Rig, memory_mb

IMAGES_ON_ONE_BASE = 50
PROFILE_COUNT = 10_000
QUICKLY = {"perMinute": 60_000}


def examined(examiner: Service) -> float:
    return examiner.metric("nodefit_examiner_readings_total", result="examined")


def measure_new_image(plane: ControlPlane, registry: Registry, folder: Path) -> Target:
    pairs = []
    for turn in range(5):
        # It has no cache, so the image is new to it.
        own = folder / f"turn-{turn}"
        own.mkdir()
        image = push(registry, f"new:{turn}", draft.large_image(own, 100))
        examiner = start_examiner(plane, own, registries=[registry.settings])
        with contextlib.ExitStack() as stack:
            stack.callback(examiner.terminate)
            start = time.perf_counter()
            plane.api.create(pod("new", image))
            while not any(
                x["spec"]["phase"] == "Examined" for x in plane.api.get(PROFILES)["items"]
            ):
                assert time.perf_counter() < start + 60, examiner.log()
                time.sleep(0.02)
            ours = time.perf_counter() - start
        plane.api.delete(pod("new"))
        plane.api.request("DELETE", PROFILES)
        cranes, _ = draft.seconds_and_megabytes(tool("crane"), "export", image, "-")
        pairs.append((ours * 1e6, cranes * 1e6))
    measure = "From a new 100 MB image's Pod to its profile, against `crane export`"
    return median_ratio(measure, pairs, 1)


def fetched_for_one_base(plane: ControlPlane, folder: Path, is_mixed: bool) -> tuple[int, int]:
    """The bytes of layers that the registry sent, and those of the distinct layers."""
    plane.clear()
    plane.api.request("DELETE", PROFILES)
    add_fleet(plane, old="x86-64-v2", new="x86-64-v3" if is_mixed else "x86-64-v2")
    folder.mkdir()
    programs = Programs(folder)
    base = layer({**programs.base, "/data": random.Random(1).randbytes(20_000_000)})
    tops = [layer({"/app": programs.noted, "/serial": str(i)}) for i in range(IMAGES_ON_ONE_BASE)]
    with contextlib.ExitStack() as stack:
        registry = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        examiner = start_examiner(plane, folder, registries=[registry.settings], examiner=QUICKLY)
        stack.callback(examiner.terminate)
        for number, top in enumerate(tops):
            image = publish(registry, f"app-{number}:1", Image([base, top], {"Cmd": ["/app"]}))
            plane.api.create(pod(f"app-{number}", image, nodeName="new"))
        examiner.wait_until(
            "the profiles", lambda: examiner.metric("nodefit_profiles") == len(tops)
        )
        assert examined(examiner) == (len(tops) if is_mixed else 0)
        sent = sum(len(each) * registry.count(digest_of(each)) for each in [base, *tops])
    return sent, sum(map(len, [base, *tops]))


def resident_mb(examiner: Service) -> float:
    """Its own and its children's together, with the pages of the files that they have mapped."""
    own = Path(f"/proc/{examiner.child.pid}")
    pages = int((own / "statm").read_text().split()[1])
    for task in (own / "task").iterdir():
        with contextlib.suppress(OSError):
            for child in (task / "children").read_text().split():
                pages += int(Path(f"/proc/{child}/statm").read_text().split()[1])
    return pages * 4096 / 1e6


def measure_peak(plane: ControlPlane, registry: Registry, folder: Path) -> Target:
    folder.mkdir()
    large = push(registry, "large:1", draft.large_image(folder, draft.MEGABYTES))
    programs = Programs(folder)
    usual = push(registry, "usual:1", programs.image(programs.plain))
    with contextlib.ExitStack() as stack:
        api = stack.enter_context(contextlib.closing(crowd.CrowdedApi(plane, usual, "new")))
        flags = ("--kubeconfig", api.kubeconfig, "--cache-dir", folder / "layers")
        examiner = Service(folder, "examiner", *flags, registries=[registry.settings])
        stack.callback(examiner.terminate)
        examiner.wait_until("the Pods", lambda: api.listed == crowd.PODS, 600)
        before = memory_mb(examiner, "VmRSS")
        plane.api.create(pod("large", large))
        peak, deadline = memory_mb(examiner, "VmHWM"), time.monotonic() + 600
        while (
            f'"image":"{large}","platform":"linux/amd64","result":"examined"' not in examiner.log()
        ):
            assert time.monotonic() < deadline, examiner.log()[-3000:]
            peak = max(peak, resident_mb(examiner))
            time.sleep(0.05)
    measure = (
        f"The examiner's peak memory, with a {draft.MEGABYTES / 1000:g} GB image and 150,000 Pods"
    )
    return Target(
        measure, f"with its children; {before:.0f} MB before the image", peak, 300, unit=" MB"
    )


def measure_serve(folder: Path, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        rigs = []
        for count in (PROFILE_COUNT, 0):
            (folder / str(count)).mkdir()
            rigs.append(Rig(folder / str(count), stack, 5000, profiles=count))
        pairs = []
        for _ in range(5):
            first, second = (
                each.drive(each.names, "--rate", 400, "--seconds", 1.5) for each in rigs
            )
            pairs.append((first["nodefit"]["p50"], second["nodefit"]["p50"]))
        more, less = (memory_mb(each.server, "VmRSS") for each in rigs)
    results.targets += [
        median_ratio("Warm filter with 10,000 profiles, against none", pairs, 1.05),
        Target(
            "Memory of `serve` for 10,000 profiles",
            f"{more:.0f} MB - {less:.0f} MB",
            more - less,
            15,
            unit=" MB",
        ),
    ]


def measure(folder: Path, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(contextlib.closing(ControlPlane(folder)))
        registry = stack.enter_context(contextlib.closing(Registry(folder)))
        plane.install_nfd()
        plane.install_crds()
        add_fleet(plane)
        results.targets.append(measure_new_image(plane, registry, folder))
        results.targets.append(measure_peak(plane, registry, folder / "peak"))
        sent, distinct = fetched_for_one_base(plane, folder / "mixed", is_mixed=True)
        name = "Fifty images on one base: bytes fetched, against those of the distinct layers"
        results.targets.append(median_ratio(name, [(sent, distinct)], 1.05, "{:,.0f}".format))
        sent, _ = fetched_for_one_base(plane, folder / "alike", is_mixed=False)
        name = "Bytes of layers fetched for healthy Pods where all nodes are alike"
        results.targets.append(Target(name, "the same fifty", sent, 0, unit=""))
    measure_serve(folder, results)
