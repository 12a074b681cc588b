"""The oracle's cases with damaged attributes, constants and shapes compile or are refused."""

import itertools
import random
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import harness
from ops import oracle

EXTREMES = [2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
NUMBERS = [0, 0, 1, 1, -1, -1, 2, -2, 3, 7, 17, 65536, *EXTREMES]
SIZES = [0, 0, 1, 1, 2, 3, 5, 65536, 2**31, 2**33]
FLOATS = [0, -1, 1e-40, 1e30, np.inf, -np.inf, np.nan]
EQUATIONS = ["->", "...,...->", "aa,a->aa", "...a...->a"]
WORDS = ["", "SAME", "VALID", "EXPLICIT", "NCHW", "NCDHW", *EQUATIONS]


def damaged_list(items, pool, chance):
    items = list(items)
    place = chance.randrange(len(items) + 1)
    items[place : place + chance.choice([0, 1, 1, 1, 9])] = chance.choices(
        pool, k=chance.choice([0, 1, 1, 1, 12])
    )
    return items


def damaged_constant(proto, chance):
    array = tf.make_ndarray(proto)
    if array.dtype.kind not in "iuf":
        return proto
    items = damaged_list(array.flat, FLOATS if array.dtype.kind == "f" else NUMBERS, chance)
    with np.errstate(all="ignore"):
        items = np.array([np.array(item).astype(array.dtype) for item in items], array.dtype)
    return tf.make_tensor_proto(items.reshape(array.shape) if items.size == array.size else items)


def damage_attribute(value, chance):
    kind = value.WhichOneof("value")
    if kind == "tensor":
        value.tensor.CopyFrom(damaged_constant(value.tensor, chance))
    elif kind == "shape":
        dims = damaged_list([dim.size for dim in value.shape.dim], SIZES, chance)
        value.shape.CopyFrom(tf.TensorShape([max(dim, 0) for dim in dims]).as_proto())
    elif kind == "list" and value.list.i:
        value.list.i[:] = damaged_list(value.list.i, NUMBERS, chance)
    elif kind in (pools := {"i": NUMBERS, "f": FLOATS, "b": [True, False], "type": range(25)}):
        setattr(value, kind, chance.choice(pools[kind]))
    else:
        value.s = chance.choice(WORDS).encode()


def damage_types(graph_def, chance):
    """Changes one type throughout, so that the graph still agrees with itself."""
    values = [v for n in graph_def.node if n.op != "Const" for v in n.attr.values() if v.type]
    old = chance.choice(values).type if values else 0
    new = chance.choice(oracle.TYPES).as_datatype_enum
    for value in values:
        value.type = new if value.type == old else value.type


def damage_sizes(graph_def, chance):
    """Changes one size wherever a placeholder has it, for the same reason."""
    fed = [node for node in graph_def.node if node.op == "Placeholder"]
    dims = [dim for node in fed for dim in node.attr["shape"].shape.dim]
    old, new = chance.choice(dims).size if dims else 0, chance.choice(SIZES)
    for dim in dims:
        dim.size = new if dim.size == old else dim.size


def damage(graph_def, chance):
    values = [node.attr[name] for node in graph_def.node for name in sorted(node.attr)]
    values = [value for value in values if not value.type or chance.random() < 0.1]
    how = chance.random()
    if how < 0.15:
        damage_types(graph_def, chance)
    elif how < 0.35:
        damage_sizes(graph_def, chance)
    elif values:
        damage_attribute(chance.choice(values), chance)


def check_damaged(folder, cases, rounds):
    problems = []
    for case in cases:
        model = oracle.Model([(case, case.types[0])])
        fetches = harness.fetching(got for _, got, _, _ in model.checks)
        for seed in range(rounds):
            graph_def, chance = model.graph.as_graph_def(), random.Random(f"{case.name} {seed}")
            for _ in range(chance.choice([1, 1, 2])):
                damage(graph_def, chance)
            path = folder / f"graph{len(problems)}.pb"
            path.write_bytes(graph_def.SerializeToString())
            words = [harness.INGOT, "compile", path, "--emit", "c", "-o", folder / "out", *fetches]
            done = subprocess.run(["timeout", "30", *words], capture_output=True, check=False)
            if done.returncode not in (0, 1):
                problems.append(f"{case.name}: {path}: exit {done.returncode}: {done.stderr[:600]}")
    assert not problems, "\n".join(problems)


def test_some_damaged_cases(tmp_path):
    cases = itertools.chain.from_iterable(map(oracle.cases_of, oracle.all_suites()))
    check_damaged(tmp_path, itertools.islice(cases, 0, None, 9), 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", oracle.all_suites())
def test_damaged_cases(name, tmp_path):
    check_damaged(tmp_path, oracle.cases_of(name), 8)
