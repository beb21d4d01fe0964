"""The habits that nodefit shares with kubectl: help, flags, formats, colour and completion."""

import json
import os
import pty
import re
import shlex
import subprocess

import pytest
import yaml

from harness.command import NODEFIT, environment, nodefit
from harness.process import run
from harness.tools import tool
from harness.workloads import GPU, VFIO, Dump, fleet, member, workload


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    pods = [
        member("StatefulSet/db", VFIO, "net-1"),
        member("StatefulSet/db", VFIO, "hpc-1"),
        member("StatefulSet/cache", VFIO, "net-1", namespace="shop"),
        member("Job/trainer", GPU, namespace="shop"),
    ]
    return Dump(tmp_path_factory.mktemp("dump"), [*fleet(), *pods])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A PATH on which nodefit is installed under its three names."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("nodefit", "kubectl-nodefit", "kubectl_complete-nodefit"):
        (folder / name).symlink_to(NODEFIT)
    return f"PATH={folder}:/usr/bin:/bin"


def completions(*words):
    return nodefit("__complete", *words).stdout.splitlines()[:-1]


@pytest.fixture(scope="module")
def helps():
    """The help of each command, by its words."""
    groups = ("rollout", "steering")
    commands = [(each,) for each in completions("") if each not in (*groups, "help")]
    commands += [(group, each) for group in groups for each in completions(group, "")]
    assert len(commands) >= 19
    return {words: nodefit(*words, "--help").stdout for words in commands}


def test_each_help_has_examples_that_use_the_commands_own_flags(helps):
    for words, text in helps.items():
        assert nodefit("help", *words).stdout == text
        options, examples = text.split("Examples:\n")
        lines = re.findall(rf"^  nodefit {' '.join(words)}\b([^|>\n]*)", examples, re.M)
        assert lines, words
        used = {word for line in lines for word in shlex.split(line) if word.startswith("-")}
        assert used <= set(re.findall(r"(?<![\w-])--?[\w-]+", options)), words


def test_flags_that_mean_the_same_are_spelt_the_same(helps):
    flags = {words: re.findall(r"^  (-\S+)", text, re.M) for words, text in helps.items()}
    spellings = {each for listed in flags.values() for each in listed}
    long_names = [each.split(",")[-1] for each in spellings]
    assert len(long_names) == len(set(long_names))
    for words, listed in flags.items():
        assert ("--kubeconfig" in listed) == ("--context" in listed), words
        assert ("--plain-http" in listed) == ("--ca-file" in listed), words
    for name in ("audit", "draft", "explain", "what-if"):
        shared = {"-n,--namespace", "-A,--all-namespaces", "-l,--selector", "-o,--output"}
        assert shared | {"--config", "--context", "--plain-http"} <= set(flags[(name,)])


def test_version():
    text = nodefit("version").stdout
    assert text.startswith(nodefit("--version").stdout)
    assert json.loads(nodefit("version", "-o", "json").stdout)["version"] == text.split()[1]


@pytest.mark.parametrize(
    "words, meant",
    [(["explian"], "explain"), (["whatif"], "what-if"), (["rollout", "stats"], "status")],
)
def test_a_misspelt_command_gets_a_suggestion(words, meant):
    assert f'did you mean "{meant}"?' in nodefit(*words, expect=2).stderr


@pytest.mark.parametrize(
    "words", [["explain", "-A"], ["audit"], ["what-if", "--remove-pool=net", "--remove-pool=hpc"]]
)
def test_yaml_says_what_json_does(dump, words):
    text = dump.text(*words, "-o", "yaml", expect=1)
    assert yaml.safe_load(text) == dump.report(*words, expect=1) and not text.startswith("{")


def test_namespaces_and_selectors_choose_workloads(dump):
    def names(*flags, **options):
        report = dump.report("explain", *flags, **options)
        return sorted(f"{w['namespace']}/{w['name']}" for w in report.get("workloads", [report]))

    assert names("-A", expect=1) == ["default/db", "shop/cache", "shop/trainer"]
    assert names("-n", "shop", expect=1) == ["shop/cache", "shop/trainer"]
    assert names("-A", "-l", "app notin (trainer)") == ["default/db", "shop/cache"]
    assert names("-l", "app") == ["default/db"]
    given = [workload("Job", "a", VFIO), workload("Job", "b", GPU)]
    assert names("-f", "-", "-n", "lab", "-l", "app=a", given=given) == ["lab/a"]


