"""ImageRequirements in files: lint, explain, audit, `serve --cluster` and the webhook."""

import json

import pytest
import yaml

from harness.command import ROOT, nodefit
from harness.images import cpu_features
from harness.manual import blocks
from harness.objects import module_spec, node, node_feature, pod, requirement
from harness.serve import PLAIN_IMAGE, write_config, write_objects
from harness.webhook import Webhook

EXAMPLE = (ROOT / "manifests/examples/requirements/mongo.yaml").read_text()
CAPITALS = 'NFD publishes CPU flags in capitals and under its own names; write "AVX" on x86-64'
NODES = [node("bare"), node_feature("bare"), node("vfio"), node_feature("vfio", "vfio_pci")]


@pytest.fixture
def source(tmp_path):
    """The flags for a cluster of NODES and some more objects."""

    def flags(*objects):
        cluster = write_objects(tmp_path / "cluster.jsonl", [*NODES, *objects])
        return ("--cluster", cluster, "--config", write_config(tmp_path / "config.yaml"))

    return flags


def lint(text, expect=1):
    return nodefit("lint", "-", stdin=text, expect=expect).stdout


def test_the_manuals_example_is_lint_clean_and_gives_the_reason_shown(tmp_path, source):
    assert blocks("image-requirements.md", "yaml") == [EXAMPLE]
    assert nodefit("lint", "--strict", "-", stdin=EXAMPLE).stdout == ""
    workload = json.dumps(pod("db", "mongo:8.0", namespace="shop"))
    (tmp_path / "deploy.yaml").write_text(f"{EXAMPLE}---\n{workload}\n")
    arm = node("arm", architecture="arm64")
    old = (node("old"), cpu_features("old", "x86-64-v2"))
    output = nodefit("explain", "-f", tmp_path / "deploy.yaml", *source(arm, *old)).stdout
    assert "1 of 4 nodes fit" in output
    assert blocks("image-requirements.md", "text")[0] in output
    assert "skipped by the config, so only its ImageRequirements apply" in output


def test_the_two_crds_have_one_schema():
    crds = [yaml.safe_load(each.read_text()) for each in ROOT.glob("manifests/chart/crds/*requ*")]
    assert {each["spec"]["scope"] for each in crds} == {"Cluster", "Namespaced"}
    for crd in crds:
        del crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"]
    assert crds[0]["spec"]["versions"] == crds[1]["spec"]["versions"]


def test_lint_checks_each_object_of_a_file_and_passes_over_other_kinds():
    second = EXAMPLE.replace("name: mongo", "name: other").replace("op: Exists", "op: Exist")
    text = f"kind: Deployment\n---\n{EXAMPLE.replace('AVX:', 'avx:')}---\n{second}---\n{EXAMPLE}"
    assert lint(text).splitlines() == [
        f"-:17:11: warning: {CAPITALS}",
        '-:33:21: error: unknown op "Exist"; did you mean "Exists"?',
        "-:38:9: warning: this replaces the earlier ImageRequirement shop/mongo",
    ]


@pytest.mark.parametrize(
    "old, new, finding",
    [
        ("kind: ImageRequirement", "kind: ImageRequirements", "2:7: error: unknown kind"),
        ("v1alpha1", "v1", '1:13: error: apiVersion "nodefit.io/v1" is unknown'),
        ("  name: mongo\n", "", "4:3: error: metadata.name is missing"),
        ("  platforms:", "platforms:", "error: "),
        ("platforms:", "platform:", '8:3: error: unknown key "platform"'),
        ("docker.io/library/", "library/", "7:12: error: this can match no image"),
        ("linux/amd64", "linux/amd46", '8:15: error: "linux/amd46" is no node\'s platform'),
        ("{op: Exists}", "{op: Gt, value: [5]}", 'would refuse this; write "5"'),
        ("{op: Exists}", "{op: In, value: a}", 'would refuse this; write ["a"]'),
        ("matchFeatures", "matchfeatures", 'would refuse this; write "matchFeatures"'),
    ],
)
def test_lint_names_the_place_of_a_mistake(old, new, finding):
    assert finding in lint(EXAMPLE.replace(old, new))


def test_explain_and_audit_name_the_object(source):
    objects = [
        requirement("own", PLAIN_IMAGE, "vfio_pci"),
        requirement("theirs", PLAIN_IMAGE, "absent", namespace="other"),
        requirement("all", "plain.test/*", "vfio_pci", "nvidia", namespace=None),
        pod("running", PLAIN_IMAGE, nodeName="bare"),
    ]
    flags = (*source(*objects), "-o", "json")
    report = json.loads(nodefit("explain", "--image", PLAIN_IMAGE, *flags).stdout)
    assert [(each["origin"], each["object"]) for each in report["needs"]] == [
        ("clusterImageRequirement", "ClusterImageRequirement all"),
        ("imageRequirement", "ImageRequirement default/own"),
    ]
    assert [(each["fits"], len(each["failures"])) for each in report["nodes"]] == [
        (False, 3),
        (True, 0),
    ]
    (unfit,) = json.loads(nodefit("audit", *flags, expect=1).stdout)["unfit"]
    assert unfit["pods"][0]["reason"].endswith("(ClusterImageRequirement all)")


