"""nodefit export-features, and validate-node on a spec file."""

import gzip
import json
import platform
import re
import shutil
from pathlib import Path

import pytest

from harness.command import nodefit

RELEASE = "5.14.0-427.el9.x86_64+rt"
PCI = "sys/bus/pci/devices/0000:3b:00.0"
USB = "sys/bus/usb/devices"
CONFIG = '# CONFIG_A is not set\nCONFIG_MODULES=y\nCONFIG_VFIO=m\nCONFIG_CMDLINE="a=b"'
FILES = {
    "proc/cpuinfo": "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143\n"
    "model name\t: Xeon\nflags\t\t: fpu aes avx2 fma avx512_vnni constant_tsc\n\nmodel\t: 1",
    "proc/sys/kernel/osrelease": RELEASE,
    "proc/modules": "vfio_pci 16384 0 - Live 0x0\nice 1 0 - Live 0x0",
    f"boot/config-{RELEASE}": CONFIG,
    f"lib/modules/{RELEASE}/modules.builtin": "kernel/drivers/md/dm-mod.ko",
    "etc/os-release": '# ID=old\nID="rhel"\nVERSION_ID=9.4\nNAME=\'Red Hat\'\n',
    f"{PCI}/class": "0x020000",
    f"{PCI}/vendor": "0x8086",
    f"{PCI}/device": "0x159b",
    f"{PCI}/subsystem_vendor": "0x1028",
    f"{PCI}/subsystem_device": "0x0003",
    f"{PCI}/iommu_group/type": "DMA",
    f"{USB}/1-1/idVendor": "046d",
    f"{USB}/1-1/idProduct": "0825",
    f"{USB}/1-1/bDeviceClass": "00",
    f"{USB}/1-1/1-1:1.0/bInterfaceClass": "0e",
    f"{USB}/1-1/1-1:1.1/bInterfaceClass": "01",
    f"{USB}/1-1:1.0/bInterfaceClass": "0e",
    "sys/class/net/ens1/speed": "25000",
    "sys/class/net/ens1/device/sriov_numvfs": "4",
    "sys/class/net/lo/mtu": "65536",
    "sys/class/net/bonding_masters": "",
    "sys/block/nvme0n1/queue/rotational": "0",
    "sys/bus/cpu/uevent": "",
    "sys/bus/node/devices/node0/cpulist": "0",
    "sys/bus/node/devices/node1/cpulist": "1",
    "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "0",
    "sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages": "16",
    "sys/devices/virtual/dmi/id/sys_vendor": "Dell Inc.",
    "sys/devices/virtual/dmi/id/product_name": "PowerEdge R760",
}


@pytest.fixture
def root(tmp_path):
    for name, text in FILES.items():
        file = tmp_path / "root" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n")
    return tmp_path / "root"


def export(*flags):
    """Each feature as a set, a dict or a list of dicts; and what could not be discovered."""
    data = json.loads(nodefit("export-features", *flags).stdout)
    features = {name: set(each["elements"]) for name, each in data["flags"].items()}
    features |= {name: each["elements"] for name, each in data["attributes"].items()}
    for name, each in data["instances"].items():
        features[name] = [instance["attributes"] for instance in each["elements"]]
    return features, data["nodefit"]["undiscovered"]


def has(feature, *names):
    return {"feature": feature, "matchExpressions": {name: {"op": "Exists"} for name in names}}


def validate(sets, *flags, expect=0):
    """Validates against a spec with one rule for each list of terms in `sets`."""
    spec = {
        "version": "v1alpha1",
        "compatibilities": [
            {"tag": f"t{i}", "rules": [{"matchFeatures": terms}]} for i, terms in enumerate(sets)
        ],
    }
    return nodefit("validate-node", "--spec", "-", *flags, stdin=json.dumps(spec), expect=expect)


