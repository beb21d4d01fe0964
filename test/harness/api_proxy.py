"""Stands between nodefit and a real kube-apiserver.

No API server that can be installed stores status.declaredFeatures, so this restores the field
from an annotation. It also injects the faults that a real server cannot be told to have.
"""

import http.client
import json
from collections.abc import Callable

from harness.control_plane import ADMIN_TOKEN, ControlPlane
from harness.loopback import Call, LoopbackServer
from harness.objects import DECLARED_ANNOTATION, Object


def restore_declared_features(data: bytes) -> bytes:
    """`data` is a Node, a NodeList or a watch event."""
    parsed: Object = json.loads(data)
    for node in parsed.get("items") or [parsed.get("object", parsed)]:
        names = node.get("metadata", {}).get("annotations", {}).get(DECLARED_ANNOTATION)
        if names and "status" in node:
            node["status"]["declaredFeatures"] = sorted(names.split(","))
    return json.dumps(parsed).encode() + b"\n"


class ApiProxy(LoopbackServer):
    def __init__(self, plane: ControlPlane) -> None:
        super().__init__(self._forward, (plane.cert, plane.key))
        self.plane = plane
        self.kubeconfig = plane.kubeconfig_for(
            f"proxy-{self.server_port}", {"token": ADMIN_TOKEN}, self.url
        )
        self.paths: list[str] = []
        # Sees each call first, and returns True if it has answered it.
        self.intercept: Callable[[Call], bool] = lambda call: False
        self._generation = 0

    def freeze_watches(self) -> None:
        """The open watches stay open and go silent for good, as half-open connections do."""
        self._generation += 1

    def _forward(self, call: Call) -> None:
        self.paths.append(call.path)
        if self.intercept(call):
            return
        upstream = http.client.HTTPSConnection(
            "127.0.0.1", self.plane.port, context=self.plane.api.context, timeout=120
        )
        try:
            upstream.request(call.command, call.path, call.body or None, dict(call.headers))
            reply = upstream.getresponse()
            nodes = reply.status < 300 and call.path.startswith("/api/v1/nodes")

            def rewrite(data: bytes) -> bytes:
                return restore_declared_features(data) if nodes else data

            if "watch=" in call.path and reply.status == 200:
                self._stream(call, reply, rewrite)
            else:
                headers = {"Content-Type": reply.getheader("Content-Type", "")}
                call.reply(reply.status, rewrite(reply.read()), headers)
        finally:
            upstream.close()

    def _stream(
        self, call: Call, reply: http.client.HTTPResponse, rewrite: Callable[[bytes], bytes]
    ) -> None:
        generation = self._generation
        call.send_response(200)
        call.send_header("Connection", "close")
        call.end_headers()
        for line in reply:
            if generation != self._generation:
                break
            call.wfile.write(rewrite(line))
        if generation != self._generation:
            self.closing.wait(120)
