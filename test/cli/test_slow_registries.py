"""Look-ups that are slow but healthy, and tags that move just before a Pod comes."""

import json
import threading

from harness.lookups import BRIEF_TRUST, NODES, RDMA, VFIO, outlast_trust, passing
from harness.objects import node, pod, timestamp

pytest_plugins = ["harness.lookups"]

RARELY = {"refreshInterval": "1h", **BRIEF_TRUST}


def first_answer(server, candidate):
    return server.call("filter", {"Pod": candidate, "NodeNames": NODES})["NodeNames"]


def test_a_registry_at_two_seconds_a_call_gets_its_image_checked(scripted, serve_fleet):
    children = [scripted.manifest("app", f"linux/{each}") for each in ("arm64", "s390x", "amd64")]
    scripted.attach(children[2]["digest"], VFIO)
    scripted.has_referrers_api = False
    scripted.delay(2)
    assert passing(serve_fleet(), scripted.tag("app:1", scripted.index(children))) == ["vfio"]


def test_platforms_and_referrers_are_asked_side_by_side(fleet, scripted):
    def meet(count, *parts):
        """No such call is answered until that many are waiting."""
        barrier = threading.Barrier(count, timeout=5)

        def script(call):
            if any(part in call.path for part in parts):
                barrier.wait()
            return False

        scripted.scripts[:] = [script]

    children = [scripted.manifest("app", f"linux/{each}") for each in ("arm64", "s390x", "amd64")]
    meet(4, "/referrers/")
    assert fleet.fitting(scripted.tag("app:1", scripted.index(children))) == NODES
    meet(2, "/referrers/", "/blobs/")
    assert fleet.fitting(scripted.push("single:1")) == NODES


def test_answers_extend_a_look_up_only_up_to_its_bound(fleet, scripted):
    image = scripted.push("app:1", VFIO)
    scripted.page_size = 1
    for i in range(60):
        scripted.attach("app:1", f"signature {i}", artifact_type="application/x-signature")
    scripted.delay(0.2)
    assert "time" in fleet.failure(image, lookups={"timeout": "1s"}).lower()
    assert 5 < scripted.count("/referrers/") <= 30


def test_a_retry_keeps_what_was_fetched(scripted, serve_fleet):
    server = serve_fleet(images=[{"match": f"{scripted.host}/*", "onLookupFailure": "Hold"}])
    image = scripted.push("app:1", VFIO)
    layer = next(digest for digest, content in scripted.content.items() if content == VFIO.encode())
    scripted.fail(layer, 500, {"Retry-After": "60"}, times=1)
    server.wait_until("the retry", lambda: passing(server, image) == ["vfio"])
    assert server.metric("nodefit_lookups_total", result="unavailable") == 1
    fetched = [path for verb, path, _ in scripted.calls if verb == "GET" and "?" not in path]
    assert [path for path in set(fetched) if fetched.count(path) > 1] == [f"/v2/app/blobs/{layer}"]


def test_the_many_tags_of_a_repository_that_hangs_do_not_each_wait(scripted, serve_fleet):
    server = serve_fleet(lookups={"timeout": "1s"})
    scripted.hold("")
    assert passing(server, *(scripted.push(f"app:{i}") for i in range(200))) == NODES
    assert len(scripted.calls) < 30


def test_a_new_pod_gets_the_spec_of_a_tag_that_has_just_moved(scripted, serve_fleet):
    server = serve_fleet(lookups=RARELY)
    moved, kept, plain = [scripted.push(*each) for each in (("a:1", VFIO), ("b:1", VFIO), ("c:1",))]
    pinned = f"{moved}@{scripted.tags['a:1']}"
    assert passing(server, moved, kept, plain, pinned) == ["vfio"]
    outlast_trust(server, scripted.push("last:1", VFIO))
    scripted.push("a:1", RDMA)
    scripted.calls.clear()

    tried_before = pod("old", moved)
    tried_before["metadata"]["creationTimestamp"] = timestamp(60)
    tried_before["status"] = {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]}
    assert first_answer(server, tried_before) == ["vfio"]
    assert first_answer(server, pod("new", plain, pinned)) == ["vfio"]
    assert not scripted.calls
    assert passing(server, kept) == passing(server, kept) == ["vfio"]
    assert [call[:2] for call in scripted.calls] == [("HEAD", "/v2/b/manifests/1")]

    # Once the tag is known to have moved, the old spec is not used however long the new one takes.
    scripted.delay(1.5, "/blobs/")
    assert passing(server, moved) == ["rdma"]
    assert server.metric("nodefit_tag_checks_total", result="moved") == 1


def test_the_last_result_stands_if_the_tag_cannot_be_resolved_in_time(scripted, serve_fleet):
    server = serve_fleet(lookups={**RARELY, "timeout": "5m"})
    hung, failing = scripted.push("hung:1", VFIO), scripted.push("failing:1", VFIO)
    plain = scripted.push("plain:1")
    assert passing(server, hung, failing, plain) == ["vfio"]
    outlast_trust(server, scripted.push("last:1", VFIO))
    scripted.hold("/hung/")
    scripted.fail("/failing/", 401)
    assert first_answer(server, pod("new", hung)) == []
    assert first_answer(server, pod("other", plain)) == NODES
    assert passing(server, hung) == passing(server, failing) == ["vfio"]
    assert server.metric("nodefit_tag_checks_total", result="late") == 1
    assert server.metric("nodefit_tag_checks_total", result="failed") == 1


def test_a_move_that_a_refresh_has_found_holds_a_new_pod_too(scripted, serve_fleet):
    server = serve_fleet(lookups={"refreshInterval": "2s", "timeout": "5m", **BRIEF_TRUST})
    image = scripted.push("app:1", VFIO)
    assert passing(server, image) == ["vfio"]
    blobs = scripted.count("/blobs/")
    release = scripted.hold("/blobs/")
    scripted.push("app:1", RDMA)
    server.wait_until("the refresh", lambda: scripted.count("/blobs/") > blobs)
    server.wait_until("the hold", lambda: first_answer(server, pod("new", image)) == [])
    assert server.metric("nodefit_tag_checks_total", result="moved") == 1
    assert first_answer(server, pod("new", image)) == []
    release.set()
    assert passing(server, image) == ["rdma"]


def test_waiting_for_a_tag_sends_no_pod_to_a_pool_that_only_audits(fleet, scripted, serve_fleet):
    with fleet.file.open("a") as file:
        print(json.dumps(node("audited", {"karpenter.sh/nodepool": "trial"})), file=file)
    server = serve_fleet(lookups=RARELY, rollout={"poolModes": {"trial": "Audit"}})
    image = scripted.push("app:1", VFIO)
    assert passing(server, image) == ["vfio"]
    outlast_trust(server, scripted.push("last:1", VFIO))
    scripted.hold("")
    reply = server.call("filter", {"Pod": pod("new", image), "NodeNames": [*NODES, "audited"]})
    assert reply["NodeNames"] == ["vfio", "audited"]
