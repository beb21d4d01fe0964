"""Helm installs the chart on a real API server, and its Pods run under the chart's own account.

The test stands in for the kubelet and for kube-proxy; see harness.kubelet and harness.chart.
"""

import base64
import contextlib
import json

import pytest
import yaml

from harness.api import Api, ApiError
from harness.chart import EXTENDER_ONLY, Release, kubectl, render
from harness.control_plane import succeeds
from harness.objects import module_spec, node, node_feature, pod
from harness.process import wait_for
from harness.registry import Registry
from harness.serve import PLAIN_IMAGE, metric_sum

LEASE = "/apis/coordination.k8s.io/v1/namespaces/nodefit/leases/nodefit"
STATE = "/api/v1/namespaces/nodefit/configmaps/nodefit-rollout"


@pytest.fixture(scope="module")
def private_registry(tmp_path_factory):
    with contextlib.closing(Registry(tmp_path_factory.mktemp("private"), {"me": "pass"})) as server:
        yield server


@pytest.fixture(scope="module")
def installed(shared_plane, registry, private_registry):
    shared_plane.create_namespace("team")
    hosts = [registry.settings, {"host": private_registry.host, "caFile": "ca.pem"}]
    images = [*({"match": f"{each['host']}/*"} for each in hosts), {"match": "*", "skip": True}]
    with open(private_registry.settings["caFile"]) as authority:
        files = {"ca.pem": authority.read()}
    values = {
        "config": {"registries": hosts, "images": images},
        "files": files,
        "pullSecrets": {"enabled": True, "namespaces": ["team"]},
        # Longer than any wait here, so the lease moves only if its holder releases it.
        "scheduler": {"leaderElection": {"leaseDuration": "1h", "renewDeadline": "60s"}},
        # The longest, so that a loaded machine does not turn a refusal into a time-out.
        "webhook": {"timeoutSeconds": 30},
    }
    return Release(shared_plane, values | EXTENDER_ONLY)


@pytest.fixture
def release(installed, shared_plane):
    """Unlike the `plane` fixture, this spares the Secrets, among which is the release itself."""
    api = shared_plane.api
    api.create_all(node(name, cpu="2") for name in ("bare", "vfio"))
    api.create_all([node_feature("bare"), node_feature("vfio", "vfio_pci")])
    yield installed
    installed.route_webhook(None)
    kubectl(shared_plane, "delete", "pods,nodes,nodefeatures", "--all", "-A", "--wait=false")
    succeeds(lambda: api.request("DELETE", LEASE))


@pytest.fixture
def new_replica(release, tmp_path, cleanup):
    def create(name="replica"):
        return cleanup.enter_context(contextlib.closing(release.replica(tmp_path / name)))

    return create


def opted_in(name, image, **settings):
    return pod(name, image, schedulerName="nodefit", **settings)


def account_api(release):
    return Api(release.plane.port, release.plane.authority.cert, release.token)


