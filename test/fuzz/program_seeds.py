"""The seeds of program_fuzz.cc: sections that it parses, and tiny files that the compiler links."""

import platform
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

SOURCE = """
void exit(int);
float scale;
__attribute__((noinline)) float scaled(int n) { return scale * (1 << n); }
__attribute__((constructor)) static void prepare(void) { scale = scaled(scale); }
int main(int count) { if (count > 1) exit(1); return scaled(count); }
"""

# Without padding between segments, a file fits in the fuzzer's 4,096 bytes.
SMALL = ["-Os", "-s", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id=none"]


def sections() -> list[tuple[str, bytes]]:
    settings = b"build\tGOAMD64=v3\nbuild\tGOARM64=v8.1\n"
    go = b"\xff Go buildinf:\x08\x02" + bytes(16) + b"\x06go1.25%c%s" % (len(settings), settings)
    entry = struct.pack("<HHIQ12xI8xQ", 2, 0, 48, 0, 90, 0x100000)
    target = b"hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"
    bundle = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<4Q", 1, 0, 0, len(target)) + target
    # A zstd frame of one block, which is stored as it is.
    zstd = b"\x28\xb5\x2f\xfd\x00\x00" + (len(bundle) << 3 | 1).to_bytes(3, "little") + bundle
    return [
        (".go.buildinfo", go),
        (".nv_fatbin", struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry),
        (".hip_fatbin", bundle),
        (".hip_fatbin", b"CCOB" + struct.pack("<HHIQ", 1, 0, 0, 0) + zlib.compress(bundle)),
        (".hip_fatbin", b"CCOB" + struct.pack("<HHQQQ", 3, 1, 32 + len(zstd), 0, 0) + zstd),
    ]


def linked(source: str, *flags: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "seed")
        command = ["gcc", "-xc", "-", "-o", str(output), *SMALL, *flags]
        subprocess.run(command, input=source, text=True, check=True, cwd=folder)
        return output.read_bytes()


def programs() -> list[bytes]:
    needs = ["-march=x86-64-v3", "-Wl,-z,x86-64-v3"] if platform.machine() == "x86_64" else []
    library = ["-shared", "-fPIC", "-nostdlib"]
    embedded = [
        f'__attribute__((section("{name}"))) char data[] = {{{",".join(map(str, content))}}};'
        for name, content in sections()
    ]
    return [
        *(content for _, content in sections()),
        *(linked(source, *library) for source in embedded),
        linked(SOURCE, *needs, *library, "-Wl,-soname,libc.so.6,--default-symver,-rpath,/a:/b"),
        linked(SOURCE, *needs, "-nostartfiles", "-Wl,-e,main"),
        linked(SOURCE, *needs, "-no-pie", "-Wl,--no-eh-frame-hdr"),
    ]
