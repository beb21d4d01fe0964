"""`nodefit explain`, `nodefit audit`, the demo and the command line itself, on files."""

import json
import os
import pty
import subprocess

import pytest
import yaml

from harness.command import BUILD, NODEFIT, ROOT, environment, nodefit
from harness.objects import pod
from harness.process import run
from harness.serve import write_config, write_objects

EXAMPLES = ROOT / "manifests/examples"
SOURCE = ("--config", EXAMPLES / "config.yaml", "--cluster", EXAMPLES / "cluster")
DPDK = "registry.example/dpdk:1.4"


def explain(*args, expect=0):
    return json.loads(nodefit("explain", *args, "-o", "json", expect=expect).stdout)


def scores(output):
    return {each["name"]: each["score"] for each in output["nodes"] if each["fits"]}


def test_a_pod_an_image_and_a_spec_give_the_same_nodes():
    for subject in (
        ("-f", EXAMPLES / "pods/solver.json"),
        ("--image", "registry.example/solver:2"),
        ("--spec", EXAMPLES / "specs/avx512.yaml"),
    ):
        assert scores(explain(*subject, *SOURCE)) == {
            "cpu-1": 4,
            "cpu-2": 4,
            "hpc-1": 10,
            "telco-1": 4,
        }
    assert scores(explain(*subject, "--tags", "avx512", *SOURCE)) == {"hpc-1": 10}


def test_failures_show_the_nodes_values_and_alike_nodes_are_grouped():
    first = explain("--image", DPDK, *SOURCE)["nodes"][0]
    assert first["reason"] == f"node(s) lack kernel.enabledmodule vfio_pci, needed by {DPDK}"
    assert [(each["expression"], each["actual"]) for each in first["failures"]] == [
        ("vfio_pci", "absent"),
        ("enabled=true", "false"),
        ("vendor=8086", "1d0f"),
    ]
    assert "Unfit (2): cpu-1, cpu-2\n" in nodefit("explain", "--image", DPDK, *SOURCE).stdout


