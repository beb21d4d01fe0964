"""A real API server that emulates the minor before its own, as in GKE's two-step upgrades."""

import contextlib
import json
import re

import pytest

from harness.chart import EXTENDER_ONLY, Release
from harness.command import nodefit
from harness.control_plane import ControlPlane
from harness.objects import node, pod
from harness.serve import PLAIN_IMAGE


@pytest.fixture(scope="module")
def emulating(tmp_path_factory):
    """1.34 as 1.33: the newer scheduler lists resource.k8s.io/v1, which 1.33 does not serve."""
    folder = tmp_path_factory.mktemp("emulating")
    with contextlib.closing(ControlPlane(folder, "1.34", ["--emulated-version=1.33"])) as plane:
        plane.install_nfd()
        plane.api.create(node("a"))
        yield plane


def test_nodefit_goes_by_the_emulated_version(emulating, serve):
    custom = [{"name": "Passing", "maxVersion": "1.33.99"}]
    server = serve("--kubeconfig", emulating.kubeconfig, declaredFeatures={"custom": custom})
    server.wait_until("the version", lambda: "cannot store declared features" in server.log())
    assert '"server":"1.33"' in server.log()
    needy = pod("p", PLAIN_IMAGE, annotations={"nodefit.io/declared-features": "Passing"})
    assert "lack declared feature Passing" in server.filter(needy, ["a"])[1]["a"]


def test_the_chart_is_not_ready_until_it_has_the_value_that_doctor_names(emulating, tmp_path):
    release = Release(
        emulating, {"config": {"images": [{"match": "*", "skip": True}]}} | EXTENDER_ONLY
    )
    with contextlib.closing(release.replica(tmp_path / "before")) as replica:
        replica.start_container("nodefit")
        replica.wait_for_probe("nodefit", "startupProbe")
        scheduler = replica.start_container("kube-scheduler")
        scheduler.wait_until(
            "its port", lambda: replica.get("scheduler", "/healthz", "HTTPS")[0] == 200
        )
        assert not replica.probe("kube-scheduler", "readinessProbe")

    result = nodefit("doctor", "--kubeconfig", emulating.kubeconfig, "-o", "json")
    found = {each["check"]: each for each in json.loads(result.stdout)["findings"]}
    assert "1.33 (emulated by v1.34." in found["server-version"]["summary"]
    remedy = found["emulated-version"]["remedy"]
    key, value = re.search(r"scheduler\.(\w+)=([\d.]+)", remedy).groups()
    release.upgrade(scheduler={key: value})
    with contextlib.closing(release.replica(tmp_path / "after")) as replica:
        replica.start()
        emulating.api.create(pod("placed", PLAIN_IMAGE, schedulerName="nodefit"))
        assert emulating.api.bound_node("placed") == "a"
