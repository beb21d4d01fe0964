"""Streams Pods through a real scheduler while faults come at random, and then checks both promises.

CHAOS_SECONDS sets for how long, and CHAOS_SEED repeats an earlier run's order of faults.
"""

import collections
import contextlib
import datetime
import itertools
import math
import os
import random
import time

from harness.api import ApiError
from harness.objects import module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.serve import write_config

SECONDS = float(os.environ.get("CHAOS_SECONDS", 180))
SEED = int(os.environ.get("CHAOS_SEED", random.randrange(1_000_000)))
# The module that each kind of Pod needs. No node ever has `nvidia`.
NEEDS = {"known": "vfio_pci", "held": "ib_core", "filed": "sctp", "nowhere": "nvidia"}
MODULES = ["vfio_pci", "ib_core", "sctp"]
NODES = [f"node-{i}" for i in range(6)]


class Nodes:
    """Changes the nodes' modules, and remembers when a Pod may have been told that one is there."""

    def __init__(self, api):
        self.api = api
        self.loaded = {name: set() for name in NODES}
        self.spans = collections.defaultdict(list)
        for name in NODES:
            roomy = node(name)
            roomy["status"]["allocatable"]["pods"] = "5000"
            api.create_all([roomy, node_feature(name)])

    def load(self, name, module):
        if module not in self.loaded[name]:
            self.loaded[name].add(module)
            self.spans[name, module].append([time.time(), math.inf])
            self.api.replace(node_feature(name, *self.loaded[name]))

    def unload(self, name, module, noticed):
        """No scheduler can act on a change before the news of it, which `noticed` reports."""
        self.loaded[name].remove(module)
        self.api.replace(node_feature(name, *self.loaded[name]))
        wait_for(f"nodefit to see that {name} lost {module}", noticed, 60)
        self.spans[name, module][-1][1] = time.time()

    def had(self, name, module, start, end):
        return any(since <= end and start <= until for since, until in self.spans[name, module])


class Chaos:
    def __init__(self, plane, registry, serve, folder):
        self.plane, self.api, self.registry = plane, plane.api, registry
        self.random = random.Random(SEED)
        self.nodes = Nodes(plane.api)
        self.numbers = itertools.count()
        self.created = {}
        for module in MODULES:
            self.nodes.load(self.random.choice(NODES), module)
            (folder / f"{module}.yaml").write_text(module_spec(module))
        self.images = {
            "known": [registry.push("known:1", module_spec(NEEDS["known"]))],
            "nowhere": [registry.push("nowhere:1", module_spec(NEEDS["nowhere"]))],
            "filed": [f"plain.test/{NEEDS['filed']}"],
            "held": [registry.push(f"held:{i}", module_spec(NEEDS["held"])) for i in range(12)],
            "ordinary": [registry.push(f"ordinary:{i}") for i in range(12)],
        }
        self.config = {
            "registries": [registry.settings],
            "images": [
                {"match": f"{registry.host}/held", "onLookupFailure": "Hold"},
                *({"match": f"plain.test/{each}", "specFile": f"{each}.yaml"} for each in MODULES),
            ],
        }
        cache = folder / "cache"
        self.server = serve("--kubeconfig", plane.kubeconfig, "--cache-dir", cache, **self.config)
        # A spec is known once it has been looked up, and from then on also across restarts.
        self.server.filter(pod("first", *self.images["known"], *self.images["nowhere"]), NODES)
        wait_for("the cache files", lambda: len(list(cache.glob("*.json"))) == 2)
        self.started = time.time()

    def stream(self, seconds):
        """Later Pods have images that no earlier one had."""
        end = time.time() + seconds
        while time.time() < end:
            kind = self.random.choices(list(self.images), [5, 1, 5, 5, 5])[0]
            images = self.images[kind]
            in_play = 1 + int(len(images) * (time.time() - self.started) / SECONDS)
            name = f"{kind}-{next(self.numbers)}"
            self.created[name] = time.time()
            with contextlib.suppress(ApiError, OSError):
                self.api.create(pod(name, self.random.choice(images[:in_play])))
            time.sleep(0.1)

    def interrupt(self, process, wait_ready):
        assert process.child.poll() is None, process.log()[-6000:]
        process.kill()
        self.stream(self.random.uniform(0.5, 3))
        if self.random.random() < 0.5:
            self.reload()
        if process is not self.server and self.random.random() < 0.4:
            self.interrupt(self.server, lambda: None)
        process.start()
        wait_ready()

    def kill_registry(self):
        self.interrupt(self.registry.process, self.registry.wait_ready)

    def kill_api_server(self):
        self.interrupt(self.plane.apiserver, self.plane.wait_ready)

    def kill_nodefit(self):
        self.interrupt(self.server, lambda: None)

    def reload(self):
        lookups = {"refreshInterval": f"{self.random.randint(1, 60)}s"}
        write_config(self.server.config_file, **self.config, lookups=lookups)

    def change_nodes(self):
        """Moves a module, so that for a while the Pods that need it may fit nowhere."""
        module = self.random.choice(MODULES)
        name = self.random.choice([each for each in NODES if module in self.nodes.loaded[each]])
        probe = pod("probe", f"plain.test/{module}")
        self.nodes.unload(name, module, lambda: "lack" in str(self.server.filter(probe, [name])[1]))
        self.stream(2)
        self.nodes.load(self.random.choice(NODES), module)


def test_no_pod_is_misplaced_and_every_placeable_pod_is_bound(
    plane, registry, serve, scheduler, tmp_path
):
    print(f"CHAOS_SEED={SEED}")
    chaos = Chaos(plane, registry, serve, tmp_path)
    scheduler(chaos.server.url)
    faults = [chaos.kill_registry, chaos.kill_api_server, chaos.kill_nodefit]
    faults += [chaos.change_nodes, chaos.change_nodes, chaos.reload]
    rounds = 0
    while time.time() < chaos.started + SECONDS:
        rounds += 1
        for fault in chaos.random.sample(faults, len(faults)):
            fault()
            chaos.stream(chaos.random.uniform(0.5, 3))

    # Far less than the five minutes after which the scheduler would try a stranded Pod by itself.
    deadline = time.time() + 120
    while True:
        pods = {each["metadata"]["name"]: each for each in plane.api.get("/api/v1/pods")["items"]}
        waiting = [name for name in pods if "nodeName" not in pods[name]["spec"]]
        stranded = {name: pods[name]["status"] for name in waiting if "nowhere" not in name}
        if not stranded or time.time() > deadline:
            break
        time.sleep(1)
    assert stranded == {}

    checked = collections.Counter()
    for name, each in pods.items():
        kind = name.split("-")[0]
        if kind in NEEDS and name not in waiting:
            (condition,) = each["status"]["conditions"]
            bound = datetime.datetime.fromisoformat(condition["lastTransitionTime"]).timestamp()
            node_name = each["spec"]["nodeName"]
            assert chaos.nodes.had(node_name, NEEDS[kind], chaos.created[name], bound + 1), name
            checked[kind] += 1
    assert set(checked) == {"known", "held", "filed"}
    assert "ThreadSanitizer" not in chaos.server.log()
    print(f"{rounds} rounds of faults; {len(pods) - len(waiting)} Pods bound, all on fitting nodes")
