"""The webhook's own certificate, and the chart under a tool that renders and applies it."""

import base64
import contextlib
import json
import time

import pytest

from harness.api import Api, ApiError
from harness.chart import CHART, Release, helm, kubectl
from harness.command import ROOT
from harness.control_plane import ControlPlane, succeeds
from harness.objects import pod
from harness.process import run, wait_for
from harness.serve import PLAIN_IMAGE, metric_sum

VALUES = {
    "config": {"images": [{"match": "*", "skip": True}]},
    # Under Fail, a call that goes wrong refuses its Pod.
    "webhook": {"timeoutSeconds": 30, "failurePolicy": "Fail"},
}


@pytest.fixture
def own_plane(tmp_path, cleanup):
    (tmp_path / "plane").mkdir()
    return cleanup.enter_context(contextlib.closing(ControlPlane(tmp_path / "plane")))


@pytest.fixture
def start(tmp_path, cleanup):
    def started(release, name):
        replica = cleanup.enter_context(contextlib.closing(release.replica(tmp_path / name)))
        replica.start_container("nodefit")
        replica.wait_for_probe("nodefit", "readinessProbe")
        return replica

    return started


def admit(plane):
    plane.api.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod("p", PLAIN_IMAGE))


def reach(release, replica):
    def calls():
        return metric_sum(replica.metrics(), "nodefit_requests_total", verb="validate")

    before = calls()
    release.route_webhook(replica)
    wait_for("the webhook", lambda: succeeds(lambda: admit(release.plane)) and calls() > before)


def certificates(release):
    bundle = release.plane.api.get(release.WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"]
    return base64.b64decode(bundle).count(b"BEGIN CERTIFICATE")


def test_no_call_fails_while_two_replicas_renew(own_plane, start):
    webhook = {**VALUES["webhook"], "certificate": {"lifetime": "16s"}}
    release = Release(own_plane, {**VALUES, "webhook": webhook})
    replicas = [start(release, name) for name in ("first", "second")]
    reach(release, replicas[1])

    def renewals(replica):
        return replica.processes["nodefit"].log().count("renewed the webhook's certificate")

    # By then the first certificate has expired. Each new bundle brings a new handshake.
    deadline = time.monotonic() + 120
    while min(map(renewals, replicas)) < 3:
        assert time.monotonic() < deadline
        admit(own_plane)
        time.sleep(0.05)
    assert certificates(release) <= 6
    reach(release, replicas[0])

    wipe = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
    own_plane.api.request("PATCH", release.WEBHOOK, wipe, "application/json-patch+json")
    wait_for(
        "the bundle",
        lambda: "caBundle" in json.dumps(own_plane.api.get(release.WEBHOOK)["webhooks"][0]),
    )

    account = Api(own_plane.port, own_plane.authority.cert, release.token)
    for path, value in (
        ("rules/0/resources/0", "secrets"),
        ("clientConfig/service/name", "elsewhere"),
        ("failurePolicy", "Ignore"),
    ):
        change = [{"op": "replace", "path": f"/webhooks/0/{path}", "value": value}]
        with pytest.raises(ApiError, match="may change only the caBundle"):
            account.request(
                "PATCH", release.MUTATING_WEBHOOK, change, "application/json-patch+json"
            )


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_applying_the_rendered_chart_again_changes_nothing(own_plane, start, flags):
    text = helm(
        "template",
        "nodefit",
        CHART,
        "-n",
        "nodefit",
        "--no-hooks",
        "--kube-version=1.34.3",
        values=VALUES,
    )

    class Applied(Release):
        def _helm(self, verb):
            kubectl(own_plane, "apply", *flags, "-f", "-", stdin=text)

        def route_webhook(self, replica):
            """No call is made here, so the Service stays as the chart has it."""

    release = Applied(own_plane, VALUES)
    start(release, "replica")

    def versions():
        path = "jsonpath={.items[*].metadata.resourceVersion}"
        return kubectl(own_plane, "get", "-f", "-", "-o", path, stdin=text)

    # The API server writes a status to each new policy, and kubectl an annotation of its own.
    release._helm("upgrade")
    before = versions()
    release._helm("upgrade")
    assert versions() == before and certificates(release) == 1


@pytest.mark.parametrize("old", ["3d4d58c", "5fa581c"])
def test_an_upgrade_keeps_the_old_replicas_trusted_and_brings_the_crds(
    own_plane, start, tmp_path, old
):
    """The old chart runs this commit's program."""
    run("tar", "-xf", ROOT / f"test/released/{old}/chart.tar.gz", "-C", tmp_path)
    release = Release(own_plane, VALUES, tmp_path / "chart")
    earlier = start(release, "earlier")
    release.chart = CHART
    release.upgrade()
    reach(release, earlier)
    assert succeeds(lambda: own_plane.api.get("/apis/nodefit.io/v1alpha1/imageprofiles"))

    later = start(release, "later")
    for replica in (earlier, later):
        reach(release, replica)
    assert certificates(release) == 2
