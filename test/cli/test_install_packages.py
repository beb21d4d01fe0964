"""third_party/install-packages.sh, with a made-up package database and a stand-in for apt."""

import shutil
import subprocess

import pytest

from harness.command import ROOT

BOOST = "libboost-dev (>= 1.81) | libboost1.81-dev"

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-query"), reason="This is not Debian.")


def requested(folder, jobs, installed, packages=None):
    """What apt is asked for on a machine that has the `installed` names and versions."""
    for name in ("install-packages.sh", "packages.txt"):
        shutil.copy(ROOT / "third_party" / name, folder)
    if packages:
        (folder / "packages.txt").write_text(packages)
    (folder / "status").write_text("".join(
        f"Package: {name}\nStatus: install ok installed\nVersion: {version}\nArchitecture: all\n\n"
        for name, version in installed.items()
    ))
    stand_ins = {"sudo": '"$@"', "apt-get": '[[ $1 == update ]] || echo "${@: -1}"'}
    for name, script in stand_ins.items():
        (folder / name).write_text(f"#!/bin/bash\n{script}\n")
        (folder / name).chmod(0o755)
    env = {"PATH": f"{folder}:/usr/bin:/bin", "DPKG_ADMINDIR": folder}
    argv = [folder / "install-packages.sh", *jobs]
    return subprocess.check_output(argv, env=env, text=True, timeout=120).strip()


@pytest.mark.parametrize("installed, expected", [
    ({}, f"make, {BOOST}"),
    ({"make": "4.3", "libboost-dev": "1.74.0.3"}, BOOST),
    ({"make": "4.3", "libboost-dev": "1.83.0.2"}, ""),
    ({"libboost1.81-dev": "1.81.0-5"}, "make"),
])
def test_only_unmet_requirements_are_requested(tmp_path, installed, expected):
    packages = f"# A comment on build.\nbuild make, {BOOST}\nother file\n"
    assert requested(tmp_path, ["build"], installed, packages) == expected


def test_the_program_and_its_package_need_no_test_package(tmp_path):
    packages = requested(tmp_path, ["build", "deb"], {})
    assert "cmake" in packages
    assert [each for each in ("gtest", "gmock", "benchmark", "python") if each in packages] == []
