"""Keyword arguments, spelled as the command's options. The library's table says which there are."""

import difflib
import itertools
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ingot import _native
from ingot._arrays import as_array, widened
from ingot._errors import UsageError

Settings = dict[str, list[str]]
"""The values of each option, as they would be typed."""


class Option(NamedTuple):
    """One of the command's options. Its keyword has `_` in place of `-`."""

    name: str
    group: str
    argument: str | None
    """What help calls its value; None for a switch."""
    help: str
    repeats: bool
    is_on_by_default: bool


def _read_table() -> Iterator[Option]:
    for index in itertools.count():
        if not (row := _native.option_at(index)):
            return
        yield Option(*row)


OPTIONS = {option.name: option for option in _read_table()}

# Groups are left out, rather than listed, so that a new one is taken everywhere.
_GRAPH_TOOLS = {"job", "freeze", "optimize", "rewrite", "format", "checkpoint"}
_FOREIGN_GROUPS = {
    "load": _GRAPH_TOOLS | {"compile"},
    "verify": _GRAPH_TOOLS | {"compile"},
    "compile": _GRAPH_TOOLS | {"load"},
    "report": _GRAPH_TOOLS | {"compile", "load"},
}
_EXCEPTIONS = {("report", "target"): True}


def options_of(action: str) -> dict[str, Option]:
    return {
        name: option
        for name, option in OPTIONS.items()
        if _EXCEPTIONS.get((action, name), option.group not in _FOREIGN_GROUPS[action])
    }


def _word(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _saved(value: Any, name: str, folder: Path) -> str:
    """The path of an array, or of a dict of them, for an option that takes a file."""
    if _is_path(value):
        return _word(value)
    path = Path(tempfile.mkdtemp(dir=folder), name)
    if not isinstance(value, Mapping):
        np.save(path.with_suffix(".npy"), widened(as_array(value, name)))
        return f"{path}.npy"
    # An array may be called "file", which np.savez() would take for its own argument.
    with zipfile.ZipFile(path.with_suffix(".npz"), "w") as archive:
        for key, array in value.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, widened(as_array(array, key)))
    return f"{path}.npz"


def _dimension(size: Any) -> str:
    return "?" if size is None else f"{{{size}}}" if isinstance(size, str) else str(size)


def _pair(option: Option, name: str, value: Any, folder: Path) -> str:
    """An item of a dict, as NAME=VALUE."""
    if value is None:
        return name
    if option.name == "const":
        value = _saved(value, option.name, folder)
    elif option.name == "dim" and isinstance(value, range) and value:
        value = f"{value[0]}..{value[-1]}"
    elif option.name == "dim" and isinstance(value, tuple | list):
        value = "..".join(map(str, value))
    elif option.name == "feed" and isinstance(value, tuple | list):
        value = "x".join(map(_dimension, value)) or "scalar"
    elif isinstance(value, tuple | list):
        value = ",".join(map(_word, value))
    return f"{name}={_word(value)}"


def _spell(option: Option, value: Any, folder: Path) -> list[str]:
    if isinstance(value, list | tuple):
        words = [word for item in value for word in _spell(option, item, folder)]
        return words if option.repeats else [",".join(words)]
    if option.name == "calibration":
        return [_saved(value, option.name, folder)]
    if isinstance(value, Mapping):
        return [_pair(option, name, item, folder) for name, item in value.items()]
    return [_word(value)]


def encoded(word: str | os.PathLike[str], what: str) -> bytes:
    """Text for the library, which takes paths as the system has them."""
    if "\0" in os.fspath(word):
        raise UsageError(f"{what}: {os.fspath(word)!r} holds a null character")
    return os.fsencode(word)


def settings_for(action: str, keywords: Mapping[str, Any], folder: Path) -> Settings:
    """Arrays among the values go into files in the folder. The library checks the rest."""
    known = {name.replace("-", "_"): option for name, option in options_of(action).items()}
    for keyword in keywords:
        if keyword not in known:
            near = difflib.get_close_matches(keyword, known, 1)
            hint = f"\nhint: did you mean '{near[0]}'?" if near else ""
            raise UsageError(f"ingot.{action}() has no option '{keyword}'{hint}")
    return {
        known[keyword].name: _spell(known[keyword], value, folder)
        for keyword, value in keywords.items()
        if value is not None
    }


def pairs(settings: Settings, option: str) -> dict[str, str]:
    """The values of an option of the form NAME=VALUE. Only a constant's file may hold a `=`."""
    split = str.partition if option == "const" else str.rpartition
    return {
        name: value for name, _, value in (split(word, "=") for word in settings.get(option, []))
    }
