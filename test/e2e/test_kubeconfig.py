"""Each way of logging in to a real kube-apiserver, and its rotation. Plugins are fakes.

Where nodefit should do as kubectl does, the real kubectl is run on the same file.
"""

import base64
import contextlib
import http.client
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.api import Api
from harness.chart import kubectl
from harness.command import NODEFIT, environment, nodefit
from harness.control_plane import ADMIN_TOKEN, succeeds, write_kubeconfig
from harness.lookups import VFIO, write_program
from harness.loopback import LoopbackServer
from harness.objects import node, node_feature
from harness.process import run, wait_for
from harness.tools import tool
from harness.tunnel import SocksTunnel, Tunnel

pytest_plugins = ["harness.lookups"]

TOKEN = {"token": ADMIN_TOKEN}
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./fake-login"}


@pytest.fixture
def explain(plane, tmp_path):
    """Runs `explain`, and returns its diagnostics. With success expected, it must see the node."""
    plane.api.create_all([node("vfio"), node_feature("vfio", "vfio_pci")])
    (tmp_path / "spec.yaml").write_text(VFIO)

    def run_explain(kubeconfig=None, **options):
        flags = ["--kubeconfig", kubeconfig] if kubeconfig else []
        return nodefit("explain", "--spec", tmp_path / "spec.yaml", *flags, **options).stderr

    return run_explain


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


def kubectl_get(kubeconfig, path="/version"):
    return run(tool("kubectl"), f"--kubeconfig={kubeconfig}", "get", "--raw", path)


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


@pytest.mark.parametrize("everything", [True, False])
def test_a_plugin_is_told_what_kubectl_tells_it(plane, explain, closing, tmp_path, everything):
    login = write_program(
        tmp_path / "gardenlogin",
        "(here / 'told').write_text(os.environ['KUBERNETES_EXEC_INFO'])\n"
        "reply = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        f"print(json.dumps({{**reply, 'status': {TOKEN}}}))",
    )
    shoot = {"shootRef": {"namespace": "garden-a", "name": 'my "shoot"'}, "retries": 3}
    cluster = {"certificate-authority": "", "insecure-skip-tls-verify": True}
    if everything:
        cluster = {
            "tls-server-name": "kubernetes",
            "proxy-url": closing(Tunnel(plane.port)).url,
            "disable-compression": True,
            "extensions": [
                {"name": "client.authentication.k8s.io/exec", "extension": shoot},
                {"name": "another", "extension": {"private": True}},
            ],
        }
    settings = {"command": str(login), "provideClusterInfo": True, "interactiveMode": "IfAvailable"}
    kubeconfig = plane.kubeconfig_for("shoot", {"exec": {**EXEC, **settings}}, **cluster)
    kubectl_get(kubeconfig)
    by_kubectl = json.loads((tmp_path / "told").read_text())
    assert by_kubectl["spec"]["cluster"]["config"] == (shoot if everything else None)
    (tmp_path / "told").unlink()
    explain(kubeconfig)
    assert json.loads((tmp_path / "told").read_text()) == by_kubectl


def test_commands_show_a_plugins_errors_and_serve_does_not(plane, explain, serve, tmp_path):
    login = write_program(tmp_path / "failing-login", "sys.exit('target a garden first')")
    kubeconfig = plane.kubeconfig_for("failing", {"exec": {**EXEC, "command": str(login)}})
    assert "target a garden first" in explain(kubeconfig, expect=2)
    assert "target a garden first" in nodefit("doctor", "--kubeconfig", kubeconfig, expect=2).stderr
    server = serve("--kubeconfig", kubeconfig, ready=False)
    server.wait_until("the failure", lambda: "it exited with status 1" in server.log())
    assert "target a garden first" not in server.log()


def test_a_missing_plugins_install_hint_is_shown(plane, explain):
    absent = {**EXEC, "command": "./absent", "installHint": "brew install gardenlogin\n"}
    said = explain(plane.kubeconfig_for("absent", {"exec": absent}), expect=2)
    assert "absent: No such file or directory; brew install gardenlogin" in said


@pytest.mark.parametrize(
    "mode, source, interactive",
    [("IfAvailable", "/dev/stdin", True), ("Always", "/dev/tty", True), ("Never", "", False)],
)
def test_a_plugin_may_prompt_on_the_terminal(plane, tmp_path, cleanup, mode, source, interactive):
    login = write_program(
        tmp_path / "prompting-login",
        "reply = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        f"assert reply['spec']['interactive'] == os.isatty(0) == {interactive}\n"
        "print('Password:', file=sys.stderr)\n"
        f"token = open({source!r}).readline().strip() if {interactive} else {ADMIN_TOKEN!r}\n"
        "print(json.dumps({**reply, 'status': {'token': token}}))",
    )
    user = {"exec": {**EXEC, "command": str(login), "interactiveMode": mode}}
    keyboard, terminal = os.openpty()
    cleanup.callback(os.close, keyboard)
    cleanup.callback(os.close, terminal)
    os.write(keyboard, f"{ADMIN_TOKEN}\n".encode())
    # setsid makes the terminal nodefit's own, as a shell does for a command in the foreground.
    command = [NODEFIT, "doctor", "--kubeconfig", plane.kubeconfig_for("prompt", user)]
    result = subprocess.run(
        ["setsid", "--ctty", "--wait", *command],
        stdin=terminal,
        capture_output=True,
        text=True,
        env=environment(),
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "Password:\n")


