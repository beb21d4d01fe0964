"""Finding the right artifact: referrers, their quirks, digests, limits and platforms."""

import json

import pytest

from harness.lookups import NODES, RDMA, VFIO
from harness.registry import Registry
from harness.scripted_registry import INDEX, digest_of

pytest_plugins = ["harness.lookups"]


def test_the_newest_artifact_is_found_across_pages_and_among_other_types(fleet, scripted):
    image = scripted.push("team/app:1")
    assert fleet.fitting(image) == NODES
    scripted.page_size = 2
    scripted.attach("team/app:1", RDMA, "2025-03-01T01:00:00+02:00")
    scripted.attach("team/app:1", "signature", "2030-01-01T00:00:00Z", "application/x-signature")
    scripted.attach("team/app:1", RDMA, "tomorrow")
    scripted.attach("team/app:1", RDMA, "2025-03-01T00:00:00Z")
    scripted.attach("team/app:1", VFIO, "2025-03-01T00:00:00Z")
    scripted.attach("team/app:1", RDMA, "2024-01-01T00:00:00Z")
    assert fleet.fitting(image) == ["vfio"]
    scripted.fail("?at=4", 404)
    assert "answered 404 for referrers" in fleet.failure(image)


@pytest.mark.parametrize(
    "status, content_type, body",
    [
        (404, "text/plain", b"404 page not found"),
        (404, "application/json", b'{"errors": [{"code": "NAME_UNKNOWN"}]}'),
        (400, "application/json", b"{}"),
        (406, "application/json", b"{}"),
        (501, "text/plain", b""),
        (200, "text/html", b"<html>"),
        (200, INDEX, b'{"manifests": []}'),
    ],
)
def test_a_registry_without_the_api_is_asked_by_tag(fleet, scripted, status, content_type, body):
    scripted.has_referrers_api = False
    scripted.fail("/referrers/", status, {"Content-Type": content_type}, body)
    assert fleet.fitting(scripted.push("app:1", VFIO)) == ["vfio"]


@pytest.mark.parametrize("part", ["/referrers/", "/manifests/sha256-"])
@pytest.mark.parametrize("status", [401, 403, 408, 429, 500, 503])
def test_an_error_never_means_no_artifact(fleet, scripted, part, status):
    scripted.has_referrers_api = status != 403  # After the API's answer, 403 for the tag is none.
    scripted.fail(part, status, {"Retry-After": "60"})
    assert f"answered {status}" in fleet.failure(scripted.push("app:1"))


def test_a_fallback_tag_that_gives_the_image_itself_means_no_artifact(fleet, scripted):
    image = scripted.push("app:1")
    digest = scripted.tags["app:1"]
    scripted.tags["app:" + digest.replace(":", "-")] = digest
    assert fleet.fitting(image) == NODES


@pytest.mark.parametrize("listed_type", ["", "application/vnd.oci.empty.v1+json"])
def test_a_bare_descriptor_is_judged_by_its_manifest(fleet, scripted, listed_type):
    image = scripted.push("app:1")
    for descriptor in (
        scripted.attach("app:1", VFIO, "2025-02-01T00:00:00Z"),
        scripted.attach("app:1", RDMA, "2025-01-01T00:00:00Z"),
        scripted.attach("app:1", RDMA, "2026-01-01T00:00:00Z", "application/x-sbom"),
    ):
        descriptor["artifactType"] = listed_type
        del descriptor["annotations"]
    assert fleet.fitting(image) == ["vfio"]


def test_a_deleted_artifact_and_another_images_are_passed_over(fleet, scripted):
    image = scripted.push("app:1", VFIO)
    del scripted.content[scripted.attach("app:1", RDMA, "2026-01-01T00:00:00Z")["digest"]]
    foreign = scripted.attach(digest_of(b"other"), RDMA, "2027-01-01T00:00:00Z")
    scripted.referrers[scripted.tags["app:1"]].append(foreign)
    assert fleet.fitting(image) == ["vfio"]


def test_a_digest_wins_over_the_tag_and_need_not_be_sent(fleet, scripted):
    scripted.push("app:1", VFIO)
    digest = scripted.tags["app:1"]
    image = scripted.push("app:1", RDMA)
    assert fleet.fitting(f"{image}@{digest}") == ["vfio"]
    assert scripted.count("manifests/1") == 0
    scripted.fail("manifests/1", 200, body=scripted.content[digest])
    assert fleet.fitting(image) == ["vfio"]


