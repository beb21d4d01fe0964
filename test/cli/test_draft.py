"""`nodefit draft` on images in a real registry, whose programs are compiled here."""

import gzip
import json
import re
import struct
import subprocess

import pytest
import yaml

from harness.command import NODEFIT, nodefit
from harness.drafts import IS_X86_64, V2, V3, cluster_of_levels, draft, findings, fitting, levels
from harness.images import LOADER, Compiler, Image, Link, layer, push, real_glibc
from harness.objects import pod
from harness.process import run
from harness.serve import write_config, write_objects

pytestmark = pytest.mark.skipif(not IS_X86_64, reason="The tests compile x86-64 programs.")

HARD, HINT, NOTHING = ("x86-64-v3", "x86-64-v3"), (None, "x86-64-v3"), (None, None)
ALL_NODES = {"arm", "no-nfd", "x86-64", "x86-64-v2", "x86-64-v3"}


@pytest.fixture(scope="module")
def gcc(tmp_path_factory):
    return Compiler(tmp_path_factory.mktemp("gcc"))


@pytest.fixture(scope="module")
def base(gcc):
    """A system with /usr/bin/fast, which needs v3, and tools that need nothing."""
    plain = gcc.program()
    return {
        "/usr/bin/fast": gcc.program("-march=x86-64-v3", V3),
        **{f"/usr/bin/{name}": plain for name in ("slow", "dash", "env", "tini")},
        "/usr/bin/sh": Link("dash"),
        "/bin": Link("usr/bin"),
        **gcc.small_glibc(),
    }


@pytest.fixture
def image(registry, base, request):
    """Pushes more layers on top of `base`."""
    name = re.sub(r"\W+", "-", request.node.name.lower()).strip("-")[:60].strip("-_")

    def make(*layers, tag="1", **config):
        return push(registry, f"{name}:{tag}", Image([base, *layers], config))

    return make


def test_an_isa_note_under_the_real_glibc_becomes_a_requirement(registry, base, tmp_path):
    layers = [layer(real_glibc(), "zstd"), layer({"app": base["/usr/bin/fast"]}, "")]
    spec = draft(push(registry, "real:1", Image(layers, {"Entrypoint": ["/app"]}))).stdout
    assert "# Hard evidence: /app: its ISA note says x86-64-v3" in spec
    assert set(fitting(spec, tmp_path)) == {"x86-64-v3"}


def test_a_hint_is_preferred_unless_hints_are_trusted(image, tmp_path):
    name = image(Cmd=["sh", "-c", "fast"])
    spec = draft(name).stdout
    assert "# Hint: /usr/bin/fast:" in spec and "a node without it still fits" in spec
    assert fitting(spec, tmp_path) == {**dict.fromkeys(ALL_NODES, 0), "x86-64-v3": 10}
    assert set(fitting(draft(name, "--trust-hints").stdout, tmp_path)) == {"x86-64-v3"}


def test_instructions_alone_are_a_hint(image, gcc):
    source = "volatile double a, b; int main(void) { return a * b + a; }"
    program = gcc.build("fma", source, "-O2", "-march=x86-64-v3")
    assert levels(image({"app": program}, Cmd=["/app"])) == HINT


VECTOR_LOOP = """
float a[4096], b[4096];
int main(int count, char **words) {
    for (int i = 0; i < 4096; i++) a[i] = a[i] * b[i] + count;
    return a[7];
}"""


