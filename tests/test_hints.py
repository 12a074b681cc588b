"""Each hint of a refusal can be followed, and leaves a model that is worth having."""

import re
import shlex

import numpy as np
import pytest
import tensorflow as tf
from onnx import TensorProto, helper

import harness
import own_op_models as own
from onnx_files import models

FEED, STOP, WRITE = "feed the model", "stop the model", "write the op"


def hints_of(words):
    """{the hint's first three words: its flags}"""
    message = harness.refusal("compile", *words, "--emit", "ir").replace("\\\n", "")
    found = re.findall(r"^hint: ((?:\w+ ){2}\w+).*?:\s+(--.*)", message, re.MULTILINE)
    return dict(found)


def filled(flags, *results):
    """With each DTYPE and SHAPE filled in, as whoever knows the op would."""
    given = iter(results)
    return shlex.split(re.sub(r"\w+:SHAPE", lambda _: next(given), flags))


def follow(words, hints, *results):
    """Returns the program that each hint leads to. Fetches replace those that were asked for."""
    return {
        lead: harness.ingot(
            "compile",
            *words[: 1 if "--fetch" in flags else None],
            *filled(flags, *results),
            "--emit",
            "ir",
        ).stdout
        for lead, flags in hints.items()
    }


@pytest.mark.parametrize("write", own.WRITERS)
def test_an_op_between_layers(write, tmp_path):
    words, results = write(tmp_path), ["float32:3x6", "int32:3"]
    hints = hints_of(words)
    assert list(hints) == [FEED, STOP, WRITE]
    products = [program.count("= dot ") for program in follow(words, hints, *results).values()]
    assert products == [1, 1, 2]
    flags = [*words[1:], *filled(hints[WRITE], *results), "--link", own.CODE, "--reference"]
    y, _ = harness.run(words[0], {"x": own.X}, *flags).values()
    harness.assert_close(y, own.expected(own.X)[0])


@pytest.mark.parametrize("write", own.WRITERS)
def test_no_feed_cuts_off_every_layer(write, tmp_path):
    assert list(hints_of(write(tmp_path, has_second=False))) == [STOP, WRITE]


def test_what_the_model_declares_is_filled_in(tmp_path):
    words = own.onnx(tmp_path, declares=True)
    hints = hints_of(words)
    assert hints[WRITE] == "--custom-op own.Stretch=my_stretch"
    assert len(follow(words, hints)) == 3


def test_an_op_in_a_branch_is_cut_off_with_it(tmp_path):
    g, side = models.Graph(), models.Graph()
    before = g.MatMul(g.input("x", [3, 4]), own.FIRST)
    branch = side.giving(side.Strange(before, domain="own"))
    after = g.If(g.input("c", [], bool), then_branch=branch, else_branch=branch)
    words = [models.saved(g.model(g.MatMul(after, own.SECOND)), tmp_path)]
    hints = hints_of(words)
    assert (hints[FEED], hints[STOP]) == (f"--feed {after}=DTYPE:SHAPE", f"--fetch {before}")
    assert len(follow(words, hints, "float32:3x6")) == 3


def test_no_function_or_feed_can_stand_for_strings(tmp_path):
    g = models.Graph()
    text = g.Print(g.MatMul(g.input("x", [3, 4]), own.FIRST), domain="own")
    model = g.model(g.MatMul(g.Cast(text, to=TensorProto.FLOAT), own.SECOND))
    model.graph.value_info.append(helper.make_tensor_value_info(text, TensorProto.STRING, None))
    assert list(hints_of([models.saved(model, tmp_path)])) == [STOP]


def test_an_op_without_a_result_is_never_fed(tmp_path):
    def logged(x):
        hidden = x @ own.FIRST
        tf.py_function(print, [hidden], [])
        return hidden @ own.SECOND

    harness.save_function(logged, [np.float32(own.X)], tmp_path)
    hints = hints_of([tmp_path])
    assert FEED not in hints
    assert follow([tmp_path], hints)[WRITE].count("= dot ") == 2
