"""GPUs that are claimed through Dynamic Resource Allocation, from files."""

import json

import pytest

from harness.claims import claim, claiming_pod
from harness.command import nodefit
from harness.objects import gpu_node, pod
from harness.serve import write_config, write_objects

pytest_plugins = ["harness.lookups"]

BOTH = ["new", "old"]
MIXED = claim("mixed", gpu="gpu.nvidia.com", nic="sriov.example.com")
TEMPLATE = claim("slice", template=True, gpu="mig.nvidia.com")
ELSEWHERE = claim("theirs", "other", gpu="gpu.nvidia.com")
NODES = [gpu_node("old", "11.8"), gpu_node("new", "12.4")]


@pytest.fixture
def image(scripted):
    config = {"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=12.4"]}}
    return scripted.tag("llm:3", scripted.manifest("llm", config=config))


def test_the_filter_judges_the_containers_that_get_a_gpu(fleet, serve_fleet, image):
    write_objects(fleet.file, [*NODES, MIXED, TEMPLATE, ELSEWHERE])
    server = serve_fleet()

    def passing(workload):
        return server.filter(workload, BOTH)[0]

    assert passing(claiming_pod(image, TEMPLATE)) == ["new"]
    assert passing(claiming_pod(image, MIXED)) == ["new"]
    assert passing(claiming_pod(image, MIXED, request="gpu")) == ["new"]
    assert passing(claiming_pod(image, MIXED, request="nic")) == BOTH
    assert passing(claiming_pod(image, ELSEWHERE)) == BOTH
    assert passing(claiming_pod(image, claim("slice"))) == BOTH  # Only a template has that name.

    unused = claiming_pod(image, TEMPLATE)
    del unused["spec"]["containers"][0]["resources"]["claims"]
    assert passing(unused) == BOTH
    lifted = claiming_pod(image, TEMPLATE)
    lifted["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_DISABLE_REQUIRE", "value": "true"}]
    assert passing(lifted) == BOTH

    for name, expected in (("gpu.nvidia.com", ["new"]), ("gpu.example.com", BOTH)):
        extended = pod("p", image)
        limits = {f"deviceclass.resource.kubernetes.io/{name}": "1"}
        extended["spec"]["containers"][0]["resources"]["limits"] = limits
        assert passing(extended) == expected


def test_explain_reads_a_template_that_comes_with_its_workload(fleet, image, tmp_path):
    write_objects(fleet.file, NODES)
    file = write_objects(tmp_path / "app.json", [claiming_pod(image, TEMPLATE), TEMPLATE])
    config = write_config(tmp_path / "config.yaml", **fleet.config())
    flags = ("--config", config, "--cluster", fleet.file, "-o", "json")
    report = json.loads(nodefit("explain", "-f", file, *flags).stdout)
    assert [each["name"] for each in report["nodes"] if each["fits"]] == ["new"]


def test_no_node_has_to_list_the_resource_of_a_device_class(fleet, image, tmp_path):
    write_objects(fleet.file, NODES)
    workload = pod("p", image)
    limits = {"deviceclass.resource.kubernetes.io/gpu.nvidia.com": "1"}
    workload["spec"]["containers"][0]["resources"]["limits"] = limits
    config = write_config(tmp_path / "config.yaml", **fleet.config())
    flags = ("--config", config, "--cluster", fleet.file)
    said = nodefit("explain", "-f", "-", *flags, stdin=json.dumps(workload)).stdout
    assert "1 of 2 nodes fit" in said and "too little allocatable" not in said
