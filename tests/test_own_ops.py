"""Ops that a C function of the user's computes."""

import ctypes

import numpy as np
import pytest
import tensorflow as tf
from onnx import TensorProto, helper

import harness
import own_op_models as own
from onnx_files import models

LINK = ["--link", own.CODE]
RESULTS = "my_stretch,in0,int32:in0.0"
ONNX_OP = ["--custom-op", f"own.Stretch={RESULTS}"]


def check(words, x, *flags, tolerance=harness.TOLERANCE):
    got = harness.run(words[0], {"x": x}, *words[1:], *flags)
    for ours, theirs in zip(got.values(), own.expected(x), strict=True):
        harness.assert_close(ours, theirs, tolerance)


def failure(folder, words, x, *flags, status=1):
    np.savez(folder / "x.npz", x=x)
    return harness.refusal("run", *words, "--inputs", folder / "x.npz", *flags, status=status)


@pytest.mark.parametrize("flags", [[], ["--reference"]])
@pytest.mark.parametrize("write", own.WRITERS)
def test_each_format(write, flags, tmp_path):
    words = [*write(tmp_path), *LINK, *flags]
    words += ONNX_OP if write is own.onnx else ["--custom-op", f"Stretch={RESULTS}"]
    check(words, own.X)
    assert "my_stretch() failed" in failure(tmp_path, words, own.X * np.nan)


MAIN = """
#include <math.h>
#include <stdio.h>
#include "net.h"
static _Alignas(NET_ARENA_ALIGN) char arena[NET_ARENA_BYTES];
int main(void) {
  float x[12] = {%s}, y[6];
  int32_t n[3];
  const int first = net_run(arena, x, y, n);
  printf("%%d %%.9g %%d\\n", first, y[5], (int)n[2]);
  x[7] = NAN;
  puts(net_error(net_run(arena, x, y, n)));
}
"""


def check_program(printed):
    (status, y, n), error = printed.splitlines()[0].split(), printed.splitlines()[1]
    want = own.expected(own.X)
    assert (status, int(n)) == ("0", want[1][2])
    harness.assert_close(np.float32(y), want[0][2, 1])
    assert "own.Stretch" in error and "my_stretch() failed" in error


def write_main(folder):
    (folder / "main.c").write_text(MAIN % ", ".join(f"{v:.9e}f" for v in own.X.flat))
    return folder / "main.c"


def test_the_user_links_it_and_the_model_may_declare_its_results(tmp_path):
    words = [*own.onnx(tmp_path, declares=True), "--custom-op", "own.Stretch=my_stretch"]
    harness.ingot("compile", *words, "-o", tmp_path / "net")
    assert "int my_stretch(const ingot_call_v1 *call);" in (tmp_path / "net.h").read_text()
    assert harness.undefined_symbols(tmp_path / "net.o") - harness.MEMORY_FUNCTIONS == {
        "my_stretch"
    }
    sources = write_main(tmp_path), tmp_path / "net.c", own.CODE
    include = ["-I", harness.ROOT / "include"]
    check_program(harness.build_and_run(tmp_path / "main", *sources, flags=include))


