"""StableHLO's ops in a .tflite. LiteRT runs few of them, so NumPy is the oracle for the rest."""

import numpy as np
import pytest

import harness
from tflite import lite

F32, I32 = "float32", "int32"
EQUAL, UNEQUAL, AT_LEAST, ABOVE, AT_MOST, BELOW = range(6)


def op(g, name, inputs, gives=None, shape=(), **fields):
    """Adds an op, whose options are named for it."""
    options = "Stablehlo" + name.title().replace("_", "") if fields else None
    result = g.op(f"STABLEHLO_{name}", inputs, options, gives, **fields)
    g.table.tensors[(result[-1] if isinstance(result, list) else result).index].shape = list(shape)
    return result


def function(g, name, gives=None, **fields):
    """A subgraph of two float32 scalars."""
    body = lite.Graph(g.model)
    body.output(op(body, name, [body.input(F32, ()), body.input(F32, ())], gives, **fields))
    return body.index


def elementwise(g):
    x, y = g.random(F32, (2, 3), 0.5, 2), g.random(F32, (2, 3), 0.5, 2)
    i, k = g.random(I32, (5,)), g.random(I32, (5,), 0, 9)
    for name, rule, *arrays in (
        ("ABS", np.abs, -x),
        ("CBRT", np.cbrt, x),
        ("COSINE", np.cos, x),
        ("EXPONENTIAL", np.exp, x),
        ("FLOOR", np.floor, x),
        ("LOG", np.log, x),
        ("LOGISTIC", lambda x: 1 / (1 + np.exp(-x)), x),
        ("NEGATE", np.negative, x),
        ("RSQRT", lambda x: x**-0.5, x),
        ("TANH", np.tanh, x),
        ("ADD", np.add, x, y),
        ("SUBTRACT", np.subtract, x, y),
        ("MULTIPLY", np.multiply, x, y),
        ("DIVIDE", np.divide, x, y),
        ("REMAINDER", np.fmod, x, y),
        ("POWER", np.power, x, y),
        ("MAXIMUM", np.maximum, x, y),
        ("MINIMUM", np.minimum, x, y),
        ("AND", np.bitwise_and, i, k),
        ("OR", np.bitwise_or, i, k),
        ("SHIFT_LEFT", np.left_shift, i, k),
        ("CLAMP", lambda low, x, high: x.clip(low, high), y - 1, x, y),
    ):
        yield op(g, name, [g.feed(array) for array in arrays]), rule(*arrays)
    yield op(g, "CONVERT", [g.feed(i)], F32), i.astype(F32)
    above = op(g, "COMPARE", [g.feed(x), g.feed(y)], "bool", comparisonDirection=ABOVE)
    yield op(g, "SELECT", [above, g.feed(x), g.feed(-y)], F32), np.where(x > y, x, -y)


def movement(g):
    x = g.random(F32, (3, 4))
    fed, at = g.feed(x), [g.feed(np.int32(1)), g.feed(np.int32(9))]
    yield op(g, "RESHAPE", [fed], shape=(2, 6)), x.reshape(2, 6)
    yield op(g, "TRANSPOSE", [fed], permutation=[1, 0]), x.T
    yield op(g, "CONCATENATE", [fed, fed], dimension=1), np.hstack([x, x])
    yield (
        op(g, "SLICE", [fed], startIndices=[1, 0], limitIndices=[3, 4], strides=[1, 2]),
        x[1:, ::2],
    )
    yield op(g, "DYNAMIC_SLICE", [fed, *at], sliceSizes=[2, 3]), x[1:, 1:]
    yield op(g, "DYNAMIC_UPDATE_SLICE", [fed, 2 * x[1:], *at]), np.vstack([x[:1], 2 * x[1:]])
    spread = op(g, "BROADCAST_IN_DIM", [fed], shape=(3, 2, 4), broadcastDimensions=[0, 2])
    yield spread, np.stack([x, x], 1)
    yield op(g, "IOTA", [], I32, (2, 3), iotaDimension=1), np.int32([[0, 1, 2]] * 2)


def products_and_folds(g):
    x, w = g.random(F32, (3, 4)), g.random(F32, (5, 4))
    fed = g.feed(x)
    axes = {"lhsContractingDimensions": [1], "rhsContractingDimensions": [1]}
    yield op(g, "DOT_GENERAL", [fed, w], **axes), x @ w.T
    layout = {"inputSpatialDimensions": [2], "inputFeatureDimension": 1}
    layout |= {"outputSpatialDimensions": [2], "outputFeatureDimension": 1}
    layout |= {"kernelSpatialDimensions": [2], "kernelInputFeatureDimension": 1}
    settings = {"windowReversal": [True], "padding": [2, 2], "featureGroupCount": 1}
    convolved = op(g, "CONVOLUTION", [g.feed(x[:1, None]), w[:1, None, :3]], **layout, **settings)
    yield convolved, np.convolve(x[0], w[0, :3])[None, None]
    yield (
        op(g, "REDUCE", [fed, 0.0], dimensions=[1], bodySubgraphIndex=function(g, "ADD")),
        x.sum(1),
    )
    above = function(g, "COMPARE", "bool", comparisonDirection=ABOVE)
    yield op(g, "SORT", [fed], dimension=1, comparatorSubgraphIndex=above), -np.sort(-x)


