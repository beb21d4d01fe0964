"""Stands in for the kubelet, which cannot run here: a Pod's containers become processes.

Commands, arguments, volumes and probes are the Pod's own. Mount paths become folders, ports become
free loopback ports, and a kubeconfig takes the place of the in-cluster account's address and files.
"""

import base64
import http.client
import re
import ssl
import time
from pathlib import Path

import yaml

from harness import loopback
from harness.command import NODEFIT
from harness.control_plane import ControlPlane
from harness.objects import Object
from harness.process import Process, free_port

EXTENDER_PORT = 8888


def start_scheduler(
    plane: ControlPlane, folder: Path, config: Object, kubeconfig: Path, *args: str
) -> Process:
    """Runs kube-scheduler on `config`, which is written to config.yaml in `folder`."""
    connection = {**config.get("clientConnection", {}), "kubeconfig": str(kubeconfig)}
    (folder / "config.yaml").write_text(yaml.safe_dump({**config, "clientConnection": connection}))
    argv = [*plane.scheduler_command(), *args, "--bind-address=127.0.0.1"]
    return Process(argv, folder / "kube-scheduler.log")


class LocalPod:
    """`host_paths` gives the folder of each hostPath volume. Use it from the main thread."""

    def __init__(
        self,
        plane: ControlPlane,
        spec: Object,
        folder: Path,
        namespace: str,
        kubeconfig: Path,
        host_paths: dict[str, Path] | None = None,
    ) -> None:
        self.plane = plane
        self.spec = spec
        self.folder = folder
        self.namespace = namespace
        self.kubeconfig = kubeconfig
        self.containers = {
            each["name"]: each for each in spec.get("initContainers", []) + spec["containers"]
        }
        self.processes: dict[str, Process] = {}
        self._named_ports = {
            port["name"]: port["containerPort"]
            for each in self.containers.values()
            for port in each["ports"]
        }
        self._ports = {each: free_port() for each in (EXTENDER_PORT, *self._named_ports.values())}
        self._volumes = {
            each["name"]: (host_paths or {})[each["hostPath"]["path"]]
            if "hostPath" in each
            else folder / each["name"]
            for each in spec["volumes"]
        }
        self._failures = dict.fromkeys(self.containers, 0)
        self._next_action = dict.fromkeys(self.containers, 0.0)
        self.restarts = dict.fromkeys(self.containers, 0)
        self.refresh_volumes()

    def refresh_volumes(self) -> None:
        objects = f"/api/v1/namespaces/{self.namespace}"
        for volume in self.spec["volumes"]:
            files = {}
            if "configMap" in volume:
                files = self.plane.api.get(f"{objects}/configmaps/{volume['configMap']['name']}")
                files = files["data"]
            elif "secret" in volume:
                secret = self.plane.api.get(f"{objects}/secrets/{volume['secret']['secretName']}")
                files = {k: base64.b64decode(v).decode() for k, v in secret["data"].items()}
            folder = self._volumes[volume["name"]]
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (folder / ".draft").write_text(text)
                (folder / ".draft").replace(folder / name)

    def port(self, port: int | str) -> int:
        """The loopback port that stands for the Pod's port of this name or number."""
        return self._ports[self._named_ports.get(port, port)]

    def with_local_ports(self, text: str) -> str:
        numbers = "|".join(map(str, self._ports))
        text = re.sub(rf"(?<=[:=])({numbers})\b", lambda m: str(self.port(int(m[1]))), text)
        return text.replace("=:", "=127.0.0.1:")

    def start_container(self, name: str) -> Process:
        container = self.containers[name]
        program, *args = map(self.with_local_ports, container["command"] + container["args"])
        for mount in container["volumeMounts"]:
            folder = self._volumes[mount["name"]]
            args = [each.replace(f"={mount['mountPath']}", f"={folder}") for each in args]
        if program == "kube-scheduler":
            (file,) = (Path(each[9:]) for each in args if each.startswith("--config="))
            config = yaml.safe_load(self.with_local_ports(file.read_text()))
            process = start_scheduler(self.plane, file.parent, config, self.kubeconfig, *args)
        else:
            assert program == "nodefit"
            env = {"KUBECONFIG": str(self.kubeconfig)}
            process = Process([NODEFIT, *args], self.folder / f"{name}.log", env)
        self.processes[name] = process
        return process

    def start(self) -> None:
        """Starts the containers in order, each once the one before has passed its startup probe."""
        for name, container in self.containers.items():
            self.start_container(name)
            if "startupProbe" in container:
                self.wait_for_probe(name, "startupProbe")
        for name in self.containers:
            self.wait_for_probe(name, "readinessProbe")

    def get(self, port: int | str, path: str, scheme: str = "HTTP") -> tuple[int, str]:
        context = None
        if scheme == "HTTPS":
            # A kubelet does not verify the certificate of what it probes.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return loopback.send(self.port(port), "GET", path, tls=context)

    def metrics(self) -> str:
        return self.get("metrics", "/metrics")[1]

    def probe(self, name: str, kind: str) -> bool:
        container = self.containers[name]
        call = container[kind]["httpGet"]
        # A kubelet resolves a port's name only within the probe's own container.
        assert isinstance(call["port"], int) or any(
            each["name"] == call["port"] for each in container["ports"]
        )
        try:
            return self.get(call["port"], call["path"], call.get("scheme", "HTTP"))[0] < 400
        except (OSError, http.client.HTTPException):
            return False

    def wait_for_probe(self, name: str, kind: str) -> None:
        self.processes[name].wait_until(f"{name}'s {kind}", lambda: self.probe(name, kind))

    def supervise(self, name: str) -> None:
        """Does what is due for one container: a liveness probe, a stop or a restart.

        As under a kubelet, the first restart is immediate and later ones back off from 10 s.
        """
        if time.monotonic() < self._next_action[name]:
            return
        process = self.processes[name]
        probe = self.containers[name]["livenessProbe"]
        delay = probe["periodSeconds"]
        if process.child.poll() is not None:
            process.start()
        elif self.probe(name, "livenessProbe"):
            self._failures[name] = 0
        elif self._failures[name] + 1 < probe["failureThreshold"]:
            self._failures[name] += 1
        else:
            process.terminate()
            delay = 5 * 2 ** self.restarts[name] if self.restarts[name] else 0
            self.restarts[name] += 1
            self._failures[name] = 0
        self._next_action[name] = time.monotonic() + delay

    def close(self) -> None:
        """Stops the containers in reverse order, so that a leader releases its lease."""
        for process in reversed(self.processes.values()):
            process.terminate()
            print(process.log()[-3000:])
