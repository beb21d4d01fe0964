"""Stand-ins for Cluster Autoscaler and Karpenter, neither of which has a package.

Each follows the few rules of its original that decide whether a Pod brings a new node.
test/karpenter holds the second against the real one.
"""

from dataclasses import dataclass

from harness.affinity import holds, preferred_terms, required_terms
from harness.api import Api
from harness.objects import Object, node
from harness.process import wait_for

KARPENTER_POOL = "karpenter.sh/nodepool"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"


def would_scale_up(simulation: Api, pod: Object, labels: dict[str, str]) -> bool:
    """Whether Cluster Autoscaler would grow a group whose template node has these labels.

    It runs the scheduler's own filters on the template, without its startup taints. So does this:
    `simulation` is an empty control plane with a real scheduler.
    """
    template = node("template", {**labels, "kubernetes.io/hostname": "template"})
    copy = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "copy"}, "spec": pod["spec"]}
    simulation.create_all([template, copy])

    def outcome() -> str | None:
        stored = simulation.pod("copy")
        if "nodeName" in stored["spec"]:
            return "bound"
        conditions = stored["status"].get("conditions", [])
        return "refused" if any("affinity" in x.get("message", "") for x in conditions) else None

    result = wait_for("the scheduler's answer", outcome)
    simulation.delete(copy)
    simulation.delete(template)
    return result == "bound"


@dataclass
class Launch:
    pool: str
    instance_types: list[str]  # Karpenter takes the cheapest.
    stamped: set[str]  # The custom labels that it would put on the node.


def karpenter_launch(pod: Object, pools: dict[str, list[str]]) -> Launch | None:
    """What Karpenter would launch for the Pod, from linux/amd64 pools of these instance types."""
    terms = [each.get("matchExpressions", []) for each in required_terms(pod)] or [[]]
    preferences = sorted(preferred_terms(pod), key=lambda each: -int(each["weight"]))
    while True:
        tests = terms[0] + (preferences[0]["preference"]["matchExpressions"] if preferences else [])
        for pool, types in pools.items():
            known = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
            known[KARPENTER_POOL] = pool
            # A key that a pool does not define passes only with NotIn or DoesNotExist.
            fitting = [
                name
                for name in types
                if all(holds(each, {**known, INSTANCE_TYPE: name}) for each in tests)
            ]
            if fitting:
                valued = {each["key"] for each in tests if each["operator"] != "DoesNotExist"}
                return Launch(pool, fitting, valued - {*known, INSTANCE_TYPE})
        # Required terms are given up first, and preferences only once a single term is left.
        if len(terms) > 1:
            terms.pop(0)
        elif preferences:
            preferences.pop(0)
        else:
            return None
