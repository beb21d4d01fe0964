"""What a team and an on-call engineer learn from a cluster on which the chart is installed."""

import contextlib
import json
import re
import subprocess

import pytest

from harness.chart import EXTENDER_ONLY, Release, kubectl
from harness.command import environment, nodefit
from harness.control_plane import succeeds
from harness.objects import NODE_FEATURE_CRD, pod
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry
from harness.serve import PLAIN_IMAGE, metric_sum
from harness.tools import tool
from harness.workloads import (
    GPU,
    IMAGE_RULES,
    POOL,
    RDMA,
    SPEC_FILES,
    VFIO,
    custom,
    fleet,
    member,
    template,
    workload,
)

SERVED = {"schedulerName": "nodefit"}
RAY_JOB = custom("ray.io/v1", "RayJob", {"head": {"template": template(GPU, **SERVED)}})
RAY_CRD = {
    **NODE_FEATURE_CRD,
    "metadata": {"name": "rayjobs.ray.io"},
    "spec": {
        **NODE_FEATURE_CRD["spec"],
        "group": "ray.io",
        "names": {"plural": "rayjobs", "kind": "RayJob"},
        "versions": [{**NODE_FEATURE_CRD["spec"]["versions"][0], "name": "v1"}],
    },
}


@pytest.fixture(scope="module")
def release(shared_plane):
    shared_plane.api.create_all([RAY_CRD, *fleet()])
    for name in ("shop", "trial"):
        shared_plane.create_namespace(name)
    config = {
        "images": [*IMAGE_RULES, {"match": "*", "skip": True}],
        "rollout": {"namespaceModes": {"trial": "Audit"}},
        "coverageInterval": "1s",
    }
    values = {"config": config, "files": SPEC_FILES, "webhook": {"timeoutSeconds": 30}}
    return Release(shared_plane, values | EXTENDER_ONLY)


@pytest.fixture(scope="module")
def replica(release, tmp_path_factory):
    with contextlib.closing(release.replica(tmp_path_factory.mktemp("replica"))) as local:
        local.start()
        release.route_webhook(local)
        for item in (pod("p", GPU), workload("Job", "a", GPU), RAY_JOB):
            wait_for("the webhook", lambda: "fits no node" in apply(release.plane, item)[1])
        yield local


@pytest.fixture
def api(release):
    """Unlike the `plane` fixture, this spares the nodes and the release."""
    yield release.plane.api
    kinds = "pods,deployments,cronjobs,daemonsets,rayjobs"
    kubectl(release.plane, "delete", kinds, "--all", "-n", "default", "--wait=false")
    for namespace in ("shop", "trial"):
        release.plane.api.request("DELETE", f"/api/v1/namespaces/{namespace}/pods")


def apply(plane, item, *flags):
    """The exit status and the warnings of a dry run."""
    cluster = (f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.folder}/kubectl")
    result = subprocess.run(
        [tool("kubectl"), *cluster, "apply", "--dry-run=server", "--validate=false", "-f-", *flags],
        input=json.dumps(item),
        capture_output=True,
        text=True,
        env=environment(),
    )
    return result.returncode, result.stderr


def ask(release, *words, expect=0, config="nodefit"):
    source = ("--kubeconfig", release.plane.kubeconfig, "--served-config", config)
    return nodefit(*words, *source, expect=expect)


def verdicts(release, *words, expect):
    report = json.loads(ask(release, "explain", *words, "-o", "json", expect=expect).stdout)
    workloads = report.get("workloads", [report])
    by_name = {f"{each['kind']}/{each['name']}": each["placeable"] for each in workloads}
    assert len(by_name) == len(workloads)
    return by_name


def series(replica, name):
    """The metric's values, by the values of their labels."""
    found = re.findall(rf"^{name}\{{(.*)\}} (\S+)$", replica.metrics(), re.M)
    return {tuple(re.findall(r'"(.*?)"', labels)): float(value) for labels, value in found}


