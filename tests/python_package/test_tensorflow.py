"""Keras models and their files, tf.functions, and SavedModels with signatures and state."""

import gc
import json
import os
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import ingot
import small_models
from harness import assert_close
from python_package import models

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)


def classifier(*more):
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [
            keras.Input((4,), name="x"),
            layers.Dense(5, "gelu"),
            layers.BatchNormalization(),
            layers.Dropout(0.5),
            *more,
            layers.Dense(2, "softmax"),
        ]
    )


def own_loss(want, got):
    return abs(want - got)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_keras_files(name, tmp_path):
    model = classifier()
    model.compile("adam", own_loss, metrics=["accuracy"])
    model.save(tmp_path / name)
    path = (tmp_path / name).rename(tmp_path / "known by its content")
    loaded = ingot.load(path, feed={"x": ("n", 4)}, dim={"n": (1, 8)})
    for rows in (3, 1):
        assert_close(loaded(x=X[:rows])["output_0"], model(X[:rows]))


def test_a_live_keras_model_keeps_its_names_and_order():
    z, a = keras.Input((4,), name="z"), keras.Input((), dtype="int64", name="a")
    found = layers.Embedding(4, 4)(layers.IntegerLookup(vocabulary=[10, 20, 30])(a))
    model = keras.Model([z, a], {"sum": z + found, "z/2": z / 2})
    ids = np.array([20, 7, 30])
    got = ingot.load(model, (X, ids))(X, ids)
    for name, want in model([X, ids]).items():
        assert_close(got[name], want)


def test_a_subclassed_model_needs_examples():
    class Gate(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.dropout = layers.Dense(4), layers.Dropout(0.5)

        def call(self, features, training=True):
            return self.dropout(self.dense(features), training=training) * features

    model = Gate()
    want = model(X, training=False)
    assert_close(ingot.load(model, X, reference=True)(features=X)["output_0"], want)
    with pytest.raises(ingot.UsageError, match="give examples"):
        ingot.load(model)


def test_a_stateful_keras_model_carries_its_state():
    model = keras.Sequential([keras.Input((3, 4), batch_size=1), layers.GRU(2, stateful=True)])
    loaded = ingot.load(model)
    wanted = [model(X[None]).numpy() for _ in range(2)]
    for _ in range(2):
        for want in wanted:
            assert_close(loaded(X[None])["output_0"], want)
        loaded.reset()


def marking(path):
    """A Lambda layer that makes a folder whenever its code runs."""
    return layers.Lambda(
        eval(f"lambda x: __import__('os').makedirs({str(path)!r}, 0o700, True) or x")
    )


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_lambda_in_a_file_is_never_run(name, tmp_path):
    mark = tmp_path / "mark"
    classifier(keras.Sequential([marking(mark)])).save(tmp_path / name)
    mark.rmdir()
    # Keras's safe mode can be turned off for the whole process.
    with keras.src.saving.serialization_lib.SafeModeScope(False):
        with pytest.raises(ingot.InputError, match=rf"{name}: 'lambda\w*' is a Lambda layer"):
            ingot.load(tmp_path / name)
        assert not mark.exists()
        if name == "m.keras":
            keras.models.load_model(tmp_path / name)(X)
            assert mark.exists()


def with_activation(path, activation):
    classifier().save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    config = json.loads(members["config.json"])
    config["config"]["layers"][1]["config"]["activation"] = activation
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"config.json": json.dumps(config)}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "named",
    [
        {"class_name": "function", "module": "os", "config": "getcwd"},
        {"class_name": "function", "module": "builtins", "config": "print"},
        {"class_name": "function", "module": "keras.utils", "config": "clear_session"},
        {"class_name": "function", "module": "keras.src.layers.layer", "config": "wraps"},
        {"class_name": "function", "module": "keras", "config": "utils.clear_session"},
        {"class_name": "function", "module": "keras.models", "config": "model_from_json"},
        {"class_name": "Path", "module": "pathlib", "config": {}},
        {"class_name": "TorchModuleWrapper", "module": "keras.layers", "config": {}},
        {"class_name": "TFOpLambda", "config": {"function": "timestamp"}},
        {"class_name": "__lambda__", "config": {}},
    ],
)
def test_a_file_may_name_only_what_models_are_made_of(named, tmp_path):
    with pytest.raises(ingot.InputError, match="Ingot runs no code from a file"):
        ingot.load(with_activation(tmp_path / "m.keras", named))


