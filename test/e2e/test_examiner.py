"""What the examiner finds reaches a real scheduler and the reports, with no rule written."""

import contextlib
import json

import pytest

from harness.chart import kubectl
from harness.command import nodefit
from harness.examiner import (
    PROFILES,
    Programs,
    add_fleet,
    lured_pod,
    profile_of,
    publish,
    ready,
    report,
    start_examiner,
)
from harness.images import Image, Link, push, store
from harness.objects import machine, pod, requirement
from harness.process import wait_for
from harness.scripted_registry import ScriptedRegistry
from harness.serve import Serve, write_objects

# It leaves "old" and "arm", which differ, so the Pod waits for its profile.
ON_OLD = {"nodeSelector": {"tier": "cheap"}}


class World:
    def __init__(self, plane, registry, folder, stack):
        self.plane, self.api, self.real = plane, plane.api, registry
        self.registry = stack.enter_context(contextlib.closing(ScriptedRegistry()))
        self.programs = Programs(folder)
        plane.install_crds()
        add_fleet(plane)
        plane.api.create(machine("arm", {"name": "arm"}, "linux/arm64"))
        for name in ("old", "arm"):
            plane.api.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": {"tier": "cheap"}}})
        config = {
            "registries": [registry.settings, self.registry.settings],
            "lookups": {"patience": "5m", "tagsTrustedFor": "100ms"},
            "examiner": {"perMinute": 6000},
        }
        self.examiner = start_examiner(plane, folder, **config)
        self.server = Serve(folder, "--kubeconfig", plane.kubeconfig, **config).wait_ready()
        stack.callback(plane.start_scheduler(folder, self.server.url).kill)
        for service in (self.examiner, self.server):
            stack.callback(self.stop, service)
        self.flags = ("--kubeconfig", plane.kubeconfig, "--config", self.server.config_file)

    @staticmethod
    def stop(service):
        assert service.terminate() == 0, service.log()

    def image(self, name, program, **more):
        return publish(self.registry, f"{name}:1", self.programs.image(program, **more))

    def run(self, name, image, namespace="default", container=None, **spec):
        self.plane.create_namespace(namespace)
        item = lured_pod(name, image, namespace=namespace, **spec)
        item["spec"]["containers"][0].update(container or {})
        return self.api.create(item)

    def explain(self, *args):
        return json.loads(nodefit("explain", *args, *self.flags, "-o", "json", expect=None).stdout)


