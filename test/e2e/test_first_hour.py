"""The commands of docs/guides/first-hour.md, run by a shell, and their output as the page shows it.

The API server, a stock scheduler, the Deployment controller and the registry are real. The test
stands in for the kubelets, kube-proxy and NFD, and places the first Pods.
"""

import contextlib
import json
import re
import shlex
import subprocess

import pytest

from harness.chart import Release
from harness.command import NODEFIT, ROOT, environment
from harness.drafts import IS_X86_64, V3
from harness.examiner import profile_of
from harness.images import Compiler, Image, cpu_features, push
from harness.objects import machine, pod
from harness.process import Process, wait_for
from harness.serve import metric_sum, write_config
from harness.steering import POOL, is_gated
from harness.tools import tool

pytestmark = pytest.mark.skipif(not IS_X86_64, reason="The test compiles x86-64 programs.")

# Each Deployment's namespace, image, linker flags, and the node that its Pod starts on.
WORKLOADS = {
    "search": ("shop", "search:2", [V3], "old-1"),
    "web": ("shop", "web:7", [], "old-1"),
    "solver": ("lab", "solver:1", ["-Wl,-z,x86-64-v4"], "new-1"),
}


def steps():
    """Each command of the page in order, with the output that it shows, if any."""
    page = (ROOT / "docs/guides/first-hour.md").read_text().replace("\\\n", "")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "console":
            yield tuple(text.removeprefix("$ ").split("\n", 1))
        else:
            yield from ((line, None) for line in text.splitlines())


class Reader:
    """Follows the page. Its programs are also told to use only the registry on loopback."""

    def __init__(self, plane, registry, folder):
        self.steps = list(steps())
        self.host = registry.host
        self.folder = folder
        self.env = environment({"KUBECONFIG": str(plane.kubeconfig), "HOME": str(folder)})
        self.env = {name: value for name, value in self.env.items() if not name.startswith("XDG_")}
        (folder / "manifests").symlink_to(ROOT / "manifests")
        write_config(folder / "config.yaml", registries=[registry.settings])
        rules = [{"match": f"{registry.host}/*"}, {"match": "*", "skip": True}]
        values = {
            "config": {"registries": [registry.settings], "images": rules},
            # The longest, so that a loaded machine does not make the webhook fail open.
            "webhook": {"timeoutSeconds": 30},
        }
        (folder / "values.yaml").write_text(json.dumps(values))
        self.programs = "".join(
            f'{name}() {{ {shlex.quote(str(path))} "$@" {flags}; }}\n'
            for name, path, flags in [
                ("nodefit", NODEFIT.resolve(), "--config=config.yaml"),
                ("helm", tool("helm"), "--values=values.yaml"),
                ("kubectl", tool("kubectl"), ""),
            ]
        )

    def run(self, start, status=0):
        """Runs the next command, which must begin with `start`."""
        command, shown = self.steps.pop(0)
        assert command.startswith(start)
        result = subprocess.run(
            ["bash", "-c", self.programs + command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=self.folder,
            env=self.env,
            timeout=120,
        )
        print(f"$ {command}\n{result.stdout}")
        assert result.returncode == status
        if shown is not None:
            # A column's width follows the host's.
            assert result.stdout.replace(self.host, "registry.example").split() == shown.split()


class ReadersRelease(Release):
    def __init__(self, plane, reader):
        self.reader = reader
        super().__init__(plane, {})

    def _helm(self, verb):
        self.reader.run(f"helm {verb}")


def pods_of(api, namespace):
    return api.get(f"/api/v1/namespaces/{namespace}/pods")["items"]


def start_pod(api, item, node=None):
    """Marks the Pod Ready, after binding it to `node` if one is given."""
    name = item["metadata"]["name"]
    path = f"/api/v1/namespaces/{item['metadata']['namespace']}/pods/{name}"
    if node:
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        api.request("POST", f"{path}/binding", binding)
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    api.patch(f"{path}/status", {"status": ready})


@pytest.fixture
def images(plane, registry, tmp_path, cleanup):
    """Sets up the cluster that the page describes, and gives each workload's image."""
    api = plane.api
    controllers = "--controllers=deployment-controller,replicaset-controller"
    flags = (f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0")
    manager = Process([tool("kube-controller-manager"), controllers, *flags], tmp_path / "kcm.log")
    cleanup.callback(manager.kill)
    for pool, level in {"old": "x86-64-v2", "new": "x86-64-v3"}.items():
        name = f"{pool}-1"
        api.create_all([machine(name, {POOL: pool}), cpu_features(name, level)])
    gcc = Compiler(tmp_path)
    libc = gcc.small_glibc()
    pushed = {}
    for name, (namespace, tag, linking, _) in WORKLOADS.items():
        image = Image([{"app": gcc.program(*linking), **libc}], {"Cmd": ["/app"]})
        pushed[name] = push(registry, tag, image)
        template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, pushed[name])["spec"]}
        plane.create_namespace(namespace)
        api.create(
            {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": {"name": name, "namespace": namespace},
                "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
            }
        )
    for name, (namespace, _, _, node) in WORKLOADS.items():
        path = f"/api/v1/namespaces/{namespace}/pods?labelSelector=app={name}"
        (item,) = manager.wait_until(f"{name}'s Pod", lambda: api.get(path)["items"])
        start_pod(api, item, node)
    return pushed


