"""One Pod cannot take a call's time or the process's memory. `make bench` has the figures."""

import json

import pytest

from harness.costly import costly_spec, node_feature_with_many_modules, request_with_huge_pod
from harness.lookups import NODES
from harness.objects import node, pod
from harness.serve import PLAIN_IMAGE, write_objects

pytest_plugins = ["harness.lookups"]


def test_many_costly_specs_are_finished_beside_the_calls(fleet, scripted, serve_fleet):
    write_objects(fleet.file, [node("one"), node_feature_with_many_modules("one")])
    server = serve_fleet()
    costly = pod("costly", *(scripted.push(f"app:{i}", costly_spec(i)) for i in range(8)))
    assert "still being checked" in server.filter(costly, ["one"])[1]["one"]
    assert server.filter(pod("ordinary", PLAIN_IMAGE), ["one"])[0] == ["one"]
    server.wait_until("the verdict", lambda: server.filter(costly, ["one"])[0] == ["one"])


@pytest.mark.parametrize(
    "limit, words",
    [("pod_values", "200000 values"), ("pod_bytes", "8 MiB"), ("nodes", "1000000 nodes")],
)
def test_a_request_past_a_limit_is_refused_by_name_and_counted(serve_fleet, limit, words):
    server = serve_fleet()
    body = {
        "pod_values": lambda: request_with_huge_pod(PLAIN_IMAGE, 200_000),
        "pod_bytes": lambda: request_with_huge_pod(PLAIN_IMAGE, 9, "x" * (1 << 20)),
        "nodes": lambda: json.dumps({"Pod": {}, "NodeNames": ["n"] * 1_000_001}).encode(),
    }[limit]()
    status, text = server.post("/filter", body)
    assert (status, f"limit of {words}" in text) == (400, True), text
    assert server.metric("nodefit_limit_refusals_total", limit=limit) == 1
    assert server.metric("nodefit_limit_refusals_total") == 1
    assert server.post("/filter", request_with_huge_pod(PLAIN_IMAGE, 199_000))[0] == 200


def test_images_and_pull_secrets_past_their_limits_are_counted(scripted, serve_fleet):
    server = serve_fleet()
    many = pod("many", *(f"{scripted.host}/app:{i}" for i in range(257)))
    assert "limit of 256 images" in server.filter(many, NODES)[1]["bare"]
    assert server.metric("nodefit_rejections_total", reason="too_many_images") == len(NODES)
    assert not scripted.calls
    secrets = [{"name": f"s{i}"} for i in range(65)]
    assert server.filter(pod("app", PLAIN_IMAGE, imagePullSecrets=secrets), NODES)[0] == NODES
    assert server.metric("nodefit_limits_reached_total", limit="pull_secrets") == 1