def control(g):
    test, body = lite.Graph(g.model), lite.Graph(g.model)
    test.output(op(test, "COMPARE", [test.input(F32, ()), 50.0], "bool", comparisonDirection=BELOW))
    body.output(op(body, "MULTIPLY", [body.input(F32, ()), 2.0]))
    regions = {"condSubgraphIndex": test.index, "bodySubgraphIndex": body.index}
    yield op(g, "WHILE", [g.feed(np.float32(3))], **regions), np.float32(96)
    branches = [function(g, name) for name in ("ADD", "SUBTRACT", "MULTIPLY")]
    for index, want in ((1, 2), (-1, 15)):
        inputs = [g.feed(np.int32(index)), g.feed(np.float32(5)), 3.0]
        yield op(g, "CASE", inputs, F32, branchSubgraphIndices=branches), np.float32(want)


def by_numpy():
    model = lite.Model()
    wanted = {}
    for family in (elementwise, movement, products_and_folds, control):
        for tensor, value in family(model.main):
            model.main.output(tensor)
            wanted[model.main.name(tensor)] = value
    return model, wanted


def by_litert():
    model = lite.Model()
    g = model.main
    x, rows = g.input(F32, (5, 4)), g.feed(np.int32([[3], [0], [3]]))
    axes = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0], "indexVectorDim": 1}
    g.output(op(g, "GATHER", [x, rows], shape=(3, 4), **axes, sliceSizes=[1, 4]))
    axes = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0]}
    axes |= {"indexVectorDim": 1, "updateComputationSubgraphIndex": function(g, "ADD")}
    g.output(op(g, "SCATTER", [x, rows, g.input(F32, (3, 4))], **axes))
    amounts = {"edgePaddingLow": [1, -1], "edgePaddingHigh": [0, 2], "interiorPadding": [1, 0]}
    g.output(op(g, "PAD", [x, 7.0], **amounts))
    window = {"windowDimensions": [2, 2], "windowStrides": [2, 1], "padding": [0, 1, 1, 0]}
    window |= {"baseDilations": [1, 1], "windowDilations": [1, 2]}
    g.output(op(g, "REDUCE_WINDOW", [x, -9.0], **window, bodySubgraphIndex=function(g, "MAXIMUM")))
    for state, dtype in (([1, 2], "uint32"), ([3, 2**32 - 1, 5], "uint64")):
        inputs = [g.feed(np.array(state, np.uint64))]
        next_state, bits = op(
            g, "RNG_BIT_GENERATOR", inputs, ["uint64", dtype], (3, 3), algorithm=1
        )
        g.table.tensors[next_state.index].shape = [len(state)]
        g.output(next_state, bits)
    return model


def test_against_numpy(tmp_path):
    model, wanted = by_numpy()
    harness.assert_all_close(harness.run(model.save(tmp_path), model.main.arrays), wanted)


def test_against_litert():
    model = by_litert()
    lite.compare(model.serialize(), model.main.arrays, reference=False)


def test_every_op_has_a_case():
    supported = {n for n in harness.ingot("ops", "--tflite").stdout.split() if "STABLEHLO" in n}
    assert {*by_numpy()[0].codes, *by_litert().codes, "STABLEHLO_COMPOSITE"} == supported


def test_quantised_arithmetic_is_refused(tmp_path):
    model = lite.Model()
    x = model.main.input("int8", (3,), 0.5, 1)
    model.main.output(op(model.main, "ADD", [x, x]))
    message = harness.refusal("compile", model.save(tmp_path), "-o", tmp_path / "m")
    assert "which is quantised" in message


@pytest.mark.slow
def test_jax_through_the_converter(rng, tmp_path):
    import jax
    import tensorflow as tf
    from jax.experimental import jax2tf

    def jax_function(x, i):
        window = jax.lax.reduce_window(x, 1.0, jax.lax.mul, (2, 3), (1, 2), "SAME")
        return x.at[i, :2].add(1.0), x[i, ::2], window, jax.lax.pad(x, 1.0, [(1, 0, 1), (-1, 2, 0)])

    inputs = rng.standard_normal((5, 6), np.float32), np.int32([4, 0, 4])
    specs = [tf.TensorSpec(a.shape, a.dtype, name) for a, name in zip(inputs, "xi", strict=True)]
    converted = tf.function(jax2tf.convert(jax_function, with_gradient=False), autograph=False)
    concrete = converted.get_concrete_function(*specs)
    content = tf.lite.TFLiteConverter.from_concrete_functions([concrete], converted).convert()
    model = tmp_path / "model.tflite"
    model.write_bytes(content)
    assert "STABLEHLO_SCATTER" in harness.ingot("ops", model).stdout
    outputs = harness.run(model, dict(zip("xi", inputs, strict=True)))
    for name, want in zip(sorted(outputs), jax.jit(jax_function)(*inputs), strict=True):
        harness.assert_close(outputs[name], want)
