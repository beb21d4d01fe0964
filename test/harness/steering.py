"""The chart with steering and no scheduler of its own, beside an unmodified kube-scheduler.

A test file gets the fixtures by naming this module in `pytest_plugins`.
Its helpers are imported before that, so: PYTEST_DONT_REWRITE
"""

import contextlib
import json
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import yaml

from harness.api import Api, ApiError
from harness.chart import Release
from harness.command import nodefit
from harness.control_plane import ControlPlane, succeeds
from harness.kubelet import LocalPod
from harness.objects import NODE_FEATURES, Object, machine, module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.registry import Registry
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE, metric_sum

FIT = "fit.nodefit.node-restriction.kubernetes.io/"
UNFIT = "unfit.nodefit.node-restriction.kubernetes.io/"
TAINT = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/nodefit", "effect": "NoSchedule"}
GATE = {"name": "nodefit.io/steering"}
POOL = "eks.amazonaws.com/nodegroup"
STATE = "/api/v1/namespaces/nodefit/configmaps"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/nodefit/leases/nodefit-steering"


def starting(item: Object) -> Object:
    """The Node as a forecast pool starts it."""
    return {**item, "spec": {"taints": [TAINT]}}


def fit_labels(item: Object) -> list[str]:
    return [key for key in item["metadata"]["labels"] if key.startswith(FIT)]


def is_gated(item: Object) -> bool:
    return GATE in item["spec"].get("schedulingGates", [])


