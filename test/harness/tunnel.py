"""Proxies that lead every connection to one loopback port, whatever host is asked for."""

import select
import socket
import socketserver
import threading
from pathlib import Path

from harness.loopback import Call, LoopbackServer


def relay(client: socket.socket, upstream: socket.socket, closing: threading.Event) -> None:
    """Copies both ways until either end closes, or `closing` is set."""
    other = {client: upstream, upstream: client}
    while not closing.is_set():
        for end in select.select(list(other), [], [], 0.2)[0]:
            data = end.recv(65536)
            if not data:
                return
            other[end].sendall(data)


class Tunnel(LoopbackServer):
    """An HTTP proxy, for CONNECT alone."""

    def __init__(self, port: int, tls: tuple[Path, Path] | None = None) -> None:
        super().__init__(self._connect, tls)
        self.target_port = port
        self.asked_for: set[str] = set()

    def _connect(self, call: Call) -> None:
        self.asked_for.add(call.path)
        call.close_connection = True
        with socket.create_connection(("127.0.0.1", self.target_port)) as upstream:
            call.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            relay(call.connection, upstream, self.closing)


class SocksTunnel(socketserver.ThreadingTCPServer):
    """A SOCKS5 proxy without a login. `asked_for` holds each target as the client gave it."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _SocksCall)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        self.target_port = port
        self.asked_for: set[str] = set()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _SocksCall(socketserver.BaseRequestHandler):
    server: SocksTunnel

    def _read(self, size: int) -> bytes:
        return bytes(self.request.recv(size, socket.MSG_WAITALL))

    def _read_host(self, address_type: int) -> str:
        if address_type == 1:
            return socket.inet_ntop(socket.AF_INET, self._read(4))
        if address_type == 4:
            return socket.inet_ntop(socket.AF_INET6, self._read(16))
        return self._read(self._read(1)[0]).decode()

    def handle(self) -> None:
        _version, method_count = self._read(2)
        self._read(method_count)
        self.request.sendall(b"\x05\x00")
        _version, _command, _reserved, address_type = self._read(4)
        host = self._read_host(address_type)
        self.server.asked_for.add(f"{host}:{int.from_bytes(self._read(2), 'big')}")
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream:
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            relay(self.request, upstream, self.server.closing)
