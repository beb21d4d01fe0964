"""What `serve` does while a fact is unknown, and how look-ups are shared, refreshed and kept."""

import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.lookups import NODES, RDMA, VFIO, passing, reason
from harness.objects import node, pod
from harness.serve import PLAIN_IMAGE

pytest_plugins = ["harness.lookups"]

QUICK = {"refreshInterval": "1s"}
HOLD = [{"match": "127.0.0.1:*/held*", "onLookupFailure": "Hold"}]


def ask(server, *images):
    """One filter call, whether or not the look-up has ended."""
    return server.call("filter", {"Pod": pod("app", *images), "NodeNames": NODES})


def test_500_replicas_wait_for_one_look_up_and_delay_no_other_pod(scripted, serve_fleet):
    server = serve_fleet(lookups={"timeout": "5m", "refreshInterval": "1h"})
    image = scripted.push("app:1", VFIO)
    release = scripted.hold("/app/")
    for i in range(500):
        reply = server.call("filter", {"Pod": pod(f"app-{i}", image), "NodeNames": NODES})
        assert reply["NodeNames"] == []
    assert "waiting for the registry" in reply["FailedAndUnresolvableNodes"]["vfio"]
    assert "nodefit_pool_rejections_total{" not in server.get("/metrics")[1]
    assert passing(server, scripted.push("other:1", RDMA)) == ["rdma"]
    release.set()
    assert passing(server, image) == ["vfio"]
    assert scripted.count("/app/manifests/1") == 1


def test_preempt_waits_for_the_look_up_and_offers_nothing_without_it(scripted, serve_fleet):
    server = serve_fleet(lookups={"timeout": "5m"})
    victims = {name: {"Pods": [{"UID": "u"}], "NumPDBViolations": 0} for name in NODES}

    def preempt(image):
        request = {"Pod": pod("app", image), "NodeNameToMetaVictims": victims}
        return list(server.call("preempt", request)["NodeNameToMetaVictims"])

    scripted.hold("/hung/")
    assert preempt(scripted.push("hung:1", VFIO)) == []
    release = scripted.hold("/app/")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(preempt, scripted.push("app:1", VFIO))
        server.wait_until("the call", lambda: scripted.count("/app/"))
        release.set()
        assert waiting.result() == ["vfio"]
    assert server.metric("nodefit_refused_preemptions_total") == 1


def test_unknown_is_neither_yes_nor_no(fleet, scripted, serve_fleet):
    with fleet.file.open("a") as file:
        print(json.dumps(node("silent")), file=file)
    rules = [{"match": f"{scripted.host}/required*", "requireSpec": True}]
    server = serve_fleet(images=rules)
    needy, ordinary = scripted.push("needy:1", VFIO), scripted.push("ordinary:1")
    doubtful = ["silent", "stranger"]
    for exempt in (
        pod("a", needy, namespace="kube-system"),
        pod("b", needy, priorityClassName="system-node-critical"),
    ):
        assert server.filter(exempt, NODES + doubtful)[0] == NODES + doubtful
    assert not scripted.calls
    assert server.filter(pod("c", ordinary), doubtful)[0] == doubtful
    names, reasons = server.filter(pod("d", needy), ["bare", *doubtful])
    assert names == [] and len(set(reasons.values())) == 3
    assert "requires a compatibility spec" in reason(server, scripted.push("required:1"))
    assert "404" in reason(server, f"{scripted.host}/required:absent")
    mistaken = pod("e", PLAIN_IMAGE, annotations={"nodefit.io/tags": "gpu"})
    assert "nodefit.io/tags" in server.filter(mistaken, NODES)[1]["vfio"]

    server.reconfigure(**fleet.config(images=rules, mode="Audit"))
    assert passing(server, needy) == passing(server, f"{scripted.host}/required:absent") == NODES
    assert server.metric("nodefit_rejections_total", mode="audit", reason="spec") == 2


