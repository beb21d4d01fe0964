"""`cmake --install` and the Debian package give a nodefit that works outside the checkout."""

import json
import re

import pytest
import yaml

from harness.command import BUILD, ROOT
from harness.process import Process, free_port, run
from harness.serve import Serve


class InstalledServe(Serve):
    """The installed program on the installed examples."""

    def __init__(self, prefix, log):
        self.port = self.metrics_port = free_port()
        examples = prefix / "share/nodefit/examples"
        argv = ["env", "-C", prefix, prefix / "bin/nodefit", "serve"]
        source = [f"--config={examples}/config.yaml", f"--cluster={examples}/cluster"]
        Process.__init__(self, [*argv, *source, f"--listen=127.0.0.1:{self.port}"], log)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (file,) = folder.glob("nodefit_*.deb")
    return file


@pytest.fixture(scope="module")
def unpacked(package):
    run("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root"


@pytest.fixture(scope="module")
def prefixes(unpacked, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return {"cmake": prefix, "deb": unpacked / "usr"}


@pytest.mark.parametrize("way", ["cmake", "deb"])
def test_the_installed_program_filters_the_installed_examples(prefixes, way, tmp_path, cleanup):
    server = InstalledServe(prefixes[way], tmp_path / "log")
    cleanup.callback(server.kill)
    pod = json.loads((prefixes[way] / "share/nodefit/examples/pods/dpdk.json").read_text())
    assert server.wait_ready().filter(pod, ["cpu-1", "hpc-1", "telco-1"])[0] == ["telco-1"]


def test_both_ways_install_the_same_files(prefixes):
    by_cmake, by_deb = (
        {str(each.relative_to(top)) for each in top.rglob("*")} for top in prefixes.values()
    )
    assert by_cmake == by_deb
    assert by_deb >= {
        "share/doc/nodefit/copyright",
        "share/doc/nodefit/docs/guides/install.md",
        "share/nodefit/chart/monitoring/dashboard.json",
        "share/nodefit/spec.schema.json",
        "share/nodefit/static-pod/pod.yaml",
    }


@pytest.mark.parametrize("way", ["cmake", "deb"])
def test_the_installed_manual_has_no_dead_link(prefixes, way):
    links = [
        page.parent / path
        for page in prefixes[way].glob("share/doc/nodefit/**/*.md")
        for path in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert len(links) > 100
    dead = [each for each in links if not each.exists()]
    assert dead == [], "install these in manifests/CMakeLists.txt"
    assert all(each.resolve().is_relative_to(prefixes[way]) for each in links)


def test_the_package_depends_on_every_library_it_loads(package, unpacked):
    depends = run("dpkg-deb", "--field", package, "Depends")
    names = {each.split()[0] for each in re.split("[,|]", depends)}
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", unpacked / "usr/bin/nodefit"))
    owned = run("dpkg-query", "--listfiles", *names)
    assert "ca-certificates" in names
    assert needed and [each for each in needed if f"/{each}\n" not in owned] == []
    assert not any(each.endswith("-dev") for each in names)


def test_the_dockerfile_agrees_with_the_package_and_the_pod(unpacked):
    """Reads the Dockerfile; no image is built."""
    dockerfile = (ROOT / "Dockerfile").read_text()
    (program,) = json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.M)[1])
    assert (unpacked / program.lstrip("/")).is_file()
    pod = yaml.safe_load((ROOT / "manifests/static-pod/pod.yaml").read_text())
    user = "{runAsUser}:{runAsGroup}".format(**pod["spec"]["securityContext"])
    assert f"\nUSER {user}\n" in dockerfile
