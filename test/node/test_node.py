"""The chart and its image on a real kubelet, whose containers really run. See run.sh."""

import json
import os
import platform
import signal
import ssl
import threading
import time
import urllib.error
import urllib.request

import pytest

from harness.api import ApiError
from harness.chart import CHART, EXTENDER_ONLY
from harness.crashes import lure, workload
from harness.images import cpu_features
from harness.manual import blocks
from harness.objects import NODE_FEATURES, machine, module_spec, pod, requirement, timestamp
from harness.process import wait_for
from harness.real_node import INPUT, INSIDE, LOGS, OPEN_REGISTRY, REGISTRY, RealNode, shell
from harness.serve import metric_sum

pytestmark = pytest.mark.skipif(not INSIDE, reason="Only `make test-node` runs these.")

FITS, UNFIT = f"{REGISTRY}/fits:1", f"{REGISTRY}/unfit:1"
LACKS = "lack kernel.loadedmodule vfio_pci"
FIT_LABEL = "fit.nodefit.node-restriction.kubernetes.io/"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/nodefit/leases/nodefit"
STATE = "/api/v1/namespaces/nodefit/configmaps/nodefit-rollout"
VALUES = {
    "image": {"repository": f"{REGISTRY}/nodefit"},
    "scheduler": {"image": {"repository": f"{REGISTRY}/kube-scheduler"}},
    "config": {
        "images": [
            {"match": FITS, "specFile": "nvme.yaml"},
            {"match": UNFIT, "specFile": "vfio.yaml"},
            {"match": "*", "skip": True},
        ]
    },
    "files": {"nvme.yaml": module_spec("nvme"), "vfio.yaml": module_spec("vfio_pci")},
}
STEERING = {"scheduler": {"enabled": False}}
ROLLED_OUT = "kubectl -n nodefit rollout status deployment/nodefit --timeout=240s"


@pytest.fixture(scope="module")
def shared_node(tmp_path_factory):
    node = RealNode(tmp_path_factory.mktemp("node"))
    for name in ("nodefit", "team"):
        shell(f"kubectl create namespace {name}")
        shell(f"kubectl label namespace {name} pod-security.kubernetes.io/enforce=restricted")
    return node


@pytest.fixture
def node(shared_node, request):
    """The node with the module nvme, and with no release, Pod or saved state."""
    shared_node.load_modules("nvme")
    yield shared_node
    (LOGS / f"{request.node.name}.log").write_text(
        shell(
            """kubectl get pods -A -o wide; kubectl get events -A --sort-by=.lastTimestamp
            tail -n 300 /var/log/pods/nodefit_*/*/*.log || true"""
        )
    )
    shell(
        """helm uninstall nodefit -n nodefit --ignore-not-found --no-hooks
        kubectl -n team delete deployments,replicasets,pods,events --all --timeout=90s
        kubectl delete nodes -l stand-in
        kubectl -n nodefit delete pods,leases,events --all --timeout=90s
        kubectl -n nodefit delete configmaps --field-selector=metadata.name!=kube-root-ca.crt
        kubectl delete --ignore-not-found -f manifests/chart/crds"""
    )


def install(node, chart=CHART, **values):
    """Returns once both replicas are ready and the API server calls their webhook."""
    (node.folder / "values.json").write_text(json.dumps({**VALUES, **values}))
    shell(f"helm install nodefit {chart} -n nodefit -f {node.folder}/values.json; {ROLLED_OUT}")
    wait_for("the webhook", lambda: webhook_refuses(node))


def restricted(name, image, **spec):
    security = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    item = pod(name, image, namespace="team", securityContext=security, **spec)
    limits = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    item["spec"]["containers"][0]["securityContext"] = limits
    return item


def opted_in(name, image):
    return restricted(name, image, schedulerName="nodefit")


def webhook_refuses(node):
    bypassing = restricted("bypassing", UNFIT, nodeName="node1")
    try:
        node.api.request("POST", "/api/v1/namespaces/team/pods?dryRun=All", bypassing)
    except ApiError as error:
        return "pods.nodefit.io" in str(error) and "vfio_pci" in str(error)
    return False


def status(node, name):
    return node.api.pod(name, "team")["status"]