def test_a_draft_for_pods_keeps_a_hinted_image_off_old_nodes(image, registry, gcc, tmp_path):
    name = image({"app": gcc.build("loop", VECTOR_LOOP, "-O3", "-march=x86-64-v3")}, Cmd=["/app"])
    item = json.dumps(pod("p", name))
    printed = draft("-f", "-", stdin=item).stdout
    nodefit("lint", "--strict", "-", stdin=printed)

    def homes(*without):
        nodes = [each for each in cluster_of_levels() if each["metadata"]["name"] not in without]
        cluster = write_objects(tmp_path / "cluster.json", [*nodes, *yaml.safe_load_all(printed)])
        flags = ("--cluster", cluster, "-f", "-", "-o", "json")
        config = write_config(tmp_path / "config.yaml", registries=[registry.settings])
        report = json.loads(nodefit("explain", *flags, "--config", config, stdin=item).stdout)
        return {each["name"] for each in report["nodes"] if each["fits"]}

    assert homes() == {"x86-64-v3"}
    assert {"x86-64", "x86-64-v2"} <= homes("x86-64-v3")


def test_hard_evidence_preferences_and_hints_keep_their_own_strengths(image, gcc):
    def objects(*args):
        """The suffix of each one's name, its strength, and the weight and rules of each set."""
        printed = draft(*args, "-o", "requirement").stdout
        nodefit("lint", "--strict", "-", stdin=printed)
        return [
            (
                re.sub(".*-amd64-[0-9a-f]{10}", "", each["metadata"]["name"]),
                each["spec"].get("strength"),
                [
                    (one.get("weight"), *(rule["name"] for rule in one["rules"]))
                    for one in each["spec"]["compatibilities"]
                ],
            )
            for each in yaml.safe_load_all(printed)
        ]

    by_shell = {"Cmd": ["sh", "-c", "fast"]}
    # The plain name replaces an earlier draft's object, whichever strength that had.
    assert objects(image(**by_shell)) == [("", "Presumed", [(None, "x86-64-v3")])]
    assert objects(image(**by_shell), "--trust-hints") == [("", None, [(None, "x86-64-v3")])]
    top = {**gcc.small_glibc("2.34", V2), "usr/lib/libibverbs.so.1": gcc.library("libibverbs.so.1")}
    top["usr/bin/fast"] = gcc.program(V3, "libibverbs.so.1")
    assert objects(image(top, **by_shell)) == [
        ("", None, [(100, "x86-64-v2", "RDMA"), (None, "x86-64-v2")]),
        ("-hints", "Presumed", [(None, "x86-64-v3")]),
    ]


@pytest.mark.parametrize("config", [{"Cmd": ["slow"]}, {"Cmd": ["absent"]}, {}])
def test_every_node_fits_an_image_without_needs(image, tmp_path, config):
    assert set(fitting(draft(image(**config)).stdout, tmp_path)) == ALL_NODES


RUN = {"Entrypoint": ["/run.sh"]}
PICKER = "#!/bin/sh\nif grep -q avx2 /proc/cpuinfo; then exec fast; fi\nexec slow"


@pytest.mark.parametrize(
    "files, config, expected",
    [
        ({"usr/bin/.wh.fast": ""}, {"Cmd": ["fast"]}, NOTHING),
        ({"usr/bin/.wh..wh..opq": ""}, {"Cmd": ["fast"]}, NOTHING),
        ({"usr/bin/fast": Link("slow")}, {"Cmd": ["fast"]}, NOTHING),
        ({"a/b": Link("usr/bin/fast", hard=True)}, {"Cmd": ["./b"], "WorkingDir": "/a"}, HARD),
        ({"opt/slow": Link("../../bin/fast")}, {"Cmd": ["slow"], "Env": ["PATH=/opt:/bin"]}, HARD),
        ({}, {"Entrypoint": ["tini", "-g", "--"], "Cmd": ["env", "A=b", "fast"]}, HARD),
        ({"run.sh": "#!/usr/bin/env fast\n"}, RUN, HARD),
        ({"run.sh": "#!/bin/sh\n", "usr/bin/sh": Link("fast")}, RUN, HARD),
        ({"run.sh": '#!/bin/sh -e\nexec "$@"'}, {**RUN, "Cmd": ["fast"]}, HINT),
        ({"run.sh": "fast --serve"}, {"Cmd": ["sh", "-eu", "run.sh"]}, HINT),
        ({"run.sh": PICKER}, RUN, NOTHING),
        ({"run.sh": "#!/run.sh"}, RUN, NOTHING),
        ({"run.sh": Link("run.sh")}, RUN, NOTHING),
    ],
)
def test_the_entry_point_is_followed(image, files, config, expected):
    assert levels(image(files, **config)) == expected


