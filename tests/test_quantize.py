"""--quantize: the error and size of each mode, calibration, and what is refused."""

import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import harness
from harness import ingot, refusal, run
from onnx_files.sketch import Sketch, runtime_outputs

DIGITS = harness.ROOT / "examples/digits"
CORTEX_M4 = ["--target", "thumbv7em-none-eabi", "--cpu", "cortex-m4"]
WORDS, WIDTH = 300, 128
FLOAT_BYTES = 4 * WIDTH * (WORDS + 2 * 256)  # of the text model's matrices


def error_of(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def only(outputs):
    (value,) = outputs.values()
    return value


def samples(path, **arrays):
    np.savez(path, **arrays)
    return ["--calibration", path]


def summary(model, folder, *flags):
    return ingot("compile", model, "-o", folder / "m", "--emit", "c", *flags).stdout


def weight_bytes(text):
    return int(re.search(r"^weights .*\((\d+) bytes\)", text, re.MULTILINE)[1])


def losses(report):
    facts = re.search(r'id="facts"[^>]*>(.*?)</script>', report.read_text(), re.S)
    return json.loads(facts[1])["losses"]


def ports(text):
    """The scale and zero point of each quantised port."""
    return [(float(a), int(b)) for a, b in re.findall(r"scale (\S+), zero point (\S+)", text)]


@pytest.fixture(scope="module")
def text_model(tmp_path_factory):
    """A table, a layer, and one with its weights on the left; for any length."""
    s = Sketch(np.random.default_rng(0))
    ids = s.feed(np.zeros(1, np.int64), ["length"])
    x = s.op("Gather", s.floats(WORDS, WIDTH), ids)
    x = s.op("Relu", s.op("Add", s.op("MatMul", x, s.floats(WIDTH, 256, scale=0.1)), s.floats(256)))
    s.op("MatMul", s.floats(WIDTH, 256, scale=0.1), s.op("Transpose", x))
    return s.save(tmp_path_factory.mktemp("text"))


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    """Channels first, with a batch norm, a dead channel, a swish, a residual and pools."""
    s = Sketch(np.random.default_rng(0))
    same = {"pads": [1, 1, 1, 1]}
    x = s.op("Conv", s.input(1, 3, 12, 12), s.floats(16, 3, 3, 3, scale=0.2), **same)
    gains = np.linspace(0, 2, 16, dtype=np.float32)
    x = s.op("BatchNormalization", x, gains, s.floats(16), s.floats(16), np.ones(16, np.float32))
    x = s.op("MaxPool", s.op("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    y = s.op("Conv", x, s.floats(16, 1, 3, 3, scale=0.3), s.floats(16), group=16, **same)
    y = s.op("Mul", y, s.op("Sigmoid", y))
    y = s.op("Conv", y, s.floats(16, 16, 3, 3, scale=0.1), s.floats(16), **same)
    x = s.op("Flatten", s.op("GlobalAveragePool", s.op("Relu", s.op("Add", x, y))))
    s.op("Gemm", x, s.floats(16, 80, scale=0.2), s.floats(80))
    return s.save(tmp_path_factory.mktemp("image"))


@pytest.fixture
def images(rng):
    return rng.standard_normal((24, 1, 3, 12, 12), np.float32)


# The most error, and share of the size, that each mode's bits account for over three layers.
MODES = {
    "float16": (6e-4, 0.51),
    "bfloat16": (6e-3, 0.51),
    "int8-weights": (0.015, 0.28),
    "int4-weights": (0.17, 0.18),
    "int8-dynamic": (0.02, 0.28),
    "int4-dynamic": (0.17, 0.18),
    "int8": (0.025, 0.28),
}


@pytest.mark.parametrize("mode", MODES)
def test_error_and_size_at_sizes_that_vary(text_model, tmp_path, rng, mode):
    most_error, most_size = MODES[mode]
    flags = ["--quantize", mode, "--dim", "length=1..40"]
    flags += samples(tmp_path / "short.npz", x0=rng.integers(0, WORDS, (10, 3)))
    flags += samples(tmp_path / "long.npz", x0=rng.integers(0, WORDS, (10, 40)))
    inputs = {"x0": rng.integers(0, WORDS, 33)}
    error = error_of(
        only(run(text_model, inputs, *flags)), only(runtime_outputs(text_model, inputs))
    )
    assert most_error / 5 < error < most_error

    text = summary(text_model, tmp_path, *flags)
    assert weight_bytes(text) < most_size * FLOAT_BYTES
    assert f"quantised 3 layers to {mode}; weights from 407.0 KiB to" in text
    told = re.search(r"^error .*: (\S+)% rms, .* on 20 samples", text, re.MULTILINE)
    assert float(told[1]) / 100 == pytest.approx(error, rel=0.25)


def test_int4_stays_packed_in_a_weights_file(text_model, tmp_path, rng):
    flags = ["--quantize", "int4-dynamic", "--dim", "length=5", "--weights-file"]
    assert weight_bytes(summary(text_model, tmp_path, *flags)) < 0.18 * FLOAT_BYTES
    inputs = {"x0": rng.integers(0, WORDS, 5)}
    want = only(run(text_model, inputs, *flags, "--reference"))
    assert error_of(only(run(text_model, inputs, *flags)), want) < 1e-3


@pytest.mark.parametrize("mode", ["bfloat16", "int4-weights", "int8-dynamic", "int8"])
def test_convolutions(image_model, tmp_path, images, mode):
    flags = ["--quantize", mode, *samples(tmp_path / "s.npz", x0=images[1:])]
    want = only(runtime_outputs(image_model, {"x0": images[0]}))
    assert 0 < error_of(only(run(image_model, {"x0": images[0]}, *flags)), want) < MODES[mode][0]


def test_int8_reads_the_digits_as_well_as_float(tmp_path):
    rows = np.loadtxt(DIGITS / "scans.txt", np.float32)
    labels, scans = rows[:, 0], rows[:, 1:].reshape(-1, 8, 8, 1)
    flags = ["--quantize", "int8", *samples(tmp_path / "s.npz", scan=scans[:50, None])]
    exact, rounded = (
        (only(run(DIGITS / "model", {"scan": scans}, *more)).argmax(1) == labels).mean()
        for more in ([], flags)
    )
    assert rounded >= exact - 0.01 > 0.9


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integer_ports(image_model, tmp_path, images, dtype):
    flags = ["--quantize", "int8", "--quantize-io", dtype, *samples(tmp_path / "s.npz", x0=images)]
    (scale, zero), (out_scale, out_zero) = ports(summary(image_model, tmp_path, *flags))
    stored = np.round(images[0] / scale + zero).astype(dtype)
    got = only(run(image_model, {"x0": stored}, *flags))
    assert got.dtype == dtype
    want = only(runtime_outputs(image_model, {"x0": images[0]}))
    assert error_of((got.astype(np.float32) - out_zero) * out_scale, want) < 0.025


def test_a_microcontroller_gets_no_floats(image_model, tmp_path, images):
    flags = ["--quantize", "int8", "--quantize-io", "int8", *samples(tmp_path / "s.npz", x0=images)]
    text = summary(image_model, tmp_path, *flags, *CORTEX_M4, "--emit", "ir")
    assert float(re.search(r"(\S+)% rms", text)[1]) < 2.5
    assert "float" not in (tmp_path / "m.ir").read_text()


def test_compiled_calibration_agrees_with_the_evaluator(image_model, tmp_path, images):
    """Repeating samples changes no range, but makes the work worth compiling."""
    flags = ["--quantize", "int8", "--quantize-io", "int8"]
    few, many = (
        summary(image_model, tmp_path, *flags, *samples(tmp_path / "s.npz", x0=repeated))
        for repeated in (np.concatenate([images] * times) for times in (2, 40))
    )
    np.testing.assert_allclose(ports(many), ports(few), 1e-5)


def test_few_samples_leave_room_but_a_limit_needs_none(tmp_path, rng):
    s = Sketch(rng)
    s.op("MatMul", s.input(1, 2), s.floats(2, 4))
    rows = np.float32([[-1, 1], [-1, 2], [-0.5, 3]])
    flags = ["--quantize", "int8", "--quantize-io", "uint8", *samples(tmp_path / "s.npz", x0=rows)]
    scale, zero = ports(summary(s.save(tmp_path), tmp_path, *flags))[0]
    assert (-zero * scale, (255 - zero) * scale) == pytest.approx((-1, 5), abs=scale)


@pytest.mark.parametrize(("mode", "steps"), [("int4-weights", 7), ("int8-weights", 127)])
def test_the_errors_of_a_filter_cancel(tmp_path, rng, mode, steps):
    s = Sketch(rng)
    weights = s.floats(8, 32, 3, 3)
    s.op("Conv", s.feed(np.ones((1, 32, 3, 3), np.float32)), weights)
    got = only(run(s.save(tmp_path), s.inputs, "--quantize", mode, "--reference"))
    half_steps = np.abs(weights).max((1, 2, 3)) / steps / 2
    assert (np.abs(got.ravel() - weights.sum((1, 2, 3))) < half_steps).all()


def test_the_smallest_convolutions_of_an_int4_model_keep_eight_bits(tmp_path, rng):
    s = Sketch(rng)
    x = s.op("Conv", s.input(1, 16, 5, 5), s.floats(16, 16, 3, 3))
    s.op("Conv", x, s.floats(256, 16, 3, 3))
    ingot("report", s.save(tmp_path), "--quantize", "int4-weights", "-o", tmp_path / "r.html")
    errors = {layer["name"]: layer["error"] for layer in losses(tmp_path / "r.html")}
    assert errors["Conv0"] < 0.01 < 0.05 < errors["Conv1"]


@pytest.mark.parametrize("mode", ["int8-dynamic", "int8"])
def test_a_float16_model(tmp_path, rng, mode):
    s = Sketch(rng)
    x, weights = (s.floats(*shape).astype(np.float16) for shape in ((4, 64), (64, 64)))
    s.op("MatMul", s.feed(x), weights)
    flags = ["--quantize", mode, *samples(tmp_path / "s.npz", x0=x), "--reference"]
    got = only(run(s.save(tmp_path), s.inputs, *flags))
    assert got.dtype == np.float16
    assert 0.002 < error_of(got, np.float32(x) @ weights) < 0.015


@pytest.mark.parametrize("mode", ["int4-weights", "int8-dynamic", "int8"])
def test_retraining_keeps_the_code(tmp_path, rng, mode):
    digests = set()
    for gain in (1, 3):
        s = Sketch(rng)
        x = s.op("Gemm", s.input(1, 64), s.floats(64, 64, scale=gain), s.floats(64))
        s.op("Gemm", s.op("Relu", x), s.floats(64, 64), s.floats(64))
        flags = ["--quantize", mode, *samples(tmp_path / "s.npz", x0=s.floats(4, 64) + gain)]
        text = summary(s.save(tmp_path), tmp_path, *flags, "--weights-file")
        digests.add(re.search(r"^digest .*", text, re.MULTILINE)[0])
    assert len(digests) == 1


@pytest.mark.slow
@pytest.mark.parametrize("more", [["--batch", "1,8"], ["--weights-file"]])
def test_the_generated_test_passes(tmp_path, more):
    scans = np.loadtxt(DIGITS / "scans.txt")[:20, 1:].reshape(-1, 8, 8, 1)
    np.savez(tmp_path / "s.npz", scans)  # unnamed, float64, and with no axis for the batch
    flags = ["--quantize", "int8", "--quantize-io", "uint8", "--calibration", tmp_path / "s.npz"]
    assert "to int8" in summary(DIGITS / "model", tmp_path, *flags, *more, "--emit", "test")
    harness.build_and_run(tmp_path / "test", tmp_path / "m.c", tmp_path / "m_test.c", flags=["-O0"])


def test_entries_with_state_a_loop_and_a_tied_table(tmp_path, rng):
    module = tf.Module()
    module.table = tf.Variable(rng.standard_normal((WORDS, WIDTH), np.float32))
    module.mixer = tf.Variable(rng.standard_normal((WIDTH, WIDTH), np.float32) / 16)
    module.memory = tf.Variable(tf.zeros((1, WIDTH)))

    def read(ids):
        hidden = module.memory.read_value()
        for i in tf.range(tf.size(ids)):
            hidden = tf.tanh(hidden @ module.mixer + tf.gather(module.table, ids[i])[None])
        return {"hidden": module.memory.assign(hidden)}

    def guess(gain):
        return {"logits": tf.matmul(module.memory * gain, module.table, transpose_b=True)}

    specs = {read: ([4], tf.int32), guess: ([], tf.float32)}
    signatures = {
        f.__name__: tf.function(f).get_concrete_function(tf.TensorSpec(*spec))
        for f, spec in specs.items()
    }
    model, both = tmp_path / "model", ["--signature", "read", "--signature", "guess"]
    tf.saved_model.save(module, str(model), signatures)
    ids = rng.integers(0, WORDS, (8, 4), np.int32)
    flags = [*both, "--quantize", "int8"]
    partial = samples(tmp_path / "s.npz", ids=ids)
    assert "no samples for the signature 'guess'" in refusal("run", model, *flags, *partial)

    flags += samples(tmp_path / "s.npz", **{"ids": ids, "guess/gain": np.full(8, 3.0)})
    inputs = {"ids": ids[0, ::-1], "gain": np.float32(3)}
    got, want = run(model, inputs, *flags), run(model, inputs, *both, "--reference")
    assert all(0 < error_of(got[name], want[name]) < 0.02 for name in want)
    assert weight_bytes(summary(model, tmp_path, *flags)) < 0.3 * 4 * WIDTH * (WORDS + WIDTH)


def test_the_report_finds_the_layer_to_keep_in_float(tmp_path, rng):
    s = Sketch(rng)
    spiked, mute = s.floats(64, 64), np.arange(64) > 0
    spiked[0] = 300  # which sets each scale, but meets only zeros
    x = s.op("MatMul", s.input(4, 64), s.floats(64, 64) * mute)
    s.op("MatMul", s.op("MatMul", x, spiked), s.floats(64, 64))
    model = s.save(tmp_path)
    flags = ["--quantize", "int8-weights", *samples(tmp_path / "s.npz", x0=s.floats(5, 4, 64))]
    ingot("report", model, *flags, "-o", tmp_path / "r.html")
    worst, *others = losses(tmp_path / "r.html")
    assert worst["name"] == "MatMul1"
    assert worst["error"] > 0.3 > 0.01 > max(other["error"] for other in others) > 0

    flags += ["--keep-float", "^MatMul1$"]
    assert "2 layers to int8-weights, 1 kept in float" in summary(model, tmp_path, *flags)
    assert (
        error_of(only(run(model, s.inputs, *flags)), only(runtime_outputs(model, s.inputs))) < 0.015
    )


@pytest.mark.parametrize(("mode", "value"), [("float16", 1e5), ("int8-weights", -np.inf)])
def test_weights_that_do_not_fit_stay_float(tmp_path, rng, mode, value):
    s = Sketch(rng)
    weights = s.floats(64, 64)
    weights[3, 5] = value
    s.op("MatMul", s.input(1, 64), weights)
    model = s.save(tmp_path)
    done = ingot("compile", model, "--quantize", mode, "--emit", "ir")
    assert "'MatMul0' stays float" in done.stderr
    got = run(model, s.inputs, "--quantize", mode, "--reference")
    harness.assert_all_close(got, runtime_outputs(model, s.inputs))


def test_a_terminal_shows_the_progress(image_model, tmp_path, images):
    reader, writer = pty.openpty()
    flags = ["--quantize", "int8", *samples(tmp_path / "s.npz", x0=images[:4]), "--emit", "ir"]
    words = [harness.INGOT, "compile", image_model, *flags]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=writer, env=environment, check=True)
    os.close(writer)
    with open(reader, "rb", buffering=0) as terminal:
        assert re.search(rb"calibrating \[#+ +\] 2 of 4", terminal.read(4096))


ROWS = np.ones((3, 2, 64), np.float32)
PICKS = np.zeros((3, 2), np.int64)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "there are no arrays in it"),
        ({"x0": ROWS[:0], "x1": PICKS[:0]}, "'x0': it has no samples"),
        ({"xo": ROWS, "x1": PICKS}, "the array 'xo' is for no input\nhint: did you mean 'x0'"),
        ({"x0": ROWS}, "there is no array for the input 'x1'"),
        (
            {"x0": ROWS[..., 1:], "x1": PICKS},
            "samples of 2x64 along a new first axis, found 3x2x63",
        ),
        ({"x0": 1.0, "x1": PICKS}, "found scalar"),
        ({"x0": ROWS, "x1": PICKS[1:]}, "'x1': it has 2 samples, but the inputs before it have 3"),
        (
            {"x0": ROWS * [[[1]], [[np.nan]], [[1]]], "x1": PICKS},
            "sample 1 has a value that is not",
        ),
        ({"x0": ROWS * [1e300], "x1": PICKS}, "that float32 cannot hold: 1e+300"),
        ({"x0": ROWS, "x1": PICKS + 0.5}, "that int64 cannot hold: 0.5"),
        ({"x0": ROWS, "x1": np.array([[0, 0], [0, 1], [0, 7]])}, "the model fails on sample 2"),
        ({"x0": -ROWS, "x1": PICKS}, "on sample 0, the result of 'Sqrt0' is not finite"),
    ],
)
def test_bad_samples(tmp_path, rng, arrays, message):
    s = Sketch(rng)
    x = s.op("MatMul", s.op("Sqrt", s.input(2, 64)), s.floats(64, 64))
    s.op("Gather", x, s.feed(PICKS[0]))
    flags = ["--quantize", "int8", *samples(tmp_path / "s.npz", **arrays), "-o", tmp_path / "out/m"]
    said = refusal("compile", s.save(tmp_path), *flags)
    assert "s.npz: " in said
    assert message in said
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--quantize", "int3"], "expected one of float16, bfloat16"),
        (["--quantize", "int8"], "needs samples"),
        (["--calibration", "s.npz"], "--calibration needs --quantize"),
        (["--quantize", "float16", "--quantize-io", "int8"], "needs --quantize int8"),
        (["--quantize", "float16", "--keep-float", "("], "not a regular expression"),
        (["--quantize", "float16", "--keep-float", "Relu"], "matches no layer"),
    ],
)
def test_bad_options(image_model, flags, message):
    assert message in refusal("compile", image_model, "--emit", "ir", *flags, status=2)


