"""`nodefit inspect`, against a real registry."""

import json
import re

import pytest

from harness.command import nodefit
from harness.objects import module_spec, node, requirement
from harness.serve import write_config, write_objects

VFIO = module_spec("vfio_pci")


def inspect(image, *flags):
    return json.loads(nodefit("inspect", image, "--plain-http", "-o", "json", *flags).stdout)


def test_it_shows_platforms_specs_and_inferred_needs(registry):
    builds = [registry.push(f"llm:{each}", platform=f"linux/{each}") for each in ("amd64", "arm64")]
    registry.crane("mutate", "--label", "com.redhat.component=ubi9-container", builds[0])
    registry.crane("mutate", "--env", "NVIDIA_REQUIRE_CUDA=cuda>=12.4 driver=535", builds[1])
    image = f"{registry.host}/llm:3"
    registry.crane("index", "append", *(f"--manifest={each}" for each in builds), "-t", image)
    registry.attach(image, VFIO, platform="linux/arm64")

    report = inspect(image)
    assert report["digest"] == registry.crane("digest", image)
    assert report["platforms"] == ["linux/amd64", "linux/arm64"]
    (spec,) = report["specs"]
    assert (spec["platform"], spec["text"]) == ("linux/arm64", VFIO)
    artifact = json.loads(registry.crane("manifest", f"{registry.host}/llm@{spec['digest']}"))
    assert spec["created"] == artifact["annotations"]["org.opencontainers.image.created"]
    assert [(each["origin"], each["strength"]) for each in report["needs"]] == [
        ("platform", "required"),
        ("artifact", "required"),
        ("baseImage", "presumed"),
        ("cuda", "required"),
        ("cuda", "preferred"),
    ]

    text = nodefit("inspect", image, "--plain-http").stdout
    assert f"Spec for linux/arm64: artifact {spec['digest']}, created {spec['created']}" in text
    assert re.search(r"baseImage +presumed +x86-64-v2 \(the UBI 9 label\) on linux/amd64", text)
    assert re.search(r"cuda +required +CUDA 12 \(NVIDIA_REQUIRE_CUDA\) on linux/arm64", text)
    assert "cuda>=12.4 or 1 other alternative" in text


def test_a_broken_artifact_is_named_beside_the_spec_in_force(registry):
    image = registry.push("broken:1", VFIO)
    registry.attach(image, VFIO.replace("Exists", "Exits"))
    report = inspect(image)
    assert [each["text"] for each in report["specs"]] == [VFIO]
    assert "Exits" in report["warnings"][0]


@pytest.mark.parametrize(
    "rule, origins", [({"skip": True}, []), ({"specFile": "spec.yaml"}, ["specFile"])]
)
def test_it_follows_the_configs_rule(registry, tmp_path, rule, origins):
    (tmp_path / "spec.yaml").write_text(VFIO)
    image = f"{registry.host}/never-pushed:1"
    config = write_config(tmp_path / "config.yaml", images=[{"match": image, **rule}])
    report = inspect(image, "--config", config)
    assert not report["lookedUp"]
    assert [each["origin"] for each in report["needs"]] == origins
    assert "its registry was not asked" in nodefit("inspect", image, "--config", config).stdout


def test_an_image_that_cannot_be_looked_up_is_an_error(registry):
    image = f"{registry.host}/absent:1"
    assert f"cannot look up {image}" in nodefit("inspect", image, "--plain-http", expect=2).stderr
    assert "UPPER" in nodefit("inspect", f"{registry.host}/UPPER", expect=2).stderr


def test_it_names_the_requirements_of_the_namespace_and_the_cluster(registry, tmp_path):
    image = registry.push("required:1")
    objects = [
        node("a"),
        requirement("ours", image, "vfio_pci", namespace="shop", platforms=["linux/amd64"]),
        requirement("theirs", image, "vfio_pci", namespace="lab"),
        requirement("all", image, "ib_uverbs", namespace=None, infer=False),
    ]
    flags = ("--cluster", write_objects(tmp_path / "cluster.jsonl", objects), "-n", "shop")
    assert {each.get("object") for each in inspect(image, *flags)["needs"]} == {
        None,
        "ImageRequirement shop/ours",
        "ClusterImageRequirement all",
    }
    text = nodefit("inspect", image, "--plain-http", *flags).stdout
    assert "a compatibility spec on linux/amd64, in ImageRequirement shop/ours" in text
    assert "Warning: ClusterImageRequirement all switches inference off" in text