@pytest.fixture(scope="module")
def libraries(gcc):
    """libleaf.so for the baseline and for v3, and libmiddle.so, which needs it."""
    fast, plain = gcc.library("libleaf.so", V3), gcc.library("libleaf.so")
    return plain, fast, gcc.library("libmiddle.so", "libleaf.so")


RPATH, RUNPATH = "-Wl,--disable-new-dtags,-rpath,", "-Wl,--enable-new-dtags,-rpath,"
MUSL = "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1"
LD_SO_CONF = {"etc/ld.so.conf": "include ld.so.conf.d/*.conf", "etc/ld.so.conf.d/a.conf": "/opt/v3"}
CACHE = {"etc/ld.so.cache": "glibc-ld.so.cache1.1\0/opt/v3/libleaf.so\0"}
STALE_CACHE = {"etc/ld.so.cache": "glibc-ld.so.cache1.1\0/usr/lib/libleaf.so\0"}


@pytest.mark.parametrize(
    "flags, env, files, expected",
    [
        (["libleaf.so"], "", {}, NOTHING),
        (["libleaf.so"], "/none:/opt/v3", {}, HARD),
        (["libleaf.so", RUNPATH + "$ORIGIN/v3"], "", {}, HARD),
        (["libleaf.so", RUNPATH + "/opt/v3"], "/usr/lib", {}, NOTHING),
        (["libleaf.so", RPATH + "/opt/v3"], "/usr/lib", {}, HARD),
        (["libmiddle.so", RPATH + "/opt/v3"], "", {}, HARD),
        (["libmiddle.so", RUNPATH + "/opt/v3"], "", {}, NOTHING),
        (["libleaf.so", RUNPATH + "/opt/$PLATFORM:/opt/v3"], "", {}, HINT),
        (["libleaf.so"], "", LD_SO_CONF | CACHE, HARD),
        (["libleaf.so"], "", LD_SO_CONF, NOTHING),
        (["libleaf.so"], "", LD_SO_CONF | STALE_CACHE, NOTHING),
        (["libleaf.so"], "/opt/v3", {"opt/v3/glibc-hwcaps/x86-64-v2": Link("/usr/lib")}, HINT),
        (["libleaf.so"], "", {"usr/lib/glibc-hwcaps/x86-64-v3": Link("/opt/v3")}, NOTHING),
        (["libleaf.so", MUSL], "", {"etc/ld-musl-x86_64.path": "/opt/v3\n"}, HINT),
    ],
)
def test_libraries_are_found_as_by_the_loader(image, gcc, libraries, flags, env, files, expected):
    plain, fast, middle = libraries
    program = gcc.program("-Wl,-rpath-link,.", *flags)
    top = {"opt/app": program, "opt/v3/libleaf.so": fast, "usr/lib/libleaf.so": plain}
    top |= {"usr/lib/libmiddle.so": middle, "app": Link("opt/app"), **files}
    assert levels(image(top, Cmd=["/app"], Env=[f"LD_LIBRARY_PATH={env}"])) == expected


PRELOAD_FILE = "# /none.so\n/none.so\t/opt/v3/libleaf.so # why\n"