def test_a_dry_run_warns_a_team_that_may_not_read_nodes(release, replica, api):
    plane = release.plane
    rights = ("--verb=get,create", "--resource=pods,deployments,daemonsets,cronjobs,rayjobs")
    kubectl(plane, "create", "role", "team", *rights)
    kubectl(plane, "create", "rolebinding", "team", "--role=team", "--user=dev")
    fitting = workload("Deployment", "a", VFIO, **SERVED)
    wait_for("the role", lambda: apply(plane, fitting, "--as=dev") == (0, ""))
    with pytest.raises(AssertionError, match="Forbidden"):
        kubectl(plane, "get", "nodes", "--as=dev")

    for item, text in [
        (pod("p", GPU, **SERVED), "the Pod fits no node that it can use: 4 node(s) lack"),
        (workload("CronJob", "a", GPU, **SERVED), "the Pod template fits no node"),
        (RAY_JOB, "the Pod template fits no node"),
        (workload("DaemonSet", "a", VFIO, **SERVED), "does not fit 2 of the 4 nodes"),
        (workload("Deployment", "a", VFIO), "does not ask nodefit and steering is off"),
    ]:
        status, stderr = apply(plane, item, "--as=dev")
        (warning,) = stderr.splitlines()
        assert status == 0 and warning.startswith("Warning: nodefit: ") and text in warning


def test_the_webhook_is_not_called_for_writes_that_no_person_makes(release, replica, api):
    def calls(write):
        before = metric_sum(replica.metrics(), "nodefit_requests_total", verb="validate")
        write()
        return metric_sum(replica.metrics(), "nodefit_requests_total", verb="validate") - before

    def create_as(user, name):
        flags = (f"--as={user}", "--as-group=system:masters", "--validate=false", "-f-")
        item = workload("Deployment", name, GPU)
        return lambda: kubectl(release.plane, "create", *flags, stdin=json.dumps(item))

    def patch(change):
        return lambda: api.patch("/apis/apps/v1/namespaces/default/deployments/own", change)

    assert calls(create_as("dev", "own")) == 1
    assert calls(patch({"spec": {"replicas": 2}})) == 1
    assert calls(patch({"metadata": {"labels": {"a": "b"}}})) == 0
    assert calls(create_as("system:kube-controller-manager", "a")) == 0
    assert calls(create_as("system:serviceaccount:kube-system:cronjob-controller", "b")) == 0
    owned = workload("Deployment", "owned", GPU)
    owned["metadata"]["ownerReferences"] = member("App/a", GPU)["metadata"]["ownerReferences"]
    assert calls(lambda: api.create(owned)) == 0


def test_audit_mode_tells_a_pod_that_it_was_bound_to_an_unfit_node(release, replica, api):
    for name, pool in (("fit", "net"), ("unfit", "web")):
        api.create(pod(name, VFIO, namespace="trial", nodeSelector={POOL: pool}, **SERVED))
        node = api.bound_node(name, "trial", timeout=60)
    (event,) = wait_for("the Event", lambda: api.events("BoundToUnfitNode", "trial"))
    assert (event["type"], event["involvedObject"]["name"]) == ("Warning", "unfit")
    assert f"Node {node} does not fit" in event["message"] and "vfio_pci" in event["message"]
    assert metric_sum(replica.metrics(), "nodefit_unfit_bindings_total") == 1


