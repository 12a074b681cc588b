"""The manual's examples, taken from its pages and run on an installed Ingot.

The files that they name are small models made here.
"""

import os
import re
import shutil

import numpy as np
import onnx
import pytest
import tensorflow as tf

import harness

v1 = tf.compat.v1
MFCC = np.linspace(-1, 1, 490, dtype=np.float32).reshape(1, 49, 10)
WEIGHTS = np.random.default_rng(0).normal(0, 0.1, (490, 12)).astype(np.float32)
SCORES = MFCC.reshape(1, 490) @ WEIGHTS


def blocks(page, language):
    text = (harness.ROOT / page).read_text()
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [body for kind, body in fenced if kind == language]


def block_with(page, language, words):
    (found,) = (block for block in blocks(page, language) if words in block)
    return found


# The rest build Ingot or LLVM, as test_install.py and test_tfcompile.py do, or need a C file.
COMMANDS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in sorted((harness.ROOT / "docs").glob("*.md"))
    for number, block in enumerate(blocks(page, "sh"))
    if block.startswith("ingot ") and page.name != "tutorial.md"  # python_package/ runs that
]


def save_keyword_spotter(folder):
    module = tf.Module()
    module.weights = tf.Variable(WEIGHTS)

    @tf.function(input_signature=[tf.TensorSpec([None, 49, 10], name="mfcc")])
    def serve(mfcc):
        return {"labels": tf.reshape(mfcc, [-1, 490]) @ module.weights}

    tf.saved_model.save(module, str(folder), signatures=serve)


def save_two_towers(folder):
    @tf.function
    def tower(x):
        with tf.name_scope("dense"):
            return tf.nn.relu(x * 2)

    serve = tf.function(lambda mfcc: tower(mfcc) * tower(-mfcc))
    spec = tf.TensorSpec(MFCC.shape, name="mfcc")
    tf.saved_model.save(tf.Module(), str(folder), signatures=serve.get_concrete_function(spec))


def save_image_models(folder):
    with tf.Graph().as_default(), v1.Session() as session:
        image = v1.placeholder(tf.float32, [1, 8, 8, 3], "image")
        features = tf.nn.conv2d(image, np.ones([3, 3, 3, 4], "f"), 1, "SAME", name="conv2d_9")
        logits = tf.reduce_mean(features, [1, 2], name="logits")
        (folder / "frozen.pb").write_bytes(session.graph_def.SerializeToString())
        lite = v1.lite.TFLiteConverter.from_session(session, [image], [logits]).convert()
        (folder / "blazeface.tflite").write_bytes(lite)
        v1.Variable([1.0, 2.0], name="dense/bias")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(folder / "train/model"))
    np.save(folder / "cat.npy", np.ones((1, 8, 8, 3)))


def save_encoders(folder):
    serve = tf.function(lambda ids: {"pooled": tf.reduce_mean(tf.gather(WEIGHTS, ids), 1)})
    spec = tf.TensorSpec([None, None], tf.int32, name="ids")
    tf.saved_model.save(tf.Module(), str(folder / "encoder"), serve.get_concrete_function(spec))
    dims = "float[batch_size, sequence_length, 10]"
    graph = f"g ({dims} mfcc) => ({dims} y) {{ y = Relu(mfcc) }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    onnx.save(model, folder / "encoder.onnx")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    save_keyword_spotter(folder / "saved_model")
    save_two_towers(folder / "two_towers")
    save_image_models(folder)
    save_encoders(folder)
    shutil.copytree(folder / "saved_model", folder / "model")
    lite = tf.lite.TFLiteConverter.from_saved_model(str(folder / "model")).convert()
    for name in ("model.tflite", "kws.tflite"):
        (folder / name).write_bytes(lite)
    np.savez(folder / "in.npz", mfcc=MFCC)
    shutil.copytree(harness.ROOT / "examples", folder / "examples")
    return folder


