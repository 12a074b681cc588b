"""Options, errors, progress, and the actions other than calling."""

import html
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import harness
import ingot
from harness import assert_close
from ingot._options import options_of
from python_package import models

X = np.linspace(-1, 1, 64, dtype=np.float32).reshape(1, 64)


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return models.dense("m.onnx", 64, 32)


@pytest.mark.parametrize(
    ("command", "action", "own"),
    [
        ("compile", "compile", {"output", "quiet"}),
        ("run", "load", {"inputs", "input", "outputs", "steps", "calls"}),
        ("bench", "load", {"inputs", "input", "seconds", "json"}),
        ("report", "report", {"output", "emit"}),
    ],
)
def test_every_option_of_the_command_is_a_keyword(command, action, own):
    text = harness.ingot(command, "--help").stdout
    listed = set(re.findall(r"^  (?:-\w, )?--(?:no-)?([\w-]+)", text, re.MULTILINE))
    assert "quantize" in listed
    assert listed - options_of(action).keys() == own


def test_compile_writes_what_the_command_does(weights, tmp_path, rng):
    samples = rng.standard_normal((20, 1, 64), np.float32)
    np.savez("samples.npz", x=samples)
    flags = "--quantize int8 --calibration samples.npz --no-winograd --emit c,ir"
    flags += " --feed x={n}x64 --dim n=1 --weights-file"
    printed = harness.ingot("compile", "m.onnx", "-o", "a/m", *flags.split())
    summary = ingot.compile(
        tmp_path / "m.onnx",
        tmp_path / "b/m",
        quantize="int8",
        calibration={"x": samples},
        winograd=False,
        emit=["c", "ir"],
        feed={"x": ("n", 64)},
        dim={"n": 1},
        weights_file=True,
        seed=None,
    )
    assert summary.splitlines()[:-1] == printed.stdout.splitlines()[:-1]
    for name in ("m.h", "m.c", "m.ir", "m.weights"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert "dot" in ingot.compile("m.onnx", emit="lowered-ir")


def test_examples_fix_shapes_and_arrays_become_constants(weights):
    assert ingot.load("m.onnx", np.ones((5, 64)), reference=True).inputs["x"].shape == (5, 64)
    source = models.parsed("(float[6] x, int64[2] to) => (float[a, b] y) { y = Reshape(x, to) }")
    x = np.arange(6, dtype="f")
    fixed = ingot.load(source.SerializeToString(), const={"to": [3, 2]}, reference=True)
    assert_close(fixed(x)["y"], x.reshape(3, 2))
    offered = ingot.load(source, (x, np.array([2, 3])), reference=True)
    assert_close(offered(x, [2, 3])["y"], x.reshape(2, 3))
    with pytest.raises(ingot.InputError):
        offered(x, [3, 2])


def test_weights_are_replaced_and_kernels_are_timed(weights):
    model = ingot.load("m.onnx", weights_file=True, profile=True)
    retrained = models.dense("new.onnx", 64, 32, seed=1)
    with pytest.raises(ingot.InputError, match=r"new\.onnx"):
        model.use_weights("new.onnx")
    assert_close(model(X)["y"], np.maximum(X @ weights, 0))
    assert [kernel.calls for kernel in model.profile()] == [1]
    assert model.facts.flops >= 2 * 64 * 32
    assert (model.facts.threads, model.facts.gpu) == (1, None)
    model = ingot.load("m.onnx", weights_file=True)
    ingot.compile("new.onnx", "new", weights_file=True, emit="c")
    model.use_weights("new.weights")
    assert_close(model(X)["y"], np.maximum(X @ retrained, 0))


@pytest.mark.parametrize(
    ("model", "options", "kind", "message"),
    [
        ("missing.onnx", {}, ingot.InputError, "missing.onnx"),
        (b"\xff" * 9, {}, ingot.InputError, "^bytes: expected a GraphDef"),
        (3, {}, ingot.UsageError, "found int"),
        ("m.onnx", {"thread": 2}, ingot.UsageError, "no option 'thread'\n.*'threads'"),
        ("m.onnx", {"cpp_class": "A"}, ingot.UsageError, r"load\(\) has no option 'cpp_class'"),
        ("m.onnx", {"threads": 0}, ingot.UsageError, "--threads: expected a number from 1"),
        ("m.onnx", {"exact": 2}, ingot.UsageError, "--exact: expected true or false"),
        ("m.onnx", {"dim": {"rows": (9, 1)}}, ingot.UsageError, "--dim: expected"),
        ("m.onnx", {"fetch": "a\0b"}, ingot.UsageError, "--fetch"),
        ("m.onnx", {"inputs": (X, X)}, ingot.InputError, "expected 1 arrays, found 2"),
        ("m.onnx", {"cc": "false"}, ingot.ToolError, "the C compiler failed"),
        (
            models.parsed("(float[1] x) => (float[1] y) { y = my.Own(x) }"),
            {},
            ingot.UnsupportedError,
            "Own",
        ),
    ],
)
def test_failures_carry_the_message(weights, model, options, kind, message):
    with pytest.raises(kind, match=message):
        ingot.load(model, **options)


def test_warnings_and_stages_reach_the_caller(weights):
    stages = []
    with pytest.warns(ingot.IngotWarning, match="--batch changes nothing") as caught:
        ingot.load("m.onnx", feed="x=1x64", batch=4, cache=False, progress=stages.append)
    assert [warning.filename for warning in caught] == [__file__]
    assert stages[0] == "reading m.onnx"
    assert stages[-1].startswith("compiling the C")


def test_long_work_shows_progress_and_stops_at_ctrl_c(weights, tmp_path):
    compiler, scratch = tmp_path / "slow-cc", tmp_path / "scratch"
    compiler.write_text("#!/bin/sh\nexec sleep 100\n")
    compiler.chmod(0o755)
    scratch.mkdir()
    script = """if True:
        import signal, ingot
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            ingot.load("m.onnx", cc="./slow-cc", progress=True)
        except KeyboardInterrupt:
            print(list(ingot.load("m.onnx", reference=True).outputs))"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", script], env=variables, **pipes) as child:
        shown = b""
        while b"compiling the C with ./slow-cc... " not in shown:
            shown += (piece := child.stderr.read1())
            assert piece, shown
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=30)[0] == b"['y']\n"
    assert list(scratch.iterdir()) == []


def test_a_report_shows_in_a_notebook(weights, tmp_path):
    report = ingot.report("m.onnx", quantize="int8-weights")
    report.save("saved.html")
    harness.ingot("report", "m.onnx", "--quantize", "int8-weights", "-o", "written.html")
    assert (tmp_path / "saved.html").read_bytes() == (tmp_path / "written.html").read_bytes()
    inline = re.fullmatch(r'<iframe srcdoc="([^"]*)"[^<]*</iframe>', report._repr_html_())
    assert html.unescape(inline[1]) == report.html


def test_the_command_is_the_program(weights):
    assert models.command("--version").stdout == f"ingot {ingot.__version__}\n"
    assert "verify" in models.command("--help").stdout
    assert "missing.onnx" in models.command("show", "missing.onnx", status=1).stderr
    assert "Python package" in harness.refusal("verify", "m.onnx", status=2)


def test_importing_needs_only_numpy():
    script = "import sys; known = {*sys.modules}; import ingot; print(*sys.modules.keys() - known)"
    loaded = harness.command(sys.executable, "-c", script).stdout.split()
    packages = {name.partition(".")[0] for name in loaded if not name.startswith(("_", "cython"))}
    assert packages - sys.stdlib_module_names == {"ingot", "numpy"}
