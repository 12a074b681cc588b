"""JAX functions, PyTorch modules, and Keras on JAX."""

import functools
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import harness
import ingot
from bench.models import CACHE
from python_package import models


@pytest.mark.slow
def test_pytorch_modules(monkeypatch):
    python = CACHE / "torch/bin/python"
    if not python.exists():
        pytest.skip("the set-up could not install PyTorch")
    monkeypatch.setenv("PYTHONPATH", str(harness.ROOT / "tests"), prepend=os.pathsep)
    harness.command(python, Path(__file__).with_name("with_pytorch.py"))


def network(parameters, x, batch, squares=False):
    hidden = jax.nn.relu(x @ parameters["w"]) + batch["bias"]
    return {"scores": hidden**2 if squares else hidden, "rows": jnp.sum(x, 1)}


def test_a_jax_function_with_varying_sizes(rng):
    function = functools.partial(network, {"w": rng.standard_normal((4, 3), np.float32)})
    batch = {"bias": jnp.ones(3), "unused": np.zeros(2)}
    sizes = {"feed": {"x": ("n", 4)}, "dim": {"n": (1, 16)}}
    model = ingot.load(function, (np.ones((1, 4)), batch, True), **sizes)
    assert list(model.inputs) == ["x", "batch_bias", "batch_unused"]
    for rows in (1, 5, 16):
        x = rng.standard_normal((rows, 4), np.float32)
        harness.assert_all_close(model(jnp.asarray(x), *batch.values()), function(x, batch, True))


def test_verifying_names_a_line_of_a_jax_function(rng, tmp_path):
    weights = rng.standard_normal((64, 64), np.float32)

    @jax.jit
    def function(x):
        return jnp.sin(jnp.tanh(x) @ weights)

    x = rng.standard_normal((2, 64), np.float32)
    quickly = {"seconds": 0, "reference": True}
    assert ingot.verify(function, x, **quickly)
    first = ingot.verify(function, x, quantize="int4-weights", **quickly).first
    assert first.op == "dot_general"
    assert f"test_frameworks.py:{function.__wrapped__.__code__.co_firstlineno + 2}" in first.name

    exported = jax.export.export(jax.jit(lambda _, x: (function(x), x)))(x[0], x)
    (tmp_path / "m.jax").write_bytes(exported.serialize())
    for model in (exported, tmp_path / "m.jax"):
        assert ingot.verify(model, x, **quickly)
    assert not ingot.verify(exported, x, quantize="int4-weights", **quickly)


@pytest.mark.slow
def test_a_keras_file_on_jax(tmp_path, monkeypatch):
    import keras

    layers = keras.Input((None, 4), name="x"), keras.layers.Conv1D(3, 1), keras.layers.Dropout(0.5)
    model, x = keras.Sequential(layers), np.ones((2, 5, 4), "f")
    model.save(tmp_path / "m.keras")
    np.save(tmp_path / "x.npy", x)
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    models.command("run", "m.keras", "--input", "x=x.npy", "-o", "y.npy", cwd=tmp_path)
    harness.assert_close(np.load(tmp_path / "y.npy"), model(x))
    models.command(
        "compile", "m.keras", "--feed=x=1x{t}x4", "--dim=t=1..9", "-o", "m", cwd=tmp_path
    )
    assert "M_T_MAX" in (tmp_path / "m.h").read_text()
