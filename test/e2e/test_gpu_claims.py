"""GPUs that are claimed through Dynamic Resource Allocation, on a real API server."""

import json

import pytest

from harness.api_proxy import ApiProxy
from harness.claims import claim, claiming_pod
from harness.command import nodefit
from harness.objects import gpu_node, pod

pytest_plugins = ["harness.lookups"]

BOTH = ["new", "old"]
GROUP = "/apis/resource.k8s.io"


@pytest.fixture
def image(plane, scripted):
    plane.api.create_all([gpu_node("old", "11.8"), gpu_node("new", "12.4")])
    config = {"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=12.4"]}}
    return scripted.tag("llm:3", scripted.manifest("llm", config=config))


@pytest.fixture
def proxy(plane, closing):
    return closing(ApiProxy(plane))


@pytest.fixture
def template(plane, cleanup):
    item = claim("gpu", template=True, gpu="gpu.nvidia.com")
    plane.api.create(item)
    cleanup.callback(plane.api.delete, item)
    return item


def explain(server, kubeconfig, workload):
    flags = ("--kubeconfig", kubeconfig, "--config", server.config_file)
    return nodefit("explain", "-f", "-", *flags, stdin=json.dumps(workload)).stdout


def answer_with(proxy, status, prefix=GROUP):
    def intercept(call):
        if call.path.startswith(prefix):
            call.reply(status, b"{}")
        return call.path.startswith(prefix)

    proxy.intercept = intercept


def test_claims_are_listed_and_followed(plane, proxy, fleet, serve, image, template):
    server = serve("--kubeconfig", proxy.kubeconfig, **fleet.config())

    def expect(claimed, names):
        workload = claiming_pod(image, claimed)
        server.wait_until(str(names), lambda: server.filter(workload, BOTH)[0] == names)

    expect(template, ["new"])
    assert "1 of 2 nodes fit" in explain(server, plane.kubeconfig, claiming_pod(image, template))
    shared = claim("shared", gpu="mig.nvidia.com")
    expect(shared, BOTH)
    plane.api.create(shared)
    expect(shared, ["new"])
    plane.api.delete(shared)
    expect(shared, BOTH)
    assert not [path for path in proxy.paths if "/namespaces/default/resourceclaim" in path]


def test_a_server_that_has_only_a_beta_version(proxy, fleet, serve, image, template):
    def intercept(call):
        if call.path.startswith(f"{GROUP}/v1/"):
            call.reply(404, b"{}")
            return True
        call.path = call.path.replace("/v1beta1/", "/v1/")
        return False

    proxy.intercept = intercept
    server = serve("--kubeconfig", proxy.kubeconfig, **fleet.config())
    workload = claiming_pod(image, template)
    server.wait_until("the list", lambda: server.filter(workload, BOTH)[0] == ["new"])
    watch = f"{GROUP}/v1beta1/resourceclaimtemplates?watch="
    server.wait_until("the watch", lambda: any(watch in path for path in list(proxy.paths)))


def test_only_pods_with_claims_wait_for_the_list(proxy, fleet, serve, image, template):
    answer_with(proxy, 500)
    server = serve("--kubeconfig", proxy.kubeconfig, **fleet.config())
    assert server.filter(pod("p", image), BOTH)[0] == BOTH
    workload = claiming_pod(image, template)
    assert "still loading the cluster's resource claims" in server.filter(workload, BOTH)[1]["new"]
    proxy.intercept = lambda call: False
    server.wait_until("the list", lambda: server.filter(workload, BOTH)[0] == ["new"])


@pytest.mark.parametrize("status", [403, 404])
def test_without_the_api_or_the_right_pods_are_placed(proxy, fleet, serve, image, template, status):
    answer_with(proxy, status)
    server = serve("--kubeconfig", proxy.kubeconfig, **fleet.config())
    workload = claiming_pod(image, template)
    server.wait_until("the answer", lambda: server.filter(workload, BOTH)[0] == BOTH, timeout=10)
    assert server.metric("nodefit_watch_errors_total") == 0
    said = explain(server, proxy.kubeconfig, workload)
    assert ("a GPU that it claims gets no CUDA check" in said) == (status == 403)

    answer_with(proxy, 403, f"{GROUP}/v1/resourceclaim")
    assert "1 of 2 nodes fit" in explain(server, proxy.kubeconfig, workload)