@pytest.mark.parametrize(
    "flags, preload, files, expected",
    [
        ([], "/opt/v3/libleaf.so", {}, HARD),
        ([], "none.so:/none.so /opt/v3/libleaf.so", {}, HARD),
        ([], "libmiddle.so", {"usr/lib/libleaf.so": Link("/opt/v3/libleaf.so")}, HARD),
        ([], "", {"etc/ld.so.preload": PRELOAD_FILE}, HARD),
        ([], "", {"etc/ld.so.preload": "# /opt/v3/libleaf.so"}, NOTHING),
        (["libleaf.so", RPATH + "/opt/v3"], "/usr/lib/libleaf.so", {}, NOTHING),
        (["-static"], "/opt/v3/libleaf.so", {}, NOTHING),
        ([MUSL], "/opt/v3/libleaf.so", {}, HINT),
        ([MUSL], "", {"etc/ld.so.preload": PRELOAD_FILE}, NOTHING),
    ],
)
def test_preloaded_libraries_count(image, gcc, libraries, flags, preload, files, expected):
    plain, fast, middle = libraries
    top = {"app": gcc.program(*flags), "opt/v3/libleaf.so": fast, "usr/lib/libleaf.so": plain}
    top |= {"usr/lib/libmiddle.so": middle, **files}
    assert levels(image(top, Cmd=["/app"], Env=[f"LD_PRELOAD={preload}"])) == expected


@pytest.mark.parametrize(
    "folders, level",
    [
        (["usr/lib/glibc-hwcaps/x86-64-v3"], "x86-64-v3"),
        (["opt/glibc-hwcaps/x86-64-v4", "usr/lib/glibc-hwcaps/x86-64-v2"], "x86-64-v2"),
        (["opt/glibc-hwcaps/x86-64-v3", "usr/lib"], None),
    ],
)
def test_a_library_needs_the_lowest_level_that_has_a_copy(image, gcc, libraries, folders, level):
    top = {f"{folder}/libleaf.so": libraries[0] for folder in folders}
    top |= {"app": gcc.program("libleaf.so", RUNPATH + "/opt"), "other": gcc.program()}
    assert levels(image(top, Cmd=["/app"])) == (level, level)
    # The loader only warns of a preload that it does not find.
    assert levels(image(top, Cmd=["/other"], Env=["LD_PRELOAD=libleaf.so"])) == NOTHING


def as_arm64(program, alignment=65536):
    """The same x86-64 file, said to be for arm64 and to have segments of this p_align."""
    changed = bytearray(program)
    changed[18] = 183
    (table,), (size, count) = struct.unpack_from("<Q", program, 32), program[54:58:2]
    for header in range(table, table + size * count, size):
        if struct.unpack_from("<I", program, header) == (1,):
            struct.pack_into("<Q", changed, header + 48, alignment)
    return bytes(changed)


OLD_MESSAGE = "ELF load command alignment not page-aligned"
NEW_MESSAGE = "ELF load command address/offset not page-aligned"


@pytest.mark.parametrize(
    "release, message, small_file, expected",
    [
        ("2.31", OLD_MESSAGE, "usr/lib/libwide.so", {"maxPageSize": 4096}),
        ("2.34", "", "usr/lib/libwide.so", {"maxPageSize": 4096}),
        ("2.34", NEW_MESSAGE, "usr/lib/libwide.so", {}),
        ("2.35", "", "usr/lib/libwide.so", {}),
        # The kernel maps these two, and does not look at p_align.
        ("2.31", OLD_MESSAGE, "app", {}),
        ("2.31", OLD_MESSAGE, LOADER, {}),
    ],
)
def test_p_align_counts_where_the_loader_checks_it(
    registry, gcc, release, message, small_file, expected
):
    wide = "-Wl,-z,max-page-size=65536"
    as_loader = ("-shared", "-nostdlib", "-Wl,-soname,ld-linux-aarch64.so.1", wide)
    files = dict(gcc.small_glibc(release, wide))
    files[LOADER] = gcc.build("loader", f'char text[] = "{message}";', *as_loader)
    files["usr/lib/libwide.so"] = gcc.library("libwide.so", wide)
    files["app"] = gcc.program("libwide.so", wide)
    files = {k: as_arm64(v, 4096 if k == small_file else 65536) for k, v in files.items()}
    found = findings(push(registry, "aligned:1", Image([files], {"Cmd": ["/app"]}, "arm64")))
    assert (found["required"], found["notes"]) == (expected, ["runs /app"])


