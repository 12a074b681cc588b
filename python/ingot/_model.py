"""A loaded model. Calls go straight to the extension, which comes back only for unusual ones."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ingot import _native
from ingot._arrays import Array, Arrays, Port, converted, stored_type, widened
from ingot._errors import UsageError
from ingot._job import Job

INPUT, OUTPUT, VARIABLE = range(3)
DEFAULT_KEY = "serving_default"


class Facts(NamedTuple):
    """What was compiled."""

    cpu: str
    threads: int
    arena_bytes: int
    state_bytes: int
    weight_bytes: int
    flops: float
    """Of one call, at the largest sizes."""
    gpu: str | None
    """With the option `devices`, the one that runs a part of it."""


class Kernel(NamedTuple):
    """A row of a profile."""

    description: str
    sources: list[str]
    """The model's nodes that it computes."""
    flops: float
    """Of one call, as `bytes` is."""
    bytes: float
    calls: int
    seconds: float
    """Of all those calls together."""


def _ports(module: _native.Module, entry: int, role: int) -> list[Port]:
    return [
        Port(name, str(_native.type_name(code)), shape, tuple(sizes), scale, zero_point, alias)
        for name, alias, code, shape, sizes, scale, zero_point, _ in module.ports(entry, role)
    ]


class _Storage:
    """A variable's memory, as NumPy can view it. The view keeps the module alive."""

    def __init__(self, module: _native.Module, port: Port, address: int) -> None:
        self.module = module
        self.__array_interface__ = {
            "version": 3,
            "shape": port.shape,
            "typestr": np.dtype("uint16" if port.dtype == "bfloat16" else port.dtype).str,
            "data": (address, False),
        }


class Signature(_native.Caller):
    """One function of a loaded model.

    Call it with an array for each input: in order, by name, or as one dict. It returns a dict of
    new arrays. An array of the input's type that is contiguous is read where it lies; any other is
    converted as `ingot run` would. The call releases the GIL, and calls from several threads on
    one model take turns.
    """

    def __init__(self, module: _native.Module, entry: int, order: list[str]) -> None:
        inputs, outputs = _ports(module, entry, INPUT), _ports(module, entry, OUTPUT)
        places = {name: place for place, name in enumerate(order)}
        placed = sorted(enumerate(inputs), key=lambda item: places.get(item[1].name, len(places)))
        slots = [
            (index, port.name, stored_type(port.dtype), stored_type(port.dtype).alignment)
            for index, port in [*placed, *enumerate(outputs)]
        ]
        super().__init__(module, entry, slots, any(port.dtype == "bfloat16" for port in outputs))
        self._module, self._entry = module, entry
        self._order = [index for index, _ in placed]
        self._inputs = self.inputs

    @property
    def inputs(self) -> dict[str, Port]:
        """In the order of a call's arguments."""
        ports = _ports(self._module, self._entry, INPUT)
        return {ports[index].name: ports[index] for index in self._order}

    @property
    def outputs(self) -> dict[str, Port]:
        return {port.name: port for port in _ports(self._module, self._entry, OUTPUT)}

    @property
    def variables(self) -> Arrays:
        """Those that the option `variables` hands over. Write to them between calls."""
        fields = self._module.ports(self._entry, VARIABLE)
        return {
            port.name: np.asarray(_Storage(self._module, port, row[-1]))
            for port, row in zip(_ports(self._module, self._entry, VARIABLE), fields, strict=True)
        }

    @property
    def facts(self) -> Facts:
        return Facts(*self._module.facts(self._entry))

    def profile(self) -> list[Kernel]:
        """With the option `profile`, each kernel's time in the calls so far."""
        return [Kernel(*row) for row in self._module.kernels(self._entry)]

    def __repr__(self) -> str:
        def spelled(ports: dict[str, Port]) -> str:
            return ", ".join(f"{name}: {port}" for name, port in ports.items())

        return (
            f"<ingot.{type(self).__name__} ({spelled(self.inputs)}) -> ({spelled(self.outputs)})>"
        )

    def _refuse(self, problem: str) -> NoReturn:
        raise UsageError(f"{problem}\nhint: the inputs are {', '.join(self._inputs) or 'none'}")

    def _conform(
        self, placed: tuple[Any, ...], named: Mapping[str, Any] | None
    ) -> tuple[Array, ...]:
        if len(placed) == 1 and isinstance(placed[0], Mapping) and not named:
            return self._conform((), placed[0])
        if len(placed) > len(self._inputs):
            self._refuse(f"expected {len(self._inputs)} arrays, found {len(placed)}")
        given = dict(zip(self._inputs, placed, strict=False))
        aliases = {port.alias: name for name, port in self._inputs.items() if port.alias}
        for key, value in (named or {}).items():
            name = key if key in self._inputs else aliases.get(key)
            if name is None:
                self._refuse(f"there is no input '{key}'")
            if name in given:
                self._refuse(f"there are two arrays for '{name}'")
            given[name] = value
        for name in self._inputs.keys() - given.keys():
            self._refuse(f"there is no array for '{name}'")
        return tuple(converted(given[name], port) for name, port in self._inputs.items())

    def _finish(self, outputs: Arrays) -> Arrays:
        return {name: widened(array) for name, array in outputs.items()}


class _Signatures(dict[str, Signature]):
    def __missing__(self, key: str) -> NoReturn:
        raise KeyError(
            f"the signature {key!r} is not among those loaded, {list(self)}; "
            "ingot.load(..., signature='all') loads each"
        )


class Model(Signature):
    """What `ingot.load` gives. Calling it calls its default signature, or else its first."""

    signatures: Mapping[str, Signature]
    """Those that were loaded, by key. They share the model's state."""

    def __init__(self, module: _native.Module, keys: list[str], order: list[str]) -> None:
        super().__init__(module, keys.index(DEFAULT_KEY) if DEFAULT_KEY in keys else 0, order)
        self.signatures = _Signatures(
            {key: Signature(module, entry, order) for entry, key in enumerate(keys)}
        )

    def reset(self) -> None:
        """Gives the state the values that it had when the model was loaded."""
        self._module.reset()

    def use_weights(self, path: str | os.PathLike[str]) -> None:
        """With `weights_file`, takes those that `ingot.compile` wrote with the same options."""
        self._module.use_weights(os.fsencode(path))


def load_model(job: Job) -> Model:
    """Where the model has several signatures and none is the default, this loads them all."""
    asked = job.settings.get("signature", [])
    known = []
    if asked in ([], ["all"]):
        known = job.varied(job.settings | {"signature": []}).ask("signatures")["signatures"]
    if not asked and len(known) > 1 and DEFAULT_KEY not in known and "fetch" not in job.settings:
        job.settings = job.settings | {"signature": known}
    module = job.load()
    only_key = (known if len(known) == 1 else asked or [DEFAULT_KEY])[0]
    return Model(module, [key or only_key for key in module.keys()], job.source.inputs or [])  # noqa: SIM118
