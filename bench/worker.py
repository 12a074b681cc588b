"""Holds one engine with one model loaded, and times it on request.

usage: python -m bench.worker LOADER FOLDER FILE THREADS
FOLDER has the inputs and the expected output. It prints the seconds and the error of one call, then
of as many calls as each line of its input says. Inputs are bound once, so a call is the engine's
own work plus one call from Python.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Job(NamedTuple):
    path: str
    threads: int
    inputs: dict[str, Array]
    expected: Array


class Loaded(NamedTuple):
    call: Callable[[], object]
    result: Callable[[], Array]


def load_native(job: Job) -> Loaded:
    """A shared library with the functions of native/engine.h."""
    library = ctypes.PyDLL(job.path)
    library.bench_input.restype = library.bench_output.restype = ctypes.c_void_p
    for name, array in job.inputs.items():
        ctypes.memmove(library.bench_input(name.encode()), array.ctypes.data, array.nbytes)

    def result() -> Array:
        data = ctypes.string_at(library.bench_output(), job.expected.nbytes)
        return np.frombuffer(data, job.expected.dtype).reshape(job.expected.shape)

    return Loaded(library.bench_run, result)


def load_onnxruntime(job: Job) -> Loaded:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(job.path, options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in job.inputs.items():
        binding.bind_cpu_input(name, array)
    output = onnxruntime.OrtValue.ortvalue_from_numpy(np.empty_like(job.expected))
    binding.bind_ortvalue_output(session.get_outputs()[0].name, output)
    return Loaded(lambda: session.run_with_iobinding(binding), output.numpy)


def load_openvino(job: Job, fixes_sizes: bool = False) -> Loaded:
    # With this package in reach, importing OpenVINO reports to its makers over the network.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    core = openvino.Core()
    model = core.read_model(job.path)
    if fixes_sizes:
        model.reshape({name: list(array.shape) for name, array in job.inputs.items()})
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for port in request.model_inputs:
        name = next(iter(job.inputs)) if len(job.inputs) == 1 else port.any_name
        request.get_tensor(port).shape = job.inputs[name].shape
        request.get_tensor(port).data[...] = job.inputs[name]
    # The base class's method skips the tens of microseconds that the Python wrapper adds.
    infer = openvino._pyopenvino.InferRequest.infer
    return Loaded(lambda: infer(request, {}, True, False), lambda: request.get_output_tensor().data)


def load_litert(job: Job) -> Loaded:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(job.path, num_threads=job.threads)  # XNNPACK is on by default.
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        name = detail["name"].removeprefix("serving_default_").removesuffix(":0")
        interpreter.set_tensor(detail["index"], job.inputs[name])
    output = interpreter.get_output_details()[0]["index"]
    return Loaded(interpreter.invoke, lambda: interpreter.get_tensor(output))


def load_yardstick(job: Job) -> Loaded:
    """The loop of native/fma.c or read.c, which has no result to check."""
    library = ctypes.PyDLL(job.path)
    return Loaded(lambda: library.yardstick_run(job.threads), lambda: job.expected)


LOADERS: dict[str, Callable[[Job], Loaded]] = {
    "native": load_native,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "openvino_fixed": lambda job: load_openvino(job, fixes_sizes=True),
    "litert": load_litert,
    "yardstick": load_yardstick,
}


def error(got: Array, expected: Array) -> float:
    """The largest difference: in steps for integers, else as a share of the largest output."""
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return float("inf")
    difference = float(np.abs(got.astype(np.float32) - expected).max())
    return difference if expected.dtype.kind == "i" else difference / float(np.abs(expected).max())


def seconds(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return time.perf_counter() - start


def main() -> None:
    loader, folder, path, threads = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Engines chatter on standard output.
    inputs = dict(np.load(f"{folder}/inputs.npz"))
    job = Job(path, int(threads), inputs, np.load(f"{folder}/expected.npz")["y"])
    loaded = LOADERS[loader](job)
    print(seconds(loaded.call, 1), error(loaded.result(), job.expected), file=answers)
    for line in sys.stdin:
        print(seconds(loaded.call, int(line)), error(loaded.result(), job.expected), file=answers)


if __name__ == "__main__":
    main()
