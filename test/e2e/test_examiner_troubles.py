"""What the examiner spares a registry, and what its troubles cost a Pod."""

import contextlib
import json
import os
import resource
import signal
import threading
from pathlib import Path

import pytest

from harness.examiner import (
    PROFILES,
    Programs,
    add_fleet,
    crashed,
    lured_pod,
    profile_of,
    publish,
    ready,
    report,
    start_examiner,
)
from harness.images import Image, layer, store
from harness.objects import module_spec, node_feature, timestamp
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry, basic, digest_of

WAITING = "waiting for nodefit's examiner to read"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def scripted(cleanup):
    return cleanup.enter_context(contextlib.closing(ScriptedRegistry()))


@pytest.fixture
def api(plane):
    plane.install_crds()
    plane.api.request("DELETE", PROFILES)
    plane.api.request("DELETE", "/apis/coordination.k8s.io/v1/namespaces/default/leases")
    return plane.api


@pytest.fixture
def config(scripted):
    examiner = {"perMinute": 6000, "leaseDuration": "4s"}
    return {"registries": [scripted.settings], "lookups": {"patience": "5m"}, "examiner": examiner}


@pytest.fixture
def examine(api, plane, config, tmp_path, cleanup):
    def start(**changes):
        examiner = start_examiner(plane, tmp_path, **{**config, **changes})
        cleanup.callback(lambda: print(examiner.log()))
        cleanup.callback(examiner.kill)
        return examiner

    return start


@pytest.fixture
def place(api, plane, config, serve, scheduler):
    def start(**changes):
        server = serve("--kubeconfig", plane.kubeconfig, **{**config, **changes})
        scheduler(server.url)
        return server

    return start


def top_layer(image):
    return digest_of(layer(image.layers[-1]))


def children_of(process):
    tasks = Path(f"/proc/{process.child.pid}/task").iterdir()
    return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


def test_where_nodes_are_alike_only_a_crash_has_an_image_read(
    api, plane, scripted, programs, examine, place
):
    add_fleet(plane, a="x86-64-v2", b="x86-64-v2")
    examiner = examine()
    place()
    image = publish(scripted, "app:1", programs.image(programs.noted))
    created = api.create(lured_pod("app", image))
    assert api.bound_node("app")
    report(plane, created, ready())
    profile_of(plane, image, "NotExamined")
    assert examiner.metric("nodefit_examiner_layer_bytes_total") == 0
    report(plane, created, crashed())
    assert profile_of(plane, image)["needs"] == "x86-64-v3"


def test_a_pod_waits_no_longer_than_its_patience_or_the_lease(
    api, plane, scripted, programs, examine, place
):
    add_fleet(plane)
    examiner = examine()
    server = place(lookups={"patience": "3s"})
    held = programs.image(programs.noted)
    scripted.hold(top_layer(held))
    image = publish(scripted, "held:1", held)
    api.create(lured_pod("patient", image))
    api.pending_message("patient", f"{WAITING} {image}")
    assert api.bound_node("patient") == "old"

    server.reconfigure(registries=[scripted.settings], lookups={"patience": "5m"})
    api.create(lured_pod("alike", image, nodeSelector={"name": "old"}))
    assert api.bound_node("alike") == "old"
    api.create(lured_pod("forsaken", image))
    api.pending_message("forsaken", WAITING)
    examiner.child.send_signal(signal.SIGSTOP)
    assert api.bound_node("forsaken") == "old"


