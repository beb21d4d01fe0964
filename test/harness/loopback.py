"""HTTP on loopback: single calls, and the base of the tests' own servers."""

import contextlib
import ssl
import threading
from collections.abc import Callable
from http.client import HTTPConnection, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


def send(
    port: int, method: str, path: str, body: bytes | None = None, tls: ssl.SSLContext | None = None
) -> tuple[int, str]:
    """The status and text of one call, on a connection of its own."""
    connection = (
        HTTPSConnection("127.0.0.1", port, timeout=30, context=tls)
        if tls
        else HTTPConnection("127.0.0.1", port, timeout=30)
    )
    with contextlib.closing(connection):
        connection.request(method, path, body)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


class Call(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "LoopbackServer"

    def dispatch(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.answer(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = dispatch

    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class LoopbackServer(ThreadingHTTPServer):
    """Calls `answer` for each request, on a thread of its own. `tls` is a certificate and key."""

    request_queue_size = 128

    def __init__(self, answer: Callable[[Call], None], tls: tuple[Path, Path] | None) -> None:
        super().__init__(("127.0.0.1", 0), Call)
        self.answer = answer
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.closing = threading.Event()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients that are killed in mid-call are part of the tests."""

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
