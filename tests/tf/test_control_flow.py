"""Loops, branches, lists and assertions, in TensorFlow 2's form and in TensorFlow 1's."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import convert_to_constants, function
from tensorflow.python.ops import list_ops

import harness
from front_end import evaluate, ir, ports, refusal
from graphs import floats, graph, named, v1, write_graph
from harness import fetching

both_forms = pytest.mark.parametrize("dataflow", [False, True], ids=["functions", "dataflow"])


def collatz_steps(start):
    def step(n, count):
        return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), count + 1

    return tf.while_loop(lambda n, _: n > 1, step, [start, 0])[1]


def nested_loops(x, n):
    def outer(i, total):
        def inner(j, row):
            return j + 1, tf.cond(j < 2, lambda: tf.tanh(row + x[0]), lambda: row * 0.5)

        return i + 1, total + tf.while_loop(lambda j, _: j <= i, inner, [0, total])[1]

    return tf.while_loop(lambda i, _: i < n, outer, [0, x[1]])[1]


def nested_conds(x, n):
    def deep():
        a, b = tf.cond(x[0, 0] > 0, lambda: (x + 1, n), lambda: (x - 1, -n))
        return a * 2, b + collatz_steps(n)

    a, b = tf.cond(n > 2, deep, lambda: (tf.zeros_like(x), 7))
    return tf.cond(n > 2, lambda: a + tf.cast(b, tf.float32), lambda: a - 1)


def growing_array(x):
    def step(i, array):
        return i + 1, array.write(i, x[i] * tf.cast(i, tf.float32))

    array = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    return tf.while_loop(lambda i, _: i < 4, step, [0, array])[1].stack()


def growing_tensor(x):
    invariants = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    return tf.while_loop(
        lambda i, _: i < 3, lambda i, rows: (i + 1, tf.concat([rows, x[:i]], 0)), [1, x], invariants
    )[1]


def partly_written(x, n):
    array = tf.TensorArray(tf.float32, size=8, element_shape=[3])

    def step(i, array):
        return i + 1, tf.cond(i > 0, lambda: array.write(i, x[i % 4]), lambda: array)

    return tf.while_loop(lambda i, _: i < n, step, [0, array])[1].stack()


@both_forms
def test_loops_and_conds(rng, dataflow):
    with graph(dataflow) as g:
        x = v1.placeholder(tf.float32, [4, 3], "x")
        results = {}
        for name in "n", "m":
            n = v1.placeholder(tf.int32, [], name)
            results |= {
                f"{name}_collatz": collatz_steps(n),
                f"{name}_loops": nested_loops(x, n),
                f"{name}_conds": nested_conds(x, n),
                f"{name}_partly": partly_written(x, n),
                f"{name}_case": tf.switch_case(n, [lambda: x, lambda: -x, lambda: x * x]),
            }
        array = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [2, 2])
        fetches = named(
            **results,
            grown=growing_array(x),
            reshaped=growing_tensor(x),
            scanned=tf.scan(lambda a, row: a * 0.5 + row, x, reverse=True),
            mapped=tf.map_fn(lambda row: tf.map_fn(tf.sin, row), x),
            never=tf.while_loop(lambda _: False, lambda y: [y + 1], [x])[0],
            swapped=tf.while_loop(lambda i, *_: i < 3, lambda i, a, b: (i + 1, b, a), [0, x, -x])[
                1
            ],
            concatenated=array.concat(),
            gathered=tf.TensorArray(tf.float32, 4).unstack(x).gather([3, 1]),
        )
    ops = {node.op for node in g.as_graph_def().node}
    assert ("NextIteration" in ops) == dataflow
    inputs = {"x": floats(rng, 4, 3), "n": np.int32(6), "m": np.int32(0)}
    harness.check_graph(g.as_graph_def(), inputs, fetches)


@both_forms
def test_loops_stay_loops_and_branches_branches(tmp_path, dataflow):
    with graph(dataflow) as g:
        x, n = v1.placeholder(tf.float32, [4, 3], "x"), v1.placeholder(tf.int32, [], "n")
        named(grown=growing_array(x), conds=nested_conds(x, n))
    model = write_graph(tmp_path / "graph.pb", g.as_graph_def())
    lowered = ["compile", model, "--emit", "lowered-ir", "--fetch"]
    assert harness.ingot(*lowered, "grown").stdout.count("= while ") == 1
    assert harness.ingot(*lowered, "conds").stdout.count("= case ") >= 4


@both_forms
def test_a_constant_branch_takes_everything_inside_with_it(tmp_path, dataflow):
    with graph(dataflow) as g:
        x = v1.placeholder(tf.float32, [3], "x")
        rate = v1.placeholder(tf.float32, name="rate")
        noise = v1.placeholder(tf.float32, [3], name="noise")
        training = v1.placeholder_with_default(False, [], "training")
        average = tf.Variable([0.0] * 3)

        def train():
            with tf.control_dependencies([average.assign_add(x)]):
                return tf.linalg.svd(tf.linalg.diag(x * rate + noise), compute_uv=False)

        named(y=tf.cond(training, train, lambda: x * 2))
    model = write_graph(tmp_path / "graph.pb", g.as_graph_def())
    assert ports(model, "--fetch", "y") == ['input "x" : float32[3]', 'output "y" : float32[3]']
    assert "Svd" in refusal(model, "--fetch", "y", "--feed", "training", "--feed", "rate=3")


def test_bare_switch_and_merge(tmp_path):
    with graph(dataflow=True) as g:
        x, p = v1.placeholder(tf.float32, [2], "x"), v1.placeholder(tf.bool, [], "p")
        no, yes = tf.raw_ops.Switch(data=x, pred=p)
        merged, index = tf.raw_ops.Merge(inputs=[yes * 2, no + 1])
        off, on = tf.raw_ops.Switch(data=x, pred=True)
        three = tf.raw_ops.Merge(inputs=[-off, off * 2, on * 3])
        fetches = named(merged=merged, index=index, on=on, third=three[0], place=three[1])
        named(off=off, unjoined=yes)
    for p in True, False:
        inputs = {"x": np.float32([1, 5]), "p": np.bool_(p)}
        harness.check_graph(g.as_graph_def(), inputs, fetches, "--reference")
    model = write_graph(tmp_path / "graph.pb", g.as_graph_def())
    assert "not taken" in refusal(model, "--fetch", "off")
    assert "no Merge" in refusal(model, "--fetch", "unjoined")


def test_tensor_lists(rng):
    def lists(x, i):
        items = list_ops.tensor_list_from_tensor(x, [3])
        pushed = list_ops.tensor_list_push_back(items, x[0] * 2)
        popped, last = list_ops.tensor_list_pop_back(items, tf.float32)
        scattered = list_ops.tensor_list_scatter(x, [4, 0, 2, 1], element_shape=[3])
        spectrum = tf.TensorArray(tf.complex64, 2).write(i, tf.complex(x[0], x[1]))
        return [
            *(
                list_ops.tensor_list_stack(each, tf.float32)
                for each in (
                    pushed,
                    popped,
                    scattered,
                    list_ops.tensor_list_set_item(items, i, -x[3]),
                    list_ops.tensor_list_resize(items, 6),
                    list_ops.tensor_list_resize(items, 2),
                    list_ops.tensor_list_scatter(x[:2], [3, i], input_handle=items),
                    list_ops.tensor_list_split(x, [2, 3], [2, 2]),
                )
            ),
            last,
            list_ops.tensor_list_length(pushed),
            list_ops.tensor_list_element_shape(items, tf.int32),
            list_ops.tensor_list_get_item(items, i, tf.float32),
            list_ops.tensor_list_gather(items, [i, 3, i], tf.float32),
            list_ops.tensor_list_concat(items, tf.float32),
            spectrum.stack(),
        ]

    harness.check_function(lists, floats(rng, 4, 3), np.int32(1))


@both_forms
def test_a_failed_assertion_ends_the_run(tmp_path, dataflow):
    with graph(dataflow) as g:
        x = v1.placeholder(tf.float32, [2], "x")
        with tf.control_dependencies([tf.debugging.Assert(x[0] > 0, ["x must be positive", x])]):
            named(y=v1.Print(x * 2, [x]))
    model = write_graph(tmp_path / "graph.pb", g.as_graph_def())
    assert evaluate(model, {"x": np.float32([1, 2])})["y"].tolist() == [2, 4]
    np.save(tmp_path / "x.npy", np.float32([-1, 2]))
    assert "x must be positive" in harness.refusal("run", model, "--input", f"x={tmp_path}/x.npy")


@both_forms
def test_shapes_that_nothing_bounds_are_refused(tmp_path, dataflow):
    with graph(dataflow) as g:
        x, n = v1.placeholder(tf.float32, [4], "x"), v1.placeholder(tf.int32, [], "n")
        invariants = [tf.TensorShape([]), tf.TensorShape([None])]
        doubled = tf.while_loop(
            lambda i, _: i < n, lambda i, y: (i + 1, tf.concat([y, y], 0)), [0, x], invariants
        )
        named(
            odd=tf.linalg.sqrtm(tf.reshape(x, [2, 2], name="square"), name="root") + 1,
            doubled=doubled[1],
            either=tf.cond(n > 0, lambda: x, lambda: x[0]),
            count=doubled[0],
        )
    model = write_graph(tmp_path / "graph.pb", g.as_graph_def())
    message = refusal(model, *fetching(["odd", "count"]))
    assert "MatrixSquareRoot at 'root': not supported" in message
    assert "--feed root=float32:" in message
    assert "--fetch square" not in message and "--fetch count" in message
    assert "float32[4] keeps growing" in refusal(model, "--fetch", "doubled")
    assert "float32[] or float32[4]" in refusal(model, "--fetch", "either")
    assert "= while " in ir(model, "--fetch", "count")


def test_calls_inside_a_dataflow_cond():
    with graph(dataflow=True) as g:
        x = v1.placeholder(tf.float32, [2], "x")
        both = function.Defun(tf.float32, tf.float32, func_name="both")(lambda a, b: (a + b, a * b))
        pair = tf.function(lambda y: (tf.constant([1.0, 2.0]), y))
        fetches = named(
            by_name=tf.cond(x[0] > 0, lambda: both(x, x)[1], lambda: both(1.0, 2.0)[0] * x),
            constant=tf.cond(x[0] > 0, lambda: pair(x)[0], lambda: pair(-x)[1]),
        )
    # TensorFlow is no oracle here: it lets the constant escape from the side that is not taken.
    for x, want in ([3, 4], [[9, 16], [1, 2]]), ([-3, 4], [[-9, 12], [3, -4]]):
        got = harness.run_graph(g.as_graph_def(), {"x": np.float32(x)}, fetches, "--reference")
        assert [each.tolist() for each in got.values()] == want


def test_a_function_that_tensorflow_froze_and_lowered(rng):
    weights = tf.Variable(floats(rng, 4, 3))

    def model(x, n):
        tf.debugging.assert_non_negative(n)
        sides = [lambda: nested_loops(x, 3), lambda: x[0], lambda: nested_conds(x * weights, n)[1]]
        return tf.switch_case(n, sides)

    specs = tf.TensorSpec([4, 3], name="x"), tf.TensorSpec([], tf.int32, "n")
    frozen = convert_to_constants.convert_variables_to_constants_v2(
        tf.function(model, autograph=False).get_concrete_function(*specs)
    ).graph.as_graph_def()
    assert {"_SwitchN", "Switch", "Enter"} <= {node.op for node in frozen.node}
    for n in 0, 1, 5:
        inputs = {"x": floats(rng, 4, 3), "n": np.int32(n)}
        harness.check_graph(frozen, inputs, ["Identity"], "--reference")


def test_gradients_through_a_loop_and_a_cond(rng):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.while_loop(lambda i, _: i < 4, lambda i, y: (i + 1, tf.sin(y * x)), [0, x])[1]
            z = tf.cond(x[0] > 0, lambda: y * y, lambda: tf.exp(y))
        return tape.gradient(z, x)

    harness.check_function(lambda x: [gradient(x), gradient(-x)], floats(rng, 3))
