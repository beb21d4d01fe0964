"""What the chart renders for each value, and which values it refuses."""

import base64
import json
import re

import pytest
import yaml

from harness.certs import Authority
from harness.chart import CHART, EXTENDER_ONLY, IMAGE, config_of, find, helm, pod_of, render
from harness.command import ROOT, nodefit
from harness.manual import blocks
from harness.process import run
from harness.prometheus import ALERTS, DASHBOARD
from harness.tools import tool

STATIC = ROOT / "manifests/static-pod"


@pytest.fixture(scope="module")
def defaults():
    return render()


def test_lint():
    assert "0 chart(s) failed" in helm("lint", "--strict", "--kube-version=1.34.3", CHART)


def test_the_defaults(defaults):
    scheduler = config_of(defaults, "nodefit-scheduler")
    preemption = {"name": "DefaultPreemption", "args": {"minCandidateNodesPercentage": 100}}
    assert scheduler["profiles"] == [{"schedulerName": "nodefit", "pluginConfig": [preemption]}]
    assert scheduler["percentageOfNodesToScore"] == 100
    assert scheduler["extenders"][0]["ignorable"] is False
    assert find(defaults, "Deployment")["spec"]["replicas"] == 2
    assert pod_of(defaults)["spec"]["initContainers"][0]["restartPolicy"] == "Always"
    assert "nodefit" in config_of(defaults)["exemptNamespaces"]
    webhooks = find(defaults, "ValidatingWebhookConfiguration")["webhooks"]
    assert [(each["failurePolicy"], each["timeoutSeconds"]) for each in webhooks] == [
        ("Ignore", 2)
    ] * 2
    rules = [rule for each in defaults for rule in each.get("rules", [])]
    assert [rule["verbs"] for rule in rules if "secrets" in rule["resources"]] == [["get"]]
    assert config_of(defaults)["lookups"]["pullSecrets"] == {"enabled": True, "namespaces": []}
    for kind in ("PodDisruptionBudget", "Service"):
        selector = find(defaults, kind)["spec"]["selector"]
        labels = selector.get("matchLabels", selector)
        assert labels.items() <= pod_of(defaults)["metadata"]["labels"].items()


def test_the_versions_agree(defaults):
    version = re.search(r"\d+\.\d+\.\d+", nodefit("--version").stdout)[0]
    static = yaml.safe_load((STATIC / "pod.yaml").read_text())["spec"]["containers"][0]
    for container in (pod_of(defaults)["spec"]["initContainers"][0], static):
        assert container["image"] == f"registry.example/nodefit:{version}"


@pytest.mark.parametrize(
    "cluster, tag",
    [("v1.31.4", "v1.31.4"), ("v1.33.4-eks-1a2b3c", "v1.33.4"), ("v1.32.3+k3s1", "v1.32.3")],
)
def test_the_schedulers_image_follows_the_cluster(cluster, tag):
    image = pod_of(render(cluster))["spec"]["containers"][0]["image"]
    assert image == f"registry.k8s.io/kube-scheduler:{tag}"


def test_scheduler_values_reach_both_programs_and_restart_the_pods(defaults):
    values = {"name": "picky", "ignorable": True, "percentageOfNodesToScore": 0}
    objects = render(scheduler=values, config={"waking": {"perSecond": 5}})
    scheduler = config_of(objects, "nodefit-scheduler")
    (static,) = yaml.safe_load((STATIC / "scheduler.yaml").read_text())["profiles"]
    assert scheduler["profiles"] == [{**static, "schedulerName": "picky"}]
    assert scheduler["extenders"][0]["ignorable"] is True
    assert scheduler["percentageOfNodesToScore"] == 0
    assert config_of(objects)["schedulerNames"] == ["picky"]
    assert config_of(objects)["waking"] == {"perSecond": 5, "percentageOfNodesToScore": 0}
    assert pod_of(objects)["metadata"] != pod_of(defaults)["metadata"]
    probe = pod_of(objects)["spec"]["containers"][0]["livenessProbe"]
    assert probe["httpGet"]["port"] == "scheduler"


