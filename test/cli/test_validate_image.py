"""nodefit validate-node --image, against a registry that serves a fixed set of paths."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.command import ROOT, nodefit

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
ARTIFACT = "application/vnd.nfd.image-compatibility.v1alpha1"
LAYER = "application/vnd.nfd.image-compatibility.spec.v1alpha1+yaml"
AVX = (ROOT / "manifests/examples/specs/avx512.yaml").read_text()
REALTIME = (ROOT / "manifests/examples/specs/realtime.yaml").read_text()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.split("?")[0].removeprefix("/v2/app/")
        status, (media_type, body) = 404, ("application/json", b"{}")
        if self.server.authorization not in (None, self.headers["Authorization"]):
            status = 401
        elif path in self.server.paths:
            status, (media_type, body) = 200, self.server.paths[path]
        elif path.startswith("referrers/"):
            status, (media_type, body) = 200, (INDEX, b'{"manifests": []}')
        self.send_response(status)
        if status == 401:
            scheme = self.server.authorization.split()[0]
            realm = f"http://127.0.0.1:{self.server.server_port}/token"
            self.send_header("WWW-Authenticate", f'{scheme} realm="{realm}"')
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Shelf(HTTPServer):
    """The repository "app"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.paths = {}
        self.authorization = None
        self.image = f"127.0.0.1:{self.server_port}/app:1"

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
        artifact = self.manifest(MANIFEST, artifactType=ARTIFACT, **fields)
        index = self.manifest(INDEX, manifests=[{**artifact, "artifactType": ARTIFACT}])
        self.paths["referrers/" + subject["digest"]] = self.paths["manifests/" + index["digest"]]


@pytest.fixture
def shelf():
    with Shelf() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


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
    assert f"{shelf.image}:1:10: version" in validate(expect=2).stderr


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
