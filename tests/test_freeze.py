"""ingot freeze and freeze_graph: TensorFlow loads the result and computes the same outputs."""

import numpy as np
import pytest
import tensorflow as tf

import harness
from graphs import control_flow_as, ops_of, read_graph, v1, write_graph

STATEFUL_OPS = {"VariableV2", "VarHandleOp", "ReadVariableOp", "ResourceGather", "RefSwitch"}
X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)


def variable(name, shape, resource=True, **options):
    initializer = v1.random_uniform_initializer(0.5, 1.5, seed=len(name))
    return v1.get_variable(name, shape, initializer=initializer, use_resource=resource, **options)


def train(folder, build, feeds=({},), write_version=2, with_saver_ops=True):
    """Saves the graph that `build(x)` makes. Returns its output 'y' for each of the feeds."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.identity(build(v1.placeholder(tf.float32, [None, 3], "x")), "y")
        bare = graph.as_graph_def(add_shapes=True)
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver(write_version=write_version)
        saver.save(session, str(folder / "model"))
        write_graph(folder / "graph.pb", graph.as_graph_def() if with_saver_ops else bare)
        (folder / "saver.pbtxt").write_text(str(saver.saver_def))
        return [session.run("y:0", {"x:0": X, **feed}) for feed in feeds]


def check_frozen(path, wanted, feeds=({},)):
    graph = read_graph(path)
    assert not ops_of(graph) & STATEFUL_OPS
    for feed, want in zip(feeds, wanted, strict=True):
        harness.assert_close(harness.tensorflow_run(graph, {"x": X, **feed}, ["y"])["y"], want)
    return graph


def freeze_and_check(folder, build, feeds=({},)):
    wanted = train(folder, build, feeds)
    harness.ingot("freeze", folder / "model.meta", "--fetch", "y", "-o", folder / "frozen.pb")
    return check_frozen(folder / "frozen.pb", wanted, feeds)


@pytest.fixture(params=["switches", "functions"])
def control_flow(request):
    with control_flow_as(dataflow=request.param == "switches"):
        yield request.param


def dense(x):
    with tf.device("/cpu:0"):
        return x @ variable("w", [3, 2], resource=False) + variable("bias", [2])


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--input_graph=graph.pb --input_binary=true", {}),
        ("--input_graph graph.pb --input_binary", {"with_saver_ops": False}),
        ("--input_graph=graph.pb --input_saver=saver.pbtxt", {}),
        ("--input_graph=graph.pb --checkpoint_version=1", {"write_version": 1}),
        ("--input_meta_graph=model.meta --input_binary True", {}),
    ],
)
def test_freeze_graph_takes_each_kind_of_input(tmp_path, flags, options):
    wanted = train(tmp_path, dense, **options)
    common = ["--input_checkpoint=model", "--output_node_names=y", "--output_graph=frozen.pb"]
    harness.ingot("freeze_graph", *flags.split(), *common, cwd=tmp_path)
    graph = check_frozen(tmp_path / "frozen.pb", wanted)
    assert not any(node.device for node in graph.node)


def test_text_output_keeps_devices_and_versions(tmp_path):
    wanted = train(tmp_path, dense)
    harness.ingot("freeze", tmp_path, "-o", tmp_path / "frozen.pbtxt")
    graph = check_frozen(tmp_path / "frozen.pbtxt", wanted)
    assert {node.name: node.device for node in graph.node}["w"] == "/device:CPU:0"
    assert graph.versions == read_graph(tmp_path / "graph.pb").versions


@pytest.mark.parametrize("flag", ["--variable_names_whitelist=w", "--variable_names_denylist=bias"])
def test_allow_and_deny_lists(tmp_path, flag):
    train(tmp_path, dense)
    flags = "--input_graph=graph.pb --input_checkpoint=model --output_node_names=y"
    harness.ingot("freeze_graph", *flags.split(), flag, "--output_graph=out.pb", cwd=tmp_path)
    ops = {node.name: node.op for node in read_graph(tmp_path / "out.pb").node}
    assert (ops["w"], ops["bias"]) == ("Const", "VarHandleOp")


@pytest.mark.parametrize(
    ("control_flow", "resource"),
    [("switches", False), ("switches", True), ("functions", True)],
    indirect=["control_flow"],
)
def test_batch_norm_under_a_cond(tmp_path, control_flow, resource):
    def build(x):
        mean, variance = variable("mean", [3], resource), variable("variance", [3], resource)

        def training():
            batch_mean, batch_variance = tf.nn.moments(x, [0])
            updates = [
                v1.assign_sub(mean, 0.1 * (mean - batch_mean)),
                v1.assign(variance, 0.9 * variance + 0.1 * batch_variance),
            ]
            with tf.control_dependencies(updates):
                return tf.nn.batch_normalization(x, batch_mean, batch_variance, None, None, 1e-3)

        return tf.cond(
            v1.placeholder_with_default(False, [], "is_training"),
            training,
            lambda: tf.nn.batch_normalization(x, mean, variance, None, None, 1e-3),
        )

    freeze_and_check(tmp_path, build, [{}, {"is_training:0": True}])


@pytest.mark.parametrize("resource", [False, True])
def test_variables_inside_loops(tmp_path, control_flow, resource):
    def build(x):
        w, table = variable("w", [3, 3], resource), variable("table", [5, 3], resource)

        def body(i, h):
            h = tf.cond(i > 0, lambda: h @ w, lambda: h)
            return i + 1, tf.tanh(h + tf.gather(table, i))

        return tf.while_loop(lambda i, _: i < 3, body, [0, x])[1]

    freeze_and_check(tmp_path, build)
    got = harness.run(tmp_path / "frozen.pb", {"x": X}, "--fetch", "y", "--reference")
    want = harness.tensorflow_run(read_graph(tmp_path / "frozen.pb"), {"x": X}, ["y"])
    harness.assert_all_close(got, want)


def test_embeddings(tmp_path):
    def build(x):
        table = variable("table", [6, 3])
        size = tf.cast(tf.raw_ops.VariableShape(input=table.handle)[0], tf.float32)
        rows = tf.nn.embedding_lookup(table, np.int64([5, 0, 0, 2])) + table.gather_nd([[1]])
        picked = table.sparse_read([1]) + tf.reduce_sum(
            tf.gather(table, np.int32([[2], [1], [0], [0], [1], [2]]), batch_dims=1)
        )
        return (x + rows + picked) * size * tf.cast(table.is_initialized(), tf.float32)

    assert {"GatherV2", "GatherNd"} <= ops_of(freeze_and_check(tmp_path, build))


def test_stale_colocation(tmp_path):
    def build(x):
        with v1.colocate_with(variable("unused", [1])):
            return x * variable("scale", [3])

    graph = freeze_and_check(tmp_path, build)
    assert "unused" not in str(graph)


@pytest.mark.parametrize("with_saver_ops", [True, False])
@pytest.mark.parametrize("resource", [False, True])
def test_partitioned_variables(tmp_path, with_saver_ops, resource):
    def build(x):
        table = variable("table", [100, 3], resource, partitioner=v1.fixed_size_partitioner(3))
        w = variable("w", [3, 5], resource, partitioner=v1.fixed_size_partitioner(2, axis=1))
        return (x + v1.nn.embedding_lookup(table, [99, 3, 70, 34], "div")) @ w

    wanted = train(tmp_path, build, with_saver_ops=with_saver_ops)
    flags = "graph.pb --checkpoint model --fetch y -o frozen.pb"
    harness.ingot("freeze", *flags.split(), cwd=tmp_path)
    check_frozen(tmp_path / "frozen.pb", wanted)


def test_initializer_nodes_give_values_that_the_checkpoint_lacks(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        w = variable("w", [3])
        local = v1.Variable([1.0, 2, 3], collections=[v1.GraphKeys.LOCAL_VARIABLES], name="local")
        y = tf.multiply(v1.placeholder(tf.float32, name="x") + local, w, "y")
        session.run([w.initializer, tf.group(local.initializer, name="setup")])
        v1.train.Saver().save(session, str(tmp_path / "model"))
        want = session.run(y, {"x:0": X})
    words = ["freeze", tmp_path / "model.meta", "--fetch", "y", "-o", tmp_path / "frozen.pb"]
    assert "'local'" in harness.refusal(*words)
    harness.ingot(*words, "--initializers", "setup")
    check_frozen(tmp_path / "frozen.pb", [want])


def test_a_tf2_saved_model_with_nested_functions(tmp_path):
    weights = [tf.Variable(np.full((3, 3), 0.1 * i, np.float32)) for i in (1, 2, 3)]
    layer = tf.function(lambda x, w: x @ w)

    def model(x, choice):
        _, x = tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, layer(x, weights[0])), (0, x))
        branches = [lambda: layer(x, weights[1]), lambda: x + tf.gather(weights[2], 1)]
        return tf.switch_case(choice, branches)

    harness.save_function(model, [X, np.int32(0)], tmp_path / "model", track=weights)
    report = harness.ingot("freeze", tmp_path / "model", "-o", tmp_path / "frozen.pb").stdout
    assert "input 'x0' is serving_default_x0:0" in report
    graph = read_graph(tmp_path / "frozen.pb")
    assert not ops_of(graph) & STATEFUL_OPS
    for choice in (0, 1):
        inputs = {"serving_default_x0": X, "serving_default_x1": choice}
        got = harness.tensorflow_run(graph, inputs, ["StatefulPartitionedCall"])
        harness.assert_close(got["StatefulPartitionedCall"], model(X, tf.constant(choice)))


def test_a_table_keeps_its_initializer_and_asset(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\nc\n")
    lines = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(lines, -1)
    harness.save_function(table.lookup, [np.array([b"c", b"z"])], tmp_path / "model", track=table)
    report = harness.ingot("freeze", tmp_path / "model", "-o", tmp_path / "frozen.pb").stdout
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(read_graph(tmp_path / "frozen.pb"), name="")
        session.run(report.split("kept '")[1].split("'")[0])
        got = session.run("StatefulPartitionedCall:0", {"serving_default_x0:0": [b"c", b"z"]})
    assert list(got) == [2, -1]


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("conditional", [False, True])
def test_a_written_variable_is_refused(tmp_path, control_flow, resource, conditional):
    def build(x):
        count = variable("count", [], resource or control_flow == "functions")
        if conditional:
            return tf.cond(x[0, 0] < 0, lambda: v1.assign_add(count, 1.0) + x, lambda: x)
        return v1.assign_add(count, 1.0) + x

    train(tmp_path, build)
    words = ["freeze", tmp_path, "--fetch", "y", "-o", tmp_path / "frozen.pb"]
    message = harness.refusal(*words)
    assert "writes it" in message
    assert "--variables count" in message
    assert not (tmp_path / "frozen.pb").exists()
    harness.ingot(*words, "--variables", "count")


def test_a_result_over_2_gb_is_refused(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.identity(v1.get_variable("huge", [1 << 15, 1 << 15], initializer=tf.zeros), "y")
    write_graph(tmp_path / "graph.pb", graph.as_graph_def())
    message = harness.refusal("freeze", tmp_path / "graph.pb", "--fetch", "y", "-o", tmp_path / "f")
    assert "2 GB" in message
    assert "ingot compile" in message


def test_an_average_that_data_gates_is_no_training_update(tmp_path, control_flow):
    def build(x):
        average = variable("moving_average", [3])
        return tf.cond(
            x[0, 0] < 0, lambda: v1.assign_add(average, tf.reduce_mean(x, 0)) + x, lambda: x
        )

    train(tmp_path, build)
    assert "writes it" in harness.refusal(
        "freeze", tmp_path, "--fetch", "y", "-o", tmp_path / "f.pb"
    )


def test_a_misspelt_variable_is_refused(tmp_path):
    train(tmp_path, dense)
    message = harness.refusal("freeze", tmp_path, "--variables", "bais", "-o", tmp_path / "f.pb")
    assert "did you mean 'bias'" in message


def test_a_function_with_its_own_handle_is_refused(tmp_path):
    @tf.function
    def scaled(x):
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[3], shared_name="w")
        return x * tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    (want,) = train(tmp_path, lambda x: scaled(x + variable("w", [3])))
    harness.assert_close(harness.run(tmp_path, {"x": X}, "--fetch", "y", "--reference")["y"], want)
    assert "its own handle" in harness.refusal(
        "freeze", tmp_path, "--fetch", "y", "-o", tmp_path / "f.pb"
    )
