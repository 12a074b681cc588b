"""StableHLO files as the commands take them: names, sizes, refusals, damage and kernels."""

import json
import re

import numpy as np
import pytest

import harness


@pytest.fixture
def save(tmp_path):
    """Exports a function of float32 arrays, whose shapes are as JAX spells them."""
    import jax
    import jax.export

    def save(function, *shapes, bare=False, **options):
        scope = jax.export.SymbolicScope()
        specs = jax.tree.map(
            lambda shape: jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), "f4"),
            shapes,
        )
        exported = jax.export.export(jax.jit(function), **options)(*specs)
        path = tmp_path / "model"
        path.write_bytes(exported.mlir_module_serialized if bare else exported.serialize())
        return path

    return save


def compiled(model, *flags, status=0):
    return harness.ingot(
        "compile", model, "--emit=c", "-o", model.parent / "m", *flags, status=status
    )


def test_ports_have_the_functions_names(save):
    model = save(lambda p, x: {"y": x @ p["w"], "z": (x, -x)}, {"w": "3, 2"}, "b, 3")
    shown = json.loads(harness.ingot("show", model, "--json").stdout)["graphs"][0]["signatures"][0]
    assert [port["name"] for port in shown["inputs"]] == ["p.w", "x"]
    assert [port["name"] for port in shown["outputs"]] == ["y", "z.0", "z.1"]
    inputs = {"p.w": np.ones((3, 2), np.float32), "x": np.ones((4, 3), np.float32)}
    got = harness.run(model, inputs, "--fetch", "y")
    harness.assert_all_close(got, {"y": np.full((4, 2), 3, np.float32)})
    assert "there is no tensor 'w'" in compiled(model, "--fetch", "w", status=1).stderr
    assert "expected shape ?x3, found 4x5" in compiled(model, "--feed", "x=4x5", status=1).stderr


def test_a_module_is_cut_at_the_tensors_that_place_names(save):
    from jax import nn
    from jax.numpy import linalg

    model = save(lambda x: nn.relu(linalg.qr(2 * x, "r")) + 1, "3, 3")
    pins = (
        "--devices",
        "GPU,CPU",
        "--pin",
        "multiply=GPU",
        "--pin",
        "maximum=GPU",
        "--pin",
        "add=GPU",
    )
    placed = harness.ingot("place", model, *pins).stdout
    doubled, factor = re.search(
        r"geqrf_ffi.*\s+--feed '(%\d+).*\s+--fetch '(%\d+)", placed
    ).groups()
    x = np.arange(-4, 5, dtype=np.float32).reshape(3, 3)
    harness.assert_all_close(harness.run(model, {"x": x}, "--fetch", doubled), {doubled: 2 * x})
    harness.assert_all_close(harness.run(model, {factor: x}), {"result": x.clip(0) + 1})


def test_bare_bytecode_takes_its_sizes_from_feeds(save):
    model, x = save(lambda x: x.sum(1), "b, n", bare=True), np.ones((2, 3), np.float32)
    assert "--feed" in compiled(model, status=1).stderr
    got = harness.run(model, {"x": x}, "--feed", "x=2x{n}", "--dim", "n=1..5")
    harness.assert_all_close(got, {"result": x.sum(1)})


def test_sizes_must_be_given_and_must_fit(save):
    model = save(lambda x: x.reshape(2, -1, 2).sum(2), "2, 2*n")
    assert "--dim 'n=1..512'" in compiled(model, status=1).stderr
    assert "float32[2x3]" in compiled(model, "--dim", "n=3").stdout
    assert "Division had remainder 1" in compiled(model, "--feed", "x=2x7", status=1).stderr
    np.savez(model.parent / "odd.npz", x=np.ones((2, 7), np.float32))
    words = "run", model, "--inputs", model.parent / "odd.npz", "--dim", "n=1..8", "--reference"
    assert "Division had remainder" in harness.refusal(*words)


def test_a_custom_call_can_be_written_in_c(save, rng):
    import jax

    def stretched(x):
        results = jax.ShapeDtypeStruct(x.shape, "f4"), jax.ShapeDtypeStruct(x.shape[:1], "i4")
        y, counts = jax.ffi.ffi_call("stretch", results)(x + 1, factor=np.float32(3))
        return y * counts[:, None]

    unchecked = [jax.export.DisabledSafetyCheck.custom_call("stretch")]
    model = save(stretched, "n, 5", disabled_checks=unchecked)
    hint = "--custom-op stretch=my_stretch"
    assert compiled(model, "--dim", "n=1..4", status=1).stderr.endswith(hint + "\n")
    x = rng.standard_normal((3, 5), np.float32)
    flags = *hint.split(), "--link", harness.ROOT / "tests/own_ops.c", "--dim", "n=1..4"
    (got,) = harness.run(model, {"x": x}, *flags).values()
    harness.assert_close(got, np.float32((x + 1) * 3 * np.sum(x > -1, 1, keepdims=True)))


def test_missing_ops_are_listed_together(save):
    from jax.numpy import linalg

    model = save(lambda x: (linalg.eigvalsh(x), linalg.eigvalsh(-x), linalg.qr(x, "r")), "3, 3")
    message = compiled(model, status=1).stderr
    assert "lapack_ssyevd_ffi" in message
    assert "lapack_sgeqrf_ffi" in message
    assert "lapack_sgeqrf_ffi" in harness.ingot("ops", model).stdout.split()
    harness.ingot("place", model, "--devices", "GPU,CPU")


def test_a_file_that_is_cut_short_or_text(save):
    for bare in (False, True):
        model = save(lambda x: x + 1, "3", bare=bare)
        model.write_bytes(model.read_bytes()[: model.stat().st_size // 2])
        assert "cut short or damaged" in compiled(model, status=1).stderr
    model.write_text("module @jit_f {\n  func.func public @main() {}\n}\n")
    assert "MLIR as text" in compiled(model, status=1).stderr


def test_a_report_counts_the_products(save, tmp_path):
    model = save(lambda x, w: (x @ w).clip(0), "100, 200", "200, 50")
    harness.ingot("report", model, "-o", tmp_path / "report.html")
    assert "dot_general" in (tmp_path / "report.html").read_text()
    # Two million operations take 80 us on the estimated CPU.
    assert re.search(
        r"CPU 8\d\.\d us", harness.ingot("place", model, "--devices", "GPU,CPU").stdout
    )


def test_primitives_reach_whole_kernels(save):
    from jax import lax, nn

    def function(q, x, w):
        pooled = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        k = q[:, :, :2]
        attended = [
            nn.dot_product_attention(q, q, q),
            nn.dot_product_attention(q, k, k, is_causal=True),
        ]
        spread = lax.conv_transpose(x, w, (2, 2), "SAME")
        return attended, nn.gelu(x, False), nn.sigmoid(x), pooled, spread, x.argmax(1), x.cumsum(2)

    model = save(function, "2, 32, 4, 16", "1, 8, 8, 4", "2, 2, 4, 4")
    flags = "--target=x86_64-linux-gnu", "--cpu=haswell", "--dump=postpone_updates"
    program = compiled(model, *flags).stderr
    for op in ("erfc", "sigmoid", "scan"):
        assert f"= {op} " in program
    assert program.count("= attend ") == 2
    assert "= pad " not in program
    assert "= while " not in program
