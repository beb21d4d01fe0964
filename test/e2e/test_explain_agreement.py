"""`nodefit explain` exits 0 for exactly the Pods that a real scheduler binds.

EXPLAIN_SEED chooses other nodes and Pods.
"""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

from harness.affinity import expression, requiring
from harness.command import nodefit
from harness.objects import machine, module_spec, node_feature, pod
from harness.process import wait_for
from harness.serve import PLAIN_IMAGE

NODES = [f"n{i}" for i in range(10)]
MODULES = ["a", "b", "c", "d"]
SPECS = {f"app.test/{each}:1": each for each in ("a", "b", "c", "d", "ab", "cd", "z")}
LABELS = {"zone": ["east", "west"], "disk": ["ssd", "hdd", ""], "cores": ["4", "16", "64", "many"]}
TAINTS = {"team": ["red", "blue"], "spot": [""]}
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
# The API server has every Pod tolerate the first, and the second stands for a cordon.
NOT_READY, UNSCHEDULABLE = "node.kubernetes.io/not-ready", "node.kubernetes.io/unschedulable"


def some(rng, items, most):
    return rng.sample(list(items), rng.randint(0, most))


def random_node(rng, name):
    labels = {key: rng.choice(values) for key, values in LABELS.items() if rng.random() < 0.8}
    taints = [
        {"key": key, "value": rng.choice(TAINTS[key]), "effect": rng.choice(EFFECTS)}
        for key in some(rng, TAINTS, 2)
    ]
    if rng.random() < 0.2:
        taints.append({"key": NOT_READY, "effect": "NoExecute"})
    spec = {"taints": taints, "unschedulable": rng.random() < 0.25}
    return [{**machine(name, labels), "spec": spec}, node_feature(name, *some(rng, MODULES, 4))]


def random_expression(rng):
    operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("Gt", "Lt"):
        return expression("cores", operator, rng.choice(["4", "16", "64"]))
    key = rng.choice(list(LABELS))
    count = rng.randint(1, 2) if operator.endswith("In") else 0
    return expression(key, operator, *rng.sample(LABELS[key], count))


def random_term(rng):
    """Now and then it is empty, and so matches no node."""
    term = {"matchExpressions": [random_expression(rng) for _ in range(rng.randint(0, 2))]}
    if rng.random() < 0.3:
        operator = rng.choice(["In", "NotIn"])
        term["matchFields"] = [expression("metadata.name", operator, rng.choice(NODES))]
    return term


def random_toleration(rng):
    key = rng.choice([*TAINTS, *TAINTS, UNSCHEDULABLE, ""])
    toleration = {"key": key, "effect": rng.choice(["", "", *EFFECTS]), "operator": "Exists"}
    if key in TAINTS and rng.random() < 0.6:
        toleration |= {"operator": rng.choice(["", "Equal"]), "value": rng.choice(TAINTS[key])}
    return toleration


def random_pod(rng, name):
    spec = {
        "nodeSelector": {key: rng.choice(LABELS[key]) for key in some(rng, LABELS, 1)},
        "tolerations": [random_toleration(rng) for _ in range(rng.randint(0, 3))],
    }
    if rng.random() < 0.6:
        spec["affinity"] = requiring(*(random_term(rng) for _ in range(rng.randint(1, 2))))
    return pod(name, PLAIN_IMAGE, *some(rng, SPECS, 2), **spec)


def outcomes(api):
    """The node of each Pod that the scheduler has dealt with, or "" if it found none."""
    return {
        each["metadata"]["name"]: each["spec"].get("nodeName", "")
        for each in api.get("/api/v1/namespaces/default/pods")["items"]
        if "nodeName" in each["spec"]
        or any(c.get("reason") == "Unschedulable" for c in each["status"].get("conditions", []))
    }


def test_explain_passes_exactly_the_pods_that_get_bound(plane, serve, scheduler, tmp_path):
    rng = random.Random(int(os.environ.get("EXPLAIN_SEED", "1")))
    rules = []
    for image, modules in SPECS.items():
        (tmp_path / modules).write_text(module_spec(*modules))
        rules.append({"match": image, "specFile": modules})
    # Both programs list the nodes before they place a Pod, so the first attempt is final.
    plane.api.create_all([each for name in NODES for each in random_node(rng, name)])
    server = serve("--kubeconfig", plane.kubeconfig, images=rules)
    scheduler(server.url, extender={"httpTimeout": "60s"})
    pods = [random_pod(rng, f"p{i}") for i in range(200)]
    plane.api.create_all(pods)

    def explain(each):
        source = ("--config", server.config_file, "--kubeconfig", plane.kubeconfig)
        return nodefit("explain", "-f-", "-ojson", *source, stdin=json.dumps(each), expect=None)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(explain, pods))
    wait_for("the scheduler", lambda: len(outcomes(plane.api)) == len(pods), 120)
    bound = outcomes(plane.api)
    kinds = set()
    for each, result in zip(pods, results):
        node = bound[each["metadata"]["name"]]
        assert result.returncode == (0 if node else 1), f"{each}\n{result.stdout}{result.stderr}"
        nodes = json.loads(result.stdout)["nodes"]
        fitting, eligible = ({n["name"] for n in nodes if n[key]} for key in ("fits", "eligible"))
        assert not node or node in fitting & eligible, each
        kinds.add("bound" if node else (bool(fitting), bool(eligible)))
    # Pods were held back by their specs alone, by their own rules alone, and only by both together.
    assert kinds >= {"bound", (False, True), (True, False), (True, True)}
