"""KERAS_BACKEND=jax python -m jax_files.keras_models FOLDER: exports three networks."""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

RNG = np.random.default_rng(0)


def convolutional(x):
    x = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(16, 3, 2, "same")(x)))
    x = layers.MaxPooling2D()(x + layers.SeparableConv2D(16, 3, padding="same")(x))
    x = layers.AveragePooling2D(3, 2, "same")(layers.Conv2DTranspose(8, 2, 2)(x))
    return layers.Dense(5, "softmax")(layers.GlobalAveragePooling2D()(layers.UpSampling2D()(x)))


def recurrent(x):
    x = layers.Bidirectional(layers.LSTM(8, return_sequences=True))(x)
    return layers.Dense(3)(layers.GRU(8)(layers.Conv1D(8, 3, padding="causal")(x)))


def attentive(ids):
    x = layers.Embedding(50, 32, mask_zero=True)(ids)
    x = layers.LayerNormalization()(
        x + layers.MultiHeadAttention(2, 16)(x, x, use_causal_mask=True)
    )
    return layers.Dense(32)(layers.Dropout(0.5)(layers.Dense(64, "gelu")(x)))


def main(folder):
    for network, x in (
        (convolutional, RNG.standard_normal((3, 16, 16, 3), np.float32)),
        (recurrent, RNG.standard_normal((3, 9, 4), np.float32)),
        (attentive, RNG.integers(1, 50, (3, 20), np.int32)),
    ):
        given = keras.Input(x.shape[1:], dtype=x.dtype.name, name="x")
        model = keras.Model(given, network(given))
        np.savez(Path(folder, f"{network.__name__}.npz"), x=x, y=model(x))
        model.export(str(Path(folder, network.__name__)), verbose=False)


if __name__ == "__main__":
    main(sys.argv[1])