def wait_running(node, name):
    """Returns the ID of the Pod's process."""
    wait_for(f"{name} to run", lambda: status(node, name)["phase"] == "Running", 120)
    return wait_for(f"the process of {name}", lambda: node.process_of(name, "pause"))


def replicas(node):
    """The address of each, by its Pod's name."""
    pods = node.api.get("/api/v1/namespaces/nodefit/pods")["items"]
    addresses = {each["metadata"]["name"]: each["status"].get("podIP") for each in pods}
    return {name: address for name, address in addresses.items() if "examiner" not in name}


def leader(node):
    """The name of the Pod whose scheduler holds the Lease, or "" if none does."""
    holder = node.exists(LEASE) and node.api.get(LEASE)["spec"].get("holderIdentity")
    return (holder or "").partition("_")[0]


def restart_kubelet(node):
    """Returns once the new kubelet has started a Pod, and so has judged those that it found."""
    node.kubelet.terminate()
    node.kubelet.start()
    name = f"later-{time.monotonic_ns()}"
    node.api.create(restricted(name, f"{REGISTRY}/pause:1"))
    wait_running(node, name)


def test_the_extender_places_a_fitting_pod_holds_an_unfit_one_and_is_uninstalled(node):
    first = {"name": "first", "image": node.image, "args": ["--version"]}
    image = {**VALUES["image"], "digest": node.image.partition("@")[2]}
    install(node, image=image, initContainers=[first], **EXTENDER_ONLY)
    node.api.create_all([opted_in("fits", FITS), opted_in("unfit", UNFIT)])
    process = wait_running(node, "fits")
    node.api.pending_message("unfit", LACKS, "team")
    node.load_modules("nvme", "vfio_pci")
    wait_running(node, "unfit")

    shell("helm uninstall nodefit -n nodefit --wait")
    wait_for(
        "the chart's Pods to end", lambda: not shell("kubectl -n nodefit get pods -o name"), 120
    )
    kinds = "all,secrets,serviceaccounts,roles,rolebindings,pdb,clusterroles,clusterrolebindings"
    kinds += ",validatingwebhookconfigurations,validatingadmissionpolicies"
    assert "nodefit" not in shell(f"kubectl -n nodefit get {kinds} -o name")
    assert node.process_of("fits", "pause") == process
    node.api.create_all([opted_in("orphan", FITS), restricted("ordinary", FITS)])
    wait_running(node, "ordinary")
    assert "nodeName" not in node.api.pod("orphan", "team")["spec"]


only_x86_64 = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="Its programs are for that."
)


def write_defaults(node):
    """Only what it takes to reach the registries is set."""
    config = {"registries": [{"host": OPEN_REGISTRY, "plainHTTP": True}]}
    config["images"] = [{"match": f"{OPEN_REGISTRY}/*"}, {"match": "*", "skip": True}]
    # A stand-in would never start the chart's Pods.
    own = {"config": config, "files": {}, "nodeSelector": {"kubernetes.io/hostname": "node1"}}
    (node.folder / "values.json").write_text(json.dumps({**VALUES, **own}))
    kind = {"apiVersion": "nodefit.io/v1alpha1", "kind": "Config"}
    (node.folder / "config.json").write_text(json.dumps({**kind, **config}))


def install_with_defaults(node):
    """The real CPU must have x86-64-v3."""
    publish_cpu(node, "node1", "x86-64-v3")
    write_defaults(node)
    shell(
        f"""helm install nodefit {CHART} -n nodefit -f {node.folder}/values.json; {ROLLED_OUT}
        kubectl -n nodefit rollout status deployment/nodefit-examiner --timeout=240s"""
    )
    wait_for("the examiner's Lease", lambda: node.exists(f"{LEASE}-examiner"))


def publish_cpu(node, name, level, *more_flags):
    item = cpu_features(name, level)
    features = item["spec"]["features"]
    features["attributes"]["kernel.version"]["elements"]["full"] = platform.release()
    features["flags"]["cpu.cpuid"]["elements"] |= {each: {} for each in more_flags}
    node.api.replace(item) if node.exists(f"{NODE_FEATURES}/{name}") else node.api.create(item)


def beat(node, name):
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp()}
    node.api.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [ready]}})


