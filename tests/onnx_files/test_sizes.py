"""Sizes that vary: each op follows them, or refuses them by name."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import harness
from onnx_files import node_suite
from onnx_files.models import Graph, check, floats, run, saved

F32, I64 = np.float32, np.int64


def attention_block(rng):
    """With the arithmetic on shapes that exporters write."""
    g = Graph()
    x = g.input("x", ["batch", "tokens", 8])
    batch, tokens = (g.Unsqueeze(g.Gather(g.Shape(x), I64(axis)), [0]) for axis in (0, 1))
    count = g.Squeeze(tokens)
    x = g.Add(x, g.Gather(floats(rng, 16, 8), g.Range(I64(0), count, I64(1))))
    x = g.Add(x, g.Slice(floats(rng, 1, 16, 8), [0], tokens, [1]))
    heads = g.Transpose(g.Reshape(x, g.Concat(batch, tokens, [2, -1], axis=0)), perm=[0, 2, 1, 3])
    wanted = g.Concat(batch, [-1], tokens, tokens, axis=0)
    wanted = g.Where(g.Equal(wanted, I64(-1)), I64(1), wanted)
    ones = g.Expand(F32(1), wanted)
    scores = g.Mul(g.MatMul(heads, g.Transpose(heads, perm=[0, 1, 3, 2])), g.Trilu(ones, upper=0))
    y = g.Transpose(g.MatMul(g.Softmax(scores), heads), perm=[0, 2, 1, 3])
    y = g.LayerNormalization(g.Reshape(y, [0, 0, -1]), floats(rng, 8))
    return g.model(y, g.Div(g.ReduceSum(y, [1]), g.Cast(count, to=TensorProto.FLOAT)))


@pytest.mark.parametrize("shape", [(1, 1), (2, 7)])
def test_shape_arithmetic_folds(rng, shape):
    flags = "--dim", "batch=1..3", "--dim", "tokens=1..16"
    check(attention_block(rng), {"x": floats(rng, *shape, 8)}, *flags)


def test_run_takes_sizes_from_arrays_and_compile_asks_for_them(rng, tmp_path):
    model = attention_block(rng)
    check(model, {"x": floats(rng, 2, 5, 8)}, "--reference")
    words = "compile", saved(model, tmp_path), "--emit", "c", "-o", tmp_path / "out"
    assert "--dim 'tokens=1..512'" in harness.refusal(*words)
    harness.ingot(*words, "--dim", "tokens=4")
    assert "1x4x8" in (tmp_path / "out.h").read_text()
    assert "no size 'token'" in harness.refusal(
        *words, *["--dim", "tokens=4", "--dim", "token=4"], status=2
    )


@pytest.mark.parametrize("side", node_suite.quick_share([6, 9], 2))
def test_images_of_any_size(rng, side):
    g = Graph()
    x = g.input("x", [1, 3, "side", "side"])
    y = g.Conv(x, floats(rng, 4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER")
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1, "pads": [1] * 4}
    outputs = [
        g.MaxPool(y, **window),
        g.AveragePool(y, **window, count_include_pad=1),
        g.ConvTranspose(y, floats(rng, 4, 2, 3, 3), strides=[2, 2], output_padding=[1, 1]),
        g.Resize(y, None, F32([1, 1, 2, 2]), mode="linear"),
        g.Resize(y, None, F32([1, 1, 1.3, 0.5]), mode="cubic"),
        g.Resize(y, None, None, g.Concat([1, 4], g.Shape(x, start=2), axis=0)),
        g.Flatten(g.GlobalAveragePool(y)),
    ]
    check(g.model(*outputs, opset=22), {"x": floats(rng, 1, 3, side, side)}, "--dim", "side=5..12")


def varying_forms(name):
    """The node test with each of its first input's sizes, wherever that occurs, made to vary."""
    model = onnx.load(node_suite.FOLDER / name / "model.onnx")
    first = model.graph.input[:1]
    for size in {dim.dim_value for port in first for dim in port.type.tensor_type.shape.dim} - {
        0,
        1,
    }:
        changed = onnx.ModelProto.FromString(model.SerializeToString())
        for port in changed.graph.input:
            dims = port.type.tensor_type.shape.dim
            if port.name == first[0].name or port.type.tensor_type.elem_type != TensorProto.INT64:
                for dim in dims:
                    if dim.dim_value == size:
                        dim.dim_param = "n"
        yield changed, f"n=1..{size + 3}"


NAMES = [name for name in node_suite.names() if "_expanded" not in name]


@pytest.mark.parametrize("name", node_suite.quick_share(NAMES, 17))
def test_no_op_takes_a_bound_for_a_size(name):
    for model, bounds in varying_forms(name):
        inputs = node_suite.arrays(name, "input", model.graph.input)
        try:
            got = run(model, inputs, "--reference", "--dim", bounds)
        except AssertionError as failure:
            assert "exit 1," in str(failure) and "the run failed" not in str(failure)
            assert any(f"{node.op_type} at " in str(failure) for node in model.graph.node)
        else:
            node_suite.compare(name, got, model.graph)


def test_an_integer_depthwise_layer_follows_its_image(rng):
    g = Graph()
    x = g.Cast(g.input("x", [1, "height", "width", 19]), to=TensorProto.UINT8)
    x = g.Transpose(x, perm=[0, 3, 1, 2])
    weights = rng.integers(-64, 64, (19, 1, 5, 3), np.int8)
    y = g.ConvInteger(x, weights, np.uint8(77), group=19, pads=[2, 1, 2, 1])
    model = g.model(g.Cast(y, to=TensorProto.FLOAT))
    x = rng.integers(0, 256, (1, 4, 17, 19)).astype(F32)
    check(model, {"x": x}, "--dim", "height=1..9", "--dim", "width=1..20", tolerance=0)
