"""ImageRequirements on a real API server, under the chart's own account, CRDs and webhook."""

import contextlib
import json

import pytest
import yaml

from harness.api import Api, ApiError, object_path
from harness.api_proxy import ApiProxy
from harness.chart import CHART, EXTENDER_ONLY, Release, kubectl
from harness.command import nodefit
from harness.control_plane import succeeds
from harness.objects import node, node_feature, pod, requirement
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE, metric_sum, write_config

GROUP = "/apis/nodefit.io/v1alpha1"
WRITES = "nodefit_requirement_status_writes_total"
NAMES = ["bare", "vfio"]


@pytest.fixture(scope="module")
def installed(shared_plane):
    api = shared_plane.api
    api.create_all(node(name) for name in NAMES)
    api.create_all([node_feature("bare"), node_feature("vfio", "vfio_pci")])
    for name in ("shop", "lab"):
        shared_plane.create_namespace(name)
    config = {"images": [{"match": "*", "skip": True}]}
    return Release(
        shared_plane, {"config": config, "webhook": {"timeoutSeconds": 30}} | EXTENDER_ONLY
    )


@pytest.fixture
def api(installed):
    api = installed.plane.api
    yield api
    for name in ("default", "shop", "lab"):
        api.request("DELETE", f"/api/v1/namespaces/{name}/pods", {"gracePeriodSeconds": 0})
        api.request("DELETE", f"{GROUP}/namespaces/{name}/imagerequirements")
    api.request("DELETE", f"{GROUP}/clusterimagerequirements")


@pytest.fixture
def start(installed, serve):
    """Starts a nodefit without a scheduler or a webhook."""
    return lambda **config: serve("--kubeconfig", installed.kubeconfig, **config)


def status_when(api, item, reason, fitting):
    """Waits for the status of the object's present generation to say this, and returns it."""

    def status():
        stored = api.get(object_path(item))
        found = stored.get("status", {})
        seen = (found.get("observedGeneration"), found.get("fittingNodes"))
        wanted = (stored["metadata"]["generation"], fitting)
        return seen == wanted and found["conditions"][0]["reason"] == reason and found

    return wait_for(f"{item['metadata']} to be {reason} on {fitting} nodes", status)


def passing(server):
    return server.filter(pod("p", PLAIN_IMAGE), NAMES)[0]


def explain(kubeconfig, folder):
    flags = ("--kubeconfig", kubeconfig, "--config", write_config(folder / "explain.yaml"))
    return nodefit("explain", "--image", PLAIN_IMAGE, *flags)


def account(installed, name, *roles):
    """The token of a new account that has these ClusterRoles in the whole cluster."""
    api = installed.plane.api
    api.request("POST", "/api/v1/namespaces/nodefit/serviceaccounts", {"metadata": {"name": name}})
    for role in roles:
        binding = ("clusterrolebinding", f"{name}-{role}", f"--clusterrole={role}")
        kubectl(installed.plane, "create", *binding, f"--serviceaccount=nodefit:{name}")
    return installed.token_of(name)