def test_a_zstd_window_may_be_as_large_as_containerd_allows(image, base):
    def with_window(log):
        tar = layer({"app": base["/usr/bin/fast"]}, "")
        command = ["zstd", f"--long={log}"]
        return subprocess.run(command, input=tar, capture_output=True, check=True).stdout

    # Together these are more than may be in memory at once, so they take turns.
    assert levels(image(*[with_window(29)] * 4, Cmd=["/app"])) == HARD
    error = draft(image(with_window(30)), expect=2).stderr
    assert "layer 2" in error and "zstd window is larger than the limit of 512 MiB" in error


def test_a_note_is_hard_only_where_glibc_enforces_it(image, gcc, tmp_path):
    assert levels(image(gcc.small_glibc("2.31"), Cmd=["fast"])) == HINT
    static = gcc.build("static", "void _start(void) {}", "-static", "-nostdlib", V3)
    assert levels(image({"app": static}, Cmd=["/app"])) == HINT
    # As in the RHEL 9 family, where even the shell needs v2.
    spec = draft(image(gcc.small_glibc("2.34", V2), Cmd=["sh", "-c", "fast"])).stdout
    assert fitting(spec, tmp_path) == {"x86-64-v2": 0, "x86-64-v3": 10}


def with_section(gcc, name, content, *flags):
    data = ",".join(map(str, content))
    source = f'__attribute__((section("{name}"), aligned(16))) char data[] = {{{data}}};'
    return gcc.build("embeds", source + "void _start(void) {}", "-static", "-nostdlib", *flags)


def go_program(gcc, setting, *flags):
    text = b"build\t%s\n" % setting
    info = b"\xff Go buildinf:\x08\x02" + bytes(16) + b"\x06go1.25%c%s" % (len(text), text)
    return with_section(gcc, ".go.buildinfo", info, *flags)


def test_go_settings_and_page_sizes_are_hard_on_their_own_platforms(registry, gcc):
    arm = as_arm64(go_program(gcc, b"GOARM64=v8.2", "-Wl,-Ttext-segment=0x401000"))
    images = [
        Image([{"app": program}], {"Cmd": ["/app"]}, architecture)
        for architecture, program in {"amd64": go_program(gcc, b"GOAMD64=v2"), "arm64": arm}.items()
    ]
    name = push(registry, "go:1", *images)
    (found,) = json.loads(draft(name, "-o", "json").stdout)["images"]
    assert [each["required"] for each in found["platforms"]] == [
        {"level": "x86-64-v2"},
        {"arm64Atomics": True, "maxPageSize": 4096},
    ]
    for form in ("spec", "requirement"):
        nodefit("lint", "--strict", "-", stdin=draft(name, "-o", form).stdout)


def test_gpu_code_is_a_hint_and_dpdk_a_preference(image, gcc):
    entry = struct.pack("<HHIQ12xI8xQ", 2, 0, 48, 0, 86, 0)
    fatbin = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry
    found = findings(image({"app": with_section(gcc, ".nv_fatbin", fatbin)}, Cmd=["/app"]))
    assert (found["required"], found["preferred"]) == ({}, {"nvidiaSass": ["86"]})

    top = {"usr/lib/librte_eal.so.23": gcc.library("librte_eal.so.23")}
    top["app"] = gcc.program("librte_eal.so.23")
    found = findings(image(top, Cmd=["/app"]), "--trust-hints")
    assert (found["required"], found["preferred"]) == ({}, {"hugePages": True})


