"""Fixtures for all Python tests, and what a skip means."""

import contextlib
import os
import socket

import pytest

from harness.control_plane import ControlPlane
from harness.registry import Registry
from harness.serve import Serve
from harness.tools import ToolMissing

CTEST_SKIPPED = 77


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing tool skips the test, except under CI."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(ToolMissing) and os.environ.get("CI") != "true":
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, str(call.excinfo.value))


def pytest_sessionfinish(session):
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if session.exitstatus == 0 and "skipped" in stats:
        session.exitstatus = 1 if os.environ.get("CI") == "true" else CTEST_SKIPPED


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def refusing_host():
    """The address of a socket of ours that refuses connections, since it does not listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*held.getsockname())


@pytest.fixture
def serve(tmp_path, cleanup):
    """Starts `nodefit serve`; see harness.serve.Serve. It must exit cleanly after the test."""

    def stop(server):
        running = server.child.poll() is None
        status = server.terminate()
        print(server.log()[-6000:])
        assert status == 0 or (not running and status == -9)

    def start(*flags, ready=True, **config):
        server = Serve(tmp_path, *flags, **config)
        cleanup.callback(stop, server)
        return server.wait_ready() if ready else server

    return start


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with contextlib.closing(Registry(tmp_path_factory.mktemp("registry"))) as server:
        yield server


@pytest.fixture(scope="module")
def shared_plane(tmp_path_factory):
    with contextlib.closing(ControlPlane(tmp_path_factory.mktemp("plane"))) as servers:
        servers.install_nfd()
        yield servers


@pytest.fixture
def plane(shared_plane):
    """A real control plane with NFD's CRD, and no Nodes or Pods."""
    shared_plane.clear()
    return shared_plane


@pytest.fixture
def scheduler(plane, tmp_path, cleanup):
    """Starts a real kube-scheduler that calls `url`; see ControlPlane.start_scheduler."""

    def start(url, **settings):
        process = plane.start_scheduler(tmp_path, url, **settings)
        cleanup.callback(process.kill)
        return process

    return start
