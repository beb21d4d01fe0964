"""A cluster of one node, with a real kubelet and containerd.

It uses fixed addresses and system folders, so it starts only in the namespaces of test/node/run.sh.
"""

import json
import os
import platform
import subprocess
from pathlib import Path

from harness.api import Api
from harness.certs import Authority
from harness.command import ROOT
from harness.control_plane import ADMIN_TOKEN, succeeds, write_kubeconfig
from harness.objects import NFD_NAMESPACE, NODE_FEATURE_CRD, Object, node_feature
from harness.process import Process, run, wait_for

INSIDE = "NODEFIT_IN_NODE" in os.environ
NAME = "node1"
ADDRESS = "192.0.2.1"
REGISTRY = "127.0.0.1:5000"
# The same registry, under a name by which Pods can reach it too.
OPEN_REGISTRY = f"{ADDRESS}:5000"
INPUT = Path("/input")
LOGS = Path("/logs")
# kubectl and helm look here by default.
KUBECONFIG = Path("/root/.kube/config")

CONTROLLERS = (
    "deployment,replicaset,job,serviceaccount,root-ca-cert-publisher,endpoint,endpointslice,"
    "nodelifecycle,garbagecollector,disruption"
)
# No cgroup controller is enabled, so resource limits, OOM kills and eviction cannot be tested.
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{REGISTRY}/pause:1"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."{OPEN_REGISTRY}"]
endpoint = ["http://{REGISTRY}"]
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    # Without a cgroup for each Pod, the code that resizes Pods can crash the kubelet.
    "featureGates": {"InPlacePodVerticalScaling": False},
    # The kubelet then fails, where it would otherwise change a setting of the kernel.
    "protectKernelDefaults": True,
    "makeIPTablesUtilChains": False,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "resolvConf": "",
    "evictionHard": {"nodefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}


def shell(script: str) -> str:
    """Runs commands as a user would in a clone, against this cluster."""
    return run("env", f"KUBECONFIG={KUBECONFIG}", "bash", "-euc", script, cwd=ROOT)


class RealNode:
    """Its servers end with the namespaces. `image` is nodefit's, with its digest."""

    def __init__(self, folder: Path) -> None:
        assert INSIDE
        self.folder = folder
        self._start_api_server()
        (folder / "containerd.toml").write_text(CONTAINERD)
        self._start("containerd", "-c", folder / "containerd.toml")
        self._push_images()
        self.apiserver.wait_until("the API server", lambda: self.exists("/readyz"), 180)

        common = (f"--kubeconfig={KUBECONFIG}", "--leader-elect=false", "--secure-port=0")
        self._start("kube-scheduler", *common)
        self._start(
            *("kube-controller-manager", *common, f"--controllers={CONTROLLERS}"),
            f"--root-ca-file={self.authority.cert}",
            f"--service-account-private-key-file={folder}/sa.key",
        )
        (folder / "kubelet.json").write_text(json.dumps(KUBELET))
        self.kubelet = self._start(
            "kubelet", f"--config={folder}/kubelet.json", common[0], f"--node-ip={ADDRESS}"
        )
        self.kubelet.wait_until("the node", lambda: self.exists(f"/api/v1/nodes/{NAME}"), 120)
        shell(f"kubectl wait --for=condition=Ready node/{NAME} --timeout=120s")

        shell(f"kubectl create namespace {NFD_NAMESPACE}")
        self.api.create(NODE_FEATURE_CRD)
        wait_for("the CRD", lambda: succeeds(lambda: self.api.create(node_feature(NAME))))

    def _start(self, program: str, *args: object) -> Process:
        return Process([program, *args], LOGS / f"{program}.log")

    def _start_api_server(self) -> None:
        folder, etcd = self.folder, "http://127.0.0.1:2379"
        self._start(
            *("etcd", "--data-dir", folder / "etcd", "--unsafe-no-fsync"),
            *("--listen-client-urls", etcd, "--advertise-client-urls", etcd),
            *("--listen-peer-urls", "http://127.0.0.1:2380"),
        )
        self.authority = Authority(folder)
        cert, key = self.authority.issue("api", alt=f"IP:127.0.0.1,IP:198.51.100.1,IP:{ADDRESS}")
        run("openssl", "genrsa", "-out", folder / "sa.key", "2048")
        (folder / "tokens.csv").write_text(f"{ADMIN_TOKEN},admin,1,system:masters\n")
        self.apiserver = self._start(
            *("kube-apiserver", f"--etcd-servers={etcd}", "--secure-port=443"),
            *(f"--tls-cert-file={cert}", f"--tls-private-key-file={key}"),
            *(f"--advertise-address={ADDRESS}", "--service-cluster-ip-range=198.51.100.0/24"),
            *(f"--token-auth-file={folder}/tokens.csv", "--authorization-mode=RBAC"),
            f"--service-account-key-file={folder}/sa.key",
            f"--service-account-signing-key-file={folder}/sa.key",
            "--service-account-issuer=https://127.0.0.1",
            "--kubelet-preferred-address-types=InternalIP",
            # This sends webhook calls straight to Pods, since no Service has a working address.
            "--enable-aggregator-routing",
        )
        self.api = Api(443, self.authority.cert, ADMIN_TOKEN)
        KUBECONFIG.parent.mkdir()
        cluster = {"server": "https://127.0.0.1", "certificate-authority": str(self.authority.cert)}
        write_kubeconfig(KUBECONFIG, cluster, {"token": ADMIN_TOKEN}).chmod(0o600)

    def _push_images(self) -> None:
        registry = self._start("crane", "registry", "serve", "--address", ":5000")
        catalog = ["crane", "catalog", REGISTRY]
        registry.wait_until(
            "the registry", lambda: subprocess.run(catalog, capture_output=True).returncode == 0
        )
        arch = run("dpkg", "--print-architecture").strip()

        def push(name: str, folder: Path, *files: object, arch: str = arch) -> None:
            layer, image = self.folder / "layer.tar.gz", f"{REGISTRY}/{name}"
            run("tar", "-I", "gzip -1", "--dereference", "-C", folder, "-cf", layer, *files)
            run("crane", "append", "--oci-empty-base", "-f", layer, "-t", image)
            settings = ("-u", "65532:65532", "-e", "PATH=/usr/local/bin")
            start = ("--set-platform", f"linux/{arch}", "--entrypoint", f"/{files[0]}")
            run("crane", "mutate", *settings, *start, image)

        for name in ("pause", "fits", "unfit"):
            push(f"{name}:1", INPUT, "pause")
        if arch == "amd64":
            for name in ("solver", "opaque"):
                push(f"{name}:1", INPUT, name)
            # Both platforms of this index hold the program for arm64.
            for claimed in ("amd64", "arm64"):
                push(f"foreign:{claimed}", INPUT, "foreign", arch=claimed)
            both = [f"--manifest={REGISTRY}/foreign:{each}" for each in ("amd64", "arm64")]
            run("crane", "index", "append", *both, "-t", f"{REGISTRY}/foreign:1")
        # conda-forge's kube-scheduler names the system's loader, although it loads no library.
        loader = run("sh", "-c", "ls -d lib*/ld-linux*.so.?", cwd=Path("/")).split()
        version = run("kube-scheduler", "--version").split()[1].split("-")[0].split("+")[0]
        push(f"kube-scheduler:{version}", Path("/"), "usr/local/bin/kube-scheduler", *loader)
        layer = f"{arch}={INPUT}/nodefit.tar"
        script = ROOT / "manifests/image/push.sh"
        self.image = run(script, f"{REGISTRY}/nodefit:0.1.0", layer).strip()

    def exists(self, path: str) -> bool:
        return succeeds(lambda: self.api.get(path))

    def labels(self) -> Object:
        return dict(self.api.get(f"/api/v1/nodes/{NAME}")["metadata"]["labels"])

    def load_modules(self, *modules: str) -> None:
        """Publishes these, as NFD would. nodefit trusts only features of the running kernel."""
        self.api.replace(node_feature(NAME, *modules, kernel=platform.release()))

    def process_of(self, pod: str, program: str) -> int | None:
        """The ID of a Pod's process. /proc lists only the processes of this node."""
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                variables = (folder / "environ").read_bytes().split(b"\0")
                name = (folder / "comm").read_text().strip()
            except OSError:
                continue
            if name == program and f"HOSTNAME={pod}".encode() in variables:
                return int(folder.name)
        return None
