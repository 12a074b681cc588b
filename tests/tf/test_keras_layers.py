"""Keras layers that need loops, state or tables, exported as users export them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import harness
from front_end import evaluate, ports
from graphs import floats


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(1)


def test_masked_and_bidirectional_recurrence_and_attention():
    tokens = keras.Input([7], batch_size=2, dtype="int32", name="tokens")
    x = layers.Embedding(20, 6, mask_zero=True)(tokens)
    x = layers.Bidirectional(layers.LSTM(5, return_sequences=True))(x)
    attended = layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)
    sequence, state = layers.GRU(4, return_sequences=True, return_state=True)(attended)
    model = keras.Model(tokens, [sequence, state, layers.Bidirectional(layers.GRU(3))(x)])
    harness.check_keras(model, np.int32([[3, 19, 1, 0, 0, 0, 0], [5, 0, 7, 7, 2, 11, 4]]))


def test_convolutional_lstm(rng):
    frames = keras.Input([3, 6, 5, 2], name="frames")
    model = keras.Model(frames, layers.ConvLSTM2D(4, 3, padding="same")(frames))
    harness.check_keras(model, floats(rng, 2, 3, 6, 5, 2))


def test_stateful_recurrence_over_several_calls(rng, tmp_path):
    x = keras.Input([4, 3], batch_size=2, name="x")
    y = layers.GRU(4, stateful=True)(layers.LSTM(5, stateful=True, return_sequences=True)(x))
    keras.Model(x, y).export(tmp_path, verbose=False)
    loaded, inputs = tf.saved_model.load(str(tmp_path)), floats(rng, 2, 4, 3)
    calls = [loaded.signatures["serving_default"](x=tf.constant(inputs)) for _ in range(3)]
    assert not np.allclose(calls[0]["output_0"], calls[2]["output_0"])
    harness.assert_all_close(harness.run(tmp_path, {"x": inputs}, "--steps", "3"), calls[2])


def test_dropout_leaves_no_state(tmp_path):
    x = keras.Input([4, 3], name="x")
    y = layers.LSTM(5, dropout=0.3, recurrent_dropout=0.2)(x)
    keras.Model(x, y).export(tmp_path, verbose=False)
    assert ports(tmp_path) == ['input "x" : float32[1x4x3]', 'output "output_0" : float32[1x5]']


def test_numeric_preprocessing(rng):
    ids = keras.Input([4], dtype="int64", name="ids")
    sizes = keras.Input([4], name="sizes")
    adapted = layers.IntegerLookup()
    adapted.adapt(np.int64([5, 5, 900, -3]))
    outputs = [
        adapted(ids),
        layers.IntegerLookup(vocabulary=[900, 12, 5], num_oov_indices=3)(ids),
        layers.IntegerLookup(vocabulary=[900, 12, 5], output_mode="multi_hot")(ids),
        layers.IntegerLookup(vocabulary=[900, 12, 5], invert=True)(ids),
        layers.CategoryEncoding(4, "count")(adapted(ids)),
        layers.Normalization(mean=1.0, variance=4.0)(sizes),
        layers.Discretization([-1.0, 0.0, 0.5])(sizes),
    ]
    arrays = np.int64([[5, 900, 1, -3], [12, 2, 5, 8]]), floats(rng, 2, 4)
    harness.check_keras(keras.Model([ids, sizes], outputs), *arrays)


def test_a_vocabulary_without_a_bucket_for_strangers(tmp_path):
    ids = keras.Input([2], dtype="int64", name="ids")
    model = keras.Model(ids, layers.IntegerLookup(vocabulary=[9, 5], num_oov_indices=0)(ids))
    model.export(tmp_path / "model", verbose=False)
    harness.check_saved_model(tmp_path / "model", {"ids": np.int64([[5, 9], [9, 9]])})
    np.save(tmp_path / "ids.npy", np.int64([[5, 9], [9, 7]]))
    words = "run", tmp_path / "model", "--input", tmp_path / "ids.npy", "--reference"
    assert "Assert" in harness.refusal(*words)


def test_a_frozen_model_keeps_its_tables_and_outputs(tmp_path):
    ids = keras.Input([2], dtype="int64", name="ids")
    model = keras.Model(ids, [layers.IntegerLookup(vocabulary=[9, 5])(ids), -ids])
    model.export(tmp_path / "model", verbose=False)
    harness.ingot("freeze", tmp_path / "model", "-o", tmp_path / "frozen.pb")
    got = evaluate(tmp_path / "frozen.pb", {"serving_default_ids": np.int64([[5, 7]])})
    assert [value.tolist() for value in got.values()] == [[[2, 0]], [[-5, -7]]]


def test_saved_without_export(rng, tmp_path):
    """The restore op of such a model misses the handles that the signature reads."""
    x = floats(rng, 2, 3)
    model = keras.Sequential([keras.Input([3]), layers.Dense(3), layers.Dense(3)])
    tf.saved_model.save(model, tmp_path / "model")
    got = evaluate(tmp_path / "model", {"inputs:0": x})
    harness.assert_all_close(got, {"output_0": model(x)})
    assert (evaluate(tmp_path / "model", {"inputs": x}, "--fetch", "inputs")["inputs"] == x).all()


def test_stft_front_end(rng):
    def log_mel(samples):
        power = tf.abs(tf.signal.stft(samples, 400, 160, 512)) ** 2
        return tf.math.log(power @ tf.signal.linear_to_mel_weight_matrix(40, 257, 16000) + 1e-3)

    harness.check_function(log_mel, floats(rng, 1, 2000))