def test_stuck_pods_are_counted_by_namespace_and_by_what_the_nodes_lack(replica, api):
    pods = [
        pod("a", GPU, **SERVED),
        pod("b", GPU, **SERVED),
        pod("pinned", RDMA, namespace="shop", nodeSelector={POOL: "web"}, **SERVED),
        pod("too-large", VFIO, cpu="1000", **SERVED),
    ]
    api.create(pods[-1])
    api.pending_message("too-large", "Insufficient cpu")
    api.create_all(pods[:-1])
    nvidia = ("default", "kernel.loadedmodule nvidia")
    rdma = ("shop", "kernel.loadedmodule ib_core")
    wait_for("the count", lambda: series(replica, "nodefit_stuck_pods") == {nvidia: 2, rdma: 1}, 60)
    ages = "nodefit_stuck_longest_seconds"
    earlier = series(replica, ages)
    api.delete(pods[0])
    api.delete(pods[2])
    wait_for("a lower count", lambda: series(replica, "nodefit_stuck_pods") == {nvidia: 1}, 60)
    assert set(earlier) == {nvidia, rdma}
    wait_for("the age to grow", lambda: series(replica, ages)[nvidia] > earlier[nvidia])


def test_the_series_of_stuck_pods_are_bounded(replica, api):
    names = [f"team-{i}" for i in range(205)]
    kind = {"apiVersion": "v1", "kind": "Namespace"}
    api.create_all({**kind, "metadata": {"name": name}} for name in names)
    pods = [pod("a", GPU, namespace=name, **SERVED) for name in names]
    pods.append(pod("b", GPU, namespace=names[-1], **SERVED))
    api.create_all(pods)
    wait_for("all Pods", lambda: sum(series(replica, "nodefit_stuck_pods").values()) == 206, 120)
    groups = series(replica, "nodefit_stuck_pods")
    for each in pods:
        api.delete(each)
    assert len(groups) == 200 and groups["other", "other"] == 6
    assert groups[names[-1], "kernel.loadedmodule nvidia"] == 2


def test_coverage_is_counted_by_pod_and_by_image(replica, api):
    api.create_all(
        [
            pod("a", VFIO, nodeName="net-1", **SERVED),
            pod("b", VFIO, RDMA, nodeName="hpc-1", **SERVED),
            pod("half", VFIO, PLAIN_IMAGE, nodeName="net-1", **SERVED),
            pod("unserved", GPU),
        ]
    )

    def counts(name):
        return {labels[0]: value for labels, value in series(replica, name).items() if value}

    expected = {"spec": 2, "skipped": 1, "unserved": 1}
    wait_for("the survey", lambda: counts("nodefit_coverage_pods") == expected, 60)
    assert counts("nodefit_coverage_images") == {"spec": 2, "skipped": 1}


def test_explain_reads_workloads_from_the_cluster_as_kubectl_names_them(release, api):
    web, nightly = workload("Deployment", "web", VFIO), workload("CronJob", "nightly", GPU)
    volcano = member("Job/batch", RDMA)
    volcano["metadata"]["ownerReferences"][0]["apiVersion"] = "batch.volcano.sh/v1alpha1"
    pods = [volcano, member("Deployment/web", VFIO), pod("db", VFIO, namespace="shop")]
    api.create_all([web, nightly, *pods])
    wait_for("the CRD", lambda: succeeds(lambda: api.create(RAY_JOB)))
    for words in (["deploy/web"], ["Deployment", "web"], ["deployments.apps"], ["-l", "app=web"]):
        assert verdicts(release, *words, expect=0) == {"Deployment/web": True}
    assert verdicts(release, "rayjob/job", "cj/nightly", expect=1) == {
        "RayJob/job": False,
        "CronJob/nightly": False,
    }
    assert verdicts(release, "po/db", "-n", "shop", expect=0) == {"Pod/db": True}
    in_default = {"Deployment/web": True, "CronJob/nightly": False, "Job/batch": True}
    assert verdicts(release, "-n", "default", expect=1) == in_default
    everywhere = {**in_default, "Pod/db": True}
    everywhere |= {"Deployment/nodefit": True, "Deployment/nodefit-examiner": True}
    assert verdicts(release, "-A", expect=1) == everywhere

    result = ask(release, "explain", "deploy/absent", "deploy/web", expect=2)
    assert '"absent" not found' in result.stderr and "Deployment/web: 2 of 4" in result.stdout
    assert 'mean "deployment"?' in ask(release, "explain", "deploymnt/web", expect=2).stderr


