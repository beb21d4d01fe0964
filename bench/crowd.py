"""150,000 healthy Pods, which a proxy adds to what a real API server lists."""

import json
from urllib.parse import parse_qs, urlsplit

from harness.api_proxy import ApiProxy
from harness.control_plane import ControlPlane
from harness.examiner import ready
from harness.loopback import Call
from rig import pod_with

PODS = 150_000
WORKLOADS = 5000
NAMESPACES = 100


class CrowdedApi(ApiProxy):
    """A real API server could not hold them on a small machine. `writes` are its clients'."""

    def __init__(self, plane: ControlPlane, image: str, node: str) -> None:
        super().__init__(plane)
        self.intercept = self._add_pods
        self.writes: list[str] = []
        self.listed = 0
        item = pod_with(image, image)
        owner = item["metadata"]["ownerReferences"][0] | {"name": "w@WORK@", "uid": "w@WORK@"}
        item["metadata"] |= {"name": "p@POD@", "uid": "p@POD@", "namespace": "team-@TEAM@"}
        item["metadata"]["ownerReferences"] = [owner]
        item["spec"]["nodeName"] = node
        item["spec"]["containers"][0]["args"] = ["--workload=@WORK@"]
        statuses = [{"name": each["name"], **ready()} for each in item["spec"]["containers"]]
        item["status"] = {"phase": "Running", "containerStatuses": statuses}
        self._template = json.dumps(item, separators=(",", ":"))

    def _pod(self, number: int) -> str:
        workload = number % WORKLOADS
        text = self._template.replace("@POD@", str(number)).replace("@WORK@", str(workload))
        return text.replace("@TEAM@", str(workload % NAMESPACES))

    def _add_pods(self, call: Call) -> bool:
        if call.command != "GET":
            self.writes.append(f"{call.command} {call.path}")
        query = {key: each[0] for key, each in parse_qs(urlsplit(call.path).query).items()}
        if "spec.nodeName!=" not in query.get("fieldSelector", "") or query.get("limit") != "500":
            return False
        first = int(query.get("continue", 0))
        self.listed = end = min(PODS, first + 500)
        version = self.plane.api.get("/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        metadata = {"resourceVersion": version, "continue": str(end) if end < PODS else ""}
        items = ",".join(map(self._pod, range(first, end)))
        call.reply(200, f'{{"metadata":{json.dumps(metadata)},"items":[{items}]}}'.encode())
        return True