def test_a_replica_of_the_chart_places_wakes_and_guards(installed, api, tmp_path, cleanup):
    replica = cleanup.enter_context(contextlib.closing(installed.replica(tmp_path)))
    replica.start()

    def apply(item, fitting):
        api.replace(item) if succeeds(lambda: api.get(object_path(item))) else api.create(item)
        status_when(api, item, "Valid", fitting)

    def create(name, namespace, image=PLAIN_IMAGE, **spec):
        api.create(pod(name, image, namespace=namespace, schedulerName="nodefit", **spec))

    def woken(name, namespace):
        return "nodefit.io/retry" in api.pod(name, namespace)["metadata"].get("annotations", {})

    apply(requirement("app", "plain.test/app:*", "absent", namespace="shop"), 0)
    apply(requirement("gpu", "plain.test/gpu", "nvidia", namespace=None), 0)
    create("app", "shop")
    create("gpu", "lab", "plain.test/gpu:1")
    create("app", "lab")
    assert api.bound_node("app", "lab")
    api.pending_message("gpu", "(ClusterImageRequirement gpu)", "lab")
    reason = f"lack kernel.loadedmodule absent, needed by {PLAIN_IMAGE} (ImageRequirement shop/app)"
    api.pending_message("app", reason, "shop")
    wait_for("the Event", lambda: reason in json.dumps(api.events("FailedScheduling", "shop")))

    # A namespace's lenient object lifts nothing, and so wakes nobody.
    apply(requirement("gpu", "plain.test/gpu", "vfio_pci", namespace="lab", infer=False), 1)
    apply(requirement("app", "plain.test/app:*", "other", namespace="shop"), 0)
    api.pending_message("app", "lack kernel.loadedmodule other", "shop")
    apply(requirement("app", "plain.test/app:*", "vfio_pci", namespace="shop"), 1)
    assert api.bound_node("app", "shop") == "vfio"
    assert woken("app", "shop") and not woken("gpu", "lab")
    api.delete(requirement("gpu", "*", namespace=None))
    assert api.bound_node("gpu", "lab") == "vfio"
    assert metric_sum(replica.metrics(), "nodefit_wakes_total", cause="requirement") > 0

    table = kubectl(installed.plane, "get", "imagerequirements", "-n", "shop").splitlines()
    assert table[0].split() == ["NAME", "IMAGES", "VALID", "FITTING", "NODES", "AGE"]
    assert table[1].split()[:4] == ["app", '["plain.test/app:*"]', "True", "1"]

    installed.route_webhook(replica)
    cleanup.callback(installed.route_webhook, None)

    def answer(item):
        try:
            flags = ("--dry-run=server", "--warnings-as-errors", "-f", "-")
            kubectl(installed.plane, "create", *flags, stdin=json.dumps(item))
        except AssertionError as error:
            return str(error)
        return ""

    for namespace in ("shop", None):
        invalid = requirement("new", "app:1", "vfio_pci", namespace=namespace)
        assert "spec.images[0]: this can match" in wait_for("a refusal", lambda: answer(invalid))
    assert "Warning: spec.compatibilities[0]" in answer(requirement("new", "*", "VFIO"))
    assert answer(requirement("new", "*", infer=False)) == ""
    assert "forbidden" not in replica.processes["nodefit"].log()


def test_the_schema_takes_every_example_and_refuses_the_wrong_shape(installed, api):
    for file in (CHART.parent / "examples/specs").glob("*.yaml"):
        sets = yaml.safe_load(file.read_text())["compatibilities"]
        item = requirement(file.stem, "*", compatibilities=sets)
        assert api.create(item)["spec"] == {**item["spec"], "infer": True}
    valid = json.dumps(requirement("new", "*", "vfio_pci"))
    for old, new in (("Exists", "Exist"), ('["*"]', "[]"), ("matchExpressions", "matchExpression")):
        path = f"{GROUP}/namespaces/default/imagerequirements?fieldValidation=Strict"
        with pytest.raises(ApiError, match="^4(00|22)"):
            api.request("POST", path, json.loads(valid.replace(old, new)))


def test_an_invalid_object_keeps_its_last_valid_form_even_across_a_restart(api, start):
    first = start()
    item = requirement("app", PLAIN_IMAGE, "vfio_pci")
    api.create(item)
    status_when(api, item, "Valid", 1)
    first.kill()

    api.replace(requirement("app", PLAIN_IMAGE, "other", platforms=["amd64"]))
    never = requirement("never", "app:1", "absent")
    api.create(never)
    second = start()
    assert passing(second) == ["vfio"]
    (condition,) = status_when(api, item, "Invalid", 1)["conditions"]
    assert (condition["type"], condition["status"]) == ("Valid", "False")
    assert condition["message"].startswith('spec.platforms[0]: "amd64" is no node')
    assert condition["message"].endswith("generation 1 stays in force")
    assert status_when(api, never, "Invalid", None)["conditions"][0]["message"].endswith("ignored")
    assert second.metric("nodefit_requirements", state="invalid") == 2

    api.replace(requirement("app", PLAIN_IMAGE, "other", platforms=["linux/arm64"]))
    assert status_when(api, item, "Valid", 2)["lastValid"]["generation"] == 3
    second.wait_until("the mended object", lambda: passing(second) == NAMES)


