"""An HTTP proxy that leads every CONNECT to one loopback port, whatever host is asked for."""

import select
import socket
from pathlib import Path

from harness.loopback import Call, LoopbackServer


class Tunnel(LoopbackServer):
    def __init__(self, port: int, tls: tuple[Path, Path] | None = None) -> None:
        super().__init__(self._connect, tls)
        self.target_port = port
        self.asked_for: set[str] = set()

    def _connect(self, call: Call) -> None:
        self.asked_for.add(call.path)
        call.close_connection = True
        with socket.create_connection(("127.0.0.1", self.target_port)) as upstream:
            call.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {call.connection: upstream, upstream: call.connection}
            while not self.closing.is_set():
                for end in select.select(list(other), [], [], 0.2)[0]:
                    data = end.recv(65536)
                    if not data:
                        return
                    other[end].sendall(data)
