"""The last lines of `make test`, from real CTest and pytest runs of a small suite."""

import shutil
import subprocess
import sys

import pytest

from harness.command import ROOT

NEEDS_TOOLS = """
import pytest
from harness.tools import tool

@pytest.fixture(scope="module")
def server():
    return tool("kube-apiserver", "1.34")

@pytest.mark.parametrize("case", range(3))
def test_with_a_server(server, case):
    pass

def test_with_a_client():
    tool("helm")

def test_with_nothing(capsys):
    with capsys.disabled():
        print("More than CTest keeps. " * 5000)
"""
NO_MICROMAMBA = [
    "    4  Kubernetes, Helm, oras and crane are fetched with micromamba, which is not installed.",
    "       To get what is missing, run: bash <(curl -L https://micro.mamba.pm/install.sh)",
]


class Suite:
    """A build folder on a machine that has no micromamba and no fetched tools."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        for name in ("bash", "ctest", "flock", "mkdir", "rm", "touch"):
            (folder / "bin" / name).symlink_to(shutil.which(name))

    def add(self, name, argv, properties):
        command = " ".join(f"[=[{each}]=]" for each in argv)
        with (self.folder / "CTestTestfile.cmake").open("a") as file:
            print(f"add_test({name} {command})", file=file)
            print(f"set_tests_properties({name} PROPERTIES {properties})", file=file)

    def add_python(self, text):
        file = self.folder / "test_sample.py"
        file.write_text(text)
        argv = [sys.executable, "-m", "pytest", "-c", ROOT / "test/pytest.ini", "-p", "conftest"]
        self.add("sample", [*argv, file], "SKIP_RETURN_CODE 77")

    def install_micromamba(self, script):
        """Puts a stand-in where micromamba's installer would, which is not on PATH."""
        program = self.folder / ".local/bin/micromamba"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    def run(self, **env):
        """Whether the suite passed, and the last paragraph of its output."""
        env.update(HOME=self.folder, PATH=self.folder / "bin", PYTHONPATH=ROOT / "test")
        argv = [sys.executable, ROOT / "test/suite.py", self.folder]
        result = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=300)
        print(result.stdout[-3000:], result.stderr)
        return result.returncode == 0, result.stdout.split("\n\n")[-1].splitlines()


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


def test_without_micromamba_it_counts_tests_and_gives_the_command(suite):
    suite.add_python(NEEDS_TOOLS)
    assert suite.run() == (True, ["4 tests were SKIPPED and did not run:", *NO_MICROMAMBA])


def test_a_failure_keeps_its_status_and_hides_no_skip(suite):
    suite.add_python(NEEDS_TOOLS + "def test_wrong():\n    assert False\n")
    assert suite.run() == (False, ["4 tests were SKIPPED and did not run:", *NO_MICROMAMBA])


def test_under_ci_a_missing_tool_fails(suite):
    suite.add_python(NEEDS_TOOLS)
    assert suite.run(CI="true") == (False, ["No test was skipped."])


def test_nothing_is_skipped_once_micromamba_is_installed(suite):
    suite.add_python(NEEDS_TOOLS)
    suite.install_micromamba('until [ "$1" = --prefix ]; do shift; done; mkdir "$2"')
    assert suite.run() == (True, ["No test was skipped."])


def test_a_failed_fetch_is_not_blamed_on_a_missing_micromamba(suite):
    suite.add_python(NEEDS_TOOLS)
    suite.install_micromamba("echo solving >&2; echo no network >&2; exit 3")
    assert suite.run()[1] == [
        "4 tests were SKIPPED and did not run:",
        "    1  Fetching clients failed (no network).",
        "       To get what is missing, run: third_party/install-test-tools.sh clients",
        "    3  Fetching kubernetes-1.34 failed (no network).",
        "       To get what is missing, run: third_party/install-test-tools.sh kubernetes-1.34",
    ]


@pytest.mark.parametrize("said, shown", [("no GPU\n", "no GPU"), ("", "no reason was given")])
def test_a_skipped_unit_test_is_named(suite, said, shown):
    output = f"a_test.cc:7: Skipped\n{said}[  SKIPPED ] A.B (0 ms)"
    suite.add("A.B", ["/bin/echo", output], "SKIP_REGULAR_EXPRESSION SKIPPED")
    assert suite.run() == (True, ["1 test was SKIPPED and did not run:", f"    1  A.B: {shown}"])


def test_a_program_that_was_not_built_is_a_failure_and_no_skip(suite):
    suite.add("A.B", [suite.folder / "absent"], "LABELS unit")
    assert suite.run() == (False, ["No test was skipped."])
