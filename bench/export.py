"""Writes a model's files with TensorFlow: `python -m bench.export MODEL...`.

Each model gets seeded inputs, the oracle's outputs for them, and the same weights as a SavedModel,
a .tflite and an ONNX file. A file that exists is kept.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from bench import networks, photos
from bench.models import INT8, MODELS, TINY, Model

CALIBRATION_SEEDS, TRIAL_SEEDS = range(8), range(100, 300)


class Exporter:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.specs = [tf.TensorSpec(shape, name=name) for name, shape in model.open_shapes.items()]

    @cached_property
    def network(self) -> Any:
        network = networks.build(self.model.network, self.model.open_shapes, **self.model.options)
        if self.model.weights_from:
            photos.load_mobilenet_v2(network, self.model.weights_from)
        return network

    def serve(self, *inputs: Any) -> dict[str, Any]:
        return {"y": self.network(list(inputs) if len(inputs) > 1 else inputs[0], training=False)}

    def samples(self, seed: int) -> dict[str, Any]:
        if self.model.weights_from:
            return {"x": photos.sample(seed, self.model.shapes["x"])}
        rng = np.random.default_rng(seed)
        return {name: networks.sample(rng, shape) for name, shape in self.model.shapes.items()}

    @cached_property
    def frozen(self) -> Any:
        """The SavedModel's signature with its weights as constants, which converters need."""
        self.loaded = tf.saved_model.load(str(self.model.saved_model))
        signature = self.loaded.signatures["serving_default"]
        constant = convert_variables_to_constants_v2(signature, lower_control_flow=False)
        return tf.function(lambda *x: {"y": constant(*x)[0]}, input_signature=self.specs)

    def saved_model(self, path: Path) -> None:
        archive = keras.export.ExportArchive()
        archive.track(self.network)
        archive.add_endpoint("serve", self.serve, self.specs)
        archive.write_out(str(path), verbose=False)

    def from_jax(self, path: Path) -> None:
        """Keras settles its backend as it loads, so this takes a process of its own."""
        with tempfile.NamedTemporaryFile(suffix=".npz") as weights:
            np.savez(weights.name, *self.network.get_weights())
            words = [
                sys.executable,
                "-m",
                "bench.from_jax",
                self.model.name,
                weights.name,
                str(path),
            ]
            subprocess.run(words, check=True, env=os.environ | {"KERAS_BACKEND": "jax"})

    def inputs(self, path: Path) -> None:
        arrays = self.samples(0)
        if self.model.int8:
            scale, zero = self.reference.get_input_details()[0]["quantization"]
            arrays["x"] = np.clip(np.round(arrays["x"] / scale + zero), -128, 127).astype(np.int8)
        np.savez(path, **arrays)

    def expected(self, path: Path) -> None:
        inputs = np.load(self.model.folder / "inputs.npz")
        if self.model.quantized:
            np.savez(path, y=self.reference_result(inputs["x"]))
        else:
            np.savez(path, **self.serve(*inputs.values()))

    @cached_property
    def reference(self) -> Any:
        path = str(self.model.folder / "model.tflite")
        return Interpreter(path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)

    def reference_result(self, x: Any) -> Any:
        self.reference.allocate_tensors()
        self.reference.set_tensor(self.reference.get_input_details()[0]["index"], x)
        self.reference.invoke()
        return self.reference.get_tensor(self.reference.get_output_details()[0]["index"])

    def calibration(self) -> Iterator[list[Any]]:
        return (list(self.samples(seed).values()) for seed in CALIBRATION_SEEDS)

    def float_samples(self, seeds: range, path: Path, with_results: bool = True) -> None:
        """Along a new first axis."""
        arrays = {"x": np.stack([self.samples(seed)["x"] for seed in seeds])}
        if with_results:
            arrays["y"] = np.stack([self.frozen(x)["y"] for x in arrays["x"]])
        np.savez(path, **arrays)

    def tflite(self, path: Path) -> None:
        function = self.frozen.get_concrete_function()
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], self.frozen)
        if self.model.quantized:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if self.model.int8:
            converter.representative_dataset = self.calibration
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        path.write_bytes(converter.convert())

    def onnx(self, path: Path) -> None:
        import tf2onnx  # not among the tests' packages, and int8 models do without it

        tf2onnx.convert.from_function(self.frozen, self.specs, opset=18, output_path=str(path))

    def write(self, name: str | Path, writer: Callable[[Path], None]) -> None:
        path = self.model.folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name("partial." + path.name)
            shutil.rmtree(draft, ignore_errors=True)
            writer(draft)
            draft.rename(path)


def export(model: Model) -> None:
    exporter = Exporter(model)
    exporter.write(model.saved_model, exporter.saved_model)
    if not model.sizes:
        exporter.write("model.tflite", exporter.tflite)
    if not model.quantized and not model.sizes:
        exporter.write("model.onnx", exporter.onnx)
    if model.from_jax:
        exporter.write("from_jax", exporter.from_jax)
    if model in INT8:
        calibration = partial(exporter.float_samples, CALIBRATION_SEEDS, with_results=False)
        exporter.write("calibration.npz", calibration)
        exporter.write("trial.npz", partial(exporter.float_samples, TRIAL_SEEDS))
        x = exporter.samples(0)["x"]
        exporter.write("float/inputs.npz", lambda path: np.savez(path, x=x))
        exporter.write("float/expected.npz", lambda path: np.savez(path, **exporter.frozen(x)))
    exporter.write("inputs.npz", exporter.inputs)
    exporter.write("expected.npz", exporter.expected)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        export((MODELS | {model.name: model for model in TINY})[name])
