"""`nodefit draft` on a real cluster, and a real scheduler that obeys what it drafts."""

import base64
import contextlib
import json

import pytest
import yaml

from harness.chart import CHART, kubectl
from harness.command import nodefit
from harness.drafts import IS_X86_64, V2, V3
from harness.images import Compiler, Image, cpu_features, push
from harness.objects import node, pod
from harness.process import wait_for
from harness.registry import Registry
from harness.serve import write_config

pytestmark = pytest.mark.skipif(not IS_X86_64, reason="The tests compile x86-64 programs.")

# No scheduler has this name, so the Pod only shows `draft` how its image is run.
IDLE = {"schedulerName": "none"}


@pytest.fixture
def files(tmp_path):
    gcc = Compiler(tmp_path)
    fast = gcc.program("-march=x86-64-v3", V3)
    return {"fast": fast, "slow": gcc.program(), **gcc.small_glibc()}


def test_a_drafted_image_is_kept_off_the_node_that_lacks_its_level(
    plane, registry, serve, scheduler, files, tmp_path
):
    api = plane.api
    kubectl(plane, "apply", "-f", CHART / "crds")
    kubectl(plane, "wait", "--for=condition=Established", "-f", CHART / "crds")
    for name, level in {"old": "x86-64-v2", "new": "x86-64-v3"}.items():
        api.create_all([node(name, {"name": name}), cpu_features(name, level)])
    fast = push(registry, "team/fast_app:V1.0", Image([files], {"Cmd": ["/fast"]}))
    slow = push(registry, "slow:1", Image([files], {"Cmd": ["/slow"]}))
    by_shell = Image([files, {"sh": files["slow"]}], {"Cmd": ["/sh", "-c", "/fast"]})
    hinted = push(registry, "hinted:1", by_shell)
    absent = f"{registry.host}/absent:1"
    api.create(pod("sample", fast, slow, hinted, absent, **IDLE))

    config = write_config(tmp_path / "config.yaml", registries=[registry.settings])
    flags = ("-A", "--no-cache", "--config", config, "--kubeconfig", plane.kubeconfig)
    result = nodefit("draft", *flags, expect=2)
    assert f"cannot read {absent} in namespace default" in result.stderr
    nodefit("lint", "--strict", "-", stdin=result.stdout)
    assert kubectl(plane, "apply", "-f", "-", stdin=result.stdout).count(" created") == 2
    again = nodefit("draft", *flags, expect=2).stdout
    assert kubectl(plane, "apply", "-f", "-", stdin=again).count(" unchanged") == 2

    server = serve("--kubeconfig", plane.kubeconfig, registries=[registry.settings])
    wait_for("the requirement", lambda: server.filter(pod("p", fast), ["old", "new"])[0] == ["new"])
    scheduler(server.url)
    on_old = {"nodeSelector": {"name": "old"}}
    api.create_all([pod("anywhere", fast), pod("forced", fast, **on_old)])
    assert server.filter(pod("p", hinted), ["old", "new"])[0] == ["new"]
    # A presumption gives way where no eligible node meets it.
    api.create(pod("harmless", slow, hinted, **on_old))
    assert api.bound_node("anywhere") == "new"
    assert api.bound_node("harmless") == "old"
    api.pending_message("forced", "cpu.cpuid AVX")


def test_a_new_draft_leaves_no_need_of_an_earlier_one_in_force(plane, registry, files, tmp_path):
    kubectl(plane, "apply", "-f", CHART / "crds")
    kubectl(plane, "wait", "--for=condition=Established", "-f", CHART / "crds")
    image = f"{registry.host}/rebuilt:1"
    plane.api.create(pod("sample", image, **IDLE))
    flags = ("-n", "default", "--no-cache", "--plain-http", "--kubeconfig", plane.kubeconfig)

    def in_force_after(command, shell, *more_flags):
        push(registry, "rebuilt:1", Image([files, {"sh": shell}], {"Cmd": command}))
        kubectl(plane, "apply", "-f", "-", stdin=nodefit("draft", *flags, *more_flags).stdout)
        objects = json.loads(kubectl(plane, "get", "imagerequirements", "-o", "json"))["items"]
        return [
            (each["spec"].get("strength", "Required"), rule["name"])
            for each in objects
            if each["spec"]["images"] == [image]
            for rule in each["spec"]["compatibilities"][0]["rules"]
            if rule["name"].startswith("x86-64")
        ]

    by_shell, plain, v2 = ["/sh", "-c", "/fast"], files["slow"], Compiler(tmp_path).program(V2)
    hard_and_hint = [("Required", "x86-64-v2"), ("Presumed", "x86-64-v3")]
    assert in_force_after(by_shell, plain, "--trust-hints") == [("Required", "x86-64-v3")]
    assert in_force_after(by_shell, plain) == [("Presumed", "x86-64-v3")]
    assert in_force_after(by_shell, v2) == hard_and_hint
    assert in_force_after(["/sh"], v2) == hard_and_hint[:1]
    assert in_force_after(["/sh"], plain) == []


def test_each_namespace_is_drafted_with_its_own_pull_secrets(plane, files, tmp_path, cleanup):
    (tmp_path / "private").mkdir()
    private = cleanup.enter_context(contextlib.closing(Registry(tmp_path / "private", {"u": "pw"})))
    image = push(private, "app:1", Image([files], {"Cmd": ["/slow"]}))
    for namespace in ("has-secret", "lacks-secret"):
        plane.create_namespace(namespace)
        item = pod("p", image, namespace=namespace, imagePullSecrets=[{"name": "pull"}], **IDLE)
        item["spec"]["containers"][0]["command"] = ["/fast"]
        plane.api.create(item)
    login = base64.b64encode((private.folder / "config.json").read_bytes()).decode()
    plane.api.create(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/dockerconfigjson",
            "metadata": {"name": "pull", "namespace": "has-secret"},
            "data": {".dockerconfigjson": login},
        }
    )
    kubeconfig = json.loads(plane.kubeconfig.read_text()) | {"current-context": "elsewhere"}
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    flags = ("--kubeconfig", tmp_path / "kubeconfig", "--context", "test")
    flags += ("--ca-file", private.settings["caFile"], "--cache-dir", tmp_path / "cache")

    own = nodefit("draft", "-n", "has-secret", *flags).stdout
    assert [each["metadata"]["namespace"] for each in yaml.safe_load_all(own)] == ["has-secret"]
    # A result that is in the cache is still not given to a namespace that cannot pull the image.
    result = nodefit("draft", "-A", *flags, expect=2)
    assert result.stdout == own
    assert "in namespace lacks-secret: " in result.stderr and 'pull secret "pull"' in result.stderr

    account = {"metadata": {"name": "puller", "namespace": "has-secret"}}
    secrets = [{"name": "pull"}]
    plane.api.create(
        {"apiVersion": "v1", "kind": "ServiceAccount", **account, "imagePullSecrets": secrets}
    )
    template = pod("p", image, namespace="has-secret")
    template["spec"]["containers"][0]["command"] = ["/fast"]
    nodefit("draft", "-f", "-", *flags, stdin=json.dumps(template), expect=2)
    template["spec"]["serviceAccountName"] = "puller"
    assert nodefit("draft", "-f", "-", *flags, stdin=json.dumps(template)).stdout == own
