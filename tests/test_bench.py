"""The benchmark's own logic: it rejects wrong results, and its tables show losses."""

import json
import os
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import harness
from bench import chart, tables
from bench.models import MODEL_CACHE
from bench.race import Entry
from bench.results import PEER_PACKAGES, Results, describe_machine


def run_bench(cache, model, engines, *flags, status=0):
    """One round, with `cache` in place of the user's. Returns each engine's entry."""
    harness.command(
        *(sys.executable, "-m", "bench", f"--models={model}", f"--engines={engines}", "--rounds=1"),
        *("--ingot", harness.BUILD / "ingot", "--results", cache / "results.json", *flags),
        status=status,
        cwd=harness.ROOT,
        env=os.environ | {"INGOT_CACHE": str(cache)},
    )
    return json.loads((cache / "results.json").read_text())["models"][model]


def test_a_wrong_result_is_not_timed(tmp_path):
    folder = tmp_path / MODEL_CACHE.name / "mlp"
    x = np.arange(4, dtype=np.float32)
    inputs = harness.save_function(lambda x: {"y": x * 2}, [x], folder / "saved_model")
    np.savez(folder / "inputs.npz", **inputs)

    def bench(expected, status):
        np.savez(folder / "expected.npz", y=expected)
        return run_bench(tmp_path, "mlp", "ingot", status=status)[0]

    assert len(bench(x * 2, status=0)["samples"]) == 1
    raced = run_bench(tmp_path, "mlp", "ingot", "--baseline", harness.BUILD / "ingot")
    assert [(e["engine"], len(e["samples"])) for e in raced] == [("ingot", 1), ("baseline", 1)]
    assert "Speed over the baseline" in tables.report(Results.load(tmp_path / "results.json"))
    # This cache holds no tfcompile, and a peer that drops out fails the run.
    assert "not installed" in run_bench(tmp_path, "mlp", "tfcompile", status=1)[0]["failure"]
    wrong = bench(x * 2 + 0.01, status=1)
    assert "wrong result" in wrong["failure"]
    assert wrong["samples"] == []


def test_tables_and_chart_compare_with_the_fastest_working_peer(tmp_path):
    def entries(**seconds):
        return [Entry(engine, 1, [value]) for engine, value in seconds.items()]

    broken = Entry("openvino", 1, [1e-9], failure="wrong result")
    results = Results(
        "a machine",
        {
            "mlp": [*entries(ingot=1e-6, litert=8e-6, onnxruntime=9e-6), broken],
            "unet": entries(ingot=2e-3, litert=3e-3, onnxruntime=1e-3),
        },
    )
    page = tmp_path / "performance.md"
    page.write_text("".join(each.read_text() for each in (harness.ROOT / "docs").glob("*.md")))
    tables.update_page(results, page)
    text = page.read_text()
    assert "| MLP | 1.0 | 9.0 | failed | 8.0 | 8.00x |" in text
    assert "| U-Net | 2,000 | 1,000 |  | 3,000 | **0.50x (slower)** |" in text
    assert "| Geometric mean |  |  |  |  | 2.00x |" in text
    assert text.count("<!-- end -->") == len(tables.BLOCKS)
    labels = [element.text for element in ElementTree.fromstring(chart.draw(results))]
    assert {"8.00x", "0.50x", "LiteRT", "ONNX Runtime"} <= set(labels)


@pytest.mark.slow
def test_an_int8_model_is_exported_and_timed_from_an_empty_cache(tmp_path):
    entries = run_bench(tmp_path, "ds_cnn_int8", "ingot,ingot_auto,litert")
    assert [(entry["failure"], len(entry["samples"])) for entry in entries] == [("", 1)] * 3
    assert "--cpu auto" in tables.report(Results.load(tmp_path / "results.json"))


def test_a_peer_need_not_be_installed(monkeypatch):
    """The tests' own packages include LiteRT alone."""
    monkeypatch.setitem(PEER_PACKAGES, "openvino", "not-installed")
    machine = describe_machine()
    assert "LiteRT" in machine and "OpenVINO" not in machine
