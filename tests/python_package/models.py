"""Small ONNX models, which cost next to nothing to make."""

import sys

import numpy as np
import onnx

import harness


def parsed(graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> g {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def saved(path, graph, **weights):
    onnx.save(parsed(graph, **weights), path)
    return path


def dense(path, inputs=6, outputs=4, seed=0):
    """y = relu(x @ weights), for any number of rows. Returns the weights."""
    weights = np.random.default_rng(seed).standard_normal((inputs, outputs), np.float32)
    graph = f"(float[rows, {inputs}] x) => (float[rows, {outputs}] y)"
    saved(path, graph + "{ product = MatMul(x, w) y = Relu(product) }", w=weights)
    return weights


def command(*words, **options):
    """The `ingot` that pip installs."""
    return harness.command(sys.executable, "-m", "ingot", *words, **options)
