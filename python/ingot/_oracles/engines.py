"""ONNX Runtime, LiteRT and JAX. The first two get as many threads as Ingot has."""

import importlib.util
import tempfile
import warnings
from pathlib import Path
from typing import Any

from ingot._arrays import Arrays
from ingot._errors import need
from ingot._frameworks.source import Oracle, Run
from ingot._job import Job


def _threads(job: Job) -> int:
    return int(job.settings.get("threads", ["1"])[-1])


def _onnx_reference(job: Job) -> Oracle:
    """Whoever exports from PyTorch has this, but may not have ONNX Runtime."""
    onnx = need("onnx", "verifying an ONNX model")
    reference = need("onnx.reference", "verifying an ONNX model")

    def start(inputs: Arrays, names: list[str]) -> Run:
        evaluator = reference.ReferenceEvaluator(onnx.load(job.overview["path"]))
        return lambda: dict(zip(names, evaluator.run(names, inputs), strict=True))

    return Oracle(f"ONNX {onnx.__version__}'s reference evaluator", start)


def onnx_runtime(job: Job) -> Oracle:
    if importlib.util.find_spec("onnx") and not importlib.util.find_spec("onnxruntime"):
        return _onnx_reference(job)
    runtime = need("onnxruntime", "verifying an ONNX model")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = _threads(job)
    options.log_severity_level = 4
    path, providers = job.overview["path"], ["CPUExecutionProvider"]
    outputs = {port["name"] for port in job.signature()["outputs"]}

    def session_for(names: list[str]) -> Any:
        if outputs.issuperset(names):
            return runtime.InferenceSession(path, options, providers)
        onnx = need("onnx", "looking inside an ONNX model")
        model = onnx.load(path)
        model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
        with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
            opened = str(Path(folder, "model.onnx"))
            onnx.save(model, opened, save_as_external_data=True, size_threshold=1 << 20)
            return runtime.InferenceSession(opened, options, providers)

    def start(inputs: Arrays, names: list[str]) -> Run:
        session = session_for(names)
        return lambda: dict(zip(names, session.run(names, inputs), strict=True))

    return Oracle(f"ONNX Runtime {runtime.__version__}", start)


def litert(job: Job) -> Oracle:
    if importlib.util.find_spec("tensorflow") and not importlib.util.find_spec("ai_edge_litert"):
        tf = need("tensorflow", "verifying a .tflite")
        title, library = f"TensorFlow Lite {tf.__version__}", tf.lite
        kernels = tf.lite.experimental.OpResolverType
    else:
        title, library = "LiteRT", need("ai_edge_litert.interpreter", "verifying a .tflite")
        kernels = library.OpResolverType
    is_exact = job.settings.get("exact") == ["true"]
    signature = job.signature()
    ports = {port["name"]: port for port in signature["inputs"] + signature["outputs"]}

    def start(inputs: Arrays, names: list[str]) -> Run:
        is_inside = not ports.keys() >= {*names}
        with warnings.catch_warnings(action="ignore"):
            interpreter = library.Interpreter(
                job.overview["path"],
                num_threads=_threads(job),
                experimental_preserve_all_tensors=is_inside,
                experimental_op_resolver_type=kernels.BUILTIN_REF if is_exact else kernels.AUTO,
            )
        if signature["key"] and not is_inside:
            runner = interpreter.get_signature_runner(signature["key"])
            return lambda: runner(**inputs)
        places = {tensor["name"]: tensor["index"] for tensor in interpreter.get_tensor_details()}
        places |= {
            n: places[port["tensor"]] for n, port in ports.items() if port["tensor"] in places
        }
        for name, array in inputs.items():
            interpreter.resize_tensor_input(places[name], array.shape)
        interpreter.allocate_tensors()

        def run() -> Arrays:
            for name, array in inputs.items():
                interpreter.set_tensor(places[name], array)
            interpreter.invoke()
            return {name: interpreter.get_tensor(places[name]) for name in names if name in places}

        return run

    return Oracle(title, start)


def jax(job: Job) -> Oracle:
    library = need("jax", "verifying a JAX export")
    export = need("jax.export", "verifying a JAX export")
    exported = export.deserialize(bytearray(Path(job.overview["path"]).read_bytes()))
    call, signature = library.jit(exported.call), job.signature()
    outputs = [port["name"] for port in signature["outputs"]]

    def start(inputs: Arrays, _: list[str]) -> Run:
        # The file lists only the arguments that it uses.
        used = zip(exported.module_kept_var_idx, signature["inputs"], strict=True)
        given = {place: inputs[port["name"]] for place, port in used}
        flat = [
            library.numpy.asarray(given[place], aval.dtype)
            if place in given
            else library.numpy.zeros(aval.shape, aval.dtype)
            for place, aval in enumerate(exported.in_avals)
        ]
        placed, named = exported.in_tree.unflatten(flat)

        def run() -> Arrays:
            results = library.tree.leaves(library.block_until_ready(call(*placed, **named)))
            return dict(zip(outputs, results, strict=True))

        return run

    return Oracle(f"JAX {library.__version__}", start)
