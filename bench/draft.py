"""Measures `nodefit draft` on a large image, against `crane export` of the same one."""

import contextlib
import io
import itertools
import json
import os
import sys
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness.command import NODEFIT
from harness.images import Compiler, Image, push, real_glibc
from harness.process import run
from harness.registry import Registry
from harness.tools import tool
from results import Results, Target, median_ratio

# The image's size when unpacked. A smaller one gives a quick trial.
MEGABYTES = int(os.environ.get("DRAFT_MEGABYTES", 2000))
# The entry point is as large a share of it as MongoDB's 209 MB are of 2 GB.
PROGRAM_BYTES_PER_MEGABYTE = 104_500
FILLER_LAYERS = 4
PAIRS = 3

# A process inherits its parent's peak memory as its own, so a small parent is put in between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def large_program(folder: Path, size: int) -> bytes:
    """Half of it is compiled functions, which must all be decoded, and half is data."""
    gcc = Compiler(folder)
    source = "".join(
        f"__attribute__((used)) static double f{i}(long (*g)(long), long n, double x) {{"
        + "".join(f"if (n >> (n & {k + 7}) > {i}) n += g(n * {k + 3});" for k in range(8))
        + "return x * n; }\n"
        for i in range(500)
    )
    gcc.build("part.o", source, "-c", "-march=x86-64-v3")
    code_bytes = int(run("size", folder / "part.o").splitlines()[1].split()[0])
    main = f"const char data[{size // 2}] = {{1}}; int main(void) {{ return 0; }}"
    copies = ["part.o"] * (size // 2 // code_bytes)
    return gcc.build("app", main, "-s", "-Wl,-z,x86-64-v3", *copies)


def system_files() -> Iterator[bytes]:
    """This machine's libraries and headers in turn, without end: large files among small ones."""
    libraries = Path(run("gcc", "-print-file-name=libc.so.6").strip()).resolve().parent
    large, small = (
        [each for each in sorted(paths) if each.is_file() and not each.is_symlink()]
        for paths in (libraries.glob("*.so*"), Path("/usr/include").rglob("*.h"))
    )
    headers = itertools.cycle(small)
    for library in itertools.cycle(large):
        yield library.read_bytes()
        yield from (each.read_bytes() for each in itertools.islice(headers, 30))


def filler_layer(path: Path, files: Iterator[bytes], size: int) -> Path:
    with tarfile.open(path, "w:gz", compresslevel=1) as tar:
        for number in itertools.count():
            content = next(files)[:size]
            entry = tarfile.TarInfo(f"opt/{path.name}/{number // 100}/file-{number}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
            size -= len(content)
            if size == 0:
                break
    return path


def large_image(folder: Path, megabytes: int) -> Image:
    files, program_bytes = system_files(), megabytes * PROGRAM_BYTES_PER_MEGABYTE
    size = (megabytes * 1_000_000 - program_bytes) // FILLER_LAYERS
    fillers = [filler_layer(folder / f"filler-{i}", files, size) for i in range(FILLER_LAYERS)]
    top = {"app": large_program(folder, program_bytes)}
    return Image([real_glibc(), *fillers, top], {"Cmd": ["/app"]})


def seconds_and_megabytes(*argv: object) -> tuple[float, float]:
    start = time.perf_counter()
    peak = int(run(sys.executable, "-c", PEAK_MEMORY, *argv)) * 1024 / 1e6
    return time.perf_counter() - start, peak


def measure(folder: Path, results: Results) -> None:
    with contextlib.closing(Registry(folder)) as registry:
        name = push(registry, "large:1", large_image(folder, MEGABYTES))

        draft = (NODEFIT, "draft", "--plain-http", "--no-cache", name)
        (found,) = json.loads(run(*draft, "-o", "json"))["images"][0]["platforms"]
        assert {each["strength"] for each in found["evidence"]} == {"hard", "hint"}, found
        ours, cranes = [], []
        for _ in range(PAIRS):
            ours.append(seconds_and_megabytes(*draft))
            cranes.append(seconds_and_megabytes(tool("crane"), "export", name, "-"))
    pairs = [(own * 1e6, crane * 1e6) for (own, _), (crane, _) in zip(ours, cranes)]
    subject = f"Drafting a {MEGABYTES / 1000:g} GB image"
    results.targets += [
        median_ratio(f"{subject}, against `crane export`", pairs, 2),
        Target(
            f"{subject}: peak memory",
            f"an entry point of {MEGABYTES * PROGRAM_BYTES_PER_MEGABYTE / 1e6:.0f} MB",
            max(megabytes for _, megabytes in ours),
            300,
            unit=" MB",
        ),
    ]
