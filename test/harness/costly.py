"""Inputs that are valid but make nodefit work as hard as they can."""

import json
import random

from harness.objects import Object, node_feature, pod


def node_feature_with_many_modules(name: str) -> Object:
    """Names of the letters that the costly patterns begin with, so that RE2 builds many states."""
    draw = random.Random(1)
    modules = ["".join(draw.choices("abcdefghijk_", k=14)) for _ in range(300)]
    feature = node_feature(name)
    feature["spec"]["features"]["flags"]["kernel.enabledmodule"] = {
        "elements": {each: {} for each in modules}
    }
    return feature


def costly_spec(number: int) -> str:
    """256 patterns that no other number's spec has. Only the last one matches any module."""
    patterns = [f"[a-f][a-k_]{{8}}Z{number}x{i}" for i in range(255)]
    terms = [
        {"feature": "kernel.enabledmodule", "matchName": {"op": "InRegexp", "value": each}}
        for each in (patterns, ["^[a-k]"])
    ]
    rule = {"name": "costly", "matchAny": [{"matchFeatures": [each]} for each in terms]}
    return json.dumps({"version": "v1alpha1", "compatibilities": [{"rules": [rule]}]})


def request_with_huge_pod(image: str, values: int, each: str = "") -> bytes:
    """A filter call whose Pod has that many arguments."""
    huge = pod("huge", image)
    huge["spec"]["containers"][0]["args"] = [each] * values
    return json.dumps({"Pod": huge, "NodeNames": ["one"]}, separators=(",", ":")).encode()