def test_cmake(prefix, tmp_path):
    write_main(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(own C)\nfind_package(ingot REQUIRED)\n"
        f"ingot_add_model(net MODEL {own.onnx(tmp_path)[0]} CPU native\n"
        f"                CUSTOM_OP {ONNX_OP[1]} LINK {own.CODE})\n"
        "add_executable(main main.c)\ntarget_link_libraries(main net)\n"
    )
    harness.command("cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    harness.command("cmake", "--build", tmp_path / "b")
    check_program(harness.command(tmp_path / "b/main").stdout)


@pytest.fixture(scope="module")
def shared_code(tmp_path_factory):
    path = tmp_path_factory.mktemp("code") / "libown.so"
    harness.command("cc", "-shared", "-fPIC", "-I", harness.ROOT / "include", own.CODE, "-o", path)
    return path


def test_the_library_takes_a_pointer(prefix, shared_code, tmp_path):
    library, module = ctypes.CDLL(str(prefix / "lib/libingot.so")), ctypes.c_void_p()
    library.ingot_job_new.restype = ctypes.c_void_p
    job = ctypes.c_void_p(library.ingot_job_new())
    assert library.ingot_job_set(job, b"model", bytes(own.onnx(tmp_path)[0])) == 0
    assert library.ingot_job_set(job, b"custom-op", ONNX_OP[1].encode()) == 0
    assert library.ingot_job_define(job, b"my_stretch", ctypes.CDLL(shared_code).my_stretch) == 0
    assert library.ingot_load(job, ctypes.byref(module)) == 0
    library.ingot_job_free(job)
    y, n = (np.zeros_like(want) for want in own.expected(own.X))
    inputs = (ctypes.c_void_p * 1)(own.X.ctypes.data)
    outputs = (ctypes.c_void_p * 2)(y.ctypes.data, n.ctypes.data)
    assert library.ingot_module_run(module, inputs, outputs) == 0
    library.ingot_module_free(module)
    harness.assert_close(y, own.expected(own.X)[0])


@pytest.mark.parametrize("flags", [["--threads", "2"], ["--reference"]])
def test_sizes_that_vary_in_a_loop(flags, shared_code, tmp_path, rng):
    def stretch_thrice(x):
        def body(x, total):
            stretched, counts = tf.identity_n([x, total], "own")
            return stretched - x, total + counts

        start = x, tf.zeros(tf.shape(x)[:1], tf.int32)
        return tf.while_loop(lambda *_: True, body, start, maximum_iterations=3)

    with tf.Graph().as_default() as graph:
        results = stretch_thrice(tf.compat.v1.placeholder(tf.float32, [None, None], "x"))
    made = graph.as_graph_def()
    for node in (node for f in made.library.function for node in f.node_def):
        if node.op == "IdentityN":
            node.op = "Stretch"
            node.attr.clear()
            node.attr["factor"].f = 3
    x = models.floats(rng, 3, 5)
    words = ["--feed", "x={m}x{n}", "--dim", "m=1..4", "--dim", "n=1..9", "--link", shared_code]
    words += ["--custom-op", f"Stretch={RESULTS}", *flags]
    y, n = harness.run_graph(made, {"x": x}, [each.name for each in results], *words).values()
    harness.assert_close(y, x * 8)
    harness.assert_close(n, np.int32(3 * np.sum(x > 0, 1)))


def test_an_op_that_is_run_for_its_effect(shared_code, tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [], "x")
        with tf.control_dependencies([tf.py_function(print, [x], [], "guard")]):
            tf.negative(x, "y")
    (tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
    words = [tmp_path / "g.pb", "--custom-op", "guard=my_refuse", "--link", shared_code]
    assert harness.run(words[0], {"x": np.float32(2)}, *words[1:])["y"] == -2
    assert "my_refuse() failed" in failure(tmp_path, words, np.float32(-2))


def test_calibration_and_profiles_run_it(shared_code, tmp_path):
    np.savez(tmp_path / "samples.npz", x=own.X[None])
    words = [*own.onnx(tmp_path), *ONNX_OP, "--link", shared_code]
    quantize = ["--quantize", "int8", "--calibration", tmp_path / "samples.npz"]
    got = harness.run(words[0], {"x": own.X}, *words[1:], *quantize)
    harness.assert_close(next(iter(got.values())), own.expected(own.X)[0], 0.05)
    assert (
        "call my_stretch" in harness.ingot("bench", *words, "--profile", "--seconds", "0.01").stdout
    )


def test_attributes_and_absent_inputs_are_described(tmp_path):
    g = models.Graph()
    table = helper.make_tensor("t", TensorProto.INT8, [2, 1], [1, 2])
    y = g.Odd(None, g.input("x", [2]), domain="own", sizes=[3, 4], modes=["a", "bc"], table=table)
    words = [models.saved(g.model(y), tmp_path), "--custom-op", "own.Odd=odd,in1", "--emit", "c"]
    harness.ingot("compile", *words, "-o", tmp_path / "net")
    source = (tmp_path / "net.c").read_text()
    for row in '"", "", 0', '"sizes", "int64", 1', '"modes", "uint8", 1', '"table", "int8", 2':
        assert "{" + row in source


def test_mistakes(tmp_path):
    words = own.onnx(tmp_path, declares=True)
    (tmp_path / "broken.c").write_text("int my_stretch(")
    for flags, status, message in [
        (["--custom-op", "own.Stretch"], 2, "expected OP=FUNCTION"),
        (["--custom-op", "own.Stretch=g,1y2"], 2, "expected OP=FUNCTION"),
        (["--custom-op", "own.Stretch=arena"], 2, "another use for the name"),
        ([*ONNX_OP, *ONNX_OP], 2, "given twice"),
        (["--custom-op", "own.Stretch=g,in1"], 2, "no input in1"),
        (["--custom-op", "own.Stretch=g,in0.2"], 2, "has no axis 2"),
        (["--custom-op", "own.Stretch=g,int8"], 1, "the model has float32"),
        (["--custom-op", "own.Stretch=g,in0,in0.0,in0"], 1, "it has 2 results"),
        (ONNX_OP, 2, "--link"),
        ([*ONNX_OP, "--reference"], 2, "--link"),
        ([*ONNX_OP, "--link", tmp_path / "none.c"], 1, "no file"),
        ([*ONNX_OP, "--link", tmp_path / "broken.c"], 1, "broken.c:1"),
    ]:
        assert message in failure(tmp_path, words, own.X, *flags, status=status)
    undeclared = [*own.onnx(tmp_path), "--custom-op", "own.Stretch=g", "--emit", "ir"]
    assert "shape of its result 0 is not known" in harness.refusal("compile", *undeclared)
    unused = [*own.onnx(tmp_path), *ONNX_OP, "--custom-op", "Other=other", "--emit", "ir"]
    assert "need no op 'Other'" in harness.ingot("compile", *unused).stderr