def test_an_object_past_the_limit_comes_into_force_when_there_is_room(api, start):
    server = start(watchTimeout="2s")
    patterns = [f"other.test/app{i}" for i in range(250)]
    crowd = [requirement(f"a{i}", "", images=patterns, infer=False) for i in range(4)]
    api.create_all(crowd)
    last = requirement("z", PLAIN_IMAGE, "vfio_pci")
    api.create(last)
    (condition,) = status_when(api, last, "OverLimit", None)["conditions"]
    assert "the limit of 1000 image patterns" in condition["message"]
    assert passing(server) == NAMES
    api.delete(crowd[0])
    status_when(api, last, "Valid", 1)
    server.wait_until("the object", lambda: passing(server) == ["vfio"])


def test_counts_follow_the_nodes_and_replicas_that_disagree_do_not_fight(api, start, cleanup):
    # The second replica reads no NodeFeature, so it finds that no node fits.
    servers = [start(), start(nodeFeatures={"namespaces": ["elsewhere"]})]
    disputed = requirement("disputed", PLAIN_IMAGE, "vfio_pci")
    agreed = requirement("agreed", PLAIN_IMAGE, infer=False)
    api.create_all([disputed, agreed])
    status_when(api, agreed, "Valid", 2)

    def writes():
        return sum(each.metric(WRITES, result="written") for each in servers)

    wait_for("each replica to have had its say", lambda: writes() == 3)
    version = api.get(object_path(disputed))["metadata"]["resourceVersion"]
    # Only a pass over all objects changes a count, so this shows that there has been another.
    api.create(node("more"))
    cleanup.callback(api.delete, node("more"))
    status_when(api, agreed, "Valid", 3)
    assert api.get(object_path(disputed))["metadata"]["resourceVersion"] == version


@pytest.fixture
def proxy(installed, cleanup):
    """While its `status` is set, that is its answer to every path that starts with `prefix`."""
    result = cleanup.enter_context(contextlib.closing(ApiProxy(installed.plane)))
    result.status, result.prefix, result.failed = None, f"{GROUP}/imagerequirements", 0

    def intercept(call):
        status = result.status
        if status is None or not call.path.startswith(result.prefix):
            return False
        call.reply(status, b"{}")
        result.failed += call.path.startswith(f"{GROUP}/imagerequirements")
        return True

    result.intercept = intercept
    return result


def let_lists_fail(proxy, count):
    wanted = proxy.failed + count
    wait_for("failed lists", lambda: proxy.failed >= wanted, timeout=60)


@pytest.mark.parametrize(
    "status, prefix, failures",
    [
        pytest.param(500, f"{GROUP}/imagerequirements", 35, id="for over ten seconds"),
        pytest.param(503, "/", 2, id="the server is away"),
        pytest.param(403, "/", 2, id="the server has not loaded its roles"),
    ],
)
def test_pods_wait_for_the_first_list(api, proxy, serve, status, prefix, failures):
    api.create(requirement("app", PLAIN_IMAGE, "vfio_pci"))
    proxy.status, proxy.prefix = status, prefix
    server = serve("--kubeconfig", proxy.kubeconfig, ready=False)
    let_lists_fail(proxy, failures)
    ready = server.wait_until("the port", lambda: server.get("/readyz"))
    assert ready[0] == 503 and "ImageRequirements" in ready[1]
    reasons = server.filter(pod("p", PLAIN_IMAGE), NAMES)[1]
    assert "loading the cluster's ImageRequirements" in reasons["bare"]
    assert server.filter(pod("p", PLAIN_IMAGE, namespace="kube-system"), NAMES)[0] == NAMES
    proxy.status = None
    assert passing(server.wait_ready()) == ["vfio"]


