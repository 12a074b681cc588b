"""The benchmark's networks, in Keras, with seeded random weights."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from numpy.typing import NDArray

Tensor = Any


def normalized(layer: Any, x: Tensor, relu: bool = True) -> Tensor:
    x = layers.BatchNormalization()(layer(x))
    return layers.ReLU()(x) if relu else x


def conv(x: Tensor, filters: int, size: Any = 3, stride: int = 1, relu: bool = True) -> Tensor:
    return normalized(layers.Conv2D(filters, size, stride, "same", use_bias=False), x, relu)


def classify(x: Tensor, classes: int) -> Tensor:
    return layers.Dense(classes)(layers.GlobalAveragePooling2D()(x))


def mlp(x: Tensor) -> Tensor:
    for width in (256, 128, 64):
        x = layers.Dense(width, "elu")(x)
    return layers.Dense(10, "softmax")(x)


def ds_cnn(x: Tensor) -> Tensor:
    x = conv(x, 64, (10, 4), 2)
    for _ in range(4):
        x = normalized(layers.DepthwiseConv2D(3, padding="same", use_bias=False), x)
        x = conv(x, 64, 1)
    return classify(x, 12)


def mobilenet_v1(x: Tensor) -> Tensor:
    """At a quarter of its width, as for visual wake words."""
    x = conv(x, 8, 3, 2)
    for block, width in enumerate((16, 32, 32, 64, 64, *[128] * 6, 256, 256)):
        stride = 2 if block in (1, 3, 5, 11) else 1
        x = conv(normalized(layers.DepthwiseConv2D(3, stride, "same", use_bias=False), x), width, 1)
    return classify(x, 2)


def small_resnet(x: Tensor, widths: Sequence[int] = (16, 32, 64)) -> Tensor:
    x = conv(x, widths[0])
    for stage, width in enumerate(widths):
        stride = 2 if stage else 1
        branch = conv(conv(x, width, 3, stride), width, relu=False)
        shortcut = layers.Conv2D(width, 1, stride)(x) if stage else x
        x = layers.ReLU()(branch + shortcut)
    return classify(x, 10)


def recurrent(x: Tensor, layer: Any) -> Tensor:
    return layers.Dense(8)(layer(96)(layer(96, return_sequences=True)(x)))


def gelu(x: Tensor) -> Tensor:
    """Spelled with erf: Keras's own uses Erfc, which ONNX lacks."""
    return 0.5 * x * (1.0 + ops.erf(x * 0.5**0.5))


def transformer(x: Tensor, blocks: int = 4, heads: int = 4, hidden: int = 1024) -> Tensor:
    width = x.shape[-1]
    for _ in range(blocks):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(hidden, gelu)(x)))
    return x


def unet(x: Tensor) -> Tensor:
    skips = []
    for width in (16, 32, 64):
        skips.append(conv(x, width))
        x = layers.MaxPooling2D()(skips[-1])
    for skip in reversed(skips):
        width = skip.shape[-1]
        x = conv(layers.Concatenate()([layers.Conv2DTranspose(width, 2, 2)(x), skip]), width)
    return layers.Conv2D(2, 1, activation="sigmoid")(x)


def segmenter(x: Tensor) -> Tensor:
    """Odd channels, dilated convolutions and bilinear resizing."""
    fine = conv(x, 12, 3, 2)
    x = conv(conv(fine, 24, 3, 2), 24, 3, 2)
    for rate in (2, 4):
        x = x + normalized(layers.Conv2D(24, 3, padding="same", dilation_rate=rate), x)
    x = layers.UpSampling2D(4, interpolation="bilinear")(conv(x, 12, 1))
    return layers.UpSampling2D(2, interpolation="bilinear")(layers.Conv2D(17, 1)(x + fine))


