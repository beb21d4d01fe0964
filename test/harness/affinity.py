"""Node affinity as Kubernetes defines it, written apart from nodefit's own reading of it."""

from harness.objects import Object

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def expression(key: str, operator: str, *values: str) -> Object:
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def requiring(*terms: Object) -> Object:
    """A Pod's `affinity` with these required terms."""
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def required_terms(pod: Object) -> list[Object]:
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    return list(affinity.get(REQUIRED, {}).get("nodeSelectorTerms", []))


def preferred_terms(pod: Object) -> list[Object]:
    return list(pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(PREFERRED, []))


def holds(test: Object, labels: dict[str, str]) -> bool:
    value, values = labels.get(test["key"]), test.get("values", [])
    if test["operator"] in ("Gt", "Lt"):
        sign = 1 if test["operator"] == "Gt" else -1
        return value is not None and sign * int(value) > sign * int(values[0])
    return {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }[test["operator"]]


def selects(pod: Object, node: Object) -> bool:
    """Whether the Pod's nodeSelector and required affinity allow the node."""
    labels, fields = node["metadata"]["labels"], {"metadata.name": node["metadata"]["name"]}

    def matches(term: Object) -> bool:
        results = [holds(each, labels) for each in term.get("matchExpressions", [])]
        results += [holds(each, fields) for each in term.get("matchFields", [])]
        return bool(results) and all(results)

    terms = required_terms(pod)
    selector = pod["spec"].get("nodeSelector", {})
    return selector.items() <= labels.items() and (not terms or any(map(matches, terms)))
