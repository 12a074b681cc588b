"""The quantised forms of builtins, with random scales. A function adds its cases to a graph."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite import plain_cases
from tflite.lite import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID
from tflite.plain_cases import F32, strides


def coding(g, dtype, reach):
    """A scale and a zero point under which the type spans about -reach to reach."""
    scale = np.float32(reach * g.rng.uniform(1.6, 2.4) / 256 ** np.dtype(dtype).itemsize)
    middle = {"int8": 0, "uint8": 128}.get(dtype)
    return scale, 0 if middle is None else middle + int(g.rng.integers(-30, 30))


def like(g, dtype, reach):
    return (dtype, *coding(g, dtype, reach))


def every_value(g, dtype, *coding):
    return g.feed(np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, dtype=dtype), *coding)


def arithmetic(g, dtype):
    x, y = (g.input(dtype, (40, 50), *coding(g, dtype, reach)) for reach in (4, 3))
    row, one = (g.weights(dtype, shape, *coding(g, dtype, 2)) for shape in [(50,), ()])
    for code, fused in [("ADD", RELU), ("SUB", NONE), ("MUL", RELU6)]:
        for other in (y, row, one):
            gives = like(g, dtype, 8)
            g.case(code, [x, other], code.title(), gives, fusedActivationFunction=fused)
    divisor = g.input(
        dtype,
        (40, 50),
        *coding(g, dtype, 4),
        span=(40 + 128 * (dtype == "uint8"), np.iinfo(dtype).max),
    )
    scale, zero = coding(g, dtype, 4)
    values = g.random(dtype, (40, 50))
    values[np.abs(values.astype(int) - zero) < 4] = zero + 9  # LiteRT overflows a shift near zero
    g.case("DIV", [g.feed(values, scale, zero), divisor], "Div", like(g, dtype, 4))
    twin = g.input(dtype, (50,), x.scale)
    for code in ["MAXIMUM", "MINIMUM"]:
        g.case(code, [twin, g.input(dtype, (50,), x.scale)])
    if dtype == "int16":
        fine, coarse = g.input(dtype, (99,), 2**-14), g.input(dtype, (99,), 2**-12)
        g.case("ADD", [fine, coarse], "Add", (dtype, 2**-12))
        g.case("SUB", [coarse, fine], "Sub", (dtype, 2**-12))
        near = [g.input(dtype, (99,), 2**-15, span=(95, 105)) for _ in range(2)]
        for code in ["LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
            g.case(code, near, gives="bool")
        return
    for code in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        g.case(code, [x, y], gives="bool")
    g.case("PRELU", [x, row], gives=like(g, dtype, 5))
    if dtype == "int8":
        g.case("SQUARED_DIFFERENCE", [x, y], gives=like(g, dtype, 40))


def functions(g, dtype):
    x = every_value(g, dtype, *coding(g, dtype, 9))
    low, bits = int(np.iinfo(dtype).min), np.iinfo(dtype).bits
    unit = (dtype, 2.0**-15) if bits == 16 else (dtype, 2.0**-8, low)
    gate = g.case("LOGISTIC", [x], gives=unit)
    g.case("MUL", [x, gate], "Mul", like(g, dtype, 9))
    g.case("TANH", [x], gives=unit if bits == 16 else (dtype, 2.0**-7, low + 128))
    for code in ["RELU", "RELU6"] + ["RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"] * (bits == 8):
        g.case(code, [x], gives=like(g, dtype, 5))
    g.case("RELU6", [x])
    g.case("LEAKY_RELU", [x], "LeakyRelu", like(g, dtype, 9), alpha=0.3)
    g.case("GELU", [x], "Gelu", like(g, dtype, 9))
    g.case("DEQUANTIZE", [x], gives=F32)
    g.case("QUANTIZE", [g.input(F32, (999,))], gives=like(g, dtype, 1.5))
    for other in ["int8", "uint8" if bits == 8 else "int16"]:
        g.case("QUANTIZE", [x], gives=like(g, other, 7))
    if bits == 16:
        g.case("LOGISTIC", [every_value(g, dtype, 2**-12)], gives=unit)
        g.case("TANH", [every_value(g, dtype, 2**-11)], gives=unit)
    if dtype != "uint8":
        g.case("ABS", [x], gives=like(g, dtype, 8))
        g.case("EXP", [x], gives=like(g, dtype, 50))
        scale, zero = coding(g, dtype, 9)
        positive = g.feed(np.arange(zero, -low, dtype=dtype), scale, zero)
        for code in ["LOG", "RSQRT", "SQRT"]:
            g.case(code, [positive], gives=like(g, dtype, 4))


def normalizations(g, dtype):
    low, bits = int(np.iinfo(dtype).min), np.iinfo(dtype).bits
    for reach, shape in [(2, (200, 7)), (30, (50, 40))]:
        x = g.input(dtype, shape, *coding(g, dtype, reach))
        unit = (dtype, 2.0**-15) if bits == 16 else (dtype, 2.0**-8, low)
        g.case("SOFTMAX", [x], "Softmax", unit, beta=0.9)
        if bits == 8:
            g.case("SOFTMAX", [x], "Softmax", ("int16", 2.0**-16, -32768), beta=1.0)
            g.case("LOG_SOFTMAX", [x], gives=(dtype, 1 / 16, low + 255))
            g.case("L2_NORMALIZATION", [x], "L2Norm", (dtype, 1 / 128, low + 128))


def reductions(g, dtype):
    x = g.input(dtype, (3, 5, 7, 20), *coding(g, dtype, 2))
    g.case("MEAN", [x, [1, 2]], "Reducer", like(g, dtype, 1), keepDims=True)
    g.case("MEAN", [x, [-1]], "Reducer")
    g.case("REDUCE_MAX", [x, [0]], "Reducer")
    g.case("SUM", [x, [0]], "Reducer", like(g, dtype, 4))
    g.case("SUM", [x, [1, 3]], "Reducer", like(g, dtype, 40))
    if dtype != "uint8":
        g.case("REDUCE_PROD", [x, [0]], "Reducer", like(g, dtype, 4))
    for code in ["MAX_POOL_2D", "AVERAGE_POOL_2D"]:
        g.case(
            code, [x], "Pool2D", filterHeight=3, filterWidth=2, **strides(2, 1, SAME, RELU_N1_TO_1)
        )
        g.case(code, [x], "Pool2D", filterHeight=5, filterWidth=7, **strides(1, 1, VALID))
    plain_cases.resizes(g, x)
    g.case("RESIZE_BILINEAR", [x, [10, 28]], "ResizeBilinear", halfPixelCenters=True)
    g.case("RESIZE_BILINEAR", [x, [20, 7]], "ResizeBilinear")


def movements(g, dtype):
    plain_cases.movements(g, dtype, coding(g, dtype, 2))
    if dtype == "uint8":
        parts = [every_value(g, dtype, *coding(g, dtype, reach)) for reach in (2, 3)]
        g.case("CONCATENATION", parts, "Concatenation")


def parameters(g, x, shape, axis=0, kind="int8", per_channel=True, bias_type=None):
    """Weights and a bias for x. A uint8 model has one scale, and a zero point, for all weights."""
    if x.dtype == "uint8":
        weights = g.weights("uint8", shape, *coding(g, "uint8", 1))
    else:
        scale = g.random(F32, shape[axis] if per_channel else (), 0.7, 1.3)
        weights = g.weights(kind, shape, scale / (7 if kind == "int4" else 127), 0, axis)
    if x.dtype == F32:
        return weights, g.weights(F32, (shape[axis],))
    bias_type = bias_type or ("int64" if x.dtype == "int16" else "int32")
    scale = x.scale * weights.scale
    return weights, g.weights(bias_type, (shape[axis],), scale, span=(-3000, 3000))


def layers(g, dtype):
    x = g.input(dtype, (2, 7, 8, 6), *coding(g, dtype, 1))
    spread = {"dilationHFactor": 2, "dilationWFactor": 1}

    def layer(code, options, shape, fields, axis=0, **kinds):
        inputs = [x, *parameters(g, x, shape, axis, **kinds)]
        if code == "TRANSPOSE_CONV":
            inputs = [[2, 14, 16, shape[0]], inputs[1], x, inputs[2]]
        g.case(code, inputs, options, like(g, dtype, 4), **fields)

    layer("CONV_2D", "Conv2D", (9, 3, 2, 6), strides(2, 1, SAME, RELU))
    layer("CONV_2D", "Conv2D", (20, 1, 1, 6), strides(1, 1, VALID), per_channel=False)
    layer("CONV_2D", "Conv2D", (8, 2, 3, 3), strides(1, 2, SAME) | spread)
    for multiplier in (1, 2):
        fields = strides(multiplier, 2, SAME, RELU6) | {"depthMultiplier": multiplier}
        layer("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 6 * multiplier), fields, 3)
    for taps in [(1, 3), (2, 4)]:
        layer("TRANSPOSE_CONV", "TransposeConv", (5, *taps, 6), strides(2, 2, SAME))
    layer("FULLY_CONNECTED", "FullyConnected", (70, 6), {"keepNumDims": True})
    layer("FULLY_CONNECTED", "FullyConnected", (70, 48), {}, per_channel=False)
    if dtype == "int16":
        narrow = {"quantizedBiasType": 2}
        layer("CONV_2D", "Conv2D", (9, 3, 2, 6), strides(1, 1, SAME) | narrow, bias_type="int32")
        layer("FULLY_CONNECTED", "FullyConnected", (70, 6), narrow, bias_type="int32")
        deep = g.input(dtype, (1, 4, 5, 200), *coding(g, dtype, 1))  # its sums could pass 2^31
        inputs = [deep, *parameters(g, deep, (5, 3, 3, 200))]
        g.case("CONV_2D", inputs, "Conv2D", like(g, dtype, 40), **strides(1, 1, SAME))
    if dtype == "int8":
        layer("CONV_2D", "Conv2D", (8, 3, 3, 6), strides(1, 1, SAME), kind="int4")
        layer("FULLY_CONNECTED", "FullyConnected", (70, 6), {}, kind="int4")
    if dtype != "uint8":
        for make, shape in [(g.input, (7, 30, 6)), (g.weights, (30, 6))]:
            other = make(dtype, shape, *coding(g, dtype, 1))
            g.case("BATCH_MATMUL", [x, other], "BatchMatMul", like(g, dtype, 2), adjY=True)
            if dtype == "int8":
                g.case("BATCH_MATMUL", [x, other], "BatchMatMul", "int32", adjY=True)


def narrow_weights(g):
    """Weights that an op of their own widens, so that LiteRT too computes in float."""
    x, rows = g.input(F32, (1, 5, 6, 16)), g.input("int32", (7,), span=(0, 39))
    scales = g.random(F32, 40, 0.01, 0.02)
    for kind in [
        ("float16",),
        ("int8", 0.01),
        ("int8", scales),
        ("uint8", 0.01, 120),
        ("int4", 0.1),
    ]:
        wide = g.op("DEQUANTIZE", [g.weights(kind[0], (40, 2, 2, 16), *kind[1:])], gives=F32)
        g.case("CONV_2D", [x, wide, g.weights(F32, (40,))], "Conv2D", **strides(1, 1, SAME))
        g.case("GATHER", [wide, rows], "Gather")
        wide = g.op("DEQUANTIZE", [g.weights(kind[0], (40, 32), *kind[1:])], gives=F32)
        g.case("FULLY_CONNECTED", [x, wide, None], "FullyConnected")
    for kind in [("int8", 0.01), ("int8", scales), ("int4", scales)]:
        g.case("EMBEDDING_LOOKUP", [rows, g.weights(kind[0], (40, 32), kind[1])], gives=F32)


def hybrid(g):
    """Floats by integer weights. Each row or image has another range, and one is all zeros."""
    values = g.random(F32, (3, 5, 6, 16)) * g.random(F32, (3, 5, 1, 1)) + g.random(
        F32, (3, 1, 1, 1)
    )
    values[1] = 0
    batch, single = g.feed(values), g.feed(values[:1])
    for x in [batch, single, g.op("RELU", [single])]:
        for per_channel in (False, True):
            inputs = [x, *parameters(g, x, (20, 3, 3, 16), per_channel=per_channel)]
            g.case("CONV_2D", inputs, "Conv2D", **strides(1, 2, SAME))
    inputs = [batch, *parameters(g, batch, (1, 3, 3, 16), 3)]
    g.case("DEPTHWISE_CONV_2D", inputs, "DepthwiseConv2D", depthMultiplier=1, **strides(1, 1, SAME))
    weights, bias = parameters(g, batch, (8, 3, 3, 16))
    inputs = [[3, 10, 12, 8], weights, batch, bias]
    g.case("TRANSPOSE_CONV", inputs, "TransposeConv", gives=F32, padding=SAME, strideH=2, strideW=2)
    for is_asymmetric in (False, True):
        option = {"asymmetricQuantizeInputs": is_asymmetric}
        for kind, per_channel in [("int8", False), ("int8", True), ("int4", True)]:
            inputs = [batch, *parameters(g, batch, (70, 16), kind=kind, per_channel=per_channel)]
            g.case(
                "FULLY_CONNECTED", inputs, "FullyConnected", fusedActivationFunction=RELU, **option
            )
        g.case("BATCH_MATMUL", [single, g.weights("int8", (16, 70), 0.01)], "BatchMatMul", **option)


def blockwise(g):
    """Hybrid too, with 127 and -128 in each row. There is no reference kernel for blocks."""
    values = g.random("int8", (3, 96), -127, 127).astype(F32)
    values[:, :2] = 127, -128
    blocks = schema.BlockwiseQuantizationT()
    blocks.scales = g.weights("float16", (40, 3), span=(0.1, 0.3)).index
    blocks.zeroPoints, blocks.blockSize = -1, 32
    weights = g.weights("int4", (40, 96))
    table = g.table.tensors[weights.index].quantization = schema.QuantizationParametersT()
    table.detailsType, table.details = schema.QuantizationDetails.BlockwiseQuantization, blocks
    inputs = [g.feed(values), weights, g.weights(F32, (40,))]
    g.case("FULLY_CONNECTED", inputs, "FullyConnected", asymmetricQuantizeInputs=True)
