"""Ingot and its code on Windows, through MinGW and Wine, in folders with spaces and accents."""

import os
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import STRICT_FLAGS, command
from systems import builds
from systems.builds import CACHE, DIGITS, MINGW

slow = pytest.mark.slow
AWKWARD = "déjà vu 模型"
CLANG_CL = ["clang", "--driver-mode=cl", "--target=x86_64-pc-windows-msvc", "/W4", "/WX"]


ISO_C = """assert ctype errno float inttypes limits math setjmp stdalign stdarg stdbool stddef
stdint stdio stdlib string time"""


def test_the_sources_include_nothing_that_windows_lacks(tmp_path):
    """A quick stand-in for the whole build, on the files that include more than ISO C has."""
    for header in "protobuf-c", "isa-l", "snappy-c.h", "sha2.h", "zip.h", "zipconf.h":
        (tmp_path / header).symlink_to(Path("/usr/include", header))
    source, known = harness.ROOT / "src", {*ISO_C.split(), "regex"}  # which TRE supplies
    files = [
        path
        for path in source.rglob("*.c")
        if set(re.findall(r"^#include <(.+)\.h>", path.read_text(), re.MULTILINE)) - known
    ]
    assert source / "base/system_windows.c" in files
    folders = [harness.ROOT / "include", source, *filter(Path.is_dir, source.iterdir())]
    flags = [*STRICT_FLAGS, "-D_XOPEN_SOURCE=700", '-DINGOT_VERSION=""', "-fsyntax-only"]
    flags += [f"-I{folder}" for folder in folders]
    flags += [f"-isystem{folder}" for folder in (tmp_path, harness.BUILD / "schema")]
    command("clang", f"--target={MINGW}", f"--sysroot=/usr/{MINGW}", *flags, *files)


def digits_with_threads(folder, triple, cpu):
    flags = ["--target", triple, "--cpu", cpu, "--threads", "3", "--emit", "c,test"]
    harness.ingot("compile", DIGITS / "model", "-o", folder / "digits", *flags)


def test_clang_cl_builds_threads_and_sets_the_float_mode(tmp_path):
    digits_with_threads(tmp_path, "x86_64-pc-windows-msvc", "x86-64-v3:task=20")
    command(*CLANG_CL, "/O2", "/c", "digits.c", cwd=tmp_path)
    code = command("llvm-objdump", "--disassemble", "--reloc", tmp_path / "digits.obj").stdout
    assert "ldmxcsr" in code
    assert "CreateThread" in code


@slow
def test_gcc_makes_no_aligned_moves(tmp_path):
    """Debian's is patched not to, so an aligned move is written out here."""
    digits_with_threads(tmp_path, MINGW, "x86-64-v4")
    move = 'void move(void) { __asm__("vmovaps %zmm0, (%rsp){%k1}; vmovdqa (%rsp), %ymm1"); }'
    (tmp_path / "both.c").write_text(f'#include "digits.c"\n{move}\n')
    command(f"{MINGW}-gcc", "-O2", "-c", "both.c", cwd=tmp_path)
    code = command("llvm-objdump", "--disassemble", tmp_path / "both.o").stdout
    assert "vmovups\t%zmm0, (%rsp) {%k1}" in code
    assert not re.search("vmov(aps|dqa)", code)


# Under Wine


