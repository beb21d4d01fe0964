"""Packs a program or a library as an image. Nothing here runs the file."""

import re
import tarfile
from dataclasses import dataclass
from pathlib import Path

from harness.process import run
from harness.registry import Registry

SYSTEM_FOLDERS = [Path("/lib/x86_64-linux-gnu"), Path("/usr/lib/x86_64-linux-gnu")]
ENTRY_POINT = "/usr/bin/program"
LIBRARY_FOLDER = "/usr/lib"


@dataclass(frozen=True)
class Linking:
    """What readelf, which shares no code with nodefit, says of a file."""

    platform: str
    interpreter: str | None
    needed: list[str]
    soname: str | None


def linking(file: Path) -> Linking:
    text = run("env", "LC_ALL=C", "readelf", "--wide", "-hld", file)
    interpreter = re.search(r"program interpreter: (.*)\]", text)
    soname = re.search(r"\(SONAME\).*\[(.*)\]", text)
    return Linking(
        platform="linux/arm64" if re.search(r"Machine: +AArch64", text) else "linux/amd64",
        interpreter=interpreter[1] if interpreter else None,
        needed=re.findall(r"\(NEEDED\).*\[(.*)\]", text),
        soname=soname[1] if soname else None,
    )


def program_that_needs(soname: str, folder: Path) -> Path:
    """An empty program. It links to a stand-in, since the real library's needs may be absent."""
    stand_in, program = folder / "stand-in.so", folder / "program"
    run("gcc", "-shared", "-nostdlib", f"-Wl,-soname,{soname}", "-xc", "-", "-o", stand_in)
    # The C library is needed anyway, and its stand-in would hide it from the linker.
    libraries = [] if soname == "libc.so.6" else ["-Wl,--no-as-needed", stand_in]
    run("gcc", *libraries, "-xc", "-", "-o", program, stdin="int main(void) { return 0; }")
    return program


def with_libraries(program: Path, folders: list[Path]) -> dict[str, Path]:
    """An image's files, by their paths in it: `program`, and what `folders` have of its needs."""
    files = {ENTRY_POINT: program}
    unread = [program]
    while unread:
        found = linking(unread.pop())
        wanted = [f"{LIBRARY_FOLDER}/{name}" for name in found.needed]
        for path in [*wanted, *filter(None, [found.interpreter])]:
            copies = [each / Path(path).name for each in folders]
            copy = next(filter(Path.is_file, copies), None)
            if copy and path not in files:
                files[path] = copy
                unread.append(copy)
    return files


def push(registry: Registry, name: str, files: dict[str, Path]) -> str:
    """Returns the image's reference."""
    layer = registry.folder / "program.tar"
    with tarfile.open(layer, "w") as archive:
        for path, file in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode = file.stat().st_size, 0o755
            with file.open("rb") as content:
                archive.addfile(entry, content)
    image = f"{registry.host}/programs:{name}"
    platform = linking(files[ENTRY_POINT]).platform
    registry.crane("append", "--oci-empty-base", "-f", layer, "-t", image)
    registry.crane("mutate", "--set-platform", platform, "--entrypoint", ENTRY_POINT, image)
    return image
