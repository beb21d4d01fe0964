"""Needs that show in how a program was built. `make bench-programs` has real builds of each kind.

Here GraalVM's and NumPy's files are stand-ins, with the messages that real ones hold.
"""

import pytest

from harness.drafts import IS_X86_64, draft, findings
from harness.examiner import VECTOR_SOURCE
from harness.images import Compiler, Image, push
from harness.serve import write_config

pytestmark = pytest.mark.skipif(not IS_X86_64, reason="it compiles x86-64 programs")
V3 = ("-O3", "-march=x86-64-v3")
KERNEL = "void scale(int* all, int by) { for (int i = 0; i < 4096; ++i) all[i] *= by; }"
CALLER = "void scale(int*, int); int all[4096]; int main(int n) { if (n > 1) scale(all, n); }"
OPENER = 'void* dlopen(const char*, int); int main() { return !dlopen("%s", 2); }'
GRAALVM = """
__attribute__((section(".svm_heap"))) char heap[64] = "x";
char message[] = "The current machine does not support all of the following CPU features that are "
                 "required by the image: [CX8, CMOV, FXSR, MMX, SSE, SSE2%s].";
int main() { return heap[0] + message[0]; }
"""
NUMPY = r"""const char* PyInit__multiarray_umath(void) {
  return "NumPy was built with baseline optimizations: \n(%s) but your machine doesn't support:";
}"""
MODULE = "/usr/lib/python3.11/site-packages/numpy/_multiarray_umath.cpython-311-x86_64-linux-gnu.so"
# What rustc makes of a program: a C main that hands the real one to the runtime.
RUST = """
const char* panic_at = "/rustc/59807616/library/core/src/lib.rs";
int numbers[4096]; volatile int count;
__attribute__((noinline)) int start(void (*run)(void)) { volatile double x = count; x *= x; run(); }
__attribute__((target("%s"))) static void own(void) {
  if (count) for (int i = 0; i < 4096; ++i) numbers[i] *= count + i;
  if (count > 1) count = __builtin_popcount(count) << numbers[0];
}
int main() { return start(own) + 1; }
"""


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return Compiler(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def levels(registry, compiler, request):
    """The levels that are required and presumed of an image that runs `program` under that name."""

    def of(program, more=None, name="/app"):
        files = {**compiler.small_glibc(), name: program, **(more or {})}
        found = findings(push(registry, "built:1", Image([files], {"Entrypoint": [name]})))
        return found["required"].get("level"), found["presumed"].get("level")

    return of


def test_a_program_of_another_architecture_rules_its_platform_out(registry, compiler, tmp_path):
    static = compiler.build("static", "void _start(void) {}", "-static", "-nostdlib")
    image = push(registry, "misbuilt:1", Image([{"/app": static}], {"Cmd": ["/app"]}, "arm64"))
    assert findings(image)["required"] == {"architecture": "amd64"}
    assert "kubernetes.io/arch" in draft(image).stdout
    config = write_config(
        tmp_path / "config.yaml", checkPlatform=False, registries=[registry.settings]
    )
    assert findings(image, "--config", config)["required"] == {}

    narrow = compiler.build("narrow", "void _start(void) {}", "-m32", "-static", "-nostdlib")
    assert (
        findings(push(registry, "narrow:1", Image([{"/app": narrow}], {"Cmd": ["/app"]})))[
            "required"
        ]
        == {}
    )


def test_a_small_program_with_only_newer_vector_code_is_presumed(levels, compiler):
    assert levels(compiler.build("a", VECTOR_SOURCE, *V3)) == (None, "x86-64-v3")
    assert levels(compiler.build("a", VECTOR_SOURCE, "-O3")) == (None, None)
    chooser = f"""__attribute__((target("avx2"))) {KERNEL} int all[4096];
        int main(int n) {{ if (__builtin_cpu_supports("avx2")) scale(all, n); }}"""
    assert levels(compiler.build("a", chooser, "-O3")) == (None, None)


@pytest.mark.parametrize(("name", "level"), [("libk.so", "x86-64-v3"), ("libk_avx2.so", None)])
def test_a_library_for_a_higher_level_is_presumed_if_it_is_the_only_build(
    levels, compiler, name, level
):
    library = {
        f"/usr/lib64/{name}": compiler.build(name, KERNEL, *V3, "-shared", f"-Wl,-soname,{name}")
    }
    assert levels(compiler.build("a", CALLER, name), library) == (None, level)
    assert levels(compiler.build("a", OPENER % name), library) == (None, level)
    assert levels(compiler.program(), library) == (None, None)


def test_graalvm_says_what_it_tests_for(levels, compiler):
    usual = ", SSE3, SSSE3, SSE4_1, SSE4_2, POPCNT, LZCNT, AVX, AVX2, BMI1, BMI2, FMA"
    assert levels(compiler.build("a", GRAALVM % usual)) == ("x86-64-v3", "x86-64-v3")
    assert levels(compiler.build("a", GRAALVM % "")) == (None, None)


def test_a_python_module_is_presumed_only_under_python(levels, compiler):
    def module(baseline, *flags):
        return {MODULE: compiler.build("module.so", NUMPY % baseline, "-shared", *flags)}

    python = {"name": "/usr/bin/python3.11"}
    assert levels(compiler.program(), module("X86_V2"), **python) == (None, "x86-64-v2")
    assert levels(compiler.program(), module("SSE SSE2 SSE3"), **python) == (None, None)
    assert levels(compiler.program(), module("", "-Wl,-z,x86-64-v3"), **python) == (
        None,
        "x86-64-v3",
    )
    assert levels(compiler.program(), module("X86_V2")) == (None, None)


@pytest.mark.parametrize("level", ["x86-64-v2", "x86-64-v3", "x86-64"])
def test_rusts_own_main_shows_its_target(levels, compiler, level):
    program = compiler.build("a", RUST % f"arch={level}", "-O3", "-fno-ipa-cp")
    assert levels(program) == (None, None if level == "x86-64" else level)
