"""Learning and repair, under the chart's rights, with a real scheduler and real controllers.

The kubelets are stand-ins. test/node has a real one.
"""

import contextlib
import json
import time

import pytest

from harness.chart import EXTENDER_ONLY, Release
from harness.command import nodefit
from harness.crashes import A_WHILE, Kubelets, lure, needing, start_controllers, workload
from harness.examiner import add_fleet, crashed, ready
from harness.objects import NODE_FEATURES, module_spec, pod, timestamp
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry
from harness.serve import Serve, write_config

FLEET = {"old": "x86-64", "old-2": "x86-64", "mid": "x86-64-v2", "new": "x86-64-v3"}
LESSONS = "/api/v1/namespaces/nodefit/configmaps/nodefit-lessons"
OLDEST_FIRST = {"affinity": lure("old", "mid")}


class World:
    def __init__(self, plane, folder, stack):
        self.plane, self.api, self.folder = plane, plane.api, folder
        self.registry = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        self.kubelets = stack.enter_context(contextlib.closing(Kubelets(plane)))
        add_fleet(plane, **FLEET)
        release = Release(plane, EXTENDER_ONLY)
        self.config = {
            "registries": [self.registry.settings],
            "rollout": {"state": {"namespace": "nodefit"}, "namespaceModes": {"audited": "Audit"}},
            "examiner": {"namespace": "nodefit"},
            "schedulerNames": ["default-scheduler"],
            "infer": {"presumeFor": "1s"},
            "repair": {"perMinute": 1000},
        }
        self.server = Serve(folder, "--kubeconfig", release.kubeconfig, **self.config).wait_ready()
        stack.callback(self.server.kill)
        stack.callback(plane.start_scheduler(folder, self.server.url).kill)
        stack.callback(start_controllers(plane, folder).kill)
        self.image = self.registry.push("app:1")
        plane.create_namespace("empty")
        empty = workload("empty", self.registry.push("empty:1"), kind="ReplicaSet", replicas=0)
        self.empty_set = self.api.create(empty)

    def run(self, namespace, behaviour, *images, **options):
        """Starts a workload whose Pods prefer the oldest nodes, unless they say otherwise."""
        self.plane.create_namespace(namespace)
        self.kubelets.behaviours[namespace] = behaviour
        item = workload(namespace, *(images or [self.image]), **{**OLDEST_FIRST, **options})
        return self.api.create(item)

    def spread(self, namespace, behaviour, *nodes, image=None, containers=1, each={}, **spec):
        """Starts a ReplicaSet with a Pod on each of those nodes, as from before the install."""
        self.plane.create_namespace(namespace)
        images = [image or self.image] * containers
        item = workload(namespace, *images, kind="ReplicaSet", replicas=len(nodes), **spec)
        template = item["spec"]["template"]
        for container in template["spec"]["containers"]:
            container.update(each)
        for number, node in enumerate(nodes):
            metadata = {**template["metadata"], "name": f"app-{number}", "namespace": namespace}
            own = {"metadata": metadata, "spec": {**template["spec"], "nodeName": node}}
            self.api.create({"apiVersion": "v1", "kind": "Pod", **own})
        # Or else the ReplicaSet makes Pods of its own, and may then delete one of those above.
        self.let_controllers_see_all_pods()
        self.api.create(item)
        pods = self.kubelets.pods
        wait_for(
            "the adoption", lambda: all("ownerReferences" in x["metadata"] for x in pods(namespace))
        )
        self.kubelets.behaviours[namespace] = behaviour

    def let_controllers_see_all_pods(self):
        """They learn of Pods in order, and delete one that an empty ReplicaSet selects."""
        template = self.empty_set["spec"]["template"]
        metadata = {**template["metadata"], "name": "last", "namespace": "empty"}
        spec = {**template["spec"], "schedulerName": "none"}
        self.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        wait_for("the last Pod's end", lambda: not self.kubelets.pods("empty"))

    def assert_untouched(self, namespace, *nodes):
        self.kubelets.wait_for_nodes(namespace, *nodes)
        assert self.kubelets.nodes(namespace, gone=True) == [], namespace

    def lessons(self, namespace, state="standing"):
        """The nodes that they were learned on."""
        stored = json.loads(self.api.get(LESSONS)["data"]["lessons"])
        return sorted(
            x["node"] for x in stored if (x["namespace"], x["state"]) == (namespace, state)
        )

    def event(self, namespace, text, kind="Pod", reason="CrashedOnUnfitNode"):
        def messages():
            events = self.api.events(reason, namespace)
            return [each["message"] for each in events if each["involvedObject"]["kind"] == kind]

        try:
            return wait_for(repr(text), lambda: next((x for x in messages() if text in x), None))
        except AssertionError as error:
            raise AssertionError(f"{error} in {namespace}: {messages()}") from None

    def let_repair_pass(self):
        """Returns once nodefit has repaired a Pod that crashed after all that went before."""
        for each in list(self.kubelets.behaviours):
            wait_for(each, lambda: len(self.kubelets.nodes(each)) == len(self.kubelets.pods(each)))
        namespace = f"later-{time.monotonic_ns()}"
        self.run(namespace, needing("mid"))
        self.kubelets.wait_for_nodes(namespace, "mid")
        del self.kubelets.behaviours[namespace]

    def ask(self, *args, expect):
        config = write_config(self.folder / "ask.yaml", **self.config)
        return nodefit(
            *args, "--kubeconfig", self.plane.kubeconfig, "--config", config, expect=expect
        )


