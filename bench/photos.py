"""What an image network needs for a fair test of quantising: trained weights, and photographs."""

from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

# Those that come with scikit-image, and are in the public domain or under CC0.
PHOTOS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg"]
PHOTOS += ["camera.png", "coins.png", "brick.png", "clock_motion.png"]
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def sample(seed: int, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """A random square of one of the photographs."""
    rng = np.random.default_rng(seed)
    file = distribution("scikit-image").locate_file(f"skimage/data/{PHOTOS[seed % len(PHOTOS)]}")
    photo = tf.io.decode_image(Path(str(file)).read_bytes(), channels=3)
    side = int(min(photo.shape[:2]) * rng.uniform(0.6, 1))
    top, left = (rng.integers(size - side + 1) for size in photo.shape[:2])
    square = tf.image.resize(photo[None, top : top + side, left : left + side], shape[1:3])
    return np.asarray((square.numpy() / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION, np.float32)


def timm_layers() -> list[str]:
    """Those of its MobileNetV2, in order."""
    names = ["conv_stem", "bn1"]
    for stage, blocks in enumerate((1, 2, 3, 4, 3, 3, 1)):
        parts = "conv_pw bn1 conv_dw bn2 conv_pwl bn3" if stage else "conv_dw bn1 conv_pw bn2"
        names += [f"blocks.{stage}.{i}.{part}" for i in range(blocks) for part in parts.split()]
    return [*names, "conv_head", "bn2", "classifier"]


def load_mobilenet_v2(network: Any, repository: str) -> None:
    """Gives Keras's network the weights that timm trained."""
    from huggingface_hub import hf_hub_download  # not among the tests' packages
    from safetensors.numpy import load_file

    stored = load_file(hf_hub_download(repository, "model.safetensors"))
    layers = [layer for layer in network.layers if layer.weights]
    for layer, name in zip(layers, timm_layers(), strict=True):
        weight = stored[f"{name}.weight"]
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.epsilon = 1e-5
            others = (stored[f"{name}.{part}"] for part in ("bias", "running_mean", "running_var"))
            layer.set_weights([weight, *others])
        elif isinstance(layer, keras.layers.Dense):
            layer.set_weights([weight.T, stored[f"{name}.bias"]])
        elif isinstance(layer, keras.layers.DepthwiseConv2D):
            layer.set_weights([weight.transpose(2, 3, 0, 1)])
        else:
            layer.set_weights([weight.transpose(2, 3, 1, 0)])
