"""The usual combiners and comparators become primitives, however long the axis."""

import numpy as np
import pytest
import tensorflow as tf

import harness
from ops import xla_cases as cases

FLOATS, INTEGERS = np.zeros((3, 50), np.float32), np.zeros((3, 50), np.int32)
USUAL = {
    "sum": ("reduce", cases.reduce(tf.add, [1], 0), FLOATS),
    "halves": ("reduce", cases.reduce(tf.add, [1], 0), np.float16(FLOATS)),
    "argmax": ("reduce", cases.reduce(cases.arg_best(tf.greater), [1], -9, 0), FLOATS, INTEGERS),
    "cumsum": ("scan", cases.window(tf.add, 0, [1, 50], padding=[[0, 0], [0, 49]]), FLOATS),
    "average": ("pool", cases.window(tf.add, 0, [1, 40]), FLOATS),
    "put": ("scatter", cases.scatter(lambda _, y: y, [1], [0], [0], 1), FLOATS, [0, 1, 2], FLOATS),
    "one": ("dynamic_update", cases.scatter(tf.add, [0], [0], [0], 0), FLOATS, [1], FLOATS[0]),
    "keys": ("argsort", cases.sort(cases.by_two_keys, 1), INTEGERS, FLOATS),
}


@pytest.mark.parametrize("name", USUAL)
def test_no_loop_is_needed(name, tmp_path):
    primitive, build, *arrays = USUAL[name]
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in map(np.asarray, arrays)]
        fetches = [y.name for y in tf.nest.flatten(build(*inputs))]
    (tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
    words = [*harness.fetching(fetches), "--emit", "lowered-ir"]
    program = harness.ingot("compile", tmp_path / "g.pb", *words).stdout
    assert f"= {primitive} " in program
    assert "while" not in program
