"""Steering beside a real Karpenter, whose `kwok` provider makes Nodes without a cloud.

The control plane, its scheduler and its controllers are real too. The test stands in for the
kubelets and for NFD. docs/internals/development.md says how to build that Karpenter.
"""

import contextlib
import json
import os
import threading
from pathlib import Path

import pytest

from harness.affinity import PREFERRED, expression, requiring
from harness.api import ApiError, object_path
from harness.autoscalers import INSTANCE_TYPE, karpenter_launch
from harness.chart import kubectl
from harness.command import nodefit
from harness.crashes import Kubelets, start_controllers, workload
from harness.examiner import ready
from harness.objects import machine, node_feature, pod
from harness.process import Process, free_port
from harness.steering import FIT, TAINT

PROGRAM, CRDS = (os.environ.get(f"NODEFIT_KARPENTER{each}") for each in ("", "_CRDS"))
pytest_plugins = ["harness.steering"]
pytestmark = pytest.mark.skipif(
    not (PROGRAM and CRDS),
    reason="Set NODEFIT_KARPENTER to a Karpenter with kwok, and NODEFIT_KARPENTER_CRDS.",
)

# Each instance type's CPUs, which are also its price, and its kernel modules.
TYPES = {"lacking": (2, []), "small": (3, ["vfio_pci"]), "large": (8, ["vfio_pci"])}
ZONE = "topology.kubernetes.io/zone"
ON_DEMAND = expression("karpenter.sh/capacity-type", "In", "on-demand")
POOLS, CLAIMS = (f"/apis/karpenter.sh/v1/{each}" for each in ("nodepools", "nodeclaims"))


def instance_type(name, cpus):
    def offering(zone):
        return {"Price": cpus, "Requirements": [ON_DEMAND, expression(ZONE, "In", zone)]}

    return {
        "name": name,
        "offerings": [offering("east"), offering("west")],
        "architecture": "amd64",
        "operatingSystems": ["linux"],
        "resources": {"cpu": str(cpus), "memory": "16Gi", "ephemeral-storage": "20Gi"},
    }


