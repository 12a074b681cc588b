"""TensorFlow's functions, exported as a SavedModel."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingot._errors import need
from ingot._frameworks.source import Source
from ingot._frameworks.tracing import (
    Spec,
    Trace,
    argument_names,
    leaves,
    replaced,
    trace_call,
    trace_declared,
)
from ingot._options import Settings


def trace_function(function: Any, inputs: Any, settings: Settings) -> Trace:
    """A tf.function goes by its input signature if it has one, as a concrete function does."""
    tf = need("tensorflow", "a tf.function")
    placed, named = getattr(function, "structured_input_signature", None) or (
        getattr(function, "input_signature", None),
        {},
    )
    if placed is None:
        return trace_call(function, inputs, settings)
    names = argument_names(function, len(placed))
    arguments = dict(zip(names, placed, strict=True)) | named
    declared = {p: s for p, s in leaves(arguments, "").items() if isinstance(s, tf.TensorSpec)}
    ports = {path: spec.name or path for path, spec in declared.items()}
    if len(set(ports.values())) < len(ports):
        ports = {path: path for path in ports}

    def call(tensors: Mapping[str, Any]) -> Any:
        given = replaced(arguments, "", {path: tensors[port] for path, port in ports.items()})
        return function(*[given.pop(name) for name in names], **given)

    specs = {
        ports[path]: Spec(spec.dtype.name, None if spec.shape.rank is None else tuple(spec.shape))
        for path, spec in declared.items()
    }
    return trace_declared(function, call, specs, inputs, settings)


def export(trace: Trace, path: Path) -> Source:
    tf = need("tensorflow", "exporting the model")
    signature = []
    for name, (dtype, shape) in trace.specs.items():
        if not trace.is_declared:
            shape = tuple(None if isinstance(size, str) else size for size in trace.shape(name))
        signature.append(tf.TensorSpec(shape, dtype, name))
    function = tf.function(lambda *tensors: trace(*tensors)).get_concrete_function(*signature)
    # A SavedModel must be told of each variable and table that its function uses.
    owners = [getattr(tensor, "_parent_trackable", None) for tensor in function.captured_inputs]
    root = tf.Module()
    root.used = [*function.variables, *(owner() for owner in owners if owner)]
    tf.saved_model.save(root, str(path), signatures=function)
    return Source(path, list(trace.specs), trace.examples, not trace.is_declared)
