"""The commands of docs/guides/writing-specs.md, run with the real oras against a real registry."""

import shlex

from harness.command import nodefit
from harness.images import Image, push
from harness.manual import blocks
from harness.process import run
from harness.tools import tool


def test_from_the_first_rule_to_the_checks_in_ci(registry, tmp_path):
    image = push(registry, "app:1", Image([{"app": "#!/bin/sh\n"}], {"Cmd": ["/app"]}))
    (tmp_path / "spec.yaml").write_text(blocks("writing-specs.md", "yaml")[0])
    (tmp_path / "oldest-supported.json").write_text("flags: {cpu.cpuid: {elements: {AVX2: {}}}}")
    (tmp_path / "unfit.yaml").write_text("flags: {cpu.cpuid: {elements: {SSE2: {}}}}")
    script = "".join(blocks("writing-specs.md", "sh")).replace("\\\n", "")
    lines = script.replace("registry.example/app:1", image).splitlines()
    commands = [shlex.split(line) for line in lines]
    assert {"lint", "validate-node", "attach", "inspect", "draft"} == {each[1] for each in commands}
    for program, *args in commands:
        if program == "oras":
            run(tool("oras"), *args, "--plain-http", cwd=tmp_path)
        elif args[0] == "lint":
            nodefit(*args, cwd=tmp_path)
        elif args[0] == "draft":
            *args, _, file = args
            (tmp_path / file).write_text(nodefit(*args, "--plain-http", "--no-cache").stdout)
        elif args[0] == "inspect" or "--features" in args:
            nodefit(*args, "--plain-http", cwd=tmp_path)
        else:
            nodefit(*args, "--plain-http", "--features", "oldest-supported.json", cwd=tmp_path)
            nodefit(*args, "--plain-http", "--features", "unfit.yaml", cwd=tmp_path, expect=1)
