"""Pods keep coming while the real registry, kube-apiserver and nodefit are killed in turn."""

import contextlib
import itertools
import json
import threading

from harness.api import ApiError
from harness.api_proxy import ApiProxy
from harness.objects import module_spec, node, node_feature, pod
from harness.process import wait_for

FLEET = {"bare-0": [], "bare-1": [], "vfio": ["vfio_pci"], "rdma": ["ib_core"]}
EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}


class Workload:
    """Creates a Pod of each kind in turn, named after the kind, until it is closed."""

    def __init__(self, api, images):
        self.api = api
        self.images = images
        self.created = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._create)
        self._thread.start()

    def _create(self):
        for i, kind in zip(range(900), itertools.cycle(self.images)):
            if self._stop.wait(0.2):
                return
            with contextlib.suppress(ApiError, OSError):
                self.api.create(pod(f"{kind}-{i}", self.images[kind]))
                self.created.append(f"{kind}-{i}")

    def next(self, kind):
        """Waits for a Pod of that kind to be created from now on."""
        seen = len(self.created)

        def fresh():
            return next((each for each in self.created[seen:] if each.startswith(kind)), None)

        return wait_for(f"a new {kind} Pod", fresh)

    def expect_progress(self, *kinds):
        for kind in kinds:
            self.api.bound_node(self.next(kind), timeout=120)

    def close(self):
        self._stop.set()
        self._thread.join()


def test_no_pod_is_misplaced_or_stranded(plane, registry, serve, scheduler, tmp_path, cleanup):
    api = plane.api
    api.create_all([*map(node, FLEET), *(node_feature(name, *FLEET[name]) for name in FLEET)])
    images = {
        "known": registry.push("known:1", module_spec("vfio_pci")),
        "required": registry.push("required:1", module_spec("ib_core")),
        "ordinary": registry.push("ordinary:1"),
    }
    late = registry.push("required:late", module_spec("ib_core"))
    unseen = registry.push("ordinary:unseen")
    proxy = cleanup.enter_context(contextlib.closing(ApiProxy(plane)))
    server = serve(
        *("--kubeconfig", proxy.kubeconfig, "--cache-dir", tmp_path / "cache"),
        registries=[registry.settings],
        images=[{"match": f"{registry.host}/required:*", "requireSpec": True}],
        lookups={"refreshInterval": "2s"},
        watchTimeout="4s",
    )
    scheduler(server.url, podMaxBackoffSeconds=2)
    workload = cleanup.enter_context(contextlib.closing(Workload(api, images)))
    workload.expect_progress(*images)
    wait_for("the cache files", lambda: len(list(tmp_path.glob("cache/*.json"))) == len(images))

    registry.process.kill()
    api.create_all([pod("required-late", late), pod("ordinary-unseen", unseen)])
    api.pending_message("required-late", "cannot look up")
    api.bound_node("ordinary-unseen")
    workload.expect_progress(*images)

    def restart_nodefit():
        server.kill()
        api.pending_message(workload.next("known"), "connection refused")
        server.start()
        workload.expect_progress(*images)

    restart_nodefit()
    assert "nodeName" not in api.pod("required-late")["spec"]
    registry.process.start()
    api.bound_node("required-late", timeout=60)

    plane.apiserver.kill()
    wait_for("a broken watch", lambda: server.metric("nodefit_watch_healthy") == 0)
    plane.apiserver.start()
    plane.wait_ready()
    workload.expect_progress(*images)
    restart_nodefit()

    # No real server expires a version on demand, so the proxy sends the event.
    def expire_watches(call):
        if "watch=" in call.path:
            call.reply(200, json.dumps(EXPIRED).encode() + b"\n")
        return "watch=" in call.path

    def lists():
        resources = ("nodes", "nodefeatures", "pods")
        return [server.metric("nodefit_watch_lists_total", resource=each) for each in resources]

    before = lists()
    proxy.intercept = expire_watches
    wait_for("relists", lambda: all(now > then for now, then in zip(lists(), before)))
    proxy.intercept = lambda call: False
    workload.expect_progress(*images)

    workload.close()
    allowed = {"known": ["vfio"], "required": ["rdma"], "ordinary": list(FLEET)}
    for each in api.get("/api/v1/pods")["items"]:
        name = each["metadata"]["name"]
        assert api.bound_node(name, timeout=60) in allowed[name.split("-")[0]], name
