"""Feeds, fetches, pruning, and what is said when they go wrong."""

import numpy as np
import pytest
import tensorflow as tf

import harness
from front_end import evaluate, ports, refusal
from graphs import floats, graph, named, v1, write_graph
from harness import fetching


def add_node(graph_def, name, op, *inputs):
    return graph_def.node.add(name=name, op=op, input=inputs)


@pytest.fixture
def pipeline(tmp_path):
    """wav -> Decode -> Features -> scaled -> out, with a dangling input and an idle unknown op."""
    with graph() as g:
        features = v1.placeholder(tf.float32, name="features")
        named(out=tf.nn.relu(tf.multiply(features, 2.0, name="scaled")))
        v1.placeholder(tf.string, [], name="wav")
    graph_def = g.as_graph_def()
    del graph_def.node[0]
    add_node(graph_def, "decoded", "MyDecoder", "wav", "nowhere")
    add_node(graph_def, "features", "MyFeatures", "decoded", "decoded:1")
    add_node(graph_def, "idle", "MyLogger", "out")
    return write_graph(tmp_path / "graph.pb", graph_def)


def test_unknown_ops_behind_a_feed_or_off_the_path_are_harmless(pipeline):
    got = evaluate(pipeline, {"features": np.float64([-1, 3])}, "--fetch", "out")
    harness.assert_close(got["out"], np.float32([0, 6]))


def test_all_unsupported_ops_are_listed_with_the_feed_that_cuts_them_off(pipeline):
    message = refusal(pipeline, "--fetch", "out")
    assert "MyDecoder at 'decoded'" in message and "MyFeatures at 'features'" in message
    assert "'nowhere' does not exist" in message and "MyLogger" not in message
    assert "--feed features=float32:SHAPE" in message and str(pipeline) in message


def test_a_wrong_name_gets_the_nearest(pipeline):
    assert "did you mean 'scaled'" in refusal(pipeline, "--fetch", "scalde")
    assert "has no output 2" in refusal(pipeline, "--feed", "features=2", "--fetch", "scaled:2")


def test_edge_cases_compile(rng):
    with graph() as g:
        x = v1.placeholder(tf.float32, [2, 6], name="x")
        empty = v1.placeholder(tf.float32, [0, 3], name="empty")
        v1.placeholder(tf.int32, [4], name="unread")
        halves = tf.split(x, 2, axis=1, name="halves")
        default = v1.placeholder_with_default(3.0, [], name="default")
        fetches = named(
            constant=tf.constant([1, 2]) * 3,
            joined=tf.concat([empty, halves[0] + halves[1] * default], 0),
            nothing=empty + 1,
        )
    inputs = {
        "x": floats(rng, 2, 6),
        "empty": floats(rng, 0, 3),
        "unread": np.int32([1, 2, 3, 4]),
        "halves:1": floats(rng, 2, 3),
    }
    harness.check_graph(g.as_graph_def(), inputs, [*fetches, "x", "halves", "halves:1"])


def test_stripped_default_attributes_are_filled_in(rng, tmp_path):
    with graph() as g:
        x = v1.placeholder(tf.float32, [1, 5, 5, 2], name="x")
        y = tf.nn.conv2d(x, floats(rng, 3, 3, 2, 4), 1, "SAME")
        named(y=tf.reduce_sum(tf.nn.leaky_relu(y)[0, 1:], axis=1) @ floats(rng, 4, 3))
        meta = v1.train.export_meta_graph(strip_default_attrs=True)
    assert not any("transpose_a" in node.attr for node in meta.graph_def.node)
    inputs = {"x": floats(rng, 1, 5, 5, 2)}
    got = evaluate(write_graph(tmp_path / "graph.pb", meta.graph_def), inputs)
    harness.assert_all_close(got, harness.tensorflow_run(g.as_graph_def(), inputs, ["y"]))


@pytest.fixture
def two_inputs(tmp_path):
    with graph() as g:
        late = v1.placeholder(tf.float32, [None, 3], name="in10")
        early = v1.placeholder(tf.float32, [None, 3], name="in9")
        image = v1.placeholder(tf.float32, [None, None, 4], name="image")
        named(total=tf.exp(late + early, name="grown") * 2, flat=-image)
    return write_graph(tmp_path / "graph.pb", g.as_graph_def())


def test_order_batch_and_inferred_shapes(two_inputs):
    assert ports(two_inputs, "--fetch", "total", "--batch", "5") == [
        'input "in9" : float32[5x3]',
        'input "in10" : float32[5x3]',
        'output "total" : float32[5x3]',
    ]
    assert ports(two_inputs, "--feed", "in10", "--feed", "in9", *fetching(["total", "grown"])) == [
        'input "in10" : float32[1x3]',
        'input "in9" : float32[1x3]',
        'output "total" : float32[1x3]',
        'output "grown" : float32[1x3]',
    ]
    assert ports(two_inputs, "--feed", "grown", "--fetch", "total", "--batch", "2") == [
        'input "grown" : float32[2x3]',
        'output "total" : float32[2x3]',
    ]


def test_bad_feeds_say_what_was_expected(two_inputs):
    assert "--feed image=NxNx4" in refusal(two_inputs)
    assert "--feed image=2xNx4" in refusal(two_inputs, "--batch", "2")
    assert "shape ?x3, found 2x4" in refusal(two_inputs, "--feed", "in9=2x4")
    assert "float32, found int32" in refusal(two_inputs, "--feed", "in9=int32:2x3")
    assert "fed twice" in refusal(two_inputs, "--feed", "in9", "--feed", "in9:0", status=2)
    mismatch = refusal(two_inputs, "--feed", "in9=2x3", "--feed", "in10=4x3", "--fetch", "total")
    assert "AddV2 at 'add'" in mismatch and "2x3" in mismatch and "4x3" in mismatch


