"""One model in each format: two products, with an op between them that no framework has.

`Stretch` is my_stretch() of own_ops.c. Each writer returns the words that name the model.
"""

import numpy as np
import tensorflow as tf
from onnx import TensorProto, helper

import harness
from onnx_files import models
from tflite import lite

CODE = harness.ROOT / "tests/own_ops.c"
FACTOR = np.float32(2.5)
RANDOM = np.random.default_rng(0)
X, FIRST, SECOND = (models.floats(RANDOM, *shape) for shape in [(3, 4), (4, 6), (6, 2)])


def expected(x):
    hidden = x @ FIRST
    return [np.abs(hidden * FACTOR @ SECOND), np.int32(-np.sum(hidden > 0, 1))]


def graph_def(folder, has_second=True):
    with tf.Graph().as_default() as graph:
        hidden = tf.matmul(tf.compat.v1.placeholder(tf.float32, X.shape, "x"), FIRST, name="hidden")
        stretched, counts = tf.identity_n([hidden, tf.zeros(3, tf.int32)], "own")
        tf.abs(stretched @ SECOND if has_second else stretched, "y")
        tf.negative(counts, "n")
    made = graph.as_graph_def()
    (node,) = (node for node in made.node if node.name == "own")
    node.op = "Stretch"
    del node.input[1:]
    node.attr.clear()
    node.attr["factor"].f = FACTOR
    (folder / "graph.pb").write_bytes(made.SerializeToString())
    return [folder / "graph.pb", *harness.fetching(["y", "n"])]


def tflite(folder, has_second=True):
    model = lite.Model()
    g = model.main
    x = g.feed(X)
    g.table.tensors[x.index].name = "x"
    hidden = g.op("FULLY_CONNECTED", [x, FIRST.T.copy(), None], "FullyConnected")
    stretched, counts = g.op(
        "Stretch", [hidden], None, ["float32", "int32"], custom=FACTOR.tobytes()
    )
    if has_second:
        stretched = g.op("FULLY_CONNECTED", [stretched, SECOND.T.copy(), None], "FullyConnected")
    g.case("ABS", [stretched])
    g.case("NEG", [counts])
    return [model.save(folder)]


def onnx(folder, has_second=True, dims=X.shape, declares=False):
    g = models.Graph()
    hidden = g.MatMul(g.input("x", dims), FIRST)
    stretched, counts = g.Stretch(hidden, outputs=2, domain="own", factor=float(FACTOR))
    model = g.model(g.Abs(g.MatMul(stretched, SECOND) if has_second else stretched), g.Neg(counts))
    if declares:
        model.graph.value_info.extend(
            [
                helper.make_tensor_value_info(stretched, TensorProto.FLOAT, (3, 6)),
                helper.make_tensor_value_info(counts, TensorProto.INT32, (3,)),
            ]
        )
    return [models.saved(model, folder)]


WRITERS = [graph_def, tflite, onnx]
