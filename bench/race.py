"""Times several engines on one model, interleaved, so that all meet the same machine.

Each engine is a worker process pinned to the same cores. Only one is ever awake: the others are
stopped by signal, since thread pools spin for a while after their work.
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from bench.models import ROOT, Model
from bench.tools import EngineError

BURST_SECONDS = 0.03
FEWEST_ROUNDS = 3


@dataclass
class Entry:
    """One engine at one thread count, and what was measured of it."""

    engine: str
    threads: int
    samples: list[float] = field(default_factory=list)  # seconds a call, one for each round
    error: float = 0.0
    failure: str = ""
    facts: dict[str, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float | None:
        return statistics.median(self.samples) if self.samples and not self.failure else None


@dataclass
class Runnable:
    """How a worker loads an engine's form of a model."""

    loader: str  # a key of worker.LOADERS
    path: Path
    environment: dict[str, str] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
    summary: str = ""  # what `ingot compile` printed
    checked_as: Model | None = None  # whose inputs, result and tolerance apply, if not the race's


class Worker:
    def __init__(self, model: Model, entry: Entry, runnable: Runnable, stack: ExitStack) -> None:
        self.model = runnable.checked_as or model
        self.entry = entry
        self.calls = 1
        self.log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        cores = sorted(os.sched_getaffinity(0))[-entry.threads :]
        arguments = [
            runnable.loader,
            str(self.model.folder),
            str(runnable.path),
            str(entry.threads),
        ]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "bench.worker", *arguments],
            cwd=ROOT,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | runnable.environment,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
            bufsize=1,
        )
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)

    def answer(self) -> float:
        """Reads a time from the worker, and checks the result that came with it."""
        assert self.process.stdout
        words = self.process.stdout.readline().split()
        if not words:
            self.log.seek(0)
            raise EngineError(f"exit {self.process.wait()}: {self.log.read()[-2000:]}")
        seconds, error = map(float, words)
        self.entry.error = max(self.entry.error, error)
        if not error <= self.model.tolerance:
            raise EngineError(f"wrong result: off by {error:.2g}, allowed {self.model.tolerance}")
        return seconds

    def time(self, calls: int) -> float:
        print(calls, file=self.process.stdin)
        return self.answer() / calls

    def warm_up(self) -> None:
        """Finds how many calls fill a burst."""
        if self.answer() > 10 * BURST_SECONDS:
            return
        while self.time(self.calls) * self.calls < BURST_SECONDS / 2:
            self.calls *= 2

    def burst(self) -> None:
        if self.calls > 1:
            self.time(1 + self.calls // 8)  # Refill the caches that the other engines emptied.
        self.entry.samples.append(self.time(self.calls))

    def take_turn(self, warming_up: bool = False) -> None:
        if self.entry.failure:
            return
        self.process.send_signal(signal.SIGCONT)
        try:
            self.warm_up() if warming_up else self.burst()
        except EngineError as error:
            self.entry.failure = str(error)
        self.process.send_signal(signal.SIGSTOP)


def race(model: Model, field: Sequence[tuple[Entry, Runnable]], rounds: int, limit: float) -> None:
    """Fills in each entry. Stops early after `limit` seconds, but not before FEWEST_ROUNDS."""
    with ExitStack() as stack:
        workers = []
        for entry, runnable in field:
            workers.append(Worker(model, entry, runnable, stack))
            workers[-1].take_turn(warming_up=True)
        start = time.monotonic()
        for done in range(rounds):
            if done >= FEWEST_ROUNDS and time.monotonic() - start > limit:
                break
            # Each round starts elsewhere, so that no engine always runs first.
            for index in range(len(workers)):
                workers[(done + index) % len(workers)].take_turn()