def test_a_slow_image_frees_its_pod_and_holds_up_no_small_one(
    api, plane, scripted, programs, examine, place
):
    add_fleet(plane)
    lookups = {"patience": "5m"}
    examiner = examine(lookups={"patience": "2s"})
    place(lookups=lookups)
    release = threading.Event()
    huge = [programs.image(programs.noted, {"/data": os.urandom(1 << 20)}) for _ in range(5)]

    def trickle(call):
        digest = call.path.rpartition("/")[2]
        if release.is_set() or digest not in map(top_layer, huge):
            return False
        content = scripted.content[digest]
        call.send_response(200)
        call.send_header("Content-Length", str(len(content)))
        call.end_headers()
        with contextlib.suppress(OSError):
            for at in range(0, len(content), 1000):
                call.wfile.write(content[at:][:1000])
                release.wait(0.2)
        return True

    scripted.scripts.append(trickle)
    images = [publish(scripted, f"huge:{i}", each) for i, each in enumerate(huge)]
    for i, image in enumerate(images):
        api.create(lured_pod(f"huge-{i}", image))
    for i, image in enumerate(images):
        assert api.bound_node(f"huge-{i}") and profile_of(plane, image, "Slow")
    api.create(lured_pod("small", publish(scripted, "small:1", programs.image(programs.noted))))
    assert api.bound_node("small") == "new"

    (child,) = wait_for("one child", lambda: len(pids := children_of(examiner)) == 1 and pids)
    status = Path(f"/proc/{child}/status").read_text()
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    assert Path(f"/proc/{child}/environ").read_bytes() == b""
    assert not any("socket" in str(each.readlink()) for each in Path(f"/proc/{child}/fd").iterdir())
    release.set()
    assert [profile_of(plane, image)["needs"] for image in images] == ["x86-64-v3"] * 5


