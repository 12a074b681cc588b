"""Models of tables, whose integers TensorFlow would turn into strings."""

import keras
import numpy as np
import tensorflow as tf

import harness
from front_end import refusal

IDS = np.int64([[3, 11], [-1, 123456789012], [7, 0], [40, 3]])


def test_keras_layers_and_a_vocabulary_with_buckets():
    known = tf.lookup.KeyValueTensorInitializer(np.int64([7, 3, 40]), np.int64([0, 1, 2]))
    table = tf.lookup.StaticVocabularyTable(known, num_oov_buckets=5)
    plain, salted = keras.layers.Hashing(97, mask_value=0), keras.layers.Hashing(97, salt=133)
    crossing = keras.layers.HashedCrossing(31, output_mode="one_hot")

    def features(x):
        return table.lookup(x), plain(x), salted(x), crossing((x[:, 0], x[:, 1]))

    harness.check_function(features, IDS, track=table, flags=["--reference"])


def test_feature_columns():
    columns = tf.compat.v1.feature_column
    bands = columns.bucketized_column(columns.numeric_column("size"), [0, 5])
    categories = [
        columns.categorical_column_with_hash_bucket("id", 13, tf.int64),
        columns.categorical_column_with_vocabulary_list("kind", [7, 3], num_oov_buckets=4),
        columns.crossed_column(["id", bands], 17),
    ]
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.int64, IDS.shape, "x")
        features = {"id": x, "kind": x, "size": tf.cast(x[:, :1], tf.float32)}
        indicators = [columns.indicator_column(category) for category in categories]
        y = tf.identity(columns.input_layer(features, indicators), "y")
        session.run(tf.compat.v1.tables_initializer())
        want = {"y": session.run(y, {x: IDS})}
    harness.assert_all_close(harness.run_graph(graph.as_graph_def(), {"x": IDS}, ["y"]), want)


def test_other_texts_are_refused(tmp_path):
    def hashed(*texts):
        return [tf.strings.to_hash_bucket_fast(text, 9) * 2 for text in texts]

    def function(x):
        return hashed(tf.as_string(x, width=8), tf.as_string(x / 2), tf.as_string(x) + "!")

    harness.save_function(function, [IDS], tmp_path)
    message = refusal(tmp_path)
    assert message.count("other than plain integers") == 2
    assert "hint: feed the model after what is refused" in message
