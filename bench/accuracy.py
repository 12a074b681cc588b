"""What `--quantize` costs in accuracy. Each study gives the figures of one row of a table."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import worker
from bench.engines import Builder, size_flags
from bench.models import INT8, MINILM_QUANTIZED, ROOT, Model
from bench.worker import Array

Figures = dict[str, float]
Coding = tuple[float, int]  # a scale and a zero point

TEXT_MODES = ["float16", "int8-dynamic", "int4-weights"]
DIGITS = ROOT / "examples/digits"
CALIBRATION_SCANS = 50


def results_on(path: Path, samples: dict[str, Array], like: Array) -> Array:
    """A compiled model's result for each sample. They lie along the first axis."""
    results = []
    for arrays in zip(*samples.values(), strict=True):
        loaded = worker.load_native(
            worker.Job(str(path), 1, dict(zip(samples, arrays, strict=True)), like)
        )
        loaded.call()
        results.append(loaded.result().copy())
    return np.stack(results)


def on_text(mode: str, builder: Builder) -> Figures:
    """The least cosine between mean-pooled outputs, and the weights' share of the float file."""
    model = MINILM_QUANTIZED
    samples = dict(np.load(model.folder / "texts.npz"))
    want = samples.pop("y")
    built = builder.library(
        mode, model.onnx, ["--quantize", mode, *size_flags(model, varying=False)]
    )
    got = results_on(built.path, samples, want[0])
    a, b = ((y * samples["attention_mask"][..., None]).sum((1, 2), np.float64) for y in (got, want))
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    size = built.facts["weight_bytes"] / model.onnx.stat().st_size
    return {"cosine": float(cosines.min()), "size": size}


def losses(
    run: Callable[[Array], Array], codings: Sequence[Coding], trial: Any
) -> tuple[float, float]:
    """Of a model with int8 ports: its relative error, and how often it picks float's class."""
    (scale, zero), (out_scale, out_zero) = codings
    stored = run(np.clip(np.round(trial["x"] / scale + zero), -128, 127).astype(np.int8))
    got, want = (stored.astype(np.float32) - out_zero) * out_scale, trial["y"]
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    return float(error), float((got.argmax(-1) == want.argmax(-1)).mean())


def against_the_converter(model: Model, builder: Builder) -> Figures:
    """Both quantise the same float model on the same samples, and are tried on others."""
    from ai_edge_litert.interpreter import Interpreter

    trial = dict(np.load(model.folder / "trial.npz"))
    like = np.zeros(trial["y"].shape[1:], np.int8)
    flags = ["--quantize", "int8", "--quantize-io", "int8"]
    flags += ["--calibration", str(model.folder / "calibration.npz")]
    built = builder.library(model.name, model.saved_model, flags)
    told = re.findall(r"scale (\S+), zero point (\S+)", built.summary)
    ours = losses(
        lambda x: results_on(built.path, {"x": x}, like),
        [(float(scale), int(zero)) for scale, zero in told],
        trial,
    )

    interpreter = Interpreter(str(model.folder / "model.tflite"), num_threads=1)
    interpreter.allocate_tensors()
    fed, fetched = interpreter.get_input_details()[0], interpreter.get_output_details()[0]

    def invoke(x: Array) -> Any:
        interpreter.set_tensor(fed["index"], x)
        interpreter.invoke()
        return interpreter.get_tensor(fetched["index"])

    codings = [fed["quantization"], fetched["quantization"]]
    theirs = losses(lambda xs: np.stack([invoke(x) for x in xs]), codings, trial)
    names = ("error", "agreement", "converter_error", "converter_agreement")
    return dict(zip(names, (*ours, *theirs), strict=True))


def on_digits(builder: Builder) -> Figures:
    """The share of scans that are read right, of those that calibration did not see."""
    rows = np.loadtxt(DIGITS / "scans.txt", np.float32)
    labels, scans = rows[CALIBRATION_SCANS:, 0], rows[:, 1:].reshape(-1, 1, 8, 8, 1)
    np.savez(builder.work / "scans.npz", scan=scans[:CALIBRATION_SCANS])
    int8 = ["--quantize", "int8", "--calibration", str(builder.work / "scans.npz")]
    figures = {}
    for name, flags in (("float", []), ("int8", int8)):
        built = builder.library(f"digits_{name}", DIGITS / "model", flags)
        samples = {"scan": scans[CALIBRATION_SCANS:]}
        got = results_on(built.path, samples, np.zeros(10, np.float32))
        figures[name] = float((got.argmax(-1) == labels).mean())
    return figures


def studies(models: Sequence[Model]) -> Iterator[tuple[str, Callable[[Builder], Figures]]]:
    """Those that go with these models, by name."""
    if MINILM_QUANTIZED in models:
        yield from ((mode, partial(on_text, mode)) for mode in TEXT_MODES)
    yield from ((m.name, partial(against_the_converter, m)) for m in INT8 if m in models)
    if all(model in models for model in INT8):
        yield "digits", on_digits