def test_a_fake_root_is_read_under_nfds_names(root):
    features, undiscovered = export("--root", root)
    assert undiscovered == {}
    assert features == {
        "cpu.cpuid": {"X87", "AESNI", "AVX2", "FMA3", "AVX512VNNI"},
        "cpu.model": {"vendor_id": "Intel", "family": "6", "id": "143"},
        "kernel.version": {
            "full": "5.14.0-427.el9.x86_64_rt", "major": "5", "minor": "14", "revision": "0"
        },
        "kernel.config": {"MODULES": "y", "VFIO": "m", "CMDLINE": "a=b"},
        "kernel.loadedmodule": {"vfio_pci", "ice"},
        "kernel.enabledmodule": {"vfio_pci", "ice", "dm_mod"},
        "memory.numa": {"is_numa": "true", "node_count": "2"},
        "memory.hugepages": {"enabled": "true", "hugepages-2Mi": "0", "hugepages-1Gi": "16"},
        "network.device": [{"name": "ens1", "speed": "25000", "sriov_numvfs": "4"}],
        "network.virtual": [{"name": "lo", "mtu": "65536"}],
        "pci.device": [{
            "class": "0200", "vendor": "8086", "device": "159b", "subsystem_vendor": "1028",
            "subsystem_device": "0003", "iommu_group/type": "DMA",
        }],
        "storage.block": [{"name": "nvme0n1", "rotational": "0"}],
        "system.dmiid": {"sys_vendor": "Dell Inc.", "product_name": "PowerEdge R760"},
        "system.osrelease": {
            "ID": "rhel", "NAME": "Red Hat", "VERSION_ID": "9.4",
            "VERSION_ID.major": "9", "VERSION_ID.minor": "4",
        },
        "usb.device": [{"class": c, "vendor": "046d", "device": "0825"} for c in ("0e", "01")],
    }


def test_arm_and_a_kernel_without_modules_or_usb(root):
    (root / "proc/cpuinfo").write_text("processor\t: 0\nFeatures\t: fp asimd sve2\n")
    (root / "proc/config.gz").write_bytes(gzip.compress(b"CONFIG_HZ=250\n"))
    (root / "proc/modules").unlink()
    shutil.rmtree(root / "sys/bus/usb")
    features, undiscovered = export("--root", root)
    assert features["cpu.cpuid"] == {"FP", "ASIMD", "SVE2"}
    assert features["kernel.config"] == {"HZ": "250"}
    assert features["kernel.loadedmodule"] == set()
    assert features["usb.device"] == []
    assert list(undiscovered) == ["cpu.model"]


@pytest.mark.parametrize("target", ["/usr/lib/os-release", "../" * 30 + "usr/lib/./os-release"])
def test_links_do_not_lead_out_of_the_root(root, target):
    (root / "usr/lib").mkdir(parents=True, exist_ok=True)
    (root / "usr/lib/os-release").write_text("ID=inside\n")
    (root / "etc/os-release").unlink()
    (root / "etc/os-release").symlink_to(target)
    assert export("--root", root)[0]["system.osrelease"] == {"ID": "inside"}
    (root / "usr/lib/os-release").unlink()
    (root / "usr/lib/os-release").symlink_to("/etc/os-release")
    assert list(export("--root", root)[1]) == ["system.osrelease"]


def test_what_cannot_be_read_is_named(root):
    (root / f"boot/config-{RELEASE}").unlink()
    (root / "proc/config.gz").write_bytes(gzip.compress(CONFIG.encode())[:-12])
    (root / "proc/modules").unlink()
    (root / PCI / "vendor").unlink()
    _, undiscovered = export("--root", root)
    assert "config.gz: damaged" in undiscovered.pop("kernel.config")
    assert "vendor: No such file" in undiscovered.pop("pci.device")
    assert set(undiscovered) == {"kernel.loadedmodule", "kernel.enabledmodule"}
    assert "absent" in nodefit("export-features", "--root", root / "absent", expect=2).stderr
    assert "nothing" in nodefit("export-features", "--root", root / "etc", expect=2).stderr


def test_this_machine_agrees_with_uname_and_cpuinfo():
    features, _ = export()
    release = re.sub(r"[^-\w.]", "_", platform.release()).strip("-_.")
    version = features["kernel.version"]
    assert version["full"] == release
    assert [version["major"], version["minor"]] == re.findall(r"\d+", release)[:2]

    info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if platform.machine() == "x86_64":
        names = {"sse2": "SSE2", "sse4_2": "SSE42", "aes": "AESNI", "avx2": "AVX2", "xop": "XOP"}
        names |= {"avx512f": "AVX512F", "amx_tile": "AMXTILE", "fma": "FMA3"}
        shown = info["flags"].split()
        assert features["cpu.model"]["family"] == info["cpu family"]
        assert features["cpu.model"]["id"] == info["model"]
    else:
        names = {"asimd": "ASIMD", "aes": "AES", "sve": "SVE"}
        shown = info["Features"].split()
    for linux, nfd in names.items():
        assert (nfd in features["cpu.cpuid"]) == (linux in shown), nfd
    validate([[has("kernel.version", "major")]])


