"""A line that says what long work is doing."""

import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

Progress = bool | Callable[[str], object] | None
"""True shows a line on standard error, and None does so on a terminal or in a notebook. A function
is given each stage's name, on any thread."""

QUIET_SECONDS = 1
WIDTH = 72


class Status:
    """Shows nothing for the first second, and erases itself at the end."""

    def __init__(self, progress: Progress) -> None:
        if progress is None:
            progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._progress = progress
        self._stage = ""
        self._ended = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def tell(self, stage: str) -> None:
        self._stage = stage
        if callable(self._progress):
            self._progress(stage)

    def _paint(self) -> None:
        start, width = time.monotonic(), 0
        while not self._ended.wait(QUIET_SECONDS):
            stage = "".join(letter for letter in self._stage[:WIDTH] if letter.isprintable())
            line = f"{stage}... {time.monotonic() - start:.0f} s"
            width = max(width, len(line))
            print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        if self._progress is True:
            self._painter.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._ended.set()
        if self._progress is True:
            self._painter.join()