class Cloud:
    """Karpenter, and what happens on its new nodes. `launched` has the type of each, in order."""

    def __init__(self, cluster, stack):
        self.cluster, self.api, folder = cluster, cluster.api, cluster.folder
        self.launched = []
        self.kubelets = stack.enter_context(contextlib.closing(Kubelets(cluster.plane)))
        self.kubelets.behaviours["default"] = lambda container, node: ready()
        self.replica = cluster.start(steering={"forecastPools": []})
        stack.callback(self._clear)
        stack.callback(start_controllers(cluster.plane, folder).kill)
        types = folder / "types.json"
        types.write_text(json.dumps([instance_type(name, x) for name, (x, _) in TYPES.items()]))
        self.karpenter = Process(
            [
                *(PROGRAM, "--disable-leader-election", f"--instance-types-file-path={types}"),
                *(f"--metrics-port={free_port()}", f"--health-probe-port={free_port()}"),
            ],
            folder / "karpenter.log",
            {"KUBECONFIG": str(cluster.plane.kubeconfig)},
        )
        stack.callback(lambda: print(self.karpenter.log()[-6000:]))
        stack.callback(self.karpenter.kill)
        closing = threading.Event()
        thread = threading.Thread(target=self._boot_nodes, args=[closing])
        thread.start()
        stack.callback(thread.join)
        stack.callback(closing.set)

    def _boot_nodes(self, closing):
        seen = set()
        while not closing.wait(0.3):
            for item in self.nodes():
                name, kind = item["metadata"]["name"], item["metadata"]["labels"][INSTANCE_TYPE]
                if name in seen:
                    continue
                seen.add(name)
                self.launched.append(kind)
                status = machine(name)["status"]
                own = {"phase": "Running", **{x: status[x] for x in ("conditions", "nodeInfo")}}
                with contextlib.suppress(ApiError):
                    self.api.create(node_feature(name, *TYPES[kind][1]))
                    # A node takes longer to become Ready than NFD takes to describe it.
                    closing.wait(0.5)
                    self.api.patch(f"/api/v1/nodes/{name}/status", {"status": own})

    def _clear(self):
        for kind in ("deployments", "replicasets", "daemonsets"):
            self.api.request("DELETE", f"/apis/apps/v1/namespaces/default/{kind}")
        for path in (POOLS, CLAIMS, "/api/v1/nodes"):
            for item in self.api.get(path)["items"]:
                self.api.patch(
                    f"{path}/{item['metadata']['name']}", {"metadata": {"finalizers": []}}
                )
            self.api.request("DELETE", path)

    def add_pool(self, *types, tainted=True, consolidates=False):
        spec = {
            "nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "kwok"},
            "requirements": [expression(INSTANCE_TYPE, "In", *types), ON_DEMAND],
            "startupTaints": [TAINT] * tainted,
        }
        disruption = {
            "consolidateAfter": "0s" if consolidates else "Never",
            "budgets": [{"nodes": "100%"}],
        }
        kind = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "main"}}
        # The limit bounds a loop of launches, should nodefit cause one.
        whole = {"template": {"spec": spec}, "disruption": disruption, "limits": {"cpu": 40}}
        self.api.request("POST", POOLS, {**kind, "spec": whole})
        self.wait(
            "nodefit to see it", lambda: "affinity" in self.cluster.dry_run(self.probe)["spec"]
        )

    @property
    def probe(self):
        return pod("probe", self.cluster.image("ordinary"))

    def wait(self, what, probe):
        return self.karpenter.wait_until(what, probe, 150)

    def nodes(self):
        return self.api.get("/api/v1/nodes")["items"]

    def labels_of_homes(self, app="app"):
        """Those of each Pod's node, or None unless all are bound."""
        labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in self.nodes()}
        pods = self.api.get(f"/api/v1/namespaces/default/pods?labelSelector=app={app}")["items"]
        found = [labels.get(each["spec"].get("nodeName")) for each in pods]
        return found if found and all(found) else None

    def wait_for_types(self, *types, app="app"):
        def placed():
            return [x[INSTANCE_TYPE] for x in self.labels_of_homes(app) or []] == list(types)

        self.wait(f"Pods on {types}", placed)

    def deploy(self, image=None, **spec):
        image = image or self.cluster.image("dpdk", "vfio_pci")
        return self.api.create(workload("default", image, **{"cpu": "1", **spec}))


@pytest.fixture(scope="module", autouse=True)
def prepared(steered):
    # The chart's Pods run as processes here, so Karpenter must launch nothing for them.
    kubectl(steered.plane, "-n", "nodefit", "scale", "deployments", "--all", "--replicas=0")
    kubectl(steered.plane, "create", "-f", Path(CRDS))
    kubectl(steered.plane, "wait", "--for=condition=Established", "-f", Path(CRDS))
    item = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "spec": {}}
    item["metadata"] = {"name": "kwok"}
    kubectl(steered.plane, "create", "-f", "-", stdin=json.dumps(item))


@pytest.fixture
def cloud(cluster, cleanup):
    return Cloud(cluster, cleanup)


def test_a_pool_that_nobody_told_nodefit_of_grows_from_zero_and_follows_drift(cloud):
    cloud.add_pool("small", "large", tainted=False)
    cloud.deploy()
    cloud.wait_for_types("small")
    assert cloud.launched == ["small"]
    (claim,) = cloud.api.get(CLAIMS)["items"]
    assert not [key for key in claim["metadata"]["labels"] if "nodefit" in key]
    flags = ("--config", cloud.replica.folder / "config/config.yaml")
    report = nodefit("doctor", *flags, "--kubeconfig", cloud.cluster.plane.kubeconfig, expect=None)
    assert "without nodefit's startup taint: main" in " ".join(report.stdout.split())

    drifted = {"spec": {"template": {"metadata": {"labels": {"image": "next"}}}}}
    cloud.api.patch(f"{POOLS}/main", drifted)
    cloud.wait("the new node", lambda: "image" in (cloud.labels_of_homes() or [{}])[0])
    assert cloud.launched == ["small", "small"]


