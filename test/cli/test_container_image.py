"""The image that `make image` pushes, as a registry of the test's own gives it back."""

import json
import os
import re
import tarfile

import pytest

from harness.command import BUILD, NODEFIT, ROOT
from harness.process import run
from harness.tools import tool

ARCH = run("dpkg", "--print-architecture").strip()
OTHER_ARCH = "arm64" if ARCH == "amd64" else "amd64"


def push(reference, *layers):
    path = f"PATH={tool('crane').parent}:{os.environ['PATH']}"
    return run("env", path, ROOT / "manifests/image/push.sh", reference, *layers).strip()


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    file = tmp_path_factory.mktemp("layer") / "layer.tar"
    run("sh", "-c", '"$@" >"$0"', file, ROOT / "manifests/image/layer.sh", ARCH, "/", NODEFIT)
    return file


@pytest.fixture(scope="module")
def image(registry, layer):
    return push(f"{registry.host}/nodefit:1", f"{ARCH}={layer}")


@pytest.fixture(scope="module")
def files(registry, image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    registry.crane("export", image, folder / "files.tar")
    run("tar", "-xf", folder / "files.tar", "--one-top-level", cwd=folder)
    return folder / "files"


def test_it_starts_nodefit_as_a_user_who_owns_none_of_its_files(registry, image, layer):
    assert image == f"{registry.host}/nodefit:1@" + registry.crane("digest", image.split("@")[0])
    config = json.loads(registry.crane("config", image))
    assert (config["os"], config["architecture"]) == ("linux", ARCH)
    assert config["config"]["User"] == "65532:65532"
    assert config["config"]["Entrypoint"] == ["/usr/bin/nodefit"]
    with tarfile.open(layer) as members:
        assert {(each.uid, each.gid) for each in members} == {(0, 0)}
        assert [each.name for each in members if not each.mode & 0o004] == []
        writable = [each.name for each in members if each.mode & 0o022 and not each.issym()]
        assert writable == ["./tmp"]


def test_the_program_runs_on_the_images_own_libraries(files):
    program = files / "usr/bin/nodefit"
    loader = files / re.search(r"interpreter: /(.*)\]", run("readelf", "-l", program))[1]
    assert loader.resolve().is_relative_to(files)
    (libraries,) = files.glob("usr/lib/*-linux-gnu")
    command = (loader, "--inhibit-cache", "--library-path", libraries)
    loaded = re.findall(r"=> (\S+)", run(*command, "--list", program))
    assert loaded and [each for each in loaded if not each.startswith(str(files))] == []
    assert run(*command, program, "--version") == run(NODEFIT, "--version")
    bundle = files / "etc/ssl/certs/ca-certificates.crt"
    assert run("openssl", "storeutl", "-noout", "-certs", bundle).count("Certificate") > 100


def test_each_library_has_its_package_record_and_licence(files):
    fields = "--showformat=${Package} ${Version}\n"
    records = run("dpkg-query", f"--admindir={files}/var/lib/dpkg", "--show", fields)
    names = [each.split()[0] for each in records.splitlines()]
    assert set(records.splitlines()) <= set(run("dpkg-query", "--show", fields).splitlines())
    qualified = run("dpkg-query", "--show", "--showformat=${binary:Package} ", *names).split()
    owned = run("dpkg-query", "--listfiles", *qualified)
    assert [each for each in files.glob("usr/lib/*/*") if f"/{each.name}\n" not in owned] == []
    assert {"libarchive-dev", "rapidjson-dev", "ca-certificates"} <= set(names)
    for name in ["nodefit", *names]:
        assert (files / "usr/share/doc" / name / "copyright").stat().st_size > 0
    assert "ID=debian" in (files / "etc/os-release").read_text()


def test_several_platforms_make_an_index_and_no_other_tag(registry, tmp_path):
    """Only the pushing is tested, so each layer is a single small file."""
    for arch in (ARCH, OTHER_ARCH):
        (tmp_path / arch).write_text(arch)
        run("tar", "-cf", f"{arch}.tar", arch, cwd=tmp_path)
    layers = (f"{arch}={tmp_path / arch}.tar" for arch in (ARCH, OTHER_ARCH))
    index = push(f"{registry.host}/both:1", *layers)
    assert registry.crane("ls", f"{registry.host}/both") == "1"
    for arch in (ARCH, OTHER_ARCH):
        registry.crane("export", f"--platform=linux/{arch}", index, tmp_path / "out.tar")
        assert run("tar", "-tf", tmp_path / "out.tar").split() == [arch]


@pytest.mark.parametrize(
    "reference, platforms, advice",
    [
        ("", "linux/amd64", "IMAGE=registry.example"),
        ("{}/nodefit", "linux/amd64", "a name and a tag"),
        ("{}/nodefit:1", "linux/amd64,windows/amd64", "not windows/amd64"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_built(registry, reference, platforms, advice):
    script = ("env", "MAKE=false", ROOT / "manifests/image/build.sh")
    with pytest.raises(AssertionError, match=f"make image: .*{advice}"):
        run(*script, reference.format(registry.host), platforms, BUILD)


def test_the_program_has_full_relro():
    headers = run("readelf", "--program-headers", "--dynamic", NODEFIT)
    assert "GNU_RELRO" in headers and "BIND_NOW" in headers


def test_an_optimised_program_is_fortified_and_its_image_is_at_most_40_mb(layer):
    if "CMAKE_BUILD_TYPE:STRING=Release" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("The build is not optimised.")
    assert re.search(r"__(mem|str|v?s?n?printf|read)\w*_chk\b", run("nm", "--dynamic", NODEFIT))
    assert layer.stat().st_size <= 40_000_000
