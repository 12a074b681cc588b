"""JAX inside a SavedModel, by jax2tf and by Keras."""

import os
import sys

import numpy as np
import pytest

import harness


def test_jax2tf_with_variables_and_sizes(tmp_path, rng):
    import jax
    import tensorflow as tf
    from jax.experimental import jax2tf

    def function(w, x):
        y = jax.lax.platform_dependent(x @ w, cpu=jax.nn.softmax, default=jax.numpy.zeros_like)
        return {"y": y, "total": y.sum(0), "spectrum": jax.numpy.fft.rfft(x)}

    w, x = rng.standard_normal((6, 4), np.float32), rng.standard_normal((5, 6), np.float32)
    converted = jax2tf.convert(
        function,
        polymorphic_shapes=[None, "b, 6"],
        with_gradient=False,
        native_serialization_platforms=["tpu", "cpu"],
    )
    module = tf.Module()
    module.w = tf.Variable(w)
    spec = tf.TensorSpec((None, 6), name="x")
    module.serve = tf.function(lambda x: converted(module.w, x), [spec], autograph=False)
    tf.saved_model.save(module, str(tmp_path), signatures=module.serve)
    for flags in ([], ["--feed", "x={b}x6", "--dim", "b=1..8"]):
        harness.assert_all_close(harness.run(tmp_path, {"x": x}, *flags), function(w, x))
    assert "fft" in harness.ingot("place", tmp_path, "--devices", "GPU,CPU").stdout


@pytest.fixture(scope="module")
def keras_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keras")
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    words = sys.executable, "-m", "jax_files.keras_models", folder
    harness.command(*words, env=environment, cwd=harness.ROOT / "tests")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("name", ["convolutional", "recurrent", "attentive"])
def test_keras_on_jax(keras_models, name):
    x, y = np.load(keras_models / f"{name}.npz").values()
    assert "XlaCallModule" in harness.ingot("ops", keras_models / name).stdout
    shape = "x".join(["{b}", *map(str, x.shape[1:])])
    for flags in ([], ["--feed", f"x={shape}", "--dim", "b=1..4"]):
        (got,) = harness.run(keras_models / name, {"x": x}, *flags).values()
        harness.assert_close(got, y)
