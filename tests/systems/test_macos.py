"""The sources build for macOS, with zig's copy of its headers. Nothing here can run the result."""

import os
import shutil

import pytest

import harness
from systems import builds

pytestmark = pytest.mark.slow

# zig has only libSystem to link against.
ICONV = """--- !tapi-tbd
tbd-version: 4
targets: [arm64-macos]
install-name: /usr/lib/libiconv.2.dylib
exports:
  - targets: [arm64-macos]
    symbols: [_iconv, _iconv_close, _iconv_open]
...
"""


def test_cross_build():
    zig, stubs = builds.CACHE / "zig-linux/ziglang/zig", harness.BUILD / "macos/stubs"
    stubs.mkdir(parents=True, exist_ok=True)
    (stubs / "libiconv.tbd").write_text(ICONV)
    caches = {f"ZIG_{kind}_CACHE_DIR": str(stubs.parent / "zig") for kind in ("GLOBAL", "LOCAL")}
    environment = {**os.environ, **caches, "LDFLAGS": f"-L{stubs}"}
    for variable, driver in ("CC", "cc"), ("CXX", "c++"):
        environment[variable] = f"{zig} {driver} -target aarch64-macos -g0 -fno-sanitize=all"
    tools = [f"-DCMAKE_{name.upper()}={shutil.which('llvm-' + name)}" for name in ("ar", "ranlib")]
    tools.append(f"-DCMAKE_INSTALL_NAME_TOOL={shutil.which('true')}")
    build = builds.build("macos", "-DCMAKE_SYSTEM_NAME=Darwin", *tools, env=environment)

    for file in "ingot", "libingot.dylib":
        assert "Format: Mach-O arm64" in harness.command("llvm-readobj", build / file).stdout
    shown = harness.command("llvm-nm", "-gj", "--defined-only", build / "libingot.dylib").stdout
    assert "_ingot_job_new" in shown.split()
    assert "_fail" not in shown.split()

    # What differs on Intel's Macs.
    intel = [zig, "cc", "-target", "x86_64-macos", "-D_XOPEN_SOURCE=700", *harness.STRICT_FLAGS]
    for source in "base/system_posix.c", "target/cpus.c":
        words = ["-Isrc", "-c", f"src/{source}", "-o", stubs / "intel.o"]
        harness.command(*intel, *words, cwd=harness.ROOT, env=environment)
