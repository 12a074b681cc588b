"""What exporting gives, and what `verify` asks of a framework."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ingot._arrays import Arrays
from ingot._frameworks.tracing import Trace

Run = Callable[[], Mapping[str, Any]]


@dataclass
class Oracle:
    """A model in its own framework."""

    title: str
    start: Callable[[Arrays, list[str]], Run]
    """Takes inputs, and the names of outputs or other tensors. What it returns computes those of
    them that the framework can, at first from a fresh state."""
    mode: Callable[[], AbstractContextManager[object]] = nullcontext
    """What must hold while the framework runs."""


@dataclass
class Source:
    """A model as a file that the library reads."""

    path: str | os.PathLike[str]
    inputs: list[str] | None = None
    """In the order of the live model's arguments."""
    examples: Arrays | None = None
    has_traced_shapes: bool = False
    """The examples' shapes are in the file already, as far as the options let them be."""
    oracle: Oracle | None = None
    """None if the file itself is what to compare with."""
    opened: Callable[[], tuple["Source", dict[str, str]]] | None = None
    """Where the file names no tensors inside it: exports again with those as the outputs, and gives
    the type of the op that makes each."""
    label: str | None = None
    """What the user knows an exported model by."""

    def renamed(self, message: str) -> str:
        if self.label is None:
            return message
        file = re.escape(os.fspath(self.path)) + r"([/\\]saved_model\.pb)?"
        return re.sub(file, lambda _: str(self.label), message)


Exporter = Callable[[Trace, Path], Source]
