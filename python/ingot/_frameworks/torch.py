"""A PyTorch module, exported as ONNX."""

import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ingot._arrays import Array, Arrays
from ingot._errors import UnsupportedError, need
from ingot._frameworks.source import Oracle, Run, Source
from ingot._frameworks.tracing import Trace


def _flattened(torch: Any, trace: Trace) -> Any:
    class Flat(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = trace.model

        def forward(self, *tensors: Any) -> Any:
            return tuple(trace(*tensors).values())

    return Flat()


@contextmanager
def _inferring(torch: Any, module: Any) -> Iterator[None]:
    """The user's module is left in the mode that it was in."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def _tensor(torch: Any, module: Any, array: Array, dtype: str) -> Any:
    device = next((parameter.device for parameter in module.parameters()), "cpu")
    return torch.tensor(array, dtype=getattr(torch, dtype), device=device)


def _example(trace: Trace, name: str) -> Array:
    """PyTorch takes a size of 0 or 1 to be fixed, so one that varies is traced at 2 or more."""
    given = trace.examples.get(name, np.zeros(()))
    shape = [
        size if isinstance(size, int) else max(2, trace.example_size(size))
        for size in trace.shape(name)
    ]
    return given if list(given.shape) == shape else np.resize(given, shape)


def _output_names(torch: Any, trace: Trace, module: Any, tensors: tuple[Any, ...]) -> list[str]:
    """Runs the module once. ONNX would lose its writes to buffers, so those are refused."""
    before = {name: buffer.clone() for name, buffer in module.named_buffers()}
    names = list(trace(*(tensor.clone() for tensor in tensors)))
    written = []
    for name, buffer in module.named_buffers():
        old = before.get(name, buffer)
        if not torch.equal(old.nan_to_num(), buffer.nan_to_num()):
            written.append(name.removeprefix("model."))
            buffer.data = old
    if written:
        raise UnsupportedError(
            f"the module writes to its buffer '{written[0]}', and PyTorch exports no state\n"
            "hint: make the state an argument and a result"
        )
    return names


def export(trace: Trace, path: Path) -> Source:
    torch = need("torch", "a PyTorch module")
    module = _flattened(torch, trace)
    tensors = tuple(
        _tensor(torch, module, _example(trace, name), spec.dtype)
        for name, spec in trace.specs.items()
    )
    varying = {
        name: {axis: size for axis, size in enumerate(trace.shape(name)) if isinstance(size, str)}
        for name in trace.specs
    }
    how: dict[str, Any]
    # The newer exporter needs onnxscript, and takes no TorchScript.
    is_script = isinstance(trace.model, torch.jit.ScriptModule)
    if importlib.util.find_spec("onnxscript") and not is_script:
        shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in varying.values())
        how = {"dynamo": True, "dynamic_shapes": (shapes,) if any(shapes) else None}
    else:
        how = {"dynamo": False, "dynamic_axes": varying}
    with _inferring(torch, module), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # about PyTorch's own code
        outputs = _output_names(torch, trace, module, tensors)
        torch.onnx.export(
            torch.jit.trace(module, tensors, check_trace=False) if is_script else module,
            tensors,
            str(path),
            input_names=list(trace.specs),
            output_names=outputs,
            verbose=False,
            **how,
        )

    def start(inputs: Arrays, _: list[str]) -> Run:
        given = [
            _tensor(torch, module, inputs[name], spec.dtype) for name, spec in trace.specs.items()
        ]
        return lambda: trace(*given)

    oracle = Oracle(f"PyTorch {torch.__version__}", start, lambda: _inferring(torch, module))
    return Source(path, list(trace.specs), trace.examples, not trace.is_declared, oracle)