class SteeredCluster:
    """`scripted` is a registry that can be slow or fail, and `registry` a real one."""

    def __init__(self, plane: ControlPlane, registry: Registry, scripted: ScriptedRegistry) -> None:
        self.plane, self.api, self.registry, self.scripted = plane, plane.api, registry, scripted
        images = [
            {"match": f"{scripted.host}/held/*", "onLookupFailure": "Hold"},
            {"match": f"{scripted.host}/vetted/*", "requireSpec": True},
            *({"match": f"{host}/*"} for host in (registry.host, scripted.host)),
            {"match": "*", "skip": True},
        ]
        values = {
            "config": {"registries": [registry.settings, scripted.settings], "images": images},
            "steering": {"leaseDuration": "3s", "forecastPools": ["a", "b"]},
            "scheduler": {"enabled": False},
            # The longest, so that a loaded machine does not turn an answer into a time-out.
            "webhook": {"timeoutSeconds": 30},
        }
        self.release = Release(plane, values)
        self.account = Api(plane.port, plane.authority.cert, self.release.token)
        # Helm creates this policy last, and the API server takes a moment to load them.
        foreign = (f"{STATE}/nodefit?dryRun=All", {"data": {"a": "b"}})
        wait_for("the policies", lambda: not succeeds(lambda: self.account.patch(*foreign)))
        self.folder = Path()
        self.replicas: list[LocalPod] = []

    def add_nodes(self, labels: dict[str, str] | None = None, **modules: list[str]) -> None:
        """The last one is the newest, which decides what a pool's sample is.

        Made side by side, they could fall in either order around the turn of a second.
        """
        for name in modules:
            self.api.create(machine(name, labels))
        self.api.create_all(node_feature(name, *each) for name, each in modules.items())

    def remove_nodes(self, *names: str) -> None:
        for name in names:
            self.api.delete(node(name))
            self.api.delete(node_feature(name))

    def start(
        self, kubeconfig: Path | None = None, webhook: bool = True, **config: Any
    ) -> LocalPod:
        """Starts a replica. Each key of `config` replaces the chart's, or adds to its section."""
        replica = self.release.replica(self.folder / f"replica-{len(self.replicas)}")
        self.replicas.append(replica)
        replica.kubeconfig = kubeconfig or replica.kubeconfig
        configure(replica, **config)
        replica.start_container("nodefit")
        replica.wait_for_probe("nodefit", "startupProbe")
        if webhook:
            self.release.route_webhook(replica)
            wait_for("the webhooks", lambda: self._reaches(replica))
        return replica

    def _reaches(self, replica: LocalPod) -> bool:
        try:
            self.dry_run(pod("probe", PLAIN_IMAGE))
        except ApiError as error:
            # The API server may take up the validating webhook before the mutating one.
            if "steering has missed this" not in str(error):
                raise
            return False
        calls = "nodefit_requests_total"
        return all(metric(replica, calls, verb=verb) for verb in ("mutate", "validate"))

    def dry_run(self, item: Object) -> Any:
        path = f"/api/v1/namespaces/{item['metadata']['namespace']}/pods?dryRun=All"
        return self.api.request("POST", path, item)

    def image(self, name: str, *modules: str, **weighted: int) -> str:
        """An image on the scripted registry that needs one of the modules, if any are given."""
        spec = module_spec(*modules, **weighted) if modules or weighted else None
        return self.scripted.push(f"{name}:1", spec)

    def node(self, name: str) -> Any:
        return self.api.get(f"/api/v1/nodes/{name}")

    def marks(self, name: str) -> list[str]:
        """ "fit" or "unfit" for each of the node's labels, and "tainted" if it is."""
        found = self.node(name)
        labels = [key for key in found["metadata"]["labels"] if key.startswith((FIT, UNFIT))]
        tainted = TAINT in found["spec"].get("taints", [])
        return sorted(key.split(".")[0] for key in labels) + ["tainted"] * tainted

    def ungated(self, name: str, namespace: str = "default") -> Any:
        def without_gate() -> Any:
            found = self.api.pod(name, namespace)
            return not is_gated(found) and found

        return wait_for(f"Pod {name} to be ungated", without_gate)

    def condition(self, name: str) -> Object | None:
        conditions = self.api.pod(name)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "nodefit.io/Fits"), None)

    def event(self, reason: str, name: str, namespace: str = "default") -> str:
        """Waits for such an Event on a Pod whose name starts with `name`, and gives its message."""

        def message() -> str | None:
            events = self.api.events(reason, namespace)
            own = (each for each in events if each["involvedObject"]["name"].startswith(name))
            return next((each["message"] for each in own), None)

        return wait_for(f"the Event {reason} on {name}", message)

    def command(self, *args: str, **options: Any) -> str:
        """The output of `nodefit steering`."""
        return nodefit("steering", *args, "--kubeconfig", self.plane.kubeconfig, **options).stdout

    def status(self) -> Any:
        return json.loads(self.command("status", "-o", "json", expect=None))

    def wait_for_samples(self, *nodes: str) -> None:
        def sampled() -> set[str]:
            items = self.api.get(STATE)["items"]
            return {each["data"]["node"] for each in items if "node" in each["data"]}

        wait_for("the samples", lambda: sampled() == set(nodes))

    def reset(self) -> None:
        replicas, self.replicas = self.replicas, []
        for replica in replicas:
            replica.close()
        self.scripted.scripts.clear()
        for each in self.api.get("/api/v1/namespaces")["items"]:
            for resource in ("pods", "events"):
                path = f"/api/v1/namespaces/{each['metadata']['name']}/{resource}"
                self.api.request("DELETE", path, {"gracePeriodSeconds": 0})
        for path in (
            "/api/v1/nodes",
            NODE_FEATURES,
            f"{STATE}?labelSelector=nodefit.io/steering-state",
        ):
            self.api.request("DELETE", path)
        succeeds(lambda: self.api.request("DELETE", LEASE))
        # The last test of a file may have uninstalled the chart.
        with contextlib.suppress(ApiError):
            self.release.route_webhook(None)
        for replica in replicas:
            assert replica.processes["nodefit"].child.returncode in (0, -signal.SIGKILL)


def configure(replica: LocalPod, **config: Any) -> None:
    file = replica.folder / "config/config.yaml"
    current = yaml.safe_load(file.read_text())
    for key, value in config.items():
        current[key] = {**current.get(key, {}), **value} if isinstance(value, dict) else value
    file.with_suffix(".new").write_text(json.dumps(current))
    file.with_suffix(".new").replace(file)


def metric(replica: LocalPod, name: str, **labels: str) -> float:
    return metric_sum(replica.metrics(), name, **labels)


@pytest.fixture(scope="module")
def steered(
    shared_plane: ControlPlane, registry: Registry, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[SteeredCluster]:
    with contextlib.ExitStack() as stack:
        scripted = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        stack.callback(shared_plane.start_scheduler(tmp_path_factory.mktemp("stock"), None).kill)
        yield SteeredCluster(shared_plane, registry, scripted)


@pytest.fixture
def cluster(steered: SteeredCluster, tmp_path: Path) -> Iterator[SteeredCluster]:
    """It has no nodes, Pods or saved state, and no replica runs yet."""
    steered.folder = tmp_path
    yield steered
    steered.reset()