class Wine:
    """A Windows whose PATH has an old GCC, and whose `compiler` is zig's clang with that linker.

    `zig cc` itself takes locks that Wine 8 lacks.
    """

    def __init__(self, root):
        self.temporary = root / "tëmp files"
        self.temporary.mkdir()
        zig = CACHE / "zig-windows/ziglang"
        (root / "llvm.exe").symlink_to(zig / "zig.exe")
        self.compiler = f"{root}/llvm clang --target={MINGW} -isystem {zig}/lib/include"
        self.env = {"WINEPREFIX": str(root / "prefix"), **os.environ} | {
            "LC_ALL": "C.UTF-8",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "WINEPATH": f"Z:{CACHE}/mingw/Library/mingw-w64/bin",
        }
        Path(self.env["WINEPREFIX"]).mkdir(exist_ok=True)
        # What Wine starts for itself would otherwise hold the first command's pipes open.
        quiet = {"env": self.env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["wineserver", "--persistent"], check=False, **quiet)
        subprocess.run(["wineboot"], check=True, **quiet)
        for name in "TMP", "TEMP":
            self.run(
                "reg", "add", r"HKCU\Environment", "/f", "/v", name, "/d", f"Z:{self.temporary}"
            )

    def run(self, *words, **options):
        return command("wine", *words, env=self.env, **options).stdout


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    wine = Wine(tmp_path_factory.mktemp("wine"))
    yield wine
    command("wineserver", "--kill", env=wine.env)


@pytest.fixture(scope="module")
def build():
    if not (CACHE / "mingw").exists():
        pytest.skip("the set-up found no micromamba, mamba or conda to install a Windows GCC with")
    return builds.build(
        "windows", f"-DCMAKE_TOOLCHAIN_FILE={harness.ROOT}/cmake/toolchains/mingw.cmake"
    )


@pytest.fixture
def work(tmp_path):
    shutil.copytree(DIGITS, tmp_path / AWKWARD)
    return tmp_path / AWKWARD


POOL = r"""
#include <stdio.h>
#include <string.h>
#include <windows.h>
#include "digits.h"

int _fltused; /* as in Microsoft's C library */

int main(void) {
  static _Alignas(64) char arena[DIGITS_ARENA_BYTES];
  static digits_pool pool;
  float scan[64] = {1, 2, 3}, alone[10], shared[10];
  ingot_parallel_for *parallel = digits_pool_start(&pool, 3);
  int wrong = !parallel || digits_run(arena, scan, alone);
  for (int i = 0; i < 60; i++) {
    Sleep(i % 20 ? 0 : 50); /* so that the workers sleep, too */
    wrong |= digits_run_parallel(parallel, arena, scan, shared) || memcmp(alone, shared, 40);
  }
  digits_pool_stop(&pool);
  puts(wrong ? "FAILED" : "PASSED");
}
"""


@slow
@pytest.mark.parametrize("cpu", ["portable:task=20", "x86-64-v3:task=20", "auto"])
@pytest.mark.parametrize("compiler", ["clang-cl", "gcc"])
def test_generated_code(wine, tmp_path, compiler, cpu):
    """There is no Microsoft C library here, so MinGW's stands in for it."""
    if compiler == "clang-cl":
        digits_with_threads(tmp_path, "x86_64-pc-windows-msvc", cpu)
        command(*CLANG_CL, "/O2", "/GS-", "/Zl", "/c", "digits.c", cwd=tmp_path)
    else:
        digits_with_threads(tmp_path, MINGW, cpu)
        command(
            f"{MINGW}-gcc", *STRICT_FLAGS, "-O2", "-c", "digits.c", "-odigits.obj", cwd=tmp_path
        )
    (tmp_path / "pool.c").write_text(POOL)
    for program in "pool.c", "digits_test.c":
        probe = "-Wl,--defsym=__chkstk=___chkstk_ms"
        command(f"{MINGW}-gcc", program, "digits.obj", probe, cwd=tmp_path)
        assert "PASSED" in wine.run(tmp_path / "a.exe")


@slow
@pytest.mark.parametrize("vectors", [False, True])
def test_demo(build, wine, work, vectors):
    flags = ["--cc", wine.compiler] if vectors else ["--cpu", "portable"]
    model, out = f"Z:{work}/model".replace("/", "\\"), rf"{AWKWARD}\new\à b\digits"
    printed = wine.run(build / "ingot.exe", "compile", model, "-o", out, *flags, cwd=work.parent)
    assert "à b" in printed
    command(f"{MINGW}-gcc", "-Inew/à b", "main.c", "new/à b/digits.o", cwd=work)
    assert "286 of 297 scans read right" in wine.run("a.exe", "scans.txt", cwd=work)
    assert not os.listdir(wine.temporary)


