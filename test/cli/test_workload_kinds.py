"""`nodefit explain` finds the Pod templates of any kind of object, or says that it did not."""

import json

import pytest
import yaml

from harness.command import nodefit
from harness.objects import pod
from harness.serve import PLAIN_IMAGE
from harness.workloads import GPU, POOL, RDMA, VFIO, Dump, custom, fleet, template, workload

FITS, MISFITS = template(VFIO), template(GPU)
TERM = {"matchExpressions": [{"key": POOL, "operator": "In", "values": ["web"]}]}


def requiring(required):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return Dump(tmp_path_factory.mktemp("dump"), fleet())


def usable_nodes(dump, item, expect):
    """For each Pod template, in order."""
    report = dump.report("explain", "-f", "-", given=[item], expect=expect)
    assert report["unjudged"] == []
    return [
        [node["name"] for node in each["nodes"] if node["fits"] and node["eligible"]]
        for each in report.get("workloads", [report])
    ]


def argo(*templates, **spec):
    return custom("argoproj.io/v1alpha1", "Workflow", {"templates": list(templates), **spec})


# In each, the first template fits and the second does not.
KINDS = {
    "JobSet": {
        "replicatedJobs": [{"template": {"spec": {"template": each}}} for each in (FITS, MISFITS)]
    },
    "RayJob": {
        "rayClusterSpec": {
            "headGroupSpec": {"template": FITS},
            "workerGroupSpecs": [{"template": MISFITS}],
        }
    },
    "PyTorchJob": {
        "pytorchReplicaSpecs": {"Master": {"template": FITS}, "Worker": {"template": MISFITS}}
    },
    "Job": {"schedulerName": "volcano", "tasks": [{"template": FITS}, {"template": MISFITS}]},
    "LeaderWorkerSet": {
        "leaderWorkerTemplate": {"leaderTemplate": FITS, "workerTemplate": MISFITS}
    },
    "Unheard": {"stages": [{"podSpec": FITS["spec"]}, {"a": {"b": [MISFITS["spec"]]}}]},
}


@pytest.mark.parametrize("kind", KINDS)
def test_templates_are_found_by_their_shape(dump, kind):
    item = custom("example.test/v1", kind, KINDS[kind])
    assert usable_nodes(dump, item, expect=1) == [["hpc-1", "net-1"], []]


def test_each_of_several_templates_is_named_by_its_path(dump):
    item = custom("kubeflow.org/v1", "PyTorchJob", KINDS["PyTorchJob"])
    path = "spec.pytorchReplicaSpecs.Worker.template"
    text = dump.text("explain", "-f", "-", given=[item], expect=1)
    assert f"PyTorchJob/job: 0 of 4 nodes fit ({path})\n" in text
    worker = dump.report("explain", "-f", "-", given=[item], expect=1)["workloads"][1]
    described = [worker[key] for key in ("kind", "name", "namespace", "template", "placeable")]
    assert described == ["PyTorchJob", "job", "default", path, False]


def test_an_argo_workflow_has_a_pod_for_each_template_that_runs_something(dump):
    item = argo(
        {"name": "main", "steps": [[{"name": "a", "inline": {"container": {"image": VFIO}}}]]},
        {"name": "run", "script": {"image": "{{workflow.parameters.solver}}"}, "nodeSelector": {}},
        {"name": "set", "containerSet": {"containers": [{"image": PLAIN_IMAGE}]}},
        {"name": "sidecar", "container": {"image": PLAIN_IMAGE}, "sidecars": [{"image": GPU}]},
        arguments={"parameters": [{"name": "solver", "value": RDMA}]},
        nodeSelector={POOL: "net"},
    )
    expected = [["net-1"], ["hpc-1"], ["net-1"], []]
    assert usable_nodes(dump, item, expect=1) == expected
    cron = custom(item["apiVersion"], "CronWorkflow", {"workflowSpec": item["spec"]})
    assert usable_nodes(dump, cron, expect=1) == expected


@pytest.mark.parametrize(
    "api_version, spec",
    [
        (
            "sparkoperator.k8s.io/v1beta2",
            {"image": VFIO, "driver": {"nodeSelector": {POOL: "net"}}, "executor": {"image": RDMA}},
        ),
        (
            "spark.apache.org/v1",
            {
                "sparkConf": {
                    "spark.kubernetes.container.image": VFIO,
                    "spark.kubernetes.driver.node.selector." + POOL: "net",
                    "spark.kubernetes.executor.container.image": RDMA,
                }
            },
        ),
    ],
)
def test_a_spark_application_has_a_driver_and_executors(dump, api_version, spec):
    item = custom(api_version, "SparkApplication", spec)
    assert usable_nodes(dump, item, expect=0) == [["net-1"], ["hpc-1"]]


