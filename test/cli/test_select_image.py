"""nodefit select-image."""

import json

import pytest

from harness.command import ROOT, nodefit

EXAMPLE = ROOT / "manifests/examples/gardener"


def select(shoot, *flags, profile=EXAMPLE / "profile.yaml", **options):
    return nodefit("select-image", "--cloud-profile", profile, "--shoot", shoot, *flags, **options)


def pools(shoot, *flags, **options):
    report = json.loads(select(shoot, "-o", "json", *flags, **options).stdout)
    return {pool["name"]: pool for pool in report["pools"]}


def test_json_gives_version_flavor_and_upgrade():
    assert {
        name: (p["image"], p["version"], p["flavor"], p["error"], p["upgrade"]["version"])
        for name, p in pools(EXAMPLE / "shoot.yaml", "--upgrade").items()
    } == {
        "general": ("gardenlinux", "1877.4.0", 0, "", ""),
        "secure": ("gardenlinux", "1877.3.0", 1, "", ""),
        "arm": ("gardenlinux", "1877.3.0", 2, "", ""),
        "pinned": ("gardenlinux", "1877.2.0", 0, "", "1877.4.0"),
    }


def test_an_expired_version_is_not_picked_even_as_the_last_one():
    shoot = EXAMPLE / "shoot-unservable.yaml"
    pool = pools(shoot, expect=1)["secure-arm"]
    assert pool["flavor"] is None
    assert "gardener-boot-type" in pool["error"]
    assert {"version": "1592.9.0", "reason": "expired"} in pool["rejected"]
    assert pools(shoot, "--at", "2025-06-01T00:00:00Z")["secure-arm"]["version"] == "1592.9.0"


def test_one_refused_pool_leaves_the_others_and_gets_its_forced_upgrade():
    shoot = (EXAMPLE / "shoot.yaml").read_text().replace("1877.2.0", "1592.9.0")
    result = pools("-", "--upgrade", stdin=shoot, expect=1)
    assert result["general"]["error"] == ""
    assert "expired" in result["pinned"]["error"]
    assert result["pinned"]["upgrade"]["version"] == "1877.4.0"


def test_bad_input_names_file_and_place():
    shoot = EXAMPLE / "shoot.yaml"
    swapped = select(EXAMPLE / "profile.yaml", profile=shoot, expect=2)
    assert "shoot.yaml:3:7: kind: expected CloudProfile" in swapped.stderr
    assert "--at" in select(shoot, "--at", "tomorrow", expect=2).stderr


@pytest.mark.parametrize(
    "pool, error",
    [
        ("secureBoot: true, machine: {type: t}", "secureBoot belongs in machine, not in the pool"),
        ("machine: {type: t, updateStrategy: AutoInPlaceUpdate}", "belongs in the pool"),
        ("machine: {type: t, version: 1.0.0}", "version belongs in machine.image"),
    ],
)
def test_a_setting_at_the_wrong_level_is_refused(pool, error):
    shoot = f"spec: {{provider: {{workers: [{{name: a, {pool}}}]}}}}"
    assert error in select("-", stdin=shoot, expect=2).stderr


def test_secure_boot_that_the_profile_cannot_express_is_warned_of(tmp_path):
    profile = tmp_path / "profile.yaml"
    profile.write_text((EXAMPLE / "profile.yaml").read_text().replace("gardener-boot", "boot"))
    assert "secureBoot" in select(EXAMPLE / "shoot.yaml", profile=profile).stderr
    assert select(EXAMPLE / "shoot.yaml").stderr == ""
