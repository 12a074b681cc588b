"""Comparing a compiled model with the framework that it came from."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ingot._arrays import Array, Arrays, Port, converted, made_up, to_numpy, widened
from ingot._errors import Error, UnsupportedError, UsageError, blaming
from ingot._frameworks.source import Run, Source
from ingot._job import Job, job_for
from ingot._model import Model, load_model
from ingot._options import pairs
from ingot._oracles import oracle_for
from ingot._progress import Progress

TOLERANCE = 1e-4
NARROW_TOLERANCE = 0.05
NARROW_TYPES = {"int8", "uint8", "float16", "bfloat16"}
TENSORS_AT_ONCE = 256
ROUNDS = 5
# No framework can be told to do as these say.
UNFOLLOWED_OPTIONS = ["config", "checkpoint", "variables", "zero-state"]


@dataclass(frozen=True)
class Difference:
    """How far one tensor is from the framework's."""

    name: str
    agrees: bool
    error: float
    """The largest difference, as a share of the largest value. NaNs and infinities must match."""
    largest: float
    """That difference itself."""
    index: tuple[int, ...] | None = None
    """Where it is. None if the shapes differ, or there are no elements."""
    shapes: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    """Ingot's, and the framework's."""
    op: str | None = None
    """The type of the op that makes it, for a tensor inside the model."""

    def __str__(self) -> str:
        name = f"{self.name} ({self.op})" if self.op else self.name
        if self.shapes[0] != self.shapes[1]:
            return f"{name}: has the shape {list(self.shapes[0])}, not {list(self.shapes[1])}"
        where = f" at {list(self.index)}" if self.index and self.largest else ""
        verdict = "" if self.agrees else ": DIFFERS"
        return f"{name}: error {self.error:.2g} (off by {self.largest:.2g}{where}){verdict}"


def _duration(seconds: float) -> str:
    unit, scale = ("us", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.3g} {unit}"


@dataclass(frozen=True, repr=False)
class Verification:
    """What `ingot.verify` found. It is true if every output agrees, and prints as a summary."""

    framework: str
    tolerance: float
    outputs: dict[str, Difference]
    first: Difference | None
    """If an output differs, the first tensor that does, in the order of computing."""
    seconds: float
    """The median time of a call from Python."""
    framework_seconds: float
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return all(output.agrees for output in self.outputs.values())

    def __repr__(self) -> str:
        return f"<ingot.Verification: {'agrees with' if self else 'differs from'} {self.framework}>"

    def __str__(self) -> str:
        ratio = self.framework_seconds / self.seconds
        lines = [f"output   {output}" for output in self.outputs.values()]
        lines += [f"first    {self.first}"] if self.first else []
        lines += [f"note     {note}" for note in self.notes]
        lines += [
            f"speed    Ingot {_duration(self.seconds)}, {self.framework} "
            f"{_duration(self.framework_seconds)}: {ratio:.1f} times as fast",
            f"{'agrees with' if self else 'DIFFERS from'} {self.framework}, at a tolerance of "
            f"{self.tolerance:g}",
        ]
        return "\n".join(lines)


def _real(array: Array, port: Port) -> Array:
    is_stored = port.scale and array.dtype.kind in "iu"
    return (array.astype(np.float64) - port.zero_point) * port.scale if is_stored else array


