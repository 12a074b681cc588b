"""One call of the package: a model as a file, its options, and the library's actions on them."""

import importlib.util
import json
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from ingot import _native
from ingot._arrays import Arrays, by_name, type_code
from ingot._errors import Error, IngotWarning
from ingot._frameworks import export
from ingot._frameworks.source import Source
from ingot._options import Settings, encoded, settings_for
from ingot._progress import Progress, Status

Result = TypeVar("Result")
WARNING, PROGRESS, DUMP = 0, 1, 4


def offer_spare_compiler() -> None:
    """The library turns to the `cc` extra's zig when it finds no other C compiler."""
    package = importlib.util.find_spec("ziglang")
    if package and package.origin:
        program = Path(package.origin).with_name("zig.exe" if os.name == "nt" else "zig")
        os.environ.setdefault("INGOT_SPARE_CC", str(program))


@dataclass
class Job:
    source: Source
    settings: Settings
    status: Status
    examples: Arrays = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def _hear(self, event: int, text: str) -> None:
        text = self.source.renamed(text)
        if event == WARNING:
            self.warnings.append(text)
        elif event == PROGRESS:
            self.status.tell(text)
        elif event == DUMP:
            sys.stderr.write(text)

    def _configure(self, job: _native.Job) -> _native.Job:
        job.set("model", encoded(self.source.path, "the model"))
        for option, values in self.settings.items():
            for value in values:
                job.set(option, encoded(value, f"--{option}"))
        if not self.source.has_traced_shapes:
            for name, array in self.examples.items():
                job.offer(name, type_code(array), array)
        return job

    def _perform(self, action: Callable[[_native.Job], Result]) -> Result:
        """The library works on a thread of its own, so that Ctrl-C reaches this one."""
        events: SimpleQueue[tuple[int, str] | None] = SimpleQueue()
        job = self._configure(_native.Job(lambda event, text: events.put((event, text))))
        outcome: Future[Result] = Future()
        with _interruptible(action, job, outcome, lambda: events.put(None)):
            while event := events.get():
                self._hear(*event)
        try:
            return outcome.result()
        except Error as error:
            raise type(error)(self.source.renamed(str(error))) from None

    def act(self, action: str, path: str | os.PathLike[str] | None = None) -> str:
        paths = [] if path is None else [encoded(path, "the output")]
        return self._perform(lambda job: job.act(action, *paths))

    def ask(self, action: str) -> Any:
        return json.loads(self.act(action))

    def load(self) -> _native.Module:
        return self._perform(_native.Job.load)

    def varied(self, settings: Settings) -> "Job":
        """The same model with other options. Its warnings are dropped."""
        return Job(self.source, settings, self.status, self.examples)

    @cached_property
    def overview(self) -> Any:
        """What `ingot show --json` says of the model, and of its first signature."""
        signature = self.settings.get("signature", [])[:1]
        return self.varied(self.settings | {"json": ["true"], "signature": signature}).ask("show")

    def signature(self) -> Any:
        """The overview's item for the signature that the options choose; None without one."""
        listed = [item for graph in self.overview["graphs"] for item in graph["signatures"]]
        keys = [*self.settings.get("signature", []), "serving_default"]
        chosen = (item for key in keys for item in listed if item["key"] == key)
        return next(chosen, listed[0] if listed else None)

    def input_names(self) -> list[str]:
        if self.source.inputs is not None:
            return self.source.inputs
        ports = self.overview["compiled"] or self.signature() or {"inputs": []}
        return [port["name"] for port in ports["inputs"]]


@contextmanager
def _interruptible(
    action: Callable[[_native.Job], Result],
    job: _native.Job,
    outcome: Future[Result],
    ended: Callable[[], None],
) -> Iterator[None]:
    """The library stops its C compiler and cleans up when its thread has an interrupt pending."""
    can_signal = hasattr(signal, "pthread_kill")
    is_deaf: Future[None] = Future()
    may_end: Future[None] = Future()

    def work() -> None:
        if can_signal:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        is_deaf.set_result(None)
        try:
            outcome.set_result(action(job))
        except BaseException as error:
            outcome.set_exception(error)
        ended()
        may_end.result()  # a thread that has ended must not be signalled

    worker = Thread(target=work, name="ingot", daemon=True)
    worker.start()
    try:
        yield
    except BaseException:
        is_deaf.result()
        if can_signal and worker.ident:
            signal.pthread_kill(worker.ident, signal.SIGINT)
        raise
    finally:
        may_end.set_result(None)
        worker.join()


@contextmanager
def job_for(
    action: str, model: Any, inputs: Any, progress: Progress, options: Mapping[str, Any]
) -> Iterator[Job]:
    """Whatever had to be written for the library lasts as long as the context."""
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder, Status(progress) as status:
        settings = settings_for(action, options, Path(folder))
        job = Job(export(model, inputs, settings, Path(folder), status), settings, status)
        if job.source.examples is not None:
            job.examples = job.source.examples
        elif inputs is not None:
            job.examples = by_name(inputs, [] if isinstance(inputs, Mapping) else job.input_names())
        try:
            yield job
        finally:
            for warning in dict.fromkeys(job.warnings):
                warnings.warn(warning, IngotWarning, stacklevel=4)
