"""The values that fit the chart to a platform, and its checks of nodefit's config."""

import json

import pytest
import yaml

from harness.chart import CHART, config_of, find, pod_of, render
from harness.manual import blocks

DIGEST = "sha256:" + "4f" * 32
REPOSITORY = "registry.example/nodefit"
STEERING = {"enabled": True}


def test_a_digest_pins_every_container():
    image = {"repository": REPOSITORY, "tag": "1", "digest": DIGEST}
    objects = render(image=image, scheduler={"image": {"digest": DIGEST}}, steering=STEERING)
    pod, job = pod_of(objects)["spec"], find(objects, "Job")["spec"]["template"]["spec"]
    assert pod["initContainers"][0]["image"] == f"{REPOSITORY}:1@{DIGEST}"
    assert job["containers"][0]["image"] == f"{REPOSITORY}:1@{DIGEST}"
    assert pod["containers"][0]["image"].endswith(f"/kube-scheduler:v1.34.3@{DIGEST}")


@pytest.mark.parametrize("schedules", [True, False])
def test_init_containers_run_before_nodefit_and_are_restricted_unless_they_say(schedules):
    given = [
        {"name": "copy", "image": "registry.example/plugin:1"},
        {"name": "own", "image": "registry.example/plugin:1", "securityContext": {"runAsUser": 7}},
    ]
    pod = pod_of(render(initContainers=given, scheduler={"enabled": schedules}))["spec"]
    copy, own, nodefit = (pod["initContainers"] + pod["containers"])[:3]
    assert copy == {**given[0], "securityContext": nodefit["securityContext"]}
    assert own == given[1] and nodefit["name"] == "nodefit"


def test_a_spread_constraint_selects_the_replicas_unless_it_says():
    zones = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    own = {**zones, "labelSelector": {"matchLabels": {"tier": "control"}}}
    objects = render(topologySpreadConstraints=[zones, own])
    replicas = {**zones, "labelSelector": find(objects, "Deployment")["spec"]["selector"]}
    assert pod_of(objects)["spec"]["topologySpreadConstraints"] == [replicas, own]


def test_the_platform_can_assign_the_ids():
    objects = render(securityContext={"platformAssignsIDs": True}, steering=STEERING)
    assert "65532" not in json.dumps([pod_of(objects), find(objects, "Job")])
    assert pod_of(objects)["spec"]["securityContext"]["runAsNonRoot"] is True


def test_the_network_policy_opens_each_port_to_its_own_peers():
    prometheus = [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]
    servers = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    egress = [{"to": servers}]
    values = {"enabled": True, "metricsFrom": prometheus, "webhookFrom": servers, "egress": egress}
    objects = render(networkPolicy=values, webhook={"port": 9443}, steering=STEERING)
    policy, pod = find(objects, "NetworkPolicy", "nodefit")["spec"], pod_of(objects)
    assert policy["podSelector"] == find(objects, "Deployment")["spec"]["selector"]
    rules = {port["port"]: rule["from"] for rule in policy["ingress"] for port in rule["ports"]}
    assert rules == {8889: prometheus, 10259: prometheus, 9443: servers}
    containers = pod["spec"]["initContainers"] + pod["spec"]["containers"]
    assert set(rules) == {port["containerPort"] for each in containers for port in each["ports"]}

    job, of_job = find(objects, "Job"), find(objects, "NetworkPolicy", "nodefit-release")
    assert policy["egress"] == of_job["spec"]["egress"] == egress
    assert list(of_job["spec"]["podSelector"]["matchLabels"].values()) == [job["metadata"]["name"]]
    assert of_job["metadata"]["annotations"]["helm.sh/hook"] == "post-delete"


def test_a_network_policy_without_peers_closes_only_the_other_ports():
    off = {"enabled": False}
    objects = render(networkPolicy={"enabled": True}, webhook=off, scheduler=off)
    policy = find(objects, "NetworkPolicy")["spec"]
    assert policy["ingress"] == [{"ports": [{"protocol": "TCP", "port": 8889}]}]
    assert policy["egress"] == [{}]


