"""Building, writing and reading TensorFlow 1 graphs."""

from contextlib import contextmanager

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

v1 = tf.compat.v1


@contextmanager
def control_flow_as(dataflow):
    """With `dataflow`, the loops and conds made inside are Switch and Merge nodes."""
    if dataflow:
        v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


@contextmanager
def graph(dataflow=False):
    """A new default graph."""
    with control_flow_as(dataflow), tf.Graph().as_default() as made:
        yield made


@contextmanager
def graph_file(path):
    """Writes the ops made inside to `path`."""
    with graph() as made:
        yield made
    write_graph(path, made.as_graph_def())


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def named(**tensors):
    """Gives each tensor a node of that name, and returns the names."""
    return [tf.identity(tensor, name=name).op.name for name, tensor in tensors.items()]


def read_graph(path):
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), v1.GraphDef())
    return v1.GraphDef.FromString(path.read_bytes())


def write_graph(path, graph_def):
    if path.suffix == ".pbtxt":
        path.write_text(text_format.MessageToString(graph_def))
    else:
        path.write_bytes(graph_def.SerializeToString())
    return path


def ops_of(graph_def):
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    return {node.op for body in bodies for node in body}
