"""Vector units that only emulators have here: LiteRT's bits, and random programs."""

from dataclasses import dataclass

import numpy as np
import pytest

import harness
from bench import firmware
from test_targets import SUPPORT
from test_vector_paths import RANDOM_GRAPHS, RUNNER

pytestmark = pytest.mark.slow


@dataclass(frozen=True)
class Unit:
    triple: str
    cpu: str
    cc: str
    link: str
    emulator: str

    @property
    def flags(self):
        return ["--target", self.triple, "--cpu", self.cpu, "--cc", self.cc]


def linux(arch, cpu, cc, qemu_cpu):
    triple = f"{arch}-linux-gnu"
    return Unit(triple, cpu, cc, f"{triple}-gcc -static", f"qemu-{arch} -cpu {qemu_cpu}")


def riscv(cpu, bits):
    return linux("riscv64", cpu, "clang-19", f"rv64,v=true,vext_spec=v1.0,vlen={bits}")


UNITS = {
    "rvv": riscv("rv64gcv", 128),
    "rvv-256": riscv("rv64gcv_zvl256b", 256),
    "rvv-on-512": riscv("rv64gcv", 512),
    "fp16": linux("aarch64", "fp16fml", "clang", "max"),
    "i8mm": linux("aarch64", "i8mm", "aarch64-linux-gnu-gcc", "max"),
    "wasm": Unit(
        "wasm32-wasi",
        "simd128",
        "clang",
        "clang --target=wasm32-wasi --sysroot=/usr",
        f"node {SUPPORT}/wasi.js",
    ),
}
each_unit = pytest.mark.parametrize("unit", UNITS.values(), ids=UNITS)


def run_exactly(unit, model, x, folder):
    """The status of a run, and its int8 output."""
    harness.ingot("compile", model, "-o", folder / "model", "--exact", *unit.flags)
    program, given, got = folder / "runner", folder / "in", folder / "out"
    harness.command(*unit.link.split(), "-I", folder, RUNNER, folder / "model.o", "-o", program)
    x.tofile(given)
    harness.command(*unit.emulator.split(), program, given, got)
    return np.fromfile(got, np.int32, 1)[0], np.fromfile(got, np.int8, offset=4)


@each_unit
def test_exact_bits(unit, keyword_model, tmp_path):
    x, expected = firmware.reference_run(keyword_model)
    status, got = run_exactly(unit, keyword_model, x, tmp_path)
    assert status == 0
    np.testing.assert_array_equal(got, expected)


@each_unit
@pytest.mark.parametrize(
    "kind", [["--count", 40], ["--count", 6, "--sizes"]], ids=["fixed", "sized"]
)
def test_random_programs(unit, kind):
    running = ["--link", unit.link, "--emulator", unit.emulator]
    harness.command(RANDOM_GRAPHS, *kind, *unit.flags, *running)


@pytest.mark.parametrize(
    "unit",
    [riscv("rv64gcv_zvl256b", 128), linux("aarch64", "fp16fml", "clang", "neoverse-n1")],
    ids=["rvv", "fp16"],
)
def test_a_lesser_cpu_is_told_so(unit, keyword_model, tmp_path):
    x, _ = firmware.reference_run(keyword_model)
    status, _ = run_exactly(unit, keyword_model, x, tmp_path)
    assert f"MODEL_ERROR_UNSUPPORTED_CPU {status}\n" in (tmp_path / "model.h").read_text()


def test_a_float16_model_is_multiplied_as_it_is(tmp_path, rng):
    import tensorflow as tf

    x, filter_, w = (
        rng.normal(0, 0.2, shape).astype(np.float16)
        for shape in [(1, 9, 9, 37), (1, 1, 37, 45), (45, 51)]
    )
    model, unit = tmp_path / "saved", UNITS["fp16"]
    harness.save_function(lambda x: tf.nn.relu(tf.nn.conv2d(x, filter_, 1, "SAME")) @ w, [x], model)
    harness.ingot("compile", model, "-o", tmp_path / "m", "--emit=c,object,test", *unit.flags)
    kernels = (tmp_path / "m.c").read_text().split("KERNEL void")[1:]
    assert sum("vf_dot_f16_pairs" in kernel for kernel in kernels) == 2
    harness.command(*unit.link.split(), "m.o", "m_test.c", "-o", "test", cwd=tmp_path)
    assert "PASSED" in harness.command(*unit.emulator.split(), tmp_path / "test").stdout


def test_an_old_compiler_is_named(keyword_model, tmp_path):
    flags = ["--target", "riscv64-linux-gnu", "--cpu", "rvv", "--cc", "riscv64-linux-gnu-gcc"]
    message = harness.refusal("compile", keyword_model, "-o", tmp_path / "model", *flags)
    assert "needs clang 18 or later" in message
