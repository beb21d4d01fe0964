"""Images with real layers, and programs compiled to go in them."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.objects import Object, node_feature
from harness.process import run
from harness.registry import Registry
from harness.scripted_registry import INDEX, MANIFEST, ScriptedRegistry

CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar"
LOADER = "/lib64/ld-linux-x86-64.so.2"

FLAGS = {"x86-64": "CMOV CMPXCHG8 FXSR MMX SSE SSE2 X87".split()}
FLAGS["x86-64-v2"] = FLAGS["x86-64"] + "CX16 LAHF POPCNT SSE3 SSE4 SSE42 SSSE3".split()
FLAGS["x86-64-v3"] = FLAGS["x86-64-v2"] + "AVX AVX2 BMI1 BMI2 F16C FMA3 LZCNT MOVBE".split()


@dataclass
class Link:
    target: str
    hard: bool = False


# Text is a script or a configuration file. Every file may be executed.
Files = Mapping[str, bytes | str | Link]


def layer(files: Files, compression: str = "gzip") -> bytes:
    """`compression` is "gzip", "zstd" or empty."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, Link):
                entry.type = tarfile.LNKTYPE if content.hard else tarfile.SYMTYPE
                entry.linkname = content.target
                tar.addfile(entry)
            else:
                data = content.encode() if isinstance(content, str) else content
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
    plain = archive.getvalue()
    if compression == "zstd":
        return subprocess.run(["zstd"], input=plain, capture_output=True, check=True).stdout
    return gzip.compress(plain, 1, mtime=0) if compression else plain


@dataclass
class Image:
    """One platform's image. A layer is its files, its bytes, or a file that holds those."""

    layers: Sequence[Files | bytes | Path]
    config: Object = field(default_factory=dict)  # Such as {"Entrypoint": ["/app"]}.
    architecture: str = "amd64"


class Layout:
    """A folder in the OCI image layout, which crane can push."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "blobs/sha256").mkdir(parents=True)
        (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def store(self, content: bytes | Path | Object, media_type: str) -> Object:
        if isinstance(content, dict):
            content = json.dumps(content).encode()
        if isinstance(content, bytes):
            path = self.folder / "blobs/sha256" / hashlib.sha256(content).hexdigest()
            path.write_bytes(content)
        else:
            with content.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            path = self.folder / "blobs/sha256" / digest
            content.rename(path)
        size = path.stat().st_size
        return {"mediaType": media_type, "digest": f"sha256:{path.name}", "size": size}

    def add(self, image: Image) -> Object:
        platform = {"os": "linux", "architecture": image.architecture}
        layers = [
            self.store(each if isinstance(each, (bytes, Path)) else layer(each), f"{LAYER}+gzip")
            for each in image.layers
        ]
        config = self.store({**platform, "config": image.config}, CONFIG)
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}
        return {**self.store(manifest, MANIFEST), "platform": platform}


def store(registry: ScriptedRegistry, image: Image) -> Object:
    """Puts one platform's image there, and returns its entry for an index."""
    platform = {"os": "linux", "architecture": image.architecture}
    layers = [
        registry.store(each if isinstance(each, bytes) else layer(each), f"{LAYER}+gzip")
        for each in image.layers
        if not isinstance(each, Path)
    ]
    config = registry.store({**platform, "config": image.config}, CONFIG)
    return {**registry.store({"config": config, "layers": layers}), "platform": platform}


def push(registry: Registry, name: str, *images: Image) -> str:
    """Pushes one image, or an index of several, and returns the reference."""
    with tempfile.TemporaryDirectory(dir=registry.folder) as folder:
        layout = Layout(Path(folder))
        entries = [layout.add(each) for each in images]
        if len(entries) > 1:
            index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": entries}
            entries = [layout.store(index, INDEX)]
        top = {"schemaVersion": 2, "manifests": entries}
        (layout.folder / "index.json").write_text(json.dumps(top))
        registry.crane("push", folder, f"{registry.host}/{name}")
    return f"{registry.host}/{name}"


class Compiler:
    """Builds x86-64 programs and libraries with gcc."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def build(self, name: str, source: str, *flags: str) -> bytes:
        from_input = ("-x", "c", "-", "-x", "none")
        run("gcc", "-O1", "-o", name, *from_input, *flags, cwd=self.folder, stdin=source)
        return (self.folder / name).read_bytes()

    def library(self, name: str, *flags: str) -> bytes:
        """A library without code, that a later program or library can name among its flags."""
        linking = ("-shared", "-nostdlib", f"-Wl,-soname,{name},--no-as-needed")
        return self.build(name, "int placeholder;", *linking, *flags)

    def program(self, *flags: str) -> bytes:
        """A program that needs libc.so.6 and does nothing."""
        return self.build("program", "int main(void) { return 0; }", "-Wl,--no-as-needed", *flags)

    def small_glibc(self, release: str = "2.36", *flags: str) -> Files:
        """Stand-ins for the loader and libc.so.6, which take no time to scan and cannot run."""
        (self.folder / "versions").write_text(f"GLIBC_{release} {{ global: *; }};")
        libc = self.library("libc.so.6", "-Wl,--version-script=versions", *flags)
        return {LOADER: self.library(Path(LOADER).name), "/usr/lib64/libc.so.6": libc}


def real_glibc() -> Files:
    """This machine's loader and C library."""
    libc = Path(run("gcc", "-print-file-name=libc.so.6").strip())
    return {LOADER: Path(LOADER).read_bytes(), "/lib/x86_64-linux-gnu/libc.so.6": libc.read_bytes()}


def cpu_features(name: str, level: str) -> Object:
    """The NodeFeature of a node whose CPU has that level."""
    item = node_feature(name)
    item["spec"]["features"]["flags"]["cpu.cpuid"] = {"elements": {f: {} for f in FLAGS[level]}}
    return item
