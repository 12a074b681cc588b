"""--devices: OpenCL runs on whatever device there is, and CUDA on a mock of its runtime.

With INGOT_GPU set, CUDA runs on this machine's GPU instead.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import harness
import small_models
from bench.models import FAMILIES, FLOAT, HELD_OUT
from graphs import graph_file, v1

HERE = Path(__file__).parent
EXAMPLE = harness.ROOT / "examples/npu"
MOCK = ["--nvcc", HERE / "mock_nvcc"]
ALL = ["--policy", "first-supported"]
OPENCL = ["--devices", "GPU,CPU", *ALL]
CUDA = ["--devices", "CUDA,CPU", *ALL, *([] if os.environ.get("INGOT_GPU") else MOCK)]
STRICT_NVCC = "nvcc --Werror=all-warnings -Xptxas=--warn-on-spills,--warning-as-error -Xcompiler=-Wall,-Wextra,-Werror"  # noqa: E501

each_gpu = pytest.mark.parametrize("device", [OPENCL, CUDA], ids=["opencl", "cuda"])
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")


@pytest.fixture(autouse=True)
def visible_gpu(monkeypatch):
    if os.environ.get("INGOT_GPU"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", os.environ["INGOT_GPU"])


def weights(rng, *shape):
    return (rng.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """y = softmax(relu(x @ a) @ b), and what it gives for client.c's input."""
    path, rng = tmp_path_factory.mktemp("small") / "model.pb", np.random.default_rng(0)
    with graph_file(path):
        hidden = tf.matmul(v1.placeholder(tf.float32, [3, 20], "x"), weights(rng, 20, 9), name="a")
        tf.nn.softmax(tf.matmul(tf.nn.relu(hidden, "relu"), weights(rng, 9, 5), name="b"), name="y")
    x = (np.arange(60, dtype=np.float32) % 7 - 2).reshape(3, 20)
    graph = v1.GraphDef.FromString(path.read_bytes())
    return path, {"x": x}, harness.tensorflow_run(graph, {"x": x}, ["y"])["y"]


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    """One of each kind of kernel, at sizes that fill no tile."""
    folder, rng = tmp_path_factory.mktemp("layers"), np.random.default_rng(1)
    dense, depthwise, turn = (
        weights(rng, 3, 3, 5, 18),
        weights(rng, 3, 3, 18, 1),
        weights(rng, 18, 18),
    )

    def network(image, rows):
        x = tf.nn.relu(tf.nn.conv2d(image, dense, 2, "SAME") + 0.1)
        x = tf.nn.max_pool2d(tf.nn.depthwise_conv2d(x, depthwise, [1] * 4, "SAME"), 2, 1, "SAME")
        x = tf.reshape(tf.image.resize(x, (5, 7)), (35, 18))
        x = tf.nn.softmax(tf.matmul(x, x, transpose_b=True) / 4) @ x
        (x,) = tf.while_loop(
            lambda _: True, lambda x: [tf.tanh(x @ turn)], [x], maximum_iterations=3
        )
        half = tf.cast(x, tf.float16) @ turn.astype(np.float16)
        return tf.nn.softmax(tf.pad(tf.gather(x, rows), [[1, 0], [0, 2]])), half

    arrays = rng.standard_normal((1, 13, 11, 5), np.float32), np.int32([3, 34, 0])
    inputs = harness.save_function(network, arrays, folder)
    return folder, inputs, network(*arrays)


@each_gpu
def test_layers_agree_with_tensorflow(layers, device):
    folder, inputs, (y, half) = layers
    got = harness.run(folder, inputs, *device)
    harness.assert_close(got["y0"], y)
    harness.assert_close(got["y1"], half, 2e-3)


@needs_nvcc
def test_nvcc_builds_and_links_without_warnings_or_spills(layers, tmp_path):
    flags = ["--devices", "CUDA", *ALL, "--nvcc", STRICT_NVCC, "--emit", "object,test"]
    summary = harness.ingot("compile", layers[0], "-o", tmp_path / "m", *flags).stdout
    assert re.search(r"CUDA has (\d+) of the \1 convolutions", summary)
    harness.command("nvcc", tmp_path / "m_test.c", tmp_path / "m.o", "-o", tmp_path / "test")
    assert not [name for name in harness.undefined_symbols(tmp_path / "m.o") if "cxa" in name]
    if os.environ.get("INGOT_GPU"):
        harness.command(tmp_path / "test")
    else:
        assert "no device: finding a GPU" in harness.command(tmp_path / "test", status=1).stderr


