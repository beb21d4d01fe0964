"""Streams workloads of new images while the examiner, nodefit and the API server fail at random.

It ends with every Pod running where it can, none evicted that was healthy, and no profile half
written. The kubelets are stand-ins. CHAOS_SECONDS and CHAOS_SEED are as for test_chaos.py.
"""

import collections
import contextlib
import os
import random
import re
import resource
import signal
import time

from harness.api import ApiError
from harness.crashes import Kubelets, lure, needing, start_controllers, workload
from harness.examiner import PROFILES, Programs, add_fleet, publish, start_examiner
from harness.images import Image, layer
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry, digest_of

SECONDS = float(os.environ.get("CHAOS_SECONDS", 180))
SEED = int(os.environ.get("CHAOS_SEED", random.randrange(1_000_000)))
PATIENCE = 3
# The nodes on which each kind of image runs. The examiner can read only the first two.
HOMES = {"plain": ["old", "new"], "noted": ["new"], "opaque": ["new"], "broken": ["old", "new"]}


class Chaos:
    def __init__(self, plane, serve, scheduler, folder, stack):
        self.plane, self.api = plane, plane.api
        self.random = random.Random(SEED)
        self.programs = Programs(folder)
        self.registry = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        self.kubelets = stack.enter_context(contextlib.closing(Kubelets(plane)))
        self.workloads = collections.Counter()
        self.broken_layers = []
        plane.install_crds()
        add_fleet(plane)
        for kind, homes in HOMES.items():
            plane.create_namespace(kind)
            self.kubelets.behaviours[kind] = needing(*homes)
        config = {"registries": [self.registry.settings], "lookups": {"patience": f"{PATIENCE}s"}}
        config |= {"examiner": {"leaseDuration": "4s"}, "repair": {"perMinute": 600}}
        self.examiner = start_examiner(plane, folder, **config)
        stack.callback(self.examiner.kill)
        self.server = serve("--kubeconfig", plane.kubeconfig, **config)
        self.controllers = start_controllers(plane, folder)
        stack.callback(self.controllers.kill)
        self.scheduler = scheduler(self.server.url)

    def new_image(self, kind):
        image = self.programs.image(self.programs.noted if kind == "noted" else self.programs.plain)
        if kind == "broken":
            self.broken_layers.append(layer(image.layers[1])[:-200])
            image = Image([self.programs.base, self.broken_layers[-1]], image.config)
        return publish(self.registry, f"{kind}:{time.monotonic_ns()}", image)

    def add_workload(self, kind):
        name = f"w{time.monotonic_ns()}"
        item = workload(
            kind, self.new_image(kind), kind="ReplicaSet", name=name, affinity=lure("old")
        )
        self.api.create(item)
        return name

    def stream(self, seconds):
        end = time.time() + seconds
        while time.time() < end:
            with contextlib.suppress(ApiError, OSError):
                self.add_workload(self.random.choice(list(HOMES)))
            time.sleep(1)

    def place_an_ordinary_pod(self):
        """Far sooner than the scheduler would try it again by itself."""
        name = self.add_workload("plain")
        path = (
            f"/api/v1/namespaces/plain/pods?labelSelector=app={name}&fieldSelector=spec.nodeName!="
        )
        wait_for(f"{name} to be placed", lambda: self.api.get(path)["items"], 90)

    def interrupt(self, process, meanwhile=lambda: None):
        assert process.child.poll() is None, process.log()[-6000:]
        process.kill()
        self.stream(self.random.uniform(0.5, 3))
        meanwhile()
        process.start()

    def kill_examiner(self):
        self.interrupt(self.examiner, self.place_an_ordinary_pod)

    def freeze_examiner(self):
        self.examiner.child.send_signal(signal.SIGSTOP)
        self.place_an_ordinary_pod()
        self.examiner.child.send_signal(signal.SIGCONT)

    def fill_disk(self):
        """A limit on the size of its files stands in for that."""
        pid, unlimited = self.examiner.child.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1000, unlimited))
        self.place_an_ordinary_pod()
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

    def slow_the_layers(self):
        release = self.registry.hold(digest_of(layer(self.programs.base)))
        self.registry.delay(PATIENCE, "/blobs/")
        self.stream(2)
        self.place_an_ordinary_pod()
        release.set()
        self.registry.scripts.clear()

    def kill_nodefit(self):
        self.interrupt(self.server)
        self.server.wait_ready()

    def kill_api_server(self):
        """Its clients start anew with it, since their watches of Pods would come back late. A
        scheduler then tries no new Pod for minutes, and a ReplicaSet that never saw its Pod come
        and go makes no other for five."""
        self.interrupt(self.plane.apiserver)
        self.controllers.kill()
        self.scheduler.kill()
        self.plane.wait_ready()
        self.controllers.start()
        self.scheduler.start()

    def evicted_from(self, kind):
        """The nodes of the Pods that nodefit evicted. Others may be gone too: a ReplicaSet whose
        request got no answer makes a Pod too many, and deletes one."""
        evicted = re.findall(r'"msg":"evicted a Pod","pod":"([^"]+)"', self.server.log())
        own = (each for each in self.kubelets.starts.values() if each.namespace == kind)
        return [each.node for each in own if f"{kind}/{each.name}" in evicted]


def test_no_pod_stays_on_a_node_that_cannot_run_it(plane, serve, scheduler, tmp_path, cleanup):
    print(f"CHAOS_SEED={SEED}")
    chaos = Chaos(plane, serve, scheduler, tmp_path, cleanup)
    api, kubelets = plane.api, chaos.kubelets
    faults = [chaos.kill_examiner, chaos.freeze_examiner, chaos.fill_disk, chaos.slow_the_layers]
    faults += [chaos.kill_nodefit, chaos.kill_api_server]
    rounds, end = 0, time.time() + SECONDS
    while time.time() < end:
        rounds += 1
        for fault in chaos.random.sample(faults, len(faults)):
            fault()
            chaos.stream(chaos.random.uniform(0.5, 2))
    for kind in HOMES:
        chaos.add_workload(kind)

    def has_settled(kind):
        wanted = len(api.get(f"/apis/apps/v1/namespaces/{kind}/replicasets")["items"])
        nodes = kubelets.nodes(kind)
        return len(nodes) == wanted and set(nodes) <= set(HOMES[kind])

    for kind, homes in HOMES.items():
        wait_for(f"the Pods of {kind} to run", lambda: has_settled(kind), 120)
        assert set(chaos.evicted_from(kind)).isdisjoint(homes)
    assert chaos.evicted_from("opaque")

    phases = collections.Counter()
    for spec in (each["spec"] for each in api.get(PROFILES)["items"]):
        kind = spec["image"].split("/")[1].split(":")[0]
        phases[kind, spec["phase"]] += 1
        if spec["phase"] == "Examined":
            assert (kind, spec["needs"]) in {
                ("noted", "x86-64-v3"),
                ("plain", "none"),
                ("opaque", "none"),
            }
    # Each fault of the examiner's may cost one more download.
    assert max(chaos.registry.count(digest_of(each)) for each in chaos.broken_layers) <= 4
    assert "ThreadSanitizer" not in chaos.server.log() + chaos.examiner.log()
    moved = sum(len(chaos.evicted_from(kind)) for kind in HOMES)
    print(f"{rounds} rounds of faults; {moved} Pods moved; profiles: {dict(phases)}")
