"""Between NumPy's arrays and the library's."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot import _native
from ingot._errors import InputError

Array = NDArray[Any]
Arrays = dict[str, Array]

TYPE_CODES = {name: code for code in range(64) if (name := _native.type_name(code))}
# NumPy has no bfloat16. This holds its bits, and equals no type that a caller passes.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)], align=True)


def stored_type(name: str) -> np.dtype[Any]:
    return BFLOAT16 if name == "bfloat16" else np.dtype(name)


def type_code(array: Array) -> int:
    return TYPE_CODES["bfloat16" if array.dtype == BFLOAT16 else array.dtype.name]


def to_numpy(value: Any) -> Array:
    """Any framework's tensor. It shares the memory where it can."""
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        value = value.detach().cpu()
        value = value.float() if value.dtype == sys.modules["torch"].bfloat16 else value
        value = value.numpy()
    return np.asarray(value)


def as_array(value: Any, name: str) -> Array:
    """The value as the library can read it, copied only if it must be."""
    try:
        array = to_numpy(value)
    except ValueError as error:
        raise InputError(f"'{name}': expected an array: {error}") from error
    if array.dtype == np.complex128:
        array = array.astype(np.complex64)
    if array.dtype.name not in TYPE_CODES and array.dtype != BFLOAT16:
        found = type(value).__name__ if array.dtype == object else array.dtype.name
        raise InputError(f"'{name}': expected an array of numbers, found {found}")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return np.require(array, requirements=["C", "A"])


@dataclass(frozen=True)
class Port:
    """An input, output or variable of a compiled model."""

    name: str
    dtype: str
    """NumPy's name for its type."""
    shape: tuple[int, ...]
    """Where a dimension varies, the most that it can be."""
    sizes: tuple[str | None, ...] = ()
    """For each dimension of an input, the name of its size if it varies."""
    scale: float = 0
    """If it is quantised, a real value is `scale * (stored - zero_point)`. Otherwise 0."""
    zero_point: int = 0
    alias: str | None = None
    """A config's name for it."""

    def __str__(self) -> str:
        sizes = self.sizes or (None,) * len(self.shape)
        dims = (
            f"{{{size}}}" if size else str(dim) for dim, size in zip(self.shape, sizes, strict=True)
        )
        return f"{self.dtype}[{'x'.join(dims)}]"


def _fill(port: Port, shape: tuple[int, ...], seed: int, *source: Any) -> Array:
    filled = np.empty(shape, stored_type(port.dtype))
    facts = port.name, TYPE_CODES[port.dtype], port.scale, port.zero_point
    _native.Job().fill(filled, facts, seed, *source)
    return filled


def converted(value: Any, port: Port) -> Array:
    """The value in the port's type, by the rules of `ingot run`."""
    array = as_array(value, port.name)
    if array.dtype == stored_type(port.dtype):
        return array
    return _fill(port, array.shape, 0, type_code(array), array)


def widened(array: Array) -> Array:
    """bfloat16 as float32, and any other array as it is."""
    is_narrow = array.dtype == BFLOAT16 or array.dtype.name == "bfloat16"
    return converted(array, Port("", "float32", ())) if is_narrow else array


def made_up(port: Port, shape: tuple[int, ...], seed: int) -> Array:
    """The values that `ingot bench` would make up."""
    return widened(_fill(port, shape, seed))


def in_order(values: Any) -> tuple[Any, ...]:
    """Arguments given by position: a tuple or list of them, or the only one."""
    if isinstance(values, list) and not any(hasattr(value, "dtype") for value in values):
        return (values,)  # an array, written out
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def by_name(values: Any, names: list[str]) -> Arrays:
    if isinstance(values, Mapping):
        return {name: as_array(value, name) for name, value in values.items()}
    ordered = in_order(values)
    if len(ordered) != len(names):
        raise InputError(
            f"expected {len(names)} arrays, found {len(ordered)}\n"
            f"hint: the inputs are {', '.join(names)}; a dict gives arrays by name"
        )
    return {name: as_array(value, name) for name, value in zip(names, ordered, strict=True)}
