"""Each way of logging in to a real kube-apiserver, and its rotation. Plugins are fakes."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from harness.command import nodefit
from harness.control_plane import ADMIN_TOKEN
from harness.lookups import VFIO, write_program
from harness.objects import node, node_feature
from harness.tunnel import Tunnel

pytest_plugins = ["harness.lookups"]

TOKEN = {"token": ADMIN_TOKEN}
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./fake-login"}


@pytest.fixture
def explain(plane, tmp_path):
    """Runs `explain`, and returns its diagnostics. With success expected, it must see the node."""
    plane.api.create_all([node("vfio"), node_feature("vfio", "vfio_pci")])
    (tmp_path / "spec.yaml").write_text(VFIO)

    def run(kubeconfig=None, **options):
        flags = ["--kubeconfig", kubeconfig] if kubeconfig else []
        return nodefit("explain", "--spec", tmp_path / "spec.yaml", *flags, **options).stderr

    return run


@pytest.fixture
def admin(plane):
    return plane.authority.issue("admin", "/O=system:masters/CN=admin")


@pytest.fixture
def plugin(plane):
    """The file whose JSON the exec plugin gives as its status."""
    write_program(
        plane.folder / "fake-login",
        "reply = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        "print(json.dumps({**reply, 'status': json.loads((here / 'status').read_text())}))",
    )
    return plane.folder / "status"


def test_each_kind_of_user(plane, explain, admin, plugin):
    cert, key = admin
    inline = [base64.b64encode(each.read_bytes()).decode() for each in admin]
    (plane.folder / "token").write_text(f"{ADMIN_TOKEN}\n")
    for user in (
        TOKEN,
        {"token": "outranked", "tokenFile": "token"},
        {"client-certificate": cert.name, "client-key": key.name},
        {"client-certificate-data": inline[0], "client-key-data": inline[1]},
        {**TOKEN, "exec": {**EXEC, "command": "./absent"}},
    ):
        explain(plane.kubeconfig_for("user", user))
    kubeconfig = plane.kubeconfig_for("user", {"exec": {**EXEC, "args": None, "env": None}})
    pair = {"clientCertificateData": cert.read_text(), "clientKeyData": key.read_text()}
    for status in (TOKEN, pair):
        plugin.write_text(json.dumps(status))
        explain(kubeconfig)
    plugin.write_text(json.dumps({"tokn": "s3cret"}))
    said = explain(kubeconfig, expect=2)
    assert "printed no ExecCredential" in said
    said += explain(plane.kubeconfig_for("user", {"token": "s3cret"}), expect=2)
    assert "401" in said and "s3cret" not in said


def test_each_way_to_the_server(plane, explain, closing):
    def through(server="", expect=0, **cluster):
        return explain(plane.kubeconfig_for("way", TOKEN, server, **cluster), expect=expect)

    through(**{"tls-server-name": "kubernetes"})
    assert "certificate" in through(expect=2, **{"tls-server-name": "other.test"})
    assert "certificate" in through(expect=2, **{"certificate-authority": ""})
    through(**{"certificate-authority": "", "insecure-skip-tls-verify": True})
    proxy = closing(Tunnel(plane.port))
    through("https://api.test:6443", **{"proxy-url": proxy.url, "tls-server-name": "kubernetes"})
    assert proxy.asked_for == {"api.test:6443"}


def test_kubeconfigs_are_merged(plane, explain, tmp_path):
    first = tmp_path / "first"
    first.write_text(json.dumps({"users": [{"name": "test", "user": TOKEN}]}))
    second = plane.kubeconfig_for("second", {"token": "wrong"})
    explain(env={"KUBECONFIG": f"{tmp_path}/absent:{first}:{second}"})
    assert "401" in explain(env={"KUBECONFIG": f"{second}:{first}"}, expect=2)


@pytest.mark.parametrize("kind", ["tokenFile", "exec", "certificate"])
def test_rotated_credentials_take_effect(plane, serve, admin, plugin, tmp_path, kind):
    files = (tmp_path / "user.crt", tmp_path / "user.key")
    users = {
        "tokenFile": {"tokenFile": str(tmp_path / "token")},
        "exec": {"exec": EXEC},
        "certificate": {"client-certificate": str(files[0]), "client-key": str(files[1])},
    }

    def install(token, pair):
        (tmp_path / "token").write_text(token)
        plugin.write_text(json.dumps({"token": token}))
        for source, target in zip(pair, files):
            shutil.copy(source, target)

    install("s3cret-expired", plane.authority.issue("nobody"))
    server = serve("--kubeconfig", plane.kubeconfig_for("rotated", users[kind]), ready=False)
    server.wait_until("a refusal", lambda: "the API server answered 40" in server.log())
    assert server.wait_until("the port", lambda: server.get("/readyz"))[0] == 503
    install(ADMIN_TOKEN, admin)
    server.wait_ready()
    assert "s3cret" not in server.log() and ADMIN_TOKEN not in server.log()


def test_a_hung_exec_plugin_holds_up_neither_start_nor_exit(plane, serve, tmp_path):
    hung = write_program(
        tmp_path / "hung-login",
        "import time\n"
        "with open(here / 'runs', 'a') as runs: print(os.getpid(), file=runs)\n"
        "time.sleep(25)\n"
        "(here / 'outlasted').touch()",
    )
    kubeconfig = plane.kubeconfig_for("hung", {"exec": {**EXEC, "command": str(hung)}})
    server = serve("--kubeconfig", kubeconfig, ready=False)
    assert server.wait_until("the port", lambda: server.get("/readyz"))[0] == 503
    [pid] = server.wait_until("the plugin", lambda: (tmp_path / "runs").read_text().split())
    server.child.terminate()
    assert server.child.wait(60) == 0
    assert not (tmp_path / "outlasted").exists() and not Path(f"/proc/{pid}").exists()