@pytest.mark.parametrize("name", ["GPU", "CUDA"])
def test_a_program_meets_every_failure_and_brings_its_own_buffers(small, name, tmp_path):
    flags = ["--devices", name, *ALL, "--emit", "c"]
    summary = harness.ingot("compile", small[0], "-o", tmp_path / "model", *flags).stdout
    assert "and 2 copies" in summary
    more = ["-lOpenCL"]
    if name == "CUDA":
        harness.command(MOCK[1], "-c", tmp_path / "model.cu", "-o", tmp_path / "cuda.o")
        more = ["-DCUDA", tmp_path / "cuda.o", "-lstdc++"]
    printed = harness.build_and_run(tmp_path / "client", HERE / "client.c", *more)
    harness.assert_close(np.float32(printed.split()), small[2].ravel())


def test_pins_cut_the_model_and_copies_are_only_there(small, tmp_path):
    path, inputs, want = small
    flags = [*OPENCL, "--pin", "relu=CPU"]
    plan = harness.ingot("compile", path, "-o", tmp_path / "m", "--dump", "plan", *flags).stderr
    steps = re.findall(r"^  \d+: (\w+)", plan, re.MULTILINE)
    assert steps[:6] == ["upload", "matmul", "download", "max", "upload", "matmul"]
    assert steps.count("upload") == steps.count("download") == 2
    harness.assert_close(harness.run(path, inputs, *flags)["y"], want)


def test_what_the_gpu_lacks_stays_on_the_cpu_by_name(rng, tmp_path):
    w = weights(rng, 8, 6)

    def network(x):
        y = x @ w
        return tf.math.top_k(y, 2).values, tf.exp(tf.boolean_mask(y, y > 0))

    inputs = harness.save_function(network, [weights(rng, 4, 8)], tmp_path)
    summary = harness.ingot(
        "compile", tmp_path, "-o", tmp_path / "m", "--emit", "c", *OPENCL
    ).stdout
    assert "no kernel for argsort, so the CPU keeps such ops as TopKV2" in summary
    assert "no kernel for sizes that vary" in summary
    assert "GPU has 1 of the 1 convolutions and matmuls" in summary
    harness.check_saved_model(tmp_path, inputs, *OPENCL)


def test_state_and_a_weights_file(tmp_path):
    model = small_models.accumulator(tmp_path)
    flags = [*OPENCL, "--weights-file", "--emit", "c,test"]
    harness.ingot("compile", model, "-o", tmp_path / "m", *flags)
    printed = harness.build_and_run(tmp_path / "test", "m.c", "m_test.c", "-lOpenCL")
    assert "device: " in printed
    got = harness.run(model, {"x": np.float32([1, 2])}, *OPENCL, "--weights-file")
    harness.assert_close(got["y"], np.float32([3, 6]))


def test_the_cpu_never_stands_in_silently(small, monkeypatch, tmp_path):
    assert "nothing is placed on GPU" in harness.ingot("bench", small[0], "--devices", "GPU").stderr
    assert "no --devices" in harness.refusal("run", small[0], "--reference", *OPENCL, status=2)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "OpenCL lists no device" in harness.refusal("bench", small[0], *OPENCL)
    assert "keeps its estimates" in harness.ingot("place", small[0], *OPENCL, "--measure").stderr


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--devices", "GPU,CUDA"], 2, "not both"),
        (["--pin", "a=GPU"], 2, "say which devices"),
        ([*OPENCL, "--cpp-class", "Net"], 1, "cannot have --cpp-class"),
        (["--devices", "CUDA", *ALL, "--nvcc", "absent"], 1, "cannot find CUDA's compiler"),
    ],
)
def test_refusals_write_nothing(small, flags, status, message, tmp_path):
    assert message in harness.refusal(
        "compile", small[0], "-o", tmp_path / "m", *flags, status=status
    )
    assert not list(tmp_path.iterdir())


def test_measure_times_the_gpu_and_its_link(small):
    flags = ["--devices", "GPU,CPU", "--json", "--pin", "a=GPU"]
    guessed, measured = (
        json.loads(harness.ingot("place", small[0], *flags, *more).stdout)
        for more in ([], ["--measure"])
    )
    assert not any(device["estimate"] for device in measured["devices"])
    assert 0 < measured["transfer_us"] != guessed["transfer_us"]
    first = [
        next(op for op in p["subgraphs"][0]["ops"] if op["name"] == "a")
        for p in (guessed, measured)
    ]
    assert 0 < first[1]["costs_us"]["GPU"] != first[0]["costs_us"]["GPU"]