@slow
def test_run_with_threads_and_the_cache(build, wine, work, rng):
    inputs = {"scan": rng.random((3, 8, 8, 1), np.float32)}
    np.savez(work / "entrée.npz", **inputs)
    deep = "/".join(["long é" * 10] * 5)  # past the 260 characters of a plain path
    (work / deep).mkdir(parents=True)
    words = ["run", "model", "-i", "entrée.npz", "-o", f"{deep}/out.npz", "--threads", "2"]
    env = wine.env | {"XDG_CACHE_HOME": str(work)}
    for _ in range(2):
        command(
            "wine", build / "ingot.exe", *words, "--cache", "--cc", wine.compiler, cwd=work, env=env
        )
        harness.assert_all_close(
            np.load(work / deep / "out.npz"), harness.run(work / "model", inputs)
        )
        (work / deep / "out.npz").write_text("to be replaced")
    assert len(os.listdir(work / "ingot")) == 1
    assert not os.listdir(wine.temporary)


@slow
@pytest.mark.parametrize("library", ["libingot.dll.a", "libingot.a"])
def test_library(build, wine, work, library):
    shutil.copy(build / "libingot.dll", work)
    flags = [f"-I{harness.ROOT}/include", build / library, "-static", "-lstdc++"]
    command(f"{MINGW}-gcc", harness.ROOT / "examples/trace.c", *flags, cwd=work)
    command("wine", "a.exe", cwd=work, env=wine.env | {"CC": wine.compiler})
    assert not os.listdir(wine.temporary)


@slow
def test_a_model_cannot_leave_its_folder(build, wine, tmp_path):
    from onnx import TensorProto, helper

    (tmp_path / "inner").mkdir()
    (tmp_path / "secret").write_bytes(b"1234")
    for location in r"..\secret", f"Z:{tmp_path}/secret", f"{tmp_path}/secret".replace("/", "\\"):
        weights = TensorProto(name="w", data_type=1, dims=[1], data_location=TensorProto.EXTERNAL)
        weights.external_data.add(key="location", value=location)
        node, output = (
            helper.make_node("Neg", ["w"], ["y"]),
            helper.make_tensor_value_info("y", 1, [1]),
        )
        model = helper.make_model(helper.make_graph([node], "g", [], [output], [weights]))
        (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
        words = [build / "ingot.exe", "run", tmp_path / "inner/m.onnx", "--reference"]
        assert (
            "outside the model's folder" in command("wine", *words, env=wine.env, status=1).stderr
        )


@slow
def test_the_compiler_ends_with_ingot(build, wine, work):
    os.mkfifo(work / "started")
    (work / "cc.c").write_text(
        "#include <stdio.h>\n#include <windows.h>\n"
        'int main(void) { fopen("started", "w"); Sleep(99000); }'
    )
    command(f"{MINGW}-gcc", "cc.c", cwd=work)
    words = ["wine", build / "ingot.exe", "compile", "model", "-o", "m", "--cc", r".\a"]
    process = subprocess.Popen(words, cwd=work, env=wine.env)
    with open(work / "started") as held_by_compiler:
        process.kill()
        process.wait()
        assert select.select([held_by_compiler], [], [], 60)[0]
    for folder in wine.temporary.iterdir():  # Windows leaves these
        shutil.rmtree(folder)


@slow
def test_a_share_of_the_other_tests(build, wine, tmp_path):
    script = tmp_path / "ingot"
    script.write_text(f'#!/bin/sh\nexec wine {shlex.quote(str(build / "ingot.exe"))} "$@"\n')
    script.chmod(0o755)
    files = ["formats", "checkpoints", "inspect", "place"]
    selection = [*(f"tests/test_{name}.py" for name in files), "tests/onnx_files/test_files.py"]
    builds.pass_tests(script, tmp_path / AWKWARD, *selection, env=wine.env | {"CC": wine.compiler})
