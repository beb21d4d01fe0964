"""A small client of the Kubernetes API."""

import contextlib
import http.client
import json
import ssl
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness.objects import Object
from harness.process import wait_for

CLUSTER_SCOPED = {
    "Node",
    "Namespace",
    "ClusterImageRequirement",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "PriorityClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
}


class ApiError(AssertionError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def collection_path(item: Object) -> str:
    version, kind = item["apiVersion"], item["kind"]
    plural = kind.lower().replace("policy", "policie", kind.endswith("Policy"))
    plural += "es" if plural.endswith("ss") else "s"
    namespace = item["metadata"].get("namespace", "default")
    scope = "" if kind in CLUSTER_SCOPED else f"/namespaces/{namespace}"
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


def object_path(item: Object) -> str:
    return f"{collection_path(item)}/{item['metadata']['name']}"


class Api:
    """Thread-safe; each thread keeps a connection."""

    def __init__(self, port: int, ca: Path, token: str) -> None:
        self.port = port
        self.token = token
        self.context = ssl.create_default_context(cafile=ca)
        self._local = threading.local()

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json"
    ) -> Any:
        """The reply's JSON, or its text. Raises ApiError unless the status is 2xx."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        for reused in (hasattr(self._local, "connection"), False):
            if not reused:
                self._local.connection = http.client.HTTPSConnection(
                    "127.0.0.1", self.port, context=self.context, timeout=120
                )
            try:
                data = None if body is None else json.dumps(body).encode()
                self._local.connection.request(method, path, data, headers)
                reply = self._local.connection.getresponse()
                text = reply.read().decode()
                break
            except (OSError, http.client.HTTPException) as error:
                del self._local.connection
                if not reused:
                    raise ConnectionError(error) from error
        if reply.status >= 300:
            raise ApiError(reply.status, text)
        return json.loads(text) if "json" in reply.getheader("Content-Type", "") else text

    def get(self, path: str) -> Any:
        return self.request("GET", path)

    def watch(self, path: str) -> list[Any]:
        """The events of a watch, which must have a `timeoutSeconds`."""
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=self.context, timeout=120
        )
        with contextlib.closing(connection):
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            return [json.loads(line) for line in connection.getresponse()]

    def patch(self, path: str, change: Object) -> Any:
        return self.request("PATCH", path, change, "application/merge-patch+json")

    def create(self, item: Object) -> Any:
        return self.request("POST", collection_path(item), item)

    def create_all(self, items: Iterable[Object]) -> None:
        with ThreadPoolExecutor(4) as pool:
            for _ in pool.map(self.create, items):
                pass

    def replace(self, item: Object) -> Any:
        path = object_path(item)
        version = self.get(path)["metadata"]["resourceVersion"]
        metadata = {**item["metadata"], "resourceVersion": version}
        return self.request("PUT", path, {**item, "metadata": metadata})

    def delete(self, item: Object) -> None:
        self.request("DELETE", object_path(item))

    def pod(self, name: str, namespace: str = "default") -> Any:
        return self.get(f"/api/v1/namespaces/{namespace}/pods/{name}")

    def bound_node(self, name: str, namespace: str = "default", timeout: float = 30) -> str:
        """Waits for the Pod to be bound."""

        def node() -> str:
            return str(self.pod(name, namespace)["spec"].get("nodeName", ""))

        try:
            return wait_for(f"Pod {name} to be bound", node, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.pod(name, namespace)['status']}") from None

    def pending_message(self, name: str, text: str, namespace: str = "default") -> str:
        """Waits for the Pod to be unschedulable with `text` in its status, and returns that."""

        def message() -> str | None:
            current = self.pod(name, namespace)
            assert "nodeName" not in current["spec"], f"bound to {current['spec']['nodeName']}"
            messages = (each.get("message", "") for each in current["status"].get("conditions", []))
            return next((each for each in messages if text in each), None)

        found: str = wait_for(f"Pod {name} to say {text!r}", message)
        return found

    def events(self, reason: str, namespace: str = "default") -> list[Object]:
        path = f"/api/v1/namespaces/{namespace}/events?fieldSelector=reason={reason}"
        return list(self.get(path)["items"])