@pytest.mark.parametrize("status", [500, 404, 403])
def test_the_saved_list_stands_in_until_the_live_one_comes(api, proxy, serve, tmp_path, status):
    item = requirement("app", PLAIN_IMAGE, "vfio_pci")
    api.create(item)
    flags = ("--kubeconfig", proxy.kubeconfig, "--cache-dir", tmp_path / "cache")
    file = tmp_path / "cache/imagerequirements.jsonl"
    first = serve(*flags)
    wait_for("the file", lambda: file.exists() and "vfio_pci" in file.read_text())
    first.kill()
    api.delete(item)

    proxy.status = status
    proxy.paths.clear()
    second = serve(*flags)
    let_lists_fail(proxy, 1)
    assert passing(second) == ["vfio"]
    tagged = pod("p", PLAIN_IMAGE, annotations={"nodefit.io/tags": "of-a-newer-object"})
    assert "loading the cluster's ImageRequirements" in second.filter(tagged, NAMES)[1]["vfio"]
    proxy.status = None
    second.wait_until("the live list", lambda: passing(second) == NAMES)
    wait_for("the file", lambda: "vfio_pci" not in file.read_text())
    assert not [path for path in proxy.paths if path.endswith("/status")]


def test_a_damaged_saved_list_counts_as_none_and_is_replaced(api, proxy, serve, tmp_path):
    api.create(requirement("app", PLAIN_IMAGE, "vfio_pci"))
    file = tmp_path / "imagerequirements.jsonl"
    file.write_text('{"version": 1, "sha256": "0"}\n')
    proxy.status = 500
    server = serve("--kubeconfig", proxy.kubeconfig, "--cache-dir", tmp_path, ready=False)
    assert server.wait_until("the port", lambda: server.get("/readyz"))[0] == 503
    server.wait_until("the warning", lambda: f"{file}: its checksum is wrong" in server.log())
    assert passing(server) == []
    proxy.status = None
    wait_for("the file", lambda: "vfio_pci" in file.read_text())


def test_each_object_that_is_not_in_force_gets_an_event(api, start):
    start()

    def event(reason, item):
        namespace = item["metadata"].get("namespace", "default")
        uid = api.get(object_path(item))["metadata"]["uid"]
        (found,) = wait_for(
            reason,
            lambda: [e for e in api.events(reason, namespace) if e["involvedObject"]["uid"] == uid],
        )
        assert (found["type"], found["involvedObject"]["kind"]) == ("Warning", item["kind"])
        return found["message"]

    def crowd(name, count):
        patterns = [f"other.test/app{i}" for i in range(count)]
        return requirement(name, "", images=patterns, infer=False, namespace="lab")

    for name, count in (("a", 249), ("b", 250), ("c", 250), ("d", 250), ("z", 1)):
        api.create(crowd(name, count))
    for name in "az":
        status_when(api, crowd(name, 1), "Valid", 2)
    api.replace(crowd("a", 250))
    assert "the limit of 1000 image patterns" in event("RequirementOverLimit", crowd("z", 1))

    invalid = requirement("invalid", "app:1", "absent", namespace=None)
    api.create(invalid)
    assert event("RequirementInvalid", invalid).startswith("spec.images[0]: this can match no")