def test_the_api_server_accepts_everything_strictly_and_as_restricted(installed, shared_plane):
    objects = render(
        release="second",
        **EXTENDER_ONLY,
        pullSecrets={"enabled": True},
        dashboard={"enabled": True},
        priorityClassName="system-cluster-critical",
        imagePullSecrets=[{"name": "pull"}],
        networkPolicy={"enabled": True, "webhookFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
        securityContext={"platformAssignsIDs": True},
        initContainers=[{"name": "copy", "image": PLAIN_IMAGE}],
        topologySpreadConstraints=[
            {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
        ],
        tolerations=[{"operator": "Exists"}],
        volumes=[{"name": "login", "secret": {"secretName": "login"}}],
        nodefit={
            "env": [{"name": "NO_PROXY", "value": "*"}],
            "volumeMounts": [{"name": "login", "mountPath": "/login"}],
        },
    )
    # Pod Security only warns about a Deployment; it refuses a Pod.
    replica, examiner = (
        {
            **pod(each["metadata"]["name"], namespace="nodefit"),
            "spec": each["spec"]["template"]["spec"],
        }
        for each in objects
        if each["kind"] == "Deployment"
    )
    strictly = ("--dry-run=server", "--validate=strict", "--warnings-as-errors", "-o", "name")
    items = json.dumps({"apiVersion": "v1", "kind": "List", "items": [*objects, replica, examiner]})
    created = kubectl(shared_plane, "create", *strictly, "-f", "-", stdin=items)
    assert len(created.split()) == len(objects) + 2

    del replica["spec"]["securityContext"]
    with pytest.raises(ApiError, match="violates PodSecurity"):
        shared_plane.api.create(replica)


def test_a_replica_does_all_its_work_under_the_charts_account(release, new_replica, registry):
    api = release.plane.api
    replica = new_replica()
    replica.start()
    dpdk = registry.push("dpdk:1", module_spec("vfio_pci"))
    api.create(pod("not-opted-in", dpdk))
    api.create(opted_in("placed", dpdk, cpu="1500m"))
    assert api.bound_node("placed") == "vfio"

    api.create(opted_in("urgent", dpdk, cpu="1500m", priorityClassName="system-cluster-critical"))
    assert api.bound_node("urgent") == "vfio"
    assert not succeeds(lambda: api.pod("placed"))

    mpi = registry.push("mpi:1", module_spec("ib_core"))
    api.create(opted_in("woken", mpi))
    api.pending_message("woken", "lack kernel.loadedmodule ib_core")
    # A config that changes its reason wakes the Pod. The scheduler may notice other changes itself.
    file = replica.folder / "config/config.yaml"
    (file.parent / "other.yaml").write_text(module_spec("other", "ib_core"))
    config = yaml.safe_load(file.read_text())
    config["images"].insert(0, {"match": mpi, "specFile": "other.yaml"})
    file.write_text(json.dumps(config))
    wait_for("a wake", lambda: "nodefit.io/retry" in json.dumps(api.pod("woken")["metadata"]))

    # The release's own namespace is exempt.
    exempt = opted_in("exempt", mpi, namespace="nodefit")
    exempt["spec"]["securityContext"] = replica.spec["securityContext"]
    (container,) = exempt["spec"]["containers"]
    container["securityContext"] = replica.containers["nodefit"]["securityContext"]
    api.create(exempt)
    assert api.bound_node("exempt", "nodefit")

    api.replace(node_feature("vfio", "ib_core"))
    assert api.bound_node("woken") == "vfio"
    wait_for("the drift Event", lambda: api.events("NodeNoLongerFits"))
    wait_for("the scheduler's Events", lambda: api.events("Scheduled"))

    assert "nodeName" not in api.pod("not-opted-in")["spec"]
    assert metric_sum(replica.metrics(), "nodefit_wake_failures_total") == 0
    assert metric_sum(replica.metrics(), "nodefit_watch_errors_total") == 0
    wait_for("the state", lambda: metric_sum(replica.metrics(), "nodefit_rollout_state_healthy"))
    assert any((replica.folder / "cache").iterdir())
    for process in replica.processes.values():
        assert "forbidden" not in process.log()


def test_pull_secrets_are_read_only_where_allowed(release, new_replica, private_registry):
    api = release.plane.api
    replica = new_replica()
    replica.start()
    image = private_registry.push("gpu:1", module_spec("nvidia"))
    login = (private_registry.folder / "config.json").read_bytes()
    for namespace in ("team", "default"):
        secret = {
            "metadata": {"name": "pull"},
            "type": "kubernetes.io/dockerconfigjson",
            "data": {".dockerconfigjson": base64.b64encode(login).decode()},
        }
        api.request("POST", f"/api/v1/namespaces/{namespace}/secrets", secret)
        api.create(opted_in("gpu", image, namespace=namespace, imagePullSecrets=[{"name": "pull"}]))
    api.pending_message("gpu", "lack kernel.loadedmodule nvidia", "team")
    assert api.bound_node("gpu")
    assert metric_sum(replica.metrics(), "nodefit_unchecked_images_total", cause="unauthorized") > 0
    for path in ("default/secrets/pull", "team/secrets"):
        with pytest.raises(ApiError, match="^403"):
            account_api(release).get(f"/api/v1/namespaces/{path}")


def test_the_account_can_change_only_the_retry_annotation(release):
    release.plane.api.create(pod("app", PLAIN_IMAGE, annotations={"kept": "1"}))
    account = account_api(release)
    path = "/api/v1/namespaces/default/pods/app"

    def refusal(change, subresource=""):
        try:
            account.patch(f"{path}{subresource}?dryRun=All", change)
        except ApiError as error:
            return str(error)
        return ""

    container = release.plane.api.pod("app")["spec"]["containers"][0]
    new_image = {"spec": {"containers": [{**container, "image": "plain.test/app:2"}]}}
    wait_for("the policy to be loaded", lambda: refusal(new_image))
    owner = {"apiVersion": "v1", "kind": "Node", "name": "bare", "uid": "1"}
    for change, subresource in [
        (new_image, ""),
        ({"spec": {"activeDeadlineSeconds": 1}}, ""),
        ({"metadata": {"labels": {"new": "1"}}}, ""),
        ({"metadata": {"labels": {"new": "1"}}}, "/status"),
        ({"metadata": {"finalizers": ["test.example/hold"]}}, ""),
        ({"metadata": {"ownerReferences": [owner]}}, ""),
        ({"metadata": {"annotations": {"kept": None}}}, ""),
        ({"metadata": {"annotations": {"kept": "2"}}}, ""),
        ({"metadata": {"annotations": {"nodefit.io/retry": "now", "new": "1"}}}, ""),
    ]:
        assert "may change only the nodefit.io/retry" in refusal(change, subresource), change
    for value in ("first", "second"):
        patched = account.patch(path, {"metadata": {"annotations": {"nodefit.io/retry": value}}})
        assert patched["metadata"]["annotations"] == {"kept": "1", "nodefit.io/retry": value}
    assert release.plane.api.patch(path, new_image)["spec"]["containers"][0]["image"].endswith(":2")


def test_the_startup_probe_holds_the_scheduler_back_until_the_index_is_synced(release, new_replica):
    release.plane.api.request(
        "POST", "/api/v1/namespaces/nodefit/serviceaccounts", {"metadata": {"name": "roleless"}}
    )
    replica = new_replica()
    token = release.token_of("roleless")
    replica.kubeconfig = release.plane.kubeconfig_for("roleless", {"token": token})
    process = replica.start_container("nodefit")
    process.wait_until("a refused list", lambda: "forbidden" in process.log())
    replica.wait_for_probe("nodefit", "livenessProbe")
    assert not replica.probe("nodefit", "startupProbe")


def test_killing_the_leaders_nodefit_moves_scheduling(release, new_replica, registry):
    api = release.plane.api
    leader, standby = new_replica("leader"), new_replica("standby")
    image = registry.push("dpdk:2", module_spec("vfio_pci"))
    leader.start()
    api.create(opted_in("before", image))
    assert api.bound_node("before") == "vfio"
    standby.start()
    assert leader.probe("kube-scheduler", "livenessProbe")
    assert metric_sum(standby.metrics(), "nodefit_requests_total", verb="filter") == 0

    # It stays down, as in a crash loop. Without its answer the leader places nothing.
    leader.processes["nodefit"].kill()
    api.create(opted_in("after", image))
    api.pending_message("after", "connection refused")

    def bound_under_probes():
        leader.supervise("kube-scheduler")
        standby.supervise("kube-scheduler")
        return api.pod("after")["spec"].get("nodeName")

    assert wait_for("the standby to take over", bound_under_probes, 120) == "vfio"
    assert metric_sum(standby.metrics(), "nodefit_requests_total", verb="filter") > 0
    assert leader.restarts["kube-scheduler"] > 0 == standby.restarts["kube-scheduler"]


def test_the_webhook_refuses_but_cannot_lock_the_cluster_out(release, new_replica):
    api = release.plane.api
    replica = new_replica()
    replica.start_container("nodefit")
    replica.wait_for_probe("nodefit", "readinessProbe")
    release.route_webhook(replica)

    def refusal(namespace):
        annotations = {"nodefit.io/declared-features": "Misspelt"}
        invalid = pod("invalid", PLAIN_IMAGE, namespace=namespace, annotations=annotations)
        try:
            api.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", invalid)
        except ApiError as error:
            return str(error)
        return ""

    message = wait_for("a refusal", lambda: refusal("default"))
    assert "pods.nodefit.io" in message and "Misspelt" in message
    calls = metric_sum(replica.metrics(), "nodefit_requests_total", verb="validate")
    assert refusal("kube-system") == ""
    assert metric_sum(replica.metrics(), "nodefit_requests_total", verb="validate") == calls

    replica.processes["nodefit"].kill()
    assert refusal("default") == ""


def test_an_upgrade_keeps_the_certificate_and_the_rollout_state(release, new_replica):
    api = release.plane.api
    config = release.values["config"]
    account = account_api(release)
    state = {"metadata": {"name": "nodefit-rollout"}}
    if not succeeds(lambda: account.get(STATE)):
        account.request("POST", STATE.rpartition("/")[0], state)
    data = {"version": "1", "pools": "{}"}
    before = account.request("PUT", STATE, {**account.get(STATE), "data": data})
    with pytest.raises(ApiError, match="^403"):
        account.get("/api/v1/namespaces/nodefit/configmaps/nodefit-scheduler")

    replica = new_replica()
    process = replica.start_container("nodefit")
    replica.wait_for_probe("nodefit", "readinessProbe")
    authority = api.get(release.WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"]
    release.upgrade(config={**config, "mode": "Audit"})
    assert api.get(release.WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"] == authority
    assert api.get(STATE) == before
    replica.refresh_volumes()
    process.wait_until("the new config", lambda: 'mode="Audit"' in replica.metrics())
    release.upgrade(config=config)
