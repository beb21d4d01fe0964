"""DaemonSets under steering, with their real controller. The kubelets are stand-ins."""

import contextlib
import json

import pytest

from harness.affinity import expression, required_terms, requiring
from harness.api import object_path
from harness.chart import kubectl
from harness.crashes import Kubelets, start_controllers, workload
from harness.examiner import ready
from harness.objects import node_feature
from harness.process import wait_for
from harness.steering import UNFIT, is_gated

pytest_plugins = ["harness.steering"]

DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"


@pytest.fixture
def kubelets(cluster, tmp_path, cleanup):
    """The node "vfio" has that module, and "bare" and "bare-2" lack it."""
    cluster.add_nodes(**{"bare": [], "bare-2": [], "vfio": ["vfio_pci"]})
    cluster.start()
    cleanup.callback(cluster.api.request, "DELETE", DAEMON_SETS)
    cleanup.callback(
        cluster.api.request, "DELETE", DAEMON_SETS.replace("daemonsets", "controllerrevisions")
    )
    cleanup.callback(start_controllers(cluster.plane, tmp_path).kill)
    running = cleanup.enter_context(contextlib.closing(Kubelets(cluster.plane)))
    running.behaviours["default"] = lambda container, node: ready()
    return running


def daemon_set(image, **spec):
    item = workload("default", image, kind="DaemonSet", **spec)
    del item["spec"]["replicas"]
    return item


def apply(cluster, item, *flags):
    """As a GitOps tool does. Gives the generation, which rises with each change of the spec."""
    kubectl(cluster.plane, "apply", *flags, "-f", "-", stdin=json.dumps(item))
    return cluster.api.get(object_path(item))["metadata"]["generation"]


def wait_for_rollout(cluster, kubelets, *nodes):
    kubelets.wait_for_nodes("default", *nodes)
    kubectl(cluster.plane, "rollout", "status", "daemonset/app", "--timeout=60s")
    assert len(kubelets.pods("default")) == len(nodes)


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_a_rollout_leaves_out_the_unfit_nodes_and_is_not_undone(cluster, kubelets, flags):
    daemons = daemon_set(cluster.image(f"agent-{len(flags)}", "vfio_pci"))
    assert apply(cluster, daemons, *flags) == 1
    wait_for_rollout(cluster, kubelets, "vfio")
    assert "lack kernel.loadedmodule vfio_pci" in cluster.event("NodesLeftOut", "app")
    assert (
        apply(cluster, daemons, *flags)
        == cluster.api.replace(daemons)["metadata"]["generation"]
        == 1
    )
    # An autoscaler sizes a node by such a Pod, so it must ask for no label.
    (running,) = kubelets.pods("default")
    assert "nodefit" not in json.dumps(running["spec"])

    cluster.api.replace(node_feature("bare", "vfio_pci"))
    wait_for_rollout(cluster, kubelets, "bare", "vfio")
    cluster.api.delete(daemons)
    wait_for("its label to go", lambda: cluster.marks("bare-2") == [])


def test_a_version_that_fits_nowhere_stalls_and_one_that_fits_somewhere_goes_on(cluster, kubelets):
    apply(cluster, daemon_set(cluster.image("v1")))
    wait_for_rollout(cluster, kubelets, "bare", "bare-2", "vfio")
    apply(cluster, daemon_set(cluster.image("v2", "absent")))
    cluster.event("NoFittingNode", "app-")
    assert sum(map(is_gated, kubelets.pods("default"))) == 1
    assert [cluster.marks(each) for each in ("bare", "bare-2", "vfio")] == [[], [], []]

    apply(cluster, daemon_set(cluster.image("v3", "vfio_pci")))
    wait_for_rollout(cluster, kubelets, "vfio")


def test_under_max_surge_no_running_pod_is_lost(cluster, kubelets):
    def surging(image):
        item = daemon_set(image)
        item["spec"]["updateStrategy"] = {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}}
        return item

    apply(cluster, surging(cluster.image("before")))
    wait_for_rollout(cluster, kubelets, "bare", "bare-2", "vfio")
    apply(cluster, surging(cluster.image("after", "vfio_pci")))
    cluster.event("NoFittingNode", "app-")
    # A node that joins has no Pod to lose, and its label shows that the others have been looked at.
    cluster.add_nodes(joins=[])
    wait_for("its label", lambda: cluster.marks("joins") == ["unfit"])
    assert cluster.marks("bare") == cluster.marks("bare-2") == []


def test_an_affinity_of_its_own_is_left_alone_and_takes_one_lasting_expression(cluster, kubelets):
    own = [expression("kubernetes.io/os", "Exists")]
    image = cluster.image("choosy", "vfio_pci")
    apply(cluster, daemon_set(image, affinity=requiring({"matchExpressions": own})))
    template = cluster.api.get(f"{DAEMON_SETS}/app")["spec"]["template"]
    assert required_terms(template) == [{"matchExpressions": own}]
    advice = json.loads("{" + cluster.event("NoFittingNode", "app-").partition("{")[2])
    assert advice["key"].startswith(UNFIT)
    apply(cluster, daemon_set(image, affinity=requiring({"matchExpressions": [*own, advice]})))
    wait_for_rollout(cluster, kubelets, "vfio")
