"""Small GraphDefs for the tests of the commands and of the generated files."""

import numpy as np
import tensorflow as tf

from graphs import graph_file, v1


def dense(path, inputs=6, outputs=4, seed=0):
    """y = relu(x @ weights), for any number of rows. Returns the weights."""
    weights = np.random.default_rng(seed).standard_normal((inputs, outputs), np.float32)
    with graph_file(path):
        tf.nn.relu(v1.placeholder(tf.float32, [None, inputs], "x") @ weights, "y")
    return weights


def lookup(path):
    """y = table[index], which fails for an index outside 0..2."""
    with graph_file(path):
        tf.gather([10.0, 20.0, 30.0], v1.placeholder(tf.int32, [], "index"), name="y")


def accumulator(folder):
    """A SavedModel that adds scale * x to `total` and returns it. They start as 2 and [1, 2]."""
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0], name="total")
    module.scale = tf.Variable(2.0, name="scale")

    @tf.function(input_signature=[tf.TensorSpec([2], tf.float32, "x")])
    def serve(x):
        return {"y": module.total.assign_add(module.scale * x)}

    tf.saved_model.save(module, str(folder), signatures=serve)
    return folder
