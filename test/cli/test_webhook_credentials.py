"""The webhook's caller may be anybody, so it is served without credentials."""

import json

import pytest

from harness.lookups import NODES, VFIO, passing
from harness.objects import pod
from harness.scripted_registry import basic
from harness.webhook import Webhook

pytest_plugins = ["harness.lookups"]


@pytest.fixture
def hook(tmp_path):
    return Webhook(tmp_path)


@pytest.fixture
def start(hook, fleet, serve_fleet, tmp_path):
    """Starts a nodefit whose Docker config has a login for every registry."""

    def start(*flags, **config):
        logins = {each.host: {"auth": basic("me", "pass")} for each in fleet.registries}
        file = tmp_path / "docker.json"
        file.write_text(json.dumps({"auths": logins}))
        return serve_fleet(*hook.flags, *flags, lookups={"dockerConfigFile": str(file)}, **config)

    return start


def make_private(registry):
    registry.scheme, registry.users = "Basic", {"me": "pass"}


def test_a_caller_has_no_credential_sent(scripted, start, hook):
    make_private(scripted)
    image = scripted.push("app:1", VFIO)
    start()
    assert hook.refusal(pod("app", image, nodeName="bare")) is None
    (warning,) = hook.review(pod("app", image), dryRun=True)["warnings"]
    assert "was not fully checked" in warning and "the webhook uses no credential" in warning
    assert {authorization for _, _, authorization in scripted.calls} == {""}


def test_a_caller_learns_nothing_that_the_scheduler_found(scripted, start, hook, tmp_path):
    make_private(scripted)
    image, missing = scripted.push("app:1", VFIO), f"{scripted.host}/app:2"
    cache = ("--cache-dir", tmp_path / "cache")

    def answers(name):
        pods = [pod("app", name), pod("app", name, nodeName="bare")]
        return json.dumps([hook.review(each, dryRun=True) for each in pods]).replace(name, "IMAGE")

    server = start(*cache)
    assert passing(server, image) == ["vfio"]
    assert passing(server, missing) == NODES
    assert answers(image) == answers(missing)
    assert server.metric("nodefit_lookups_total", result="unauthorized") == 0

    assert server.terminate() == 0
    start(*cache)
    assert answers(image) == answers(missing)


def test_a_private_mirrors_spec_is_neither_shown_nor_lost(fleet, scripted, start, hook):
    mirror = fleet.add_registry()
    make_private(mirror)
    scripted.settings["mirrors"] = [mirror.host]
    mirror.push("app:1", VFIO)
    image = scripted.tag("app:1", scripted.manifest(f"app:1 {VFIO}"))
    server = start()
    assert passing(server, image) == ["vfio"]
    assert hook.refusal(pod("app", image, nodeName="bare")) is None


@pytest.mark.parametrize("webhook_first", [True, False])
def test_a_public_image_is_looked_up_once_for_everybody(scripted, start, hook, webhook_first):
    image = scripted.push("app:1", VFIO)
    server = start()
    item = pod("app", image, imagePullSecrets=[{"name": "pull"}])
    pinned = pod("app", image, imagePullSecrets=[{"name": "other"}], nodeName="bare")
    if not webhook_first:
        assert server.filter(item, NODES)[0] == ["vfio"]
    assert "vfio_pci" in server.wait_until("a refusal", lambda: hook.refusal(pinned))
    assert server.filter(item, NODES)[0] == ["vfio"]
    assert scripted.count("/manifests/1") == 1


def test_a_public_result_stands_when_the_registry_turns_everybody_away(
    scripted, start, hook, tmp_path
):
    item = pod("app", scripted.push("app:1", VFIO), imagePullSecrets=[{"name": "pull"}])
    cache = ("--cache-dir", tmp_path / "cache")
    server = start(*cache)
    assert server.filter(item, NODES)[0] == ["vfio"]
    assert server.terminate() == 0
    scripted.fail("/", 403)
    assert start(*cache).filter(item, NODES)[0] == ["vfio"]


def test_a_login_is_used_once_the_anonymous_quota_is_spent(scripted, start):
    make_private(scripted)
    image = scripted.push("app:1", VFIO)
    scripted.scheme = "Bearer"

    def throttle_strangers(call):
        spent = call.path.startswith("/token") and "Authorization" not in call.headers
        if spent:
            call.reply(429, headers={"Retry-After": "3600"})
        return spent

    scripted.scripts.append(throttle_strangers)
    assert passing(start(), image) == ["vfio"]


def test_a_private_image_that_must_be_checked_is_not_said_to_fit_nowhere(scripted, start, hook):
    make_private(scripted)
    item = pod("app", scripted.push("app:1", VFIO))
    start(images=[{"match": f"{scripted.host}/*", "requireSpec": True}])
    assert hook.review(item) == {"allowed": True}
    (warning,) = hook.review(item, dryRun=True)["warnings"]
    assert "was not fully checked" in warning