def test_all_content_is_checked_against_its_digest(fleet, scripted):
    image = scripted.push("app:1", VFIO)
    assert len(scripted.content) == 4
    for digest, content in list(scripted.content.items()):
        scripted.content[digest] = content.replace(b" ", b"\n", 1)
        assert f"does not match its digest {digest}" in fleet.failure(image)
        scripted.content[digest] = content


def test_each_limit_is_named(fleet, scripted):
    padded = scripted.store({"layers": [], "padding": "x" * (4 << 20)})
    assert "limit of 4 MiB" in fleet.failure(scripted.tag("manifest:1", padded))
    assert "limit of 1 MiB" in fleet.failure(scripted.push("spec:1", VFIO + " " * (1 << 20)))
    assert "limit" in fleet.failure(scripted.push("deep:1", "[" * 5000 + "]" * 5000))
    aliases = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}*a{i}]\n" for i in range(12))
    assert "limit" in fleet.failure(scripted.push("aliases:1", "a0: &a0 x\n" + aliases))
    wide = scripted.index([scripted.manifest("wide", f"linux/a{i}") for i in range(65)])
    assert "limit of 64 platforms" in fleet.failure(scripted.tag("wide:1", wide))
    headers = {"Content-Type": INDEX, "Link": '<?again>; rel="next"'}
    scripted.fail("/endless/referrers/", 200, headers, json.dumps({"manifests": []}).encode())
    assert "100 pages" in fleet.failure(scripted.push("endless:1"))


def test_platforms_come_from_nested_indexes_and_configs(fleet, scripted):
    fleet.write(bare="s390x", rdma="arm64")
    unlabelled = scripted.manifest("app", "linux/x86_64")
    del unlabelled["platform"]
    attestation = scripted.manifest("app", "unknown/unknown")
    nested = scripted.index([scripted.manifest("app", "linux/aarch64")])
    image = scripted.tag("app:1", scripted.index([unlabelled, attestation, nested]))
    assert fleet.fitting(image) == ["rdma", "vfio"]
    assert fleet.fitting(image, checkPlatform=False) == NODES
    assert fleet.fitting(scripted.tag("app:2", scripted.manifest("app", "linux/386"))) == ["vfio"]
    assert fleet.fitting(scripted.tag("app:3", scripted.manifest("app", "/"))) == NODES


def test_the_spec_of_a_variant_that_nodes_do_not_pull_is_ignored(fleet, scripted):
    tuned = scripted.manifest("app", "linux/amd64/v3")
    scripted.attach(tuned["digest"], VFIO)
    both = scripted.index([tuned, scripted.manifest("app")])
    assert fleet.fitting(scripted.tag("app:both", both)) == NODES
    assert fleet.fitting(scripted.tag("app:tuned", scripted.index([tuned]))) == ["vfio"]


def test_a_real_registry_with_tls_and_htpasswd_and_a_multi_arch_image(fleet, tmp_path, closing):
    (tmp_path / "real").mkdir()
    real = closing(Registry(tmp_path / "real", {"alice": "s3cret"}))
    login = {"dockerConfigFile": str(real.folder / "config.json")}
    config = {"registries": [real.settings], "lookups": login}
    fleet.write(bare="s390x", rdma="arm64")
    image = real.push_index("app:multi", "linux/amd64", "linux/arm64")
    assert fleet.fitting(image, **config) == ["rdma", "vfio"]
    real.attach(image, VFIO)
    assert fleet.fitting(image, **config) == ["vfio"]
    real.attach(image, RDMA, platform="linux/arm64")
    assert fleet.fitting(image, **config) == ["rdma", "vfio"]
    real.attach(image, RDMA, platform="linux/amd64")
    assert fleet.fitting(image, **config) == ["rdma"]

    assert "401" in fleet.failure(image, registries=[real.settings])
    assert "certificate" in fleet.failure(image, registries=[{"host": real.host}], lookups=login)
    assert "404" in fleet.failure(f"{real.host}/app:absent", **config)
