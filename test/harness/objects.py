"""Kubernetes objects and specs for tests."""

import datetime
import json
from collections.abc import Sequence
from typing import Any

Object = dict[str, Any]

NFD_NAMESPACE = "node-feature-discovery"
NODE_FEATURES = f"/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/{NFD_NAMESPACE}/nodefeatures"
# harness.api_proxy turns this annotation into status.declaredFeatures.
DECLARED_ANNOTATION = "test.nodefit.io/declared-features"

NODE_FEATURE_CRD: Object = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": "nodefeatures.nfd.k8s-sigs.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
    },
    "spec": {
        "group": "nfd.k8s-sigs.io",
        "scope": "Namespaced",
        "names": {"plural": "nodefeatures", "kind": "NodeFeature"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


def timestamp(seconds_ago: float = 0) -> str:
    time = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=seconds_ago)
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def node(
    name: str,
    labels: dict[str, str] | None = None,
    cpu: str = "64",
    declared: Sequence[str] = (),
    heartbeat_age: float = 0,
    **info: str,
) -> Object:
    """A Ready node. `info` overrides status.nodeInfo."""
    resources = {"cpu": cpu, "memory": "256Gi", "pods": "250"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": labels or {},
            "annotations": {DECLARED_ANNOTATION: ",".join(declared)},
        },
        "status": {
            "allocatable": resources,
            "capacity": resources,
            "conditions": [
                {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp(heartbeat_age)}
            ],
            "declaredFeatures": sorted(declared),
            "nodeInfo": {
                "operatingSystem": "linux",
                "architecture": "amd64",
                "kubeletVersion": "v1.34.3",
                **info,
            },
        },
    }


def machine(
    name: str, labels: dict[str, str] | None = None, platform: str = "linux/amd64", cpu: str = "64"
) -> Object:
    """A Node with the labels that a kubelet gives it."""
    system, architecture = platform.split("/")
    own = {"kubernetes.io/os": system, "kubernetes.io/arch": architecture, **(labels or {})}
    return node(name, own, cpu, operatingSystem=system, architecture=architecture)


def gpu_node(name: str, cuda: str, **info: str) -> Object:
    """A node with eight GPUs, whose driver supports that version of CUDA."""
    result = node(name, {"nvidia.com/cuda.runtime-version.full": cuda})
    result["status"]["nodeInfo"].update(info)
    for key in ("allocatable", "capacity"):
        result["status"][key]["nvidia.com/gpu"] = "8"
    return result


def node_feature(name: str, *modules: str, kernel: str = "6.8.0") -> Object:
    """The NodeFeature of a node that has these kernel modules loaded."""
    return {
        "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
        "kind": "NodeFeature",
        "metadata": {
            "name": name,
            "namespace": NFD_NAMESPACE,
            "labels": {"nfd.node.kubernetes.io/node-name": name},
        },
        "spec": {
            "features": {
                "flags": {"kernel.loadedmodule": {"elements": {each: {} for each in modules}}},
                "attributes": {"kernel.version": {"elements": {"full": kernel}}},
            }
        },
    }


def pod(
    name: str,
    *images: str,
    namespace: str = "default",
    annotations: dict[str, str] | None = None,
    cpu: str = "1m",
    **spec: Any,
) -> Object:
    containers = [
        {"name": f"c{i}", "image": image, "resources": {"requests": {"cpu": cpu}}}
        for i, image in enumerate(images)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}},
        "spec": {"containers": containers, "terminationGracePeriodSeconds": 0, **spec},
    }


def gpu_pod(name: str, image: str) -> Object:
    result = pod(name, image)
    result["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": "1"}
    return result


def requirement(
    name: str, image: str, *modules: str, namespace: str | None = "default", **spec: Any
) -> Object:
    """An ImageRequirement for any of the modules. With no namespace, a ClusterImageRequirement."""
    sets = json.loads(module_spec(*modules))["compatibilities"]
    return {
        "apiVersion": "nodefit.io/v1alpha1",
        "kind": "ImageRequirement" if namespace else "ClusterImageRequirement",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {"images": [image], "compatibilities": sets, **spec},
    }


def module_spec(*modules: str, **weighted: int) -> str:
    """A spec with one set for each module: any of them will do."""
    sets = [
        {
            "tag": module,
            "weight": weight,
            "rules": [
                {
                    "name": module,
                    "matchFeatures": [
                        {
                            "feature": "kernel.loadedmodule",
                            "matchExpressions": {module: {"op": "Exists"}},
                        }
                    ],
                }
            ],
        }
        for module, weight in {**dict.fromkeys(modules, 0), **weighted}.items()
    ]
    return json.dumps({"version": "v1alpha1", "compatibilities": sets})