def add_stand_in(node, name, level, *more_flags, architecture="amd64"):
    """A Node without a kubelet, which counts as Ready for about a minute."""
    publish_cpu(node, name, level, *more_flags)
    labels = {"name": name, "kubernetes.io/hostname": name, "stand-in": "true"}
    node.api.create(machine(name, labels, f"linux/{architecture}"))
    beat(node, name)
    wait_for(
        "its taint to go", lambda: not node.api.get(f"/api/v1/nodes/{name}")["spec"].get("taints")
    )


def replica_set(image):
    """Its Pods go to the real node if they may."""
    shell("kubectl label --overwrite node node1 name=node1")
    item = workload("team", image, kind="ReplicaSet")
    item["spec"]["template"]["spec"] = restricted("app", image)["spec"] | {
        "affinity": lure("node1")
    }
    return item


def pods_on(node, name):
    return node.api.get(f"/api/v1/namespaces/team/pods?fieldSelector=spec.nodeName={name}")["items"]


def message_of(node, reason):
    return wait_for(reason, lambda: node.api.events(reason, "team"))[0]["message"]


@only_x86_64
def test_with_no_rule_written_a_v3_image_keeps_off_an_older_node(node):
    install_with_defaults(node)
    add_stand_in(node, "older", "x86-64-v2")
    image = f"{OPEN_REGISTRY}/solver:1"
    node.api.create(restricted("solver", image, affinity=lure("older")))
    assert node.api.bound_node("solver", "team") == "node1"
    wait_for("it to run", lambda: node.process_of("solver", "solver"), 60)
    assert "x86-64-v3 (presumed)" in shell("kubectl get imageprofiles")
    # The real node is too busy for this one, which waits for it all the same.
    cpu = node.api.get("/api/v1/nodes/node1")["status"]["allocatable"]["cpu"]
    node.api.create(restricted("waiting", image, cpu=cpu))
    node.api.pending_message("waiting", f"but /solver of {image} needs x86-64-v3", "team")


@only_x86_64
def test_the_first_hour_with_a_stock_scheduler(node):
    """The commands are the page's, with this cluster's namespace, registry and image."""
    publish_cpu(node, "node1", "x86-64-v3")
    add_stand_in(node, "older", "x86-64-v2")
    write_defaults(node)
    search = workload("team", "", name="search")
    spec = restricted("search", f"{OPEN_REGISTRY}/solver:1", affinity=lure("older"))["spec"]
    search["spec"]["template"]["spec"] = spec
    node.api.create(search)
    wait_for("the misplaced Pod", lambda: pods_on(node, "older"))

    def follow(commands):
        beat(node, "older")
        own = commands.replace("shop", "team").replace("registry.example", REGISTRY)
        output = shell(
            f"""helm() {{ command helm "$@" -f {node.folder}/values.json; }}
            nodefit() {{
              LD_LIBRARY_PATH=/input/image/usr/lib/x86_64-linux-gnu /input/image/usr/bin/nodefit \\
                "$@" --config {node.folder}/config.json || [ $? = 1 ]
            }}
            {own}"""
        )
        print(output)
        return output

    install, profiles, enforce, restart = blocks("first-hour.md", "sh")
    audit = "nodefit audit --served-config nodefit"
    assert "may do all that `serve` does" in follow(install)
    wait_for("the profile", lambda: "x86-64-v3" in follow(profiles), 120)
    assert "1 do not fit their node" in follow(audit)
    follow(enforce)

    def is_enforced():
        beat(node, "older")
        path = "/api/v1/namespaces/nodefit/pods/{}:8889/proxy/metrics"
        reloads = "nodefit_config_reloads_total"
        texts = (node.api.get(path.format(each)) for each in replicas(node))
        return all(metric_sum(each, reloads, result="accepted") for each in texts)

    wait_for("the new config", is_enforced, 120)
    follow(restart)
    assert len(pods_on(node, "node1")) == 1 and "0 do not fit their node" in follow(audit)
    assert not node.api.get("/api/v1/nodes/older")["spec"].get("taints")


