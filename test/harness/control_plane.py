"""A real etcd, kube-apiserver and kube-scheduler. There is no kubelet: Nodes are only objects."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from harness.api import Api, ApiError
from harness.certs import Authority
from harness.command import ROOT
from harness.objects import NFD_NAMESPACE, NODE_FEATURE_CRD, NODE_FEATURES, Object, pod
from harness.process import Process, free_port, run, wait_for
from harness.tools import tool

ADMIN_TOKEN = "admin-token"


def write_kubeconfig(path: Path, cluster: Object, user: Object, namespace: str = "") -> Path:
    context = {"cluster": "test", "user": "test", "namespace": namespace}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": context}],
    }
    path.write_text(json.dumps(config))
    return path


def succeeds(call: Callable[[], Any]) -> bool:
    try:
        call()
    except ApiError:
        return False
    return True


class ControlPlane:
    """`kubernetes` is a minor such as "1.31". `flags` are added to kube-apiserver's."""

    def __init__(
        self, folder: Path, kubernetes: str | None = None, flags: Sequence[str] = ()
    ) -> None:
        self.folder = folder
        self.kubernetes = kubernetes
        apiserver = tool("kube-apiserver", kubernetes)
        self.authority = Authority(folder)
        self.cert, self.key = self.authority.issue("apiserver", alt="IP:127.0.0.1,DNS:kubernetes")
        self.port = free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self.etcd = Process(
            [
                *(tool("etcd"), "--data-dir", folder / "etcd", "--unsafe-no-fsync"),
                *("--listen-client-urls", self.etcd_url, "--advertise-client-urls", self.etcd_url),
                *("--listen-peer-urls", f"http://127.0.0.1:{free_port()}"),
            ],
            folder / "etcd.log",
        )
        run("openssl", "genrsa", "-out", folder / "sa.key", "2048")
        (folder / "tokens.csv").write_text(f"{ADMIN_TOKEN},admin,1,system:masters\n")
        self.apiserver = Process(
            [
                apiserver,
                f"--etcd-servers={self.etcd_url}",
                f"--secure-port={self.port}",
                f"--tls-cert-file={self.cert}",
                f"--tls-private-key-file={self.key}",
                f"--client-ca-file={self.authority.cert}",
                f"--token-auth-file={folder}/tokens.csv",
                f"--service-account-key-file={folder}/sa.key",
                f"--service-account-signing-key-file={folder}/sa.key",
                "--service-account-issuer=https://127.0.0.1",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=127.9.0.0/24",
                "--authorization-mode=RBAC",
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
                *flags,
            ],
            folder / "kube-apiserver.log",
        )
        self.api = Api(self.port, self.authority.cert, ADMIN_TOKEN)
        self.kubeconfig = self.kubeconfig_for("admin", {"token": ADMIN_TOKEN})
        self.wait_ready()
        wait_for("the default namespace", lambda: self._answers("/api/v1/namespaces/default"))
        self.create_namespace(NFD_NAMESPACE)

    def _answers(self, path: str) -> bool:
        return succeeds(lambda: self.api.get(path))

    def wait_ready(self) -> None:
        self.apiserver.wait_until("kube-apiserver", lambda: self._answers("/readyz"), 120)

    def kubeconfig_for(self, name: str, user: Object, server: str = "", **cluster: Any) -> Path:
        cluster = {
            "server": server or self.server,
            "certificate-authority": str(self.authority.cert),
            **cluster,
        }
        return write_kubeconfig(self.folder / f"{name}.kubeconfig", cluster, user)

    def create_namespace(self, name: str) -> None:
        if not self._answers(f"/api/v1/namespaces/{name}"):
            self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def install_nfd(self) -> None:
        self.api.create(NODE_FEATURE_CRD)
        wait_for("the NodeFeature CRD", lambda: self._answers(NODE_FEATURES))

    def install_crds(self) -> None:
        """Those of the chart, unless they are there."""
        for file in (ROOT / "manifests/chart/crds").iterdir():
            crd = yaml.safe_load(file.read_text())
            path = f"/apis/nodefit.io/v1alpha1/{crd['spec']['names']['plural']}"
            if not self._answers(path):
                self.api.create(crd)
                wait_for(path, lambda: self._answers(path))

    def clear(self) -> None:
        """Removes what a test created, so that the next can use the same servers."""
        for namespace in self.api.get("/api/v1/namespaces")["items"]:
            for resource in ("pods", "events", "secrets"):
                path = f"/api/v1/namespaces/{namespace['metadata']['name']}/{resource}"
                self.api.request("DELETE", path, {"gracePeriodSeconds": 0})
        self.api.request("DELETE", "/api/v1/nodes")
        if self._answers(NODE_FEATURES):
            self.api.request("DELETE", NODE_FEATURES)

    def add_priority_class(self, name: str, value: int) -> None:
        """Returns once admission, which reads from a cache, knows it."""
        kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
        self.api.create({**kind, "metadata": {"name": name}, "value": value})
        trial = pod("trial", "plain.test/app:1", priorityClassName=name)
        dry_run = "/api/v1/namespaces/default/pods?dryRun=All"
        wait_for(name, lambda: succeeds(lambda: self.api.request("POST", dry_run, trial)))

    def scheduler_command(self) -> list[object]:
        """kube-scheduler, made to finish an eviction before it tries the next Pod.

        With no kubelet, an evicted Pod is gone at once. A scheduler that evicts in the background,
        as it does by default from 1.33, can miss that and leave the evicting Pod pending, with or
        without nodefit: https://github.com/kubernetes/kubernetes/issues/141694
        """
        program = tool("kube-scheduler", self.kubernetes)
        if "SchedulerAsyncPreemption" not in run(program, "--help"):
            return [program]
        return [program, "--feature-gates=SchedulerAsyncPreemption=false"]

    def start_scheduler(
        self, folder: Path, url: str | None, extender: Object | None = None, **settings: Any
    ) -> Process:
        """Calls the extender at `url`, if any. `extender` and `settings` override the config."""
        entry = {
            "urlPrefix": url,
            "filterVerb": "filter",
            "prioritizeVerb": "prioritize",
            "preemptVerb": "preempt",
            "weight": 5,
            "nodeCacheCapable": True,
            **(extender or {}),
        }
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 2000, "burst": 2000},
            "extenders": [entry] if url else [],
            **settings,
        }
        (folder / "scheduler.json").write_text(json.dumps(config))
        return Process(
            [*self.scheduler_command(), f"--config={folder}/scheduler.json", "--secure-port=0"],
            folder / "kube-scheduler.log",
        )

    def close(self) -> None:
        self.apiserver.kill()
        self.etcd.kill()
