"""Small valid inputs for each fuzz target: `python tests/fuzz_seeds.py FOLDER`."""

import copy
import io
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

from graphs import control_flow_as, v1
from jax_files import seeds as jax_seeds
from onnx_files import seeds as onnx_seeds
from ops import oracle
from tflite import lite, suites

LARGEST_SEED = 16384


def weights(*shape):
    start = np.linspace(0.1, 1, np.prod(shape), dtype=np.float32).reshape(shape)
    return v1.Variable(start, use_resource=len(shape) > 1)


def convolution(x):
    h = tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), weights(3, 3, 2, 2), 1, "VALID")
    h = v1.nn.fused_batch_norm(h, *[weights(2)] * 4, is_training=False)[0]
    h = tf.nn.depthwise_conv2d(tf.nn.relu6(h), weights(2, 2, 2, 1), [1, 2, 2, 1], "SAME")
    return tf.nn.max_pool2d(tf.image.resize(h, [3, 5]), 2, 1, "SAME")


def dense(x):
    h = tf.nn.softmax(tf.reshape(x, [-1, 8]) @ weights(8, 3) + weights(3))
    return tf.einsum("ab,cb->ac", h, h) - tf.reduce_mean(h, 1, keepdims=True)


def indexing(x):
    h = tf.concat(tf.split(tf.transpose(x[0, 1:, ::-1], [2, 0, 1]), 2), 1)
    table = v1.get_variable("table", [5, 2], partitioner=v1.fixed_size_partitioner(2))
    return tf.gather(tf.convert_to_tensor(table), tf.argmax(tf.tile(h, [1, 2, 1]), 2))


def loop(x):
    w = weights(2, 2)

    def step(h, row):
        return tf.cond(h[0, 0] > 0, lambda: h @ w + row, lambda: tf.gather(w, [0, 1, 1, 0]))

    return tf.scan(step, x[0])


def with_checkpoint(prefix, rest):
    index = Path(f"{prefix}.index").read_bytes()
    shard = Path(f"{prefix}.data-00000-of-00001").read_bytes()
    return b"CKPT" + struct.pack("<II", len(index), len(shard)) + index + shard + rest


