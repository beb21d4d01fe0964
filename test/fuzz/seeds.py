"""Usage: seeds.py FOLDER

Writes the inputs that each fuzz target starts from into FOLDER/TARGET.
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

from harness.affinity import expression, requiring
from harness.command import ROOT
from harness.objects import node, node_feature, pod, requirement
from layer_seeds import layers
from program_seeds import programs

EXAMPLES = ROOT / "manifests/examples"
STORED_PROFILE = ROOT / "test/matcher/profile/profile-version-1.json"


def cases(name: str) -> list[Any]:
    return [json.loads(line) for line in (ROOT / "test/cases" / name).read_text().splitlines()]


def files(*patterns: str) -> list[str]:
    return [path.read_text() for pattern in patterns for path in sorted(EXAMPLES.glob(pattern))]


def requests() -> list[Any]:
    item = pod(
        "p", "a:1", annotations={"nodefit.io/tags": "a", "nodefit.io/declared-features": "A"}
    )
    victims = {"a": {"Pods": [{"UID": "u"}, {"metadata": {"uid": "v"}}], "NumPDBViolations": 1}}
    review: dict[str, Any] = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    resource = {"group": "nodefit.io", "resource": "imagerequirements"}
    write = {"uid": "u", "operation": "CREATE", "resource": resource}
    tests = [expression("a", "In", "b"), expression("c", "Exists")]
    record = {"nodefit.io/steered": json.dumps({"alternatives": [tests[1:]]})}
    steered = pod("p", "a:1", annotations=record, affinity=requiring({"matchExpressions": tests}))
    return [
        {**review, "request": {"uid": "u", "operation": "CREATE", "object": steered}},
        {**review, "request": {**write, "object": requirement("a", "*", "m")}},
        {"Pod": item, "Nodes": None, "NodeNames": ["a", "a-rather-long-node-name", "é"]},
        {"Pod": item, "Nodes": {"items": [node("a")]}},
        {"Pod": item, "NodeNameToVictims": victims},
        *(
            {
                **review,
                "request": {"uid": "u", "object": each["pod"], "oldObject": each.get("oldPod")},
            }
            for each in cases("declared.jsonl")
        ),
    ]


def cluster() -> list[Any]:
    objects = [node("a", declared=["A"], kernelVersion="6.8.0"), node_feature("a", "m")]
    valid = requirement("a", "a.test/b:1", "m", platforms=["linux/amd64"], infer=False)
    copy = {"lastValid": {"generation": 1, "spec": json.dumps(valid["spec"])}}
    objects += [valid, {**requirement("b", "b", namespace=None), "status": copy}]
    events = [{"type": "MODIFIED", "object": each} for each in objects]
    pools = {"a": {"isolatedAt": "2026-01-01T00:00:00Z", "stale": ["n"], "acknowledged": []}}
    saved = json.loads((ROOT / "test/extender/steering/model/state-version-1.json").read_text())
    return [
        {"kind": "List", "items": saved},
        {"kind": "List", "items": objects, "metadata": {"resourceVersion": "1", "continue": ""}},
        "".join(json.dumps(each) + "\n" for each in [*events, {"type": "ERROR", "object": {}}]),
        {"kind": "ConfigMap", "data": {"version": "1", "pools": json.dumps(pools)}},
        {"data": json.loads((ROOT / "test/extender/repair/lessons-version-1.json").read_text())},
        {"data": {"version": "1", "evictions": '[{"time":"2026-01-01T00:00:00Z","pod":"a"}]'}},
        (ROOT / "test/cases/reported/crash-on-old-node/cluster.yaml").read_text(),
        objects[1]["spec"]["features"],
        *files("cluster/*", "requirements/*"),
    ]


def operator_files() -> list[Any]:
    user = {
        "exec": {"apiVersion": "v1", "command": "c", "env": [{"name": "a"}]},
        "client-key-data": "",
    }
    provider = {"name": "p", "apiVersion": "v1", "matchImages": ["*"], "defaultCacheDuration": "1m"}
    manual = (ROOT / "docs/reference/configuration.md").read_text()
    return [
        *files("config.yaml", "gardener/config.yaml"),
        *(block.split("```")[0] for block in manual.split("```yaml\n")[1:]),
        "---\n".join(files("gardener/profile.yaml", "gardener/shoot.yaml")) + "request: a=b|c\n",
        {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": "https://cluster.test"}}],
            "users": [{"name": "u", "user": user}],
        },
        {"kind": "CredentialProviderConfig", "providers": [provider]},
        {"auths": {"*.test/a": {"auth": "YTpi", "identitytoken": "t"}}},
        {"type": "kubernetes.io/dockercfg", "data": {".dockercfg": "eyJhIjp7fX0="}},
        {"version": 1, "sha256": "", "entry": {"key": "key", "manifests": [{}]}},
    ]


def stored_layer() -> bytes:
    """One executable file of two bytes: its contents, its entry, and where the entries start."""
    entry = struct.pack("<BBBQQH3sH", 0, 1, 1, 0, 2, 3, b"a/b", 0)
    return b"#!" + entry + struct.pack("<Q", 2)


def encoded(seed: Any) -> bytes:
    if isinstance(seed, bytes):
        return seed
    return (seed if isinstance(seed, str) else json.dumps(seed, separators=(",", ":"))).encode()


def main(folder: Path) -> None:
    typed = [each["spec"] for each in cases("as-typed.jsonl")]
    templates = [
        each["spec"]["compatibilities"][0]["rules"][0] for each in cases("templates.jsonl")
    ]
    seeds: dict[str, list[Any]] = {
        "document": [*typed[:30], *files("pods/*", "config.yaml"), "a: &a {b: 1}\nc: {<<: *a}"],
        "spec": [
            *typed,
            *files("specs/*", "requirements/*"),
            *(each["spec"] for each in cases("rules.jsonl")[:40]),
            *("=" + each["varsTemplate"] for each in templates),
        ],
        "request": requests(),
        "program": programs(),
        "layer": layers(),
        "profile": [STORED_PROFILE.read_bytes(), stored_layer()],
        "cluster": cluster(),
        "config": operator_files(),
        "text": [
            "cuda>=13.0 brand=tesla,driver>=535,driver<536 arch!=8.0",
            f"[::1]:5000/a__b/c-d:v1@sha256:{'a' * 64}",
            '# HELP a\na_total{b="c\\"",d="e"} 1.5e3 17\n',
            'Bearer realm="https://a.test/t",scope="a,b", Basic realm=x',
            '</v2/a?last=1>; rel="next", <b>; rel=prev',
            *(
                "10.0.0.0/8,.a.test,b.test:443",
                "::ffff:127.0.0.1",
                "1.5Gi",
                "-1e-3",
                "v1.2.3-rc.1+b",
            ),
            *(
                ">= 1.30, < 1.35 || ~1.2.x",
                "containers|initContainers[].ports[]",
                "*.test:5000/team",
            ),
        ],
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / target / f"seed-{number}").write_bytes(encoded(seed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