def _compare(port: Port, got: Array, value: Any, tolerance: float, is_inside: bool) -> Difference:
    """Integers must be equal, unless they stand for quantised numbers."""
    got, want = _real(got, port), _real(widened(to_numpy(value)), port)
    shapes = got.shape, want.shape
    if got.shape != want.shape:
        return Difference(port.name, False, np.inf, np.inf, None, shapes)
    if not got.size:
        return Difference(port.name, True, 0, 0, None, shapes)
    is_exact = want.dtype.kind not in "fc" and not (is_inside and port.dtype in NARROW_TYPES)
    same = (got == want) | ((got != got) & (want != want))
    wide = np.promote_types(want.dtype, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.nan_to_num(abs(got.astype(wide) - want.astype(wide)), nan=np.inf, posinf=np.inf)
    gaps = np.where(same, 0, np.maximum(gaps, 1) if is_exact else gaps)
    index = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    scale = abs(want[np.isfinite(want)].astype(wide)).max(initial=1 if is_exact else 1e-6)
    error = float(gaps.max() / scale)
    agrees = error <= (0 if is_exact else tolerance)
    return Difference(port.name, agrees, error, float(gaps.max()), index, shapes)


def _time(run: Callable[[], object], prepare: Callable[[], None], seconds: float) -> list[float]:
    """A model with state may refuse to go on, and then the runs so far count."""
    samples: list[float] = []
    end = time.perf_counter() + seconds
    with suppress(Exception):
        while not samples or time.perf_counter() < end:
            prepare()
            start = time.perf_counter()
            run()
            samples.append(time.perf_counter() - start)
    return samples


def _race(model: Model, inputs: Arrays, run: Run, seconds: float) -> tuple[float, float]:
    """The two take turns, so that whatever else the machine does slows both."""
    arguments, turn = tuple(inputs.values()), seconds / (2 * ROUNDS)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours += _time(lambda: model(*arguments), model.reset, turn)
        theirs += _time(run, lambda: None, turn)
    return statistics.median(ours or [np.nan]), statistics.median(theirs or [np.nan])


def _stored(array: Array, port: Port) -> Array:
    limits = np.iinfo(port.dtype)
    steps = np.rint(array / port.scale) + port.zero_point
    return np.asarray(np.clip(steps, limits.min, limits.max), port.dtype)


@dataclass
class _Search:
    """For the first tensor that differs, on the framework's inputs."""

    job: Job
    model: Model
    tolerance: float
    inputs: Arrays

    def _opened(self, tensors: list[Any]) -> tuple[Source, dict[str, str]]:
        """A PyTorch module's tensors are those of the file that it was exported to."""
        source = self.job.source
        if source.opened:
            with blaming("exporting failed"):
                return source.opened()
        ops = {t["name"]: t["op"] for t in tensors if t["op"] and t["dtype"] and not t["constant"]}
        return replace(source, oracle=None), ops

    def _tensors_inside(self, tensors: list[Any]) -> Iterator[Difference]:
        source, ops = self._opened(tensors)
        examples = self.job.examples or {name: self.inputs[name] for name in self.model.inputs}
        settings = {k: v for k, v in self.job.settings.items() if k not in ("quantize-io", "tune")}
        job = Job(source, settings, self.job.status, examples)
        oracle = oracle_for(job)
        for start in range(0, len(ops), TENSORS_AT_ONCE):
            names = list(ops)[start : start + TENSORS_AT_ONCE]
            job.status.tell(f"comparing tensors {start + 1} to {start + len(names)}")
            with blaming(f"{oracle.title} failed"):
                wanted = oracle.start(self.inputs, names)()
            if names := [name for name in names if name in wanted]:
                model = load_model(job.varied(job.settings | {"fetch": names}))
                got = model({name: self.inputs[name] for name in model.inputs})
                for name, port in model.outputs.items():
                    found = _compare(port, got[name], wanted[name], self.tolerance, is_inside=True)
                    yield replace(found, op=ops[name])

    def first_difference(self, tensors: list[Any], notes: list[str]) -> Difference | None:
        count = 0
        try:
            for tensor in self._tensors_inside(tensors):
                count += 1
                if not tensor.agrees:
                    return tensor
            notes.append(
                f"none of the {count} tensors inside differs when each is an output"
                if count
                else "the model's format names no tensors inside it"
            )
        except Error as error:
            notes.append(f"cannot look inside the model: {error}")
        return None


def _inputs(job: Job, model: Model, notes: list[str]) -> tuple[Arrays, Arrays]:
    """Where `quantize_io` made an input bytes, the framework gets the floats they stand for."""
    examples = {name.removesuffix(":0"): array for name, array in job.examples.items()}
    sizes = {
        size: dim
        for name, port in model.inputs.items()
        if name in examples
        for size, dim in zip(port.sizes, examples[name].shape, strict=False)
        if size
    }
    ours, theirs, invented = {}, {}, []
    for seed, (name, port) in enumerate(model.inputs.items()):
        was_float = "quantize-io" in job.settings and port.scale
        array = examples.get(name.removesuffix(":0"))
        if array is None:
            shape = (
                sizes.get(size or "", dim) for size, dim in zip(port.sizes, port.shape, strict=True)
            )
            array = made_up(port, tuple(shape), seed)
            invented.append(name)
        elif was_float and array.dtype.kind == "f":
            array = _stored(array, port)
        ours[name] = converted(array, port)
        theirs[name] = (
            _real(ours[name], port).astype("float32") if was_float else widened(ours[name])
        )
    if invented:
        notes.append(f"the values of {', '.join(invented)} were made up; real ones test more")
    for name, path in pairs(job.settings, "const").items():
        theirs[name] = np.load(path)
    return ours, theirs


def _default_tolerance(job: Job, model: Model, tensors: list[Any]) -> float:
    is_narrow = "quantize" in job.settings or any(
        port.scale or port.dtype.endswith("float16")
        for port in [*model.inputs.values(), *model.outputs.values()]
    )
    # Bytes count only as weights, since others may be an image or a mask.
    is_narrow |= any(
        tensor["dtype"] in NARROW_TYPES and (tensor["constant"] or "float" in tensor["dtype"])
        for tensor in tensors
    )
    return NARROW_TOLERANCE if is_narrow else TOLERANCE


def _verify(job: Job, tolerance: float | None, seconds: float) -> Verification:
    for option in UNFOLLOWED_OPTIONS:
        if job.settings.get(option, ["false"]) != ["false"]:
            raise UnsupportedError(f"verify cannot make a framework follow --{option}")
    model, notes = load_model(job), list[str]()
    if len(model.signatures) > 1:
        raise UsageError(
            f"verify takes one signature\nhint: choose from {', '.join(model.signatures)}"
        )
    oracle, tensors = oracle_for(job), job.varied(job.settings).ask("tensors")["tensors"]
    tolerance = _default_tolerance(job, model, tensors) if tolerance is None else tolerance
    ours, theirs = _inputs(job, model, notes)

    got = model(ours)
    job.status.tell(f"running {oracle.title}")
    with blaming(f"{oracle.title} failed"), oracle.mode():
        run = oracle.start(theirs, list(got))
        wanted = {name: to_numpy(value).copy() for name, value in run().items()}
        speeds = _race(model, ours, run, seconds)
    if missing := got.keys() - wanted.keys():
        raise UnsupportedError(f"{oracle.title} does not give '{min(missing)}'")
    outputs = {
        name: _compare(port, got[name], wanted[name], tolerance, is_inside=False)
        for name, port in model.outputs.items()
    }
    first = next((output for output in outputs.values() if not output.agrees), None)
    if first:
        first = _Search(job, model, tolerance, theirs).first_difference(tensors, notes) or first
    return Verification(oracle.title, tolerance, outputs, first, *speeds, tuple(notes))


def verify(
    model: Any,
    inputs: Any = None,
    *,
    tolerance: float | None = None,
    seconds: float = 1,
    progress: Progress = None,
    quiet: bool = False,
    **options: Any,
) -> Verification:
    """Runs the compiled model beside its own framework, and prints how they compare.

    Args:
        inputs: Arrays to run on, as for `load`. Those that are missing are made up.
        tolerance: The largest error that agrees, as a share of a tensor's largest value. The
            default is 1e-4, or 0.05 if the model is quantised or computes in 16 bits.
        seconds: How long to time the two.
        quiet: Print nothing.

    The other arguments are as for `load`. The result is true if every output agrees.
    """
    if not (tolerance is None or tolerance >= 0) or not 0 <= seconds < np.inf:
        raise UsageError("expected `tolerance` and `seconds` to be numbers from 0 up")
    with job_for("verify", model, inputs, progress, options) as job:
        verification = _verify(job, tolerance, seconds)
    if not quiet:
        print(verification)
    return verification
