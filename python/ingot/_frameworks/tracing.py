"""Any framework's function, as one from named arrays to named arrays."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ingot._arrays import Arrays, as_array, by_name, in_order
from ingot._errors import InputError, UsageError
from ingot._options import Settings, pairs

Shape = tuple[int | str | None, ...]
"""A dimension is a number, the name of a size that varies, or unknown."""


class Spec(NamedTuple):
    dtype: str
    shape: Shape | None


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "dtype") and hasattr(value, "shape") and not isinstance(value, type)


def _parts(value: Any) -> dict[Any, Any] | None:
    """What a container holds, by key, field or place."""
    if isinstance(value, Mapping):
        return dict(value)
    if _is_tensor(value):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple | list):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return None


def _joined(name: str, key: Any) -> str:
    return f"{name}_{key}" if name else str(key)


def leaves(value: Any, name: str) -> dict[str, Any]:
    """Everything inside nested containers, each named by the way to it."""
    parts = _parts(value)
    if parts is None:
        return {name: value}
    found: dict[str, Any] = {}
    for key, part in parts.items():
        for path, leaf in leaves(part, _joined(name, key)).items():
            if path in found:
                raise InputError(f"two tensors would both be called '{path}'")
            found[path] = leaf
    return found


def replaced(value: Any, name: str, new: Mapping[str, Any]) -> Any:
    """The same containers, with the new leaves in place of those of their names."""
    parts = _parts(value)
    if parts is None:
        return new.get(name, value)
    parts = {key: replaced(part, _joined(name, key), new) for key, part in parts.items()}
    if isinstance(value, Mapping):
        return parts
    if hasattr(value, "_fields") or dataclasses.is_dataclass(value):
        return type(value)(**parts)
    return (tuple if isinstance(value, tuple) else list)(parts.values())


def named_outputs(result: Any) -> dict[str, Any]:
    """Outputs that have no names are output_0, output_1 and so on, as in a SavedModel."""
    found = {name: leaf for name, leaf in leaves(result, "").items() if leaf is not None}
    if not all(isinstance(key, str) for key in _parts(result) or [0]):
        found = {f"output_{place}": leaf for place, leaf in enumerate(found.values())}
    for name, leaf in found.items():
        if not _is_tensor(leaf):
            raise InputError(f"the output '{name}' is a {type(leaf).__name__}, not a tensor")
    return found


@dataclasses.dataclass
class Trace:
    """A function and its inputs, ready for an exporter."""

    model: Any
    function: Callable[[Mapping[str, Any]], Any]
    """From the framework's tensors, by name, to whatever the model returns."""
    specs: dict[str, Spec]
    examples: Arrays
    settings: Settings
    is_declared: bool
    """The specs are the model's own. Otherwise they are the examples'."""

    def __call__(self, *tensors: Any) -> dict[str, Any]:
        return named_outputs(self.function(dict(zip(self.specs, tensors, strict=True))))

    def bounds(self, size: str) -> tuple[int, int] | None:
        match = re.fullmatch(r"(\d+)(?:\.\.(\d+))?", pairs(self.settings, "dim").get(size, ""))
        return (int(match[1]), int(match[2] or match[1])) if match else None

    def example_size(self, size: str) -> int:
        """What the examples have for a size that varies, or else its least."""
        for name, example in self.examples.items():
            if size in (shape := self.shape(name)):
                return int(example.shape[shape.index(size)])
        return (self.bounds(size) or (1, 1))[0]

    def _fed(self, name: str) -> Shape:
        """What `feed` says of the shape. The library reads it again, and refuses what is wrong."""
        shape = re.sub(r"^[a-z]+\d*(:|$)", "", pairs(self.settings, "feed").get(name, ""))
        dims: list[int | str | None] = []
        for word in re.findall(r"{.+?}|\?|-?\d+", shape):
            low, high = self.bounds(word[1:-1]) or (0, 1)
            named = low if low == high else word[1:-1]
            dims.append(named if word[0] == "{" else int(word) if word.isdigit() else None)
        return tuple(dims)

    def shape(self, name: str) -> tuple[int | str, ...]:
        """The shape to trace with, for an exporter that must know each size or name it."""
        declared = self.specs[name].shape if self.is_declared else None
        example = self.examples[name].shape if name in self.examples else None
        fed = self._fed(name)
        rank = len(next(shape for shape in (declared, example, fed) if shape is not None))
        batch = self.settings.get("batch", [""])[-1]
        leading = int(batch) if batch.isdigit() else "batch" if batch else None
        choices = fed, declared, (leading,), example, (1,)
        shape = []
        for axis in range(rank):
            known = [c[axis] for c in choices if c and axis < len(c) and c[axis] is not None]
            if not known:
                raise UsageError(
                    f"dimension {axis} of '{name}' is unknown\nhint: give example `inputs`, or its "
                    "shape in `feed`"
                )
            shape.append(known[0])
        return tuple(size for size in shape if size is not None)


def argument_names(function: Any, count: int) -> list[str]:
    """The function's own, as far as it has them. The rest are input_1 and so on."""
    body = getattr(function, "call", None) or getattr(function, "forward", function)
    try:
        parameters = list(inspect.signature(body).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return (names + [f"input_{place}" for place in range(len(names), count)])[:count]


def _calling(model: Any, names: list[str], arguments: dict[str, Any]) -> Callable[[Any], Any]:
    """The arguments that have those names go by position."""

    def call(tensors: Mapping[str, Any]) -> Any:
        named = replaced(arguments, "", tensors)
        return model(*[named.pop(name) for name in names], **named)

    return call


def trace_call(model: Any, inputs: Any, settings: Settings, **fixed: Any) -> Trace:
    """The arrays among the example arguments become inputs. Anything else is compiled in."""
    if inputs is None:
        raise UsageError(
            "the model declares no inputs\nhint: give examples, as in ingot.load(model, (x, y))"
        )
    placed = () if isinstance(inputs, Mapping) else in_order(inputs)
    names = argument_names(model, len(placed))
    arguments = dict(zip(names, placed, strict=True)) if placed else dict(inputs)
    tensors = {name: leaf for name, leaf in leaves(arguments, "").items() if _is_tensor(leaf)}
    examples = {name: as_array(tensor, name) for name, tensor in tensors.items()}
    specs = {
        name: Spec("bfloat16" if "bfloat16" in str(tensors[name].dtype) else array.dtype.name, None)
        for name, array in examples.items()
    }
    return Trace(model, _calling(model, names, arguments | fixed), specs, examples, settings, False)


def trace_declared(
    model: Any,
    function: Callable[[Mapping[str, Any]], Any],
    specs: dict[str, Spec],
    inputs: Any,
    settings: Settings,
) -> Trace:
    examples = {} if inputs is None else by_name(inputs, list(specs))
    return Trace(model, function, specs, examples, settings, True)