@only_x86_64
def test_a_program_that_dies_of_an_illegal_instruction_is_moved(node):
    install_with_defaults(node)
    add_stand_in(node, "better", "x86-64-v3", "XOP")
    node.api.create(replica_set(f"{OPEN_REGISTRY}/opaque:1"))

    def has_crashed():
        return '"exitCode": 132' in json.dumps(pods_on(node, "node1"))

    wait_for("the first crash", has_crashed, 60)
    start = time.monotonic()
    wait_for("the replacement", lambda: pods_on(node, "better"), 60)
    print(f"replaced {time.monotonic() - start:.1f} s after the first crash")
    assert "illegal instruction on node1, which lacks XOP" in message_of(node, "CrashedOnUnfitNode")
    assert message_of(node, "EvictedFromUnfitNode")
    assert " none " in shell("kubectl get imageprofiles")


@only_x86_64
def test_a_pod_of_the_wrong_architecture_from_before_the_install_is_moved(node):
    owner = replica_set(f"{OPEN_REGISTRY}/foreign:1")
    early = {"apiVersion": "v1", "kind": "Pod", **owner["spec"]["template"]}
    early["metadata"] = {**early["metadata"], "name": "early", "namespace": "team"}
    node.api.create({**early, "spec": {**early["spec"], "nodeName": "node1"}})
    node.api.create(owner)

    def last_run():
        return status(node, "early").get("containerStatuses", [{}])[0].get("lastState")

    print("Its status says:", wait_for("a crash", last_run, 60))
    install_with_defaults(node)
    add_stand_in(node, "arm", "x86-64", architecture="arm64")
    wait_for("the replacement", lambda: pods_on(node, "arm"), 60)
    assert "/foreign of" in message_of(node, "EvictedFromUnfitNode")


def test_the_schedulers_metrics_take_the_token_of_an_account_that_may_read_metrics(node):
    install(node, replicas=1, **EXTENDER_ONLY)
    token = shell(
        """kubectl -n team create serviceaccount prometheus >&2
        kubectl create clusterrolebinding prometheus --clusterrole=system:monitoring \
          --serviceaccount=team:prometheus >&2
        kubectl -n team create token prometheus"""
    ).strip()
    node.api.create(opted_in("fits", FITS))
    wait_running(node, "fits")

    def scrape(**headers):
        (address,) = replicas(node).values()
        call = urllib.request.Request(f"https://{address}:10259/metrics", headers=headers)
        with urllib.request.urlopen(call, None, 30, context=ssl._create_unverified_context()) as r:
            return r.read().decode()

    metrics = scrape(Authorization=f"Bearer {token}")
    assert metric_sum(metrics, "scheduler_schedule_attempts_total", result="scheduled") == 1
    with pytest.raises(urllib.error.HTTPError, match="403"):
        scrape()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_standby_takes_over_within_15_seconds(node, fault):
    """The fault is repeated whenever the kubelet restarts that nodefit, as in a crash loop."""
    install(node, **EXTENDER_ONLY)
    for turn in range(3):
        victim = wait_for("a leader", lambda: leader(node))

        def strike():
            if process := node.process_of(victim, "nodefit"):
                os.kill(process, fault)

        def placed():
            strike()
            return "nodeName" in node.api.pod(f"fits-{turn}", "team")["spec"]

        start = time.monotonic()
        strike()
        node.api.create_all([opted_in(f"fits-{turn}", FITS), opted_in(f"unfit-{turn}", UNFIT)])
        wait_for("the standby to place a Pod", placed, 90)
        seconds = time.monotonic() - start
        print(f"placed {seconds:.1f} s after {fault.name}")
        assert leader(node) not in ("", victim)
        node.api.pending_message(f"unfit-{turn}", LACKS, "team")
        assert seconds < 15
        shell(f"kubectl -n nodefit delete pod {victim} --grace-period=1; {ROLLED_OUT}")


