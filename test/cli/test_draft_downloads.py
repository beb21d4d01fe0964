"""How `nodefit draft` gets layers from a registry that misbehaves, and what it keeps of them."""

import json
import os
import pty
import subprocess

import pytest

from harness.command import NODEFIT, environment, nodefit
from harness.drafts import IS_X86_64, V3, draft, levels
from harness.images import CONFIG, LAYER, Compiler, layer
from harness.objects import pod
from harness.scripted_registry import ScriptedRegistry, digest_of
from harness.serve import write_config

pytestmark = pytest.mark.skipif(not IS_X86_64, reason="The tests compile x86-64 programs.")

HARD = ("x86-64-v3", "x86-64-v3")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """A layer whose /app needs v3."""
    gcc = Compiler(tmp_path_factory.mktemp("gcc"))
    return layer({"app": gcc.program(V3), **gcc.small_glibc()})


@pytest.fixture
def start(cleanup):
    def start_one():
        server = ScriptedRegistry()
        cleanup.callback(server.close)
        return server

    return start_one


def serve_image(server, *layers):
    config = {"os": "linux", "architecture": "amd64", "config": {"Cmd": ["/app"]}}
    manifest = {
        "config": server.store(config, CONFIG),
        "layers": [server.store(each, LAYER) for each in layers],
    }
    return server.tag("app:1", server.store(manifest))


@pytest.mark.parametrize(
    "change", [lambda b: b[:-1], lambda b: b + b"\0", lambda b: b[:50] + b"????" + b[54:]]
)
def test_a_layer_must_match_its_digest(start, app, change):
    server = start()
    name = serve_image(server, layer({}), app)
    server.content[digest_of(app)] = change(app)
    result = draft(name, expect=2)
    assert "linux/amd64: layer 2 " in result.stderr and "does not match its digest" in result.stderr
    assert result.stdout == ""


def test_a_bad_layer_is_named_with_its_fault(start, app):
    for layers, message in [
        ([b"no archive" * 100], "it is not a tar archive"),
        ([layer({"big": os.urandom(300_000)})[:200_000]], 'damaged at or after "big"'),
        ([layer({"a/" * 300 + "b": ""})], "more than the limit of 256 nested folders"),
        ([app] * 257, "more than the limit of 256 layers"),
    ]:
        assert message in draft(serve_image(start(), *layers), expect=2).stderr


def test_a_download_that_breaks_off_is_taken_up_again(start, app):
    server = start()
    name = serve_image(server, app)

    def break_off_once(call):
        if digest_of(app) not in call.path or server.count(digest_of(app)) > 1:
            return False
        call.reply(200, app[:1000], {"Content-Length": str(len(app))})
        call.close_connection = True
        return True

    server.scripts.append(break_off_once)
    assert levels(name) == HARD
    assert server.count(digest_of(app)) == 2


def test_a_silent_download_ends(start, app, tmp_path):
    server = start()
    name = serve_image(server, app)
    server.hold(digest_of(app))
    config = write_config(tmp_path / "config.yaml", lookups={"timeout": "1s"})
    error = draft(name, "--config", config, expect=2).stderr
    assert "layer 1 " in error and "Timeout" in error


def test_layers_come_through_mirrors_and_redirects_within_the_guard(start, app, tmp_path):
    origin, mirror, store = start(), start(), start()
    name = serve_image(origin, app)
    for each in (mirror, store):
        serve_image(each, app)
    mirror.scheme = "Bearer"
    blob = f"/v2/app/blobs/{digest_of(app)}"
    for each in (origin, mirror):
        each.fail(blob, 307, {"Location": store.url + blob})
    listed = [{**origin.settings, "mirrors": [mirror.host]}, mirror.settings]

    config = write_config(tmp_path / "config.yaml", registries=[*listed, store.settings])
    assert levels(name, "--config", config) == HARD
    assert origin.count(blob) == 0 and store.calls == [("GET", blob, "")]

    write_config(config, registries=listed)
    assert "`registries` does not" in draft(name, "--config", config, expect=2).stderr
    assert len(store.calls) == 1


def test_results_are_kept_by_digest_and_command(start, app, tmp_path):
    server = start()
    name = serve_image(server, app)

    def downloads(*args, stdin=""):
        before = server.count(digest_of(app))
        env = {"XDG_CACHE_HOME": str(tmp_path)}
        printed = nodefit("draft", "--plain-http", *args, env=env, stdin=stdin).stdout
        assert "Hard evidence: /app" in printed
        return server.count(digest_of(app)) - before

    assert [downloads(name), downloads(name), downloads(name, "--no-cache")] == [1, 0, 1]
    (file,) = (tmp_path / "nodefit/drafts").iterdir()
    file.write_text(file.read_text()[:-20])
    assert [downloads(name), downloads(name, "--trust-hints")] == [1, 0]

    item = pod("p", name, name)
    for container, word in zip(item["spec"]["containers"], ["s3cret-1", "s3cret-2"]):
        container["command"] = ["/app", word]
    assert downloads("-f", "-", stdin=json.dumps(item)) == 1
    assert not any("s3cret" in each.read_text() for each in file.parent.iterdir())

    teams = [pod("p", name, namespace=team) for team in "abc"]
    for team in teams:
        team["spec"]["containers"][0]["args"] = ["/app", team["metadata"]["namespace"]]
    assert downloads("--no-cache", "-f", "-", stdin="\n".join(map(json.dumps, teams))) == 1

    serve_image(server, app, layer({"other": ""}))
    assert downloads(name) == 1


def test_nothing_is_left_or_written_elsewhere(start, app, tmp_path):
    (tmp_path / "scratch").mkdir()
    hostile = layer({"../escaped": "#!", f"{tmp_path}/absolute": "#!"})
    name = serve_image(start(), app, hostile)
    assert levels(name, env={"TMPDIR": str(tmp_path / "scratch")}, cwd=tmp_path / "scratch") == HARD
    assert list(tmp_path.rglob("*")) == [tmp_path / "scratch"]
    error = draft(name, env={"TMPDIR": str(tmp_path / "absent")}, expect=2).stderr
    assert f"scratch space in {tmp_path}/absent: No such file" in error


def test_progress_is_shown_only_on_a_terminal(start, app):
    name = serve_image(start(), app)
    assert draft(name).stderr == ""
    screen, terminal = pty.openpty()
    argv = [NODEFIT, "draft", "--plain-http", "--no-cache", name]
    subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=terminal, env=environment(), timeout=60)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "linux/amd64: 0 of 1 MB" in shown and "scanning /app" in shown