def test_impersonation_gives_the_user_that_kubectl_gives(plane, explain, closing):
    user = {
        **TOKEN,
        "as": "zoë",
        "as-uid": "42",
        "as-groups": ["a, b", "system:masters"],
        "as-user-extra": {"example.test/a b%:": ["view", "", "edit"], "Reason": ["tests"]},
    }
    whoami = ("auth", "whoami", "-o", "json")
    kubeconfig = plane.kubeconfig_for("as", user)
    by_kubectl = json.loads(run(tool("kubectl"), f"--kubeconfig={kubeconfig}", *whoami))["status"]
    assert by_kubectl["userInfo"]["extra"]["example.test/a b%:"] == ["view", "", "edit"]
    # Only the second group may list Nodes.
    explain(kubeconfig)

    # The real server is asked who the caller is, with the headers that nodefit sent.
    def ask_who(call):
        connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=plane.api.context)
        with contextlib.closing(connection):
            connection.putrequest("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews")
            for name, value in call.headers.items():
                if name.startswith(("Impersonate-", "Authorization")):
                    connection.putheader(name, value)
            connection.putheader("Content-Length", "2")
            connection.endheaders(b"{}")
            by_nodefit.append(json.load(connection.getresponse())["status"])
        call.reply(403)

    by_nodefit = []
    asker = closing(LoopbackServer(ask_who, (plane.cert, plane.key)))
    explain(plane.kubeconfig_for("as", user, asker.url), expect=2)
    assert by_nodefit == [by_kubectl]


@pytest.mark.parametrize(
    "scheme, cluster, user",
    [
        ("https", {"tls-server-name": "kubernetes"}, TOKEN),
        ("https", {}, {**TOKEN, "as": "a", "as-uid": "1", "as-user-extra": {"scopes": ["x"]}}),
        ("https", {}, {"username": "a", "password": "b:c"}),
        ("http", {}, {**TOKEN, "as": "a"}),
    ],
    ids=["tls-server-name", "as-uid", "password", "plain-http"],
)
def test_the_headers_are_kubectls(plane, closing, tmp_path, scheme, cluster, user):
    def record(call):
        compared = ("Host", "Authorization", "Impersonate-")
        headers = [each for each in call.headers.items() if each[0].startswith(compared)]
        seen.append(sorted((name.lower(), value) for name, value in headers))
        call.reply(200 if len(seen) == 1 else 403, b"{}")

    seen = []
    server = closing(LoopbackServer(record, (plane.cert, plane.key) if scheme == "https" else None))
    cluster = {**cluster, "server": server.url, "certificate-authority": str(plane.authority.cert)}
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster, user)
    kubectl_get(kubeconfig)
    nodefit("doctor", "--kubeconfig", kubeconfig, expect=2)
    by_kubectl, by_nodefit = seen
    assert by_nodefit == by_kubectl


def test_a_stored_oidc_token_is_sent_until_it_expires(plane, explain, serve, closing):
    # A service account's token is a JWT that the real server accepts without an OIDC issuer.
    api = plane.api
    api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "oidc"}})
    binding = ("clusterrolebinding", "oidc", "--clusterrole=cluster-admin")
    kubectl(plane, "create", *binding, "--serviceaccount=default:oidc")
    path = "/api/v1/namespaces/default/serviceaccounts/oidc/token"
    valid = api.request("POST", path, {"spec": {}})["status"]["token"]
    account = Api(plane.port, plane.authority.cert, valid)
    wait_for("the binding", lambda: succeeds(lambda: account.get("/api/v1/nodes")))
    issuer = closing(LoopbackServer(lambda call: call.reply(503), None))

    def store(token):
        config = {"idp-issuer-url": issuer.url, "client-id": "kubernetes", "id-token": token}
        return plane.kubeconfig_for("oidc", {"auth-provider": {"name": "oidc", "config": config}})

    assert "vfio" in kubectl_get(store(valid), "/api/v1/nodes")
    explain(store(valid))

    claims = base64.urlsafe_b64encode(b'{"exp": 86400}').decode().rstrip("=")
    kubeconfig = store(f"header.{claims}.s3cret")
    said = explain(kubeconfig, expect=2)
    assert f"{kubeconfig}:1:" in said and "expired at 1970-01-02T00:00:00Z; run `kubectl" in said
    server = serve("--kubeconfig", kubeconfig, ready=False)
    server.wait_until("the expiry", lambda: "the id-token expired" in server.log())
    store(valid)
    server.wait_ready()
    assert "s3cret" not in said + server.log()


def test_a_socks5_proxy_is_given_the_name(plane, explain, closing):
    proxy = closing(SocksTunnel(plane.port))
    cluster = {"proxy-url": proxy.url, "tls-server-name": "kubernetes"}
    kubeconfig = plane.kubeconfig_for("socks", TOKEN, f"https://localhost:{plane.port}", **cluster)
    for client in (kubectl_get, explain):
        proxy.asked_for.clear()
        client(kubeconfig)
        assert proxy.asked_for == {f"localhost:{plane.port}"}


def test_every_command_takes_another_context(plane, tmp_path):
    file = tmp_path / "kubeconfig"
    elsewhere = json.loads(plane.kubeconfig.read_text()) | {"current-context": "elsewhere"}
    file.write_text(json.dumps(elsewhere))
    for command in (["audit"], ["doctor"], ["rollout", "status"]):
        assert '"elsewhere"' in nodefit(*command, "--kubeconfig", file, expect=2).stderr
        chosen = nodefit(*command, "--kubeconfig", file, "--context", "test", expect=None)
        assert chosen.stdout != "" and chosen.returncode != 2, chosen.stderr
