"""Recurrent ops, variables and control flow. A function adds its cases to a graph."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite.lite import RELU, TANH, Graph
from tflite.plain_cases import F32

BATCH, TIME, FEATURES, CELLS, PROJECTED = 2, 5, 6, 8, 4


def matrix(g, kind, *shape):
    if kind == F32:
        return g.weights(F32, shape, span=(-0.6, 0.6))
    return g.weights(kind, shape, g.rng.uniform(0.4, 0.6) / np.iinfo(kind).max)


def rnns(g, kind=F32):
    def direction():
        matrices = [matrix(g, kind, CELLS, width) for width in (FEATURES, CELLS)]
        return [*matrices, g.weights(F32, (CELLS,)), g.variable(F32, (BATCH, CELLS))]

    step, x = g.input(F32, (BATCH, FEATURES)), g.input(F32, (BATCH, TIME, FEATURES))
    tanh = {"fusedActivationFunction": TANH}
    g.case("RNN", [step, *direction()], "RNN", fusedActivationFunction=RELU)
    g.case("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *direction()], "SequenceRNN", **tanh)
    x, other = (g.input(F32, (TIME, BATCH, FEATURES)) for _ in range(2))
    weighted = [other, matrix(g, kind, CELLS, FEATURES), matrix(g, kind, CELLS, FEATURES)]
    unweighted = [([None] * 3, 1), ([other, None, None], 2)]  # with int8, these crash LiteRT
    for extra, count in [(weighted, 2), *unweighted * (kind == F32)]:
        inputs = [x, *direction(), *direction(), *extra]
        options = tanh | {"timeMajor": True, "mergeOutputs": count == 1, "count": count}
        g.case("BIDIRECTIONAL_SEQUENCE_RNN", inputs, "BidirectionalSequenceRNN", **options)
    filters = [matrix(g, kind, CELLS, FEATURES), matrix(g, kind, CELLS, 4), g.weights(F32, (4,))]
    inputs = [step, *filters, g.variable(F32, (BATCH, CELLS * 4))]
    g.case("SVDF", inputs, "SVDF", rank=2, fusedActivationFunction=RELU)


def lstm_weights(g, kind, has_extras, integer=False):
    """With extras: no input gate, and peepholes, a projection and layer normalisation."""

    def gates(make, absent=()):
        return [
            None if gate in absent or (gate == 0 and has_extras) else make() for gate in range(4)
        ]

    def bias(size):
        return (
            g.weights("int32", (size,), 1.0, span=(-9000, 9000))
            if integer
            else matrix(g, F32, size)
        )

    # The integer kernel of LiteRT applies only as many peepholes as there are outputs.
    outputs = PROJECTED if has_extras and not integer else CELLS
    peepholes = gates(
        lambda: matrix(g, "int16" if integer else kind, CELLS), () if has_extras else range(4)
    )
    projection = [matrix(g, kind, outputs, CELLS), bias(outputs)] if has_extras else [None] * 2
    weights = gates(lambda: matrix(g, kind, CELLS, FEATURES))
    weights += gates(lambda: matrix(g, kind, CELLS, outputs))
    weights += [*peepholes[:2], peepholes[3], *gates(lambda: bias(CELLS)), *projection]
    norms = gates(
        lambda: matrix(g, "int16" if integer else F32, CELLS), () if has_extras else range(4)
    )
    if integer:
        state = [g.variable("int8", (BATCH, outputs), 0.008, 3)]
        return weights, [*state, g.variable("int16", (BATCH, CELLS), 2**-11)], norms
    return weights, [g.variable(F32, (BATCH, outputs)), g.variable(F32, (BATCH, CELLS))], norms


def lstm_pair(g, kind, has_extras, coding=None):
    dtype, integer = ("int8", True) if coding else (F32, False)
    for code, options, shape in [
        ("LSTM", "LSTM", (BATCH, FEATURES)),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM", (BATCH, TIME, FEATURES)),
    ]:
        weights, state, norms = lstm_weights(g, kind, has_extras, integer)
        fields = {"fusedActivationFunction": TANH, "cellClip": 1.5, "projClip": 0.7 * has_extras}
        if integer:
            hidden = g.tensor("int8", (0,), *((0.007, -2) if has_extras else (0.008, 3)))
            fields["intermediates"] = [*(g.tensor("int16", (0,), 0.0003) for _ in range(4)), hidden]
            fields["gives"] = ("int8", 0.008, 3)
        g.case(
            code,
            [g.input(dtype, shape, *(coding or ())), *weights, *state, *norms],
            options,
            **fields,
        )


def lstms(g, kind=F32):
    for has_extras in (False, True):
        lstm_pair(g, kind, has_extras)
    x, other = (g.input(F32, (BATCH, BATCH, FEATURES)) for _ in range(2))  # in either order
    weighted = [other, *(matrix(g, kind, CELLS, FEATURES) for _ in range(8))]
    for extra, count in [([None] * 9, 1), (weighted, 2)]:
        (forward, forward_state, _), (back, back_state, _) = (
            lstm_weights(g, kind, has_extras=count == 1) for _ in range(2)
        )
        inputs = [x, *forward, *back, *forward_state, *back_state, *extra]
        options = {"fusedActivationFunction": TANH, "timeMajor": count == 1}
        options["mergeOutputs"] = count == 1
        g.case(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            inputs,
            "BidirectionalSequenceLSTM",
            count=count,
            **options,
        )


def integer_recurrences(g):
    for has_extras in (False, True):
        lstm_pair(g, "int8", has_extras, (0.02, -5))
    filters = [matrix(g, "int8", CELLS, FEATURES), matrix(g, "int16", CELLS, 4)]
    bias, memory = g.weights("int32", (4,), 1.0), g.variable("int16", (BATCH, CELLS * 4), 0.0003)
    inputs = [g.input("int8", (BATCH, FEATURES), 0.02, 9), *filters, bias, memory]
    g.case("SVDF", inputs, "SVDF", ("int8", 0.03, -20), rank=2, fusedActivationFunction=RELU)


def handle(g, name):
    return g.op("VAR_HANDLE", [], "VarHandle", "resource", sharedName=name, container="")


def accumulate(g, name, amount):
    total = g.op("ADD", [g.op("READ_VARIABLE", [handle(g, name)], gives=F32), amount], "Add")
    g.apply("ASSIGN_VARIABLE", [handle(g, name), total], [])
    return total


def variables(g):
    """`total` grows in the main graph, in a loop and in one branch; `step` is only read."""
    start = Graph(g.model)
    for name in ["total", "step"]:
        start.apply("ASSIGN_VARIABLE", [handle(start, name), start.weights(F32, (3,))], [])
    g.apply("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=start.index)
    x = g.input(F32, (3,))
    g.output(accumulate(g, "total", g.op("READ_VARIABLE", [handle(g, "step")], gives=F32)))

    condition, body = Graph(g.model), Graph(g.model)
    counter, _ = condition.input("int32", ()), condition.input(F32, (3,))
    condition.case("LESS", [counter, 4], gives="bool")
    counter, value = body.input("int32", ()), body.input(F32, (3,))
    body.case("ADD", [counter, 1], "Add")
    body.case("MUL", [accumulate(body, "total", value), 0.1], "Mul")
    indices = {"condSubgraphIndex": condition.index, "bodySubgraphIndex": body.index}
    g.case("WHILE", [g.feed(np.int32(1)), x], "While", ["int32", F32], **indices)

    then, otherwise = Graph(g.model), Graph(g.model)
    then.output(accumulate(then, "total", then.input(F32, (3,))))
    otherwise.case("NEG", [otherwise.input(F32, (3,))])
    indices = {"thenSubgraphIndex": then.index, "elseSubgraphIndex": otherwise.index}
    for holds in (True, False):
        g.case("IF", [g.feed([holds]), x], "If", F32, **indices)
    g.case("READ_VARIABLE", [handle(g, "total")], gives=F32)


def composite(g):
    body = Graph(g.model)
    body.case("TANH", [body.input(F32, (3,))])
    fields = {"name": "example", "decompositionSubgraphIndex": body.index}
    fields["compositeAttributes"] = [0, 0, 1, 0, 0, 36, 1]  # an empty FlexBuffers map
    g.case("STABLEHLO_COMPOSITE", [g.input(F32, (3,))], "StableHLOComposite", **fields)


def sparse(g):
    """A 4x6 matrix of 2x3 blocks, of which three are stored."""

    def level(size=0, segments=None, indices=None):
        table = schema.DimensionMetadataT()
        table.denseSize = size
        if segments:
            table.format = schema.DimensionType.SPARSE_CSR
            table.arraySegmentsType, table.arraySegments = 1, schema.Int32VectorT()
            table.arrayIndicesType, table.arrayIndices = 3, schema.Uint8VectorT()
            table.arraySegments.values, table.arrayIndices.values = segments, indices
        return table

    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2, 3], [0, 1]
    sparsity.dimMetadata = [level(2), level(0, [0, 1, 3], [1, 0, 1]), level(2), level(3)]
    weights = g.stored(F32, (4, 6), g.random(F32, 18).tobytes(), sparsity=sparsity)
    g.case(
        "FULLY_CONNECTED",
        [g.input(F32, (2, 6)), g.case("DENSIFY", [weights]), None],
        "FullyConnected",
    )
