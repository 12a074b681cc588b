"""Objects for other machines: their format and symbols, and their tests under emulators."""

import os
import shutil
from fnmatch import fnmatch

import numpy as np
import pytest

import harness
from harness import MEMORY_FUNCTIONS

SUPPORT = harness.ROOT / "tests" / "targets"


@pytest.fixture(scope="module")
def float_model(tmp_path_factory):
    """Most kinds of kernel, with enough weights that the assembler includes them from a file."""
    import tensorflow as tf

    rng = np.random.default_rng(0)
    shapes = [(3, 3, 3, 18), (3, 3, 18, 1), (3, 3, 18, 24), (384, 37)]
    w = [rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]

    def network(x):
        x = tf.nn.swish(tf.nn.conv2d(x, w[0], 1, "SAME"))
        x = tf.nn.relu6(tf.nn.depthwise_conv2d(x, w[1], [1, 2, 2, 1], "SAME"))
        x = tf.nn.max_pool2d(tf.nn.gelu(tf.nn.conv2d(x, w[2], 1, "SAME")), 2, 2, "VALID")
        x = tf.tanh(tf.reshape(x, [1, -1]) @ w[3])
        x *= tf.math.rsqrt(tf.reduce_mean(x * x) + 1e-3)
        return tf.nn.softmax(x), tf.sin(x) + tf.math.log1p(tf.abs(x)), tf.argmax(x, 1)

    folder = tmp_path_factory.mktemp("float")
    harness.save_function(network, [np.zeros((1, 15, 15, 3), np.float32)], folder)
    return folder


@pytest.fixture(params=["float_model", pytest.param("keyword_model", marks=pytest.mark.slow)])
def model(request):
    return request.getfixturevalue(request.param)


def compile_for(model, folder, triple, *flags):
    """Returns the object and the source of its test."""
    prefix = folder / "model"
    harness.ingot(
        "compile", model, "-o", prefix, "--target", triple, "--emit=c,object,test", *flags
    )
    return folder / "model.o", folder / "model_test.c"


def symbols(object_file, *flags):
    return set(harness.command("llvm-nm", "--just-symbol-name", *flags, object_file).stdout.split())


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("triple", "emulator", "flags"),
    [
        ("aarch64-linux-gnu", "aarch64 -cpu cortex-a53", ""),
        ("aarch64-linux-gnu", "aarch64 -cpu max", "--cpu neon,dotprod --cc aarch64-linux-gnu-gcc"),
        slow("aarch64-linux-gnu", "aarch64 -cpu cortex-a53", "--cpu neon,dotprod"),
        slow("arm-linux-gnueabihf", "arm -cpu cortex-a9", ""),
        slow("arm-linux-gnueabihf", "arm -cpu cortex-a15", "--cpu neon"),
        slow("arm-linux-gnueabihf", "arm", "--cc arm-linux-gnueabihf-gcc"),
        slow("powerpc64le-linux-gnu", "ppc64le -cpu power8", ""),
        slow("powerpc64le-linux-gnu", "ppc64le", "--cc powerpc64le-linux-gnu-gcc"),
        slow("riscv64-linux-gnu", "riscv64", ""),
        slow("riscv64-linux-gnu", "riscv64", "--cc riscv64-linux-gnu-gcc"),
        slow("i686-linux-gnu", "i386", ""),
        slow("i686-linux-gnu", "i386", "--cc i686-linux-gnu-gcc"),
        slow("x86_64-linux-gnu", "x86_64 -cpu core2duo", "--cpu x86-64,x86-64-v3,x86-64-v4"),
    ],
)
def test_linux_under_qemu(model, tmp_path, triple, emulator, flags):
    files = compile_for(model, tmp_path, triple, *flags.split())
    program = tmp_path / "test"
    harness.command(f"{triple}-gcc", *harness.STRICT_FLAGS, "-static", *files, "-o", program)
    assert "PASSED" in harness.command(*f"qemu-{emulator}".split(), program).stdout


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["simd128", "mvp"])
def test_webassembly_under_node(model, tmp_path, cpu):
    files = compile_for(model, tmp_path, "wasm32-wasi", "--cpu", cpu)
    assert symbols(files[0], "--undefined-only") <= MEMORY_FUNCTIONS | {"__stack_pointer"}
    program = tmp_path / "test.wasm"
    harness.command("clang", "--target=wasm32-wasi", "--sysroot=/usr", *files, "-o", program)
    assert "PASSED" in harness.command("node", SUPPORT / "wasi.js", program).stdout


def test_xtensa_computes_int8_without_floats(keyword_model, tmp_path):
    target = ["--target", "xtensa-esp32-elf", "--emit", "c,ir,test"]
    harness.ingot("compile", keyword_model, "-o", tmp_path / "model", *target)
    assert "float" not in (tmp_path / "model.ir").read_text()
    harness.command("tcc", "model.c", "model_test.c", "-o", "test", cwd=tmp_path)
    assert "PASSED" in harness.command(tmp_path / "test").stdout


def test_portable_c_with_tcc(model, tmp_path):
    """No compiler is on the path while the C is written."""
    words = ["compile", model, "-o", tmp_path / "model", "--cpu=portable", "--emit=c,test"]
    harness.ingot(*words, env={**os.environ, "PATH": ""})
    source, program = tmp_path / "model.c", tmp_path / "test"
    assert "incbin" not in source.read_text()
    harness.command("gcc", "-std=c99", "-pedantic-errors", "-fsyntax-only", source)
    harness.command("tcc", "-Wall", "-Werror", source, tmp_path / "model_test.c", "-o", program)
    assert "PASSED" in harness.command(program).stdout


