"""What a run does about the machine that it finds: its CPU, and its floating-point mode."""

import numpy as np
import pytest
import tensorflow as tf

import harness
import small_models
from graphs import graph_file, v1
from harness import STRICT_FLAGS, command, ingot

SUPPORT = harness.ROOT / "tests" / "targets"


def build(folder, triple, main, *flags):
    """A program of `main` and the model m.pb."""
    ingot("compile", "m.pb", "-o", "m", "--target", triple, *flags, cwd=folder)
    words = [*STRICT_FLAGS, "-static", "-pthread", "-I.", main, "m.o", "-o", "main", "-lm"]
    command(f"{triple}-gcc", *words, cwd=folder)
    return folder / "main"


@pytest.mark.parametrize(
    ("triple", "cpu", "emulator", "refusing", "running"),
    [
        ("x86_64-linux-gnu", "x86-64-v2", "x86_64", "core2duo", "Nehalem"),
        ("x86_64-linux-gnu", "x86-64-v3", "x86_64", "SandyBridge", "Haswell"),
        ("x86_64-linux-gnu", "x86-64-v3,cascadelake", "x86_64", "Nehalem", "Haswell"),
        ("x86_64-linux-gnu", "x86-64-v4", "x86_64", "Haswell", None),
        ("aarch64-linux-gnu", "dotprod", "aarch64", "cortex-a53", "max"),
        ("arm-linux-gnueabihf", "neon", "arm", "cortex-r5f", "cortex-a15"),
    ],
)
def test_an_older_cpu_gets_an_error(tmp_path, triple, cpu, emulator, refusing, running):
    small_models.dense(tmp_path / "m.pb", 40, 40)
    (tmp_path / "main.c").write_text("""#include <stdio.h>
      #include "m.h"
      static _Alignas(M_ARENA_ALIGN) char arena[M_ARENA_BYTES + 1];
      static float x[3 * M_X_COUNT], y[3 * M_Y_COUNT];
      int main(void) {
        int error = m_run(arena, x, y);
        puts(m_error(error));
        return error != m_run_batch(arena, 3, x, y) || (error && error != M_ERROR_UNSUPPORTED_CPU);
      }""")
    program = build(tmp_path, triple, "main.c", "--cpu", cpu, "--batch", "1,2")
    assert command(f"qemu-{emulator}", "-cpu", refusing, program).stdout == "unsupported CPU\n"
    if running:
        assert command(f"qemu-{emulator}", "-cpu", running, program).stdout == "no error\n"


@pytest.mark.parametrize(
    ("triple", "cpu", "emulator"),
    [
        ("x86_64-linux-gnu", "x86-64", "x86_64"),
        ("x86_64-linux-gnu", "portable", "x86_64"),
        ("i686-linux-gnu", "pentium4", "i386"),
        ("aarch64-linux-gnu", "neon", "aarch64"),
        ("arm-linux-gnueabihf", "armv7-a", "arm"),
        pytest.param("riscv64-linux-gnu", "rv64gc", "riscv64", marks=pytest.mark.slow),
        pytest.param("powerpc64le-linux-gnu", "power8", "ppc64le", marks=pytest.mark.slow),
    ],
)
def test_a_run_has_its_own_mode_on_every_thread(tmp_path, triple, cpu, emulator):
    with graph_file(tmp_path / "m.pb"):
        x = v1.placeholder(tf.float32, [1 << 16], "x")
        scale = tf.gather([1e30, 1.0], v1.placeholder(tf.int32, [], "which"))
        tf.add(x * scale, tf.tanh(x) * 0, "y")
    flags = ["--cpu", f"{cpu}:task=100", "--threads", 2, "--feed=x", "--feed=which"]
    program = build(tmp_path, triple, SUPPORT / "float_mode.c", *flags)
    command(f"qemu-{emulator}", program)


@pytest.mark.parametrize("flags", [(), ("--reference",), ("--cpu=portable", "--cc=tcc")])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_denormals_are_zeros_as_in_tensorflow(tmp_path, dtype, flags):
    tiny, huge = np.finfo(dtype).tiny, np.finfo(dtype).max / 8
    values = dtype([tiny / 4, -tiny / 4, tiny, 3 * tiny, 0, 1] * 4)
    with graph_file(tmp_path / "m.pb") as graph:
        for name, x in {"fed": v1.placeholder(dtype, [24], "x"), "folded": values}.items():
            x = tf.convert_to_tensor(x)
            results = [x * huge, tf.cast(x * dtype(0.5) > 0, dtype), tf.cast(x < 0, dtype)]
            product = tf.reshape(x, [24, 1]) @ np.full([1, 1], huge, dtype)
            tf.stack([*results, tf.floor(x * 2), product[:, 0]], name=name)
    want = harness.tensorflow_run(graph.as_graph_def(), {"x": values}, ["fed"])["fed"]
    got = harness.run(tmp_path / "m.pb", {"x": values}, "--fetch=fed", "--fetch=folded", *flags)
    assert want[0, 0] == 0
    np.testing.assert_array_equal(got["fed"], want)
    np.testing.assert_array_equal(got["folded"], want)


def test_the_generated_test_says_why_a_run_failed(tmp_path):
    small_models.dense(tmp_path / "m.pb", 40, 40)
    flags = ["--cpu", "x86-64-v3", "--emit", "test"]
    program = build(tmp_path, "x86_64-linux-gnu", "m_test.c", *flags)
    said = command("qemu-x86_64", "-cpu", "Nehalem", program, status=1).stdout
    assert said.startswith("unlike the reference, the run returned: unsupported CPU\n")