def test_an_upgrade_from_the_old_chart_keeps_its_state_and_misplaces_no_pod(node):
    """The old chart runs this commit's program. The commands are the manual's."""
    install(node, INPUT / "old-chart")
    pools = json.dumps({"gpu": {"isolatedAt": "2026-03-01T12:00:00Z", "stale": ["gpu-1"]}})
    state = {"metadata": {"name": "nodefit-rollout"}, "data": {"version": "1", "pools": pools}}
    node.api.request("POST", STATE.rpartition("/")[0], state)
    before = shell("helm get values nodefit -n nodefit")
    old = set(replicas(node))

    created, done = [], threading.Event()

    def create_pods():
        while len(created) < 40 and not done.wait(2):
            turn = len(created)
            node.api.create_all([opted_in(f"fits-{turn}", FITS), opted_in(f"unfit-{turn}", UNFIT)])
            created.append(turn)

    stream = threading.Thread(target=create_pods)
    stream.start()
    try:
        (upgrade,) = (each for each in blocks("install.md", "sh") if "helm upgrade" in each)
        shell(f"{upgrade}{ROLLED_OUT}")
        wait_for("the old replicas to end", lambda: old.isdisjoint(replicas(node)), 120)
    finally:
        done.set()
        stream.join()

    print(f"{2 * len(created)} Pods were created during the upgrade")
    assert len(created) > 2
    for turn in created:
        wait_running(node, f"fits-{turn}")
        node.api.pending_message(f"unfit-{turn}", LACKS, "team")
    assert shell("helm get values nodefit -n nodefit") == before
    assert node.api.get(STATE)["data"] == state["data"]
    path = f"/api/v1/namespaces/nodefit/pods/{leader(node)}:8889/proxy/metrics"
    assert metric_sum(node.api.get(path), "nodefit_rollout_state_healthy") == 1
    assert webhook_refuses(node)

    # The old chart had no ImageRequirements, so this needs the manual's step for the CRDs.
    node.api.create(requirement("rdma", FITS, "ib_core", namespace="team"))
    wait_for("the new need", lambda: "True" in shell("kubectl -n team get imagerequirements"))
    node.api.create(opted_in("rdma", FITS))
    node.api.pending_message("rdma", "lack kernel.loadedmodule ib_core", "team")


def test_steering_places_a_fitting_pod_holds_an_unfit_one_and_is_uninstalled(node):
    held = {"match": f"{REGISTRY}/absent:*", "onLookupFailure": "Hold"}
    config = {"images": [held, *VALUES["config"]["images"]]}
    install(node, **STEERING, config=config)
    node.api.create_all([restricted("fits", FITS), restricted("unfit", UNFIT)])
    process = wait_running(node, "fits")
    assert FIT_LABEL in json.dumps(node.api.pod("fits", "team")["spec"]["affinity"])
    node.api.pending_message("unfit", LACKS, "team")
    node.api.create(restricted("gated", f"{REGISTRY}/absent:1"))
    wait_for("the Pod to be held", lambda: node.api.events("Held", "team"), 60)

    # Helm waits for the Job that lifts the gates.
    shell("helm uninstall nodefit -n nodefit --wait")
    assert node.api.bound_node("gated", "team")
    assert node.process_of("fits", "pause") == process
    assert any(each.startswith(FIT_LABEL) for each in node.labels())
    assert "nodeName" not in node.api.pod("unfit", "team")["spec"]


def test_a_restarted_kubelet_ends_a_steered_pod_only_if_its_label_has_gone(node):
    install(node, **STEERING)
    node.api.create(restricted("steered", FITS))
    process = wait_running(node, "steered")
    required = node.api.pod("steered", "team")["spec"]["affinity"]["nodeAffinity"]
    (term,) = required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    (label,) = (each["key"] for each in term["matchExpressions"] if FIT_LABEL in each["key"])

    restart_kubelet(node)
    assert node.process_of("steered", "pause") == process
    assert status(node, "steered")["phase"] == "Running"

    node.load_modules()
    wait_for("nodefit to remove the label", lambda: label not in node.labels(), 60)
    assert node.process_of("steered", "pause") == process
    restart_kubelet(node)
    (refusal, *_) = wait_for("the kubelet's Event", lambda: node.api.events("NodeAffinity", "team"))
    assert refusal["involvedObject"]["name"] == "steered"
    # The process exits with 0 when it is asked to stop, so the Pod may count as having succeeded.
    wait_for("its end", lambda: status(node, "steered")["phase"] in ("Failed", "Succeeded"), 60)
    wait_for("its process to end", lambda: not node.process_of("steered", "pause"), 60)
