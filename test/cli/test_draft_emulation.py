"""`nodefit draft --emulate`, with the real qemu-user and bubblewrap."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.command import NODEFIT, environment
from harness.drafts import IS_X86_64, draft, findings, levels
from harness.images import Compiler, Image, Link, push, real_glibc
from harness.objects import pod
from harness.process import wait_for
from harness.tools import ToolMissing

pytestmark = pytest.mark.skipif(not IS_X86_64, reason="The tests compile x86-64 programs.")

# The call is indirect and the program asks about its CPU, so only a run shows that it needs AVX2.
HIDDEN_AVX2 = """
void ask(void) { __asm__ volatile("cpuid" ::: "eax", "ebx", "ecx", "edx"); }
static void vector(void) { __asm__ volatile("vpaddd %ymm0, %ymm0, %ymm0"); }
void (*volatile chosen)(void) = vector;
int main(void) { chosen(); return 0; }
"""

# Exits with the number of the first way in which it is not confined.
LOOKS_AROUND = """
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  char byte;
  if (getuid() == 0) return 1;
  if (open("/written", O_CREAT | O_WRONLY, 0600) >= 0) return 2;
  if (access(OUTSIDE, F_OK) == 0 || access("/way-out", F_OK) == 0) return 3;
  if (getenv("SECRET")) return 4;
  if (read(open("/proc/cpuinfo", O_RDONLY), &byte, 1) != 0) return 5;
  char network[64] = "";
  readlink("/proc/self/ns/net", network, sizeof(network) - 1);
  if (!network[0] || __builtin_strcmp(network, OUR_NETWORK) == 0) return 6;
  return access("/data", R_OK) == 0 ? 0 : 7;
}
"""


@pytest.fixture
def sandbox():
    argv = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    if subprocess.run(argv).returncode != 0:
        raise ToolMissing("bubblewrap cannot make a sandbox here.", "the tests outside a container")


@pytest.fixture
def scratch():
    """pytest's own folders are closed to the user that the sandbox runs as."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def image(registry, tmp_path):
    def make(name, source, *flags, files={}):
        top = {"app": Compiler(tmp_path).build("app", source, *flags), **files}
        return push(registry, name, Image([real_glibc(), top], {"Cmd": ["/app"]}))

    return make


def test_emulation_finds_a_level_that_reading_misses(sandbox, image):
    name = image("hidden:1", HIDDEN_AVX2)
    assert levels(name) == (None, None)
    (evidence,) = findings(name, "--emulate")["evidence"]
    assert (evidence["strength"], evidence["needs"]) == ("hard", {"level": "x86-64-v3"})
    assert "IvyBridge, and exits with status 0 on Haswell" in evidence["reason"]


def test_a_program_for_an_atom_is_not_taken_to_need_avx(sandbox, image):
    source = HIDDEN_AVX2.replace("vpaddd %ymm0, %ymm0, %ymm0", "movbe (%rsp), %eax")
    assert levels(image("atom:1", source), "--emulate") == ("x86-64-v2", "x86-64-v2")


def test_emulation_is_a_hint_where_a_volume_covers_a_library(sandbox, image, tmp_path):
    files = {"opt/libleaf.so": Compiler(tmp_path).library("libleaf.so")}
    flags = ("-Wl,--no-as-needed,-rpath,/opt", "libleaf.so")
    item = pod("p", image("covered:1", HIDDEN_AVX2, *flags, files=files))
    assert levels("-f", "-", "--emulate", stdin=json.dumps(item)) == ("x86-64-v3", "x86-64-v3")
    item["spec"]["containers"][0]["volumeMounts"] = [{"mountPath": "/opt"}]
    assert levels("-f", "-", "--emulate", stdin=json.dumps(item)) == (None, "x86-64-v3")


def test_the_program_is_confined(sandbox, image, scratch, tmp_path):
    defines = (f'-DOUTSIDE="{scratch}"', f'-DOUR_NETWORK="{os.readlink("/proc/self/ns/net")}"')
    files = {"data": "text", "way-out": Link(str(scratch)), "proc": Link(str(scratch))}
    name = image("confined:1", LOOKS_AROUND, *defines, files=files)
    found = findings(name, "--emulate", env={"TMPDIR": str(scratch), "SECRET": "1"})
    assert "/app: under emulation it exits with status 0 on qemu64" in found["notes"]
    assert found["evidence"] == [] and list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    "body, note",
    [
        ('for (;;) __builtin_puts("more and more");', "runs until it is stopped on qemu64"),
        ("__builtin_trap();", "even on Haswell, which confirms no level"),
    ],
)
def test_a_program_that_never_ends_or_never_works_claims_nothing(sandbox, image, body, note):
    found = findings(image("odd:1", f"int main(void) {{ {body} }}"), "--emulate")
    assert found["evidence"] == [] and note in found["notes"][-1]


def test_ctrl_c_removes_the_scratch_folder(sandbox, image, scratch, cleanup):
    name = image("sleeps:1", "int pause(void); int main(void) { pause(); }")
    child = subprocess.Popen(
        [NODEFIT, "draft", "--plain-http", "--no-cache", "--emulate", name],
        env=environment({"TMPDIR": str(scratch)}),
        # A test run in the background would pass on its ignoring of the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    cleanup.callback(child.kill)

    def written():
        return any(Path(scratch, each, "root/app").exists() for each in os.listdir(scratch))

    wait_for("the image's files", written, 100)
    child.send_signal(signal.SIGINT)
    assert child.wait(60) == -signal.SIGINT
    assert list(scratch.iterdir()) == []


def test_without_qemu_or_a_sandbox_nothing_is_run(registry, scratch):
    name = f"{registry.host}/never-read:1"
    error = draft(name, "--emulate", env={"PATH": str(scratch)}, expect=2).stderr
    assert "--emulate needs qemu-x86_64, which is not in PATH" in error

    (scratch / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1")
    (scratch / "bwrap").chmod(0o755)
    path = f"{scratch}:{os.environ['PATH']}"
    error = draft(name, "--emulate", env={"PATH": path}, expect=2).stderr
    assert "bwrap: no user namespaces" in error and "cannot isolate qemu here" in error
