"""The view of a real cluster through faults. Those that no server has at will come from a proxy."""

import json
import threading

import pytest

from harness.api_proxy import ApiProxy
from harness.certs import Authority
from harness.chart import kubectl
from harness.command import nodefit
from harness.control_plane import succeeds
from harness.lookups import VFIO
from harness.objects import NODE_FEATURE_CRD, NODE_FEATURES, node, node_feature, pod
from harness.process import wait_for
from harness.registry import Registry
from harness.scripted_registry import basic
from harness.serve import PLAIN_IMAGE

pytest_plugins = ["harness.lookups"]

NEEDY_IMAGE = "needy.test/app:1"


@pytest.fixture
def proxy(plane, closing):
    return closing(ApiProxy(plane))


@pytest.fixture
def start(plane, serve, tmp_path):
    (tmp_path / "spec.yaml").write_text(VFIO)

    def start_server(*flags, kubeconfig=plane.kubeconfig, **config):
        rule = {"match": NEEDY_IMAGE, "specFile": "spec.yaml"}
        return serve("--kubeconfig", kubeconfig, *flags, images=[rule], **config)

    return start_server


def verdict(server, name):
    """The word "fits", or the reason."""
    return server.filter(pod("needy", NEEDY_IMAGE), [name])[1].get(name, "fits")


def expect(server, name, text):
    server.wait_until(f"{name}: {text}", lambda: text in verdict(server, name))


def add_fitting(api, *names, **info):
    api.create_all([node(each, **info) for each in names])
    api.create_all([node_feature(each, "vfio_pci") for each in names])


def test_the_crd_may_come_later(plane, start):
    plane.api.delete(NODE_FEATURE_CRD)
    wait_for("the CRD to go", lambda: not succeeds(lambda: plane.api.get(NODE_FEATURES)))
    plane.api.create(node("a"))
    server = start()
    assert "CRD is not installed" in server.get("/readyz")[1]
    assert server.metric("nodefit_nfd_installed") == 0
    assert "not published" in verdict(server, "a")
    assert server.filter(pod("ordinary", PLAIN_IMAGE), ["a"])[0] == ["a"]
    plane.install_nfd()
    plane.api.create(node_feature("a", "vfio_pci"))
    expect(server, "a", "fits")
    assert server.metric("nodefit_nfd_installed") == 1


def test_a_list_counts_only_when_it_is_whole(plane, proxy, start):
    api = plane.api
    add_fitting(api, "a", "b", "c", "d", "e")
    failing, expired = threading.Event(), threading.Event()

    def intercept(call):
        if not call.path.startswith("/api/v1/nodes"):
            return False
        call.path = call.path.replace("limit=500", "limit=2")
        if ("continue=" in call.path and failing.is_set()) or (
            "watch=" in call.path and expired.is_set()
        ):
            call.reply(410, b'{"kind": "Status", "code": 410, "message": "expired"}')
            return True
        return False

    def let_two_lists_fail():
        def count():
            return sum("continue=" in path for path in list(proxy.paths))

        wanted = count() + 2
        server.wait_until("failed lists", lambda: count() >= wanted)

    proxy.intercept = intercept
    failing.set()
    server = start(kubeconfig=proxy.kubeconfig, ready=False, watchTimeout="2s")
    let_two_lists_fail()
    assert server.wait_until("the port", lambda: server.get("/readyz"))[0] == 503
    assert "still loading" in verdict(server, "a")
    assert server.filter(pod("ordinary", PLAIN_IMAGE), ["a"])[0] == ["a"]
    failing.clear()
    server.wait_ready()
    assert server.metric("nodefit_index_nodes") == 5

    failing.set()
    expired.set()
    let_two_lists_fail()
    api.delete(node("a"))
    let_two_lists_fail()
    assert server.metric("nodefit_watch_healthy", resource="nodes") == 0
    assert verdict(server, "a") == verdict(server, "e") == "fits"
    failing.clear()
    expired.clear()
    server.wait_until("the relist", lambda: verdict(server, "a") != "fits")
    assert server.metric("nodefit_index_nodes") == 4