def test_cycles_and_recursion_are_refused(tmp_path):
    graph_def = v1.GraphDef()
    add_node(graph_def, "a", "Neg", "b")
    add_node(graph_def, "b", "Neg", "a")
    function = graph_def.library.function.add(ret={"y": "again:y:0"})
    function.signature.name = "forever"
    function.signature.output_arg.add(name="y", type=tf.float32.as_datatype_enum)
    function.node_def.add(name="again", op="forever")
    add_node(graph_def, "call", "forever")
    model = write_graph(tmp_path / "graph.pb", graph_def)
    assert "the graph has a cycle" in refusal(model, "--fetch", "a")
    assert "'forever' is recursive" in refusal(model, "--fetch", "call")


def test_a_long_chain_needs_no_deep_stack(tmp_path):
    with graph() as g:
        v1.placeholder(tf.float32, [2], name="n0")
    graph_def = g.as_graph_def()
    for i in range(50_000):
        add_node(graph_def, f"n{i + 1}", "Identity", f"n{i}")
    got = evaluate(write_graph(tmp_path / "graph.pb", graph_def), {"n0": np.float32([1, 2])})
    harness.assert_all_close(got, {"n50000": np.float32([1, 2])})


@pytest.fixture(scope="module")
def nested(tmp_path_factory):
    """Looks a word up, then calls one function twice."""
    folder = tmp_path_factory.mktemp("nested")
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.0, 2.0]), 0.0
    )
    module.scale = tf.Variable(3.0)

    @tf.function
    def layer(x):
        return tf.add(tf.multiply(x, module.scale, name="scaled"), 1.0, name="shifted")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def serve(words):
        tf.debugging.Assert(tf.reduce_all(words != ""), ["an empty word"])
        return {"y": layer(layer(tf.negative(module.table.lookup(words), name="number")))}

    module.serve = serve
    tf.saved_model.save(module, str(folder), signatures=serve)
    return folder


def test_tensors_inside_calls_are_fed_and_fetched(nested):
    assert "string" in refusal(nested)
    first = "StatefulPartitionedCall/scaled"
    second = "StatefulPartitionedCall_1/scaled"
    got = evaluate(nested, {"number": np.float32([1, 2])}, *fetching(["y", second]))
    harness.assert_all_close(got, {"y": np.float32([13, 22]), second: np.float32([12, 21])})
    ambiguous = refusal(nested, "--feed", "number=2", "--fetch", "scaled")
    assert first in ambiguous and second in ambiguous


CONFIG = """
feed { id { node_name: "x" } shape { dim { size: 2 } } name: "value" }
fetch { id { node_name: "y" } name: "result" %s }
variable { node_name: "w" shape { dim { size: 2 } } type: DT_FLOAT readonly: %s }
"""


def test_config(tmp_path):
    with graph() as g:
        named(y=v1.placeholder(tf.float32, name="x") * tf.Variable([0.0, 0.0], name="w"))
    model, config = write_graph(tmp_path / "graph.pb", g.as_graph_def()), tmp_path / "config.pbtxt"
    config.write_text(CONFIG % ("", "true"))
    got = evaluate(
        model, {"value": np.float32([1, 2]), "w": np.float32([3, 4])}, "--config", config
    )
    harness.assert_close(next(iter(got.values())), np.float32([3, 8]))
    config.write_text(CONFIG % ("", "false"))
    assert "readonly: true" in refusal(model, "--config", config)
    config.write_text(CONFIG % ("type: DT_INT32", "true"))
    assert "int32[2], but it is float32[2]" in refusal(model, "--config", config)
    assert "--checkpoint" in refusal(model, "--feed", "x=2", "--fetch", "y")


def test_by_products_are_not_taken_for_outputs(tmp_path):
    with graph() as made:
        x = v1.placeholder(tf.float32, [None, 2], "x")
        tf.shape(x, name="loss/values/shape")
        tf.negative(x, "y")
    lines = ports(write_graph(tmp_path / "graph.pb", made.as_graph_def()))
    assert [line.split()[1] for line in lines] == ['"x"', '"y"']


def test_a_long_hint_has_a_line_for_each_flag(tmp_path):
    with graph() as made:
        x = v1.placeholder(tf.float32, [4, 4], "x")
        tf.add(*tf.linalg.qr(x, name="a_long_name_" * 4), "y")
    message = refusal(write_graph(tmp_path / "graph.pb", made.as_graph_def()))
    assert "is refused:\n  --feed a_long" in message
    assert ":SHAPE \\\n  --feed a_long" in message


def test_no_feed_is_hinted_that_would_leave_nothing_or_not_help(tmp_path):
    with graph() as made:
        x = v1.placeholder(tf.float32, [2, 2], "x")
        root = tf.linalg.sqrtm(tf.abs(x, "size"), "root")
        named(y=root, twice=root * 2, text=tf.strings.as_string(x))
    model = write_graph(tmp_path / "graph.pb", made.as_graph_def())
    assert "--feed root=float32:SHAPE" in refusal(model, "--fetch", "twice")
    for fetches in (["root"], ["y"]):
        message = refusal(model, *fetching(fetches))
        assert "--fetch size" in message and "--feed" not in message
    assert "--feed" not in refusal(model, *fetching(["twice", "text"]))