@pytest.mark.parametrize(
    "item, cause",
    [
        (custom("example.test/v1", "Database", {"image": GPU}), "is in no Pod template"),
        (custom("example.test/v1", "Chart", {"image": {"repository": GPU}}), "in no Pod template"),
        (workload("Job", "job", "app.test/$NAME:1"), "is filled in later"),
        (argo({"container": {"image": "{{inputs.parameters.image}}"}}), "is filled in later"),
        (argo({"container": {"image": VFIO}, "podSpecPatch": "nodeSelector: {}"}), "podSpecPatch"),
        (custom("batch/v1", "Job", {"template": {"spec": {"containers": [{}]}}}), "names no image"),
        (custom("example.test/v1", "Puller", {"images": [GPU]}), "is in no Pod template"),
        (custom("trainer.kubeflow.org/v1", "TrainJob", {"runtimeRef": {}}), "in another object"),
        (argo(workflowTemplateRef={"name": "a"}), "in another object"),
        (argo({"steps": [[{"templateRef": {"name": "a"}}]]}), "in another object"),
        *(
            (workload("Job", "job", VFIO, affinity=requiring(each)), "list of nodeSelectorTerms")
            for each in (TERM, [TERM], {"nodeSelectorTerms": TERM}, {"nodeSelectorTerms": []})
        ),
    ],
)
def test_an_image_that_is_not_judged_is_named_and_never_passes(dump, item, cause):
    report = dump.report("explain", "-f", "-", given=[item, pod("fine", VFIO)], expect=2)
    (unjudged,) = report["unjudged"]
    assert unjudged["object"] == f"{item['kind']}/job" and cause in unjudged["cause"]
    assert [(each["name"], each["placeable"]) for each in report["workloads"]] == [("fine", True)]
    dump.text("explain", "-f", "-", given=[item, pod("misfit", GPU)], expect=1)


def test_objects_that_run_nothing_are_passed_over(dump):
    others = [
        {"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"image": GPU}},
        {"kind": "Service", "metadata": {"name": "a"}, "spec": {"selector": {"image": "b"}}},
    ]
    report = dump.report("explain", "-f", "-", given=[*others, pod("fine", VFIO)])
    assert (report["name"], report["unjudged"]) == ("fine", []) and "workloads" not in report


def test_a_failed_look_up_or_a_broken_file_leaves_the_other_verdicts(tmp_path, refusing_host):
    host = refusing_host
    dump = Dump(tmp_path, fleet(), registries=[{"host": host, "plainHTTP": True}])
    folder = tmp_path / "manifests"
    folder.mkdir()
    (folder / "a.yaml").write_text("a: b: c\n")
    (folder / "b.json").write_text(json.dumps(workload("Job", "lost", f"{host}/app:1")))
    (folder / "c.json").write_text(json.dumps(workload("Job", "fine", VFIO)))
    result = nodefit("explain", "-f", folder, *dump.flags, expect=2)
    assert result.stdout.startswith("Job/fine: 2 of 4 nodes fit\n")
    assert "a.yaml:1:" in result.stderr
    assert f"cannot judge Job/lost: cannot look up {host}/app:1" in result.stderr


def test_an_argo_step_is_placed_by_the_template_that_calls_it(dump):
    tasks = [{"template": "run"}, {"template": "own"}, {"inline": {"container": {"image": VFIO}}}]
    item = argo(
        {"name": "on-web", "nodeSelector": {POOL: "web"}, "dag": {"tasks": tasks}},
        {"name": "anywhere", "steps": [[{"template": "run"}, {"template": "run"}]]},
        {"name": "run", "container": {"image": VFIO}},
        {"name": "own", "container": {"image": VFIO}, "nodeSelector": {POOL: "hpc"}},
        nodeSelector={POOL: "net"},
    )
    assert usable_nodes(dump, item, expect=1) == [[], [], ["net-1"], ["hpc-1"]]
    text = dump.text("explain", "-f", "-", given=[item], expect=1)
    assert "(templates[run] called by on-web)" in text


def test_two_objects_without_a_separator_are_not_judged_as_one(dump):
    text = "".join(yaml.safe_dump(pod("p", image)) for image in (VFIO, GPU))
    result = nodefit("explain", "-f", "-", *dump.flags, stdin=text, expect=2)
    assert 'repeated key "apiVersion"; put --- between' in result.stderr
