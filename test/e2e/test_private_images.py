"""The chart with its default permissions and patience, and a real registry that needs a password.

The values only say how to reach the tests' registries, and turn steering on beside the extender.
"""

import base64
import contextlib
import json
import ssl
from pathlib import Path

import pytest

from harness import loopback
from harness.api_proxy import ApiProxy
from harness.chart import EXTENDER_ONLY, Release
from harness.command import nodefit
from harness.objects import machine, module_spec, node_feature, pod
from harness.process import wait_for
from harness.registry import Registry
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE, metric_sum, write_config, write_objects
from harness.steering import configure, is_gated

VFIO = module_spec("vfio_pci")
PULL = {"imagePullSecrets": [{"name": "pull"}]}
TO_BARE = {"nodeSelector": {"name": "bare"}}


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    with contextlib.closing(Registry(tmp_path_factory.mktemp("private"), {"me": "pass"})) as server:
        yield server


@pytest.fixture(scope="module")
def scripted():
    with contextlib.closing(ScriptedRegistry()) as server:
        yield server


def create_secret(api, name, login, kind="kubernetes.io/dockerconfigjson"):
    data = {".dockerconfigjson": base64.b64encode(login.encode()).decode()}
    secret = {"metadata": {"name": name}, "type": kind, "data": data}
    api.request("POST", "/api/v1/namespaces/default/secrets", secret)


@pytest.fixture(scope="module")
def installed(shared_plane, private, scripted):
    api = shared_plane.api
    hosts = [scripted.settings, {"host": private.host, "caFile": "ca.pem"}]
    images = [*({"match": f"{each['host']}/*"} for each in hosts), {"match": "*", "skip": True}]
    values = {
        "config": {"registries": hosts, "images": images},
        "files": {"ca.pem": Path(private.settings["caFile"]).read_text()},
        # The longest, so that a loaded machine does not turn an answer into a time-out.
        "webhook": {"timeoutSeconds": 30},
    }
    for name, modules in {"bare": [], "vfio": ["vfio_pci"]}.items():
        api.create(machine(name, {"name": name}))
        api.create(node_feature(name, *modules))
    login = (private.folder / "config.json").read_text()
    create_secret(api, "pull", login)
    create_secret(api, "opaque", login, "Opaque")
    return Release(shared_plane, values | EXTENDER_ONLY)


@contextlib.contextmanager
def running(release, folder, **config):
    with contextlib.closing(release.replica(folder)) as replica:
        configure(replica, **config)
        replica.start()
        release.route_webhook(replica)

        def is_called():
            path = "/api/v1/namespaces/default/pods?dryRun=All"
            release.plane.api.request("POST", path, pod("probe", PLAIN_IMAGE))
            steers = release.values["steering"]["enabled"]
            verbs = ["validate", "mutate"] if steers else ["validate"]
            scrape = replica.metrics()
            return all(metric_sum(scrape, "nodefit_requests_total", verb=each) for each in verbs)

        wait_for("the webhooks", is_called)
        yield replica
        release.route_webhook(None)


def event(api, reason, name):
    def message():
        own = (each for each in api.events(reason) if each["involvedObject"]["name"] == name)
        return next((each["message"] for each in own), None)

    return wait_for(f"the Event {reason} on {name}", message)