def temporal(x: Tensor) -> Tensor:
    """Gated causal convolutions along one axis."""
    x = layers.Conv1D(24, 1)(x)
    for rate in (1, 2, 4, 8, 16, 32):
        signal, gate = (
            layers.Conv1D(24, 3, padding="causal", dilation_rate=rate, activation=activation)(x)
            for activation in ("tanh", "sigmoid")
        )
        x = x + layers.Conv1D(24, 1)(signal * gate)
    return layers.Conv1D(1, 1)(layers.Conv1D(100, 1, activation="relu")(x))


def convnext(x: Tensor) -> Tensor:
    for width, stride in ((40, 4), (80, 2), (160, 2)):
        x = layers.LayerNormalization()(layers.Conv2D(width, stride, stride)(x))
        for _ in range(2):
            y = layers.LayerNormalization()(layers.DepthwiseConv2D(7, padding="same")(x))
            x = x + layers.Dense(width)(layers.Dense(4 * width, gelu)(y))
    return classify(x, 100)


def upscaler(x: Tensor) -> Tensor:
    """One channel in, and one out at three times the size."""
    for width, size in ((56, 5), (12, 1), (12, 3), (12, 3), (12, 3), (56, 1)):
        x = layers.LeakyReLU(0.25)(layers.Conv2D(width, size, padding="same")(x))
    return layers.Conv2DTranspose(1, 9, 3, "same")(x)


def decoder(x: Tensor) -> Tensor:
    """Causal attention over a long sequence."""
    width = x.shape[-1]
    for _ in range(2):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(4, width // 4)(y, y, use_causal_mask=True)
        y = layers.LayerNormalization()(x)
        x = x + layers.Dense(width)(layers.Dense(256, "silu")(y) * layers.Dense(256)(y))
    return x


def application(x: Tensor, make: Any, **options: Any) -> Tensor:
    return make(weights=None, input_tensor=x, classifier_activation=None, **options).output


NETWORKS: dict[str, Callable[..., Tensor]] = {
    "mlp": mlp,
    "ds_cnn": ds_cnn,
    "mobilenet_v1": mobilenet_v1,
    "small_resnet": small_resnet,
    "lstm": partial(recurrent, layer=layers.LSTM),
    "gru": partial(recurrent, layer=layers.GRU),
    "transformer": transformer,
    "unet": unet,
    "segmenter": segmenter,
    "temporal": temporal,
    "convnext": convnext,
    "upscaler": upscaler,
    "decoder": decoder,
    "mobilenet_v2": partial(application, make=keras.applications.MobileNetV2),
    "efficientnet_b0": partial(application, make=keras.applications.EfficientNetB0),
    "resnet50": partial(application, make=keras.applications.ResNet50),
    "matmul": ops.matmul,
}


def sample(rng: np.random.Generator, shape: Sequence[int]) -> NDArray[np.float32]:
    """Noise around a level that differs by example and channel, so that it survives pooling."""
    level = rng.standard_normal([shape[0], *[1] * (len(shape) - 2), shape[-1]], np.float32)
    return rng.standard_normal(shape, np.float32) + level / 2


def calibrate(model: Any, rng: np.random.Generator) -> None:
    """Makes every weight matter, so that a check of the result checks something.

    Fresh biases are zero, and with fresh batch norms the activations of a deep network vanish.
    One training step at momentum 0 gives each batch norm the statistics of its input.
    """
    for weight in model.weights:
        if weight.name in ("bias", "beta", "gamma"):
            weight.assign(weight.numpy() + rng.normal(0, 0.1, weight.shape))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        shape = [dim or 64 for dim in model.input_shape[1:]]
        model(sample(rng, (8, *shape)), training=True)


def untrained(network: str, shapes: dict[str, tuple[int | None, ...]], **options: Any) -> Any:
    inputs = [keras.Input(shape[1:], name=name) for name, shape in shapes.items()]
    return keras.Model(
        inputs if len(inputs) > 1 else inputs[0], NETWORKS[network](*inputs, **options)
    )


def build(network: str, shapes: dict[str, tuple[int | None, ...]], **options: Any) -> Any:
    keras.utils.set_random_seed(0)
    model = untrained(network, shapes, **options)
    calibrate(model, np.random.default_rng(1))
    return model
