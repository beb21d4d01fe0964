"""A real docker-registry, filled with crane and oras."""

import json
import socket
import tarfile
import uuid
from pathlib import Path

from harness.certs import Authority
from harness.objects import Object
from harness.process import Process, free_port, run
from harness.tools import tool

ARTIFACT_TYPE = "application/vnd.nfd.image-compatibility.v1alpha1"


class Registry:
    """With `users` (name to password) it speaks TLS and asks for Basic authentication."""

    def __init__(self, folder: Path, users: dict[str, str] | None = None) -> None:
        self.folder = folder
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        # Its entry for nodefit's `registries`.
        self.settings: Object = {"host": self.host, "plainHTTP": True}
        self._oras = ["--plain-http"]
        self._env = ["env", f"DOCKER_CONFIG={folder}"]
        config: Object = {
            "version": 0.1,
            "log": {"level": "warn"},
            "storage": {
                "filesystem": {"rootdirectory": str(folder / "data")},
                "delete": {"enabled": True},
            },
            "http": {"addr": self.host},
        }
        if users:
            self._secure(config, users)
        (folder / "registry.json").write_text(json.dumps(config))
        with tarfile.open(folder / "layer.tar", "w") as layer:
            layer.add(folder / "registry.json", "file")
        self.process = Process(
            [tool("docker-registry"), "serve", folder / "registry.json"], folder / "registry.log"
        )
        self.wait_ready()

    def _secure(self, config: Object, users: dict[str, str]) -> None:
        authority = Authority(self.folder, "registry-ca")
        cert, key = authority.issue("registry")
        passwords = self.folder / "htpasswd"
        passwords.write_text("".join(run("htpasswd", "-nbB", *each) for each in users.items()))
        config["http"]["tls"] = {"certificate": str(cert), "key": str(key)}
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(passwords)}}
        user, password = next(iter(users.items()))
        login = {"auths": {self.host: {"username": user, "password": password}}}
        (self.folder / "config.json").write_text(json.dumps(login))
        self.settings = {"host": self.host, "caFile": str(authority.cert)}
        self._oras = ["--ca-file", str(authority.cert), "-u", user, "-p", password]
        self._env.append(f"SSL_CERT_FILE={authority.cert}")

    def wait_ready(self) -> None:
        def listening() -> bool:
            socket.create_connection(("127.0.0.1", self.port)).close()
            return True

        self.process.wait_until("the registry", listening)

    def crane(self, *args: object) -> str:
        return run(*self._env, tool("crane"), *args).strip()

    def push(self, name: str, spec: str | None = None, platform: str = "linux/amd64") -> str:
        """Pushes an image that equals no other, attaches `spec`, and returns its reference."""
        image = f"{self.host}/{name}"
        self.crane("append", "--oci-empty-base", "-f", self.folder / "layer.tar", "-t", image)
        self.crane("mutate", "--set-platform", platform, "--label", f"id={uuid.uuid4()}", image)
        if spec is not None:
            self.attach(image, spec)
        return image

    def push_index(self, name: str, *platforms: str) -> str:
        image = f"{self.host}/{name}"
        children = [self.push(f"{name}-{i}", platform=each) for i, each in enumerate(platforms)]
        self.crane("index", "append", *(f"--manifest={each}" for each in children), "-t", image)
        return image

    def attach(self, image: str, spec: str, platform: str | None = None) -> None:
        (self.folder / "spec.yaml").write_text(spec)
        run(
            *(tool("oras"), "attach", *self._oras, "--artifact-type", ARTIFACT_TYPE),
            *(["--platform", platform] if platform else []),
            *(image, "spec.yaml"),
            cwd=self.folder,
        )

    def close(self) -> None:
        self.process.kill()
