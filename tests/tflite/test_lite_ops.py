"""Every builtin against LiteRT, through generated code."""

import pytest

import harness
from tflite import lite
from tflite import stateful_cases as stateful
from tflite.suites import HYBRID, ORDINARY, PLAIN, QUANTIZED, RECURRENT, all_models

DTYPES = ["int8", "uint8", "int16"]
MODES = pytest.mark.parametrize("flags", [[], ["--exact"]], ids=["default", "exact"])


@pytest.mark.parametrize("cases", PLAIN)
def test_plain(cases):
    lite.check(lite.build(cases))


@pytest.mark.parametrize("cases", ORDINARY)
def test_without_reference_kernels(cases):
    lite.check(lite.build(cases), steps=2, reference=False)


@pytest.mark.parametrize("cases", RECURRENT)
def test_recurrent(cases):
    lite.check(lite.build(cases), steps=3)


@pytest.mark.slow
@pytest.mark.parametrize("cases", RECURRENT)
def test_recurrent_with_int8_weights(cases):
    """LiteRT's hybrid bidirectional RNN does not start from zeros, which a few steps forget."""
    lite.check(lite.build(cases, kind="int8"), "--exact", steps=4)


@pytest.mark.parametrize("cases", HYBRID)
def test_hybrid(cases):
    """By default a depthwise convolution does not round its input, and ties go either way."""
    lite.check(lite.build(cases), "--exact", tolerance=1e-6)
    lite.check(lite.build(cases), tolerance=0.02)


@pytest.mark.parametrize("flags", [["--reference"], ["--exact"]], ids=["reference", "exact"])
def test_integer_recurrences(flags):
    lite.check(lite.build(stateful.integer_recurrences), *flags, steps=3)


@MODES
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("cases", QUANTIZED)
def test_quantized_lowering(cases, dtype, flags):
    """In the reference evaluator, which is quick enough to try another draw of the scales."""
    lite.check(lite.build(cases, dtype=dtype, seed=1), "--reference", *flags)


@MODES
@pytest.mark.parametrize(
    "dtype", ["int8", *(pytest.param(dtype, marks=pytest.mark.slow) for dtype in DTYPES[1:])]
)
@pytest.mark.parametrize("cases", QUANTIZED)
def test_quantized(cases, dtype, flags):
    lite.check(lite.build(cases, dtype=dtype), *flags)


@pytest.mark.parametrize(
    "dtype", ["int8", *(pytest.param(dtype, marks=pytest.mark.slow) for dtype in DTYPES[1:])]
)
@pytest.mark.parametrize("cases", QUANTIZED)
def test_quantized_on_a_microcontroller(cases, dtype):
    lite.check(lite.build(cases, dtype=dtype), run=lite.run_as_microcontroller)


def test_the_cases_and_the_manual_cover_every_op():
    supported = harness.ingot("ops", "--tflite").stdout.split()
    custom = {name for name in supported if not name.isupper()}  # test_custom_ops.py has those
    guests = {name for name in supported if "STABLEHLO" in name}  # and test_stablehlo.py these
    assert {code for model in all_models() for code in model.codes} | guests == set(
        supported
    ) - custom
    manual = (harness.ROOT / "docs" / "tflite.md").read_text().partition("## Ops")[2]
    assert manual.split("```")[1].split() == supported