def test_from_audit_to_enforcing_on_one_namespace(plane, registry, images, tmp_path, cleanup):
    api = plane.api
    reader = Reader(plane, registry, tmp_path)
    release = ReadersRelease(plane, reader)
    replica = cleanup.enter_context(contextlib.closing(release.replica(tmp_path / "replica")))
    replica.start()
    release.route_webhook(replica)
    examiner = cleanup.enter_context(contextlib.closing(release.examiner(tmp_path / "examiner")))
    examiner.start()
    wait_for("the chart's Pods", lambda: len(pods_of(api, "nodefit")) == 3)
    for each in pods_of(api, "nodefit"):
        start_pod(api, each, "new-1")
    reader.run("kubectl -n nodefit rollout status")
    reader.run("nodefit doctor")

    for image in images.values():
        profile_of(plane, image)
    reader.run("kubectl get imageprofiles")
    reader.run("nodefit audit", status=1)

    def count(metric, **labels):
        return metric_sum(replica.metrics(), metric, **labels)

    release.upgrade()
    release.route_webhook(replica)
    replica.refresh_volumes()
    wait_for("the new config", lambda: count("nodefit_config_reloads_total", result="accepted"))
    wait_for("the profiles", lambda: count("nodefit_profiles") == 3)
    cleanup.callback(plane.start_scheduler(tmp_path, None).kill)
    trial = ("POST", "/api/v1/namespaces/shop/pods?dryRun=All", pod("p", images["search"]))
    trial[2]["metadata"]["namespace"] = "shop"
    wait_for("the webhook", lambda: is_gated(api.request(*trial)))
    reader.run("kubectl -n shop rollout restart")
    (new,) = wait_for(
        "the new Pod",
        lambda: [x for x in pods_of(api, "shop") if x["status"]["phase"] == "Pending"],
    )
    assert api.bound_node(new["metadata"]["name"], "shop") == "new-1"
    start_pod(api, new)
    reader.run("kubectl -n shop rollout status")
    reader.run("nodefit audit")
    assert reader.steps == []

    # That Pod's node was no matter of luck, and the other namespace is still only audited.
    on_old = {"nodeSelector": {POOL: "old"}}
    api.create(pod("forced", images["search"], namespace="shop", **on_old))
    api.create(pod("audited", images["solver"], namespace="lab", **on_old))
    api.pending_message("forced", "needs x86-64-v3", "shop")
    assert api.bound_node("audited", "lab") == "old-1"
    wait_for("the Event", lambda: api.events("BoundToUnfitNode", "lab"))