def test_a_quantised_model_is_refused(tmp_path, rng):
    s = Sketch(rng)
    weights = s.op("DequantizeLinear", s.integers(np.int8, 64, 64), np.float32(0.1))
    s.op("MatMul", s.input(1, 64), weights)
    flags = ["--quantize", "int4-weights", "--emit", "ir"]
    assert "quantised already" in refusal("compile", s.save(tmp_path), *flags)


PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(client C)
find_package(ingot REQUIRED)
ingot_add_model(net MODEL {model} CPU portable
                QUANTIZE int8 QUANTIZE_IO int8 CALIBRATION s.npz KEEP_FLOAT Gemm)
"""


@pytest.mark.slow
def test_cmake_rebuilds_when_the_samples_change(prefix, image_model, tmp_path, images):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(model=image_model))
    build, scales = tmp_path / "build", []
    harness.command("cmake", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    for gain in (1, 2):
        np.savez(tmp_path / "s.npz", x0=images[:2] * gain)
        said = harness.command("cmake", "--build", build).stdout
        assert "3 layers to int8, 1 kept in float" in said
        scales.append(ports(said)[0][0])
    assert scales[1] == pytest.approx(2 * scales[0])


@pytest.mark.parametrize(("second", "is_small"), [(64, True), (65, False)])
def test_small_quads_never_saturate(second, is_small, tmp_path):
    """255 * (64 + 65) is past int16."""
    w = np.tile(np.int8([[64, -64], [64, -64]]), (32, 20))
    w[-1, -2:] = second, -second
    s = Sketch(np.random.default_rng(0))
    x = np.full((7, 64), 255, np.uint8)
    s.op("MatMulInteger", s.feed(x), w)
    model = s.save(tmp_path)
    summary(model, tmp_path, "--target", "x86_64-linux-gnu", "--cpu", "avx2")
    assert ("vi_dot_small_quads" in (tmp_path / "m.c").read_text()) == is_small
    harness.assert_close(only(run(model, s.inputs)), x.astype(np.int32) @ w)


@pytest.mark.parametrize(("cpu", "is_small"), [("avx2", True), ("avx512vnni", False)])
def test_dynamic_weights_suit_the_cpu(text_model, cpu, is_small, tmp_path):
    flags = ["--quantize", "int8-dynamic", "--dim", "length=9", "--target", "x86_64-linux-gnu"]
    summary(text_model, tmp_path, *flags, "--cpu", cpu)
    source = (tmp_path / "m.c").read_text()
    assert ("vi_dot_small_quads" in source, "vi_dot_pairs" in source) == (is_small, False)
