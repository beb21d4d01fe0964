"""A registry whose replies a test can script.

It is a mock. No registry that can be installed has the referrers API or a token service, and no
real one can be told to fail.
"""

import base64
import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness.certs import Authority
from harness.loopback import Call, LoopbackServer
from harness.objects import Object
from harness.registry import ARTIFACT_TYPE

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CREATED = "org.opencontainers.image.created"

# Sees a call, and returns True if it has answered it.
Script = Callable[[Call], bool]


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def basic(user: str, password: str) -> str:
    """What follows "Basic " in a header, and the `auth` of a Docker config."""
    return base64.b64encode(f"{user}:{password}".encode()).decode()


class ScriptedRegistry(LoopbackServer):
    """Speaks TLS if given an `authority`. Content is shared between its repositories."""

    def __init__(self, authority: Authority | None = None) -> None:
        tls: tuple[Path, Path] | None = authority.issue("scripted") if authority else None
        super().__init__(self._answer, tls)
        # Its entry for nodefit's `registries`.
        self.settings: Object = {"host": self.host, "plainHTTP": True}
        if authority:
            self.settings = {"host": self.host, "caFile": str(authority.cert)}
        self.content: dict[str, bytes] = {}
        self.tags: dict[str, str] = {}
        self.referrers: dict[str, list[Object]] = {}
        self.has_referrers_api = True
        self.page_size = 100
        self.scheme = ""  # "Basic", "Bearer", or none.
        self.users: dict[str, str] = {}  # With "Bearer" and no users, anyone gets a token.
        self.realm = f"{self.url}/token"
        self.token_reply: Callable[[str], Object] = lambda token: {"token": token}
        self.tokens: dict[str, str] = {}  # The scope of each valid token.
        # If it gives a scope for a repository, challenges name it and a token must have it.
        self.scope_of: Callable[[str], str] = lambda repository: ""
        self.scripts: list[Script] = []
        # The method, path and Authorization header of each call.
        self.calls: list[tuple[str, str, str]] = []
        self._lock = threading.Lock()
        self._issued = 0

    def store(self, content: bytes | Object, media_type: str = MANIFEST) -> Object:
        """Returns the content's descriptor."""
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.content[digest_of(data)] = data
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def manifest(
        self, name: str, platform: str = "linux/amd64", config: Object | None = None
    ) -> Object:
        """Stores an image that equals no other name's, and returns its entry for an index.

        `platform` is OS/ARCH[/VARIANT][:OS_VERSION], and `config` has more members for its config.
        """
        platform, _, version = platform.partition(":")
        fields = dict(zip(("os", "architecture", "variant"), platform.split("/")))
        if version:
            fields["os.version"] = version
        content = {**fields, **(config or {}), "id": name}
        descriptor = self.store(content, "application/vnd.oci.image.config.v1+json")
        return {**self.store({"config": descriptor, "layers": []}), "platform": fields}

    def index(self, children: Sequence[Object]) -> Object:
        return self.store({"mediaType": INDEX, "manifests": children}, INDEX)

    def tag(self, name: str, descriptor: Object) -> str:
        """`name` is "repository:tag". Returns the reference."""
        self.tags[name] = descriptor["digest"]
        return f"{self.host}/{name}"

    def push(self, name: str, spec: str | None = None) -> str:
        descriptor = self.manifest(f"{name} {spec}")
        if spec is not None:
            self.attach(descriptor["digest"], spec)
        return self.tag(name, descriptor)

    def attach(
        self,
        subject: str,
        spec: str,
        created: str = "2025-01-01T00:00:00Z",
        artifact_type: str = ARTIFACT_TYPE,
    ) -> Object:
        """`subject` is a digest or a tagged name. Returns the listed descriptor, to be edited."""
        subject = self.tags.get(subject, subject)
        listed = {"artifactType": artifact_type, "annotations": {CREATED: created}}
        layer = self.store(spec.encode(), "application/vnd.oci.image.layer.v1.tar")
        descriptor = self.store({**listed, "subject": {"digest": subject}, "layers": [layer]})
        descriptor |= listed
        self.referrers.setdefault(subject, []).append(descriptor)
        return descriptor

    def fail(
        self,
        part: str,
        status: int,
        headers: dict[str, str] | None = None,
        body: bytes = b"",
        times: int = 1_000_000,
    ) -> None:
        """Gives this reply to that many calls whose path holds `part`."""
        turns = iter(range(times))

        def script(call: Call) -> bool:
            if part not in call.path or next(turns, None) is None:
                return False
            call.reply(status, body, headers)
            return True

        self.scripts.append(script)

    def hold(self, part: str) -> threading.Event:
        """Calls whose path holds `part` wait until the returned event is set."""
        release = threading.Event()

        def script(call: Call) -> bool:
            while part in call.path and not release.wait(0.02) and not self.closing.is_set():
                pass
            return False

        self.scripts.append(script)
        return release

    def delay(self, seconds: float, part: str = "") -> None:
        """Calls whose path holds `part` take that long."""
        self.scripts.append(lambda call: part in call.path and self.closing.wait(seconds))

    def count(self, part: str, method: str = "GET") -> int:
        return sum(verb == method and part in path for verb, path, _ in list(self.calls))

    def _answer(self, call: Call) -> None:
        self.calls.append((call.command, call.path, call.headers.get("Authorization", "")))
        if any(script(call) for script in list(self.scripts)):
            return
        url = urlsplit(call.path)
        if url.path == "/token":
            return self._issue_token(call, parse_qs(call.body.decode() or url.query))
        repository, kind, name = url.path.removeprefix("/v2/").rsplit("/", 2)
        if not self._admits(call, repository):
            challenge = f'{self.scheme} realm="{self.realm}",service="scripted, test"'
            if scope := self.scope_of(repository):
                challenge += f',scope="{scope}"'
            return call.reply(401, headers={"WWW-Authenticate": challenge})
        if kind == "referrers":
            return self._list_referrers(call, name, int(parse_qs(url.query).get("at", ["0"])[0]))
        listed = self.referrers.get(name.replace("-", ":"))
        if name.startswith("sha256-") and listed and not self.has_referrers_api:
            name = self.index(listed)["digest"]
        digest = self.tags.get(f"{repository}:{name}", name)
        if digest not in self.content:
            return call.reply(404, b'{"errors": [{"code": "MANIFEST_UNKNOWN"}]}')
        call.reply(200, self.content[digest], {"Docker-Content-Digest": digest})

    def _list_referrers(self, call: Call, subject: str, start: int) -> None:
        """As many real ones do, it ignores the filter."""
        if not self.has_referrers_api:
            return call.reply(404, b"404 page not found")
        listed, end = self.referrers.get(subject, []), start + self.page_size
        headers = {"Content-Type": f"{INDEX}; charset=utf-8"}
        if end < len(listed):
            headers["Link"] = f'<{urlsplit(call.path).path}?at={end}>; rel="next"'
        call.reply(200, json.dumps({"manifests": listed[start:end]}).encode(), headers)

    def _knows_user(self, call: Call) -> bool:
        logins = [f"Basic {basic(*each)}" for each in self.users.items()]
        return call.headers.get("Authorization") in logins

    def _admits(self, call: Call, repository: str) -> bool:
        if self.scheme != "Bearer":
            return not self.scheme or self._knows_user(call)
        token = call.headers.get("Authorization", "").removeprefix("Bearer ")
        scope = self.scope_of(repository) or f"repository:{repository}:pull"
        return self.tokens.get(token) == scope

    def _issue_token(self, call: Call, form: dict[str, list[str]]) -> None:
        """Any user's password also serves as a refresh token."""
        refreshed = form.get("refresh_token", [""])[0] in self.users.values()
        known = not self.users or refreshed or self._knows_user(call)
        if not known or form.get("service") != ["scripted, test"]:
            return call.reply(401, f"refused {call.headers.get('Authorization')}".encode())
        with self._lock:
            self._issued += 1
            token = f"s3cret-token-{self._issued}"
        self.tokens[token] = form["scope"][0]
        call.reply(200, json.dumps(self.token_reply(token)).encode())