def model_seeds(name, build, work):
    """Yields (target, name, content) for each form of one model."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [1, 4, 4, 2], "x")
        y = tf.identity(build(x), "y")
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver()
        prefix = saver.save(session, f"{work}/{name}")
        meta = saver.export_meta_graph(strip_default_attrs=True)
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        meta.signature_def["serving_default"].CopyFrom(signature)
        needed = ["y", meta.saver_def.restore_op_name]
        meta.graph_def.CopyFrom(v1.graph_util.extract_sub_graph(meta.graph_def, needed))
        for node in meta.graph_def.node:
            node.attr.pop("_output_shapes", None)
        meta.ClearField("meta_info_def")
        meta.ClearField("collection_def")
        old = v1.train.Saver(write_version=1).save(session, f"{work}/{name}.v1")
        if build is not loop:
            converted = v1.lite.TFLiteConverter.from_session(session, [x], [y]).convert()
            yield "tflite", name, converted
            yield "tools", f"{name}_tflite", converted
    yield "binary", name, meta.SerializeToString(deterministic=True)
    yield "text", name, text_format.MessageToString(meta, as_one_line=True).encode()
    yield "checkpoint", name, with_checkpoint(prefix, b"5 2 1,3:-")
    yield "checkpoint", f"{name}_v1", Path(old).read_bytes()
    for target in ("compile", "tools"):
        yield target, name, with_checkpoint(prefix, meta.SerializeToString(deterministic=True))


def saved_model_seeds(work):
    """TensorFlow 2's form: calls, resource variables, state, and a graph of Python objects."""
    module = tf.Module()
    module.scale, module.total = tf.Variable([1.0, 2.0]), tf.Variable([0.0, 0.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")], autograph=False)
    def serve(x):
        return {"y": x + module.total.assign_add(module.scale)}

    tf.saved_model.save(module, f"{work}/module", signatures=serve)
    model = saved_model_pb2.SavedModel.FromString(Path(work, "module/saved_model.pb").read_bytes())
    model.meta_graphs[0].meta_info_def.ClearField("stripped_op_list")
    content = model.SerializeToString(deterministic=True)
    yield "binary", "saved_model", content
    for target in ("compile", "tools"):
        yield target, "saved_model", with_checkpoint(f"{work}/module/variables/variables", content)


OPTIONS = {
    "feeds": "feed h=float32:?x4\nbatch 2,8\nfetch y:0\nvariables all\ncpp-class a::b::C\nname m",
    "target": "fetch h\ntarget arm64-apple-ios12\ncpu neon:l1=64,dotprod\nweights-section a,b",
    "threads": "variables w\ntarget x86_64-pc-windows-msvc\ncpu auto\nthreads 3\nfeed x=9x4",
    "config": """config feed { id { node_name: 'x' } shape { dim [{ size: 2 }, { size: 4 }] } }
        fetch { id { node_name: 'y' output_index: 0 } name: 'out' type: DT_FLOAT }
        variable { node_name: 'w' shape { dim [{ size: 4 }, { size: 4 }] } readonly: true }""",
    "hardware": """variables w\ndevices N,GPU\npolicy min-cost\nhardware version: 1
        device { name: 'N' op_overhead_us: 2 memory_gb_per_s: 30 transfer_gb_per_s: 8
          throughput { types: [FLOAT] gflops: 20 } supports { ops: ['*'] efficiency: 0.1 }
          measured { name: 'y' us: 4 } conversion_ns: 1 transfer_overhead_us: 1 }""",
}


def saved(save, *arrays):
    data = io.BytesIO()
    save(data, *arrays)
    return data.getvalue()


def all_seeds(work):
    for build in (convolution, dense, indexing, loop):
        yield from model_seeds(build.__name__, build, work)
    with control_flow_as(dataflow=True):
        yield from model_seeds("switches", loop, work)
    yield from saved_model_seeds(work)
    yield from (("options", name, text.encode()) for name, text in OPTIONS.items())
    config = "feed <id: {node_name: 'x\\u00e9' \"\\x41\"} shape {dim [{size: 0x2}]}> # note\n"
    yield "text", "config", config.encode("utf-16")
    tensors = [tf.constant([b"a", b"bc"]), tf.constant([True]), tf.constant(1j)]
    tf.raw_ops.SaveV2(
        prefix=f"{work}/odd", tensor_names=[*"abc"], shape_and_slices=[""] * 3, tensors=tensors
    )
    yield "checkpoint", "types", with_checkpoint(f"{work}/odd", b"2 1,1")
    arrays = [np.ones((2, 3), ">f4", order="F"), np.array(True), np.zeros(2, complex)]
    yield "numpy", "array", saved(np.save, arrays[0])
    yield "numpy", "stored", saved(np.savez, *arrays)
    yield "numpy", "compressed", saved(np.savez_compressed, *arrays)


def op_seeds():
    """A graph for each case of the ops' own tests."""
    for suite in oracle.all_suites():
        for index, case in enumerate(oracle.cases_of(suite)):
            graph = oracle.Model([(case, case.types[0])]).graph_def(strip_defaults=False)
            if graph.ByteSize() < LARGEST_SEED:
                yield "compile", f"{suite}_{index}", graph.SerializeToString(deterministic=True)


def lite_op_alone(model, operator):
    """A .tflite of one op of the model's main graph."""
    alone, source = lite.Model(), model.main.table
    graph, operator, places = alone.main.table, copy.copy(operator), {-1: -1}
    for role in ("inputs", "outputs", "intermediates"):
        indices = getattr(operator, role) or []
        for index in (index for index in indices if index not in places):
            tensor = copy.copy(source.tensors[index])
            places[index] = len(graph.tensors)
            if not (tensor.buffer or tensor.isVariable or role == "intermediates"):
                getattr(graph, role).append(places[index])
            alone.buffers.append(model.buffers[tensor.buffer])
            tensor.buffer = len(alone.buffers) - 1
            graph.tensors.append(tensor)
        setattr(operator, role, [places[index] for index in indices])
    operator.opcodeIndex = alone.opcode(model.codes[operator.opcodeIndex])
    graph.operators.append(operator)
    return alone.serialize()


def lite_op_seeds():
    for number, model in enumerate(suites.all_models()):
        parts = [lite_op_alone(model, operator) for operator in model.main.table.operators]
        for index, content in enumerate([model.serialize(), *parts]):
            if len(content) < LARGEST_SEED:
                yield "tflite", f"ops_{number}_{index}", content


def write_seeds(folder, with_ops=False):
    of_ops = [*op_seeds(), *lite_op_seeds()] if with_ops else []
    of_ops += [("tools", f"{target}_{name}", content) for target, name, content in of_ops]
    of_onnx = [("onnx", *seed) for seed in onnx_seeds.seeds(LARGEST_SEED, with_ops)]
    of_jax = [("stablehlo", *seed) for seed in jax_seeds.seeds(with_ops)]
    with tempfile.TemporaryDirectory() as work:
        for target, name, content in [*all_seeds(work), *of_ops, *of_onnx, *of_jax]:
            (folder / target).mkdir(parents=True, exist_ok=True)
            (folder / target / name).write_bytes(content)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]), with_ops=True)
