"""Child processes, ports and waiting."""

import ctypes
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from harness.command import environment

T = TypeVar("T")
PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
_port_claims: list[socket.socket] = []


def free_port(among: range = range(15000, 32000)) -> int:
    """A port that no test, in this process or another, is given again until this process ends.

    So it stays free before its server starts, and while that restarts. The default range is
    below the one from which the kernel picks ports for outgoing connections.
    """
    for port in random.SystemRandom().sample(among, min(len(among), 1000)):
        claim = socket.socket(socket.AF_UNIX)
        try:
            # A name that starts with a zero byte has no file, and one socket at most can hold it.
            claim.bind(f"\0nodefit-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        return port
    raise RuntimeError("found no free port")


def wait_for(what: str, probe: Callable[[], T | None], timeout: float = 30) -> T:
    """Returns the first true result of `probe`. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := probe():
                return result
        except OSError:
            pass
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(0.05)


def run(*argv: object, cwd: Path | None = None, stdin: str = "") -> str:
    """Runs a program that must succeed, and returns its output."""
    result = subprocess.run(
        [str(each) for each in argv],
        input=stdin,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(),
        timeout=300,
    )
    assert result.returncode == 0, f"{argv}: {result.stdout}{result.stderr}"
    return result.stdout


class Process:
    """A server that logs to a file and can be stopped and started again."""

    def __init__(
        self, argv: Sequence[object], log: Path, env: dict[str, str] | None = None
    ) -> None:
        self.argv = [str(each) for each in argv]
        self.log_file = log
        self.env = environment(env)
        self.start()

    def start(self) -> None:
        """Call from the main thread: the child dies with the thread that started it."""
        with self.log_file.open("ab") as log:
            self.child = subprocess.Popen(
                self.argv,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.env,
                preexec_fn=lambda: _prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
            )

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def wait_until(self, what: str, probe: Callable[[], T | None], timeout: float = 60) -> T:
        """As wait_for(), failing with the log if the process ends."""

        def while_alive() -> T | None:
            assert self.child.poll() is None, f"{self.argv[0]} ended:\n{self.log()[-3000:]}"
            return probe()

        return wait_for(what, while_alive, timeout)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def terminate(self) -> int:
        self.child.terminate()
        return self.child.wait(timeout=30)
