"""ImageProfiles and lessons as nodefit would write them, for a stand-in API server."""

import hashlib
import json

from harness.objects import Object, timestamp

FINDINGS: list[Object] = [
    {
        "strength": "hard",
        "needs": {"architecture": "amd64"},
        "reason": "its ELF header names that processor",
    },
    {
        "strength": "hint",
        "needs": {"level": "x86-64-v3"},
        "reason": "412 of its 420 plain functions use AVX's encoding and no SSE",
    },
]


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def hash_of(container: Object, with_words: bool = False) -> str:
    """Of its command, as docs/reference/formats.md says."""
    mounts = [each["mountPath"] for each in container.get("volumeMounts", [])]
    words = container.get("command", []) + container.get("args", []) if with_words else []
    parts = [*(("a", each) for each in words), ("w", container.get("workingDir", ""))]
    parts += [("m", x) for x in sorted(mounts) if not x.startswith(("/var/run/secrets/", "/dev/"))]
    start = ("c" if "command" in container else "e") + ("h" if "envFrom" in container else "")
    return short_hash(start + "".join(f"{role}{len(text)}:{text}" for role, text in parts))


def profile(digest: str, *containers: Object, findings: list[Object] | None = None) -> Object:
    command: Object = {"words": 0, "variables": ["LD_LIBRARY_PATH", "LD_PRELOAD"], "followed": True}
    command |= {"namespace": "default", "revision": 3}
    command["findings"] = [{**each, "file": "/usr/local/bin/app"} for each in findings or FINDINGS]
    record = {
        "key": short_hash(digest),
        "namespace": "default",
        "seen": timestamp(),
        "entry": "x" * 700,
    }
    spec: Object = {
        "version": 1,
        "image": f"bench.test/app:{digest[-8:]}",
        "platform": "linux/amd64",
    }
    spec |= {"phase": "Examined", "revision": 3, "lastUsed": timestamp(), "lookUps": [record]}
    spec["commands"] = [{**command, "hash": hash_of(each)} for each in containers]
    return {"metadata": {"name": digest.replace(":", "-")}, "spec": spec}


def lessons(digests: list[str], container: Object, cpu_flags: list[str]) -> Object:
    """The ConfigMap which says that the container has crashed on such a CPU, in each image."""
    lesson = {"namespace": "default", "command": hash_of(container, with_words=True)}
    lesson |= {"aspect": "cpu", "kind": "old", "state": "standing", "used": timestamp()}
    lesson |= {"death": "illegalInstruction", "node": "old-1"}
    data = {
        "version": "1",
        "kinds": json.dumps({"old": {"platform": "linux/amd64", "flags": cpu_flags}}),
        "lessons": json.dumps([{**lesson, "image": each, "digest": each} for each in digests]),
    }
    return {"metadata": {"name": "nodefit-lessons"}, "data": data}
