"""`--arena-limit`, `--io-in-arena`, and what a microcontroller gets without them."""

import ctypes
import re

import numpy as np
import pytest
import tensorflow as tf

import harness

RNG = np.random.default_rng(0)
IMAGE = RNG.normal(size=(1, 48, 20, 6)).astype(np.float32)
GAIN = RNG.normal(size=7).astype(np.float32)
FILTERS = [RNG.normal(0, 0.2, (3, 3, *io)).astype(np.float32) for io in [(6, 9), (9, 9), (9, 7)]]


def residual(a, b):
    x = tf.nn.relu(tf.nn.conv2d(a, FILTERS[0], 1, "SAME"))
    x += tf.nn.conv2d(x, FILTERS[1], 1, "SAME")
    x = tf.nn.conv2d(x, FILTERS[2], 2, "SAME")
    return tf.reduce_max(x, 1) * b, tf.reduce_sum(x, 2)


def looping(a, b):
    """Each turn reads the inputs again, after its own tensors have come and gone."""

    def turn(i, total):
        x = tf.nn.conv2d(a * tf.reduce_mean(tf.tanh(total * b)), FILTERS[0], 1, "SAME")
        return i + 1, total + tf.reduce_mean(tf.nn.conv2d(x, FILTERS[2], 1, "SAME"), [0, 1, 2])

    return (tf.while_loop(lambda i, _: i < 3, turn, (0, tf.ones(7)))[1],)


def shrinking(a, b):
    """A chain of strides, whose result can take the image's place."""
    x = tf.nn.relu(tf.nn.conv2d(a, np.tile(FILTERS[0], 3), 1, "SAME"))
    x = tf.nn.depthwise_conv2d(x, np.tile(FILTERS[1][..., :1], (3, 1)), [1, 2, 2, 1], "SAME")
    x = tf.nn.max_pool2d(tf.nn.relu(x[..., :9] - x[..., 9:18] * x[..., 18:]), 3, 1, "SAME")
    x = tf.nn.conv2d(x, FILTERS[2], 2, "SAME")
    return (tf.reduce_sum(x, 1) * b,)


@pytest.fixture(scope="module", params=[residual, looping, shrinking])
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    harness.save_function(request.param, [IMAGE, GAIN], folder)
    return folder, [y.numpy() for y in request.param(IMAGE, GAIN)]


def compile_to(folder, model, *flags):
    """Returns the arena's size; then, if the ports have places, its size with them, and those."""
    harness.ingot("compile", model, "-o", folder / "m", "--emit", "c", "--no-winograd", *flags)
    header = (folder / "m.h").read_text()
    return [
        int(n)
        for n in re.findall(r"#define M_(?:ARENA_BYTES|BYTES_WITH_IO|\w+_OFFSET) (\d+)", header)
    ]


@pytest.mark.parametrize(
    "flags", ["--io-in-arena --cpu portable", "--io-in-arena", "--cpu microcontroller"]
)
@pytest.mark.parametrize("limit", [[], ["--arena-limit", "least"]], ids=["any", "least"])
def test_ports_in_the_arena(case, tmp_path, flags, limit):
    model, expected = case
    alone, size, *offsets = compile_to(tmp_path, model, *flags.split(), *limit)
    assert alone == size if "--io-in-arena" in flags else alone <= size
    harness.command("cc", "-shared", "-fPIC", tmp_path / "m.c", "-o", tmp_path / "m.so")
    memory = np.full(size + 128, 0xFF, np.uint8)
    arena = memory[-memory.ctypes.data % 64 :]
    ports = [
        arena[:size][offset : offset + like.nbytes].view(np.float32).reshape(like.shape)
        for offset, like in zip(offsets, [IMAGE, GAIN, *expected], strict=True)
    ]
    ports[0][:], ports[1][:] = IMAGE, GAIN
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (arena, *ports)]
    assert ctypes.CDLL(tmp_path / "m.so").m_run(*pointers) == 0
    for got, want in zip(ports[2:], expected, strict=True):
        harness.assert_close(got, want)
    assert (arena[size:] == 0xFF).all()


def test_a_refusal_names_a_limit_that_works(case, tmp_path):
    model, _ = case
    flags = ["-o", tmp_path / "m", "--no-winograd", "--arena-limit", 64]
    least = int(harness.refusal("compile", model, *flags).split()[-1])
    assert not list(tmp_path.iterdir())
    assert compile_to(tmp_path, model, "--arena-limit", least)[0] == least
    assert least < compile_to(tmp_path, model)[0] - IMAGE.nbytes  # a whole tensor has gone


def test_a_microcontroller_saves_memory_unasked(case, tmp_path):
    flags = [case[0], "--cpu", "microcontroller"]
    roomy = compile_to(tmp_path, *flags, "--arena-limit", 1 << 30)[0]
    assert compile_to(tmp_path, *flags)[0] < 0.7 * roomy


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--arena-limit 0", "a number of bytes"),
        ("--arena-limit 40k", "a number of bytes"),
        ("--io-in-arena --target x86_64-linux-gnu --cpu auto", "name one with --cpu"),
    ],
)
def test_misuse(case, tmp_path, flags, message):
    words = ["compile", case[0], "-o", tmp_path / "m", *flags.split()]
    assert message in harness.refusal(*words, status=2)
