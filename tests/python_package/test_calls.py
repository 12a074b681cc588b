"""Calling a loaded model."""

import contextlib
import gc
import os
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import harness
import ingot
from harness import assert_close
from python_package import models

DIFFERENCE = """(float[n, 3] b, float[n, 3] a, int32 k) => (float[n, 3] d, int32 twice)
{ d = Sub(b, a) twice = Add(k, k) }"""
A, B, K = np.ones((2, 3), "f"), np.arange(6, dtype="f").reshape(2, 3), np.array(4, np.int32)


@pytest.fixture(scope="module")
def difference():
    return ingot.load(models.parsed(DIFFERENCE), dim={"n": (0, 1 << 18)})


def test_arguments_go_in_order_by_name_or_as_a_dict(difference):
    for got in (
        difference(B, A, K),
        difference(k=K, a=A, b=B),
        difference(B, k=K, a=A),
        difference({"a": A, "b": B, "k": K}),
    ):
        assert list(got) == ["d", "twice"]
        assert_close(got["d"], B - A)
        assert_close(got["twice"], np.int32(8))
    assert difference.inputs["b"] == ingot.Port("b", "float32", (1 << 18, 3), ("n", None))
    assert "b: float32[{n}x3]" in repr(difference)


def unaligned(array):
    moved = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    moved[...] = array
    return moved


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.ma.array,
        unaligned,
        lambda b: b.astype(np.float64),
        lambda b: b.astype(">f4"),
        lambda b: b.astype(np.uint8),
        lambda b: b.astype(ml_dtypes.bfloat16),
        lambda b: b[::-1].copy()[::-1],
        lambda b: np.frombuffer(b.tobytes(), "f").reshape(b.shape),
        memoryview,
    ],
)
def test_any_form_of_an_array_is_taken(difference, form):
    assert_close(difference(form(B), A, 4)["d"], B - A)


@pytest.mark.parametrize(
    ("placed", "named", "kind", "message"),
    [
        ((B, A), {}, TypeError, "there is no array for 'k'"),
        ((B, A, K, K), {}, TypeError, "expected 3 arrays, found 4"),
        ((B, A), {"j": K}, TypeError, "there is no input 'j'\nhint: the inputs are b, a, k"),
        ((B, A), {"a": A}, TypeError, "two arrays for 'a'"),
        ((B, A, 1.5), {}, ValueError, "'k': expected int32.* found float64.* do not fit"),
        ((B, A, 1 << 40), {}, ValueError, "do not fit"),
        ((B, A, "4"), {}, ValueError, "'k': expected an array of numbers"),
        ((B, None, K), {}, ValueError, "'a': expected an array of numbers, found NoneType"),
        (([[1], [1, 2]], A, K), {}, ValueError, "'b': expected an array"),
        ((B.T, A, K), {}, ValueError, "'b': expected dimension 1 to be 3, found 2"),
        ((B[0], A, K), {}, ValueError, "'b': expected 2 dimensions, found 1"),
        ((B, A[:1], K), {}, ValueError, "the size 'n' is 2 .* but 1 elsewhere"),
        ((np.empty((1 << 19, 3), "f"), A, K), {}, ValueError, "'n', from 0 to 262144"),
    ],
)
def test_a_bad_call_is_refused_and_does_no_harm(difference, placed, named, kind, message):
    with pytest.raises(kind, match=message) as raised:
        difference(*placed, **named)
    assert isinstance(raised.value, ingot.Error)
    assert_close(difference(B, A, K)["d"], B - A)


def test_one_load_serves_every_size(difference, monkeypatch, rng):
    monkeypatch.setenv("PATH", "")  # so nothing can be compiled
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    for rows in [*range(70), 1 << 18, 5]:
        b, a = rng.standard_normal((2, rows, 3), np.float32)
        assert_close(difference(b, a, K)["d"], b - a)