@pytest.mark.parametrize(
    "cause, status",
    [
        ("unauthorized", 401),
        ("not_found", 404),
        ("unavailable", 503),
        ("invalid", None),
        ("timeout", None),
    ],
)
def test_one_images_failure_leaves_the_others_in_force(scripted, serve_fleet, cause, status):
    server = serve_fleet(images=HOLD, lookups={**QUICK, "timeout": "2s"})
    known = scripted.push("known-bad:1", RDMA)
    server.wait_until("the first result", lambda: passing(server, known) == ["rdma"])
    allowed, held = scripted.push("allowed-bad:1", RDMA), scripted.push("held-bad:1", RDMA)
    if cause == "timeout":
        scripted.hold("-bad/")
    elif cause == "invalid":
        scripted.referrers.clear()
        for name in list(scripted.tags):
            scripted.attach(name, "version: v9", "2026-01-01T00:00:00Z")
    else:
        scripted.fail("-bad/", status)
    good = scripted.push("good:1", VFIO)
    server.wait_until("the good image", lambda: passing(server, good) == ["vfio"])

    assert passing(server, allowed, good) == ["vfio"]
    assert "cannot look up" in reason(server, held, good)
    server.wait_until(
        "a failed refresh",
        lambda: passing(server, known) and f'"image":"{known}","cause"' in server.log(),
    )
    assert passing(server, known) == ["rdma"]
    assert server.metric("nodefit_lookups_total", result=cause) >= 1
    assert server.metric("nodefit_unchecked_images_total") >= 1


def test_changes_are_picked_up_in_the_background_by_head(scripted, serve_fleet):
    server = serve_fleet(lookups=QUICK)
    image = scripted.push("app:1")
    assert passing(server, image) == NODES
    scripted.attach("app:1", VFIO)
    server.wait_until("the new artifact", lambda: ask(server, image)["NodeNames"] == ["vfio"])
    scripted.push("app:1", RDMA)
    server.wait_until("the moved tag", lambda: ask(server, image)["NodeNames"] == ["rdma"])
    assert scripted.count("manifests/1") == 1 and scripted.count("manifests/1", "HEAD") >= 2
    assert scripted.count("manifests/sha256-") == 0


def test_an_image_out_of_use_is_not_refreshed_nor_trusted(scripted, serve_fleet):
    server = serve_fleet(lookups=QUICK)
    idle, busy = scripted.push("idle:1", VFIO), scripted.push("busy:1")
    assert passing(server, idle) == ["vfio"]

    def let_intervals_pass(count):
        wanted = scripted.count("/busy/manifests/1", "HEAD") + count
        server.wait_until(
            "refreshes",
            lambda: ask(server, busy) and scripted.count("/busy/manifests/1", "HEAD") >= wanted,
        )

    let_intervals_pass(9)
    refreshes = scripted.count("/idle/manifests/1", "HEAD")
    scripted.push("idle:1", RDMA)
    let_intervals_pass(3)
    assert scripted.count("/idle/manifests/1", "HEAD") == refreshes
    assert passing(server, idle) == ["rdma"]


def test_brief_trouble_is_retried(fleet, scripted):
    scripted.fail("manifests/1", 429, {"Retry-After": "1"}, times=1)
    scripted.fail("/referrers/", 429, times=1)
    scripted.fail("/blobs/", 503, times=2)
    assert fleet.fitting(scripted.push("app:1", VFIO)) == ["vfio"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Retry-After": "600"},
        {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"},
        {"ratelimit-remaining": "0;w=21600"},
    ],
)
def test_a_request_for_a_long_pause_is_honoured(scripted, serve_fleet, headers):
    server = serve_fleet(images=HOLD)
    scripted.fail("", 429, headers)
    for name in ("held-1", "held-2"):
        assert "429" in reason(server, scripted.push(f"{name}:1"))
    assert len(scripted.calls) == 1
    assert server.metric("nodefit_lookups_total", result="throttled") >= 2


def test_calls_to_one_host_are_capped_and_spare_other_hosts(fleet, scripted, serve_fleet):
    other = fleet.add_registry()
    server = serve_fleet(lookups={"maxPerHost": 2, "timeout": "5m"})
    release = scripted.hold("")
    images = [scripted.push(f"app:{i}", VFIO) for i in range(6)]
    for image in images:
        ask(server, image)
    assert passing(server, other.push("app:1", RDMA)) == ["rdma"]
    server.wait_until("two calls", lambda: len(scripted.calls) >= 2)
    assert len(scripted.calls) == 2
    release.set()
    assert passing(server, *images) == ["vfio"]