def test_files_and_folders_may_be_given_together(dump, tmp_path):
    (tmp_path / "app").mkdir()
    for file in ("app/a.yaml", "app/b.json", "c.yml"):
        (tmp_path / file).write_text(json.dumps(workload("Job", file.split(".")[1], VFIO)))
    (tmp_path / "app/README.md").write_text("a: b: c")
    report = dump.report("explain", "-f", tmp_path / "app", "--filename", tmp_path / "c.yml")
    assert [each["name"] for each in report["workloads"]] == ["yaml", "json", "yml"]
    assert report["placeable"] is True


def test_links_in_a_folder_are_followed_once(dump, tmp_path):
    given, elsewhere = tmp_path / "given", tmp_path / "elsewhere"
    for folder, image in ((given, VFIO), (elsewhere, GPU)):
        folder.mkdir()
        (folder / "job.json").write_text(json.dumps(workload("Job", folder.name, image)))
    for name, target in (("a", elsewhere), ("b", elsewhere), ("circle", given), ("gone.yaml", "x")):
        (given / name).symlink_to(target)
    report = dump.report("explain", "-f", given, expect=1)
    assert [each["name"] for each in report["workloads"]] == ["elsewhere", "given"]
    assert report["placeable"] is False
    (unjudged,) = report["unjudged"]
    assert "gone.yaml: No such file" in unjudged["cause"]


def test_a_short_flag_may_have_an_equals_sign(dump):
    joined = json.loads(dump.text("audit", "-n=shop", "-l=app=cache", "-o=json"))
    assert joined == dump.report("audit", "-n", "shop", "-l", "app=cache") and joined["pods"] == 1


def test_lint_knows_a_config_that_lacks_its_kind(tmp_path):
    (tmp_path / "config.yaml").write_text("apiVersion: nodefit.io/v1alpha1\nmode: Audit\n")
    result = nodefit("lint", tmp_path, expect=1)
    assert "kind" in result.stdout and "version: v1alpha1" not in result.stdout


def test_colour_is_only_for_a_terminal(dump):
    words = ("explain", "--image", VFIO)

    def on_terminal(*flags, **variables):
        env = environment({"TERM": "xterm", "NO_COLOR": "", **variables})
        terminal, device = pty.openpty()
        child = subprocess.Popen([NODEFIT, *words, *dump.flags, *flags], stdout=device, env=env)
        os.close(device)
        output = b""
        with open(terminal, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                output += screen.read(4096)
        assert child.wait() == 0
        return output.decode().replace("\r\n", "\n")

    plain, coloured = dump.text(*words), on_terminal()
    assert coloured != plain and re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert on_terminal(NO_COLOR="1") == on_terminal(TERM="dumb") == plain
    assert json.loads(on_terminal("-o", "json")) == dump.report(*words)


def test_bash_completes_commands_flags_and_values(path):
    def offers(*words):
        script = f"""
            source <(nodefit completion bash)
            COMP_WORDS=(nodefit {shlex.join(words)}) COMP_CWORD={len(words)}
            _nodefit
            echo "${{COMPREPLY[@]}}"
        """
        return run("env", path, "bash", "-c", script).split()

    assert offers("ex") == ["examiner", "explain", "export-features"]
    assert offers("rollout", "c") == ["check-rollback", "confirm"]
    assert offers("what-if", "--re") == ["--remove-pool", "--replace-pool"]
    assert offers("explain", "-o", "") == ["table", "wide", "json", "yaml"]
    assert offers("explain", "-f", "") == []
    for shell in ("zsh", "fish"):
        assert "__complete" in nodefit("completion", shell).stdout


def test_kubectl_runs_and_completes_it_as_a_plugin(dump, path):
    def kubectl(*words):
        return run("env", path, tool("kubectl"), *words)

    words = ("explain", "--image", VFIO)
    assert kubectl("nodefit", *words, *dump.flags) == dump.text(*words)
    assert "  kubectl nodefit explain deploy/web" in kubectl("nodefit", "explain", "--help")
    assert kubectl("__complete", "nodefit", "au").splitlines() == ["audit", ":4"]
