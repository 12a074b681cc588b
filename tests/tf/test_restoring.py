"""SavedModels, .meta files and checkpoints: variables take what the restore ops give them."""

import numpy as np
import pytest
import tensorflow as tf

import harness
from front_end import evaluate, refusal
from graphs import floats, graph, named, v1, write_graph


@pytest.mark.parametrize("version", [v1.train.SaverDef.V1, v1.train.SaverDef.V2])
@pytest.mark.parametrize("resources", [False, True])
def test_renamed_and_partitioned_variables(rng, tmp_path, version, resources):
    inputs = {"x": floats(rng, 2, 7), "ids": np.int32([6, 0, 3])}
    with graph(), v1.Session() as session:
        x, ids = v1.placeholder(tf.float32, [2, 7], "x"), v1.placeholder(tf.int32, [3], "ids")
        a = v1.get_variable("a", [3], use_resource=resources)
        b = v1.get_variable("b", [3], use_resource=resources)
        parts = v1.fixed_size_partitioner(3)
        table = v1.get_variable("table", [7, 3], partitioner=parts, use_resource=resources)
        fetches = named(y=x @ table * a + b, rows=tf.gather(table, ids))
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver({"b": a, "a": b, "t": table}, write_version=version, sharded=True)
        prefix = saver.save(session, str(tmp_path / "model"))
        want = session.run({n: n + ":0" for n in fetches}, {x: inputs["x"], ids: inputs["ids"]})
        bare = write_graph(tmp_path / "graph.pb", session.graph_def)
    flags = ["--fetch", "y", "--fetch", "rows"]
    harness.assert_all_close(evaluate(tmp_path / "model.meta", inputs, *flags), want)
    harness.assert_all_close(evaluate(bare, inputs, *flags, "--checkpoint", prefix), want)


@pytest.mark.parametrize("as_text", [False, True])
def test_tags_signatures_and_init_op(tmp_path, as_text):
    builder = v1.saved_model.Builder(str(tmp_path / "model"))
    with graph(), v1.Session() as session:
        x = v1.placeholder(tf.int64, [None], "x")
        scale = v1.Variable(np.int64(2), use_resource=False)
        local = v1.Variable(np.int64(100), collections=[v1.GraphKeys.LOCAL_VARIABLES])
        pairs = tf.lookup.KeyValueTensorInitializer(np.int64([9, -4, 5]), np.int64([1, 2, 3]))
        found = tf.lookup.StaticHashTable(pairs, -1).lookup(x)
        signatures = {
            "scaled": v1.saved_model.predict_signature_def({"in": x}, {"out": x * scale}),
            "found": v1.saved_model.predict_signature_def({"in": x}, {"out": found + local}),
        }
        session.run(v1.global_variables_initializer())
        main = tf.group(v1.local_variables_initializer(), v1.tables_initializer())
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=main)
        builder.add_meta_graph(["serve", "gpu"], {"only": signatures["scaled"]})
    builder.save(as_text=as_text)
    model, inputs = tmp_path / "model", {"in": np.int64([5, 6, -4, 9, -5, 10])}
    assert evaluate(model, inputs, "--signature", "found")["out"].tolist() == [
        *(103, 99, 102, 101, 99, 99)
    ]
    harness.assert_close(evaluate(model, inputs, "--tags", "gpu,serve")["out"], inputs["in"] * 2)
    message = refusal(model)
    assert "scaled" in message and "found" in message


def test_text_graph(tmp_path):
    with graph() as g:
        named(y=v1.placeholder(tf.float32, [2], "x") * [2.0, 3.0])
    write_graph(tmp_path / "graph.pbtxt", g.as_graph_def())
    got = evaluate(tmp_path / "graph.pbtxt", {"x": np.float32([1, 2])})
    harness.assert_all_close(got, {"y": np.float32([2, 6])})


def test_tf2_variables_of_one_name_in_sliced_shards(rng, tmp_path):
    module = tf.Module()
    module.weights = [tf.Variable(floats(rng, 8, 8), name="same") for _ in range(3)]
    layer = tf.function(lambda x, w: x @ w)

    @tf.function(input_signature=[tf.TensorSpec([None, 8], name="x")])
    def serve(x):
        return {
            "y": layer(layer(layer(x, module.weights[2]), module.weights[0]), module.weights[1])
        }

    policy = tf.train.experimental.MaxShardSizePolicy(100)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(module, str(tmp_path), signatures=serve, options=options)
    x = floats(rng, 2, 8)
    harness.assert_all_close(evaluate(tmp_path, {"x": x}), serve(x))

    shards = sorted((tmp_path / "variables").glob("*.data-*"))
    assert len(shards) > 3
    shards[0].write_bytes(bytes(shards[0].stat().st_size))
    assert "CRC" in refusal(tmp_path)


def test_a_module_without_a_signature(tmp_path):
    tf.saved_model.save(tf.Module(), tmp_path)
    assert "saved without a signature" in refusal(tmp_path)