def test_a_half_open_watch_is_noticed(plane, proxy, start):
    add_fitting(plane.api, "a")
    server = start(kubeconfig=proxy.kubeconfig, watchTimeout="2s")

    def cut_one():
        proxy.freeze_watches()
        return server.metric("nodefit_watch_errors_total", resource="nodefeatures") > 0

    server.wait_until("a watch to be cut", cut_one)
    plane.api.replace(node_feature("a"))
    expect(server, "a", "lack kernel.loadedmodule")
    assert server.metric("nodefit_watch_lists_total", resource="nodefeatures") == 1


def test_a_malformed_node_feature_affects_only_its_node(plane, start):
    def malformed(name):
        return {**node_feature(name), "spec": {"features": {"flags": {"kernel.loadedmodule": 7}}}}

    add_fitting(plane.api, "listed", "watched", "sound")
    plane.api.replace(malformed("listed"))
    server = start()
    plane.api.replace(malformed("watched"))
    for name in ("listed", "watched"):
        expect(server, name, "not published")
        server.wait_until("the log line", lambda: f'"node":"{name}"' in server.log())
    assert verdict(server, "sound") == "fits"
    assert server.metric("nodefit_malformed_objects_total") == 2
    plane.api.replace(node_feature("listed", "vfio_pci"))
    expect(server, "listed", "fits")


def test_features_of_the_kernel_before_a_reboot_do_not_count(plane, start):
    add_fitting(plane.api, "a", kernelVersion="6.8.0")
    server = start()
    assert verdict(server, "a") == "fits"
    rebooted = {"status": {"nodeInfo": {"kernelVersion": "6.9.0+rt~1+"}}}
    plane.api.patch("/api/v1/nodes/a/status", rebooted)
    expect(server, "a", "not published")
    plane.api.replace(node_feature("a", "vfio_pci", kernel="6.9.0_rt_1"))
    expect(server, "a", "fits")


def test_explain_and_doctor_name_both_kernels(plane, tmp_path):
    add_fitting(plane.api, "a", "b", kernelVersion="6.9.0+rt")
    (tmp_path / "spec.yaml").write_text(VFIO)
    cluster = ("--kubeconfig", plane.kubeconfig)
    kernels = "its NodeFeature describes kernel 6.8.0, but its kubelet reports 6.9.0+rt"
    for output in ("table", "json"):
        flags = ("--spec", tmp_path / "spec.yaml", "-o", output)
        assert kernels in nodefit("explain", *flags, *cluster, expect=1).stdout
    said = nodefit("doctor", *cluster).stdout
    assert f"node a (and 1 more alike): {kernels}" in said and "run nfd-worker" not in said
    plane.api.create(node("without-worker"))
    said = nodefit("doctor", *cluster).stdout
    assert kernels in said and "run nfd-worker" in said


def test_a_node_stays_fit_while_its_worker_restarts(plane, start):
    api = plane.api
    add_fitting(api, "a", "marker")
    server = start()
    api.delete(node_feature("a"))
    # Events arrive in order, so once this change shows, the deletion has been seen.
    api.replace(node_feature("marker"))
    expect(server, "marker", "lack kernel.loadedmodule")
    assert verdict(server, "a") == "fits"

    api.delete(node("a"))
    api.create(node("a"))
    expect(server, "a", "not published")
    api.create(node_feature("a"))
    expect(server, "a", "lack kernel.loadedmodule")


