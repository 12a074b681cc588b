"""TensorFlow. A SavedModel of version 2 loads as a function, and the rest run in a session."""

import os
from pathlib import Path
from typing import Any

from ingot._arrays import Arrays
from ingot._errors import need
from ingot._frameworks.source import Oracle, Run
from ingot._job import Job

PURPOSE = "verifying a TensorFlow model"


def _write_out_calls(graph: Any) -> Any:
    """Puts each called function's nodes in the graph, under Ingot's names for them: CALL/NODE."""
    convert = need("tensorflow.python.framework.function_def_to_graph", PURPOSE)
    functions = {function.signature.name: function for function in graph.library.function}
    place = 0
    while place < len(graph.node):
        call, place = graph.node[place], place + 1
        if call.op not in ("PartitionedCall", "StatefulPartitionedCall"):
            continue
        function = functions[call.attr["f"].func.name]
        body, edges = convert.function_def_to_graph_def(function)
        given = dict(
            zip((arg.name for arg in function.signature.input_arg), call.input, strict=False)
        )
        awaited = [edge for edge in call.input if edge.startswith("^")]
        for node in body.node:
            inputs = [
                f"{'^' * edge.startswith('^')}{call.name}/{edge.lstrip('^')}" for edge in node.input
            ]
            if node.name in given:
                node.op, inputs = "Identity", [given[node.name], *awaited]
                node.attr["T"].type = node.attr["dtype"].type
            for key in ("dtype", "shape") * (node.name in given) + ("_class", "_output_shapes"):
                node.attr.pop(key, None)
            node.name, node.input[:] = f"{call.name}/{node.name}", inputs
        graph.node.extend(body.node)
        results = [edges[function.ret[arg.name]] for arg in function.signature.output_arg]
        call.input[:] = [f"{call.name}/{edge}" for edge in results]
        call.input.extend(f"^{call.name}/{name}" for name in function.control_ret.values())
        types = list(call.attr["Tout"].list.type)
        call.attr.clear()
        call.op = "IdentityN" if types else "NoOp"
        if types:
            call.attr["T"].list.type.extend(types)
    return graph


def _tensor_in(graph: Any, name: str) -> Any:
    """None if there is none. A name may lack the calls that lead to it, or have one more."""
    name = name if ":" in name else f"{name}:0"
    for candidate in (name, name.partition("/")[2]):
        try:
            return graph.get_tensor_by_name(candidate)
        except (KeyError, ValueError):
            continue
    tensors = (tensor for op in graph.get_operations() for tensor in op.outputs)
    return next((tensor for tensor in tensors if tensor.name.endswith(f"/{name}")), None)


def _tensors_in(graph: Any, names: dict[str, str]) -> dict[str, Any]:
    found = {key: _tensor_in(graph, name) for key, name in names.items()}
    return {key: tensor for key, tensor in found.items() if tensor is not None}


def _start_function(tf: Any, job: Job, inputs: Arrays, names: list[str]) -> Run:
    tags = ",".join(job.settings.get("tags", [])).split(",") if "tags" in job.settings else None
    loaded = tf.saved_model.load(os.path.dirname(job.overview["path"]), tags)
    function = loaded.signatures[job.signature()["key"]]
    # A key that is no identifier has another name as an argument.
    keys = {
        spec.name: word for word, spec in sorted(function.structured_input_signature[1].items())
    }
    given = {key: tf.constant(array) for key, array in inputs.items()}
    if function.structured_outputs.keys() >= {*names} and {*keys} == {*given}:
        arguments = {keys[key]: tensor for key, tensor in given.items()}
        return lambda: loaded and function(**arguments)  # the variables must stay alive
    graph = _write_out_calls(function.graph.as_graph_def())
    outputs = zip(sorted(function.structured_outputs), function.outputs, strict=True)
    ports = {key: tensor.name for key, tensor in outputs}
    ports |= {key: tensor.name for key, tensor in zip(keys, function.inputs, strict=False)}
    with tf.Graph().as_default() as names_alone:
        tf.import_graph_def(graph, name="")
    fed = _tensors_in(names_alone, {name: ports.get(name, name) for name in given})
    fetched = _tensors_in(names_alone, {name: ports.get(name, name) for name in names})

    @tf.function(autograph=False)  # type: ignore[untyped-decorator]
    def inside(tensors: dict[str, Any]) -> dict[str, Any]:
        captured = zip(function.inputs[len(keys) :], function.captured_inputs, strict=True)
        feeds = {inner.name: tf.identity(outer) for inner, outer in captured}
        feeds |= {tensor.name: tensors[name] for name, tensor in fed.items()}
        values = tf.import_graph_def(graph, feeds, [tensor.name for tensor in fetched.values()])
        return dict(zip(fetched, values, strict=True))

    return lambda: loaded and inside(given)


def _parsed(message: Any, path: str) -> Any:
    text_format = need("google.protobuf.text_format", PURPOSE)
    content = Path(path).read_bytes()
    try:
        return text_format.Parse(content.decode("utf-8-sig"), message)
    except (UnicodeDecodeError, text_format.ParseError):
        return message.FromString(content)


def _start_session(tf: Any, job: Job, inputs: Arrays, names: list[str]) -> Run:
    v1, path, kind = tf.compat.v1, job.overview["path"], job.overview["format"]
    with tf.Graph().as_default() as graph:
        session = v1.Session()
        if kind == "GraphDef":
            tf.import_graph_def(_write_out_calls(_parsed(v1.GraphDef(), path)), name="")
        elif kind == "SavedModel":
            tags = job.settings.get("tags") or job.overview["graphs"][0]["tags"]
            v1.saved_model.load(session, ",".join(tags).split(","), os.path.dirname(path))
        elif saver := v1.train.import_meta_graph(_parsed(v1.MetaGraphDef(), path), True):
            saver.restore(session, path.removesuffix(".meta"))
    signature = job.signature() or {"inputs": [], "outputs": []}
    ports = {
        p["name"]: p["tensor"] or p["name"] for p in signature["inputs"] + signature["outputs"]
    }
    feeds = [_tensor_in(graph, ports.get(name, name)) for name in inputs]
    call = session.make_callable(_tensors_in(graph, {n: ports.get(n, n) for n in names}), feeds)
    return lambda: call(*inputs.values())


def oracle(job: Job) -> Oracle:
    tf = need("tensorflow", PURPOSE)
    start = _start_session
    if job.overview["format"] == "SavedModel":
        saved = need("tensorflow.core.protobuf.saved_model_pb2", PURPOSE).SavedModel()
        if _parsed(saved, job.overview["path"]).meta_graphs[0].HasField("object_graph_def"):
            start = _start_function
    return Oracle(
        f"TensorFlow {tf.__version__}", lambda inputs, names: start(tf, job, inputs, names)
    )
