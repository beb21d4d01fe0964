"""The seeds of layer_fuzz.cc: small layers whose entry point is /run, and shell scripts."""

from harness.command import ROOT
from harness.images import Files, Link, layer
from program_seeds import linked

SCRIPT = """#!/usr/bin/env -S A=b sh -e
D="${HOME:-/a}/$(dirname "$0")"; export PATH=$D:$PATH
f() { case $1 in (a|b) shift;; *) x=(1 `y`);; esac; }
cat <<-'END' 2>&1 | tee >(z)
END
for i in 1; do [[ -x $i ]] || exit 0; done
if [ "${1#-}" != "$1" ]; then set -- app "$@"; exec gosu u "$0" "$@"; fi
cd /bin && exec tini -- "$@"
"""


def layers() -> list[bytes]:
    flags = ("-shared", "-nostdlib", "-Wl,--no-as-needed,-rpath,$ORIGIN/../lib", "-lc")
    program = linked("int x;", *flags)
    tools: Files = {
        "bin/app": program,
        **{f"bin/{name}": Link("app") for name in ("sh", "tini", "gosu", "env")},
        "usr": Link("."),
    }
    trees: list[Files] = [
        {"run": SCRIPT, **tools},
        {"run": program, "etc/ld.so.conf": "include *.conf\n/opt", "opt/libc.so.6": Link("/run")},
        {"a/.wh..wh..opq": "", ".wh.b": "", "a/b": "#!/run", "run": Link("a/b", hard=True)},
    ]
    return [
        SCRIPT.encode(),
        (ROOT / "test/extender/images/analysis/cache-format-1.json").read_bytes(),
        *(layer(files, way) for files in trees for way in ("gzip", "zstd")),
        # Without the zeros at its end, an archive fits in the fuzzer's 4,096 bytes.
        *(layer(files, "")[:4096] for files in trees),
    ]
