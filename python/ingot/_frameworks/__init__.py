"""Models as users hold them. Each is exported by its own framework, to a file that Ingot reads.

A framework is imported only once a model of its kind turns up.
"""

import os
import sys
from pathlib import Path
from typing import Any

from ingot._errors import UsageError, blaming
from ingot._frameworks import jax, keras, keras_file, tensorflow, torch
from ingot._frameworks.source import Exporter, Source
from ingot._frameworks.tracing import leaves, trace_call
from ingot._options import Settings
from ingot._progress import Status


def _is(value: Any, module: str, *path: str) -> bool:
    """No object can be of a framework that has not been imported."""
    kind = sys.modules.get(module)
    for name in path:
        kind = getattr(kind, name, None)
    return isinstance(kind, type) and isinstance(value, kind)


def _exporter_of(function: Any, inputs: Any) -> Exporter:
    """A plain function is taken to be of its examples' framework, or else of JAX."""
    values = [function, *leaves(inputs, "").values()]
    if any(_is(v, "torch", "nn", "Module") or _is(v, "torch", "Tensor") for v in values):
        return torch.export
    if any(_is(v, "tensorflow", "Module") or _is(v, "tensorflow", "Tensor") for v in values):
        return tensorflow.export
    if "jax" in sys.modules:
        return jax.export
    raise UsageError(
        "cannot tell the function's framework\nhint: give a tf.function or a torch.nn.Module, or "
        "import jax"
    )


def _export_live(model: Any, inputs: Any, settings: Settings, path: Path) -> Source:
    if isinstance(model, bytes) or hasattr(model, "SerializeToString"):
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return Source(path)
    if _is(model, "jax.export", "Exported"):
        return jax.write(model, path)
    if _is(model, "keras", "layers", "Layer") or _is(model, "tf_keras", "layers", "Layer"):
        return keras.export(model, inputs, settings, path)
    if _is(model, "tensorflow", "Module") and callable(model):
        model = model.__call__ if hasattr(model.__call__, "get_concrete_function") else model
    if _is(model, "tensorflow", "types", "experimental", "ConcreteFunction") or hasattr(
        model, "get_concrete_function"
    ):
        return tensorflow.export(tensorflow.trace_function(model, inputs, settings), path)
    if not callable(model):
        raise UsageError(
            "expected a model's path, a Keras model, a tf.function, a JAX function or a PyTorch "
            f"module, found {type(model).__name__}"
        )
    exporter = _exporter_of(model, inputs)
    return exporter(trace_call(model, inputs, settings), path)


def export(model: Any, inputs: Any, settings: Settings, folder: Path, status: Status) -> Source:
    """Returns the model as a file, which is in the folder unless it is the user's own."""
    is_file = isinstance(model, str | os.PathLike)
    if is_file and not keras_file.ending_of(Path(model)):
        return Source(model)
    label = os.fspath(model) if is_file else getattr(model, "__name__", type(model).__name__)
    path = folder / "exported" / (Path(label).name if is_file else "model")
    path.parent.mkdir()
    status.tell(f"exporting {label}")
    with blaming(f"{label}: cannot be exported"):
        live = keras_file.load(Path(model), folder) if is_file else model
        source = _export_live(live, inputs, settings, path)
    source.label = label
    return source
