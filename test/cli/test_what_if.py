"""`nodefit what-if`, on files."""

import re

import pytest

from harness.command import nodefit
from harness.objects import node
from harness.serve import PLAIN_IMAGE
from harness.workloads import GPU, POOL, RDMA, VFIO, Dump, fleet, member

PODS = [
    member("StatefulSet/solver", RDMA, "hpc-1", namespace="lab"),
    member("StatefulSet/router", VFIO, "net-1"),
    member("StatefulSet/pinned", VFIO, "net-1", nodeSelector={POOL: "net"}),
    member("StatefulSet/web", PLAIN_IMAGE, "hpc-1"),
    member("DaemonSet/agent", VFIO, "hpc-1"),
    member("Job/trainer", GPU),
]


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return Dump(tmp_path_factory.mktemp("dump"), [*fleet(), *PODS])


def stranded(dump, *flags, expect=1):
    report = dump.report("what-if", *flags, expect=expect)
    return {each["workload"].split("/")[1]: each["reason"] for each in report["stranded"]}


def test_removing_a_pool_strands_what_has_no_other_node(dump):
    report = dump.report("what-if", "--remove-pool", "hpc", expect=1)
    (solver,) = report["stranded"]
    assert "lack kernel.loadedmodule ib_core" in solver.pop("reason")
    assert solver == {"namespace": "lab", "workload": "StatefulSet/solver", "pods": 1}
    assert [each["workload"] for each in report["alreadyUnplaceable"]] == ["Job/trainer"]
    assert report["unknown"] == []
    text = dump.text("what-if", "--remove-pool", "hpc", expect=1)
    assert re.search(r"^lab +StatefulSet/solver +1 +.*ib_core", text, re.M)
    assert "1 of 6 workloads would be stranded." in text

    assert stranded(dump, "--remove-pool", "web", expect=0) == {}
    assert stranded(dump, "--remove-pool", "hpc", "-n", "default", expect=0) == {}
    assert "nodeSelector" in stranded(dump, "--remove-pool", "net")["pinned"]
    both = stranded(dump, "--remove-pool", "hpc", "--remove-pool", "net")
    assert set(both) == {"solver", "router", "pinned"}


def test_a_pool_that_becomes_like_another_node_keeps_its_own_labels(dump):
    assert stranded(dump, "--replace-pool", "net=hpc-1", expect=0) == {}
    lacks = stranded(dump, "--replace-pool", "hpc=web-1")
    assert set(lacks) == {"solver", "agent"} and "vfio_pci" in lacks["agent"]
    assert stranded(dump, "--remove-pool", "hpc", "--replace-pool", "web=hpc-1", expect=0) == {}


def test_a_pool_may_become_like_an_exported_machine(dump, tmp_path):
    def exported(*modules):
        (tmp_path / "proc").mkdir(exist_ok=True)
        (tmp_path / "proc/modules").write_text("".join(f"{m} 1 0 - Live 0x0\n" for m in modules))
        file = tmp_path / "features.json"
        file.write_text(nodefit("export-features", "--root", tmp_path).stdout)
        return f"hpc={file}"

    assert stranded(dump, "--replace-pool", exported("vfio_pci", "ib_core"), expect=0) == {}
    lacks = stranded(dump, "--replace-pool", exported("vfio_pci"))
    assert list(lacks) == ["solver"] and "ib_core" in lacks["solver"]


def test_what_a_file_could_not_discover_is_could_not_tell(dump, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text("ID=debian\n")
    file = tmp_path / "features.json"
    file.write_text(nodefit("export-features", "--root", tmp_path).stdout)
    report = dump.report("what-if", "--replace-pool", f"hpc={file}", expect=2)
    reasons = {each["workload"]: each["reason"] for each in report["unknown"]}
    assert set(reasons) == {"StatefulSet/solver", "DaemonSet/agent"} and not report["stranded"]
    assert "could not discover" in reasons["StatefulSet/solver"]


def test_a_model_node_must_have_published_its_features(tmp_path):
    flags = Dump(tmp_path, [*fleet(), node("canary"), *PODS]).flags
    result = nodefit("what-if", "--replace-pool", "hpc=canary", *flags, expect=2)
    assert 'the node "canary" has not published' in result.stderr


def test_a_workload_that_cannot_be_checked_is_could_not_tell(tmp_path, refusing_host):
    host = refusing_host
    objects = [*fleet(), member("StatefulSet/db", f"{host}/db:1", "hpc-1")]
    dump = Dump(tmp_path, objects, registries=[{"host": host, "plainHTTP": True}])
    (unknown,) = dump.report("what-if", "--remove-pool", "hpc", expect=2)["unknown"]
    assert unknown["workload"] == "StatefulSet/db" and "cannot look up" in unknown["reason"]


@pytest.mark.parametrize(
    "flags, cause",
    [
        ([], "give --remove-pool or --replace-pool"),
        (["--remove-pool", "hcp"], '"hpc"'),
        (["--replace-pool", "hpc"], "takes POOL=NODE or POOL=FILE"),
        (["--replace-pool", "hpc=absent"], "is neither a node nor a file"),
        (["--remove-pool", "hpc", "--replace-pool", "hpc=web-1"], "is changed twice"),
    ],
)
def test_mistakes_exit_with_2(dump, flags, cause):
    result = nodefit("what-if", *flags, *dump.flags, expect=2)
    assert cause in result.stderr and result.stdout == ""
