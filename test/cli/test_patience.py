"""A failure that may pass keeps a Pod waiting, and does not lift its image's needs at once."""

import time

import pytest

from harness.lookups import NODES, RDMA, VFIO, passing, reason, write_program
from harness.objects import pod
from harness.scripted_registry import basic

pytest_plugins = ["harness.lookups"]

DEFAULT = {"patience": None}


def is_held(server, image):
    reply = server.call("filter", {"Pod": pod("app", image), "NodeNames": NODES})
    return not reply["NodeNames"] and "waiting for the registry" in str(reply)


def wait_for_failure(server, image, kind="unavailable"):
    """Asks for the image until a look-up has failed."""

    def failed():
        is_held(server, image)
        return server.metric("nodefit_lookups_total", result=kind)

    server.wait_until("a failed look-up", failed)


@pytest.mark.parametrize(
    "status, kind", [(500, "unavailable"), (503, "unavailable"), (429, "throttled")]
)
def test_a_short_outage_costs_little_more_than_its_length(scripted, serve_fleet, status, kind):
    image = scripted.push("app:1", VFIO)
    scripted.fail("/", status)
    server = serve_fleet(lookups=DEFAULT)
    wait_for_failure(server, image, kind)
    assert is_held(server, image)
    assert server.metric("nodefit_unchecked_images_total") == 0
    scripted.scripts.clear()
    back = time.monotonic()
    assert passing(server, image) == ["vfio"]
    assert time.monotonic() - back < 5


def test_an_open_breaker_does_not_prolong_the_wait(scripted, serve_fleet):
    images = [scripted.push(f"app-{i}:1", VFIO) for i in range(4)]
    scripted.fail("/", 503)
    server = serve_fleet(lookups=DEFAULT)
    assert all(is_held(server, each) for each in images)
    server.wait_until("many failures", lambda: server.metric("nodefit_lookups_total") >= 12)
    scripted.scripts.clear()
    back = time.monotonic()
    assert passing(server, *images) == ["vfio"]
    assert time.monotonic() - back < 4


def test_a_host_that_stays_away_delays_only_its_first_pods(fleet, serve, refusing_host):
    registries = [{"host": refusing_host, "plainHTTP": True}]
    server = serve("--cluster", fleet.file, registries=registries, lookups={"patience": "3s"})
    start = time.monotonic()
    assert passing(server, f"{refusing_host}/first:1") == NODES
    assert time.monotonic() - start >= 3
    start = time.monotonic()
    assert passing(server, f"{refusing_host}/second:1") == NODES
    assert time.monotonic() - start < 3


def test_a_considered_answer_is_not_waited_out(scripted, serve_fleet):
    server = serve_fleet(lookups={"patience": "1h"})
    assert passing(server, f"{scripted.host}/missing:1") == NODES
    scripted.scheme = "Basic"
    assert passing(server, scripted.push("private:1", VFIO)) == NODES


def test_an_earlier_result_spares_the_wait(scripted, serve_fleet, tmp_path):
    image = scripted.push("app:1", VFIO)
    cache = ("--cache-dir", tmp_path / "cache")
    first = serve_fleet(*cache)
    assert passing(first, image) == ["vfio"]
    first.wait_until("the file", lambda: any((tmp_path / "cache").glob("image-*.json")))
    scripted.fail("/", 503)
    assert passing(serve_fleet(*cache, lookups={"patience": "1h"}), image) == ["vfio"]


def test_a_config_that_cannot_be_fetched_is_waited_for(scripted, serve_fleet):
    build = scripted.manifest("app")
    image = scripted.tag("app:1", scripted.index([build]))
    scripted.fail("/blobs/", 503)
    server = serve_fleet(lookups=DEFAULT)
    wait_for_failure(server, image, "no_spec")
    assert is_held(server, image)
    scripted.scripts.clear()
    assert passing(server, image) == NODES


def test_a_moved_tag_is_not_judged_by_its_old_image(scripted, serve_fleet):
    image = scripted.push("app:1", VFIO)
    server = serve_fleet(lookups={**DEFAULT, "refreshInterval": "1s"})
    assert passing(server, image) == ["vfio"]
    new = scripted.manifest("new")
    scripted.attach(new["digest"], RDMA)
    scripted.fail(new["digest"], 503)
    scripted.tag("app:1", new)
    wait_for_failure(server, image)
    assert is_held(server, image)
    scripted.scripts.clear()
    assert passing(server, image) == ["rdma"]


def test_a_mirrors_none_waits_for_an_origin_that_answers_5xx(fleet, scripted, serve_fleet):
    mirror = fleet.add_registry()
    scripted.settings["mirrors"] = [mirror.host]
    image = scripted.push("app:1", VFIO)
    mirror.tag("app:1", mirror.manifest(f"app:1 {VFIO}"))
    scripted.fail("/", 503)
    server = serve_fleet(lookups=DEFAULT)
    wait_for_failure(server, image, "no_spec")
    assert is_held(server, image)
    scripted.scripts.clear()
    assert passing(server, image) == ["vfio"]


def test_a_plugin_that_fails_once_is_asked_again(scripted, serve_fleet, tmp_path):
    scripted.scheme, scripted.users = "Basic", {"me": "pass"}
    image = scripted.push("app:1", VFIO)
    login = {scripted.host: {"username": "me", "password": "pass"}}
    answer = {
        "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
        "kind": "CredentialProviderResponse",
        "cacheKeyType": "Registry",
        "auth": login,
    }
    source = f"assert (here / 'mended').exists()\nprint(json.dumps({answer}))"
    write_program(tmp_path / "plugin", source)
    (tmp_path / "providers.yaml").write_text(
        "apiVersion: kubelet.config.k8s.io/v1\nkind: CredentialProviderConfig\nproviders:\n"
        f"- {{name: plugin, matchImages: ['{scripted.host}'], defaultCacheDuration: 1h,"
        " apiVersion: credentialprovider.kubelet.k8s.io/v1}\n"
    )
    providers = {"configFile": str(tmp_path / "providers.yaml"), "binDir": str(tmp_path)}
    server = serve_fleet(lookups={**DEFAULT, "credentialProviders": providers})
    wait_for_failure(server, image, "unauthorized")
    assert is_held(server, image)
    (tmp_path / "mended").touch()
    assert passing(server, image) == ["vfio"]
    assert scripted.calls[-1][2] == f"Basic {basic('me', 'pass')}"


def test_hold_takes_over_when_patience_ends(scripted, serve_fleet):
    scripted.fail("/", 503)
    rules = [{"match": f"{scripted.host}/*", "onLookupFailure": "Hold"}]
    server = serve_fleet(images=rules, lookups={"patience": "1s"})
    assert "nodefit cannot look up" in reason(server, scripted.push("app:1", VFIO))


def test_a_command_reports_a_failure_without_waiting(fleet, scripted):
    scripted.fail("/", 503)
    assert "answered 503" in fleet.failure(scripted.push("app:1"), lookups={"patience": "1h"})
