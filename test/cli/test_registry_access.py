"""Reaching a registry: logins, mirrors, proxies, redirects, and where nodefit will not connect."""

import json
import os
import socket
from pathlib import Path

import pytest

from harness.certs import Authority
from harness.lookups import NODES, RDMA, VFIO, passing, reason, write_program
from harness.objects import pod
from harness.scripted_registry import ScriptedRegistry, basic, digest_of
from harness.tunnel import Tunnel

pytest_plugins = ["harness.lookups"]

PASSWORD = "s3cret:pass"
HOLD = [{"match": "127.0.0.1:*", "onLookupFailure": "Hold"}]


@pytest.fixture
def private(scripted):
    scripted.scheme, scripted.users = "Bearer", {"alice": PASSWORD}
    return scripted


@pytest.fixture
def docker(tmp_path):
    """Writes a Docker config, and returns an environment that finds it and the fake helpers."""

    def write(**config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return {"DOCKER_CONFIG": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    return write


@pytest.mark.parametrize("scheme", ["Basic", "Bearer"])
def test_each_matching_credential_is_tried(fleet, private, docker, scheme):
    private.scheme = scheme
    image = private.push("team/app:1", VFIO)
    assert "no credentials match" in fleet.failure(image)
    auths = {f"{private.host}/team": {"username": "alice", "password": "s3cret-old"}}
    message = fleet.failure(image, docker(auths=auths))
    assert "to every matching credential" in message and "s3cret" not in message
    auths[f"https://{private.host}/v1/"] = {"auth": basic("alice", PASSWORD)}
    assert fleet.fitting(image, docker(auths=auths)) == ["vfio"]


def test_a_token_is_kept_until_it_expires_or_is_withdrawn(scripted, serve_fleet):
    scripted.scheme = "Bearer"
    scripted.token_reply = lambda token: {"access_token": token, "expires_in": 600}
    server = serve_fleet()
    for tag, issued in enumerate([1, 1]):
        assert passing(server, scripted.push(f"app:{tag}", VFIO)) == ["vfio"]
        assert scripted.count("/token") == issued
    scripted.tokens.clear()
    assert passing(server, scripted.push("app:after-401", VFIO)) == ["vfio"]
    scripted.fail("after-403", 403, times=1)
    assert passing(server, scripted.push("app:after-403", VFIO)) == ["vfio"]
    assert scripted.count("/token") == 3
    scripted.token_reply = lambda token: {"token": token, "expires_in": 0}
    for tag in range(2):
        assert passing(server, scripted.push(f"brief:{tag}", VFIO)) == ["vfio"]
    assert scripted.count("/token") == 5


def test_a_useless_token_ends_the_look_up(fleet, scripted):
    scripted.scheme = "Bearer"
    image = scripted.push("app:1")
    scripted.token_reply = lambda token: {"token": "grants-nothing"}
    assert "answered 401" in fleet.failure(image)
    assert scripted.count("/token") == 1
    scripted.token_reply = lambda token: {"token": "x" * 200_000}
    assert "limit of 128 KiB" in fleet.failure(image)
    scripted.token_reply = lambda token: {"token": "a\r\nX-Injected: b"}
    assert "control character" in fleet.failure(image)


@pytest.mark.parametrize("user", ["alice", "<token>"])
def test_a_credential_helper_is_asked(fleet, private, docker, tmp_path, user):
    write_program(
        tmp_path / "docker-credential-fake",
        f"assert (sys.argv[1], sys.stdin.read()) == ('get', {private.host!r})\n"
        f"print(json.dumps({{'Username': {user!r}, 'Secret': {PASSWORD!r}}}))",
    )
    image = private.push("app:1", VFIO)
    assert fleet.fitting(image, docker(credsStore="fake")) == ["vfio"]
    env = docker(credsStore="nodefit-absent", credHelpers={private.host: "fake"})
    assert fleet.fitting(image, env) == ["vfio"]


@pytest.mark.parametrize(
    "source, said",
    [
        ("print('s3cret'); sys.exit('s3cret')", "exited with status 1"),
        ("print('{s3cret')", "printed no JSON"),
        ("print('s3cret' * 200_000)", "limit of 1 MiB"),
        ("import time; time.sleep(60)", "no answer within"),
    ],
)
def test_a_broken_helper_is_named_and_spares_public_images(
    fleet, private, docker, tmp_path, source, said
):
    write_program(tmp_path / "docker-credential-fake", source)
    env, lookups = docker(credsStore="fake"), {"timeout": "4s" if "sleep" in source else "30s"}
    image = private.push("app:1", VFIO)
    message = fleet.failure(image, env, lookups=lookups)
    assert "docker-credential-fake: " in message and said in message and "s3cret" not in message
    private.scheme = ""
    assert fleet.fitting(image, env, lookups=lookups) == ["vfio"]


def test_a_provider_plugin_is_cached_and_asked_again_after_rotation(private, serve_fleet, tmp_path):
    version = "credentialprovider.kubelet.k8s.io/v1"
    write_program(
        tmp_path / "fake-provider",
        f"""
request = json.load(sys.stdin)
assert (request['kind'], sys.argv[1], os.environ['ZONE']) == ('CredentialProviderRequest', 'a', 'b')
with open(here / 'runs', 'a') as runs:
    print(request['image'], file=runs)
login = {{'username': 'alice', 'password': (here / 'password').read_text()}}
print(json.dumps({{'kind': 'CredentialProviderResponse', 'apiVersion': request['apiVersion'],
                  'cacheKeyType': 'Registry', 'auth': {{{private.host!r}: login}}}}))""",
    )
    provider = {"name": "fake-provider", "apiVersion": version, "matchImages": [private.host]}
    provider |= {"args": ["a"], "env": [{"name": "ZONE", "value": "b"}]}
    providers = [{**provider, "defaultCacheDuration": "12h"}]
    file = tmp_path / "providers.yaml"
    file.write_text(json.dumps({"kind": "CredentialProviderConfig", "providers": providers}))
    (tmp_path / "password").write_text(PASSWORD)
    plugins = {"configFile": str(file), "binDir": str(tmp_path)}
    server = serve_fleet(lookups={"credentialProviders": plugins})
    for name in ("one", "two"):
        assert passing(server, private.push(f"{name}:1", VFIO)) == ["vfio"]
    private.users["alice"] = "rotated"
    (tmp_path / "password").write_text("rotated")
    assert passing(server, private.push("three:1", VFIO)) == ["vfio"]
    runs = (tmp_path / "runs").read_text().split()
    assert runs == [f"{private.host}/one", f"{private.host}/three"]


def test_a_rotated_docker_config_takes_effect_and_no_secret_leaks(
    private, serve_fleet, docker, tmp_path
):
    env = docker(auths={private.host: {"auth": basic("alice", "s3cret-old")}})
    server = serve_fleet("--log-level", "debug", env=env, images=HOLD)
    image = private.push("app:1", VFIO)
    said = reason(server, image)
    (tmp_path / "config.json").write_text('{"auths": {"x": {"password": *s3cret}}}')
    said += reason(server, private.push("other:1", VFIO))
    assert "401" in said and "not valid JSON" in said
    docker(auths={private.host: {"auth": basic("alice", PASSWORD)}})
    server.wait_until("the new password", lambda: passing(server, image) == ["vfio"])
    said += server.get("/metrics")[1]
    assert server.terminate() == 0
    said += server.log()
    for secret in ("s3cret", basic("alice", "s3cret-old"), basic("alice", PASSWORD)):
        assert secret not in said


def test_mirrors_are_tried_in_order(fleet, scripted):
    broken, empty, mirror = (fleet.add_registry() for _ in range(3))
    scripted.settings["mirrors"] = [broken.host, empty.host, mirror.host]
    broken.fail("", 503, {"Retry-After": "60"})
    image = scripted.push("app:1", RDMA)
    mirror.push("app:1", VFIO)
    assert fleet.fitting(image) == ["vfio"]
    assert broken.calls and empty.calls and not scripted.calls
    assert all(f"ns=127.0.0.1%3A{scripted.server_port}" in path for _, path, _ in mirror.calls)

    # A copy that has lost its artifact.
    mirror.push("app:1", RDMA)
    mirror.referrers.clear()
    assert fleet.fitting(image) == ["rdma"]


@pytest.mark.parametrize("status, fails", [(403, True), (429, True), (404, False), (503, False)])
def test_a_mirrors_none_stands_only_if_the_registry_is_away(fleet, scripted, status, fails):
    mirror = fleet.add_registry()
    scripted.settings["mirrors"] = [mirror.host]
    image = scripted.push("app:1", VFIO)
    mirror.push("app:1")
    scripted.fail("", status, {"Retry-After": "60"})
    if fails:
        assert f"answered {status}" in fleet.failure(image)
    else:
        assert fleet.fitting(image) == NODES


def test_a_ca_file_that_is_cut_short_is_refused(fleet, tmp_path):
    registry = fleet.add_registry(tls=True)
    image = registry.push("app:1", VFIO)
    whole = Path(registry.settings["caFile"]).read_text()
    registry.settings["caFile"] = str(tmp_path / "cut.pem")
    for text in ("", whole[:200], whole + whole[:200]):
        (tmp_path / "cut.pem").write_text(text)
        assert "or a damaged one" in fleet.failure(image)


def test_a_hung_helper_spares_plugins_later_look_ups_and_the_exit(
    private, serve_fleet, docker, tmp_path
):
    write_program(
        tmp_path / "docker-credential-fake",
        "print('run', file=open(here / 'runs', 'a'), flush=True); import time; time.sleep(600)",
    )
    version = "credentialprovider.kubelet.k8s.io/v1"
    auth = {private.host: {"username": "alice", "password": PASSWORD}}
    reply = {"kind": "CredentialProviderResponse", "apiVersion": version, "auth": auth}
    write_program(tmp_path / "provider", f"print(json.dumps({reply!r}))")
    providers = [{"name": "provider", "apiVersion": version, "matchImages": [private.host]}]
    file = tmp_path / "providers.yaml"
    file.write_text(json.dumps({"kind": "CredentialProviderConfig", "providers": providers}))
    plugins = {"credentialProviders": {"configFile": str(file), "binDir": str(tmp_path)}}
    env = docker(credsStore="fake")
    server = serve_fleet(env=env, lookups=plugins)
    for name in ("one", "two"):
        assert passing(server, private.push(f"{name}:1", VFIO)) == ["vfio"]
    assert (tmp_path / "runs").read_text() == "run\n"

    patient = serve_fleet(env=env, lookups={"timeout": "30m"})
    patient.call("filter", {"Pod": pod("app", private.push("three:1")), "NodeNames": NODES})
    patient.wait_until("the helper", lambda: (tmp_path / "runs").read_text() == "run\n" * 2)
    assert patient.terminate() == 0


def test_a_withdrawn_artifact_is_noticed_behind_a_mirror_without_the_image(
    fleet, scripted, serve_fleet
):
    scripted.settings["mirrors"] = [fleet.add_registry().host]
    server = serve_fleet(lookups={"refreshInterval": "1s"})
    image = scripted.push("app:1", VFIO)
    assert passing(server, image) == ["vfio"]
    scripted.referrers.clear()
    server.wait_until("the refresh", lambda: passing(server, image) == NODES)


@pytest.mark.parametrize("by_environment, tls", [(False, False), (True, False), (False, True)])
def test_a_proxy_carries_the_calls(fleet, tmp_path, closing, by_environment, tls):
    class Named(Authority):
        def issue(self, name):
            return super().issue(name, alt="DNS:registry.test")

    authority = Named(tmp_path)
    registry = closing(ScriptedRegistry(authority))
    registry.push("app:1", VFIO)
    identity = Authority.issue(authority, "proxy") if tls else None
    proxy = closing(Tunnel(registry.server_port, identity))
    settings = {**registry.settings, "host": "registry.test"}
    env = {"HTTPS_PROXY": proxy.url} if by_environment else {}
    settings |= {} if by_environment else {"proxy": proxy.url}
    assert fleet.fitting("registry.test/app:1", env, registries=[settings]) == ["vfio"]
    assert proxy.asked_for == {"registry.test:443"}

    # Nor is the proxy asked for a loopback address.
    if not by_environment:
        registry.fail("", 302, {"Location": f"{registry.url}/v2/app/manifests/1"})
        assert "loopback" in fleet.failure("registry.test/app:1", registries=[settings])
        assert proxy.asked_for == {"registry.test:443"}


def test_a_redirect_is_followed_without_the_credential(fleet, private, docker):
    env = docker(auths={private.host: {"auth": basic("alice", PASSWORD)}})
    store = fleet.add_registry(tls=True)
    store.content = private.content
    image = private.push("app:1", VFIO)
    blob = f"/v2/app/blobs/{digest_of(VFIO.encode())}"
    private.fail(blob, 307, {"Location": f"{store.url}{blob}?signature=s3cret"})
    assert fleet.fitting(image, env) == ["vfio"]
    assert [authorization for _, _, authorization in store.calls] == [""]

    # The blob store cannot ask for the password either.
    store.scheme = "Bearer"
    store.users = {"alice": PASSWORD}
    assert "s3cret" not in fleet.failure(image, env)
    assert store.count("/token") and {authorization for _, _, authorization in store.calls} == {""}
    private.fail("/loop/", 302, {"Location": "again"})
    assert "redirects more than 5 times" in fleet.failure(f"{private.host}/loop:1")


@pytest.mark.parametrize("way", ["image", "redirect", "realm", "link"])
def test_an_unlisted_loopback_address_is_never_called(fleet, scripted, way):
    image = scripted.push("app:1", VFIO)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        for host in ("127.0.0.1", "localhost", "127.1", "0x7f.0.0.1", "[::ffff:7f00:1]"):
            target = f"https://{host}:{port}/v2/app/manifests/1"
            scripted.scripts.clear()
            if way == "image":
                image = f"{host}:{port}/app:1"
            elif way == "redirect":
                scripted.fail("/manifests/", 302, {"Location": target})
            elif way == "realm":
                scripted.scheme, scripted.realm = "Bearer", target
            else:
                index = "application/vnd.oci.image.index.v1+json"
                headers = {"Content-Type": index, "Link": f"<{target}>; rel=next"}
                scripted.fail("/referrers/", 200, headers, b"{}")
            message = fleet.failure(image, images=[{"match": f"*:{port}/*"}])
            assert "loopback or link-local address that `registries` does not list" in message
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_open_connection_to_a_host_that_is_no_longer_listed_is_not_used(fleet, serve_fleet):
    kept, dropped = fleet.add_registry(tls=True), fleet.add_registry(tls=True)
    # With one CA for both, the connection's TLS settings stay the same.
    both = fleet.folder / "both.crt"
    both.write_text("".join(each.read_text() for each in fleet.folder.glob("ca-?.crt")))
    kept.settings["caFile"] = dropped.settings["caFile"] = str(both)
    kept.fail("", 302, {"Location": f"{dropped.url}/v2/app/manifests/absent"})
    server = serve_fleet(images=HOLD)
    assert "404" in reason(server, f"{kept.host}/app:1")
    server.reconfigure(images=HOLD, registries=[kept.settings])
    assert "does not list" in reason(server, f"{kept.host}/app:2")


def test_plain_http_and_other_hosts_need_the_configs_leave(fleet, scripted):
    secure = fleet.add_registry(tls=True)
    image = scripted.push("app:1", VFIO)
    listed = [secure.settings, {"host": scripted.host}]
    assert "cannot look up" in fleet.failure(image, registries=listed, lookups={"timeout": "1s"})
    secure.fail("", 302, {"Location": f"{scripted.url}/v2/app/manifests/1"})
    assert "plain HTTP" in fleet.failure(f"{secure.host}/app:1", registries=listed)
    config = {"registries": [secure.settings], "lookups": {"allowedHosts": ["*.test"]}}
    for name in (image, f"{secure.host}/app:1"):
        message = fleet.failure(name, images=HOLD, **config)
        assert f"{scripted.host} is not in lookups.allowedHosts" in message
    assert not scripted.calls