def test_a_burst_takes_more_places_until_the_registry_throttles(scripted, serve_fleet):
    server = serve_fleet(lookups={"timeout": "5m"})
    places, turned_away = threading.Semaphore(12), []

    def take_a_place(call):
        if not places.acquire(blocking=False):
            turned_away.append(call.path)
            call.reply(429)
            return True
        scripted.closing.wait(0.2)
        places.release()
        return False

    images = [scripted.push(f"app:{i}", VFIO) for i in range(120)]
    scripted.scripts.append(take_a_place)
    ask(server, *images)
    server.wait_until(
        "the look-ups", lambda: server.metric("nodefit_lookups_total", result="spec") == 120, 120
    )
    # Of 480 calls. Eight places would never reach the limit, and 32 would pass it all the time.
    assert 0 < len(turned_away) < 60


def test_a_dead_host_stops_costing_a_wait_and_is_tried_again(scripted, serve_fleet):
    server = serve_fleet(images=HOLD, lookups={**QUICK, "timeout": "1s"})
    release = scripted.hold("")
    reason(server, *(scripted.push(f"held-{i}:1") for i in range(3)))
    names = (f"held-new-{i}" for i in range(1000))

    def refused_at_once():
        name = next(names)
        return "not tried again yet" in reason(server, scripted.push(f"{name}:1", VFIO)) and name

    name = server.wait_until("the breaker", refused_at_once)
    assert scripted.count(f"/{name}/") == 0
    release.set()
    server.wait_until("recovery", lambda: passing(server, f"{scripted.host}/{name}:1") == ["vfio"])


def test_one_broken_repository_does_not_open_the_breaker(scripted, serve_fleet):
    server = serve_fleet()
    scripted.fail("/broken/", 502, {"Retry-After": "60"})
    assert passing(server, *(scripted.push(f"broken:{i}") for i in range(5))) == NODES
    assert passing(server, scripted.push("app:1", VFIO)) == ["vfio"]


def test_results_survive_a_restart_and_damage_is_skipped(scripted, serve_fleet, tmp_path):
    cache = tmp_path / "cache"
    server = serve_fleet("--cache-dir", cache)
    images = [scripted.push(f"{name}:1", VFIO) for name in ("kept", "cut", "altered", "future")]
    assert passing(server, *images) == ["vfio"]
    assert server.terminate() == 0
    files = [cache / f"image-{hashlib.sha256(each.encode()).hexdigest()}.json" for each in images]
    assert set(cache.iterdir()) == set(files)
    files[1].write_text(files[1].read_text()[:100])
    files[2].write_text(files[2].read_text().replace("amd64", "arm64"))
    files[3].write_text(files[3].read_text().replace('"version":2', '"version":3'))

    scripted.fail("", 500, {"Retry-After": "60"})
    server.start()
    server.wait_ready()
    assert [passing(server, each) for each in images] == [["vfio"], NODES, NODES, NODES]
    server.wait_until("warnings", lambda: server.log().count("damaged cache file") == 3)


@pytest.mark.parametrize("indented", [False, True])
def test_a_cache_of_format_1_stays_readable(fleet, serve_fleet, tmp_path, indented):
    key = "127.0.0.1:1/pinned:1"
    name = f"image-{hashlib.sha256(key.encode()).hexdigest()}.json"
    stored = (Path(__file__).parent / "cache-format-1.json").read_text()
    (tmp_path / name).write_text(json.dumps(json.loads(stored), indent=2) if indented else stored)
    # The allow-list fails the look-up before any connection is made.
    config = {"images": [{"match": "127.0.0.1:1/*"}], "lookups": {"allowedHosts": ["none.test"]}}
    fleet.write(rdma="arm64")
    assert passing(serve_fleet("--cache-dir", tmp_path, **config), key) == ["rdma", "vfio"]


def test_a_released_cache_file_with_odd_characters_stays_readable(serve_fleet, tmp_path):
    # nodefit 0.1.0 wrote this file. Its checksum covers control characters as that release
    # escaped them, and text that is not ASCII.
    stored = (Path(__file__).parent / "cache-format-1-escapes.json").read_bytes()
    key = json.loads(stored)["entry"]["key"]
    (tmp_path / f"image-{hashlib.sha256(key.encode()).hexdigest()}.json").write_bytes(stored)
    secret = 'a\n\t\x1b\x00\x7f"\\/é日😀'
    assert key.endswith(secret)
    # The allow-list fails the look-up before any connection is made.
    lookups = {"allowedHosts": ["none.test"], "pullSecrets": {"enabled": True}}
    server = serve_fleet("--cache-dir", tmp_path, lookups=lookups, images=[{"match": "*/pinned:1"}])
    needy = pod("a", key.split(" ")[0], imagePullSecrets=[{"name": secret}])
    assert server.filter(needy, NODES)[0] == ["vfio"]
