"""Behaviour reported of hosted registries, copied by the scripted one, and broken artifacts."""

import functools
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.lookups import NODES, RDMA, VFIO, passing, reason
from harness.scripted_registry import basic, digest_of

pytest_plugins = ["harness.lookups"]

LATER = "2026-01-01T00:00:00Z"


def forward(registry, part, target):
    """Redirects the calls whose path holds `part` to the same path of another server."""

    def script(call):
        if part in call.path:
            call.reply(303, headers={"Location": target.url + call.path})
        return part in call.path

    registry.scripts.append(script)


def login(fleet, key):
    file = fleet.folder / "docker.json"
    file.write_text(json.dumps({"auths": {key: {"auth": basic("alice", "s3cret")}}}))
    return {"dockerConfigFile": str(file)}


@pytest.mark.parametrize("status", [429, 403, 503, "hang"])
def test_referrers_that_fail_on_another_host_are_read_from_the_tag(fleet, scripted, status):
    website = fleet.add_registry()
    website.hold("") if status == "hang" else website.fail("", status, {"Retry-After": "60"})
    scripted.has_referrers_api = False
    forward(scripted, "/referrers/", website)
    assert fleet.fitting(scripted.push("app:1", VFIO), lookups={"timeout": "2s"}) == ["vfio"]
    assert website.calls


def test_a_known_artifact_is_not_lost_to_a_failure_on_another_host(fleet, scripted, serve_fleet):
    store = fleet.add_registry()
    server = serve_fleet(lookups={"refreshInterval": "1s"})
    image = scripted.push("app:1", VFIO)
    assert passing(server, image) == ["vfio"]
    store.fail("", 429, {"Retry-After": "60"})
    forward(scripted, "/referrers/", store)
    throttled = functools.partial(server.metric, "nodefit_lookups_total", result="throttled")
    server.wait_until("a failed refresh", lambda: passing(server, image) and throttled())
    assert passing(server, image) == ["vfio"]


def test_403_for_the_fallback_tag_means_none_only_once_the_api_has_answered(fleet, scripted):
    index = scripted.index([scripted.manifest("app")])
    scripted.attach(index["digest"], VFIO)
    image = scripted.tag("app:1", index)
    scripted.fail("/manifests/sha256-", 403)
    assert fleet.fitting(image) == ["vfio"]
    assert fleet.fitting(scripted.push("plain:1")) == NODES
    scripted.has_referrers_api = False
    assert "answered 403" in fleet.failure(image)


@pytest.mark.parametrize("path", ["dockerhub", "v2/dockerhub/"])
def test_a_mirrors_path_is_in_the_url_the_scope_and_the_credentials_match(fleet, scripted, path):
    mirror = fleet.add_registry()
    mirror.scheme, mirror.users = "Bearer", {"alice": "s3cret"}
    mirror.push("dockerhub/team/app:1", VFIO)
    scripted.settings["mirrors"] = [f"{mirror.host}/{path}"]
    lookups = login(fleet, f"{mirror.host}/dockerhub")
    assert fleet.fitting(f"{scripted.host}/team/app:1", lookups=lookups) == ["vfio"]
    assert set(mirror.tokens.values()) == {"repository:dockerhub/team/app:pull"}
    assert not scripted.calls


def test_the_challenges_scope_is_asked_for(fleet, scripted):
    scripted.scheme = "Bearer"
    scripted.scope_of = lambda repository: f"repository:upstream/{repository}:pull"
    assert fleet.fitting(scripted.push("app:1", VFIO)) == ["vfio"]
    (asked,) = [path for _, path, _ in scripted.calls if path.startswith("/token")]
    scopes = parse_qs(urlsplit(asked).query)["scope"]
    assert scopes == ["repository:upstream/app:pull", "repository:app:pull"]


def test_a_host_that_is_redirected_to_gives_a_token_and_gets_no_credential(fleet, scripted):
    real = fleet.add_registry()
    real.scheme = "Bearer"
    real.push("app:1", VFIO)
    secret = f"Basic {basic('alice', 's3cret')}"

    def ask_for_login(call):
        if call.headers.get("Authorization") != secret:
            call.reply(401, headers={"WWW-Authenticate": 'Basic realm="vanity"'})
        return call.headers.get("Authorization") != secret

    scripted.scripts.append(ask_for_login)
    forward(scripted, "/v2/", real)
    assert fleet.fitting(f"{scripted.host}/app:1", lookups=login(fleet, scripted.host)) == ["vfio"]
    assert real.tokens and all(header != secret for _, _, header in real.calls)


@pytest.mark.parametrize("fault", ["invalid", "too large", "layer gone", "layer damaged"])
def test_the_newest_valid_artifact_stays_in_force(fleet, scripted, serve_fleet, fault):
    image = scripted.push("app:1", VFIO)
    broken = {"invalid": "version: v9", "too large": RDMA + " " * (1 << 20)}.get(fault, RDMA)
    scripted.attach("app:1", broken, LATER)
    if fault == "layer gone":
        del scripted.content[digest_of(RDMA.encode())]
    elif fault == "layer damaged":
        scripted.content[digest_of(RDMA.encode())] = b"other"
    server = serve_fleet(images=[{"match": image, "onLookupFailure": "Hold"}])
    assert passing(server, image) == fleet.fitting(image) == ["vfio"]
    assert server.metric("nodefit_lookups_total", result="invalid") >= 1


def test_one_platforms_broken_spec_leaves_the_platform_check_and_the_other_specs(
    fleet, scripted, serve_fleet
):
    fleet.write(bare="s390x", rdma="arm64")
    amd, arm = scripted.manifest("app"), scripted.manifest("app", "linux/arm64")
    scripted.attach(amd["digest"], RDMA)
    scripted.attach(arm["digest"], "version: v9")
    index = scripted.index([amd, arm])
    server = serve_fleet(images=[{"match": f"{scripted.host}/held", "onLookupFailure": "Hold"}])
    assert passing(server, scripted.tag("app:1", index)) == ["rdma"]
    assert server.metric("nodefit_unchecked_images_total", cause="invalid") == 1
    assert "v9" in reason(server, scripted.tag("held:1", index))


def test_deleting_a_broken_artifact_ends_the_hold(scripted, serve_fleet):
    server = serve_fleet(images=[{"match": f"{scripted.host}/*", "onLookupFailure": "Hold"}])
    image = scripted.push("app:1")
    broken = scripted.attach("app:1", "version: v9")
    assert "v9" in reason(server, image)
    del scripted.content[broken["digest"]]
    server.wait_until("the retry", lambda: passing(server, image) == NODES)


def test_a_registry_that_passes_all_calls_on_does_not_hide_a_failure(fleet, scripted):
    real = fleet.add_registry()
    real.push("app:1", VFIO)
    real.fail("/referrers/", 500, {"Retry-After": "60"})
    forward(scripted, "/v2/", real)
    assert "500" in fleet.failure(f"{scripted.host}/app:1")
