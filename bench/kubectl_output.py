"""Prints objects as kubectl does, fast enough for a fleet: PyYAML would take many minutes."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

UNQUOTED = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)$)[a-z/][\w./:@-]*(?<!:)", re.I)


def yaml_scalar(value: Any) -> str:
    return value if isinstance(value, str) and UNQUOTED.fullmatch(value) else json.dumps(value)


def as_yaml(value: Any, indent: str) -> str:
    """The lines of a map or list that is not empty."""
    lines = []
    if isinstance(value, list):
        for item in value:
            nested = item and isinstance(item, dict | list)
            text = as_yaml(item, indent + "  ").lstrip(" ") if nested else yaml_scalar(item) + "\n"
            lines.append(f"{indent}- {text}")
        return "".join(lines)
    for key, member in sorted(value.items()):
        if member and isinstance(member, dict | list):
            below = indent + "  " if isinstance(member, dict) else indent
            lines.append(f"{indent}{yaml_scalar(key)}:\n{shared(as_yaml, key, member, below)}")
        else:
            lines.append(f"{indent}{yaml_scalar(key)}: {yaml_scalar(member)}\n")
    return "".join(lines)


def as_json(value: Any, indent: str) -> str:
    """Without the indentation of its first line."""
    if not value or not isinstance(value, dict | list):
        return json.dumps(value)
    below = indent + "    "
    if isinstance(value, list):
        return "[\n" + ",\n".join(below + as_json(each, below) for each in value) + f"\n{indent}]"
    members = (
        f'{below}"{key}": {shared(as_json, key, member, below)}'
        for key, member in sorted(value.items())
    )
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


Printer = Callable[[Any, str], str]


@functools.lru_cache(maxsize=1000)
def printed(printer: Printer, compact: str, indent: str) -> str:
    return printer(json.loads(compact), indent)


def shared(printer: Printer, key: str, member: Any, indent: str) -> str:
    """Most of a fleet's bytes are in features that many nodes have, so those are printed once."""
    if key in ("elements", "images"):
        return printed(printer, json.dumps(member), indent)
    return printer(member, indent)


@dataclass
class Layout:
    name: str
    is_json: bool
    text_of: Callable[[Any], str]
    between: str = ""
    head: str = ""
    tail: str = ""


LAYOUTS = [
    Layout("JSON Lines", True, lambda each: json.dumps(each, separators=(",", ":")) + "\n"),
    Layout(
        "kubectl's JSON",
        True,
        lambda each: " " * 8 + as_json(each, " " * 8),
        between=",\n",
        head='{\n    "apiVersion": "v1",\n    "items": [\n',
        tail='\n    ],\n    "kind": "List",\n    "metadata": {\n'
        '        "resourceVersion": ""\n    }\n}\n',
    ),
    Layout("YAML documents", False, lambda each: as_yaml(each, ""), between="---\n"),
    Layout(
        "kubectl's YAML",
        False,
        lambda each: as_yaml([each], ""),
        head="apiVersion: v1\nitems:\n",
        tail='kind: List\nmetadata:\n  resourceVersion: ""\n',
    ),
]