def test_partitions_of_another_device_are_callbacks(small, tmp_path):
    """Each is compiled apart, as `ingot place` says, and stands in for the device's own runtime."""
    path, inputs, want = small
    flags = ["--devices", "NNAPI,GPU", *ALL, "--pin", "relu=GPU"]
    source = []
    for index, feed, fetch in ((0, "x", "a"), (2, "relu=3x9", "y")):
        name = f"part{index}"
        harness.ingot("compile", path, "--feed", feed, "--fetch", fetch, "-o", tmp_path / name)
        flags += ["--custom-op", f"NNAPI.{index}=run_{name}", "--link", tmp_path / f"{name}.o"]
        source.append(f"""
            #include "{name}.h"
            int run_{name}(const ingot_call_v1 *call) {{
              static _Alignas(64) char arena[{name.upper()}_ARENA_BYTES + 1];
              return {name}_run(arena, call->inputs[0].data, call->outputs[0].data);
            }}""")
    (tmp_path / "npu.c").write_text('#include "ingot/custom_op.h"' + "".join(source))
    harness.assert_close(harness.run(path, inputs, *flags, "--link", tmp_path / "npu.c")["y"], want)


def test_the_example_of_an_npu(tmp_path):
    environment = os.environ | {"INGOT": str(harness.INGOT)}
    printed = harness.command(EXAMPLE / "run", cwd=tmp_path, env=environment).stdout
    assert "your digits_npu_3() computes the partition NPU.3" in printed
    assert int(re.search(r"(\d+) of 297 scans", printed)[1]) >= 270


@pytest.mark.parametrize(("size", "on_gpu"), [("3", True), ("50", False)])
def test_convert_tensorrt_builds_for_cuda(rng, size, on_gpu, tmp_path):
    w = weights(rng, 64, 64)
    harness.save_function(lambda x: tf.tanh(tf.exp(x @ w)), [weights(rng, 2, 64)], tmp_path)
    words = ["--dir", tmp_path, "--tag_set", "serve", "--output_dir", tmp_path / "out", "tensorrt"]
    flags = ["--precision_mode", "FP16", "--minimum_segment_size", size, *MOCK]
    done = harness.ingot("saved_model_cli", "convert", *words, *flags)
    assert "float16" in done.stdout
    assert (tmp_path / "out/model.o").exists()
    assert (tmp_path / "out/model.cu").exists() == on_gpu


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "languages"), [("GPU", "C"), pytest.param("CUDA", "C CUDA", marks=needs_nvcc)]
)
def test_cmake_links_what_the_device_needs(small, prefix, device, languages, tmp_path):
    (tmp_path / "main.c").write_text(
        '#include "net.h"\nint main(void) { net_device d; return net_open(&d, 0); }'
    )
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        set(CMAKE_CUDA_ARCHITECTURES 86)
        project(client {languages})
        find_package(ingot REQUIRED)
        ingot_add_model(net MODEL {small[0]} DEVICES {device} FLAGS --policy first-supported)
        add_executable(main main.c)
        target_link_libraries(main net)""")
    harness.command("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    harness.command("cmake", "--build", "build", cwd=tmp_path)
    assert "net_run_on_gpu" in harness.command("nm", tmp_path / "build/main").stdout


@pytest.mark.slow
@pytest.mark.parametrize("model", FLOAT + FAMILIES + HELD_OUT, ids=lambda model: model.name)
@pytest.mark.parametrize("name", ["GPU", "CUDA"])
def test_networks_of_the_benchmark(model, name, tmp_path):
    """Without a GPU, CUDA's are only built."""
    if name == "CUDA" and not shutil.which("nvcc"):
        pytest.skip("there is no nvcc")
    if not model.exported:
        harness.command(sys.executable, "-m", "bench.export", model.name, cwd=harness.ROOT)
    flags = ["--devices", name, *ALL, "--nvcc", STRICT_NVCC]
    emit = "c" if name == "GPU" else "object"
    summary = harness.ingot(
        "compile", model.saved_model, "-o", tmp_path / "m", "--emit", emit, *flags
    ).stdout
    assert re.search(rf"{name} has (\d+) of the \1 convolutions and matmuls", summary)
    if name == "CUDA":
        harness.command("nvcc", "-shared", "-Xlinker=--no-undefined", "m.o", cwd=tmp_path)
    if name == "GPU" or os.environ.get("INGOT_GPU"):
        inputs, expected = (
            dict(np.load(model.folder / f"{n}.npz")) for n in ("inputs", "expected")
        )
        (got,), (want,) = harness.run(model.saved_model, inputs, *flags).values(), expected.values()
        harness.assert_close(got, want, model.tolerance)