def test_a_full_disk_or_a_damaged_download_is_tried_again_later_and_holds_no_pod(
    api, plane, scripted, programs, examine, place
):
    add_fleet(plane)
    examiner = examine()
    place()
    damaged = programs.image(programs.noted)
    image = publish(scripted, "damaged:1", damaged)
    scripted.content[top_layer(damaged)] = bytes(len(layer(damaged.layers[-1])))
    for name in ("first", "second"):
        api.create(lured_pod(name, image))
        assert api.bound_node(name)
    assert "does not match its digest" in profile_of(plane, image, "Unavailable")["message"]
    assert scripted.count(top_layer(damaged)) == 1

    # A limit on the size of files stands in for a full disk.
    resource.prlimit(examiner.child.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    large = publish(scripted, "large:1", programs.image(programs.noted + bytes(2 << 20)))
    api.create(lured_pod("large", large))
    assert api.bound_node("large")
    assert "File too large" in profile_of(plane, large, "Unavailable")["message"]
    # Now not even its log can be written.
    resource.prlimit(examiner.child.pid, resource.RLIMIT_FSIZE, (1, 1))
    for name in ("unlogged", "after"):
        api.create(lured_pod(name, publish(scripted, f"{name}:1", programs.image(programs.noted))))
        assert api.bound_node(name)
    assert examiner.terminate() == 0


def test_a_base_is_fetched_once_and_a_restart_pulls_nothing(
    api, plane, scripted, programs, examine
):
    add_fleet(plane)
    images = [publish(scripted, f"app:{i}", programs.image(programs.noted)) for i in range(6)]
    api.create_all(lured_pod(f"app-{i}", image, nodeName="new") for i, image in enumerate(images))
    examiner = examine()
    for image in images:
        profile_of(plane, image)
    assert scripted.count(digest_of(layer(programs.base))) == 1
    assert scripted.count("/manifests/") == len(images)

    assert examiner.terminate() == 0
    before = api.get(PROFILES)["items"]
    scripted.calls.clear()
    again = examine()
    again.wait_until("its visits", lambda: again.metric("nodefit_examiner_lookups_total") == 6)
    assert scripted.count("/manifests/") == scripted.count("/blobs/") == 0
    assert api.get(PROFILES)["items"] == before


def test_running_pods_leave_half_of_a_quota_and_a_pause_is_kept(
    api, plane, scripted, programs, examine
):
    add_fleet(plane)

    def with_quota(call):
        reply = call.reply
        left = {"RateLimit-Limit": "10;w=21600"}
        left["RateLimit-Remaining"] = f"{10 - scripted.count('/manifests/')};w=21600"
        call.reply = lambda status, body=b"", headers=None: reply(
            status, body, left | (headers or {})
        )
        return False

    scripted.scripts.append(with_quota)
    images = [publish(scripted, f"app:{i}", programs.image(programs.noted)) for i in range(12)]
    api.create_all(lured_pod(f"app-{i}", image, nodeName="new") for i, image in enumerate(images))
    examiner = examine()

    def refusals():
        return examiner.metric("nodefit_examiner_lookups_total", result="throttled")

    examiner.wait_until("the quota to stop it", lambda: refusals() >= 12)
    assert 5 <= scripted.count("/manifests/") <= 6, "two workers may each see the last pull left"
    awaited = publish(scripted, "awaited:1", programs.image(programs.noted))
    api.create(lured_pod("awaited", awaited))
    profile_of(plane, awaited)

    scripted.fail("/v2/", 429, {"Retry-After": "3600"})
    api.create(
        lured_pod("throttled", publish(scripted, "throttled:1", programs.image(programs.noted)))
    )
    examiner.wait_until("a 429", lambda: scripted.count("/throttled/") or refusals() > 24)
    before = refusals()
    api.create(lured_pod("later", publish(scripted, "later:1", programs.image(programs.noted))))
    examiner.wait_until("two more attempts", lambda: refusals() >= before + 2)
    assert scripted.count("/later/") == 0


def test_all_that_is_known_outlasts_every_process_during_an_outage(
    api, plane, scripted, programs, examine, place
):
    add_fleet(plane, old="x86-64-v2", new="x86-64-v3", bare="x86-64-v3")
    for name in ("old", "new"):
        extra = node_feature(name, "vfio_pci")
        extra["metadata"]["name"] = f"{name}-modules"
        api.create(extra)
    scripted.scheme, scripted.users = "Basic", {"team": "s3cret"}
    login = json.dumps({"auths": {scripted.host: {"auth": basic("team", "s3cret")}}})
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson"}
    secret["metadata"] = {"name": "pull", "namespace": "default"}
    api.create({**secret, "stringData": {".dockerconfigjson": login}})
    image = publish(scripted, "app:1", programs.image(programs.noted))
    scripted.attach("app:1", module_spec("vfio_pci"))
    private = {"imagePullSecrets": [{"name": "pull"}]}
    api.create(lured_pod("before", image, nodeName="new", **private))
    examiner = examine()
    assert "s3cret" not in json.dumps(profile_of(plane, image))
    examiner.kill()

    scripted.fail("", 503)
    server = place(lookups={"patience": "0s"})
    names, reasons = server.filter(lured_pod("after", image, **private), ["old", "bare"])
    assert names == [] and "x86-64-v3" in reasons["old"] and "vfio_pci" in reasons["bare"]
    stranger = lured_pod("stranger", image, namespace="other", **private)
    assert server.filter(stranger, ["old", "bare"])[0] == ["old", "bare"]


def test_a_profile_is_deleted_a_week_after_its_last_use(api, plane, scripted, programs, examine):
    add_fleet(plane)
    used = store(scripted, programs.image(programs.plain))
    unused, recent = (store(scripted, Image([{"/x": name}])) for name in ("unused", "recent"))
    for entry, days in ((used, 8), (unused, 8), (recent, 6)):
        spec = {"version": 1, "phase": "NotExamined", "lastUsed": timestamp(days * 86400)}
        metadata = {"name": entry["digest"].replace(":", "-")}
        api.request(
            "POST",
            PROFILES,
            {
                "apiVersion": "nodefit.io/v1alpha1",
                "kind": "ImageProfile",
                "metadata": metadata,
                "spec": spec,
            },
        )
    api.create(lured_pod("user", scripted.tag("used:1", used), nodeName="new"))
    examine()

    def digests():
        return {each["metadata"]["name"].replace("-", ":") for each in api.get(PROFILES)["items"]}

    wait_for("the sweep", lambda: unused["digest"] not in digests())
    assert digests() == {used["digest"], recent["digest"]}
