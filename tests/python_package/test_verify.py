"""ingot.verify, on each format, and what it says when results differ."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import ingot
import small_models
from graphs import v1
from python_package import models

QUICKLY = {"seconds": 0, "quiet": True}
X = np.random.default_rng(0).standard_normal((2, 64), np.float32)
# Rounding to int8 keeps the identity whole. It loses the small weights beside a large one, and
# since the input that meets the large one is 0, those are all that count.
HARMLESS = np.eye(64, dtype=np.float32)
FRAGILE = np.random.default_rng(1).standard_normal((64, 64), np.float32)
FRAGILE[0], X[:, 0] = 1000, 0
ROUNDED = {"quantize": "int8-weights", **QUICKLY}


def network(x):
    first = tf.tanh(tf.matmul(x, HARMLESS, name="harmless"))
    return tf.matmul(tf.sin(tf.matmul(first, FRAGILE, name="fragile")), HARMLESS, name="y")


def as_onnx(folder):
    graph = """(float[n, 64] x) => (float[n, 64] y) { harmless = MatMul(x, a) first = Tanh(harmless)
        fragile = MatMul(first, b) second = Sin(fragile) y = MatMul(second, a) }"""
    return models.saved(folder / "m.onnx", graph, a=HARMLESS, b=FRAGILE)


def as_function(_):
    weights, inner = tf.Variable(HARMLESS), tf.function(network)
    return tf.function(lambda x: inner(x @ weights))


def as_tflite(folder):
    function = tf.function(network).get_concrete_function(tf.TensorSpec(X.shape, name="x"))
    return tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert()


def in_session(write):
    def make(folder):
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [None, 64], "x")
            y = network(x if write is as_graph_def else x * v1.Variable(1.0, use_resource=False))
            session.run(v1.global_variables_initializer())
            return write(session, x, y, folder)

    return pytest.param(make, id=write.__name__)


def as_graph_def(session, x, y, folder):
    return tf.io.write_graph(session.graph, str(folder), "m.pb", as_text=False)


def as_meta_graph(session, x, y, folder):
    return v1.train.Saver().save(session, str(folder / "m")) + ".meta"


def as_old_saved_model(session, x, y, folder):
    v1.saved_model.simple_save(session, str(folder / "m"), {"rows": x}, {"result": y})
    return folder / "m"


@pytest.mark.parametrize(
    "make",
    [
        as_onnx,
        as_function,
        as_tflite,
        *map(in_session, [as_graph_def, as_meta_graph, as_old_saved_model]),
    ],
)
def test_the_first_tensor_that_differs_is_named(make, tmp_path):
    model = make(tmp_path)
    sound = ingot.verify(model, X, reference=True, **QUICKLY)
    assert sound, str(sound)
    assert (sound.first, sound.notes, sound.tolerance) == (None, (), 1e-4)
    assert sound.seconds > 0 < sound.framework_seconds
    rounded = ingot.verify(model, X, reference=True, **ROUNDED)
    assert not rounded
    assert re.search(r"fragile\d*$", rounded.first.name), str(rounded)
    assert rounded.first.op in ("MatMul", "FULLY_CONNECTED")


def test_the_figures_are_those_of_the_outputs(tmp_path):
    (output,) = ingot.verify(as_onnx(tmp_path), X, **ROUNDED).outputs.values()
    got, want = (
        ingot.load(tmp_path / "m.onnx", X, quantize="int8-weights")(X)["y"],
        network(X).numpy(),
    )
    assert output.largest == pytest.approx(abs(got - want).max(), abs=1e-4)
    assert output.largest == pytest.approx(abs(got - want)[output.index], abs=1e-4)
    assert output.error == pytest.approx(output.largest / abs(want).max(), abs=1e-4)


def test_integers_must_be_equal_and_nans_must_match():
    graph = """(float[2, 64] x) => (int64[2, 64] labels, float[2, 64] roots) { roots = Sqrt(x)
        p = MatMul(x, w) whole = Cast<to = 7>(p) labels = Add(whole, far) }"""
    found = ingot.verify(models.parsed(graph, w=FRAGILE, far=np.array(1 << 60)), X, **ROUNDED)
    assert {name: output.agrees for name, output in found.outputs.items()} == {
        "labels": False,
        "roots": True,
    }


def test_state_constants_and_byte_ports(tmp_path, rng):
    assert ingot.verify(small_models.accumulator(tmp_path / "sum"), reference=True, **QUICKLY)
    source = models.parsed("(float[6] x, int64[2] to) => (float[a, b] y) { y = Reshape(x, to) }")
    assert ingot.verify(source, const={"to": [3, 2]}, reference=True, **QUICKLY)
    models.dense(tmp_path / "m.onnx", 64, 64)
    samples = rng.standard_normal((50, 1, 64), np.float32)
    bytes_alone = {"quantize": "int8", "calibration": samples, "quantize_io": "uint8"}
    found = ingot.verify(tmp_path / "m.onnx", samples[0], **bytes_alone, **QUICKLY)
    assert found
    assert found.outputs["y"].error > 1e-4
    with pytest.raises(ingot.UnsupportedError, match="--zero-state"):
        ingot.verify(tmp_path / "sum", zero_state=True)


def test_a_keras_layer_is_named():
    dense = keras.layers.Dense(64, use_bias=False, name="fragile")
    model = keras.Sequential(
        [keras.Input((64,), name="My-input"), keras.layers.Activation("tanh"), dense]
    )
    dense.set_weights([FRAGILE])
    assert "fragile" in ingot.verify(model, X, reference=True, **ROUNDED).first.name


def test_the_command(tmp_path):
    np.savez(tmp_path / "in.npz", x=X)
    words = "verify", as_onnx(tmp_path), "--seconds", "0.01"
    lines = models.command(*words, "--dim", "n=1..4", "--no-winograd").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["output", "note", "speed", "agrees"]
    assert re.match(r"speed +Ingot [\d.]+ .s, ONNX Runtime [\d.]+ [\d.]+ .s", lines[2])
    rounding = "--inputs", tmp_path / "in.npz", "--quantize", "int8-weights"
    assert "first    fragile (MatMul)" in models.command(*words, *rounding, status=1).stdout
    assert "nothing.npz" in models.command(*words, "-i", "nothing.npz", status=1).stderr
    assert "--threads: expected" in models.command(*words, "--threads=0", status=2).stderr