@pytest.fixture
def shell(files, prefix, tmp_path):
    """Runs a script in tmp_path, which has a copy of the files, and returns what it printed."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    variables = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "CMAKE_PREFIX_PATH": str(prefix),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    options = {"cwd": tmp_path, "env": os.environ | variables}
    return lambda script: harness.command("bash", "-eo", "pipefail", "-c", script, **options)


def c_array(values):
    return "{" + ", ".join(f"{value:.9e}f" for value in np.ravel(values)) + "}"


def printing(array, count):
    return f'for (int i = 0; i < {count}; i++) printf("%g ", {array}[i]);'


def assert_prints(done, want):
    harness.assert_close(np.array(done.stdout.split(), np.float32), np.ravel(want))


@pytest.mark.parametrize("script", COMMANDS)
def test_commands(shell, script):
    assert shell(script).stderr == ""


def test_readme(shell, tmp_path):
    (tmp_path / "app.c").write_text(*blocks("README.md", "c"))
    shell(blocks("README.md", "sh")[1] + "./a.out")


def test_generated_code(shell, tmp_path):
    calling, any_model, threads = blocks("docs/generated-code.md", "c")[:3]
    inclusion, declarations, call = calling.split("\n\n")
    show = printing("labels", 12) + "memset(labels, 0, sizeof labels);"
    (tmp_path / "app.c").write_text(f"""
        #include <stdio.h>
        #include <string.h>
        {inclusion}
        {declarations}
        {any_model}
        int main(void) {{
          memcpy(mfcc, (float[]){c_array(MFCC)}, sizeof mfcc);
          {call} {show}
          error |= run_any(&kws_info, arena, NULL, (void *[]){{mfcc, labels}}); {show}
          {threads} {show}
          return error;
        }}""")
    build = "ingot compile saved_model -q -o kws --threads 4; cc -Werror -pthread app.c kws.o"
    assert_prints(shell(f"{build}; ./a.out"), [SCORES] * 3)


def test_weights_file(shell, tmp_path):
    (tmp_path / "app.c").write_text(f"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        #include "kws.h"
        int main(void) {{
          static _Alignas(KWS_ARENA_ALIGN) unsigned char arena[KWS_ARENA_BYTES + 1];
          float mfcc[] = {c_array(MFCC)}, labels[KWS_LABELS_COUNT];
          {block_with("docs/generated-code.md", "c", "mmap(")} {printing("labels", 12)}
          return error;
        }}""")
    build = "ingot compile saved_model -q -o kws --weights-file; cc -Werror app.c kws.o"
    assert_prints(shell(f"{build}; ./a.out"), SCORES)


def run_with_library(shell, folder, body):
    (folder / "app.c").write_text(
        f"#include <ingot/ingot.h>\n#include <stdio.h>\nint main(void) {{\n{body}\n}}"
    )
    return shell(blocks("docs/library.md", "sh")[0] + "./a.out")


def test_library_compiles_and_calls(shell, tmp_path):
    calling = blocks("docs/library.md", "c")[0]
    body = f"float x[8 * 490] = {c_array(MFCC)}, y[8 * 12]; {calling} {printing('y', 12)}"
    assert_prints(run_with_library(shell, tmp_path, body), SCORES)


def test_library_traces(shell, tmp_path):
    x, weights = np.float32([1, -2, 1.5]), np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
    body = f"""
        float weights[] = {c_array(weights)}, in[] = {c_array(x)}, out[4];
        ingot_job *job = ingot_job_new();
        ingot_module *module;
        {blocks("docs/library.md", "c")[1]}
        if (ingot_load(job, &module) ||
            ingot_module_run(module, (const void *[]){{in}}, (void *[]){{out}}))
          return 1;
        {printing("out", 4)}"""
    product = x @ weights
    assert_prints(run_with_library(shell, tmp_path, body), np.maximum(product, 0.1 * product))


def test_cmake_rule(shell, tmp_path):
    project = "cmake_minimum_required(VERSION 3.18)\nproject(app C)\nadd_executable(app app.c)\n"
    (tmp_path / "CMakeLists.txt").write_text(project + blocks("docs/install.md", "cmake")[0])
    (tmp_path / "app.c").write_text(
        '#include "kws.h"\nint main(void) { return KWS_LABELS_COUNT != 490; }'
    )
    with tf.Graph().as_default() as graph:
        tf.nn.softmax(v1.placeholder(tf.float32, None, "mfcc"), name="labels")
    tf.io.write_graph(graph, str(tmp_path / "models"), "kws.pb", as_text=False)
    shell("cmake -B build && cmake --build build && build/app")


def test_device_description(shell, tmp_path):
    (tmp_path / "npu.txtpb").write_text(block_with("docs/placement.md", "", "device {"))
    assert (
        "NPU"
        in shell("ingot place blazeface.tflite --hardware npu.txtpb --devices NPU --json").stdout
    )
