"""Turns on nodefit's admission webhook, and calls it as an API server would."""

import base64
import json
import ssl
from pathlib import Path
from typing import Any

from harness import loopback
from harness.certs import Authority
from harness.objects import Object
from harness.process import free_port


class Webhook:
    """Give `flags` to `nodefit serve`."""

    def __init__(self, folder: Path) -> None:
        self.authority = Authority(folder, "webhook-ca")
        self.cert, self.key = self.authority.issue("server")
        self.port = free_port()
        self.flags = (
            *("--webhook-listen", f"127.0.0.1:{self.port}"),
            *("--tls-cert-file", self.cert, "--tls-private-key-file", self.key),
        )

    def send(self, body: bytes, method: str = "POST", path: str = "/validate") -> tuple[int, str]:
        context = ssl.create_default_context(cafile=self.authority.cert)
        return loopback.send(self.port, method, path, body, context)

    def review(self, pod: Object, old: Object | None = None, **overrides: Any) -> Object:
        """The response to creating `pod`, or to changing `old` into it."""
        request = {
            "uid": 'a "uid"',
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "namespace": pod.get("metadata", {}).get("namespace", "default"),
            "operation": "CREATE" if old is None else "UPDATE",
            "object": pod,
            "oldObject": old,
            **overrides,
        }
        kind = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        status, text = self.send(json.dumps({**kind, "request": request}).encode())
        assert status == 200, text
        reply = json.loads(text)
        response: Object = reply.pop("response")
        assert reply == kind and response.pop("uid") == request["uid"]
        return response

    def refusal(self, pod: Object, old: Object | None = None, **overrides: Any) -> str | None:
        """The message of the refusal, if there is one."""
        response = self.review(pod, old, **overrides)
        if response["allowed"]:
            return None
        assert response["status"]["code"] == 403
        return str(response["status"]["message"])

    def configuration(self) -> Object:
        """Has a real API server call this webhook."""
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE", "UPDATE"],
            "resources": ["pods", "pods/resize"],
        }
        entry = {
            "name": "pods.nodefit.io",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "rules": [rule],
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.port}/validate",
                "caBundle": base64.b64encode(self.authority.cert.read_bytes()).decode(),
            },
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "nodefit"},
            "webhooks": [entry],
        }

    def mutating_configuration(self) -> Object:
        result: Object = {**self.configuration(), "kind": "MutatingWebhookConfiguration"}
        (entry,) = result["webhooks"]
        entry["rules"][0] |= {"operations": ["CREATE"], "resources": ["pods"]}
        entry["clientConfig"]["url"] = f"https://127.0.0.1:{self.port}/mutate"
        entry["reinvocationPolicy"] = "IfNeeded"
        return result
