"""Every op in the table, against TensorFlow."""

import re

import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import harness
from ops import oracle

each_suite = pytest.mark.parametrize("name", oracle.all_suites())


def in_every_type(name):
    return oracle.Model((case, t) for case in oracle.cases_of(name) for t in case.types)


def in_first_type(name):
    return oracle.Model((case, case.types[0]) for case in oracle.cases_of(name))


def table():
    return [line.split("\t") for line in harness.ingot("ops", "--signatures").stdout.splitlines()]


@each_suite
def test_generated_code(name):
    in_first_type(name).check(strip_defaults=True)


@each_suite
def test_every_type_by_reference(name):
    in_every_type(name).check("--reference")


@pytest.mark.slow
@each_suite
def test_every_type_in_generated_code(name):
    in_every_type(name).check()


def test_every_op_has_a_case():
    tested = set().union(*(in_first_type(name).ops() for name in oracle.all_suites()))
    # It needs a SavedModel's assets, so test_tables in tests/tf/test_state.py compares it.
    tested.add("InitializeTableFromTextFileV2")
    tested.add("XlaCallModule")  # which only JAX writes, in tests/jax_files/test_saved_models.py
    assert sorted({row[0] for row in table()} - tested) == []


def argument_text(argument):
    kind = argument.type_attr or argument.type_list_attr or tf.as_dtype(argument.type).name
    prefix = "*" if argument.type_list_attr else argument.number_attr and argument.number_attr + "*"
    return f"{argument.name}: {'&' * argument.is_ref}{prefix}{kind}"


def value_text(value):
    kind = value.WhichOneof("value")
    spell = {
        "b": lambda b: str(b).lower(),
        "f": lambda f: f"{f:g}",
        "s": lambda s: repr(s.decode()),
        "type": lambda t: tf.as_dtype(t).name if t else "invalid",
        "list": lambda items: str(list(items.i)).replace(" ", ""),
        "shape": lambda shape: "?" if shape.unknown_rank else "scalar",
    }
    return spell.get(kind, str)(getattr(value, kind))


def declared_attributes(signature, attributes):
    """{name: default}, where floats are spelt as value_text() does."""
    found = dict.fromkeys(re.findall(r"\w+", re.sub(r"\w+:", "", signature)), "")
    for name, default in re.findall(r"(\w+)(?:=('[^']*'|\[[^]]*]|[^,]+))?", attributes):
        found[name] = f"{float(default):g}" if re.fullmatch(r"-?\d+[.e].*", default) else default
    return found


def test_rows_agree_with_tensorflows_registry():
    problems = []
    for name, signature, attributes, _ in table():
        op = op_def_registry.get(name)
        sides = (", ".join(map(argument_text, side)) for side in (op.input_arg, op.output_arg))
        if signature.strip() != (expected := " -> ".join(sides).strip()):
            problems.append(f"{name}: {signature}, expected {expected}")
        ours = declared_attributes(signature, attributes)
        for attribute in op.attr:
            has_default = attribute.HasField("default_value")
            expected = value_text(attribute.default_value) if has_default else ""
            is_moot = attribute.name in ("use_locking", "end")  # we neither lock nor print
            if attribute.name not in ours or (ours[attribute.name] != expected and not is_moot):
                problems.append(f"{name}: expected {attribute.name}={expected}")
    assert not problems, "\n".join(problems)


def test_manual_lists_the_table():
    page = (harness.ROOT / "docs/tensorflow.md").read_text()
    assert harness.ingot("ops", "--markdown").stdout in page
