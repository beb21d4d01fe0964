"""nodefit validate-node --image, against a registry that serves a fixed set of paths."""

import base64
import contextlib
import hashlib
import json
import os
import re

import pytest

from harness.command import ROOT, nodefit
from harness.loopback import LoopbackServer
from harness.registry import ARTIFACT_TYPE

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
LAYER = "application/vnd.nfd.image-compatibility.spec.v1alpha1+yaml"
AVX = (ROOT / "manifests/examples/specs/avx512.yaml").read_text()
REALTIME = (ROOT / "manifests/examples/specs/realtime.yaml").read_text()


class Shelf(LoopbackServer):
    """The repository "app"."""

    def __init__(self):
        super().__init__(self.look_up, None)
        self.paths = {}
        self.authorization = None
        self.image = f"{self.host}/app:1"

    def look_up(self, call):
        path = call.path.split("?")[0].removeprefix("/v2/app/")
        if self.authorization not in (None, call.headers["Authorization"]):
            challenge = f'{self.authorization.split()[0]} realm="{self.url}/token"'
            call.reply(401, headers={"WWW-Authenticate": challenge})
        elif path in self.paths or path.startswith("referrers/"):
            media_type, body = self.paths.get(path, (INDEX, b'{"manifests": []}'))
            call.reply(200, body, {"Content-Type": media_type})
        else:
            call.reply(404)

    def blob(self, media_type, text, folder="blobs"):
        digest = "sha256:" + hashlib.sha256(text.encode()).hexdigest()
        self.paths[f"{folder}/{digest}"] = (media_type, text.encode())
        return {"mediaType": media_type, "digest": digest, "size": len(text.encode())}

    def manifest(self, media_type, **fields):
        text = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields})
        return self.blob(media_type, text, "manifests")

    def tag(self, descriptor):
        self.paths["manifests/1"] = self.paths["manifests/" + descriptor["digest"]]
        return descriptor

    def sif(self, contents="sif"):
        config = self.blob("application/vnd.sylabs.sif.config.v1+json", "{}")
        layer = self.blob("application/vnd.sylabs.sif.layer.v1.sif", contents)
        return self.manifest(MANIFEST, config=config, layers=[layer])

    def attach(self, subject, spec):
        config = self.blob("application/vnd.oci.empty.v1+json", "{}")
        fields = {"config": config, "subject": subject, "layers": [self.blob(LAYER, spec)]}
        artifact = self.manifest(MANIFEST, artifactType=ARTIFACT_TYPE, **fields)
        index = self.manifest(INDEX, manifests=[{**artifact, "artifactType": ARTIFACT_TYPE}])
        self.paths["referrers/" + subject["digest"]] = self.paths["manifests/" + index["digest"]]


@pytest.fixture
def shelf():
    with contextlib.closing(Shelf()) as server:
        yield server


@pytest.fixture
def validate(shelf, tmp_path):
    """Validates a machine that has AVX2 and nothing else."""
    features = tmp_path / "features.yaml"
    features.write_text("flags: {cpu.cpuid: {elements: {AVX2: {}, FMA3: {}}}}")

    def run(*flags, scheme="", **options):
        source = ["--image", scheme + shelf.image, "--plain-http", "--features", features]
        return nodefit("validate-node", *source, *flags, **options)

    return run


def test_a_sif_image(shelf, validate):
    assert shelf.image in validate(expect=2).stderr
    sif = shelf.tag(shelf.sif())
    assert "no compatibility artifact" in validate(expect=2).stderr
    shelf.attach(sif, AVX)
    assert validate(scheme="oras://").stdout.endswith("\nCompatible.\n")
    validate("--tags", "avx512", expect=1)
    shelf.attach(sif, "version: v2")
    assert re.search(rf"{shelf.image}: artifact \S+:1:10: version", validate(expect=2).stderr)


def test_the_platform_picks_the_spec(shelf, validate):
    children = {name: shelf.sif(name) for name in ("amd64", "arm64")}
    entries = [{**c, "platform": {"os": "linux", "architecture": a}} for a, c in children.items()]
    shelf.attach(shelf.tag(shelf.manifest(INDEX, manifests=entries)), AVX)
    shelf.attach(children["arm64"], REALTIME)
    validate("--platform", "linux/x86_64")
    assert "PREEMPT_RT" in validate("--platform", "linux/arm64/v8", expect=1).stdout
    assert "not linux/s390x" in validate("--platform", "linux/s390x", expect=1).stdout
    assert "give --platform" in validate(expect=2).stderr
    assert "OS/ARCH" in validate("--platform", "arm64", expect=2).stderr


@pytest.mark.parametrize(
    "flags, authorization",
    [
        (
            ["--registry-username", "ann", "--registry-password-stdin"],
            "Basic " + base64.b64encode(b"ann:made-up").decode(),
        ),
        (["--registry-token-stdin"], "Bearer made-up"),
    ],
)
def test_credentials_from_standard_input(shelf, validate, flags, authorization):
    shelf.attach(shelf.tag(shelf.sif()), AVX)
    shelf.authorization = authorization
    validate(*flags, stdin="made-up\n")
    validate(expect=2)
    assert "mistyped" not in validate(*flags, stdin="mistyped", expect=2).stderr
    assert "standard input" in validate(*flags, stdin="", expect=2).stderr


@pytest.mark.parametrize("form", ["linux", "linux:5.4", "linux/{}:5.4", "linux/{}/v8:5.4"])
def test_the_platform_is_read_as_nfd_reads_it(shelf, validate, form):
    machine = os.uname().machine
    entry = {**shelf.sif(), "platform": {"os": "linux", "architecture": machine}}
    shelf.attach(shelf.tag(shelf.manifest(INDEX, manifests=[entry])), AVX)
    assert validate("--platform", form.format(machine)).stdout.endswith("\nCompatible.\n")


def test_a_platform_that_the_scheduler_does_not_check_is_not_checked_here(shelf, validate):
    entry = {**shelf.sif(), "platform": {"os": "wasip1", "architecture": "wasm"}}
    shelf.attach(shelf.tag(shelf.manifest(INDEX, manifests=[entry])), AVX)
    validate("--platform", "linux/amd64")


def test_an_amd64_machine_takes_a_386_image_and_its_spec(shelf, validate):
    child = shelf.sif("386")
    entry = {**child, "platform": {"os": "linux", "architecture": "386"}}
    shelf.tag(shelf.manifest(INDEX, manifests=[entry]))
    shelf.attach(child, AVX)
    assert validate("--platform", "linux/amd64").stdout.endswith("\nCompatible.\n")
