"""The ports of the tests' own servers: test files that run side by side never share one."""

import socket
import subprocess
import sys

import pytest

from harness.command import ROOT
from harness.process import free_port


def only(port):
    return range(port, port + 1)


def test_a_port_is_given_once_even_if_nothing_listens_on_it():
    port = free_port()
    with pytest.raises(RuntimeError, match="found no free port"):
        free_port(only(port))

    script = f"from harness.process import free_port; free_port({only(port)})"
    other = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "test", capture_output=True, text=True
    )
    assert "found no free port" in other.stderr


def test_a_port_that_a_server_holds_is_not_given():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(RuntimeError, match="found no free port"):
            free_port(only(server.getsockname()[1]))