def test_one_platforms_needs_are_not_held_against_another(registry, base, tmp_path):
    config = {"Cmd": ["fast"]}
    name = push(registry, "multi:1", Image([base], config), Image([{"a": b""}], config, "arm64"))
    spec = draft(name).stdout
    assert set(fitting(spec, tmp_path)) == {"arm", "x86-64-v3"}
    only_amd64 = draft(name, "--platform=linux/amd64").stdout
    assert set(fitting(only_amd64, tmp_path)) == {"arm", "x86-64-v3"}
    (requirement,) = yaml.safe_load_all(draft(name, "-o", "requirement").stdout)
    assert requirement["spec"]["platforms"] == ["linux/amd64"]
    error = draft(name, "--platform=linux/s390x", expect=2).stderr
    assert "it is for linux/amd64, linux/arm64, not linux/s390x" in error


def test_file_names_cannot_break_the_yaml(image, tmp_path):
    name = "a\nversion: 9\r\u2028- b\x85\uffff\x1b#é\udcff"
    top = {name: Link("usr/bin/fast", hard=True), "app": Link(name)}
    spec = draft(image(top, Cmd=["/app"])).stdout
    assert "/a\\x0aversion: 9\\x0d\\u2028- b" in spec and "#é\\xff" in spec
    assert yaml.safe_load(spec)["version"] == "v1alpha1"
    assert set(fitting(spec, tmp_path)) == {"x86-64-v3"}


def running(name, image, namespace="default", **container):
    item = pod(name, image, namespace=namespace)
    item["spec"]["containers"][0] |= container
    return item


@pytest.mark.parametrize(
    "container, expected",
    [
        ({}, HARD),
        ({"args": ["slow"]}, NOTHING),
        ({"command": ["tini"]}, NOTHING),
        ({"command": ["$(APP)"], "env": [{"name": "APP", "value": "fast"}]}, HARD),
        ({"command": ["./fast"], "workingDir": "/bin"}, HARD),
        ({"env": [{"name": "PATH", "valueFrom": {"secretKeyRef": {}}}]}, NOTHING),
        ({"volumeMounts": [{"mountPath": "/bin/fast"}]}, NOTHING),
        ({"volumeMounts": [{"mountPath": "/var/run/secrets"}]}, HARD),
    ],
)
def test_a_pod_changes_the_command(image, container, expected):
    item = running("p", image(Entrypoint=["env"], Cmd=["fast"]), **container)
    assert levels("-f", "-", stdin=json.dumps(item)) == expected


def test_env_from_may_replace_the_images_variables(image, gcc, libraries):
    plain, fast, _ = libraries
    top = {"app": gcc.program("libleaf.so"), "v3/libleaf.so": fast, "usr/lib/libleaf.so": plain}
    name = image(top, Env=["PATH=/bin", "LD_LIBRARY_PATH=/v3"])
    env_from = [{"configMapRef": {"name": "settings"}}]
    for command, without, with_it in (
        (["/app"], HARD, NOTHING),
        (["sh", "-c", "exec ${BIN:-fast}"], HINT, NOTHING),
        (["sh", "-c", "exec fast"], HINT, HINT),
    ):
        for sources, expected in (([], without), (env_from, with_it)):
            item = running("p", name, command=command, envFrom=sources)
            assert levels("-f", "-", stdin=json.dumps(item)) == expected, (command, sources)


@pytest.mark.parametrize("last", [{}, {"data": "x" * 700}])
def test_a_layer_may_end_without_its_padding(image, base, last):
    files = {"app": base["/usr/bin/fast"] + b"x", **last}
    tar = layer(files, "").rstrip(b"\0")
    assert levels(image(gzip.compress(tar), Cmd=["/app"])) == HARD
    assert "its archive is damaged" in draft(image(gzip.compress(tar[:-1])), expect=2).stderr


