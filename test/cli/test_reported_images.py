"""Which of a Pod's images are checked for what: the reported cases, specFile and lookUp."""

import json
import shutil

import pytest

from harness.command import ROOT, nodefit
from harness.lookups import NODES, RDMA, VFIO, passing, reason
from harness.objects import module_spec, pod
from harness.serve import write_config

pytest_plugins = ["harness.lookups"]


@pytest.fixture
def case(scripted, tmp_path):
    """Explains a reported case's Pod, with its images on a registry. Returns who fits."""

    def fitting(name, more_config=""):
        folder = tmp_path / name
        shutil.copytree(ROOT / "test/cases/reported" / name, folder, dirs_exist_ok=True)
        for file in folder.glob("*.yaml"):
            file.write_text(file.read_text().replace("REG", scripted.host))
        with (folder / "config.yaml").open("a") as config:
            config.write(more_config)
        for file in folder.glob("images.json"):
            for tag, image in json.loads(file.read_text()).items():
                children = [
                    scripted.manifest(tag, config=each) | {"platform": each}
                    for each in image["platforms"]
                ]
                is_index = image.get("index", True)
                scripted.tag(tag, scripted.index(children) if is_index else children[0])
        flags = ("-f", "pod.yaml", "--config", "config.yaml", "--cluster", "cluster.yaml")
        result = nodefit("explain", *flags, "-o", "json", cwd=folder, expect=None)
        assert result.returncode in (0, 1), result.stderr
        return {each["name"]: each["fits"] for each in json.loads(result.stdout)["nodes"]}

    return fitting


def test_a_wasm_image_fits_every_node(case):
    assert case("wasm-image") == {"amd": True, "arm": True}


def test_an_image_volume_is_checked_for_its_platform(case):
    assert case("image-volume") == {"amd": True, "arm": False}
    assert case("image-volume", "checkPlatform: false") == {"amd": True, "arm": True}


def test_an_image_that_is_never_pulled_is_judged_by_the_nodes_alone(case, scripted):
    assert case("pull-policy-never") == {"loaded": True, "empty": False}
    assert scripted.calls == []


def test_an_image_for_amd64_v3_alone_needs_that_level(case):
    assert case("amd64-v3-only") == {"kvm64": False, "sandy": False, "haswell": True}


def test_a_windows_image_needs_its_build(case):
    assert case("windows-build") == {"ws2019": False, "ws2022": True, "linux": False}


def test_a_user_namespace_needs_a_runtime_that_has_them(case):
    assert case("userns-runtime") == {"old-runtime": False, "new-runtime": True}
    assert case("userns-runtime", "infer: {enabled: false}")["old-runtime"]


def test_the_exempt_priority_classes_can_be_changed(case):
    assert case("node-critical-exempt")["sandy"]
    assert not case("node-critical-exempt", "exemptPriorityClasses: []")["sandy"]


def test_any_priority_class_can_be_exempt(scripted, serve_fleet):
    server = serve_fleet(exemptPriorityClasses=["storage"])
    image = scripted.push("app:1", VFIO)
    assert server.filter(pod("a", image, priorityClassName="storage"), NODES)[0] == NODES
    critical = pod("b", image, priorityClassName="system-node-critical")
    assert server.filter(critical, NODES)[0] == ["vfio"]


def test_a_mounted_images_spec_is_neither_applied_nor_required(scripted, serve_fleet):
    server = serve_fleet(images=[{"match": f"{scripted.host}/*", "requireSpec": True}])
    mounted = [scripted.push("model:1", RDMA), scripted.push("data:1")]
    volumes = [{"name": f"v{i}", "image": {"reference": each}} for i, each in enumerate(mounted)]
    app = pod("app", scripted.push("app:1", VFIO), volumes=volumes)
    assert server.filter(app, NODES)[0] == ["vfio"]


def test_a_spec_file_replaces_the_registry_unless_look_up_is_set(fleet, scripted):
    fleet.write(rdma="arm64")
    (fleet.folder / "any.yaml").write_text(module_spec("vfio_pci", "ib_core"))
    image = scripted.push("app:1")

    def explain(*flags, **keys):
        rule = {"match": image, "specFile": "any.yaml", **keys}
        config = write_config(fleet.folder / "rule.yaml", **fleet.config(images=[rule]))
        source = ("--config", config, "--cluster", fleet.file)
        return nodefit("explain", "--image", image, *source, *flags, expect=None).stdout

    assert "2 of 3 nodes fit" in explain()
    assert "platform is not checked" in explain() and "lookUp: true" in explain()
    assert not scripted.calls
    assert "1 of 3 nodes fit" in explain(lookUp=True, requireSpec=True)
    assert "not checked" not in explain(lookUp=True)
    scripted.attach("app:1", RDMA)
    assert "0 of 3 nodes fit" in explain(lookUp=True)
    needs = json.loads(explain("-o", "json", lookUp=True))["needs"]
    assert [each["origin"] for each in needs] == ["specFile", "platform", "artifact"]
    assert len({each["digest"] for each in needs}) == 3


def test_a_spec_file_stays_in_force_when_its_look_up_fails(fleet, scripted, serve_fleet):
    (fleet.folder / "vfio.yaml").write_text(VFIO)
    rule = {"specFile": "vfio.yaml", "lookUp": True}
    server = serve_fleet(
        images=[
            {"match": f"{scripted.host}/held", **rule, "onLookupFailure": "Hold"},
            {"match": f"{scripted.host}/*", **rule},
        ]
    )
    assert passing(server, f"{scripted.host}/absent:1") == ["vfio"]
    assert "cannot look up" in reason(server, f"{scripted.host}/held:1")


def test_modes_that_can_never_enforce_draw_a_warning(serve_fleet):
    server = serve_fleet(mode="Audit", rollout={"namespaceModes": {"*": "Enforce"}})
    server.wait_until("the warning", lambda: "never enforces anything" in server.log(), 10)
    assert "rollout.poolModes" in server.log()
