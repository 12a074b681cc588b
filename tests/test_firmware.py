"""Cortex-M: random programs on its kernels, the example's firmware, and the benchmark's."""

import numpy as np
import pytest

import harness
from bench import firmware
from test_targets import SUPPORT
from test_vector_paths import RANDOM_GRAPHS

GCC = "arm-none-eabi-gcc"
NEWLIB = f"@{SUPPORT}/newlib.flags {SUPPORT}/newlib_reset.c"


@pytest.mark.parametrize("cc", [GCC, "clang", pytest.param(f"{GCC} -O0", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("cpu", "most"), [("cortex-m4", 6e6), ("cortex-m55", 1.7e6)])
def test_exact_bits_in_few_instructions(keyword_model, tmp_path, cpu, most, cc):
    got = firmware.measure(harness.INGOT, keyword_model, cpu, ["--exact", "--cc", cc], tmp_path)
    assert got.steps == 0
    assert "-O0" in cc or (most / 2 < got.instructions < most and 0 < got.stack < 1024)


def test_optimising_for_size_keeps_the_speed(keyword_model, tmp_path):
    usual, small = (
        firmware.measure(harness.INGOT, keyword_model, "cortex-m4", ["--cc", cc], tmp_path)
        for cc in (GCC, f"{GCC} -Os")
    )
    assert small.steps == 0
    assert small.instructions < 1.05 * usual.instructions


def test_where_unaligned_access_traps(keyword_model, tmp_path):
    flags = ["--cc", f"{GCC} {firmware.ALIGNED}"]
    got = firmware.measure(harness.INGOT, keyword_model, "cortex-m4", flags, tmp_path)
    assert got.steps == 0
    assert got.instructions < 6.5e6


@pytest.mark.parametrize("cpu", firmware.MACHINES)
def test_example(keyword_model, tmp_path, cpu):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    lite = Interpreter(str(keyword_model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    lite.allocate_tensors()
    (x,), (y,) = lite.get_input_details(), lite.get_output_details()
    lite.set_tensor(x["index"], np.full(x["shape"], x["quantization"][1], np.int8))
    lite.invoke()
    scores = lite.get_tensor(y["index"]).ravel()
    script = ["env", f"INGOT={harness.INGOT}", firmware.BOARD / "run"]
    printed = harness.command(*script, keyword_model, cpu, cwd=tmp_path).stdout
    assert f"class {scores.argmax()}, score {scores.max()}\n" in printed


@pytest.mark.slow
@pytest.mark.parametrize("kind", [[], ["--sizes"]], ids=["fixed", "sized"])
@pytest.mark.parametrize("cc", [GCC, "clang"])
@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55"])
def test_random_programs(cpu, cc, kind):
    target = ["--target", "arm-none-eabihf", "--cpu", cpu, "--cc", cc]
    link = f"{GCC} -mcpu={cpu} -mfloat-abi=hard {NEWLIB}"
    running = ["--link", link, "--emulator", SUPPORT / "cortex_m55.sh"]
    harness.command(RANDOM_GRAPHS, "--count", 30, *kind, *target, *running)


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55"])
def test_least_memory(keyword_model, tmp_path, cpu):
    flags = ["--cc", GCC, "--io-in-arena", "--arena-limit", "least"]
    got = firmware.measure(harness.INGOT, keyword_model, cpu, flags, tmp_path)
    assert got.steps == 0
    assert got.ram <= 16000


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55"])
def test_tiny_networks_fit_40_kb_unasked(tmp_path, cpu):
    for model in firmware.tiny_models():
        usual, roomy = (
            firmware.measure(harness.INGOT, model, cpu, ["--cc", GCC, *flags], tmp_path)
            for flags in ([], ["--arena-limit", "1000000"])
        )
        assert usual.steps == 0
        assert usual.ram <= 40000
        assert usual.instructions < 1.1 * roomy.instructions
