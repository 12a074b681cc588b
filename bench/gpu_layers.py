"""Writes a network as calls of cuDNN and cuBLAS: `python -m bench.gpu_layers MODEL FOLDER`.

layers.txt has a line for each call, which bench/native/gpu.cu reads: its kind, the tensor that it
writes, then its numbers. Tensors and weights are offsets into one block of floats, which starts as
floats.bin. Batch norms, biases, residuals and ReLUs are folded into their convolutions.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from keras import layers

from bench import networks
from bench.models import MODELS

NONE = -1
ALIGNMENT = 64


@dataclass
class Call:
    kind: str
    output: int
    numbers: dict[str, float] = field(default_factory=dict)


class Translator:
    def __init__(self) -> None:
        self.arrays: dict[int, Any] = {}
        self.size = 0
        self.calls: list[Call] = []
        self.paddings: dict[int, Any] = {}  # that a tensor's reader is to apply

    def store(self, array: Any) -> int:
        offset, self.size = self.size, self.size + -(-array.size // ALIGNMENT) * ALIGNMENT
        self.arrays[offset] = np.array(array, np.float32)
        return offset

    def call(self, kind: str, shape: Any, **numbers: float) -> int:
        self.calls.append(Call(kind, self.store(np.zeros(shape)), numbers))
        return self.calls[-1].output

    def writer(self, tensor: int) -> Call:
        return next(call for call in self.calls if call.output == tensor)

    def window(self, x: int, size: Any, strides: Any, is_same: bool) -> dict[str, float]:
        """cuDNN pads both sides alike; any other padding is a copy."""
        _, height, width, channels = self.arrays[x].shape
        sides = self.paddings.pop(x, ((0, 0), (0, 0)))
        if is_same:
            totals = [
                max((-(-n // s) - 1) * s + k - n, 0)
                for n, k, s in zip((height, width), size, strides, strict=True)
            ]
            sides = [(total // 2, total - total // 2) for total in totals]
        (top, bottom), (left, right) = sides
        if (top, left) != (bottom, right):
            tall, wide = height + top + bottom, width + left + right
            numbers = {"h": height, "w": width, "c": channels, "wide": wide}
            start = (top * wide + left) * channels
            x = self.call("pad", (1, tall, wide, channels), x=x, start=start, **numbers)
            height, width, top, left = tall, wide, 0, 0
        numbers = {"x": x, "h": height, "w": width, "c": channels, "top": top, "left": left}
        return numbers | {"kh": size[0], "kw": size[1], "stride": strides[0]}

    def conv(self, layer: Any, x: int, shape: Any) -> int:
        kernel = layer.kernel.numpy()
        groups = shape[-1] if isinstance(layer, layers.DepthwiseConv2D) else 1
        kernel = kernel.reshape(*kernel.shape[:2], -1, shape[-1]).transpose(3, 0, 1, 2)
        bias = layer.bias.numpy() if layer.use_bias else np.zeros(shape[-1])
        numbers = self.window(x, layer.kernel_size, layer.strides, layer.padding == "same")
        numbers |= {"filter": self.store(kernel), "bias": self.store(bias), "groups": groups}
        return self.call("conv", shape, **numbers, outputs=shape[-1], residual=NONE, limit=0)

    def batch_norm(self, layer: Any, x: int) -> int:
        numbers = self.writer(x).numbers
        kernel, bias = (self.arrays[int(numbers[name])] for name in ("filter", "bias"))
        scale = layer.gamma.numpy() / np.sqrt(layer.moving_variance.numpy() + layer.epsilon)
        kernel *= scale[:, None, None, None]
        bias[:] = (bias - layer.moving_mean.numpy()) * scale + layer.beta.numpy()
        return x

    def dense(self, x: int, kernel: Any, bias: Any, shape: Any) -> int:
        m, n = int(np.prod(shape[:-1])), shape[-1]
        numbers = {"m": m, "n": n, "k": kernel.size // n, "residual": NONE, "gelu": 0}
        return self.call(
            "dense", shape, x=x, w=self.store(kernel), bias=self.store(bias), **numbers
        )

    def attention(self, layer: Any, x: int, shape: Any) -> int:
        """One product gives the queries, the keys and the values."""
        _, tokens, width = shape
        parts = (layer.query_dense, layer.key_dense, layer.value_dense)
        kernel = np.stack([part.kernel.numpy() for part in parts], 1)
        bias = np.stack([part.bias.numpy() for part in parts])
        x = self.dense(x, kernel, bias, (tokens, 3 * width))
        scores = self.store(np.zeros((layer.num_heads, tokens, tokens)))
        numbers = {"tokens": tokens, "heads": layer.num_heads, "depth": layer.key_dim}
        x = self.call("attention", shape, x=x, scores=scores, **numbers)
        last = layer.output_dense
        return self.dense(x, last.kernel.numpy(), last.bias.numpy(), shape)

    def translate(self, layer: Any, inputs: list[int], shape: Any) -> int:
        x = inputs[0]
        if isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D):
            return self.conv(layer, x, shape)
        if isinstance(layer, layers.BatchNormalization):
            return self.batch_norm(layer, x)
        if isinstance(layer, layers.MultiHeadAttention):
            return self.attention(layer, x, shape)
        if isinstance(layer, layers.ZeroPadding2D):
            self.paddings[x] = layer.padding
        elif isinstance(layer, layers.ReLU | layers.Activation):
            self.writer(x).numbers["limit"] = getattr(layer, "max_value", None) or np.inf
        elif type(layer).__name__ == "Add":
            residual, x = sorted(inputs)
            self.writer(x).numbers["residual"] = residual
        elif isinstance(layer, layers.MaxPooling2D):
            numbers = self.window(x, layer.pool_size, layer.strides, False)
            x = self.call("pool", shape, **numbers, mean=0)
        elif isinstance(layer, layers.GlobalAveragePooling2D):
            numbers = self.window(x, self.arrays[x].shape[1:3], (1, 1), False)
            x = self.call("pool", shape, **numbers, mean=1)
        elif isinstance(layer, layers.Dense):
            x = self.dense(x, layer.kernel.numpy(), layer.bias.numpy(), shape)
            self.writer(x).numbers["gelu"] = int(layer.activation is networks.gelu)
        elif isinstance(layer, layers.LayerNormalization):
            gamma, beta = self.store(layer.gamma.numpy()), self.store(layer.beta.numpy())
            numbers = {"rows": shape[-2], "width": shape[-1], "epsilon": layer.epsilon}
            x = self.call("norm", shape, x=x, gamma=gamma, beta=beta, **numbers)
        else:
            raise ValueError(f"no call for the layer {layer.name}")
        return x

    def network(self, network: Any, x: int) -> None:
        places = {id(network.inputs[0]): x}
        for layer in network.operations[1:]:
            inputs = layer.input if isinstance(layer.input, list) else [layer.input]
            shape = (1, *layer.output.shape[1:])
            places[id(layer.output)] = self.translate(layer, [places[id(i)] for i in inputs], shape)


def write(name: str, folder: Path) -> None:
    """The inputs come first, and the last line has the expected output."""
    model, translator = MODELS[name], Translator()
    with np.load(model.folder / "inputs.npz") as arrays:
        inputs = [translator.store(arrays[key]) for key in model.shapes]
    with np.load(model.folder / "expected.npz") as arrays:
        (expected,) = arrays.values()
    if model.network == "matmul":
        (m, k), (_, n) = model.shapes.values()
        numbers = {"m": m, "n": n, "k": k, "bias": NONE, "residual": NONE, "gelu": 0}
        translator.call("dense", (m, n), x=inputs[0], w=inputs[1], **numbers)
    else:
        translator.network(networks.build(model.network, model.open_shapes), inputs[0])
    check = {"expected": translator.store(expected), "count": expected.size, "second": inputs[-1]}
    translator.calls.append(Call("check", translator.calls[-1].output, check))

    floats = np.zeros(translator.size, np.float32)
    for offset, array in translator.arrays.items():
        floats[offset : offset + array.size] = array.ravel()
    floats.tofile(folder / "floats.bin")
    lines = [
        " ".join([call.kind, str(call.output), *(f"{k} {v}" for k, v in call.numbers.items())])
        for call in translator.calls
    ]
    (folder / "layers.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
