"""The commands of docs/writing-specs.md, run with the real oras against a real registry."""

import shlex

from harness.command import nodefit
from harness.manual import blocks
from harness.process import run
from harness.tools import tool


def test_from_the_first_rule_to_oras_attach(registry, tmp_path):
    image = registry.push("app:1")
    (tmp_path / "spec.yaml").write_text(blocks("writing-specs.md", "yaml")[0])
    (tmp_path / "fit.yaml").write_text("flags: {cpu.cpuid: {elements: {AVX2: {}}}}")
    (tmp_path / "unfit.yaml").write_text("flags: {cpu.cpuid: {elements: {SSE2: {}}}}")
    script = "".join(blocks("writing-specs.md", "sh")).replace("\\\n", "")
    lines = script.replace("registry.example/app:1", image).splitlines()
    commands = [shlex.split(line) for line in lines]
    assert [each[1] for each in commands] == ["lint", "validate-node", "attach", "validate-node"]
    for program, *args in commands:
        if program == "oras":
            run(tool("oras"), *args, "--plain-http", cwd=tmp_path)
        elif args[0] == "lint":
            nodefit(*args, cwd=tmp_path)
        else:
            nodefit(*args, "--plain-http", "--features", "fit.yaml", cwd=tmp_path)
            nodefit(*args, "--plain-http", "--features", "unfit.yaml", cwd=tmp_path, expect=1)