@pytest.mark.parametrize("prefers", ["possible", "impossible"])
def test_a_pods_own_terms_and_preferences_launch_what_they_would_have(cloud, prefers):
    cloud.add_pool("small", "large")
    affinity = requiring(
        *({"matchExpressions": [expression(ZONE, "In", x)]} for x in ("west", "east"))
    )
    liked = expression(INSTANCE_TYPE, "In", "large" if prefers == "possible" else "absent")
    affinity["nodeAffinity"][PREFERRED] = [
        {"weight": 50, "preference": {"matchExpressions": [liked]}}
    ]
    expected = ("large", "west") if prefers == "possible" else ("small", "east")
    weighted = cloud.cluster.image("weighted", vfio_pci=100, other=10)
    for name, image in (("original", "skipped.test/app:1"), ("steered", weighted)):
        # Each is too large to share a node.
        cloud.deploy(image, name=name, affinity=affinity, cpu="5" if prefers == "possible" else "2")
        (labels,) = cloud.wait("its node", lambda: cloud.labels_of_homes(name))
        assert (labels[INSTANCE_TYPE], labels[ZONE]) == expected
    assert any(key.startswith(FIT) for key in labels)


def test_a_wrong_forecast_costs_few_nodes_and_consolidation_keeps_to_what_fits(cloud):
    cloud.add_pool(*TYPES, consolidates=True)
    deployment = cloud.deploy(replicas=1)
    cloud.wait_for_types("small")
    assert cloud.launched[0] == "lacking" and cloud.launched.count("lacking") <= 2
    assert "lacking of the NodePool main" in cloud.cluster.event("ForecastWrong", "app-")
    (running,) = cloud.kubelets.pods("default")
    assert karpenter_launch(running, {"main": list(TYPES)}).instance_types[0] == "small"

    def resize(cpu):
        template = workload("default", running["spec"]["containers"][0]["image"], cpu=cpu)["spec"]
        cloud.api.patch(object_path(deployment), {"spec": template})

    resize("6")
    cloud.wait_for_types("large")
    cloud.wait("the empty nodes to go", lambda: len(cloud.nodes()) == 1)
    earlier = len(cloud.launched)
    resize("1")
    cloud.wait_for_types("small")
    assert cloud.launched[earlier:] == ["small"]


def test_a_bare_pod_does_not_have_it_launch_without_end(cloud):
    cloud.add_pool(*TYPES)
    cloud.api.create(pod("bare", cloud.cluster.image("dpdk", "vfio_pci"), cpu="1"))
    assert (
        "let onto that node"
        in cloud.wait("the Event", lambda: cloud.api.events("ForecastWrong"))[0]["message"]
    )
    cloud.api.bound_node("bare")
    cloud.deploy(cpu="500m")
    cloud.wait_for_types("small")
    assert cloud.launched == ["lacking", "lacking", "small"]


def test_a_new_node_has_room_for_a_daemon_set(cloud):
    cloud.add_pool("small", "large")
    daemons = workload(
        "default", cloud.cluster.image("agent", "vfio_pci"), kind="DaemonSet", name="agent", cpu="1"
    )
    del daemons["spec"]["replicas"]
    cloud.api.create(daemons)
    cloud.deploy(name="first", cpu="1500m")
    cloud.wait_for_types("small", app="agent")
    # By itself this would fit the small type.
    cloud.deploy(cpu="2500m")
    cloud.wait_for_types("large")
    cloud.wait("both agents", lambda: len(cloud.labels_of_homes("agent") or []) == 2)
    assert cloud.launched == ["small", "large"]