def test_explain_takes_the_files_object_over_the_clusters(tmp_path, source):
    flags = source(requirement("own", "*", "absent"))
    file = tmp_path / "deploy.json"
    write_objects(file, [requirement("own", "*", "vfio_pci"), pod("app", PLAIN_IMAGE)])
    assert "1 of 2 nodes fit" in nodefit("explain", "-f", file, *flags).stdout
    write_objects(file, [pod("app", PLAIN_IMAGE), requirement("own", "app", "vfio_pci")])
    assert f"{file}:2:" in nodefit("explain", "-f", file, *flags, expect=2).stderr
    spec = module_spec("vfio_pci")
    (tmp_path / "spec.yaml").write_text(spec)
    result = nodefit("explain", "--spec", "spec.yaml", *flags, cwd=tmp_path)
    assert "1 of 2 nodes fit" in result.stdout


def test_an_invalid_object_among_cluster_files_counts_as_it_would_in_the_cluster(source):
    copy = {"generation": 1, "spec": json.dumps(requirement("a", "*", "vfio_pci")["spec"])}
    broken = [
        {**requirement("was-valid", "app", "absent"), "status": {"lastValid": copy}},
        requirement("never-valid", "*", "absent", platforms=["amd64"]),
    ]
    result = nodefit("explain", "--image", PLAIN_IMAGE, *source(*broken))
    assert "1 of 2 nodes fit" in result.stdout
    first, second = result.stderr.splitlines()
    assert "last valid form stays in force" in first and "cluster.jsonl:5:" in first
    assert "is ignored" in second and "cluster.jsonl:6:" in second


def test_a_namespace_past_its_limit_loses_only_its_own_newest(tmp_path, serve):
    crowd = [requirement(f"r{i:03}", f"plain.test/app{i}:*", "vfio_pci") for i in range(502)]
    other = requirement("z", "*", "vfio_pci", namespace="other")
    server = serve("--cluster", write_objects(tmp_path / "all.jsonl", [*NODES, *crowd, other]))

    def passing(image, namespace="default"):
        return server.filter(pod("p", image, namespace=namespace), ["bare", "vfio"])[0]

    assert passing("plain.test/app499:1") == passing(PLAIN_IMAGE, "other") == ["vfio"]
    assert passing("plain.test/app500:1") == ["bare", "vfio"]
    assert server.metric("nodefit_requirements", state="valid") == 501
    assert server.metric("nodefit_requirements", state="over_limit") == 2
    assert server.metric("nodefit_limits_reached_total", limit="requirements") == 2


def test_the_webhook_refuses_with_the_place_and_warns_as_lint_does(tmp_path, serve):
    webhook = Webhook(tmp_path)
    serve("--cluster", write_objects(tmp_path / "all.jsonl", NODES), *webhook.flags, mode="Audit")
    kind = {"resource": {"group": "nodefit.io", "resource": "imagerequirements"}}
    valid = yaml.safe_load(EXAMPLE)
    assert webhook.review(valid, **kind) == {"allowed": True}

    invalid = yaml.safe_load(EXAMPLE.replace("docker.io/library/mongo:8*", "mongo:8"))
    shown = " ".join(blocks("image-requirements.md", "text")[1].split())
    assert webhook.refusal(invalid, **kind) == webhook.refusal(invalid, valid, **kind) == shown
    relabelled = {**invalid, "metadata": {**invalid["metadata"], "labels": {"a": "b"}}}
    assert webhook.refusal(relabelled, invalid, **kind) is None
    assert "spec must be a map" in webhook.refusal({"spec": 1}, **kind)

    assert webhook.review(yaml.safe_load(EXAMPLE.replace("AVX", "avx")), **kind)["warnings"] == [
        "spec.compatibilities[0].rules[0].matchFeatures[0].matchExpressions.avx: " + CAPITALS
    ]
    noisy = webhook.review(requirement("noisy", "*", images=["app:*"] * 30, infer=False), **kind)
    assert len(noisy["warnings"]) == 11 and noisy["warnings"][-1].startswith("and 20 more")


def test_the_webhook_refuses_what_a_limit_would_have_ignored(tmp_path, serve):
    def crowd(name, count, namespace="shop"):
        patterns = [f"other.test/app{i}" for i in range(count)]
        return requirement(name, "", images=patterns, infer=False, namespace=namespace)

    objects = [crowd("a", 249), crowd("b", 250), crowd("c", 250), crowd("d", 250), crowd("e", 1)]
    webhook = Webhook(tmp_path)
    serve("--cluster", write_objects(tmp_path / "all.jsonl", [*NODES, *objects]), *webhook.flags)
    kind = {"resource": {"group": "nodefit.io", "resource": "imagerequirements"}}
    shown = (
        "ImageRequirement shop/mongo would be ignored: the namespace would be past the limit of "
        "1000 image patterns; delete or merge some objects first"
    )
    assert webhook.refusal(crowd("mongo", 1), **kind) == shown
    grown = webhook.refusal(crowd("a", 250), objects[0], **kind)
    assert "shop/a would leave no room for ImageRequirement shop/e" in grown
    assert webhook.refusal(crowd("a", 248), objects[0], **kind) is None
    assert webhook.refusal(crowd("mongo", 1, "lab"), **kind) is None
