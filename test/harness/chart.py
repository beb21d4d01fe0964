"""Renders and installs the Helm chart."""

import json
from collections.abc import Iterable
from pathlib import Path

import yaml

from harness.command import ROOT
from harness.control_plane import ControlPlane, succeeds
from harness.kubelet import LocalPod
from harness.objects import Object
from harness.process import run
from harness.tools import tool

CHART = ROOT / "manifests/chart"
IMAGE = {"repository": "registry.example/nodefit"}
# The values under which only the Pods that name the chart's scheduler are checked.
EXTENDER_ONLY: Object = {"steering": {"enabled": False}}


def helm(*args: object, values: Object | None = None) -> str:
    given = json.dumps({"image": IMAGE, **(values or {})})
    return run(tool("helm"), *args, "--values=-", stdin=given)


def helm_uninstall(plane: ControlPlane) -> None:
    run(tool("helm"), "uninstall", "nodefit", "-n", "nodefit", f"--kubeconfig={plane.kubeconfig}")


def render(kubernetes: str = "1.34.3", release: str = "nodefit", **values: object) -> list[Object]:
    """The objects of a release in the namespace "nodefit"."""
    flags = ("--namespace=nodefit", f"--kube-version={kubernetes}")
    text = helm("template", release, CHART, *flags, values=values)
    return [each for each in yaml.safe_load_all(text) if each]


def find(objects: Iterable[Object], kind: str, name: str | None = None) -> Object:
    """The object of that kind and name. Without a name: the only one that is not the examiner's."""

    def is_meant(own_name: str) -> bool:
        return own_name == name if name else not own_name.endswith("-examiner")

    of_kind = (each for each in objects if each and each["kind"] == kind)
    (found,) = (each for each in of_kind if is_meant(each["metadata"]["name"]))
    return found


def pod_of(objects: Iterable[Object]) -> Object:
    return dict(find(objects, "Deployment")["spec"]["template"])


def config_of(objects: Iterable[Object], name: str = "nodefit") -> Object:
    return dict(yaml.safe_load(find(objects, "ConfigMap", name)["data"]["config.yaml"]))


def kubectl(plane: ControlPlane, *args: object, stdin: str = "") -> str:
    flags = (f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.folder}/kubectl")
    return run(tool("kubectl"), *flags, *args, stdin=stdin)


def create_restricted_namespace(plane: ControlPlane, name: str) -> None:
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    metadata = {"name": name, "labels": labels}
    plane.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


class Release:
    """The chart, installed by Helm as "nodefit" in a restricted namespace of the same name."""

    WEBHOOK = (
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/nodefit.nodefit"
    )
    MUTATING_WEBHOOK = WEBHOOK.replace("validating", "mutating")

    def __init__(self, plane: ControlPlane, values: Object, chart: Path = CHART) -> None:
        self.plane = plane
        self.chart = chart
        self.values = values
        create_restricted_namespace(plane, "nodefit")
        self._helm("install")
        self.token = self.token_of("nodefit")
        self.kubeconfig = plane.kubeconfig_for("nodefit", {"token": self.token})
        self.route_webhook(None)

    def _helm(self, verb: str) -> None:
        cluster = ("--namespace=nodefit", f"--kubeconfig={self.plane.kubeconfig}")
        helm(verb, "nodefit", self.chart, *cluster, values=self.values)

    def upgrade(self, **values: object) -> None:
        # What route_webhook() changed would conflict with Helm's own.
        self._set_webhook_port(443)
        self.plane.api.request("DELETE", "/api/v1/namespaces/nodefit/services/nodefit")
        self.values = {**self.values, **values}
        self._helm("upgrade")
        self.route_webhook(None)

    def _set_webhook_port(self, port: int) -> None:
        steers = succeeds(lambda: self.plane.api.get(self.MUTATING_WEBHOOK))
        for path in [self.WEBHOOK, self.MUTATING_WEBHOOK] if steers else [self.WEBHOOK]:
            changes = [
                {"op": "add", "path": f"/webhooks/{i}/clientConfig/service/port", "value": port}
                for i in range(len(self.plane.api.get(path)["webhooks"]))
            ]
            self.plane.api.request("PATCH", path, changes, "application/json-patch+json")

    def token_of(self, account: str) -> str:
        path = f"/api/v1/namespaces/nodefit/serviceaccounts/{account}/token"
        return str(self.plane.api.request("POST", path, {"spec": {}})["status"]["token"])

    def pod_template(self, name: str = "nodefit") -> Object:
        deployment = self.plane.api.get(f"/apis/apps/v1/namespaces/nodefit/deployments/{name}")
        return dict(deployment["spec"]["template"])

    def replica(self, folder: Path) -> LocalPod:
        """One of the Deployment's Pods, under its account. It is not started yet."""
        spec = self.pod_template()["spec"]
        assert spec["serviceAccountName"] == "nodefit"
        return LocalPod(self.plane, spec, folder, "nodefit", self.kubeconfig)

    def examiner(self, folder: Path) -> LocalPod:
        """The examiner's Pod, under its own account. It is not started yet."""
        spec = self.pod_template("nodefit-examiner")["spec"]
        token = self.token_of(spec["serviceAccountName"])
        kubeconfig = self.plane.kubeconfig_for("examiner", {"token": token})
        return LocalPod(self.plane, spec, folder, "nodefit", kubeconfig)

    def route_webhook(self, replica: LocalPod | None) -> None:
        """Stands in for kube-proxy. The certificate is still checked against the Service's name.

        With no replica the Service is given no address, and the API server dials nothing.
        """
        api = self.plane.api
        services = "/api/v1/namespaces/nodefit/services"
        service = api.get(f"{services}/nodefit")
        ports = service["spec"]["ports"]
        spec: Object = {"ports": ports, "clusterIP": "None"}
        if replica is not None:
            spec = {"ports": ports, "type": "ExternalName", "externalName": "localhost"}
            (target,) = (each["targetPort"] for each in ports if each["port"] == 443)
            self._set_webhook_port(replica.port(target))
        api.request("DELETE", f"{services}/nodefit")
        metadata = {key: service["metadata"][key] for key in ("name", "labels", "annotations")}
        api.request("POST", services, {"metadata": metadata, "spec": spec})