def test_the_scheduler_emulates_a_version_only_when_told_to(defaults):
    assert "emulated" not in json.dumps(pod_of(defaults))
    (scheduler,) = pod_of(render(scheduler={"emulatedVersion": "1.33"}))["spec"]["containers"]
    assert "--emulated-version=1.33" in scheduler["args"]
    # Unquoted in YAML, 1.40 would become 1.4.
    for mistake in (1.33, "v1.33", "1.33.2"):
        with pytest.raises(AssertionError, match="emulatedVersion"):
            render(scheduler={"emulatedVersion": mistake})


def test_a_change_of_nodefits_config_restarts_nothing(defaults):
    objects = render(config={"mode": "Audit"})
    assert config_of(objects)["mode"] == "Audit"
    assert pod_of(objects) == pod_of(defaults)


@pytest.mark.parametrize(
    "namespaces, bindings",
    [
        ([], [("ClusterRoleBinding", None)]),
        (["a", "b"], [("RoleBinding", "a"), ("RoleBinding", "b")]),
    ],
)
def test_pull_secrets_are_granted_where_asked(namespaces, bindings):
    values = {"enabled": True, "namespaces": namespaces}
    objects = render(pullSecrets=values)
    assert config_of(objects)["lookups"]["pullSecrets"] == values
    assert 2 * bindings == [  # For nodefit, and for its examiner.
        (each["kind"], each["metadata"].get("namespace"))
        for each in objects
        if each.get("roleRef", {}).get("name", "").endswith("pull-secrets")
    ]


def test_pull_secrets_can_be_switched_off():
    objects = render(pullSecrets={"enabled": False})
    assert config_of(objects)["lookups"]["pullSecrets"]["enabled"] is False
    assert not any("secrets" in json.dumps(each.get("rules")) for each in objects)


def test_the_static_pod_reads_pull_secrets_as_the_chart_does(defaults):
    config = yaml.safe_load((STATIC / "config.yaml").read_text())
    assert config["lookups"] == config_of(defaults)["lookups"]
    static = list(yaml.safe_load_all((STATIC / "rbac.yaml").read_text()))
    binding = find(static, "ClusterRoleBinding", "nodefit-static-pull-secrets")
    role = find(static, "ClusterRole", binding["roleRef"]["name"])
    assert role["rules"] == find(defaults, "ClusterRole", "nodefit.nodefit.pull-secrets")["rules"]


def test_a_cloud_identity_reaches_the_account_and_restarts_the_pods(defaults):
    annotations = {"azure.workload.identity/client-id": "1"}
    labels = {"azure.workload.identity/use": "true"}
    objects = render(serviceAccount={"annotations": annotations}, podLabels=labels)
    assert find(objects, "ServiceAccount", "nodefit")["metadata"]["annotations"] == annotations
    metadata = pod_of(objects)["metadata"]
    assert labels.items() <= metadata["labels"].items()
    assert metadata["annotations"] != pod_of(defaults)["metadata"]["annotations"]


def test_the_static_pod_has_the_same_role_and_policy(defaults):
    static = [each for file in STATIC.iterdir() for each in yaml.safe_load_all(file.read_text())]
    for name, in_chart in (("", ""), ("-edit", ".edit"), ("-view", ".view")):
        role = find(static, "ClusterRole", f"nodefit-static{name}")
        same = find(defaults, "ClusterRole", f"nodefit.nodefit{in_chart}")
        # The chart knows the examiner's namespace, and so grants the Lease there alone.
        waiting = [] if name else find(defaults, "Role", "nodefit-waiting")["rules"]
        assert role["rules"] == same["rules"] + waiting
        assert role["metadata"].get("labels", {}).items() <= same["metadata"]["labels"].items()
    static_policy, chart_policy = (
        {**find(objects, "ValidatingAdmissionPolicy", name)["spec"], "matchConditions": "its user"}
        for objects, name in ((static, None), (render(**EXTENDER_ONLY), "nodefit.nodefit"))
    )
    assert static_policy == chart_policy


