"""promtool shows each alert firing, alone, and staying quiet on a near miss."""

import json
import re

from harness.command import ROOT
from harness.process import run
from harness.prometheus import ALERTS, alert_rules
from harness.tools import tool

# Series in promtool's notation, a sample a minute. The alerts are read at minute 70.
ZERO, ONE = "0x70", "1x70"
RISING, FAST, FLAT = "0+1x70", "0+600x70", "5x70"
BRIEFLY_ZERO, BRIEFLY_ONE = "1x68 0 0", "0x68 1 1"
ONCE_LATELY, ONCE_LONG_AGO = "0x60 1x9", "0 1x69"
UP_A, UP_B = 'up{job="nodefit",instance="a"}', 'up{job="nodefit",instance="b"}'
UP_EXAMINER = 'up{job="nodefit-examiner"}'
POOL = 'pool="a",kubelet_minor="1.36"'
STUCK = 'nodefit_stuck_longest_seconds{namespace="shop",lacks="cpu.cpuid AVX2"}'


def gauge_at_zero(name):
    return {name: ZERO}, {name: BRIEFLY_ZERO}


def of_twenty_nodes(name, *counts):
    nodes = {f"nodefit_pool_nodes{{{POOL}}}": "20x70"}
    return [{**nodes, f"{name}{{{POOL}}}": f"{count}x70"} for count in counts]


def without_features(count, installed=ONE):
    nodes = {"nodefit_index_nodes": "20x70", "nodefit_nfd_installed": installed}
    return {**nodes, "nodefit_nodes_without_features": f"{count}x70"}


def filter_calls(under_25ms, all_calls):
    bucket = 'nodefit_request_duration_seconds_bucket{{verb="filter",le="{}"}}'.format
    counts = {bucket("0.025"): under_25ms, bucket("0.1"): all_calls, bucket("+Inf"): all_calls}
    return {**counts, 'nodefit_requests_total{verb="filter",code="200"}': all_calls}


def results(name, **series):
    return {f'{name}{{result="{result}"}}': values for result, values in series.items()}


def unchecked(cause, values):
    return {f'nodefit_unchecked_images_total{{cause="{cause}"}}': values}


def rejections(stage, mode, values=RISING):
    return {f'nodefit_pool_rejections_total{{{POOL},stage="{stage}",mode="{mode}"}}': values}


def stuck_for(minutes):
    return {STUCK: f"_x{70 - minutes} 0+60x{minutes}"}


def configs(first, second):
    info = 'nodefit_config_info{{instance="{}",fingerprint="{}"}}'.format
    return {info("a", first): ONE, info("b", second): ONE}


