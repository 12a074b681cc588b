"""What a call from Python costs beyond one from C: `python -m bench.calls`, after `make python`.

C calls the generated function on buffers that it has. Python calls a loaded model by keyword, and
gets new arrays. The two take turns, and the table has the median of the rounds.
"""

import argparse
import ctypes
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.models import ROOT
from bench.tools import execute

sys.path.insert(0, str(Path(os.environ.get("INGOT_BUILD", ROOT / "build"), "python")))
import ingot

CALLS = 2000
LOOP = """
#include "m.h"
void repeat(int calls, void *const *even, void *const *odd) {
  static _Alignas(M_ARENA_ALIGN) unsigned char arena[M_ARENA_BYTES + 1];
  for (int i = 0; i < calls; i++)
    m_info.run(arena, 0, i % 2 ? odd : even, 0);
}
"""
THREE_TO_TWO = """<ir_version: 9, opset_import: ["": 19]>
g (float[n, 8] a, float[n, 8] b, float[n, 8] c) => (float[n, 8] sum, float[n, 8] product)
{ sum = Add(a, b) product = Mul(b, c) }"""

Arrays = dict[str, Any]


def from_c(
    folder: Path, model: ingot.Model, samples: list[Arrays]
) -> tuple[Callable[[], object], list[Arrays]]:
    """The loop, and the arrays that it writes."""
    (folder / "loop.c").write_text(LOOP)
    execute("cc", "-O2", "-shared", "-fPIC", "loop.c", "m.o", "-o", "loop.so", cwd=folder)
    library = ctypes.CDLL(str(folder / "loop.so"))
    results = [{name: np.empty_like(y) for name, y in model(x).items()} for x in samples]
    buffers = []
    for inputs, outputs in zip(samples, results, strict=True):
        sizes = np.full(1 + len(outputs), len(next(iter(inputs.values()))), np.int64)
        buffers.append([*inputs.values(), *outputs.values(), sizes])

    def repeat() -> None:
        lists = [(ctypes.c_void_p * len(b))(*(array.ctypes.data for array in b)) for b in buffers]
        library.repeat(CALLS, lists[0], lists[-1])

    return repeat, results


def measure(source: Any, samples: list[Arrays], rounds: int, **options: Any) -> list[float]:
    """Microseconds a call, from C and from Python."""
    model = ingot.load(source, cache=False, **options)
    with tempfile.TemporaryDirectory() as folder:
        ingot.compile(source, Path(folder, "m"), **options)
        in_c, results = from_c(Path(folder), model, samples)
    calls = list(itertools.islice(itertools.cycle(samples), CALLS))

    def in_python() -> None:
        for inputs in calls:
            model(**inputs)

    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for loop, taken in zip((in_c, in_python), times, strict=True):
            start = time.perf_counter()
            loop()
            taken.append((time.perf_counter() - start) / CALLS * 1e6)
    for inputs, outputs in zip(samples, results, strict=True):
        for name, array in model(inputs).items():
            np.testing.assert_array_equal(array, outputs[name])
    return [statistics.median(taken) for taken in times]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.calls", description=__doc__)
    parser.add_argument("--rounds", type=int, default=101)
    rounds = parser.parse_args().rounds
    rng = np.random.default_rng(0)
    scan = {"scan": rng.random((1, 8, 8, 1), np.float32)}
    rows = [{name: rng.random((n, 8), np.float32) for name in "abc"} for n in (1, 2)]
    small = onnx.parser.parse_model(THREE_TO_TWO)
    print("| Model | From C, µs | From Python, µs | More, µs |\n|---|---|---|---|")
    for title, (in_c, in_python) in {
        "`examples/digits`: 1 input, 1 output": measure(
            ROOT / "examples/digits/model", [scan], rounds
        ),
        "3 inputs, 2 outputs": measure(small, rows[:1], rounds),
        "the same, at another size each call": measure(small, rows, rounds, dim={"n": (1, 512)}),
    }.items():
        print(f"| {title} | {in_c:.2f} | {in_python:.2f} | {in_python - in_c:.2f} |")


if __name__ == "__main__":
    main()