def test_the_scheduler_is_scraped_as_a_job_of_its_own():
    def endpoints(scraping, **values):
        objects = render(serviceMonitor={"enabled": True, "scheduler": scraping}, **values)
        ports = {each["name"]: each for each in find(objects, "Service")["spec"]["ports"]}
        found = find(objects, "ServiceMonitor")["spec"]["endpoints"]
        return {ports[each["port"]]["targetPort"]: each for each in found}

    scrape = endpoints({"enabled": True})[10259]
    assert scrape["scheme"] == "https" and "bearerTokenFile" in scrape
    assert scrape["relabelings"][0]["replacement"] == "nodefit-scheduler"
    secret = {"name": "scraper", "key": "token"}
    scrape = endpoints({"enabled": True, "tokenSecret": secret})[10259]
    assert scrape["authorization"] == {"credentials": secret} and "bearerTokenFile" not in scrape
    assert list(endpoints({"enabled": True}, scheduler={"enabled": False})) == [8889]


def test_the_chart_knows_exactly_the_keys_of_the_reference_config():
    """test_docs.py holds that reference to the loader."""

    def in_schema(schema, path):
        if isinstance(schema, dict):
            yield from in_schema(schema.get("items"), path)
            if "properties" in schema:
                assert schema["additionalProperties"] is False, path
            for key, inner in schema.get("properties", {}).items():
                yield from (f"{path}.{key}", *in_schema(inner, f"{path}.{key}"))

    def in_config(value, path):
        for each in value if isinstance(value, list) else [value]:
            for key, inner in each.items() if isinstance(each, dict) else []:
                yield from (f"{path}.{key}", *in_config(inner, f"{path}.{key}"))

    values = json.loads((CHART / "values.schema.json").read_text())["properties"]
    known = {*in_schema(values["config"], "")}
    known |= {*in_schema(values["pullSecrets"], ".lookups.pullSecrets")}
    reference = yaml.safe_load(blocks("configuration.md", "yaml")[0])
    assert known == {*in_config(reference, "")}


@pytest.mark.parametrize(
    "config, named",
    [
        ({"exemptNamespace": ["a"]}, "exemptNamespace"),
        ({"images": [{"match": "*", "specfile": "a.yaml"}]}, "specfile"),
        ({"rollout": {"isolation": {"minStaleNode": 1}}}, "minStaleNode"),
        ({"images": [{"match": "*", "specFile": "a.yaml"}]}, r"images\[0\].specFile names a.yaml"),
        ({"images": [{"match": "*", "specFile": "/etc/nodefit/a"}]}, "not in `files`"),
        ({"registries": [{"host": "r.test", "caFile": "ca.pem"}]}, r"files.ca\\.pem=PATH"),
        ({"gardener": {"cloudProfileFile": "b.yaml", "shootFile": "c.yaml"}}, "shootFile"),
    ],
)
def test_a_config_that_nodefit_would_refuse_does_not_render(config, named):
    with pytest.raises(AssertionError, match=rf"(?s)Error: .*{named}"):
        render(config=config, files={"b.yaml": "{}"})


def test_a_file_may_be_in_files_in_a_volume_or_in_the_image():
    names = ("a.yaml", "./a.yaml", "/etc/nodefit/a.yaml", "more/b.yaml", "/specs/c.yaml")
    images = [{"match": "*", "specFile": each} for each in names]
    mounts = {"volumeMounts": [{"name": "more", "mountPath": "/etc/nodefit/more/"}]}
    objects = render(config={"images": images}, files={"a.yaml": "{}"}, nodefit=mounts)
    assert config_of(objects)["images"] == images


@pytest.mark.parametrize(
    "image, named",
    [({"digest": "4f4f"}, "digest"), ({"digest": DIGEST, "tag": f"1@{DIGEST}"}, "has a digest")],
)
def test_a_wrong_digest_is_refused(image, named):
    with pytest.raises(AssertionError, match=rf"(?s)Error: .*{named}"):
        render(image={"repository": REPOSITORY, **image})