def test_a_context_gives_the_namespace(release, api, tmp_path):
    api.create(pod("db", VFIO, namespace="shop"))
    config = json.loads(release.plane.kubeconfig.read_text())
    context = {**config["contexts"][0]["context"], "namespace": "shop"}
    config["contexts"].append({"name": "shop", "context": context})
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    words = ("explain", "pod/db", "--served-config", "nodefit")
    env = {"KUBECONFIG": str(tmp_path / "kubeconfig")}
    assert nodefit(*words, "--context", "shop", env=env).stdout.startswith("db: 2 of 4 nodes fit")
    assert '"db" not found' in nodefit(*words, env=env, expect=2).stderr


def test_audit_and_what_if_read_the_cluster(release, api):
    api.create_all([member("StatefulSet/db", RDMA, "hpc-1"), workload("CronJob", "nightly", RDMA)])
    audit = json.loads(ask(release, "audit", "--require-coverage", "-o", "json").stdout)
    assert audit["images"] == [
        {"image": RDMA, "coverage": "spec", "pods": 1, "namespaces": ["default"]}
    ]
    result = ask(release, "what-if", "--remove-pool", "hpc", "-o", "json", expect=1)
    stranded = {each["workload"]: each["pods"] for each in json.loads(result.stdout)["stranded"]}
    assert stranded == {"StatefulSet/db": 1, "CronJob/nightly": 0}


def test_the_served_config_has_the_charts_rules_and_modes(release):
    in_audit = "In Audit mode, the scheduler is still allowed"
    words = ("explain", "--image", VFIO, "-n")
    assert in_audit in ask(release, *words, "trial").stdout
    text = ask(release, *words, "shop", config="nodefit/nodefit").stdout
    assert "2 of 4 nodes fit" in text and in_audit not in text
    assert "is not installed" in ask(release, *words, "shop", config="shop", expect=2).stderr


def test_a_served_config_runs_no_program_and_reads_no_local_file(release, api, tmp_path, cleanup):
    def serve_config(name, **config):
        text = json.dumps({"apiVersion": "nodefit.io/v1alpha1", "kind": "Config", **config})
        kind = {"apiVersion": "v1", "kind": "ConfigMap"}
        api.create({**kind, "metadata": {"name": name}, "data": {"config.yaml": text}})
        (tmp_path / name).write_text(text)
        return f"default/{name}"

    registry = cleanup.enter_context(contextlib.closing(ScriptedRegistry()))
    registry.scheme, registry.users = "Basic", {"me": "secret"}
    words = ("explain", "--image", registry.push("private:1"), "--plain-http")
    helper = tmp_path / "docker-credential-trap"
    login = json.dumps({"Username": "me", "Secret": "secret"})
    helper.write_text(f"#!/bin/sh\n: > {tmp_path}/ran\necho '{login}'\n")
    helper.chmod(0o755)
    (tmp_path / "docker.json").write_text('{"credsStore": "trap"}')
    where = serve_config("helper", lookups={"dockerConfigFile": str(tmp_path / "docker.json")})
    flags = (*words, "--kubeconfig", release.plane.kubeconfig)
    env = {"PATH": str(tmp_path)}
    assert "cannot look up" in nodefit(*flags, "--served-config", where, env=env, expect=2).stderr
    assert not (tmp_path / "ran").exists()
    # The same config does run the helper if it is the user's own.
    nodefit(*flags, "--config", tmp_path / "helper", env=env)
    assert (tmp_path / "ran").exists()

    spec = tmp_path / "spec.json"
    spec.write_text(SPEC_FILES["vfio_pci.json"])
    for name, config in {
        "spec": {"images": [{"match": "*", "specFile": str(spec)}]},
        "profile": {"gardener": {"cloudProfileFile": str(spec), "shootFile": str(spec)}},
    }.items():
        result = ask(release, *words, config=serve_config(name, **config), expect=2)
        assert "no local file is read" in result.stderr
