"""A real Prometheus scrapes the chart's replicas while they schedule."""

import contextlib
import json
import re

import pytest

from harness.api import ApiError
from harness.chart import EXTENDER_ONLY, Release
from harness.command import ROOT
from harness.objects import module_spec, node, node_feature, pod
from harness.process import run, wait_for
from harness.prometheus import DASHBOARD, Prometheus, alert_rules
from harness.serve import metric_sum
from harness.tools import tool


@pytest.fixture(scope="module")
def replicas(shared_plane, registry, tmp_path_factory):
    """The leader, and a standby of which only nodefit runs, and the examiner."""
    api = shared_plane.api
    for name, modules in (("bare", []), ("vfio", ["vfio_pci"])):
        api.create_all([node(name, {"pool": name}), node_feature(name, *modules)])
    config = {
        "registries": [registry.settings],
        "images": [{"match": f"{registry.host}/*"}, {"match": "*", "skip": True}],
        "rollout": {"poolLabels": ["pool"], "namespaceModes": {"trial": "Audit"}},
        "coverageInterval": "2s",
    }
    release = Release(
        shared_plane, {"config": config, "webhook": {"timeoutSeconds": 30}} | EXTENDER_ONLY
    )
    with contextlib.ExitStack() as stack:
        leader, standby = (
            stack.enter_context(contextlib.closing(release.replica(tmp_path_factory.mktemp(name))))
            for name in ("leader", "standby")
        )
        examiner = release.examiner(tmp_path_factory.mktemp("examiner"))
        stack.enter_context(contextlib.closing(examiner)).start()
        standby.start_container("nodefit")
        leader.start()
        standby.wait_for_probe("nodefit", "readinessProbe")
        release.route_webhook(leader)
        yield leader, standby, examiner


@pytest.fixture(scope="module")
def prometheus(replicas, shared_plane, registry, tmp_path_factory):
    """Has seen Pods placed, rejected, audited and let through unchecked, and an update refused."""
    ports = [each.port("metrics") for each in replicas]
    jobs = {"nodefit": ports[:2], "nodefit-examiner": ports[2:]}
    server = Prometheus(tmp_path_factory.mktemp("prometheus"), jobs)
    try:
        images = [registry.push(f"{name}:1", module_spec(name)) for name in ("vfio_pci", "nvidia")]
        # A rate needs a sample from before the work.
        server.wait_until("a scrape", lambda: len(server.values("nodefit_build_info")) == 3)
        api = shared_plane.api
        shared_plane.create_namespace("trial")
        api.create(pod("placed", images[0], schedulerName="nodefit"))
        api.create(pod("rejected", images[1], schedulerName="nodefit"))
        api.create(pod("audited", images[1], schedulerName="nodefit", namespace="trial"))
        api.create(pod("unchecked", f"{registry.host}/absent:1", schedulerName="nodefit"))
        assert api.bound_node("placed") == "vfio"
        assert api.bound_node("audited", "trial") and api.bound_node("unchecked")
        api.pending_message("rejected", "lack kernel.loadedmodule nvidia")
        invalid = {"metadata": {"annotations": {"nodefit.io/declared-features": "Misspelt"}}}
        with pytest.raises(ApiError, match="Misspelt"):
            api.patch("/api/v1/namespaces/default/pods/placed", invalid)
        for name in ("nodefit_stuck_pods", "nodefit_coverage_pods"):
            server.wait_until(name, lambda: len(server.values(name)) >= 2)
        yield server
    finally:
        server.kill()


def dashboard_queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [
        target["expr"].replace("$job", "nodefit").replace("$__rate_interval", "10m")
        for panel in panels
        for target in panel.get("targets", [])
    ]


def wait_for_data(prometheus, queries):
    empty = list(queries)
    assert len(empty) > 20

    def all_answered():
        empty[:] = [each for each in empty if not prometheus.values(each)]
        return not empty

    try:
        wait_for("data", all_answered)
    except AssertionError as error:
        raise AssertionError(f"{error}: {empty}") from None


def test_every_dashboard_query_returns_data(prometheus):
    wait_for_data(prometheus, dashboard_queries())
    (variable,) = (
        x for x in json.loads(DASHBOARD.read_text())["templating"]["list"] if x["name"] == "job"
    )
    series = re.search(r"label_values\((.*), job\)", json.dumps(variable))[1]
    assert prometheus.get("label/job/values", **{"match[]": series}) == ["nodefit"]


def test_the_alerts_read_real_series_and_none_fires(prometheus):
    expressions = " ".join(rule["expr"] for rule in alert_rules())
    selectors = set(re.findall(r"\bnodefit_\w+(?:\{.*?\})?", expressions))
    wait_for_data(prometheus, selectors)

    def health():
        groups = prometheus.get("rules")["groups"]
        return {rule["health"] for group in groups for rule in group["rules"]}

    wait_for("every rule to be evaluated", lambda: health() == {"ok"})
    assert prometheus.values('ALERTS{alertstate="firing",severity!="info"}') == []


def test_the_metrics_are_well_formed_and_in_the_manual(prometheus, replicas):
    scrape = replicas[0].metrics()
    for each in (scrape, replicas[2].metrics()):
        run(tool("promtool"), "check", "metrics", stdin=each)
    scrape += replicas[2].metrics()
    manual = (ROOT / "docs/reference/monitoring.md").read_text()
    listed = set(re.findall(r"^\| `(nodefit_\w+)`", manual, re.M))
    assert listed == set(re.findall(r"^# TYPE (\w+)", scrape, re.M))
    assert min(map(float, re.findall(r'le="(.*?)"', scrape))) == 50e-6


def test_pods_that_get_placed_add_no_series(prometheus, replicas, shared_plane, registry):
    def series():
        lines = replicas[0].metrics().splitlines()
        return {each.rpartition(" ")[0] for each in lines if not each.startswith("#")}

    before = series()
    for i in range(20):
        name = f"user-{i}"
        shared_plane.create_namespace(name)
        image = f"{registry.host}/{name}:1"
        shared_plane.api.create(pod(name, image, namespace=name, schedulerName="nodefit"))
    for i in range(20):
        shared_plane.api.bound_node(f"user-{i}", f"user-{i}")
    assert metric_sum(replicas[0].metrics(), "nodefit_lookups_total", result="not_found") > 20
    assert series() == before
