"""The results as Markdown tables. Each function gives one block of the manual."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bench.accuracy import TEXT_MODES
from bench.engines import PEERS
from bench.models import (
    DISTILGPT2,
    DYNAMIC,
    FAMILIES,
    FLOAT,
    HELD_OUT,
    INT8,
    MATMUL,
    MINILM,
    MINILM_INT8,
    MINILM_QUANTIZED,
    MODELS,
    SIZED,
    TRAINED,
    Model,
)
from bench.results import Results, ratio

THREADED = [model for model in MODELS.values() if model.threaded]


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)) if rows else ""


def number(value: float | None, pattern: str) -> str:
    return "" if value is None else pattern.format(value)


def speedup(value: float | None) -> str:
    return number(value, "**{:.2f}x (slower)**" if value and value < 0.995 else "{:.2f}x")


def microseconds(results: Results, model: Model, engine: str, threads: int = 1) -> str:
    entry = results.entry(model.name, engine, threads)
    if entry is None or entry.seconds is None:
        return "failed" if entry else ""
    return number(entry.seconds * 1e6, "{:,.1f}" if entry.seconds < 1e-4 else "{:,.0f}")


def measured(results: Results, models: Iterable[Model]) -> list[Model]:
    return [model for model in models if model.name in results.models]


def comparison(results: Results, models: Iterable[Model], threads: int = 1) -> str:
    """Each engine's time, and Ingot's speed over the fastest peer."""
    models = measured(results, models)
    others = {"ingot_auto": "Ingot, `--cpu auto`"} | PEERS
    engines = {"ingot": "Ingot"} | {
        engine: title
        for engine, title in others.items()
        if any(results.entry(model.name, engine, threads) for model in models)
    }
    speedups = [results.speedup(model.name, threads) for model in models]
    rows = [
        [model.title, *(microseconds(results, model, e, threads) for e in engines), speedup(value)]
        for model, value in zip(models, speedups, strict=True)
    ]
    if len(rows) > 1 and all(speedups):
        mean = statistics.geometric_mean(filter(None, speedups))
        rows.append(["Geometric mean", *[""] * len(engines), speedup(mean)])
    header = ["Model", *engines.values(), "Speed over the fastest"]
    if threads > 1:
        header.append("Scaling")
        gains = [scaling(results, model) for model in models]
        rows = [[*row, gain] for row, gain in zip(rows, [*gains, ""], strict=False)]
    return table(header, rows)


def baseline(results: Results) -> str:
    rows = []
    for model in measured(results, MODELS.values()):
        for threads in (1, 2):
            if results.entry(model.name, "baseline", threads):
                engines = ("ingot", "baseline")
                ours, theirs = (results.seconds(model.name, e, threads) for e in engines)
                times = (microseconds(results, model, e, threads) for e in engines)
                rows.append([model.title, str(threads), *times, speedup(ratio(theirs, ours))])
    return table(["Model", "Threads", "Ingot", "Baseline", "Speed over the baseline"], rows)


def int8_errors(results: Results) -> str:
    engines = {"ingot_exact": "Ingot, `--exact`", "ingot": "Ingot"}
    engines |= {peer: PEERS[peer] for peer in ("openvino", "litert")}
    rows = []
    for model in measured(results, INT8):
        entries = (results.entry(model.name, engine) for engine in engines)
        errors = (number(e.error if e and e.seconds else None, "{:.0f}") for e in entries)
        rows.append([model.title, *errors, f"{model.tolerance:.0f}"])
    return table(["Steps from the reference kernels", *engines.values(), "Allowed"], rows)


def int8_against_float(results: Results) -> str:
    pairs = {"": ("ingot", "ingot_float"), ", AVX2": ("ingot_avx2", "ingot_float_avx2")}
    rows = []
    for model in measured(results, INT8):
        rows.append([model.title])
        for int8, real in pairs.values():
            gain = ratio(results.seconds(model.name, real), results.seconds(model.name, int8))
            rows[-1] += [*(microseconds(results, model, e) for e in (int8, real)), speedup(gain)]
    titles = (f"{what}{cpu}" for cpu in pairs for what in ("int8", "float32", "Gain"))
    return table(["Ingot alone", *titles], rows)


def decoding(results: Results) -> str:
    name, (tokens,) = DISTILGPT2.name, DISTILGPT2.shapes["tokens"]
    if name not in results.models:
        return ""
    engines = {"ingot": "Ingot", "llama": "llama.cpp, Q8_0", "read": "A loop that only reads"}
    rows = []
    for engine, title in engines.items():
        seconds = results.seconds(name, engine)
        rate = ratio(results.fact(name, "read", "bytes"), seconds)
        share = ratio(results.seconds(name, "read"), seconds)
        figures = {
            "{:,.0f}": ratio(seconds, tokens / 1e6),
            "{:.1f}": ratio(rate, 1e9),
            "{:.0%}": share,
        }
        rows.append([title, *(number(value, pattern) for pattern, value in figures.items())])
    return table(["distilgpt2, int8 weights", "A token", "GB/s", "Share of the bandwidth"], rows)


def studies(
    results: Results, header: Sequence[str], titles: dict[str, str], **patterns: str
) -> str:
    """A row for each study of accuracy, and a column for each of the figures that are named."""
    rows = [
        [
            title,
            *(
                pattern.format(results.accuracy[name][figure])
                for figure, pattern in patterns.items()
            ),
        ]
        for name, title in titles.items()
        if name in results.accuracy
    ]
    return table(header, rows)


def cosines(results: Results) -> str:
    header = ["MiniLM", "Least cosine", "Share of the size"]
    modes = {mode: f"`{mode}`" for mode in TEXT_MODES}
    return studies(results, header, modes, cosine="{:.6f}", size="{:.3f}")


def calibration(results: Results) -> str:
    columns = (f"{what}, {who}" for what in ("Error", "Same class") for who in ("Ingot", "TFLite"))
    share = "{:.1%}"
    return studies(
        results,
        ["Against float", *columns],
        {model.name: model.title for model in INT8},
        error="{:.2%}",
        converter_error="{:.2%}",
        agreement=share,
        converter_agreement=share,
    )


def digits(results: Results) -> str:
    header = ["Read right", "float32", "`int8`"]
    return studies(results, header, {"digits": "Digits"}, float="{:.1%}", int8="{:.1%}")


def front_ends(results: Results) -> str:
    forms = {"ingot_tflite": ".tflite", "ingot_onnx": "ONNX", "ingot_jax": "JAX"}
    rows = []
    for engine, form in forms.items():
        times = (
            ratio(results.seconds(model.name, engine), results.seconds(model.name, "ingot"))
            for model in measured(results, FLOAT)
        )
        if shares := list(filter(None, times)):
            rows.append([form, str(len(shares)), f"{min(shares):.2f}", f"{max(shares):.2f}"])
    return table(["Time, over that from a SavedModel", "Networks", "Least", "Most"], rows)


def sizes(results: Results) -> str:
    """An object for a range of sizes, against one for exactly the size that it runs at."""
    engines = ("ingot_varying", "ingot")
    rows = []
    for model in measured(results, SIZED):
        shares = [ratio(*(results.seconds(model.name, engine) for engine in engines))] + [
            ratio(*(results.fact(model.name, engine, fact) for engine in engines))
            for fact in ("code_bytes", "compile_seconds")
        ]
        times = (microseconds(results, model, engine) for engine in engines)
        rows.append([model.title, *times, *(number(share, "{:.2f}") for share in shares)])
    ratios = [f"{what}, varying / exact" for what in ("Time", "Machine code", "Compile time")]
    return table(["Model", "Varying", "Exact", *ratios], rows)


def scaling(results: Results, model: Model) -> str:
    ours, loop = (
        ratio(results.seconds(model.name, engine, 1), results.seconds(model.name, engine, 2))
        for engine in ("ingot", "fma")
    )
    return f"{ours:.2f}x, {ours / loop:.0%}" if ours and loop else ""


def share_of_peak(results: Results, model: Model) -> str:
    ours, loop = (
        ratio(results.fact(model.name, engine, "flops"), results.seconds(model.name, engine))
        for engine in ("ingot", "fma")
    )
    return "" if model.quantized else number(ratio(ours, loop), "{:.0%}")


def footprint(results: Results) -> str:
    rows = []
    for model in measured(results, FLOAT + FAMILIES + TRAINED + MATMUL + INT8):
        entry = results.entry(model.name, "ingot")
        if entry and entry.facts:
            names = ("weight_bytes", "arena_bytes", "code_bytes")
            sizes = (number(ratio(entry.facts.get(name), 1024), "{:,.1f}") for name in names)
            seconds = f"{entry.facts['compile_seconds']:.1f}"
            rows.append([model.title, share_of_peak(results, model), *sizes, seconds])
    titles = [f"{what}, KiB" for what in ("Weights", "Arena", "Machine code")]
    return table(["Model", "Share of the FMA peak", *titles, "Compile time, s"], rows)


BLOCKS: dict[str, Callable[[Results], str]] = {
    "machine": lambda results: f"Measured on: {results.machine}.",
    "float": lambda results: comparison(results, FLOAT),
    "families": lambda results: comparison(results, FAMILIES),
    "held out": lambda results: comparison(results, HELD_OUT),
    "trained": lambda results: comparison(results, TRAINED),
    "minilm": lambda results: comparison(results, MINILM),
    "int8": lambda results: comparison(results, INT8),
    "dynamic range": lambda results: comparison(results, DYNAMIC),
    "int8 errors": int8_errors,
    "int8 against float": int8_against_float,
    "quantised minilm": lambda results: comparison(results, [MINILM_INT8, MINILM_QUANTIZED]),
    "cosines": cosines,
    "calibration": calibration,
    "digits": digits,
    "decoding": decoding,
    "front ends": front_ends,
    "sizes": sizes,
    "matmul": lambda results: comparison(results, MATMUL),
    "two threads": lambda results: comparison(results, THREADED, threads=2),
    "footprint": footprint,
}


def report(results: Results) -> str:
    """The page's blocks, and one that is of use only to whoever is changing Ingot."""
    blocks = ((name, block(results)) for name, block in (BLOCKS | {"baseline": baseline}).items())
    return "\n\n".join(f"## {name}\n\n{text}" for name, text in blocks if text)


def update_page(results: Results, page: Path) -> None:
    """Replaces what stands between `<!-- bench: NAME -->` and `<!-- end -->`."""

    def fill(match: re.Match[str]) -> str:
        return f"<!-- bench: {match[1]} -->\n{BLOCKS[match[1]](results)}\n\n<!-- end -->"

    marked = re.compile(r"<!-- bench: ([a-z0-9 ]+) -->.*?<!-- end -->", re.DOTALL)
    page.write_text(marked.sub(fill, page.read_text()))
