"""A registry on loopback for the demo. Its one image is built on CUDA 12.4, and has no spec."""

import contextlib
import hashlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONFIG = json.dumps(
    {"os": "linux", "architecture": "amd64", "config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=12.4"]}}
).encode()
DESCRIPTOR = {
    "mediaType": "application/vnd.oci.image.config.v1+json",
    "digest": "sha256:" + hashlib.sha256(CONFIG).hexdigest(),
    "size": len(CONFIG),
}
CONTENT = {
    "/v2/llm/manifests/3": json.dumps({"config": DESCRIPTOR, "layers": []}).encode(),
    f"/v2/llm/blobs/{DESCRIPTOR['digest']}": CONFIG,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200 if self.path in CONTENT else 404)
        self.end_headers()
        self.wfile.write(CONTENT.get(self.path, b""))

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the calls out of the demo's output."""


@contextlib.contextmanager
def registry() -> Iterator[str]:
    """Yields the host that serves the image llm:3."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