def test_what_the_program_registered_is_loaded(tmp_path):
    class Twice(layers.Layer):
        def call(self, x):
            return 2 * x

    model = classifier(Twice(), layers.Lambda(keras.activations.tanh))
    model.save(tmp_path / "m.keras")
    with pytest.raises(ingot.InputError, match="Twice, which is neither part of Keras nor regis"):
        ingot.load(tmp_path / "m.keras")
    with keras.saving.custom_object_scope({"Twice": Twice}):
        assert_close(ingot.load(tmp_path / "m.keras", X, reference=True)(X)["output_0"], model(X))


def test_bad_keras_files_are_refused(tmp_path):
    with h5py.File(tmp_path / "m.weights.h5", "w") as file:
        file["kernel"] = X
    with pytest.raises(ingot.InputError, match=r"m\.weights\.h5: it holds no model"):
        ingot.load(tmp_path / "m.weights.h5")
    os.truncate(tmp_path / "m.weights.h5", 100)
    assert "m.weights.h5" in models.command("show", tmp_path / "m.weights.h5", status=1).stderr
    with pytest.raises(ingot.InputError, match=r"m\.keras: Keras cannot load it"):
        ingot.load(with_activation(tmp_path / "m.keras", "no_such_activation"))


def test_a_tf_function_with_examples():
    weights = tf.Variable(X.T)

    @tf.function
    def scores(rows, extra, squares=False):
        product = rows @ weights + extra["bias"]
        return product**2 if squares else product, tf.shape(rows)[0]

    bias = np.float32([1, 2, 3])
    sizes = {"feed": {"rows": ("n", 4)}, "dim": {"n": (1, 4)}}
    got = ingot.load(scores, (X, {"bias": bias}, True), **sizes)(X[:2], extra_bias=bias)
    assert_close(got["output_0"], (X[:2] @ X.T + bias) ** 2)
    assert got["output_1"] == 2


@pytest.mark.parametrize("is_concrete", [False, True])
def test_a_tf_function_with_a_signature(is_concrete):
    total = tf.Variable(np.zeros(4, "f"))
    specs = [tf.TensorSpec([None, 4], name="Rows"), tf.TensorSpec([])]

    @tf.function(input_signature=specs)
    def add(x, gain):
        return {"total": total.assign_add(gain * tf.reduce_sum(x, 0))}

    model = ingot.load(add.get_concrete_function() if is_concrete else add, batch=3, reference=True)
    assert list(model.inputs) == ["Rows", "gain"]
    model(X, 1)
    assert_close(model(X, 2)["total"], 3 * X.sum(0))
    assert not total.numpy().any()


def test_messages_name_the_users_model():
    @tf.function
    def spell(x):
        return tf.strings.length(tf.strings.as_string(x))

    with pytest.raises(ingot.UnsupportedError, match=r"^spell: cannot compile"):
        ingot.load(spell, X)


def test_signatures_share_state(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(1.0)
    add = tf.function(lambda token: {"total": module.total.assign_add(token)})
    read = tf.function(lambda: {"twice": 2 * module.total})
    concrete = {
        "add": add.get_concrete_function(tf.TensorSpec([])),
        "read": read.get_concrete_function(),
    }
    tf.saved_model.save(module, str(tmp_path), concrete)
    model = ingot.load(tmp_path)
    model.signatures["add"](token=2)
    assert model.signatures["read"]() == {"twice": 6}
    model.reset()
    read_alone = model.signatures["read"]
    del model
    assert read_alone() == {"twice": 2}
    only = ingot.load(tmp_path, signature="read", reference=True)
    assert list(only.signatures) == ["read"]
    with pytest.raises(KeyError, match="signature='all'"):
        only.signatures["add"]


def test_supplied_variables_are_views(tmp_path):
    model = ingot.load(small_models.accumulator(tmp_path), variables="all")
    total = model.variables["total"]
    model.variables["scale"][...] = 10
    assert_close(model.signatures["serving_default"]([1, 1])["y"], np.float32([11, 12]))
    del model
    gc.collect()
    assert_close(total, np.float32([11, 12]))


@pytest.mark.slow
def test_a_file_of_keras_2(tmp_path):
    import tf_keras

    x = tf_keras.Input((4,), name="x")
    model = tf_keras.Model(x, tf.nn.relu(tf_keras.layers.Dense(3)(x))[:, 1:] * 2)
    model.save(tmp_path / "m.h5")
    for source in (tmp_path / "m.h5", model):
        assert_close(ingot.load(source, X)(x=X)["output_0"], model(X))
    tf_keras.Model(x, tf_keras.layers.Lambda(lambda x: x)(x)).save(tmp_path / "lambda.h5")
    with pytest.raises(ingot.InputError, match="is a Lambda layer"):
        ingot.load(tmp_path / "lambda.h5")