@pytest.fixture(scope="module")
def shared_world(shared_plane, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield World(shared_plane, tmp_path_factory.mktemp("world"), stack)


@pytest.fixture
def world(shared_world):
    yield shared_world
    shared_world.kubelets.behaviours.clear()
    print(shared_world.server.log()[-6000:])


def test_on_three_generations_a_workload_settles_after_one_crash_on_each_older_one(world):
    api, kubelets = world.api, world.kubelets
    world.run("shop", needing("new"))
    kubelets.wait_for_nodes("shop", "new")
    assert kubelets.nodes("shop", gone=True) == ["mid", "old"]
    message = world.event("shop", "Container c0 died of an illegal instruction on mid")
    assert "which lacks AVX, AVX2, BMI1" in message and "stays" not in message
    world.event("shop", "died of an illegal instruction on old", "Deployment")
    world.event("shop", "has evicted the Pod", "Deployment", "EvictedFromUnfitNode")
    assert world.server.metric("nodefit_evictions_total", result="written") == 2
    assert world.server.metric("nodefit_node_crashes_total") == 2

    # The crashed Pods are gone, so only the stored lessons can say this.
    world.server.kill()
    world.server.start()
    world.server.wait_ready()
    _, reasons = world.server.filter(pod("p", world.image, namespace="shop"), ["old-2"])
    assert "no better CPU than one on which" in reasons["old-2"]
    report = json.loads(
        world.ask("explain", "deploy/app", "-n", "shop", "-o", "json", expect=0).stdout
    )
    assert [each["name"] for each in report["nodes"] if each["fits"]] == ["new"]
    assert [x["strength"] for x in report["needs"] if x["origin"] == "learned"] == ["presumed"] * 2

    # Unlike other presumed needs, a lesson does not lapse.
    waiting = pod("waiting", world.image, namespace="shop")
    unschedulable = {"type": "PodScheduled", "reason": "Unschedulable"}
    waiting["status"] = {"conditions": [{**unschedulable, "lastTransitionTime": timestamp(3600)}]}
    assert world.server.filter(waiting, list(FLEET))[0] == ["new"]

    other_command = pod("p", world.image, namespace="shop")
    other_command["spec"]["containers"][0]["args"] = ["--portable"]
    new_digest = pod("p", world.registry.push("app:2"), namespace="shop")
    for clean in (other_command, new_digest, pod("p", world.image, namespace="lab")):
        assert world.server.filter(clean, list(FLEET))[0] == list(FLEET)

    # A healthy container on an old node withdraws both.
    api.create(pod("proof", world.image, namespace="shop", nodeName="old-2"))
    kubelets.behaviours["shop"] = needing("old-2")
    wait_for("the withdrawal", lambda: world.lessons("shop") == [])


def test_a_trap_costs_one_eviction_for_each_kind_and_leaves_no_lesson(world):
    world.run("trap", needing(), replicas=3)
    world.event("trap", "has more than those on which it dies")
    world.let_repair_pass()
    assert world.lessons("trap") == []
    evicted = world.kubelets.nodes("trap", gone=True)
    assert len(evicted) <= 2 and len({FLEET[each] for each in evicted}) == len(evicted)
    assert world.server.filter(pod("p", world.image, namespace="trap"), ["old"])[0] == ["old"]


def on_old(state, elsewhere=None):
    return lambda container, node: state if node == "old" else elsewhere or ready(A_WHILE)


def test_any_status_teaches_once_a_sibling_is_healthy_on_a_better_node(world):
    world.spread("numpy", on_old(crashed(1, 3)), "old", "mid", **OLDEST_FIRST)
    world.kubelets.wait_for_nodes("numpy", "mid", "mid")
    message = world.event("numpy", "kept failing with status 1 on old")
    assert (
        "which lacks SSE3, SSE4, SSE42, CX16, LAHF, POPCNT, SSSE3, and is healthy on mid" in message
    )


def test_failures_that_are_not_the_nodes_teach_nothing(world):
    probe = {"livenessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 5}}
    cases = {
        "bad-config": needing(status=1, restarts=5),
        "memory": on_old(crashed(137, 5, "OOMKilled")),
        "slow-start": on_old(crashed(2, 5, ran=16)),
        "outage": on_old(crashed(1, 4), ready(86400)),
    }
    for namespace, behaviour in cases.items():
        world.spread(namespace, behaviour, "old", "new", each=probe)
    world.let_repair_pass()
    for namespace in cases:
        world.assert_untouched(namespace, "old", "new")
        assert world.lessons(namespace) == world.api.events("CrashedOnUnfitNode", namespace) == []


def test_a_sidecars_crash_is_learned_and_stops_no_healthy_database(world):
    world.plane.create_namespace("sidecar")
    world.kubelets.behaviours["sidecar"] = lambda name, _: ready() if name == "c0" else crashed()
    images = (world.registry.push("database:1"), world.image)
    world.api.create(workload("sidecar", *images, kind="StatefulSet", **OLDEST_FIRST))
    world.event("sidecar", "The Pod stays, because another of its containers is Ready")
    world.event("sidecar", "Pod app-0: Container c1 died", "StatefulSet")
    world.let_repair_pass()
    world.assert_untouched("sidecar", "old")
    assert world.lessons("sidecar") == ["old"]
    assert world.server.metric("nodefit_crashing_pods", outcome="healthy_container") == 1


def test_a_container_that_is_ready_for_a_moment_withdraws_nothing(world):
    world.plane.create_namespace("flicker")
    item = world.api.create(pod("bare", world.image, namespace="flicker", nodeName="old"))
    for restarts in range(1, 4):
        world.kubelets.report(item, on_old(crashed(132, restarts)))
        world.event("flicker", "no ReplicaSet, StatefulSet or ReplicationController")
        world.kubelets.report(item, on_old({**crashed(132, restarts + 1), **ready(1)}))
    world.let_repair_pass()
    assert world.lessons("flicker") == ["old"]


def test_one_broken_node_teaches_nothing_against_its_kind(world):
    world.spread("broken", needing("old-2"), "old-2")
    world.kubelets.wait_for_nodes("broken", "old-2")
    world.api.create(pod("unlucky", world.image, namespace="broken", nodeName="old"))
    world.event("broken", "but has been healthy on old-2, which has no more. So old may be broken")
    assert world.lessons("broken") == []


def test_a_pod_that_must_stay_says_why_and_nothing_spins(world):
    api, crash = world.api, needing("new")
    term = {"matchExpressions": [{"key": "name", "operator": "In", "values": ["old"]}]}
    size = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    local = {
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    volume = {"metadata": {"name": "disk"}, "spec": {**size, **local, "capacity": {"storage": "1"}}}
    api.request("POST", "/api/v1/persistentvolumes", volume)
    for namespace in ("volume", "budget"):
        world.plane.create_namespace(namespace)
    claim = {**size, "volumeName": "disk", "resources": {"requests": {"storage": "1"}}}
    claims = "/api/v1/namespaces/volume/persistentvolumeclaims"
    api.request("POST", claims, {"metadata": {"name": "data"}, "spec": claim})
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    budget["metadata"] = {"name": "app", "namespace": "budget"}
    api.create({**budget, "spec": {"minAvailable": 1, "selector": {}}})

    claimed = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    late = on_old(crashed(132, 1, ran=3600))
    cases = {
        "no-home": ("no other node that it may use", crash, {"nodeSelector": {"name": "old"}}),
        "volume": ("a volume of its own", crash, claimed),
        "budget": ("would violate the pod's disruption budget", crash, {}),
        "audited": ("is in Audit mode", crash, {}),
        "elsewhere": ("would not place its replacement", crash, {"schedulerName": "other"}),
        "late": ("ran for two minutes or more", late, {}),
        "scratch": (
            "whose data would be lost",
            on_old(crashed(132, 9)),
            {"volumes": [{"name": "data", "emptyDir": {}}], "containers": 2},
        ),
    }
    for namespace, (_, behaviour, spec) in cases.items():
        world.spread(namespace, behaviour, "old", **spec)
    for namespace, (why, _, _) in cases.items():
        assert "The Pod stays, because" in world.event(namespace, why)

    def tries():
        scrape = api.get("/metrics")
        calls = [x for x in scrape.splitlines() if x.startswith("apiserver_request_total{")]
        return sum(float(x.split()[-1]) for x in calls if '"eviction"' in x and '"429"' in x)

    world.let_repair_pass()
    for namespace in cases:
        world.assert_untouched(namespace, "old")
    assert 1 <= tries() <= 3
    audit = world.ask("audit", "-n", "no-home", expect=1).stdout
    assert "died of an illegal instruction on old" in audit and "strand" not in audit

    api.delete(budget)
    world.kubelets.wait_for_nodes("budget", "new")


def test_a_stateful_set_a_rollout_and_a_job_converge(world):
    world.run("ordered", needing("mid", "new"), kind="StatefulSet", replicas=3)
    world.run("job", needing("mid", "new"), kind="Job", restartPolicy="Never")
    world.run("rollout", needing(*FLEET), replicas=3)
    world.kubelets.wait_for_nodes("rollout", "old", "old", "old")
    world.kubelets.behaviours["rollout"] = needing("mid", "new")
    path = "/apis/apps/v1/namespaces/rollout/deployments/app"
    image = {"op": "replace", "path": "/spec/template/spec/containers/0/image"}
    change = [{**image, "value": world.registry.push("app:3")}]
    world.api.request("PATCH", path, change, "application/json-patch+json")
    for namespace in ("ordered", "rollout"):
        world.kubelets.wait_for_nodes(namespace, "mid", "mid", "mid")
    assert world.kubelets.nodes("ordered", gone=True) == ["old"]
    # A Job's failed Pod is not evicted, and its retry follows the lesson.
    world.assert_untouched("job", "old", "mid")


def test_an_ordered_stateful_set_whose_pods_all_crash_is_repaired_from_the_front(world):
    # Without a probe each is Ready for a moment, so that the controller makes the next.
    world.run("front", needing(*FLEET), kind="StatefulSet", replicas=3)
    world.kubelets.wait_for_nodes("front", "old", "old", "old")
    world.kubelets.behaviours["front"] = needing("mid")
    for item in reversed(world.kubelets.pods("front")):
        world.kubelets.report(item, on_old(crashed(132, 3)))
    world.kubelets.wait_for_nodes("front", "mid", "mid", "mid")


def test_another_namespace_can_forge_neither_a_crash_nor_health(world):
    world.run("honest", needing("mid"))
    world.kubelets.wait_for_nodes("honest", "mid")
    world.spread("forged-health", needing("old"), "old")
    world.spread("forged-crash", needing("new"), "mid")
    world.kubelets.wait_for_nodes("forged-crash", "new")
    world.let_repair_pass()
    honest = pod("p", world.image, namespace="honest")
    assert world.server.filter(honest, list(FLEET))[0] == ["mid", "new"]


def test_a_pod_from_before_its_need_was_known_is_moved_only_if_it_crashes(world):
    image = world.registry.push("stated:1", module_spec("vfio_pci"))
    features = world.api.get(f"{NODE_FEATURES}/new")
    features["spec"]["features"]["flags"]["kernel.loadedmodule"]["elements"] = {"vfio_pci": {}}
    world.api.replace(features)
    world.spread("stated", needing("mid", "new", status=1), "old", "old-2", "mid", image=image)
    world.kubelets.wait_for_nodes("stated", "mid", "new", "new")
    world.event("stated", "which does not fit: node(s) lack kernel.loadedmodule vfio_pci")
