"""Objects of Dynamic Resource Allocation."""

from harness.objects import Object, pod


def claim(name: str, namespace: str = "default", template: bool = False, **classes: str) -> Object:
    """A ResourceClaim or its template. `classes` gives each request's DeviceClass."""
    requests = [{"name": key, "exactly": {"deviceClassName": classes[key]}} for key in classes]
    spec = {"devices": {"requests": requests}}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate" if template else "ResourceClaim",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"spec": spec} if template else spec,
    }


def claiming_pod(image: str, claimed: Object, **use: str) -> Object:
    """A Pod in "default" whose container uses `claimed`, which is from claim()."""
    is_template = claimed["kind"] == "ResourceClaimTemplate"
    key = "resourceClaimTemplateName" if is_template else "resourceClaimName"
    result = pod("p", image, resourceClaims=[{"name": "dev", key: claimed["metadata"]["name"]}])
    result["spec"]["containers"][0]["resources"]["claims"] = [{"name": "dev", **use}]
    return result
