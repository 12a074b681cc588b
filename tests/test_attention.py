"""Attention as one kernel, in the forms that frameworks write it, against TensorFlow."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from harness import assert_close, ingot, run, save_function

LOWEST = np.finfo(np.float32).min
QUERIES, KEYS = 83, 150


def scores_of(q, k):
    return tf.matmul(q, k, transpose_b=True)


def causal(queries=QUERIES, keys=KEYS):
    return np.tril(np.ones((queries, keys), bool), 3)


def plain(q, k, v, mask):
    return tf.nn.softmax(scores_of(q, k) / 3) @ v


def padded(q, k, v, mask):
    """BERT's. A wholly masked row keeps its scores."""
    bias = (1 - tf.cast(mask[:, :, :1], tf.float32)) * -100.0
    return tf.nn.softmax(scores_of(q, k) * 0.2 + bias) @ v


def added(q, k, v, mask):
    return tf.nn.softmax(scores_of(q, k) + tf.where(mask, 0.0, LOWEST)) @ v


def selected_then_added(q, k, v, mask):
    """GPT-2's."""
    scores = tf.where(causal(), scores_of(q, k) / 4, LOWEST)
    return tf.nn.softmax(scores + tf.where(mask, 0.0, -1e9)[:, :, :1]) @ v


def added_then_filled(q, k, v, mask):
    """The mask is too mild to hide anything."""
    slopes = np.linspace(0, 1, 3 * KEYS, dtype=np.float32).reshape(3, 1, KEYS)
    return tf.nn.softmax(tf.where(mask, -2.0, scores_of(q, k) - slopes) * 0.5) @ v


def safe(q, k, v, mask):
    """PyTorch's, whose wholly masked rows are zeros."""
    weights = tf.nn.softmax(scores_of(q, k) + tf.where(mask, 0.0, -np.inf))
    return tf.where(tf.math.is_nan(weights), 0.0, weights) @ v


def in_keras(q, k, v, mask):
    return keras.layers.Softmax()(scores_of(q, k), mask) @ v


def heads_in_the_batch(q, k, v, mask):
    q, k, v = (tf.reshape(x, [6, -1, x.shape[-1]]) for x in (q, k, v))
    scores = tf.reshape(scores_of(q, k), [2, 3, QUERIES, KEYS]) + tf.where(causal(), 0.0, -1e4)
    return tf.nn.softmax(tf.reshape(scores, [6, QUERIES, KEYS])) @ v


def shared_keys(q, k, v, mask):
    scores = tf.linalg.matrix_transpose(scores_of(k[:, :1], q))
    return tf.nn.softmax(tf.where(causal(), scores, -np.inf)) @ v[:, :1, :, ::-1]


def outweighed(q, k, v, mask):
    """Scores so large that some masked keys win."""
    return (
        tf.nn.softmax(scores_of(tf.round(q) * 64, tf.round(k)) + tf.where(causal(), 0.0, -256.0))
        @ v
    )


def chosen_by_products(mask, x, other):
    """How tf2onnx writes a select."""
    return tf.cast(mask, tf.float32) * x + tf.cast(~tf.convert_to_tensor(mask), tf.float32) * other


def multiplied(q, k, v, mask):
    weights = tf.nn.softmax(chosen_by_products(mask, scores_of(q, k) / 4, -1e9))
    return chosen_by_products(mask, weights, 0.0) @ v


def multiplied_by_a_constant(q, k, v, mask):
    return tf.nn.softmax(chosen_by_products(causal(), scores_of(q, k), LOWEST)) @ v


def multiplied_then_added(q, k, v, mask):
    """The two masks differ, and a score of 0 has weight."""
    scores = scores_of(q, k) * tf.cast(mask, tf.float32)
    return tf.nn.softmax(scores - np.float32(3) * causal()) @ v


FORMS = [
    plain,
    padded,
    added,
    selected_then_added,
    added_then_filled,
    safe,
    in_keras,
    heads_in_the_batch,
    shared_keys,
    outweighed,
    multiplied,
    multiplied_by_a_constant,
    multiplied_then_added,
]


def arguments():
    random = np.random.default_rng(3)
    shapes = (QUERIES, 20), (KEYS, 20), (KEYS, 35)
    mask = np.stack([causal(), causal()[:, ::-1]])[:, None]
    mask[:, :, 40] = False
    return [*(random.normal(size=(2, 3, *shape)).astype(np.float32) for shape in shapes), mask]


def kernel_calls(folder, *flags):
    plan = ingot("compile", folder, "-o", folder / "m", "--emit", "c", "--dump", "plan", *flags)
    return plan.stderr.count("attention: ")


def check(forms, folder, *flags):
    def all_forms(*given):
        # The factors keep the forms from sharing their scores.
        return [
            form(given[0][..., ::-1] if form is outweighed else given[0] * (1 - i / 32), *given[1:])
            for i, form in enumerate(forms)
        ]

    given = arguments()
    inputs = save_function(all_forms, given, folder)
    assert kernel_calls(folder, *flags) == len(forms)
    found = run(folder, inputs, *flags)
    for i, expected in enumerate(all_forms(*map(tf.constant, given))):
        assert_close(found[f"y{i}"], expected.numpy(), 2e-5)


def test_every_form_becomes_the_kernel(tmp_path):
    check(FORMS, tmp_path)


def test_the_reference_agrees(tmp_path):
    given = arguments()
    inputs = save_function(safe, given, tmp_path)
    assert_close(run(tmp_path, inputs, "--reference")["y0"], safe(*given).numpy(), 2e-5)


@pytest.mark.parametrize(
    "flags", [("--cpu", "generic"), ("--cpu", "native:task=100", "--threads", 3)]
)
def test_other_plans(tmp_path, flags):
    check([selected_then_added, safe], tmp_path, *flags)


def test_weights_that_are_also_a_result_stay(tmp_path):
    def shown(q, k, v, mask):
        weights = tf.nn.softmax(scores_of(q, k))
        return weights @ v, weights

    save_function(shown, arguments(), tmp_path)
    assert kernel_calls(tmp_path) == 0


def test_a_nan_stays_in_its_row(tmp_path):
    given = arguments()
    given[0][1, 2, 70, 3] = np.nan
    found = run(tmp_path, save_function(padded, given, tmp_path))["y0"]
    assert np.argwhere(np.isnan(found).all(-1)).tolist() == [[1, 2, 70]]
    assert np.isnan(found).sum() == found.shape[-1]