def test_the_roles_for_edit_and_view(installed, api):
    """No controller aggregates roles here, so the test binds those that carry the label."""

    def client(name):
        selector = f"labelSelector=rbac.authorization.k8s.io/aggregate-to-{name}=true"
        roles = api.get(f"/apis/rbac.authorization.k8s.io/v1/clusterroles?{selector}")["items"]
        token = account(installed, name, *(each["metadata"]["name"] for each in roles))
        return Api(installed.plane.port, installed.plane.authority.cert, token)

    editor, viewer = client("edit"), client("view")
    own, shared = requirement("a", "*", "m"), requirement("a", "*", "m", namespace=None)
    wait_for("the editor's role", lambda: succeeds(lambda: editor.create(own)))
    api.create(shared)
    wait_for("the viewer's role", lambda: succeeds(lambda: viewer.get(object_path(own))))
    assert viewer.get(object_path(shared))["kind"] == "ClusterImageRequirement"
    for forbidden in (
        lambda: viewer.delete(own),
        lambda: editor.delete(shared),
        lambda: editor.patch(object_path(shared), {"spec": {"infer": False}}),
        lambda: editor.patch(object_path(own) + "/status", {"status": {"fittingNodes": 9}}),
    ):
        with pytest.raises(ApiError, match="^403"):
            forbidden()


def test_without_the_right_nodefit_says_so_once_and_goes_on(installed, api, serve, tmp_path):
    plane = installed.plane
    resources = "--resource=nodes,pods,nodefeatures.nfd.k8s-sigs.io,configmaps"
    kubectl(plane, "create", "clusterrole", "reader", "--verb=get,list,watch", resources)
    token = account(installed, "reader", "reader")
    kubeconfig = plane.kubeconfig_for("reader", {"token": token})
    api.create(requirement("app", PLAIN_IMAGE, "vfio_pci"))
    server = serve("--kubeconfig", kubeconfig)
    assert passing(server) == NAMES
    result = explain(kubeconfig, tmp_path)
    assert "2 of 2 nodes fit" in result.stdout
    assert result.stderr.count("ImageRequirements, which this account may not list") == 1
    findings = nodefit("doctor", "--kubeconfig", kubeconfig, expect=None).stdout
    assert "may not list or watch imagerequirements" in findings
    assert "may not patch clusterimagerequirements/status" in findings

    binding = ("clusterrolebinding", "reader-more", "--clusterrole=nodefit.nodefit.view")
    kubectl(plane, "create", *binding, "--serviceaccount=nodefit:reader")
    server.wait_until("the right", lambda: passing(server) == ["vfio"])
    server.wait_until("a refused status", lambda: server.metric(WRITES, result="failed"))
    assert server.log().count("going without") == 1


def test_the_crds_may_come_later(installed, api, start, tmp_path):
    kubectl(installed.plane, "delete", "-f", CHART / "crds")
    wait_for("the CRDs to go", lambda: not succeeds(lambda: api.get(f"{GROUP}/imagerequirements")))
    server = start()
    assert passing(server) == NAMES
    assert server.metric("nodefit_requirements_readable") == 0
    assert 'nodefit_watch_healthy{resource="imagerequirements"}' not in server.get("/metrics")[1]
    doctor = nodefit("doctor", "--kubeconfig", installed.plane.kubeconfig, expect=None)
    assert "ImageRequirement CRDs are not installed" in doctor.stdout
    assert explain(installed.kubeconfig, tmp_path).stderr.count("CRD is not installed") == 1

    kubectl(installed.plane, "apply", "--server-side", "--force-conflicts", "-f", CHART / "crds")
    item = requirement("app", PLAIN_IMAGE, "vfio_pci", namespace=None)
    wait_for("the CRDs", lambda: succeeds(lambda: api.create(item)))
    server.wait_until("both kinds", lambda: server.metric("nodefit_requirements_readable") == 2)
    status_when(api, item, "Valid", 1)
    server.wait_until("the object", lambda: passing(server) == ["vfio"])
    assert "1 of 2 nodes fit" in explain(installed.kubeconfig, tmp_path).stdout
    assert server.log().count("going without") == 1
    for resource in ("imagerequirements", "clusterimagerequirements", "imageprofiles"):
        assert server.metric("nodefit_watch_errors_total", resource=resource) == 0
