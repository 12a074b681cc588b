"""Settings and fixtures for every test."""

import os
import zlib

import numpy as np
import pytest

# Before TensorFlow loads: quiet, with its own kernels as the oracle, and one thread a test process.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")
# A sanitizer's report must not pass for a refusal, which also exits with 1.
# GCC 12's ASan guesses at the bounds of a loaded library's thread-locals, and can crash on PoCL's.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99:intercept_tls_get_addr=0")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")

pytest.register_assert_rewrite("harness")
import harness  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def opencl_driver(tmp_path_factory):
    """PoCL's own leaks are not ours to find; devices/client.c counts what generated code holds."""
    os.environ.setdefault("POCL_CACHE_DIR", str(tmp_path_factory.mktemp("pocl")))
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")  # which compiles soonest
    leaks = harness.ROOT / "tests/devices/leaks.txt"
    os.environ.setdefault("LSAN_OPTIONS", f"suppressions='{leaks}':print_suppressions=0")


@pytest.fixture
def rng(request):
    """Random numbers that depend on the test's name alone."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed Ingot. It is moved after installing, since nothing may depend on its place."""
    folder = tmp_path_factory.mktemp("installed")
    harness.command("cmake", "--install", harness.BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "ingot")


@pytest.fixture(scope="session")
def keyword_model(tmp_path_factory):
    """The benchmark's DS-CNN, in int8 throughout."""
    import tensorflow as tf

    from bench import networks

    rng, shape = np.random.default_rng(0), (1, 49, 10, 1)
    converter = tf.lite.TFLiteConverter.from_keras_model(networks.build("ds_cnn", {"x": shape}))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([networks.sample(rng, shape)] for _ in range(4))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    path = tmp_path_factory.mktemp("keyword") / "model.tflite"
    path.write_bytes(converter.convert())
    return path