@pytest.mark.parametrize("exported", [False, True])
def test_the_unknown_decides_nothing(root, tmp_path, exported):
    (root / f"boot/config-{RELEASE}").unlink()
    source = ["--root", root]
    if exported:
        (tmp_path / "f.json").write_text(nodefit("export-features", *source).stdout)
        source = ["--features", tmp_path / "f.json"]
    yes, no = has("cpu.cpuid", "AVX2"), has("cpu.cpuid", "AVX512F")
    config = has("kernel.config", "VFIO")

    result = validate([[yes, config]], *source, expect=2)
    assert "kernel.config: found none of" in result.stderr
    assert re.search(r"kernel.config +VFIO +unknown +unknown", result.stdout)
    validate([[no, config]], *source, expect=1)
    validate([[config], [yes]], *source, expect=0)
    assert "does not discover" in validate([[has("cpu.rdt", "A")]], *source, expect=2).stderr
    # Linux does not show this flag.
    assert "cannot see" in validate([[has("cpu.cpuid", "APX_F")]], *source, expect=2).stderr
    validate([[has("cpu.cpuid", "APX_F", "AVX512F")]], *source, expect=1)
    for pattern, status in [("^APX", 2), ("^AVX", 0), ("^SVE", 1)]:
        term = {"feature": "cpu.cpuid", "matchName": {"op": "InRegexp", "value": [pattern]}}
        validate([[term]], *source, expect=status)


def node_feature(name, node, features):
    labels = {"nfd.node.kubernetes.io/node-name": node}
    metadata = {"name": name, "labels": labels}
    return json.dumps({"kind": "NodeFeature", "metadata": metadata, "spec": {"features": features}})


def test_node_features_merge_and_what_they_lack_is_absent(tmp_path):
    def flag(name):
        return {"flags": {"cpu.cpuid": {"elements": {name: {}}}}}

    file = tmp_path / "f.json"
    file.write_text(node_feature("a", "n1", flag("A")) + "\n" + node_feature("b", "n1", flag("B")))
    validate([[has("cpu.cpuid", "A", "B")]], "--features", file)
    validate([[has("cpu.rdt", "A")]], "--features", file, expect=1)
    assert "cluster" in validate([[has("k8s.label", "a")]], "--features", file, expect=2).stderr

    for text, error in [
        (node_feature("a", "n1", {}) + "\n" + node_feature("b", "n2", {}), "2:1: the file descr"),
        ("kind: Node", "1:1: expected a NodeFeature"),
        ("flags: {a.b: [x]}", "expected {elements:"),
        ("", "holds no features"),
    ]:
        file.write_text(text)
        assert error in validate([[]], "--features", file, expect=2).stderr


def test_json_has_nfds_shape_and_the_table_has_the_hosts_values(root, tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text("""
version: v1alpha1
compatibilities:
- {tag: new, weight: 5, description: d, rules: [{name: r,
   matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: Ge, value: ["6"]}}}],
   matchAny: [{matchFeatures: [{feature: cpu.cpuid, matchName: {op: Exists}}]}]}]}
""")
    command = ["validate-node", "--spec", spec, "--root", root]
    assert json.loads(nodefit(*command, "--output-json", expect=1).stdout) == [{
        "tag": "new", "weight": 5, "description": "d",
        "rules": [{
            "name": "r", "isMatch": False,
            "matchedExpressions": [{
                "feature": "kernel.version", "name": "major", "matcherType": "matchExpression",
                "expression": {"op": "Ge", "value": ["6"]}, "isMatch": False,
            }],
            "matchedAny": [{"matchedExpressions": [{
                "feature": "cpu.cpuid", "name": "", "matcherType": "matchName",
                "expression": {"op": "Exists"}, "isMatch": True,
            }]}],
        }],
    }]
    assert re.search(r"r +kernel.version +major>=6 +5 +no\n", nodefit(*command, expect=1).stdout)


def test_tags_select_sets_and_an_unknown_one_is_an_error(root):
    sets = [[has("cpu.cpuid", "AVX512F")], [has("cpu.cpuid", "AVX2")]]
    validate(sets, "--root", root, "--tags", "t0", expect=1)
    validate(sets, "--root", root, "--tags", "t0,t1")
    assert '"fast"' in validate(sets, "--root", root, "--tags", "t1,fast", expect=2).stderr


@pytest.mark.parametrize(
    "flags, error",
    [
        (["--image", "a"], "either --image or --spec"),
        (["--features", "-"], "standard input"),
        (["--features", "f", "--root", "r"], "either --features or --root"),
        (["--registry-username", "u"], "go together"),
    ],
)
def test_flags_that_conflict(flags, error):
    assert error in validate([[]], *flags, expect=2).stderr