def test_a_node_made_again_does_not_inherit_the_features_that_the_old_one_owned(
    plane, start, tmp_path
):
    api = plane.api

    def owned_by(owner):
        features = node_feature("a", "vfio_pci")
        features["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "Pod", "name": "nfd-worker", "uid": "of-a-pod"},
            {"apiVersion": "v1", "kind": "Node", "name": "a", "uid": owner["metadata"]["uid"]},
        ]
        return features

    api.create(owned_by(api.create(node("a"))))
    server = start()
    assert verdict(server, "a") == "fits"
    api.delete(node("a"))
    server.wait_until("the deletion", lambda: server.metric("nodefit_index_nodes") == 0)
    successor = api.create(node("a"))
    server.wait_until("the new Node", lambda: server.metric("nodefit_index_nodes") == 1)
    assert "not published" in verdict(server, "a")

    (tmp_path / "dump.yaml").write_text(kubectl(plane, "get", "nodes,nodefeatures", "-Ao", "yaml"))
    flags = ("--spec", tmp_path / "spec.yaml", "--cluster", tmp_path / "dump.yaml")
    assert "not published" in nodefit("explain", *flags, expect=1).stdout
    api.replace(owned_by(successor))
    expect(server, "a", "fits")


def test_the_real_scheduler_speaks_mutual_tls(plane, start, scheduler, tmp_path):
    add_fitting(plane.api, "fit")
    plane.api.create_all([node("bare"), node_feature("bare")])
    authority = Authority(tmp_path)
    (cert, key), client = authority.issue("nodefit"), authority.issue("scheduler")
    flags = ("--tls-cert-file", cert, "--tls-private-key-file", key)
    server = start(*flags, "--client-ca-file", authority.cert)
    tls = dict(zip(("caFile", "certFile", "keyFile"), map(str, (authority.cert, *client))))
    scheduler(f"https://127.0.0.1:{server.port}", extender={"enableHTTPS": True, "tlsConfig": tls})
    plane.api.create_all(pod(f"needy-{i}", NEEDY_IMAGE) for i in range(6))
    assert {plane.api.bound_node(f"needy-{i}") for i in range(6)} == {"fit"}


def test_pull_secrets_serve_only_their_namespace(plane, serve, scheduler, tmp_path, closing):
    api = plane.api
    registry = closing(Registry(tmp_path, {"alice": "s3cret"}))
    image = registry.push("team/app:1", VFIO)

    def secret(namespace, password):
        auths = {"auths": {f"{registry.host}/team": {"auth": basic("alice", password)}}}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/dockerconfigjson",
            "metadata": {"name": "pull", "namespace": namespace},
            "stringData": {".dockerconfigjson": json.dumps(auths)},
        }

    def create_pod(name, namespace):
        secrets = [{"name": "absent"}, {"name": "pull"}]
        api.create(pod(name, image, namespace=namespace, imagePullSecrets=secrets))

    for namespace, password in (("right", "s3cret"), ("wrong", "s3cret-old")):
        plane.create_namespace(namespace)
        api.create(secret(namespace, password))
    api.create_all([node("bare"), node_feature("bare")])
    config = {"registries": [registry.settings], "lookups": {"refreshInterval": "1s"}}
    server = serve("--kubeconfig", plane.kubeconfig, **config)
    scheduler(server.url)

    # No node fits the spec, so a Pod is bound exactly if its look-up failed.
    create_pod("first", "wrong")
    assert api.bound_node("first", "wrong") == "bare"
    create_pod("second", "right")
    api.pending_message("second", "lack kernel.loadedmodule vfio_pci", "right")
    for namespace in ("wrong", "default"):
        create_pod("third", namespace)
        assert api.bound_node("third", namespace) == "bare"
    event = wait_for("the Event", lambda: api.events("ImageLookupFailed", "wrong"))[0]
    assert event["type"] == "Warning" and "401" in event["message"]
    assert not api.events("ImageLookupFailed", "right")

    api.replace(secret("wrong", "s3cret"))
    probe = api.pod("third", "wrong")
    server.wait_until("the new password", lambda: server.filter(probe, ["bare"])[0] == [])
    said = server.log() + server.get("/metrics")[1] + json.dumps(api.get("/api/v1/events"))
    assert "s3cret" not in said and basic("alice", "s3cret")[:-2] not in said
