"""The library's statuses, as exceptions."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Error(Exception):
    """Anything that Ingot refuses or fails at. The message is the one that the command prints."""


class InputError(Error, ValueError):
    """A bad model, array or file, or inputs that the model rejects."""


class UnsupportedError(Error, NotImplementedError):
    """A sound model that cannot be compiled."""


class UsageError(Error, TypeError, ValueError):
    """Options or arguments that make no sense."""


class ToolError(Error, OSError):
    """The disk or the C compiler failed, or a framework is missing."""


class IngotWarning(UserWarning):
    """What the command would print as a warning."""


def error_for(status: int, message: str) -> Exception:
    kinds = {1: InputError, 2: UnsupportedError, 3: UsageError, 4: ToolError, 5: MemoryError}
    error: Exception = kinds[status](message)
    return error


def need(module: str, purpose: str) -> Any:
    """Imports one of the user's frameworks, none of which is a dependency."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        missing = error.name or module
        raise ToolError(f"{purpose} needs {missing}: {error}\nhint: install it") from error


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Frameworks fail with exceptions of every kind. These become Ingot's, and say what failed."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{what}: {error}") from error
