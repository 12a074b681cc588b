"""Small files that ask for vast work, with 4 GiB of address space and a minute of CPU.

Each must be refused by the name of the limit that it passes, or compile. Running out of memory, or
of the minute, is a failure. The build without sanitizers is used, since they reserve terabytes.
"""

import resource

import numpy as np
import pytest

import harness
from tflite import lite


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def compile_capped(folder, content, status):
    model = folder / "model"
    model.write_bytes(content.encode() if isinstance(content, str) else content)
    words = harness.BUILD / "ingot", "compile", model, "--emit", "c", "-o", folder / "m"
    done = harness.command(*words, status=status, preexec_fn=capped)
    model.unlink()
    return done.stdout + done.stderr


# Graphs, as text


def node(name, op, *inputs, field="node", **attributes):
    fields = [f"name: '{name}' op: '{op}'", *(f"input: '{text}'" for text in inputs)]
    fields += [f"attr {{ key: '{key}' value {{ {text} }} }}" for key, text in attributes.items()]
    return f"{field} {{ {' '.join(fields)} }}\n"


def dims(*sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def placeholder(*shape):
    return node("x", "Placeholder", dtype="type: DT_FLOAT", shape=f"shape {{ {dims(*shape)} }}")


def constant(name, values, *shape, **where):
    kind = "float" if isinstance(values[0], float) else "int"
    dtype = {"float": "DT_FLOAT", "int": "DT_INT32"}[kind]
    value = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims(*shape)} }} {kind}_val: {values} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=value, **where)


def function(name, result, *body, gives="DT_FLOAT"):
    """Of one float, `a`."""
    ports = f"input_arg {{ name: 'a' type: DT_FLOAT }} output_arg {{ name: 'y' type: {gives} }}"
    fields = f"signature {{ name: '{name}' {ports} }} ret {{ key: 'y' value: '{result}' }}"
    return f"library {{ function {{ {fields} {''.join(body)} }} }}"


def inner(*words, **attributes):
    return node(*words, field="node_def", **attributes)


def chain(count):
    names = ["x", *(f"n{i}" for i in range(count))]
    ops = (node(names[i + 1], "Sin" if i % 2 else "Cos", names[i]) for i in range(count))
    return placeholder(8) + "".join(ops)


def calls(depth, width, name="c", terms=2):
    """Each function calls the one before it `width` times, and the first adds up `terms`."""
    text = placeholder(8) + function(
        "f0", "n:sum:0", inner("n", "AddN", *"a" * terms, N=f"i: {terms}")
    )
    for level in range(depth):
        results = ["a", *(f"{name}{i}:y:0" for i in range(width))]
        body = [inner(f"{name}{i}", f"f{level}", results[i]) for i in range(width)]
        text += function(f"f{level + 1}", results[-1], *body)
    return text + node("y", f"f{depth}", "x")


def loops(depth):
    """Each loop's body is the loop before it."""
    test = constant("one", [1.0], field="node_def") + inner("n", "Less", "a", "one:output:0")
    text = placeholder() + function("test", "n:z:0", test, gives="DT_BOOL")
    text += function("f0", "n:y:0", inner("n", "Exp", "a"))
    for level in range(depth):
        parts = {"cond": "func { name: 'test' }", "body": f"func {{ name: 'f{level}' }}"}
        loop = inner("n", "While", "a", T="list { type: DT_FLOAT }", **parts)
        text += function(f"f{level + 1}", "n:output:0", loop)
    return text + node("y", f"f{depth}", "x")


def padded_constants(count, size):
    parts = [constant(f"c{i}", [1.0, i + 2.0], size) for i in range(count)]
    names = [f"c{i}" for i in range(count)]
    return placeholder(size) + "".join(parts) + node("y", "AddN", "x", *names, N=f"i: {count + 1}")


def wide_ops(count, width):
    """Each takes a tensor apart."""
    text, last = placeholder(width), "x"
    for i in range(count):
        text += node(f"u{i}", "Unpack", last, num=f"i: {width}") + node(
            f"a{i}", "AddV2", last, f"u{i}:1"
        )
        last = f"a{i}"
    return text


def ramp(size):
    """A matrix `m` that is small in the file, and has no two elements alike."""
    text = "".join(
        constant(name, [v]) for name, v in [("0", 0.0), ("1", 1.0), ("n", 1.0 * size**2)]
    )
    text += node("r", "Range", "0", "n", "1") + constant("s", [size, size], 2)
    return text + node("m", "Reshape", "r", "s")


def folded_products(count, size):
    text, last = ramp(size) + placeholder(size, size), "m"
    for i in range(count):
        text += node(f"p{i}", "MatMul", last, "m")
        last = f"p{i}"
    return text + node("y", "AddV2", "x", last)


def shape_of_vast_work():
    text = ramp(8000) + node("p", "MatMul", "m", "m") + constant("axes", [0, 1], 2)
    text += node("least", "Min", "p", "axes") + node(
        "size", "Cast", "least", SrcT="type: DT_FLOAT", DstT="type: DT_INT32"
    )
    text += node("shape", "Pack", "size", N="i: 1")
    return text + placeholder(8) + node("y", "Reshape", "x", "shape")


def vast_layers():
    text, last = placeholder(1, 1 << 17, 1 << 17, 8) + constant("w", [0.5], 1, 1, 8, 8), "x"
    for i in range(4):
        settings = {"strides": "list { i: [1, 1, 1, 1] }", "padding": "s: 'SAME'"}
        text += node(f"c{i}", "Conv2D", last, "w", **settings) + node(f"r{i}", "Relu", f"c{i}")
        last = f"r{i}"
    return text


