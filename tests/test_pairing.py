"""Winograd's inner product: its accuracy, its guard, and the weights that it leaves alone."""

import re
from pathlib import Path

import numpy as np
import pytest

import harness
from onnx_files import models

NEEDS = {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx512_vnni", "avx512_bf16"}
runs_here = pytest.mark.skipif(
    not set(Path("/proc/cpuinfo").read_text().split()) >= NEEDS,
    reason="this machine does not run the code of a Zen 4",
)
OUTLIERS = [1e2, 1e3, -1e4, 1e6, 1e20, 1e38, np.inf, np.nan]


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def weights(depth, columns):
    return normal(depth, columns) / np.float32(depth**0.5)


def saved_product(folder, rows, w):
    graph = models.Graph()
    y = graph.MatMul(graph.input("x", [rows, len(w)]), w)
    return models.saved(graph.model(y), folder)


def zen(flags):
    return flags if "--cpu" in flags else ("--cpu", "znver4", *flags)


def compiled(model, *flags):
    prefix = model.with_name("m")
    harness.ingot("compile", model, "-o", prefix, "--emit", "c", *zen(flags))
    return prefix.with_suffix(".c").read_text()


def pairs(model, *flags):
    return "vf_accumulate_pair" in compiled(model, *flags)


def result(model, x, *flags):
    (y,) = harness.run(model, {"x": x}, *zen(flags)).values()
    return y


def assert_accurate(got, x, w, tolerance=3e-6):
    """Each output is close beside the terms that it sums, or the same infinity or NaN."""
    x, w = x.astype(np.float64), w.astype(np.float64)
    with np.errstate(invalid="ignore"):
        want, size = x @ w, np.abs(x) @ np.abs(w)
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    assert (np.abs(got[finite] - want[finite]) <= tolerance * size[finite]).all()


def spoiled_rows(depth):
    """Rows of any size and mean, with outliers alone and in pairs, and with few terms or none."""
    x = normal(3 * len(OUTLIERS) + 17, depth)
    for i, outlier in enumerate(OUTLIERS):
        x[3 * i, 5], x[3 * i + 1, 6:8], x[3 * i + 2, -1] = outlier, outlier, outlier
    x[-9:-3] *= np.float32([1e-30, 1e-12, 1e-5, 1e5, 1e12, 1e30])[:, None]
    x[-10] += 100
    x[-3] = np.maximum(x[-3], 0)
    x[-2:] = 0
    x[-1, depth // 2] = 1
    return x


@runs_here
@pytest.mark.parametrize(
    ("depth", "columns", "flags"),
    [
        (192, 160, []),
        (200, 168, ["--cc", "clang -Wall -Wextra -Wshadow -Werror"]),
        (301, 147, ["--cpu", "znver4:l1=4:l2=32:task=100", "--threads", 3]),
        (131, 200, ["--weights-file"]),
    ],
)
def test_each_row_is_accurate_whatever_it_holds(tmp_path, depth, columns, flags):
    x, w = spoiled_rows(depth), weights(depth, columns)
    w[5, 3] = w[6:8, 4] = 0  # outputs that ignore the outliers
    model = saved_product(tmp_path, len(x), w)
    assert pairs(model, *flags)
    got = result(model, x, *flags)
    assert_accurate(got[6:], x[6:], w)
    assert_accurate(got[:6], x[:6], w, 1e-4)  # some of these pass the guard
    np.testing.assert_array_equal(got[-2:], [0 * w[0], w[depth // 2]])


@runs_here
def test_the_worst_that_the_guard_lets_through_is_within_its_bound(tmp_path):
    x, w = normal(48, 1536), weights(1536, 192)
    x[:, :2] = np.geomspace(30, 3000, len(x))[:, None]
    x[::2, 1] *= -1
    errors = np.abs(result(saved_product(tmp_path, len(x), w), x) - x.astype(np.float64) @ w)
    assert (errors < 2e-5 * np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(w, axis=0))).all()


@runs_here
def test_channels_and_outputs_may_have_any_units(tmp_path, rng):
    x, w = normal(40, 160), weights(160, 192)
    units = (10 ** rng.uniform(-6, 6, 160)).astype(np.float32)
    w *= (10 ** rng.uniform(-8, 2, 192)).astype(np.float32) / units[:, None]
    x *= units
    x[:, 7], w[7], w[:, 9] = 3e38, 0, 0
    model = saved_product(tmp_path, len(x), w)
    assert pairs(model)
    assert_accurate(result(model, x), x, w)


@runs_here
def test_a_row_has_the_same_bits_in_any_company(tmp_path):
    x, w = spoiled_rows(192), weights(192, 160)
    model = saved_product(tmp_path, "rows", w)
    flags = ["--dim", "rows=1..64"]
    assert pairs(model, *flags)
    whole = result(model, x, *flags)
    assert_accurate(whole, x, w, 1e-4)
    some = [30, 23, 31, 32, 0, 33, 40]
    threaded = ["--cpu", "znver4:task=100", "--threads", 2]
    np.testing.assert_array_equal(result(model, x[some], *flags, *threaded), whole[some])


@runs_here
def test_a_convolution_pairs_the_terms_of_its_window(tmp_path):
    graph, x = models.Graph(), normal(2, 21, 15, 14)
    x[1, 3, 6, 6] = np.inf
    y = graph.Conv(graph.input("x", x.shape), normal(200, 21, 3, 3), strides=[2, 2], pads=[1] * 4)
    model = graph.model(graph.Tanh(graph.Mul(y, np.float32(0.1))))
    assert pairs(models.saved(model, tmp_path))
    models.check(model, {"x": x}, *zen([]), tolerance=1e-5)


def unsuitable_weights():
    cases = {name: weights(192, 160) for name in ["zeros", "blocks", "pruned", "infinite", "vast"]}
    cases["zeros"][20:24, 7] = 0
    cases["blocks"][:96, :80] *= 1e-6
    cases["pruned"][np.abs(cases["pruned"]) < 0.02] = 0
    cases["infinite"][3, 4] = np.inf
    cases["vast"] *= 1e12
    return cases | {"whole": np.round(1000 * normal(192, 160))}


@pytest.mark.parametrize("kind", unsuitable_weights())
def test_weights_that_the_guard_cannot_serve_are_summed_directly(tmp_path, kind):
    assert not pairs(saved_product(tmp_path, 40, unsuitable_weights()[kind]))


@pytest.mark.parametrize("flags", [["--no-winograd"], ["--arena-limit", "least"]])
def test_options_turn_it_off(tmp_path, flags):
    model = saved_product(tmp_path, 40, weights(192, 160))
    assert pairs(model)
    assert not pairs(model, *flags)


@runs_here
def test_retrained_weights_fit_the_same_code_even_if_they_do_not_suit(tmp_path):
    x, pruned = spoiled_rows(192), unsuitable_weights()["pruned"]
    digests = set()
    for w in [weights(192, 160), pruned]:
        model = saved_product(tmp_path, len(x), w)
        assert pairs(model, "--weights-file")
        digests |= set(re.findall(r"DIGEST (\S+)", (tmp_path / "m.h").read_text()))
    assert len(digests) == 1
    assert_accurate(result(model, x, "--weights-file"), x, pruned)


@runs_here
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_matrix_that_is_an_input_is_judged_at_run_time(tmp_path, monkeypatch, rng, is_transposed):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    x, good = spoiled_rows(192), weights(192, 163)
    x = np.tile(np.delete(x, -9, 0), (30, 1))  # without the row that would underflow
    units = 10 ** rng.uniform(-6, 0, (192, 1)) * 10 ** rng.uniform(-6, 0, 163)
    cases = [good, (good * units).astype(np.float32), np.eye(192, 163, dtype=np.float32) / 3]
    cases += [np.hstack([w, w[:, :3]]) for w in unsuitable_weights().values()]
    graph = models.Graph()
    y = graph.Gemm(
        graph.input("x", x.shape),
        graph.input("w", good.T.shape if is_transposed else good.shape),
        transB=int(is_transposed),
    )
    model = models.saved(graph.model(y), tmp_path)
    assert pairs(model)

    def product(w, *flags):
        inputs = {"x": x, "w": w.T.copy() if is_transposed else w}
        return harness.run(model, inputs, *zen(flags))[y]

    for i, w in enumerate(cases[: 2 if is_transposed else None]):
        got, direct = product(w, "--cache"), product(w, "--cache", "--no-winograd")
        assert np.array_equal(got, direct, equal_nan=True) == (i >= 2)
        if i < 2:
            assert_accurate(got, x, w, 1e-4)


@runs_here
def test_weights_that_others_read_too_are_stored_once(tmp_path):
    graph, table = models.Graph(), weights(400, 192)
    rows = graph.Gather(table, graph.input("x", [40], np.int64))
    model = models.saved(graph.model(graph.MatMul(rows, table.T.copy())), tmp_path)
    x = np.arange(0, 400, 10)
    for flags in [[], ["--cpu", "znver4,x86-64"]]:
        assert pairs(model, *flags)
        harness.ingot("compile", model, "-o", tmp_path / "m", *zen(flags))
        assert (tmp_path / "m.o").stat().st_size < 1.2 * table.nbytes
        assert_accurate(result(model, x, *flags), table[x], table.T)


def test_equal_matrices_are_stored_once(tmp_path):
    graph, w = models.Graph(), weights(256, 256)
    y = graph.input("x", [40, 256])
    for _ in range(4):
        y = graph.Tanh(graph.MatMul(y, w))
    model = models.saved(graph.model(y), tmp_path)
    summary = harness.ingot("compile", model, "-o", tmp_path / "m", "--emit", "c", *zen([]))
    assert "vf_accumulate_pair" in (tmp_path / "m.c").read_text()
    stored = re.search(r"^weights .*?(\d+) bytes", summary.stdout + summary.stderr, re.MULTILINE)
    assert int(stored[1]) < 1.1 * w.nbytes