@pytest.fixture(scope="module")
def world(shared_plane, registry, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield World(shared_plane, registry, tmp_path_factory.mktemp("world"), stack)


def fitting(explained):
    return sorted(each["name"] for each in explained["nodes"] if each["fits"])


def test_hard_evidence_is_required_and_the_reason_names_the_file(world):
    image = push(world.real, "solver:1", world.programs.image(world.programs.noted))
    world.run("solver", image)
    assert world.api.bound_node("solver") == "new"
    world.run("confined", image, **ON_OLD)
    world.api.pending_message(
        "confined",
        f"have an x86-64-v2 CPU, but /app of {image} needs x86-64-v3: its ISA note says x86-64-v3",
    )
    rows = [each.split() for each in kubectl(world.plane, "get", "imageprofiles").splitlines()]
    assert [image, "linux/amd64", "x86-64-v3", "Examined"] in [each[1:5] for each in rows]


def test_a_hint_is_presumed_until_a_healthy_container_of_that_namespace_disproves_it(world):
    image = world.image("hinted", world.programs.hinted)
    for namespace in ("shop", "lab"):
        world.run("first", image, namespace)
        assert world.api.bound_node("first", namespace) == "new"
    confined = world.run("confined", image, "lab", **ON_OLD)
    assert world.api.bound_node("confined", "lab") == "old"
    (need,) = (x for x in world.explain("--image", image)["needs"] if x["origin"] == "examined")
    assert (need["strength"], need["file"]) == ("presumed", "/app")

    report(world.plane, confined, ready(seconds=118))
    assert fitting(world.explain("--image", image, "-n", "lab")) == ["new"]
    wait_for("the withdrawal", lambda: world.examiner.metric("nodefit_examiner_withdrawals_total"))
    assert fitting(world.explain("--image", image, "-n", "lab")) == ["new", "old"]
    assert fitting(world.explain("--image", image, "-n", "shop")) == ["new"]


def test_findings_follow_each_containers_own_command(world):
    programs = world.programs
    more = {"/fast": programs.noted, "/bin/sh": programs.plain, "/usr/bin/env": Link("/bin/sh")}
    image = world.image("tools", programs.plain, more=more)
    fast = {"name": "fast", "image": image, "command": ["/fast", "--password=hunter2"]}
    world.run("plain", image, **ON_OLD)
    assert world.api.bound_node("plain") == "old"
    world.run("init", image, initContainers=[fast], **ON_OLD)
    world.run("sidecar", image, initContainers=[{**fast, "restartPolicy": "Always"}], **ON_OLD)
    for name in ("init", "sidecar"):
        world.api.pending_message(name, f"/fast of {image} needs x86-64-v3")

    def by_variable(value):
        variables = [{"name": "MAIN", "value": value}, {"name": "SHARD", "value": value}]
        return {"command": ["sh", "-c", 'exec "$MAIN"'], "env": variables}

    world.run("chosen", image, container=by_variable("/fast"))
    world.run("not-chosen", image, container=by_variable("/app"))
    assert [world.api.bound_node(each) for each in ("chosen", "not-chosen")] == ["new", "old"]

    # Neither an ELF program's arguments nor a variable that nothing reads make a new command.
    count = len(profile_of(world.plane, image)["commands"])
    varied = {"command": ["/fast", "--shard=7"], "env": [{"name": "SHARD", "value": "7"}]}
    world.run("varied", image, container=varied)
    assert world.api.bound_node("varied") == "new"
    stored = profile_of(world.plane, image)
    assert len(stored["commands"]) == count == 4 and "hunter2" not in json.dumps(stored)
    assert world.registry.count("/tools/manifests/1") == 2, "one for serve and one for the examiner"


def test_a_moved_tag_needs_no_action(world):
    for name, program, node in (
        ("a", "plain", "old"),
        ("b", "noted", "new"),
        ("c", "plain", "old"),
    ):
        checks = world.server.metric("nodefit_tag_checks_total")
        image = world.image("moving", getattr(world.programs, program))
        if name != "a":
            probe = pod("probe", image)
            wait_for(
                "the tag's trust to end",
                lambda: world.server.filter(probe, ["old"])
                and world.server.metric("nodefit_tag_checks_total") > checks,
            )
        world.run(f"moved-{name}", image)
        assert world.api.bound_node(f"moved-{name}") == node


def test_a_platform_that_holds_anothers_programs_does_not_fit(world):
    lone = world.image("misbuilt", world.programs.plain, architecture="arm64")
    world.run("misbuilt", lone)
    world.api.pending_message("misbuilt", f"are arm64, but /app of {lone} needs amd64")

    # One manifest under two platforms has one profile, which is right for both.
    entry = store(world.registry, world.programs.image(world.programs.plain))
    twin = {**entry, "platform": {"os": "linux", "architecture": "arm64"}}
    listed = world.registry.tag("twice:1", world.registry.index([entry, twin]))
    world.run("twice", listed)
    assert world.api.bound_node("twice") == "old"
    assert fitting(world.explain("--image", listed)) == ["new", "old"]


def test_a_pod_that_ran_before_is_read_and_the_reports_know(world, tmp_path):
    image = world.image("resident", world.programs.noted)
    resident = world.run("resident", image, "legacy", nodeName="old")
    profile_of(world.plane, image)
    audit = json.loads(
        nodefit("audit", "-n", "legacy", *world.flags, "-o", "json", expect=1).stdout
    )
    assert "/app of" in json.dumps(audit["unfit"])
    assert [each["coverage"] for each in audit["images"]] == ["examined"]
    inspected = nodefit("inspect", image, *world.flags).stdout
    assert "x86-64-v3 on linux/amd64, for /app: its ISA note" in inspected

    objects = [resident]
    for path in ("/api/v1/nodes", "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeatures", PROFILES):
        objects.append(world.api.get(path))
    dump = write_objects(tmp_path / "dump.json", objects)
    files = ("--cluster", dump, "--config", world.server.config_file)
    assert "needs x86-64-v3" in nodefit("audit", *files, expect=1).stdout
    write_objects(dump, objects[:-1])
    assert "is not examined" in nodefit("explain", "--image", image, *files).stdout


def test_infer_false_drops_what_was_found(world):
    image = world.image("doubted", world.programs.noted)
    world.run("doubted", image, "sceptics", **ON_OLD)
    world.api.pending_message("doubted", "needs x86-64-v3", "sceptics")
    override = requirement("override", image, namespace="sceptics")
    override["spec"] = {"images": [image], "infer": False}
    world.api.create(override)
    assert world.api.bound_node("doubted", "sceptics") == "old"


def test_listing_anothers_digest_reveals_nothing_of_it(world):
    secret = store(world.registry, world.programs.image(world.programs.noted))
    owned = world.registry.tag("private:1", secret)
    world.run("owner", owned)
    assert world.api.bound_node("owner") == "new"
    world.registry.fail(f"/thief/manifests/{secret['digest']}", 404)
    forged = world.registry.tag("thief:1", world.registry.index([secret]))
    world.run("thief", forged, "thieves", **ON_OLD)
    assert world.api.bound_node("thief", "thieves") == "old"
    assert "/app" not in json.dumps(world.explain("--image", forged, "-n", "thieves"))


def test_a_broken_layer_is_fetched_once_and_holds_no_pod(world):
    entry = store(world.registry, Image([b"\x1f\x8b\x08 is no archive"], {"Cmd": ["/app"]}))
    image = world.registry.tag("broken:1", entry)
    for namespace in ("one", "two"):
        world.run("broken", image, namespace)
        assert world.api.bound_node("broken", namespace)
    message = profile_of(world.plane, image, "Unreadable")["message"]
    assert "layer 1" in message and "not a tar archive" in message
    (layer,) = json.loads(world.registry.content[entry["digest"]])["layers"]
    assert world.registry.count(layer["digest"]) == 1
    assert message in nodefit("explain", "--image", image, *world.flags).stdout


def test_a_namespace_may_add_only_so_many_commands(world):
    image = world.image("scripts", world.programs.plain, more={"/bin/sh": world.programs.plain})
    for i in range(18):
        world.run(f"job-{i}", image, "busy", {"command": ["sh", "-c", f"/app {i}"]})
    for i in range(18):
        assert world.api.bound_node(f"job-{i}", "busy")
    world.run("other", image, "quiet", {"command": ["sh", "-c", "/app other"]})
    assert world.api.bound_node("other", "quiet")
    stored = profile_of(world.plane, image)
    assert (len(stored["commands"]), stored["fullFor"]) == (17, ["busy"])


def test_doctor_sees_the_examiner(world):
    findings = json.loads(nodefit("doctor", *world.flags, "-o", "json", expect=None).stdout)
    (finding,) = (each for each in findings["findings"] if each["check"] == "examiner")
    assert "is at work, and there are" in finding["summary"]
