"""Flex ops, as the converter writes them, against the TensorFlow function that it converted."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from flatbuffers import flexbuffers

import harness
from tflite import lite

X = np.linspace(-1, 2, 24, dtype=np.float32).reshape(2, 4, 3)


def with_flex_ops(converter, folder):
    converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    converter._experimental_lower_tensor_list_ops = False
    (folder / "m.tflite").write_bytes(converter.convert())
    return folder / "m.tflite"


def plain(x):
    ids = tf.as_string(tf.cast(x * 1000, tf.int64))
    buckets = tf.cast(tf.strings.to_hash_bucket_fast(ids, 5), tf.float32)
    return tf.math.erf(x) + tf.roll(x, 1, 1) + buckets


def filled_list(x):
    steps = tf.TensorArray(tf.float32, 4).unstack(tf.transpose(x, [1, 0, 2]))
    results, state = tf.TensorArray(tf.float32, 4), x[:, 0]
    for i in tf.range(4):
        state = tf.tanh(state + steps.read(i))
        results = results.write(i, state)
    return results.stack()


def growing_list(x):
    results = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for i in tf.range(3):
        results = results.write(i, x[:, i] * 2)
    return results.stack()


def list_in_a_branch(x):
    results = tf.TensorArray(tf.float32, 4, element_shape=(3,))
    for i in tf.range(4):
        if x[0, i, 0] > -0.5:
            results = results.write(i, x[0, i])
    return results.stack()


@pytest.mark.parametrize("function", [plain, filled_list, growing_list, list_in_a_branch])
def test_flex_ops(function, tmp_path):
    traced = tf.function(function).get_concrete_function(tf.TensorSpec((None, 4, 3), name="x"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    model = with_flex_ops(converter, tmp_path)
    assert b"Flex" in model.read_bytes()
    (got,) = harness.run(model, {"x": X}).values()
    harness.assert_close(got, tf.function(function)(X))


def flex_model(op, options):
    model = lite.Model()
    model.main.case(f"Flex{op}", [model.main.input("float32", (3,))], custom=options)
    return model


def options_of(op):
    node = tf.compat.v1.NodeDef(name=op, op=op)
    return bytes(flexbuffers.Dumps([op, node.SerializeToString().decode()]))


def test_vocabularies(tmp_path):
    known = tf.lookup.KeyValueTensorInitializer(np.int64([7, 3, 40]), np.int64([0, 1, 2]))
    names = tf.lookup.KeyValueTensorInitializer(["7", "3"], np.float32([1, 2]))
    tables = tf.lookup.StaticVocabularyTable(known, 5), tf.lookup.StaticHashTable(names, 0)
    ids = np.int64([3, 11, -1, 40])

    def look_up(x):
        return tables[0].lookup(x), tables[1].lookup(tf.as_string(x))

    inputs = harness.save_function(look_up, [ids], tmp_path, tables)
    model = with_flex_ops(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)), tmp_path)
    got = harness.run(model, inputs, "--fetch", "y0", "--reference")
    harness.assert_close(got["y0"], tables[0].lookup(tf.constant(ids)))
    assert "works on strings" in harness.refusal("compile", model, "--emit", "ir")


@pytest.mark.parametrize(
    ("op", "options", "words"),
    [
        ("Erf", None, "damaged"),
        ("Erf", options_of("Erf")[6:], "damaged"),
        ("Erf", bytes(flexbuffers.Dumps(["Erf"])), "damaged"),
        ("Erf", options_of("While"), "control flow"),
        ("DecodePng", options_of("DecodePng"), "reads a string"),
        ("ReadVariableOp", options_of("ReadVariableOp"), "keeps state"),
    ],
    ids=range(6),
)
def test_refusals(op, options, words, tmp_path):
    assert words in harness.refusal(
        "compile", flex_model(op, options).save(tmp_path), "--emit", "ir"
    )


def test_recurrent_layers_with_a_batch_and_a_length_that_vary(tmp_path):
    inputs = keras.Input((None, 3), name="x")
    both_ways = keras.layers.Bidirectional(keras.layers.LSTM(4, return_sequences=True))(inputs)
    network = keras.Model(inputs, keras.layers.GRU(2)(both_ways))
    network.export(tmp_path / "saved", verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
    model = with_flex_ops(converter, tmp_path)
    sizes = ["--feed", "x={n}x{t}x3", "--dim", "n=1..3", "--dim", "t=1..9"]
    (got,) = harness.run(model, {"x": X}, *sizes).values()
    harness.assert_close(got, network(X))
