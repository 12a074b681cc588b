"""The tutorial and the page on Python, run as they stand."""

import os
import re
import shutil
import sys

import keras
import numpy as np

import harness
from python_package import models

BLOCK = re.compile(r"(?:`([\w.]+)`[:.][^`]*?)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    """The name that the text before it gives, the language, and the text of each."""
    return BLOCK.findall((harness.ROOT / "docs" / page).read_text())


def first_words(text):
    return [re.match(r"[a-z]*", line)[0] for line in text.splitlines()]


def test_the_tutorial(tmp_path):
    shutil.copy(harness.ROOT / "examples/digits/scans.txt", tmp_path)
    start = f'python() {{ "{sys.executable}" "$@"; }}; ingot() {{ python -m ingot "$@"; }}\n'
    for name, language, text in blocks("tutorial.md"):
        if language in ("python", "cpp"):
            (tmp_path / name).write_text(text)
        elif language == "sh":
            printed = harness.command(
                "bash", "-eo", "pipefail", "-c", start + text, cwd=tmp_path
            ).stdout
        elif language == "text":
            assert first_words(printed) == first_words(text)
    assert int(re.fullmatch(r"(\d+) of 57 read right\n", printed)[1]) >= 48


def test_the_page_on_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dims = "int64[batch_size, sequence_length]"
    graph = f"({dims} input_ids, {dims} attention_mask) => ({dims} y)"
    models.saved("encoder.onnx", graph + "{ y = Mul(input_ids, attention_mask) }")
    keras.Sequential([keras.Input((40,)), keras.layers.Dense(40)]).save("kws.keras")
    names = {"ids": np.array([[5, 6, 7]]), "mask": np.array([[1, 1, 0]])}
    exec(blocks("python.md")[0][2], names)
    assert names["outputs"]["y"].tolist() == [[5, 6, 0]]
    assert "agrees with ONNX Runtime" in capsys.readouterr().out
    assert sorted(os.listdir("out")) == ["kws.c", "kws.h", "kws.o"]


def test_the_benchmark_of_calls_runs():
    table = harness.command(
        sys.executable, "-m", "bench.calls", "--rounds=1", cwd=harness.ROOT
    ).stdout
    assert len(re.findall(r"( \| -?\d+\.\d\d){3} \|$", table, re.MULTILINE)) == 3
