"""The SSE2, NEON and plain versions of the JSON scans all agree with simple loops."""

import shutil

import pytest

from harness.command import ROOT
from harness.process import run
from harness.tools import ToolMissing


@pytest.mark.parametrize(
    "machine, flags, version",
    [
        ("x86_64", [], "vector"),
        ("aarch64", [], "vector"),
        ("aarch64", ["-march=armv8-a+nosimd"], "plain"),
    ],
    ids=["sse2", "neon", "plain"],
)
def test_scans_agree_with_simple_loops(tmp_path, machine, flags, version):
    compiler, emulator = f"{machine}-linux-gnu-g++", f"qemu-{machine}"
    if not (shutil.which(compiler) and shutil.which(emulator)):
        raise ToolMissing(
            "A cross compiler or qemu-user is not installed.",
            "third_party/install-packages.sh test",
        )
    options = ["-std=c++20", "-O2", "-static", "-Wall", "-Wextra", "-Werror", *flags]
    sources = ["test/cross/scan_main.cc", "matcher/doc/json_scan.cc"]
    # Abseil's headers are the same for every processor.
    includes = ["-I.", "-idirafter", "/usr/include"]
    run(compiler, *options, *includes, *sources, "-o", tmp_path / "scan", cwd=ROOT)
    assert run(emulator, tmp_path / "scan") == f"{version}\n"
