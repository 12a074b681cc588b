"""Reading a .keras or .h5 file without running code from it.

Such a file can hold Python bytecode or a pickle, or name any function for Keras to call. Keras's
own safe mode covers that only in its latest versions, and a program can turn it off. So the file's
description is checked here first: all that it names must be part of Keras's modelling API, or have
been registered by the running program.
"""

import importlib
import importlib.util
import json
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from ingot._errors import InputError, blaming, need

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
MODELLING = re.compile(
    r"(tf_)?keras(\.src)?\.(activations|constraints|dtype_policies|engine|initializers|layers|"
    r"legacy\.layers|losses|metrics|mixed_precision|models|ops|optimizers|quantizers|regularizers|"
    r"backend\.common\.keras_tensor|trainers\.compile_utils)(\.\w+)*"
)
FORMULAS = re.compile(r"(tf_)?keras(\.src)?\.(activations|losses|metrics|ops)(\.\w+)*")
# These hold bytecode, a pickle, or the path of another model.
CARRIERS = {"__lambda__", "TorchModuleWrapper", "TFSMLayer", "TensorFlowOpLayer"}
# Keras 2 writes arithmetic between layers as the name of any function of TensorFlow's.
ARITHMETIC = re.compile(
    r"(compat\.v1\.)?((__operators__|image|linalg|math|nn|signal)\.\w+|broadcast_to|cast|"
    r"clip_by_value|concat|convert_to_tensor|einsum|expand_dims|fill|gather(_nd)?|identity|norm|"
    r"one_hot|(ones|zeros)(_like)?|pad|range|repeat|reshape|reverse|roll|shape|slice|split|squeeze|"
    r"stop_gradient|strided_slice|tensordot|tile|transpose|(un)?stack|where)"
)


def ending_of(path: Path) -> str | None:
    """The ending that Keras wants for a file with this content; None if it is not Keras's."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(len(HDF5_MAGIC))
        if not start.startswith(b"PK"):
            return ".h5" if start == HDF5_MAGIC else None
        with zipfile.ZipFile(path) as archive:
            return ".keras" if {"config.json", "metadata.json"} <= {*archive.namelist()} else None
    except (OSError, zipfile.BadZipFile):
        return None  # the library says what is wrong with it


def _read_description(path: Path) -> tuple[Any, str]:
    """The model's config, and the version of Keras that wrote it."""
    if path.suffix == ".keras":
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith(".npz") for name in archive.namelist()):
                raise ValueError("its weights are in a .npz file, which can hold code")
            version = json.loads(archive.read("metadata.json")).get("keras_version", "")
            # How it was trained is not loaded, and often names a loss of the user's own.
            return json.loads(archive.read("config.json")) | {"compile_config": None}, str(version)
    if zipfile.is_zipfile(path):
        raise ValueError("it is both an HDF5 file and an archive")
    with need("h5py", "reading a .h5 file").File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise ValueError(
                "it holds no model, at most weights\n"
                "hint: build the model, call its load_weights(), and pass it to ingot.load()"
            )
        version = file.attrs.get("keras_version", "")
        config = json.loads(file.attrs["model_config"])
    return config, version.decode() if isinstance(version, bytes) else str(version)


def _objects(config: Any, layer: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Every dict of the config, with the name of the layer that it is in."""
    if isinstance(config, dict):
        inner = config.get("config")
        layer = str(inner.get("name", layer)) if isinstance(inner, dict) else layer
        yield config, layer
    if isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _objects(part, layer)


def _is_known(keras: Any, module: Any, name: Any, registered_name: Any) -> bool:
    if not isinstance(name, str) or not isinstance(registered_name, str | None):
        return False
    if keras.utils.get_registered_object(registered_name or name) is not None:
        return True
    if not module:  # Keras then looks among its own classes alone
        return True
    if module == "builtins":  # which stands for these
        homes = [keras.activations, keras.losses, keras.metrics]
    elif module == "keras" or MODELLING.fullmatch(str(module)):
        homes = []
        with suppress(ImportError):
            homes.append(importlib.import_module(re.sub(r"^(tf_)?keras", keras.__name__, module)))
    else:
        return False
    # A module also has the names that it imports, so what counts is where a thing was defined.
    return any(
        (MODELLING if isinstance(found, type) else FORMULAS).fullmatch(found.__module__)
        for home in homes
        if isinstance(found := getattr(home, name, None), type | FunctionType)
    )


def _problem(keras: Any, item: dict[str, Any]) -> str | None:
    kind, inner = item.get("class_name"), item.get("config")
    if not isinstance(kind, str):
        return None
    fields = inner if isinstance(inner, dict) else {}
    kind = kind.rpartition(">")[2]
    if kind in CARRIERS:
        return "holds Python code" if kind == "__lambda__" else f"is a {kind}, which can hold code"
    if kind == "Lambda":
        function = fields.get("function")
        is_named = isinstance(function, dict) and function.get("class_name") == "function"
        if not is_named or "function_type" in fields or "output_shape_type" in fields:
            return "is a Lambda layer, which holds Python code"
    if kind in ("TFOpLambda", "SlicingOpLambda") and not ARITHMETIC.fullmatch(
        str(fields.get("function"))
    ):
        return f"calls tf.{fields.get('function')}"
    if kind in ("InstanceMethod", "ClassMethod", "InstanceProperty"):
        return "calls a method by its name"
    is_function = kind == "function"
    name = inner if is_function else item["class_name"]
    if _is_known(
        keras, item.get("module"), name, None if is_function else item.get("registered_name")
    ):
        return None
    return f"needs {item.get('module')}.{name}, which is neither part of Keras nor registered"


def load(path: Path, folder: Path) -> Any:
    """The model in the file. The folder gets a copy, so that what is loaded is what was checked."""
    copy = Path(shutil.copyfile(path, folder / f"checked{ending_of(path)}"))
    with blaming(str(path)):
        config, version = _read_description(copy)
    is_old = version.startswith(("1.", "2.")) and importlib.util.find_spec("tf_keras")
    keras = need("tf_keras" if is_old else "keras", f"reading {path.name}")
    for item, layer in _objects(config, "the model"):
        if problem := _problem(keras, item):
            raise InputError(
                f"{path}: '{layer}' {problem}, and Ingot runs no code from a file\n"
                "hint: if you trust it, load it with Keras yourself and pass the model to "
                "ingot.load() or ingot.compile()"
            )
    with blaming(f"{path}: Keras cannot load it"):
        return keras.models.load_model(str(copy), compile=False, safe_mode=True)