def run_on_cortex_m(model, folder, triple, cpu, board):
    """Links with no library at all, so the object can need only the memory functions."""
    files = compile_for(model, folder, triple, "--cpu", cpu)
    assert symbols(files[0], "--undefined-only") <= MEMORY_FUNCTIONS
    program = folder / "test.elf"
    flags = [f"--target={triple}", f"-mcpu={cpu}", "-meabi", "gnu", "-ffreestanding", "-O1"]
    linking = ["-nostdlib", "-fuse-ld=lld", "-T", SUPPORT / "cortex_m.ld", SUPPORT / "cortex_m.c"]
    harness.command("clang", *flags, *linking, *files, "-o", program)
    machine = ["-machine", board, "-nographic", "-nic", "none", "-semihosting", "-kernel", program]
    harness.command("qemu-system-arm", *machine, input="", timeout=120)
    return harness.command("llvm-objdump", "--disassemble", files[0]).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("triple", "cpu", "board"),
    [
        ("thumbv7em-none-eabi", "cortex-m4", "mps2-an386"),
        ("thumbv7em-none-eabihf", "cortex-m4", "mps2-an386"),
        ("thumbv7m-none-eabi", "cortex-m3", "mps2-an385"),
    ],
)
def test_int8_on_cortex_m(keyword_model, tmp_path, triple, cpu, board):
    code = run_on_cortex_m(keyword_model, tmp_path, triple, cpu, board)
    assert ("smlad" in code) == (cpu == "cortex-m4")
    assert ".f32" not in code


@pytest.mark.slow
def test_floats_on_cortex_m4(float_model, tmp_path):
    code = run_on_cortex_m(
        float_model, tmp_path, "thumbv7em-none-eabihf", "cortex-m4", "mps2-an386"
    )
    assert "vmul.f32" in code


@pytest.mark.parametrize(
    ("triple", "description", "helpers"),
    [
        ("x86_64-none-darwin", "Mach-O 64-bit x86-64", ""),
        ("arm64-apple-macos", "Mach-O arm64", ""),
        ("x86_64-pc-windows-msvc", "COFF-x86-64", "_fltused __chkstk"),
        slow("x86_64-w64-mingw32", "COFF-x86-64", "___chkstk_ms"),
        slow("aarch64-pc-windows-msvc", "COFF-ARM64", "__chkstk"),
        slow("i686-pc-windows-msvc", "COFF-i386", "_fltused _chkstk"),
        slow("aarch64-none-android", "elf64-littleaarch64", ""),
        slow("armv7-none-android", "elf32-littlearm", "__aeabi_*"),
        slow("armv5-none-android", "elf32-littlearm", "__aeabi_*"),
        slow("ppc64le-ibm-linux-gnu", "elf64-powerpcle", ".TOC."),
        slow("riscv32-unknown-elf", "elf32-littleriscv", "__*sf*"),
    ],
)
def test_object_format_and_symbols(float_model, tmp_path, triple, description, helpers):
    object_file, _ = compile_for(float_model, tmp_path, triple)
    assert f"Format: {description}\n" in harness.command("llvm-readobj", object_file).stdout
    prefix = "_" if "Mach-O" in description or description == "COFF-i386" else ""
    assert prefix + "model_run" in symbols(object_file, "--defined-only", "--extern-only")
    allowed = [prefix + name for name in [*MEMORY_FUNCTIONS, *helpers.split()]]
    needed = symbols(object_file, "--undefined-only")
    assert {name for name in needed if not any(fnmatch(name, one) for one in allowed)} == set()


@pytest.mark.parametrize(("abi", "uses_registers"), [("gnueabi", False), ("gnueabihf", True)])
def test_arm_float_abi(tmp_path, abi, uses_registers):
    model = harness.ROOT / "examples" / "digits" / "model"
    object_file, _ = compile_for(model, tmp_path, f"armv7-linux-{abi}")
    attributes = harness.command("llvm-readobj", "--arch-specific", object_file).stdout
    assert ("AAPCS VFP" in attributes) == uses_registers


def test_cross_gcc_is_found_without_clang(float_model, tmp_path):
    gcc = "aarch64-linux-gnu-gcc"
    (tmp_path / gcc).symlink_to(shutil.which(gcc, path=os.defpath))
    words = ["compile", float_model, "-o", tmp_path / "model", "--target"]
    environment = {**os.environ, "PATH": str(tmp_path)}
    harness.ingot(*words, "aarch64-linux-gnu", env=environment)
    assert "aarch64" in harness.command("llvm-readobj", tmp_path / "model.o").stdout
    message = harness.refusal(*words, "riscv64-linux-gnu", env=environment)
    assert "looked for clang and riscv64-linux-gnu-gcc" in message


def test_compiler_for_another_machine_is_refused(float_model, tmp_path):
    flags = ["--target", "riscv64-linux-gnu", "--cc", "gcc"]
    message = harness.refusal("compile", float_model, "-o", tmp_path / "model", *flags, status=2)
    assert "not for riscv64-unknown-linux-gnu" in message
    assert not list(tmp_path.iterdir())
