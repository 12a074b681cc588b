"""`KERAS_BACKEND=jax python -m bench.from_jax MODEL WEIGHTS.npz FOLDER`: a SavedModel, from JAX."""

import sys
from pathlib import Path

import keras
import numpy as np

from bench import networks
from bench.export import Exporter
from bench.models import MODELS


def export(name: str, weights: str, folder: str) -> None:
    model = MODELS[name]
    exporter = Exporter(model)
    exporter.network = networks.untrained(model.network, model.open_shapes, **model.options)
    exporter.network.set_weights(list(np.load(weights).values()))
    assert keras.backend.backend() == "jax"
    exporter.saved_model(Path(folder))


if __name__ == "__main__":
    export(*sys.argv[1:])
