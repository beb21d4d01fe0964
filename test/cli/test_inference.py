"""What is read from a registry in order to infer needs, and when."""

import hashlib
import json
from pathlib import Path

import pytest

from harness.command import nodefit
from harness.lookups import BRIEF_TRUST, RDMA, VFIO, outlast_trust
from harness.objects import gpu_node, gpu_pod, node, node_feature, pod, requirement
from harness.serve import write_config, write_objects

pytest_plugins = ["harness.lookups"]

CUDA_12 = {"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=12.4"]}}
GPUS = ["new", "old"]


def write_gpu_fleet(fleet):
    write_objects(fleet.file, [gpu_node("old", "11.8"), gpu_node("new", "12.4")])


def config_of(scripted, child):
    return json.loads(scripted.content[child["digest"]])["config"]["digest"]


def explain(fleet, workload, *flags, **config):
    file = write_objects(fleet.folder / "pod.json", [workload])
    settings = write_config(fleet.folder / "explain.yaml", **fleet.config(**config))
    source = ("--config", settings, "--cluster", fleet.file)
    return nodefit("explain", "-f", file, *source, *flags, expect=None).stdout


def test_a_config_is_read_once_and_only_for_the_nodes_platforms(fleet, scripted, serve_fleet):
    write_gpu_fleet(fleet)
    amd, arm = (scripted.manifest("llm", f"linux/{each}", CUDA_12) for each in ("amd64", "arm64"))
    tags = [scripted.tag("llm:3", scripted.index([amd, arm])), scripted.tag("llm:amd", amd)]
    server = serve_fleet(lookups={"refreshInterval": "1s"})
    for image in tags:
        assert server.filter(gpu_pod("a", image), GPUS)[0] == ["new"]
    server.wait_until("two refreshes", lambda: scripted.count("manifests/3", "HEAD") >= 2)
    assert scripted.count(config_of(scripted, amd)) == 1
    assert scripted.count(config_of(scripted, arm)) == 0
    assert scripted.count(f"manifests/{arm['digest']}") == 0


def test_a_config_that_is_missing_at_first_is_asked_for_again(fleet, scripted, serve_fleet):
    write_gpu_fleet(fleet)
    child = scripted.manifest("llm", config=CUDA_12)
    image = scripted.tag("llm:3", scripted.index([child]))
    config = scripted.content.pop(config_of(scripted, child))
    server = serve_fleet(lookups={"refreshInterval": "1s"})
    assert server.filter(gpu_pod("a", image), GPUS)[0] == GPUS
    scripted.content[config_of(scripted, child)] = config
    server.wait_until("the config", lambda: server.filter(gpu_pod("a", image), GPUS)[0] == ["new"])


def test_a_new_pod_gets_the_cuda_needs_of_a_tag_that_has_just_moved(fleet, scripted, serve_fleet):
    write_gpu_fleet(fleet)
    cuda_11 = {"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=11.8"]}}
    image = scripted.tag("llm:latest", scripted.manifest("llm", config=cuda_11))
    server = serve_fleet(lookups=BRIEF_TRUST)
    assert server.filter(gpu_pod("a", image), GPUS)[0] == GPUS
    outlast_trust(server, scripted.push("last:1", VFIO))
    scripted.tag("llm:latest", scripted.manifest("llm", config=CUDA_12))
    assert server.filter(gpu_pod("b", image), GPUS)[0] == ["new"]


def test_no_config_of_an_index_is_read_with_inference_off(fleet, scripted, serve_fleet):
    write_gpu_fleet(fleet)
    image = scripted.tag("llm:3", scripted.index([scripted.manifest("llm", config=CUDA_12)]))
    assert serve_fleet(infer={"enabled": False}).filter(gpu_pod("a", image), GPUS)[0] == GPUS
    assert scripted.count("blobs/") == 0


@pytest.mark.parametrize(
    ("scope", "fitting"),
    [
        ({}, GPUS),
        ({"namespace": None}, GPUS),
        ({"platforms": ["linux/amd64"]}, GPUS),
        ({"platforms": ["linux/arm64"]}, ["new"]),
        ({"namespace": "other"}, ["new"]),
    ],
)
def test_a_requirement_switches_inference_off_where_it_applies(
    fleet, scripted, serve_fleet, scope, fitting
):
    image = scripted.tag("llm:3", scripted.manifest("llm", config=CUDA_12))
    switch = requirement("llm", image, infer=False, **scope)
    del switch["spec"]["compatibilities"]
    write_objects(fleet.file, [gpu_node("old", "11.8"), gpu_node("new", "12.4"), switch])
    assert serve_fleet().filter(gpu_pod("a", image), GPUS)[0] == fitting


def test_a_config_that_cannot_be_read_lifts_no_other_check(fleet, scripted):
    fleet.write(rdma="arm64")
    image = scripted.tag("llm:3", scripted.index([scripted.manifest("llm", config=CUDA_12)]))
    scripted.fail("blobs/", 403)
    report = json.loads(explain(fleet, gpu_pod("a", image), "-o", "json"))
    assert [each["name"] for each in report["nodes"] if not each["fits"]] == ["rdma"]
    (warning,) = report["warnings"]
    assert "config for linux/amd64, which could not be read" in warning