def test_the_monitoring_objects_carry_the_shipped_files():
    enabled = {"enabled": True, "labels": {"release": "metrics"}}
    rule = {**enabled, "docsURL": "https://docs.example/nodefit/"}
    objects = render(
        release="other", serviceMonitor=enabled, prometheusRule=rule, dashboard=enabled
    )
    alerts = ALERTS.read_text().replace(" docs/", " https://docs.example/nodefit/")
    assert find(objects, "PrometheusRule")["spec"] == yaml.safe_load(alerts)
    dashboard = find(objects, "ConfigMap", "other-nodefit-dashboard")
    assert json.loads(dashboard["data"]["nodefit.json"]) == json.loads(DASHBOARD.read_text())

    monitor, service = find(objects, "ServiceMonitor"), find(objects, "Service")
    labels = service["metadata"]["labels"]
    assert monitor["metadata"]["labels"]["release"] == "metrics"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert labels[monitor["spec"]["jobLabel"]] == "nodefit"
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert monitor["spec"]["endpoints"][0]["honorLabels"] is True


def test_the_certificate_can_come_from_elsewhere(tmp_path):
    def parts(**certificate):
        objects = render(webhook={"certificate": certificate})
        assert "Secret" not in (each["kind"] for each in objects)
        volumes = pod_of(objects)["spec"]["volumes"]
        (secret,) = (each["secret"] for each in volumes if "secret" in each)
        return objects, secret["secretName"], find(objects, "ValidatingWebhookConfiguration")

    objects, secret, webhook = parts(source="cert-manager")
    certificate = find(objects, "Certificate", "nodefit")["spec"]
    assert (certificate["secretName"], certificate["dnsNames"]) == (secret, ["nodefit.nodefit.svc"])
    assert webhook["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] == "nodefit/nodefit"

    authority = Authority(tmp_path).cert.read_text()
    _, secret, webhook = parts(source="secret", secretName="mine", caBundle=authority)
    assert secret == "mine"
    bundle = webhook["webhooks"][0]["clientConfig"]["caBundle"]
    assert base64.b64decode(bundle).decode() == authority


def test_the_webhook_for_workloads_never_fails_a_write_and_takes_more_groups():
    values = {
        "failurePolicy": "Fail",
        "namespaceSelector": {"matchLabels": {"team": "a"}},
        "extraWorkloadGroups": ["serving.knative.dev"],
    }
    pods, workloads = find(render(webhook=values), "ValidatingWebhookConfiguration")["webhooks"]
    assert (pods["failurePolicy"], workloads["failurePolicy"]) == ("Fail", "Ignore")
    for key in ("clientConfig", "namespaceSelector"):
        assert workloads[key] == pods[key]
    resources = {rule["apiGroups"][0]: rule["resources"] for rule in workloads["rules"]}
    assert resources["serving.knative.dev"] == resources["ray.io"] == ["*"]
    assert resources[""] == ["replicationcontrollers"]
    # Argo CD shares the group of Argo Workflows, and writes its Applications all the time.
    assert "workflows" in resources["argoproj.io"] and "*" not in resources["argoproj.io"]


def test_without_the_webhook_nothing_of_it_is_left():
    text = json.dumps(render(webhook={"enabled": False})).lower()
    assert "webhook" not in text and "tls" not in text


@pytest.mark.parametrize(
    "values, named",
    [
        ({"image": {"repository": ""}}, "set image.repository"),
        ({"image": {"repository": "r.test/nodefit@sha256:00"}}, "repository"),
        ({"config": {"declaredFeatures": {"kubernetesVersion": 1.40}}}, "kubernetesVersion"),
        ({"replica": 3}, "replica"),
        ({"scheduler": {"percentageOfNodesToScore": 101}}, "percentageOfNodesToScore"),
        ({"scheduler": {"name": "default-scheduler"}}, "name"),
        ({"config": {"mode": "audit"}}, "mode"),
        ({"config": {"lookups": {"pullSecrets": {"enabled": True}}}}, "pullSecrets"),
        ({"webhook": {"certificate": {"source": "secret"}}}, "secretName"),
        ({"webhook": {"extraWorkloadGroups": ["*"]}}, "extraWorkloadGroups"),
    ],
)
def test_a_mistake_is_refused_by_name(values, named):
    with pytest.raises(AssertionError, match=rf"(?s)Error: .*{named}"):
        render(**values)


# Without these, Kubernetes' or nodefit's own default applies, or there is no limit or label.
MAY_BE_TAKEN_OUT = re.compile(
    r"config\.|.*(resources|leaderElection|pullPolicy|cacheSizeLimit|nodeSelector|labels)"
)


def defaults_by_path(values, above=()):
    for key, value in values.items():
        yield (*above, key), value
        if isinstance(value, dict):
            yield from defaults_by_path(value, (*above, key))


def test_a_value_left_empty_is_refused_by_name_unless_it_can_mean_none():
    for path, default in defaults_by_path(yaml.safe_load((CHART / "values.yaml").read_text())):
        values = None
        for key in reversed(path):
            values = {key: values}
        if path[0] == "image" and len(path) > 1:
            values["image"] = {**IMAGE, **values["image"]}
        try:
            render(**values)
        except AssertionError as error:
            assert re.search(rf"missing propert\w+ '{path[-1]}'", str(error)), path
        else:
            assert not default or MAY_BE_TAKEN_OUT.match(".".join(path)), path


def test_the_manuals_values_give_a_config_that_nodefit_accepts(tmp_path):
    (values,) = (each for each in blocks("install.md", "yaml") if each.startswith("image:"))
    examples = ROOT / "manifests/examples"
    spec = examples / "specs/dpdk.yaml"
    flags = ("--kube-version=1.34.3", "--values=-", rf"--set-file=files.dpdk\.yaml={spec}")
    text = run(tool("helm"), "template", "nodefit", CHART, *flags, stdin=values)
    for name, data in find(yaml.safe_load_all(text), "ConfigMap", "nodefit")["data"].items():
        (tmp_path / name).write_text(data)
    source = ("--config", tmp_path / "config.yaml", "--cluster", examples / "cluster")
    report = nodefit("explain", "--image", "registry.example/dpdk:1", *source, "-o", "json")
    nodes = json.loads(report.stdout)["nodes"]
    assert [each["name"] for each in nodes if each["fits"]] == ["telco-1"]


def test_steering_is_on_by_default_beside_the_scheduler(defaults):
    assert config_of(defaults)["steering"]["enabled"] is True
    assert pod_of(defaults)["spec"]["containers"][0]["name"] == "kube-scheduler"
    assert "steering" not in json.dumps(render(**EXTENDER_ONLY)).replace("nodefit_steering", "")


def test_it_renders_the_same_bytes_each_time():
    first, second = (helm("template", "nodefit", CHART, "--kube-version=1.34.3") for _ in range(2))
    assert first == second and "caBundle:" not in first and "kind: Secret" not in first


def test_steering_without_a_scheduler():
    steering = {"enabled": True, "forecastPools": ["gpu"]}
    config = {"steering": {"maxNeeds": 16}}
    objects = render(steering=steering, scheduler={"enabled": False}, config=config)
    assert config_of(objects)["steering"] == {**steering, "maxNeeds": 16, "namespace": "nodefit"}
    assert "kube-scheduler" not in json.dumps(objects)
    assert "startup-taint" in pod_of(objects)["spec"]["tolerations"][0]["key"]
    mutating, _ = find(objects, "MutatingWebhookConfiguration")["webhooks"]
    validating, _ = find(objects, "ValidatingWebhookConfiguration")["webhooks"]
    assert mutating["namespaceSelector"] == validating["namespaceSelector"]

    # The policy must admit each label that can name a pool.
    policy = json.dumps(find(objects, "ValidatingAdmissionPolicy", "nodefit.nodefit"))
    defaults = yaml.safe_load(blocks("configuration.md", "yaml")[0])["rollout"]["poolLabels"]
    assert [each for each in defaults if each not in policy] == []
    assert "steering" not in config_of(render(steering=steering, webhook={"enabled": False}))