def test_a_requirement_claims_only_what_every_pod_that_it_matches_needs(image, registry, tmp_path):
    fast, slow = image(Cmd=["fast"]), image(tag="old", Cmd=["slow"])
    with_init = pod("p", fast, namespace="init", initContainers=[{"image": fast, "args": ["slow"]}])
    template = {"spec": running("", fast)["spec"]}
    objects = [
        {"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}},
        {"kind": "Service", "metadata": {"name": "web"}},
        with_init,
        running("p", slow, "needs-nothing"),
        running("p", fast, "mixed"),
        running("q", fast, "mixed", command=["slow"]),
        running("p", fast, "pinned"),
        running("q", f"{fast}@{registry.crane('digest', slow)}", "pinned"),
    ]
    printed = draft("-f", write_objects(tmp_path / "objects.json", objects)).stdout
    found = list(yaml.safe_load_all(printed))
    assert [each["metadata"].get("namespace") for each in found] == [None, "init"]
    assert [each["spec"]["images"] for each in found] == [[fast], [fast]]


def test_unreadable_images_are_named_and_the_rest_drafted(image, registry, tmp_path):
    good, absent = image(Cmd=["fast"]), f"{registry.host}/absent:1"
    item = pod("p", absent, "NOT VALID", "skipped.test/app:1", good)
    config = write_config(tmp_path / "config.yaml", registries=[registry.settings])
    flags = ("--no-cache", "--config", config, "-f", "-")
    result = nodefit("draft", *flags, stdin=json.dumps(item), expect=2)
    assert [each["spec"]["images"] for each in yaml.safe_load_all(result.stdout)] == [[good]]
    assert f"cannot read {absent} in namespace default: " in result.stderr
    assert 'cannot read "NOT VALID" in namespace default: ' in result.stderr
    assert "left out skipped.test/app:1 in namespace default" in result.stderr


def test_an_image_that_is_never_pulled_is_not_looked_up(image, registry, tmp_path):
    absent, fast = f"{registry.host}/absent:1", image(Cmd=["fast"])
    local = [running("p", absent, "local"), running("p", fast, "mixed", command=["slow"])]
    for each in local:
        each["spec"]["containers"][0]["imagePullPolicy"] = "Never"
    objects = [*local, running("q", fast, "mixed"), running("q", fast, "pulled")]
    result = draft("-f", write_objects(tmp_path / "objects.json", objects))
    assert f"left out {absent} in namespace local: its imagePullPolicy is Never" in result.stderr
    # A requirement in "mixed" would also apply to the Pod that runs another command.
    drafted = [each["metadata"]["namespace"] for each in yaml.safe_load_all(result.stdout)]
    assert drafted == ["pulled"]


def test_a_pod_cannot_send_draft_to_a_loopback_address_that_nobody_listed(image):
    item = json.dumps(pod("p", image(Cmd=["fast"])))
    error = nodefit("draft", "--no-cache", "-f", "-", stdin=item, expect=2).stderr
    assert "loopback or link-local address that `registries` does not list" in error


def test_a_damaged_program_is_a_note(image, base):
    found = findings(image({"app": base["/usr/bin/fast"][:100]}, Cmd=["/app"]))
    assert found["evidence"] == [] and found["notes"][1].startswith("not read: /app: ")


@pytest.mark.parametrize(
    "args, message",
    [
        ([], "give one of IMAGE, -f, -n and -A"),
        (["a.test/b", "-A"], "give one of IMAGE, -f, -n and -A"),
        (["-f", "/dev/null"], "/dev/null: the file is empty"),
        (["a.test/b", "--platform", "arm64"], '--platform: "arm64" is not OS'),
        (["-A", "--context", "other"], "found no kubeconfig for --context"),
    ],
)
def test_a_mistake_in_the_flags_is_named(args, message):
    assert message in draft(*args, expect=2).stderr


def test_only_the_tar_gzip_and_zstd_parts_of_libarchive_are_linked():
    loaded = run("ldd", NODEFIT)
    assert "libzstd" in loaded
    assert not re.search("libarchive|libxml2|libicu", loaded)