def test_a_config_that_hangs_lifts_no_other_check_and_is_read_later(fleet, scripted, serve_fleet):
    nodes = [gpu_node("old", "11.8"), gpu_node("new", "12.4"), node("arm", architecture="arm64")]
    write_objects(fleet.file, nodes)
    image = scripted.tag("llm:3", scripted.index([scripted.manifest("llm", config=CUDA_12)]))
    release = scripted.hold("blobs/")
    server = serve_fleet(lookups={"timeout": "1s", "refreshInterval": "1s"})

    def passing():
        return server.filter(gpu_pod("a", image), ["arm", *GPUS])[0]

    assert passing() == GPUS
    release.set()
    server.wait_until("the config", lambda: passing() == ["new"])


def test_inferred_needs_outlast_a_restart_and_an_outage(fleet, scripted, serve_fleet, tmp_path):
    write_gpu_fleet(fleet)
    image = scripted.tag("llm:3", scripted.index([scripted.manifest("llm", config=CUDA_12)]))
    cache = tmp_path / "cache"
    first = serve_fleet("--cache-dir", cache)
    assert first.filter(gpu_pod("a", image), GPUS)[0] == ["new"]
    first.wait_until("the cache file", lambda: list(cache.glob("image-*.json")))
    scripted.fail("", 500, {"Retry-After": "60"})
    assert serve_fleet("--cache-dir", cache).filter(gpu_pod("a", image), GPUS)[0] == ["new"]


def test_a_cache_of_format_2_stays_readable(fleet, serve_fleet, tmp_path):
    write_gpu_fleet(fleet)
    key = "127.0.0.1:1/llm:3"
    stored = (Path(__file__).parent / "cache-format-2.json").read_bytes()
    (tmp_path / f"image-{hashlib.sha256(key.encode()).hexdigest()}.json").write_bytes(stored)
    # The allow-list fails the look-up before any connection is made.
    config = {"images": [{"match": "127.0.0.1:1/*"}], "lookups": {"allowedHosts": ["none.test"]}}
    server = serve_fleet("--cache-dir", tmp_path, **config)
    assert server.filter(gpu_pod("a", key), GPUS)[0] == ["new"]


def test_an_entry_of_format_1_gains_what_it_lacks(fleet, scripted, serve_fleet, tmp_path):
    write_gpu_fleet(fleet)
    child = scripted.manifest("llm", "linux/amd64/v2", CUDA_12)
    index = scripted.index([child])
    image = scripted.tag("llm:3", index)
    none = {"digest": "", "spec": ""}
    build = {"os": "linux", "architecture": "amd64", "digest": child["digest"], "artifact": none}
    entry = {"key": image, "digest": index["digest"], "artifact": none, "manifests": [build]}
    checksum = hashlib.sha256(json.dumps(entry, separators=(",", ":")).encode()).hexdigest()
    file = tmp_path / f"image-{hashlib.sha256(image.encode()).hexdigest()}.json"
    file.write_text(json.dumps({"version": 1, "sha256": checksum, "entry": entry}))
    server = serve_fleet("--cache-dir", tmp_path)
    assert server.filter(gpu_pod("a", image), GPUS)[0] == ["new"]
    server.wait_until("format 2", lambda: json.loads(file.read_text())["version"] == 2)
    assert json.loads(file.read_text())["entry"]["manifests"][0]["variant"] == "v2"
    assert "damaged" not in server.log()


def test_each_windows_build_has_its_own_spec(fleet, scripted):
    objects = []
    for build in ("17763", "20348", "26100"):
        for module in ("vfio_pci", "ib_core"):
            label = {"node.kubernetes.io/windows-build": f"10.0.{build}"}
            objects.append(node(f"{build}-{module}", label, operatingSystem="windows"))
            objects.append(node_feature(f"{build}-{module}", module))
    write_objects(fleet.file, objects)
    old, new = (scripted.manifest("iis", f"windows/amd64:10.0.{each}.1") for each in (17763, 20348))
    scripted.attach(old["digest"], VFIO)
    scripted.attach(new["digest"], RDMA)
    image = scripted.tag("iis:1", scripted.index([old, new]))
    assert fleet.fitting(image) == ["17763-vfio_pci", "20348-ib_core", "26100-ib_core"]


def test_of_several_variants_the_lowest_counts(fleet, scripted):
    children = [scripted.manifest("csi", f"linux/amd64/{each}") for each in ("v4", "v2", "v3")]
    image = scripted.tag("csi:1", scripted.index(children))
    needs = json.loads(explain(fleet, pod("a", image), "-o", "json"))["needs"]
    assert needs[-1]["origin"] == "variant"
    assert needs[-1]["description"] == "x86-64-v2 (the variant amd64/v2) on linux/amd64"
    assert "containerd and CRI-O may not pull it" in explain(fleet, pod("a", image))
    plain = scripted.tag("csi:2", scripted.index([*children, scripted.manifest("csi")]))
    assert "variant" not in explain(fleet, pod("a", plain), "-o", "json")


def test_explain_says_why_a_score_is_lower_and_what_it_did_not_judge(fleet, scripted):
    write_objects(fleet.file, [gpu_node("a", "12.2")])
    image = scripted.tag("llm:3", scripted.manifest("llm", config=CUDA_12))
    gap = f"node(s) have CUDA 12.2, but NVIDIA_REQUIRE_CUDA of {image} needs 12.4"
    assert f"Fit, score 5 (1): a\n  scored lower: {gap}" in explain(fleet, gpu_pod("a", image))
    assert f"Unfit (1): a\n  {gap}" in explain(fleet, gpu_pod("a", image), infer={"cuda": "Exact"})
    assert "only in a container that requests a GPU" in explain(fleet, pod("a", image))
    # Helm turns an unquoted Off into false.
    assert "scored lower" not in explain(fleet, gpu_pod("a", image), infer={"cuda": False})
