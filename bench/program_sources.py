"""Gets the programs of test/cases/programs.tsv, each with the client of its own registry."""

import csv
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.command import ROOT

CACHE = Path(os.environ.get("NODEFIT_PROGRAMS", Path.home() / ".cache/nodefit/programs"))

GO_SOURCE = 'package main\n\nfunc main() { println("hello") }\n'
RUST_SOURCE = """fn main() {
    let sizes: Vec<f64> = std::env::args().map(|word| word.len() as f64).collect();
    println!("{}", sizes.iter().map(|size| size * 1.5).sum::<f64>());
}
"""


@dataclass(frozen=True)
class Case:
    source: str
    package: str
    path: str
    truth: str
    how: str
    size: int

    @property
    def root(self) -> Path:
        """Where the package is unpacked."""
        return CACHE / self.source / re.sub(r"[/:=@ ]", "_", self.package) / "root"

    @property
    def file(self) -> Path:
        return self.root / ("program" if self.source == "built" else self.path.lstrip("/"))


def cases() -> list[Case]:
    with open(ROOT / "test/cases/programs.tsv", newline="") as table:
        return [
            Case(size=int(row.pop("bytes")), **row) for row in csv.DictReader(table, delimiter="\t")
        ]


def call(*argv: object, cwd: Path, env: dict[str, str] | None = None) -> None:
    """Unlike the harness's run(), this keeps the user's proxy settings, since it may download."""
    command = [str(each) for each in argv]
    subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=subprocess.DEVNULL, check=True
    )


def install_from_conda_forge(prefix: Path, *packages: str) -> None:
    call(
        *("micromamba", "create", "--yes", "--quiet", "--no-deps", "--prefix", prefix),
        *("--override-channels", "-c", "conda-forge", *packages),
        cwd=prefix.parent,
        # A CUDA build is otherwise refused on a machine without a GPU.
        env={"CONDA_OVERRIDE_CUDA": "13.0"},
    )


def from_conda_forge(case: Case, folder: Path) -> None:
    install_from_conda_forge(case.root, case.package)


def from_debian(case: Case, folder: Path) -> None:
    try:
        call("apt-get", "download", "-qq", case.package, cwd=folder)
    except subprocess.CalledProcessError:
        # Debian's mirrors drop a version once an update replaces it.
        call("apt-get", "download", "-qq", case.package.split("=")[0], cwd=folder)
    call("dpkg-deb", "-x", *folder.glob("*.deb"), case.root, cwd=folder)


def from_npm(case: Case, folder: Path) -> None:
    call("npm", "pack", "--silent", case.package.replace("=", "@"), cwd=folder)
    case.root.mkdir()
    call("tar", "-xf", *folder.glob("*.tgz"), "--strip-components=1", cwd=case.root)


def from_compiler(case: Case, folder: Path) -> None:
    """The package is a compiler, followed by Go's environment or Rust's flags."""
    compiler, *options = case.package.split()
    name, version = compiler.split("=")
    tools = folder / "compiler"
    case.root.mkdir()
    if name == "go":
        install_from_conda_forge(tools, compiler)
        (folder / "main.go").write_text(GO_SOURCE)
        env = {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOCACHE": str(folder / "cache")}
        env.update(re.findall(r"(\w+)=(\S+)", " ".join(options)))
        call(tools / "bin/go", "build", "-o", case.file, "main.go", cwd=folder, env=env)
    else:
        install_from_conda_forge(tools, compiler, f"rust-std-x86_64-unknown-linux-gnu={version}")
        (folder / "main.rs").write_text(RUST_SOURCE)
        call(tools / "bin/rustc", *options, "-Clinker=gcc", "-o", case.file, "main.rs", cwd=folder)


FETCHERS = {
    "built": from_compiler,
    "conda-forge": from_conda_forge,
    "debian": from_debian,
    "npm": from_npm,
}


def fetch(case: Case) -> None:
    """Makes `case.file` exist, unless an earlier run did."""
    folder = case.root.parent
    finished = folder / "finished"
    if not finished.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        FETCHERS[case.source](case, folder)
        finished.touch()
    if not case.file.is_file():
        raise FileNotFoundError(f"{case.package} has no {case.path}")


def debian_version(case: Case) -> str:
    """The version that was fetched, which may be later than the one that the case names."""
    archive = next(case.root.parent.glob("*.deb"))
    return subprocess.check_output(["dpkg-deb", "-f", archive, "Version"], text=True).strip()