class TestExtender:
    @pytest.fixture(scope="class")
    def replica(self, installed, tmp_path_factory):
        with running(installed, tmp_path_factory.mktemp("replica")) as started:
            yield started

    def test_a_private_image_is_checked(self, installed, replica, private):
        api = installed.plane.api
        image = private.push("dpdk:1", VFIO)
        api.create(pod("kept-off", image, schedulerName="nodefit", **PULL, **TO_BARE))
        api.pending_message("kept-off", "lack kernel.loadedmodule vfio_pci")
        api.create(pod("placed", image, schedulerName="nodefit", **PULL))
        assert api.bound_node("placed") == "vfio"

    def test_a_secret_of_another_type_is_not_used(self, installed, replica, private):
        api = installed.plane.api
        secrets = {"imagePullSecrets": [{"name": "opaque"}]}
        image = private.push("dpdk:2", VFIO)
        api.create(pod("opaque", image, schedulerName="nodefit", **secrets, **TO_BARE))
        assert "no credentials match" in event(api, "ImageLookupFailed", "opaque")

    def test_a_pinned_pod_is_judged_afterwards(self, installed, replica, private):
        api = installed.plane.api
        api.create(pod("pinned", private.push("dpdk:3", VFIO), nodeName="bare", **PULL))
        assert "vfio_pci" in event(api, "BoundToUnfitNode", "pinned")

    def test_a_call_about_no_real_pod_uses_no_secret(self, installed, replica):
        api = installed.plane.api
        with contextlib.closing(ScriptedRegistry()) as watched:
            watched.scheme, watched.users = "Basic", {"me": "pass"}
            login = {"auths": {watched.host: {"username": "me", "password": "pass"}}}
            create_secret(api, "watched", json.dumps(login))
            config = installed.values["config"]
            configure(
                replica,
                registries=[*config["registries"], watched.settings],
                images=[{"match": f"{watched.host}/*"}, *config["images"]],
            )
            secrets = [{"name": "watched"}]
            item = pod("made-up", watched.push("a:1", VFIO), imagePullSecrets=secrets)
            item["spec"]["nodeName"], item["metadata"]["uid"] = "bare", "made-up"
            review = {"request": {"uid": "1", "operation": "CREATE", "object": item}}
            bundle = api.get(installed.WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"]
            context = ssl.create_default_context(cadata=base64.b64decode(bundle).decode())
            context.check_hostname = False

            def answer_after_a_look_up():
                was_asked = bool(watched.calls)
                body = json.dumps(review).encode()
                reply = loopback.send(replica.port("webhook"), "POST", "/validate", body, context)
                return was_asked and json.loads(reply[1])["response"]

            assert wait_for("the look-up", answer_after_a_look_up)["allowed"]
            assert {authorization for _, _, authorization in watched.calls} == {""}

    def test_a_pod_waits_out_a_short_outage(self, installed, replica, scripted):
        api = installed.plane.api
        scripted.fail("/blip/", 503)
        api.create(pod("waits", scripted.push("blip:1", VFIO), schedulerName="nodefit"))
        api.pending_message("waits", "waiting for the registry")
        wait_for("several look-ups", lambda: scripted.count("/blip/") > 9)
        assert "nodeName" not in api.pod("waits")["spec"]
        scripted.scripts.clear()
        assert api.bound_node("waits") == "vfio"

    def test_a_pod_that_went_unchecked_is_judged_later(self, installed, replica, scripted):
        api = installed.plane.api
        configure(replica, lookups={"patience": "1s", "refreshInterval": "1s"})
        name = "nodefit_unchecked_unfit_bindings_total"
        scripted.fail("/outage/", 503)
        image = scripted.push("outage:1", VFIO)
        api.create(pod("unfit", image, schedulerName="nodefit", **TO_BARE))
        assert api.bound_node("unfit") == "bare"
        before = metric_sum(replica.metrics(), name)
        # More attempts than are made for an image that nobody keeps in use.
        calls = scripted.count("/outage/")
        wait_for("further look-ups", lambda: scripted.count("/outage/") > calls + 24)
        scripted.scripts.clear()
        assert "before its images could be checked" in event(api, "BoundToUnfitNode", "unfit")
        assert metric_sum(replica.metrics(), name) == before + 1
        assert metric_sum(replica.metrics(), "nodefit_unfit_bindings_total") == 0


class TestSteering:
    @pytest.fixture(scope="class")
    def replica(self, installed, tmp_path_factory):
        installed.upgrade(steering={"enabled": True}, scheduler={"enabled": False})
        stock = installed.plane.start_scheduler(tmp_path_factory.mktemp("stock"), None)
        with contextlib.ExitStack() as stack:
            stack.callback(stock.kill)
            yield stack.enter_context(running(installed, tmp_path_factory.mktemp("replica")))

    def test_a_private_image_is_steered_through_the_gate(self, installed, replica, private):
        api = installed.plane.api
        image = private.push("steered:1", VFIO)
        for name in ("first", "second"):
            assert is_gated(api.create(pod(name, image, **PULL)))
            assert api.bound_node(name) == "vfio"
            assert "nodefit.io/steered" in api.pod(name)["metadata"]["annotations"]

    def test_a_public_image_needs_no_gate_for_having_a_secret(self, installed, replica, scripted):
        api = installed.plane.api
        image = scripted.push("public:1")
        api.create(pod("warms", image, **PULL))
        assert api.bound_node("warms")
        assert not is_gated(api.create(pod("passes", image, **PULL)))
        assert scripted.count("/public/manifests/1") == 1

    def test_a_pod_that_went_unsteered_is_judged_later(self, installed, replica, scripted):
        api = installed.plane.api
        image = f"{scripted.host}/late:1"
        api.create(pod("early", image, **TO_BARE))
        assert api.bound_node("early") == "bare"
        scripted.push("late:1", VFIO)
        assert "vfio_pci" in event(api, "BoundToUnfitNode", "early")


def test_a_secret_that_the_api_server_fails_to_give_is_asked_for_again(
    installed, private, serve, cleanup
):
    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(installed.plane)))
    failures = iter(range(2))

    def fail_twice(call):
        fails = "/secrets/" in call.path and next(failures, None) is not None
        if fails:
            call.reply(503)
        return fails

    proxy.intercept = fail_twice
    config = {"registries": [private.settings], "lookups": {"patience": None}}
    server = serve("--kubeconfig", proxy.kubeconfig, **config)
    item = pod("app", private.push("hiccup:1", VFIO), **PULL)
    assert server.filter(item, ["bare", "vfio"])[0] == ["vfio"]


def test_explain_gives_a_template_its_accounts_secrets(installed, private, tmp_path):
    account = {"metadata": {"name": "puller"}, **PULL}
    installed.plane.api.request("POST", "/api/v1/namespaces/default/serviceaccounts", account)
    item = pod("app", private.push("template:1", VFIO), serviceAccountName="puller")
    config = write_config(tmp_path / "config.yaml", registries=[private.settings])
    flags = ("--config", config, "--kubeconfig", installed.plane.kubeconfig)
    result = nodefit("explain", "-f", write_objects(tmp_path / "pod.json", [item]), *flags)
    assert "vfio_pci" in result.stdout