# For each alert: series on which it fires, then series on which no alert does.
CASES = {
    "NodefitDown": ({UP_A: ZERO}, {UP_A: BRIEFLY_ZERO}),
    "NodefitReplicaDown": gauge_at_zero(UP_B),
    "NodefitRestarting": (
        {"nodefit_process_start_time_seconds": "1x60 2 3 4x7"},
        {"nodefit_process_start_time_seconds": "1x60 2x9"},
    ),
    "NodefitIndexUnsynced": gauge_at_zero("nodefit_index_synced"),
    "NodefitWatchBroken": (
        {'nodefit_watch_healthy{resource="nodefeatures"}': ZERO, "nodefit_nfd_installed": ONE},
        {'nodefit_watch_healthy{resource="nodes"}': BRIEFLY_ZERO, "nodefit_nfd_installed": ONE},
    ),
    # The two alerts that a missing CRD also meets stay quiet.
    "NodefitNfdMissing": (
        {**without_features(20, ZERO), 'nodefit_watch_healthy{resource="nodefeatures"}': ZERO},
        {"nodefit_nfd_installed": BRIEFLY_ZERO},
    ),
    "NodefitNodesWithoutFeatures": (without_features(3), without_features(2)),
    "NodefitConfigRefused": gauge_at_zero("nodefit_config_valid"),
    "NodefitCertificatesRefused": gauge_at_zero("nodefit_certificates_valid"),
    "NodefitSlowFilter": (
        filter_calls("0+500x70", FAST),
        filter_calls("0+570x70", FAST),
        filter_calls(ZERO, RISING),
    ),
    "NodefitCallsRefused": (
        {'nodefit_requests_total{code="400"}': RISING},
        {'nodefit_requests_total{code="200"}': RISING, "nodefit_limit_refusals_total": FLAT},
    ),
    "NodefitWakesFailing": (
        {"nodefit_wake_failures_total": RISING},
        {"nodefit_wake_failures_total": ONCE_LATELY},
    ),
    "NodefitPodStuck": (stuck_for(15), stuck_for(14), {STUCK: "0+60x60 stale"}),
    "NodefitPodsDrifted": (
        {"nodefit_drifted_pods_total": ONCE_LATELY},
        {"nodefit_drifted_pods_total": ONCE_LONG_AGO},
    ),
    "NodefitLookupsFailing": (
        results("nodefit_lookups_total", timeout=RISING, spec=RISING),
        results("nodefit_lookups_total", timeout=RISING, spec=FAST),
        results("nodefit_lookups_total", not_found=FAST),
    ),
    "NodefitPrivateImagesUnchecked": (
        unchecked("unauthorized", ONCE_LATELY),
        unchecked("unauthorized", ONCE_LONG_AGO),
    ),
    "NodefitImagesUnchecked": (unchecked("invalid", ONCE_LATELY), unchecked("not_found", RISING)),
    "NodefitExaminerDown": (
        {UP_EXAMINER: "1x10 stale"},
        {UP_EXAMINER: ONE, "nodefit_examiner_leader": BRIEFLY_ZERO, "nodefit_profiles_listed": ONE},
        {"nodefit_profiles_listed": ONE},
    ),
    "NodefitExaminerBehind": (
        {"nodefit_examiner_longest_wait_seconds": "40x70", "nodefit_examiner_leader": ONE},
        {"nodefit_examiner_longest_wait_seconds": "40x70", "nodefit_examiner_leader": ZERO},
        {"nodefit_examiner_longest_wait_seconds": "20x70", "nodefit_examiner_leader": ONE},
    ),
    "NodefitExaminerWritesFailing": (
        results("nodefit_examiner_writes_total", failed=RISING),
        results("nodefit_examiner_writes_total", failed=ONCE_LATELY, conflict=FAST),
    ),
    "NodefitImagesNotRead": (
        results("nodefit_examiner_readings_total", unreadable=ONCE_LATELY),
        results("nodefit_examiner_readings_total", unreadable=ONCE_LONG_AGO, deferred=RISING),
    ),
    "NodefitPodsCrashedOnUnfitNodes": (
        {"nodefit_node_crashes_total": ONCE_LATELY},
        {"nodefit_node_crashes_total": ONCE_LONG_AGO},
    ),
    "NodefitPodsKeepCrashing": (
        {'nodefit_crashing_pods{outcome="no_home"}': ONE},
        {'nodefit_crashing_pods{outcome="evicting"}': BRIEFLY_ONE},
    ),
    "NodefitRepairWritesFailing": (
        results("nodefit_repair_writes_total", failed=RISING),
        results("nodefit_repair_writes_total", failed=ONCE_LATELY, conflict=FAST),
    ),
    "NodefitPoolIsolated": (
        {"nodefit_isolated_pools": BRIEFLY_ONE},
        {"nodefit_isolated_pools": ZERO},
    ),
    "NodefitRolloutStateUnavailable": gauge_at_zero("nodefit_rollout_state_healthy"),
    "NodefitStaleNodes": of_twenty_nodes("nodefit_pool_stale_nodes", 3, 2),
    "NodefitPoolPartlyReporting": of_twenty_nodes("nodefit_pool_reporting_nodes", 19, 20, 0),
    "NodefitFeatureSetsDiffer": of_twenty_nodes("nodefit_pool_feature_sets", 2, 1),
    "NodefitConfigsDiffer": (configs("1a", "2b"), configs("1a", "1a")),
    "NodefitPodsFitNowhere": (
        results("nodefit_decisions_total", none_fit=FAST, some_fit=RISING),
        results("nodefit_decisions_total", none_fit=RISING, some_fit=FAST),
    ),
    "NodefitUpdatesRefused": (
        rejections("update", "enforce"),
        rejections("update", "enforce", ONCE_LATELY),
        rejections("filter", "enforce"),
    ),
    "NodefitAuditWouldReject": (rejections("filter", "audit"), rejections("filter", "audit", FLAT)),
    "NodefitPodsGatedTooLong": (
        {"nodefit_steering_longest_wait_seconds": "0+60x70"},
        {"nodefit_steering_longest_wait_seconds": "200x70"},
    ),
    "NodefitSteeringWritesFailing": (
        results("nodefit_steering_writes_total", failed=RISING),
        results("nodefit_steering_writes_total", failed=ONCE_LATELY, conflict=FAST),
    ),
    "NodefitForecastWrong": (
        {"nodefit_steering_wrong_forecasts_total": ONCE_LATELY},
        {"nodefit_steering_wrong_forecasts_total": ONCE_LONG_AGO},
    ),
}
# The other way in which an alert can fire.
ALSO_FIRING = [
    ("NodefitDown", {UP_A: "1x10 stale"}),
    ("NodefitWatchBroken", {'nodefit_watch_healthy{resource="pods"}': ZERO}),
    (
        "NodefitExaminerDown",
        {UP_EXAMINER: ONE, "nodefit_examiner_leader": ONE, "nodefit_profiles_listed": ZERO},
    ),
    ("NodefitCallsRefused", {"nodefit_limit_refusals_total": RISING}),
]


def promtool_case(name, series, firing):
    inputs = [{"series": key, "values": values} for key, values in {UP_A: ONE, **series}.items()]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "70m",
        "exp_samples": [{"labels": f'{{alertname="{each}"}}', "value": 1} for each in firing],
    }
    return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": [check]}


def test_each_alert_fires_and_stays_quiet(tmp_path):
    assert list(CASES) == [rule["alert"] for rule in alert_rules()]
    tests = [promtool_case(f"{alert} also fires", series, [alert]) for alert, series in ALSO_FIRING]
    for alert, (firing, *quiet) in CASES.items():
        assert quiet
        tests.append(promtool_case(f"{alert} fires", firing, [alert]))
        tests += [promtool_case(f"{alert} stays quiet", series, []) for series in quiet]
    file = tmp_path / "alerts_test.yaml"
    file.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", file)


def test_each_alert_links_to_its_runbook_entry():
    runbook = "docs/guides/runbook.md"
    entries = re.findall(r"^#+ (Nodefit\w+)$", (ROOT / runbook).read_text(), re.M)
    links = [(rule["alert"], rule["annotations"]["runbook_url"]) for rule in alert_rules()]
    assert sorted(links) == sorted((each, f"{runbook}#{each.lower()}") for each in entries)
