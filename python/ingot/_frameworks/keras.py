"""A Keras model, exported by whichever framework is its back end."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingot._errors import UnsupportedError
from ingot._frameworks import jax, tensorflow, torch
from ingot._frameworks.source import Source
from ingot._frameworks.tracing import Spec, Trace, leaves, replaced, trace_call, trace_declared
from ingot._options import Settings

EXPORTERS = {"tensorflow": tensorflow.export, "jax": jax.export, "torch": torch.export}


def _trace(model: Any, inputs: Any, settings: Settings) -> Trace:
    declared = getattr(model, "inputs", None)
    if not declared:
        return trace_call(model, inputs, settings, training=False)
    structure = declared[0] if type(model).__name__ == "Sequential" else model.input
    tensors = leaves(structure, "")
    ports = {p: p if isinstance(structure, Mapping) else t.name for p, t in tensors.items()}

    def call(given: Mapping[str, Any]) -> Any:
        arguments = replaced(structure, "", {path: given[port] for path, port in ports.items()})
        return model(arguments, training=False)

    specs = {
        ports[path]: Spec(getattr(tensor.dtype, "name", tensor.dtype), tuple(tensor.shape))
        for path, tensor in tensors.items()
    }
    return trace_declared(model, call, specs, inputs, settings)


def export(model: Any, inputs: Any, settings: Settings, path: Path) -> Source:
    is_version_2 = any(kind.__module__.startswith("tf_keras.") for kind in type(model).__mro__)
    backend = "tensorflow" if is_version_2 else sys.modules["keras"].backend.backend()
    if backend not in EXPORTERS:
        raise UnsupportedError(
            f"Keras's back end '{backend}' cannot export a model\n"
            f"hint: set KERAS_BACKEND to one of {', '.join(EXPORTERS)}"
        )
    trace = _trace(model, inputs, settings)
    if backend != "tensorflow":
        for layer in model._flatten_layers():
            if getattr(layer, "stateful", False):
                raise UnsupportedError(
                    f"the layer '{layer.name}' has state, which only TensorFlow exports\n"
                    "hint: set KERAS_BACKEND=tensorflow"
                )
    return EXPORTERS[backend](trace, path)
