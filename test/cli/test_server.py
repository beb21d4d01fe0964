"""The server itself: mutual TLS, limits, awkward clients, stopping and reloading."""

import http.client
import json
import shutil
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.certs import Authority
from harness.command import NODEFIT, nodefit
from harness.lookups import NODES, RDMA, VFIO, passing
from harness.objects import node, node_feature, pod
from harness.process import Process
from harness.serve import PLAIN_IMAGE, write_config, write_objects

pytest_plugins = ["harness.lookups"]

REQUEST = json.dumps({"Pod": pod("app", PLAIN_IMAGE), "NodeNames": NODES}).encode()


def send(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(data)
    return connection


def read_reply(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read().decode()


def test_mutual_tls_follows_its_files(serve_fleet, tmp_path):
    old = Authority(tmp_path, "old")
    new = Authority(tmp_path, "intermediate", parent=Authority(tmp_path, "root"))
    clients = {each: each.issue("client") for each in (old, new)}
    files = [tmp_path / name for name in ("tls.crt", "tls.key", "client-ca.crt")]

    def install(authority):
        for source, target in zip((*authority.issue("server"), authority.cert), files):
            shutil.copy(source, target)

    def accepted(trusted, client):
        context = ssl.create_default_context(cafile=trusted.cert)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if client:
            context.load_cert_chain(*clients[client])
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
        try:
            connection.request("POST", "/filter", REQUEST)
            return json.load(connection.getresponse())["NodeNames"] == NODES
        except OSError:
            return False
        finally:
            connection.close()

    install(old)
    flags = zip(("--tls-cert-file", "--tls-private-key-file", "--client-ca-file"), files)
    server = serve_fleet(*(f"{flag}={file}" for flag, file in flags))
    server.wait_until("the first call", lambda: accepted(old, old))
    assert not accepted(old, None) and not accepted(old, new)
    with pytest.raises((OSError, http.client.HTTPException)):
        server.post("/filter", REQUEST)

    shutil.copy(clients[new][1], files[1])
    server.wait_until("a refusal", lambda: server.metric("nodefit_certificates_valid") == 0)
    assert accepted(old, old)
    install(new)
    server.wait_until("the new files", lambda: accepted(new, new))
    assert not accepted(new, old)


@pytest.mark.parametrize("host", ["0.0.0.0", "", "[::]"])
def test_listening_beyond_loopback_takes_mutual_tls(fleet, host):
    result = nodefit("serve", "--cluster", fleet.file, "--listen", f"{host}:0", expect=2)
    assert "beyond loopback needs --client-ca-file" in result.stderr


@pytest.mark.parametrize("host, warned", [("127.0.0.1", False), ("0.0.0.0", True)])
def test_trusting_any_caller_beyond_loopback_is_warned_of(fleet, tmp_path, cleanup, host, warned):
    """The config skips every image, and the port is open only until it has been logged."""
    config = write_config(tmp_path / "config.yaml")
    argv = [NODEFIT, "serve", "--config", config, "--cluster", fleet.file, "--listen", f"{host}:0"]
    server = Process([*argv, "--trust-any-caller"], tmp_path / "log")
    cleanup.callback(server.kill)
    server.wait_until("the port", lambda: '"msg":"listening"' in server.log())
    assert server.terminate() == 0
    assert ("beyond loopback without mutual TLS" in server.log()) == warned


def test_bad_requests_are_refused_and_name_the_cause(serve_fleet):
    server = serve_fleet()
    bodies = [b"", b"[]", b"{}", REQUEST[:-1], REQUEST + b"x", b'{"Pod": {}, "NodeNames": [1]}']
    for verb in ("filter", "prioritize"):
        assert [server.post(f"/{verb}", each)[0] for each in bodies] == [400] * len(bodies)
    assert server.post("/preempt", b"{")[0] == 400
    assert server.metric("nodefit_requests_total", code="400") == 2 * len(bodies) + 1
    deep = b'{"Pod": {"spec": ' + b"[" * 100_000 + b"]" * 100_000 + b'}, "NodeNames": []}'
    status, text = server.post("/filter", deep)
    assert status == 400 and "limit" in text
    assert server.post("/bind", REQUEST)[0] == server.get("/filter")[0] == 404

    start = b"POST /filter HTTP/1.1\r\n"
    for data, wanted, said in (
        (b"GET /filter HTTP/1.1\r\n\r\n", 405, "use POST"),
        (b"hello there\r\n\r\n", 400, "malformed"),
        (start + b"Content-Length: -1\r\n\r\n", 400, "malformed"),
        (start + b"Content-Length: %d\r\n\r\n" % ((256 << 20) + 1), 413, "256 MiB"),
        (start + b"Transfer-Encoding: chunked\r\n\r\n10000001\r\n", 413, "256 MiB"),
        (start + b"X: %s\r\n" % (b"x" * 1000) * 200 + b"\r\n", 431, "64 KiB"),
    ):
        with send(server, data) as connection:
            status, text = read_reply(connection)
        assert status == wanted and said in text
    assert server.metric("nodefit_limit_refusals_total", limit="request_bytes") == 2
    assert passing(server, PLAIN_IMAGE) == NODES


def test_slow_and_chunked_clients_are_served_and_delay_nobody(serve_fleet, cleanup):
    server = serve_fleet("--workers", 1)
    halves = (REQUEST[:50], REQUEST[50:], b"")
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in halves)
    whole = b"POST /filter HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks
    cuts = range(0, len(whole), 3)
    stalled = [cleanup.enter_context(send(server, whole[:cut])) for cut in cuts]
    # This one never reads its large reply.
    names = [f"node-{i:0200}" for i in range(50_000)]
    large = json.dumps({"Pod": pod("app", PLAIN_IMAGE), "NodeNames": names}).encode()
    head = b"POST /filter HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(large)
    unread = cleanup.enter_context(send(server, head + large))
    assert unread.recv(1, socket.MSG_PEEK)

    assert passing(server, PLAIN_IMAGE) == NODES
    for cut, connection in zip(cuts, stalled):
        connection.sendall(whole[cut:])
        assert json.loads(read_reply(connection)[1])["NodeNames"] == NODES
    assert json.loads(read_reply(unread)[1])["NodeNames"] == names


def test_a_costly_spec_is_given_up_on_aside(fleet, scripted, serve_fleet):
    names = [f"node-{i}" for i in range(40)]
    modules = {name: [f"{name}-module-{i}" for i in range(1000)] for name in names}
    objects = [node_feature(name, *each) for name, each in modules.items()]
    write_objects(fleet.file, [*objects, *map(node, names)])
    term = {"feature": "kernel.loadedmodule"}
    patterns = [{"op": "InRegexp", "value": [f"(.*e){{9}}x{i}"]} for i in range(250)]
    rules = [{"name": "r", "matchFeatures": [{**term, "matchName": each}]} for each in patterns]
    sets = [{"rules": [each]} for each in rules]
    costly = scripted.push("costly:1", json.dumps({"version": "v1alpha1", "compatibilities": sets}))
    server = serve_fleet("--workers", 1)

    def reasons(image):
        passed, said = server.filter(pod("app", image), names)
        assert passed == []
        return " ".join(said.values())

    reasons(costly)
    assert server.metric("nodefit_rejections_total", reason="evaluating") > 0
    assert reasons(scripted.push("cheap:1", VFIO)).count("lack kernel.loadedmodule") == len(names)
    server.wait_until("the work limit", lambda: "work limit" in reasons(costly), 120)


def test_sigterm_lets_the_calls_in_flight_finish(scripted, serve_fleet):
    server = serve_fleet(lookups={"timeout": "5m"})
    scripted.hold("")
    request = {"Pod": pod("app", scripted.push("app:1")), "NodeNameToMetaVictims": {"bare": {}}}
    head = b"POST /filter HTTP/1.1\r\nContent-Length: %d\r\n" % len(REQUEST)

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    with (
        send(server, head + b"Expect: 100-continue\r\n\r\n") as sending,
        send(server, head + b"\r\n" + REQUEST) as idle,
        ThreadPoolExecutor(1) as pool,
    ):
        assert b"100 Continue" in sending.recv(100) and read_reply(idle)[0] == 200
        suspended = pool.submit(server.call, "preempt", request)
        server.wait_until("the look-up", lambda: scripted.calls)
        server.child.terminate()
        server.wait_until("the port to close", refuses_connections)
        assert idle.recv(1) == b""
        sending.sendall(REQUEST)
        assert read_reply(sending)[0] == 200
        assert suspended.result() == {"NodeNameToMetaVictims": {}}
    assert server.child.wait(30) == 0


def test_config_and_specs_reload_as_a_mounted_configmap_changes(serve_fleet, tmp_path):
    server = serve_fleet()
    versions = iter(range(100))

    def mount(spec, **config):
        folder = tmp_path / f"..version-{next(versions)}"
        folder.mkdir()
        (folder / "spec.yaml").write_text(spec)
        rule = {"match": PLAIN_IMAGE, "specFile": "spec.yaml"}
        write_config(folder / "config.yaml", images=[rule], **config)
        (tmp_path / "..next").symlink_to(folder.name)
        (tmp_path / "..next").replace(tmp_path / "..data")

    def expect(nodes):
        server.wait_until(f"{nodes} to pass", lambda: passing(server, PLAIN_IMAGE) == nodes)
        assert server.metric("nodefit_config_valid") == 1

    mount(VFIO)
    (tmp_path / "spec.yaml").symlink_to("..data/spec.yaml")
    (tmp_path / "link").symlink_to("..data/config.yaml")
    (tmp_path / "link").replace(server.config_file)
    expect(["vfio"])
    mount(RDMA)
    expect(["rdma"])
    for spec, config, said in (
        (VFIO.replace("Exists", "Exits"), {}, "Exits"),
        (VFIO, {"mod": "Audit"}, 'mod\\"'),
    ):
        mount(spec, **config)
        server.wait_until("the refusal", lambda: said in server.log())
        assert server.metric("nodefit_config_valid") == 0
        assert passing(server, PLAIN_IMAGE) == ["rdma"]
    mount(RDMA, mode="Audit")
    expect(NODES)
    assert server.metric("nodefit_config_reloads_total", result="refused") == 2


def test_a_config_warns_once_when_it_takes_effect(serve_fleet):
    server = serve_fleet()
    doubtful = {"match": "nginx:*", "skip": True}
    write_config(server.config_file, images=[doubtful, {"match": PLAIN_IMAGE, "skp": True}])
    server.wait_until("the refusal", lambda: "refused the changed config" in server.log())
    write_config(server.config_file, images=[doubtful])
    server.wait_until("the reload", lambda: "reloaded the config" in server.log())
    assert server.log().count("starts with no host") == 1
