"""The cases of test/cases/reported that concern CPU levels, lint and Gardener's files."""

import json
import platform
import re
import shutil

import pytest
import yaml

from harness.command import ROOT, nodefit

CASES = ROOT / "test/cases/reported"
GARDENER = ROOT / "manifests/examples/gardener"
BINDING = "\n---\nkind: CredentialsBinding\nmetadata: {name: b}\n"
# What each x86-64 level adds in /proc/cpuinfo, which shows neither the levels nor OSXSAVE.
LINUX_LEVELS = [
    "fpu cx8 cmov mmx fxsr sse sse2 syscall lm",
    "pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm",
    "fma movbe xsave avx f16c abm bmi1 avx2 bmi2",
    "avx512f avx512dq avx512cd avx512bw avx512vl",
]


def fitting(case, spec):
    flags = ("--spec", spec, "--cluster", "cluster.yaml", "-o", "json")
    nodes = json.loads(nodefit("explain", *flags, cwd=CASES / case).stdout)["nodes"]
    return {each["name"] for each in nodes if each["fits"]}


def test_a_node_whose_nfd_publishes_no_level_has_one():
    assert fitting("x86-level-flag", "spec.yaml") == {"haswell-new-nfd", "haswell-old-nfd"}


def test_this_machine_has_the_first_level_if_it_is_x86_64():
    status = 0 if platform.machine() == "x86_64" else 1
    nodefit("validate-node", "--spec", CASES / "level-flag-host/spec.yaml", expect=status)


@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_a_hosts_levels_follow_from_cpuinfo(tmp_path, level):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cpuinfo").write_text(f"flags\t\t: {' '.join(LINUX_LEVELS[:level])}\n")
    spec = (CASES / "level-flag-host/spec.yaml").read_text()
    for wanted in range(1, 5):
        nodefit(
            *("validate-node", "--spec", "-", "--root", tmp_path),
            stdin=spec.replace("V1", f"V{wanted}"),
            expect=0 if wanted <= level else 1,
        )


@pytest.mark.parametrize(
    "file, names",
    [
        ("spec.yaml", ["X86_64_V3"]),
        ("as-advised.yaml", ["X86_64_V3"]),
        ("sse41.yaml", ["SSE4"]),
        ("arm.yaml", ["ATOMICS", "LRCPC", "ASIMD"]),
    ],
)
def test_lint_gives_nfds_name_for_a_flag(file, names):
    warnings = nodefit("lint", file, cwd=CASES / "lint-level-hint").stdout
    assert re.findall(r'write "(.*?)"', warnings) == names


def test_lint_warns_of_a_compute_capability_compared_part_by_part():
    case = "compute-capability"
    (warning,) = nodefit(
        "lint", "--strict", "naive.yaml", cwd=CASES / case, expect=1
    ).stdout.splitlines()
    assert "gpu.compute.minor is compared whatever the major" in warning
    assert "8.0 would count as older than 7.5" in warning
    assert fitting(case, "spec.yaml") - fitting(case, "naive.yaml") == {"h100-r580"}
    nodefit("lint", "--strict", "spec.yaml", cwd=CASES / case)


def test_lint_warns_of_a_helper_rule_that_makes_a_node_fit():
    result = nodefit("lint", "--strict", "spec.yaml", cwd=CASES / "vars-only-rule", expect=1)
    assert re.fullmatch(r"spec.yaml:6:5: warning: .* makes a node fit by itself.*\n", result.stdout)
    assert fitting("vars-only-rule", "spec.yaml") == {"n1"}


def select_image(profile, shoot, *flags, **options):
    return nodefit("select-image", "--cloud-profile", profile, "--shoot", shoot, *flags, **options)


def test_select_image_passes_over_other_kinds(tmp_path):
    profile, shoot = (CASES / "shoot-with-binding" / f"{n}.yaml" for n in ("profile", "shoot"))
    table = select_image(profile, shoot).stdout
    assert re.search(r"^w +os +1\.0\.0 ", table, re.MULTILINE)

    objects = [*yaml.safe_load_all(shoot.read_text()), yaml.safe_load(profile.read_text())]
    everything = tmp_path / "list.json"
    everything.write_text(json.dumps({"kind": "List", "items": objects}))
    assert select_image(everything, everything).stdout == table


@pytest.mark.parametrize(
    "shoot, error",
    [
        ("kind: Shoot" + BINDING + "---\nkind: Shoot", "-:6:1: a second Shoot starts here"),
        ("kind: Secret" + BINDING, 'no object in the file has "kind: Shoot"'),
    ],
)
def test_a_file_of_several_objects_must_hold_one_shoot(shoot, error):
    assert error in select_image(GARDENER / "profile.yaml", "-", stdin=shoot, expect=2).stderr


@pytest.mark.parametrize("name", ["profile.yaml", "shoot.yaml"])
def test_the_configs_gardener_files_may_hold_other_kinds(tmp_path, name):
    shutil.copytree(GARDENER, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(BINDING + "---\n" + (GARDENER / name).read_text())
    flags = ("-f", "pod.yaml", "--config", "config.yaml", "--cluster", "nodes.yaml")
    assert "Fit, score 0 (1): secure-1" in nodefit("explain", *flags, cwd=tmp_path).stdout
