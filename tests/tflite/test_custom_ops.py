"""The well-known custom ops, against LiteRT. It runs MediaPipe's in its XNNPACK delegate."""

import re
import shlex

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers

import harness
from tflite import lite

F32 = "float32"
SCALES = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4}


def detector(g, dtype=F32, columns=5, damage=lambda options: options, **settings):
    coding = (lambda *given: given) if dtype == "uint8" else (lambda *_: ())
    encodings = g.input(dtype, (1, 90, 6), *coding(0.02, 128))
    scores = g.input(dtype, (1, 90, columns), *coding(1 / 256, 0))
    anchors = g.weights(dtype, (90, 4), *coding(1 / 256, 0), span=() if coding(1) else (0.1, 0.9))
    settings = {
        "max_detections": 12,
        "max_classes_per_detection": 1,
        "num_classes": 4,
        "nms_score_threshold": 0.25,
        "nms_iou_threshold": 0.4,
    } | settings
    options = damage(bytes(flexbuffers.Dumps(settings | SCALES)))
    inputs = [encodings, scores, anchors]
    g.case("TFLite_Detection_PostProcess", inputs, gives=F32, count=4, custom=options)


def test_detection():
    model = lite.Model()
    for dtype in (F32, "uint8"):
        detector(model.main, dtype)
        detector(model.main, dtype, use_regular_nms=True)
    detector(model.main, columns=4, max_classes_per_detection=3)
    detector(model.main, use_regular_nms=True, detections_per_class=2)
    detector(model.main, use_regular_nms=True, nms_score_threshold=3.0)
    lite.check(model, reference=False)


def test_slots_without_a_detection_hold_zeros(tmp_path):
    """LiteRT leaves whatever its memory held in them."""
    model = lite.build(detector, nms_score_threshold=1.95, max_classes_per_detection=5)
    *lists, (count,) = harness.run(model.save(tmp_path), model.main.arrays).values()
    theirs = lite.litert_run(model.serialize(), model.main.arrays, reference=False)
    assert 0 < count < 12 and count == theirs[3][1]
    is_filled = (np.arange(60) < 5 * count) & (np.arange(60) % 5 < 4)
    for got, (_, want, _) in zip(lists, theirs[:3], strict=True):
        harness.assert_close(got[0, is_filled], want[0, is_filled])
        assert not got[0, ~is_filled].any()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"damage": lambda options: options[-40:]}, "damaged"),
        ({"damage": lambda _: b""}, "damaged"),
        ({"num_classes": 9}, "num_classes"),
        ({"max_detections": "ten"}, "'max_detections' to be a number"),
    ],
)
def test_bad_options_are_named(tmp_path, settings, words):
    path = lite.build(detector, **settings).save(tmp_path)
    result = harness.ingot("compile", path, "-o", tmp_path / "m", status=1)
    assert words in result.stderr


def struct(*members):
    return np.int32([*members, *[0] * 8]).tobytes()


def test_mediapipe_ops_agree_with_litert(tmp_path):
    same, valid = 1, 2
    model = lite.Model()
    g = model.main
    x = g.input(F32, (2, 6, 8, 3))
    for padding, size, shape in [(same, 2, (2, 12, 16, 5)), (valid, 3, (2, 13, 17, 5))]:
        y = g.tensor(F32, shape)
        inputs = [x, g.weights(F32, (5, size, size, 3)), g.weights(F32, (5,))]
        g.apply("Convolution2DTransposeBias", inputs, [y], custom=struct(padding, 2, 2))
        g.output(y)
    pooled, places, y = (g.tensor(F32, s) for s in [(2, 2, 4, 3)] * 2 + [(2, 6, 8, 3)])
    g.apply("MaxPoolingWithArgmax2D", [x], [pooled, places], custom=struct(valid, 2, 3, 2, 3))
    g.apply("MaxUnpooling2D", [pooled, places], [y], custom=struct(valid, 2, 3, 2, 3))
    g.output(pooled, y)

    interpreter = Interpreter(model_content=model.serialize())
    interpreter.allocate_tensors()
    interpreter.set_tensor(x.index, g.arrays[g.name(x)])
    interpreter.invoke()
    got = harness.run(model.save(tmp_path), g.arrays).values()
    for found, index in zip(got, g.table.outputs, strict=True):
        harness.assert_close(found, interpreter.get_tensor(index))


def test_mediapipe_windows_that_overlap(tmp_path):
    """XNNPACK takes neither, so TensorFlow's ops stand in."""
    model = lite.Model()
    g = model.main
    x, weights = g.input(F32, (1, 6, 4, 1)), g.random(F32, (2, 4, 4, 1))
    g.case("Convolution2DTransposeBias", [x, weights, [0.0, 0.0]], custom=struct(1, 2, 2))
    g.case("MaxPoolingWithArgmax2D", [x], count=2, custom=struct(1, 1, 1, 3, 3))
    spread, pooled, places = harness.run(model.save(tmp_path), g.arrays).values()
    image = g.arrays[g.name(x)]
    want = tf.nn.conv2d_transpose(image, weights.transpose(1, 2, 0, 3), (1, 12, 8, 2), 2, "SAME")
    harness.assert_close(spread, want.numpy())
    want, flat = (t.numpy() for t in tf.nn.max_pool_with_argmax(image, 3, 1, "SAME"))
    row, column = np.indices((6, 4))[:, None, ..., None]
    harness.assert_close(pooled, want)
    harness.assert_close(places, np.float32((flat // 4 - row + 1) * 3 + flat % 4 - column + 1.1))


def test_audio():
    model = lite.Model()
    g = model.main
    window = flexbuffers.Dumps({"window_size": 200, "stride": 80, "magnitude_squared": True})
    bands = {"filterbank_channel_count": 20, "dct_coefficient_count": 10}
    limits = {"lower_frequency_limit": 20.5, "upper_frequency_limit": 4000}
    power = g.case("AudioSpectrogram", [g.input(F32, (700, 2))], custom=window)
    g.case("Mfcc", [power, np.int32([16000])], custom=flexbuffers.Dumps(bands | limits))
    lite.check(model, reference=False)


def test_hints_quote_names(tmp_path):
    model = lite.Model()
    g = model.main
    before, after = (g.tensor(F32, (3,), name=name) for name in ("a;b", "it's"))
    g.apply("NEG", [g.input(F32, (3,))], [before])
    g.apply("Second", [g.op("First", [before])], [after])
    g.case("ABS", [after])
    words = ["compile", model.save(tmp_path), "--emit", "ir"]
    feed, fetch, _ = map(shlex.split, re.findall("hint: .*?: (.*)", harness.refusal(*words)))
    assert feed == ["--feed", f"{g.name(after)}=float32:3"] and fetch == ["--fetch", g.name(before)]
    assert "abs" in harness.ingot(*words, *feed).stdout
    assert "neg" in harness.ingot(*words, *fetch).stdout
    assert "--feed" not in harness.refusal(*words, "--fetch", g.name(after))