def test_only_the_outputs_are_allocated(difference):
    b = np.ones((50_000, 3), "f")
    tracemalloc.start()
    kept = difference(b, b, K)["d"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert b.nbytes <= peak < b.nbytes + 4096
    difference(b + 1, b, K)
    assert kept.flags.owndata
    assert not kept.any()


def test_calls_keep_no_references(difference):
    def counts():
        gc.collect()
        return [
            sys.getrefcount(x) for x in (A, B, K, A.dtype, difference)
        ], sys.getallocatedblocks()

    def call():
        difference(B, a=A, k=K)
        difference(B[:1], A[:1].tolist(), 4)
        for bad in ((B, A), (B, A[:1], K), (B.T, A, K)):
            with contextlib.suppress(ingot.Error):
                difference(*bad)

    call()
    before, blocks = counts()
    for _ in range(500):
        call()
    after, more_blocks = counts()
    assert after == before
    assert more_blocks - blocks < 500  # a leak takes one a call, and Python's caches a few


@pytest.mark.parametrize("reference", [False, True])
def test_sizes_of_outputs_follow_from_formulas_and_from_data(reference, rng):
    graph = """(float[n] x) => (float[m] joined, float[h] halved, int64[1, k] found) {
        joined = Concat<axis = 0>(x, x)
        halved = Slice(x, one, far, zero, two) found = NonZero(x) }"""
    ends = {"zero": [0], "one": [1], "two": [2], "far": [1000]}
    source = models.parsed(graph, **{name: np.array(end) for name, end in ends.items()})
    model = ingot.load(source, dim={"n": range(100)}, reference=reference)
    for size in (99, 0, 1, 17, 17, 64):
        x = rng.integers(0, 2, size).astype("f")
        got = model(x)
        assert_close(got["joined"], np.concatenate([x, x]))
        assert_close(got["halved"], x[1::2])
        assert_close(got["found"], np.array(np.nonzero(x)))


def test_bfloat16_comes_and_goes_as_float32():
    model = ingot.load(models.parsed("(bfloat16[2] x) => (bfloat16[2] y) { y = Add(x, x) }"))
    for x in (np.float32([1.5, 3]), np.array([1.5, 3], ml_dtypes.bfloat16)):
        assert_close(model(x)["y"], np.float32([3, 6]))
    assert_close(model(np.uint16([1, 3]))["y"], np.float32([2, 6]))


def test_a_run_that_fails_raises():
    graph = "(int64[1] i) => (float[1] y) { y = Gather(table, i) }"
    model = ingot.load(models.parsed(graph, table=np.float32([1, 2])))
    with pytest.raises(ingot.InputError, match="Gather"):
        model([2])
    assert model([1])["y"] == 2


def test_threads_share_a_model(tmp_path):
    weights = models.dense(tmp_path / "m.onnx", 64, 64)
    model = ingot.load(tmp_path / "m.onnx", dim={"rows": (1, 200)}, threads=2)

    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(60):
            x = rng.standard_normal((rng.integers(1, 200), 64), np.float32)
            assert_close(model(x)["y"], np.maximum(x @ weights, 0))
            with pytest.raises(ingot.InputError, match=f"found {seed}\n"):
                model(np.ones((1, seed), "f"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


def test_a_call_releases_the_gil(difference):
    """The interpreter is told never to switch threads, so only the call can let the other run."""
    b, gate, seen = np.ones((1 << 18, 3), "f"), threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: seen.append(gate.acquire()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        gate.release()
        ran_meanwhile = any(difference(b, b, K) and seen for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


def test_a_forked_process_can_call_and_drop_a_model(tmp_path):
    models.dense(tmp_path / "m.onnx", 256, 256)
    script = """if True:
        import os, time, numpy as np, ingot
        model, x = ingot.load("m.onnx", batch=64, threads=2), np.ones((64, 256), "f")
        want = model(x)["y"]
        time.sleep(0.1)
        if not os.fork():
            same = all((model(x)["y"] == want).all() for _ in range(9))
            del model
            os._exit(not same)
        assert os.wait()[1] == 0"""
    harness.command(sys.executable, "-c", script, cwd=tmp_path, timeout=60)


@pytest.mark.slow
def test_all_of_that_under_the_sanitizers():
    """Python itself is not built with them, so they are loaded first, and its leaks are ignored."""
    build = harness.BUILD / "sanitized"
    library = harness.command("cc", "-print-file-name=libasan.so").stdout.strip()
    variables = {
        "INGOT_BUILD": str(build),
        "LD_PRELOAD": f"{library} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",
    }
    words = "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__
    harness.command(sys.executable, *words, env=os.environ | variables)