def long_row(width, margin):
    """A depthwise convolution, whose code depends on where a row meets its padding."""
    margins = f"list {{ i: [0, 0, 0, 0, {margin}, {margin}, 0, 0] }}"
    settings = {
        "strides": "list { i: [1, 1, 1, 1] }",
        "padding": "s: 'EXPLICIT'",
        "explicit_paddings": margins,
    }
    text = placeholder(1, 3, width, 8) + constant("w", [0.5, 1.5], 3, 3, 8, 1)
    return text + node("y", "DepthwiseConv2dNative", "x", "w", **settings)


def splat_layers(size):
    """Their weights would be past the limit if they were written out."""
    settings = {"strides": "list { i: [1, 1, 1, 1] }", "padding": "s: 'SAME'"}
    text = placeholder(1, 2, 2, size) + constant("f", [0.5], 2, 2, size, size)
    text += node("c", "Conv2D", "x", "f", **settings) + constant("w", [0.25], size, size)
    return text + node("y", "BatchMatMulV2", "c", "w")


# .tflite


def subgraph_calls(depth, width):
    """Each subgraph calls the next `width` times, on both sides of an IF."""
    model = lite.Model()
    graphs = [model.main, *(lite.Graph(model) for _ in range(depth))]
    for graph in graphs:
        flag, x = graph.input("bool", (1,)), graph.input("float32", (8,))
        for _ in range(width if graph.index < depth else 0):
            sides = dict.fromkeys(["thenSubgraphIndex", "elseSubgraphIndex"], graph.index + 1)
            x = graph.op("IF", [flag, flag, x], "If", gives="float32", **sides)
        graph.case("SIN", [x])
    return model.serialize()


def sparse_constants(count, size):
    model = lite.Model()
    x = model.main.input("float32", (size,))
    for _ in range(count):
        level = lite.schema.DimensionMetadataT()
        level.format = lite.schema.DimensionType.SPARSE_CSR
        level.arraySegmentsType = level.arrayIndicesType = lite.schema.SparseIndexVector.Int32Vector
        level.arraySegments, level.arrayIndices = (lite.schema.Int32VectorT() for _ in range(2))
        level.arraySegments.values, level.arrayIndices.values = [0, 1], [5]
        sparsity = lite.schema.SparsityParametersT()
        sparsity.traversalOrder, sparsity.dimMetadata = [0], [level]
        one = model.main.stored("float32", (size,), np.float32(1).tobytes(), sparsity=sparsity)
        x = model.main.op("ADD", [x, model.main.op("DENSIFY", [one])], "Add")
    model.main.output(x)
    return model.serialize()


PAST_A_LIMIT = {
    "rank": (
        lambda: placeholder(*[1] * 17) + node("y", "Neg", "x"),
        "input 'x': a tensor needs more than 16 axes",
    ),
    "elements": (lambda: placeholder(1 << 30, 1 << 30) + node("y", "Neg", "x"), "2^40"),
    "nodes": (lambda: chain(1_000_001), "more than 1000000 nodes"),
    "binary messages": (lambda: b"\x0a\x03\x0a\x01x" + b"\x0a\x00" * 50_000_000, "once it is read"),
    "text messages": (lambda: "node{}" * 50_000_000, "once it is read"),
    "calls": (lambda: calls(60, 2), "more than 1000000 nodes"),
    "edges": (lambda: calls(10, 2, terms=100_000), "more than 10000000 edges"),
    "names": (lambda: calls(60, 2, "c" * 1000), "512 MiB of names"),
    "depth of calls": (lambda: calls(5000, 1), "more than 200 deep"),
    "depth of loops": (lambda: loops(100), "limit of 32"),
    "trials of loops": (lambda: loops(30), "nodes lowered"),
    "outputs": (lambda: wide_ops(200, 1 << 20), "more than 4000000 nodes"),
    "one padded constant": (lambda: padded_constants(1, 1 << 30), "1024 MiB"),
    "padded constants": (lambda: padded_constants(100, 1 << 27), "1024 MiB"),
    "folding for a shape": (shape_of_vast_work, "limit on folding"),
    "depth of subgraphs": (lambda: subgraph_calls(100, 1), "nest more than 64 deep"),
    "calls of subgraphs": (lambda: subgraph_calls(30, 2), "ops and tensors"),
    "sparse constants": (lambda: sparse_constants(100, 1 << 25), "1024 MiB"),
}

WITHIN_THE_LIMITS = {
    "nodes": lambda: chain(999_000),
    "depth of calls": lambda: calls(190, 1),
    "depth of loops": lambda: loops(8),
    "folding": lambda: folded_products(1000, 250),
    "elements": vast_layers,
    "long rows": lambda: long_row(1 << 35, 1),
    "wide margins": lambda: long_row(8, 1 << 30),
    "splats": lambda: splat_layers(1 << 15),
}


def with_slow(names, *slow):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name in slow)) for name in names]


@pytest.mark.parametrize(
    "name", with_slow(PAST_A_LIMIT, "outputs", "trials of loops", "text messages")
)
def test_past_a_limit(name, tmp_path):
    make, message = PAST_A_LIMIT[name]
    assert message in compile_capped(tmp_path, make(), status=1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", with_slow(WITHIN_THE_LIMITS, "nodes"))
def test_within_the_limits(name, tmp_path):
    compile_capped(tmp_path, WITHIN_THE_LIMITS[name](), status=0)
    assert "int m_run(" in (tmp_path / "m.h").read_text()