def test_every_workload_of_a_file_is_explained(tmp_path):
    def template(image):
        return {"spec": {"template": {"spec": pod("", image)["spec"]}}}

    cuda = template("registry.example/cuda:12")
    documents = [
        {"kind": "Service", "metadata": {"name": "web"}},
        {"kind": "Deployment", "metadata": {"name": "dpdk"}, **template(DPDK)},
        {"kind": "CronJob", "metadata": {"name": "train"}, "spec": {"jobTemplate": cuda}},
    ]
    (tmp_path / "app.yaml").write_text(yaml.safe_dump_all(documents))
    output = explain("-f", tmp_path / "app.yaml", *SOURCE, expect=1)
    assert set(output) == {"workloads", "placeable", "unjudged"} and not output["placeable"]
    assert {each["name"]: len(scores(each)) for each in output["workloads"]} == {
        "dpdk": 1,
        "train": 0,
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_result(tmp_path, encoding):
    for path in [*EXAMPLES.rglob("*.yaml"), *EXAMPLES.rglob("*.json")]:
        copy = tmp_path / path.relative_to(EXAMPLES)
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    source = ("--config", tmp_path / "config.yaml", "--cluster", tmp_path / "cluster")
    expected = explain("-f", EXAMPLES / "pods/dpdk.json", *SOURCE)
    assert explain("-f", tmp_path / "pods/dpdk.json", *source) == expected


@pytest.mark.parametrize(
    "args, cause",
    [
        (["explain", *SOURCE], "exactly one of"),
        (["explain", "--image", "Bad Name", *SOURCE], "invalid image name"),
        (["explain", "-f", "absent.yaml", *SOURCE], "absent.yaml: No such file"),
        (["explain", "-f", EXAMPLES / "config.yaml", *SOURCE], "found no Pod"),
        (["explain", "--spec", EXAMPLES / "config.yaml", *SOURCE], "config.yaml:3:7"),
        (["explain", "--image", DPDK, "--tags", "x", *SOURCE], 'no set has the tag "x"'),
        (["audit", *SOURCE], "hold no Pod"),
        (["explain", "--image", DPDK], "give --kubeconfig"),
        (["serve", "--listen", "nowhere", *SOURCE], "expected HOST:PORT"),
        (["serve", "--bogus"], "--bogus"),
        ([], "explain"),
    ],
)
def test_mistakes_exit_with_2_and_say_why(args, cause):
    result = nodefit(*args, expect=2)
    assert cause in result.stderr and result.stdout == ""


def test_what_is_passed_over_is_warned_of(tmp_path):
    spec = "version: v1alpha1\ncompatibilities:\n- rules:\n  - name: a\n  matchFeatures: []\n"
    (tmp_path / "spec.yaml").write_text(spec)
    for command in (["explain", *SOURCE], ["validate-node"]):
        stderr = nodefit(*command, "--spec", tmp_path / "spec.yaml").stderr
        assert "spec.yaml:5:3" in stderr and "check its indentation" in stderr

    metadata = {"name": "a", "annotations": {"nodefit.io/tags": "x"}}
    job = {"kind": "Job", "metadata": metadata, "spec": {"template": pod("", DPDK)}}
    result = nodefit("explain", "-f", "-", *SOURCE, stdin=json.dumps(job))
    assert "only in the Pod template" in result.stderr

    orphan = json.dumps({"kind": "NodeFeature", "metadata": {"name": "cpu-1"}})
    result = nodefit("explain", "--image", DPDK, *SOURCE, "--cluster", "-", stdin=orphan)
    assert "lacks the label" in result.stderr

    config = write_config(tmp_path / "c.yaml", images=[{"match": "nginx:*", "skip": True}])
    result = nodefit("explain", "--image", DPDK, "--config", config, *SOURCE[2:])
    assert "starts with no host" in result.stderr and "nginx:*" in result.stderr


def test_an_unreachable_registry_is_could_not_tell(tmp_path, refusing_host):
    host = refusing_host
    config = write_config(tmp_path / "c.yaml", registries=[{"host": host, "plainHTTP": True}])
    source = ("--config", config, "--cluster", EXAMPLES / "cluster")
    assert "cannot look up" in nodefit("explain", "--image", f"{host}/a", *source, expect=2).stderr
    running = write_objects(tmp_path / "pods.json", [pod("a", f"{host}/a", nodeName="cpu-1")])
    assert (
        "1 could not be checked" in nodefit("audit", *source, "--cluster", running, expect=2).stdout
    )


def test_audit_lists_misplaced_pods_by_workload(tmp_path):
    def replica(name, node, phase="Running"):
        item = pod(name, DPDK, nodeName=node)
        owner = {"kind": "ReplicaSet", "name": "router-5d8f", "controller": True}
        item["metadata"].update(ownerReferences=[owner], labels={"pod-template-hash": "5d8f"})
        return {**item, "status": {"phase": phase}}

    fine = [replica("good", "telco-1"), replica("done", "cpu-1", "Failed"), pod("pending", DPDK)]
    source = (*SOURCE, "--cluster", write_objects(tmp_path / "pods.json", fine))
    for flags in (source, (*source, "--cluster", tmp_path / "pods.json")):
        assert nodefit("audit", *flags).stdout.startswith("1 running Pods: 0 do not fit")

    write_objects(tmp_path / "pods.json", [*fine, replica("a", "cpu-1"), replica("b", "hpc-1")])
    result = nodefit("audit", *source, "-o", "json", expect=1)
    (workload,) = json.loads(result.stdout)["unfit"]
    assert workload["workload"] == "Deployment/router"
    assert [each["node"] for each in workload["pods"]] == ["cpu-1", "hpc-1"]
    assert result.stderr == ""

    terminal, device = pty.openpty()
    table = subprocess.run(
        [NODEFIT, "audit", *source], stdout=subprocess.PIPE, stderr=device, env=environment()
    )
    assert b"Checking Pods: 0 of 4" in os.read(terminal, 4096)
    assert b"Deployment/router  2     cpu-1,hpc-1" in table.stdout


def test_help_and_version():
    assert nodefit("--version").stdout.startswith("nodefit 0.")
    assert "--cluster PATH" in nodefit("serve", "--help").stdout


def test_the_demo_shows_who_fits_where():
    output = run("/usr/bin/env", "python3", EXAMPLES / "demo.py", NODEFIT)
    assert "hpc-1    fits, score 10" in output
    assert f"cpu-1    no: node(s) lack kernel.enabledmodule vfio_pci, needed by {DPDK}" in output
    assert "Unfit (1): gpu-old\n  node(s) have CUDA 11.8, but NVIDIA_REQUIRE_CUDA of" in output


def test_the_load_driver_measures_a_generated_fleet(tmp_path, serve):
    fleet = (BUILD / "nodefit-fleet", "--nodes", 40)
    (tmp_path / "fleet.jsonl").write_text(run(*fleet, "all"))
    (tmp_path / "names").write_text(run(*fleet, "names"))
    rule = {"match": "bench.test/*", "specFile": str(ROOT / "bench/spec.yaml")}
    server = serve("--cluster", tmp_path / "fleet.jsonl", images=[rule])
    output = run(
        *(BUILD / "nodefit-load", "--address", f"127.0.0.1:{server.port}", "--json"),
        *("--pod", ROOT / "bench/pod.json", "--nodes", tmp_path / "names", "--seconds", 0.1),
    )
    assert {name: row["calls"] for name, row in json.loads(output).items()} == {
        "nodefit": 20,
        "server": 20,
        "floor": 20,
    }
    calls = server.metric("nodefit_requests_total", verb="filter")
    assert server.metric("nodefit_rejections_total", reason="spec") == calls * 20
