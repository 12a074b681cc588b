"""What the tests share: running Ingot, and comparing it with TensorFlow.

The environment chooses what is tested:
  INGOT_BUILD  the build that tests install, which has no sanitizers (default: build)
  INGOT        the command (default: the one in INGOT_BUILD)
  INGOT_FLAGS  more flags for every `ingot run`, such as `--cpu portable` or `--threads 2`
"""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("INGOT_BUILD", ROOT / "build")).resolve()
INGOT = Path(os.environ.get("INGOT", BUILD / "ingot")).resolve()
RUN_FLAGS = shlex.split(os.environ.get("INGOT_FLAGS", ""))
STRICT_FLAGS = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
SANITIZER_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
TOLERANCE = 1e-4
# All that generated code may need from a library.
MEMORY_FUNCTIONS = {"memcpy", "memmove", "memset"}


def command(*words, status=0, **options):
    """Runs a program, asserts its exit status, and returns the finished process."""
    words = [str(word) for word in words]
    done = subprocess.run(
        words, capture_output=True, text=True, errors="replace", check=False, **options
    )
    assert done.returncode == status, (
        f"{shlex.join(words)}: exit {done.returncode}, expected {status}\n"
        f"{done.stdout[-4000:]}{done.stderr[-4000:]}"
    )
    return done


def ingot(*words, status=0, **options):
    return command(INGOT, *words, status=status, **options)


def refusal(*words, status=1, **options):
    """The message of an Ingot command that must fail."""
    return ingot(*words, status=status, **options).stderr


def with_run_flags(flags):
    """The command takes one CPU, compiler and thread count: those of INGOT_FLAGS win."""
    flags = list(flags)
    for option in {"--cpu", "--cc", "--threads"} & {*RUN_FLAGS} & {*flags}:
        del flags[flags.index(option) : flags.index(option) + 2]
    return flags + RUN_FLAGS


def run(model, inputs=None, *flags):
    """Runs a model file on {name: array} through `ingot run`. Returns {name: array}, in order."""
    with tempfile.TemporaryDirectory() as work:
        words = ["run", model, "--outputs", Path(work, "outputs.npz"), *with_run_flags(flags)]
        if inputs:
            np.savez(Path(work, "inputs.npz"), **inputs)
            words += ["--inputs", Path(work, "inputs.npz")]
        ingot(*words)
        with np.load(Path(work, "outputs.npz")) as outputs:
            return dict(outputs)


def assert_close(got, want, tolerance=TOLERANCE, name="output"):
    """Floats agree within `tolerance` of the largest value; all else, NaNs too, exactly."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{name}: got {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    )
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, err_msg=name)
        return
    wide = np.promote_types(want.dtype, np.float64)
    got, want = got.astype(wide), want.astype(wide)
    largest = np.abs(want[np.isfinite(want)]).max(initial=1e-6)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest, err_msg=name)


def assert_all_close(got, want, tolerance=TOLERANCE):
    assert sorted(got) == sorted(want)
    for name, value in want.items():
        assert_close(got[name], value, tolerance, name)


def fetching(names):
    return [word for name in names for word in ("--fetch", name)]


def tensor_name(name):
    return name if ":" in name else name + ":0"


def tensorflow_run(graph_def, inputs, fetches):
    """What TensorFlow computes for a GraphDef, as {fetch: array}."""
    import tensorflow as tf

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        feeds = {tensor_name(name): value for name, value in inputs.items()}
        return session.run({name: tensor_name(name) for name in fetches}, feeds)


def run_graph(graph_def, inputs, fetches, *flags):
    """What Ingot computes for a GraphDef, as {fetch: array}."""
    with tempfile.TemporaryDirectory() as work:
        model = Path(work, "graph.pb")
        model.write_bytes(graph_def.SerializeToString())
        return run(model, inputs, *fetching(fetches), *flags)


def check_graph(graph_def, inputs, fetches, *flags, tolerance=TOLERANCE):
    want = tensorflow_run(graph_def, inputs, fetches)
    assert_all_close(run_graph(graph_def, inputs, fetches, *flags), want, tolerance)


def check_saved_model(folder, inputs, *flags, tolerance=TOLERANCE):
    """Compares one call of the default signature."""
    import tensorflow as tf

    loaded = tf.saved_model.load(str(folder))
    want = loaded.signatures["serving_default"](**{k: tf.constant(v) for k, v in inputs.items()})
    assert_all_close(run(folder, inputs, *flags), want, tolerance)


def save_function(function, arrays, folder, track=None):
    """Saves `function(*arrays)` as a SavedModel with inputs x0, x1... and returns those inputs.

    A dict result keeps its keys; other results become y0, y1... `track` holds any variables.
    """
    import tensorflow as tf

    def serve(*tensors):
        result = function(*tensors)
        if isinstance(result, dict):
            return result
        return {f"y{i}": tensor for i, tensor in enumerate(tf.nest.flatten(result))}

    inputs = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    specs = [tf.TensorSpec(array.shape, array.dtype, name) for name, array in inputs.items()]
    module = tf.Module()
    module.tracked = track
    module.serve = tf.function(serve, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(folder), signatures=module.serve)
    return inputs


def check_function(function, *arrays, flags=(), track=None, tolerance=TOLERANCE):
    """Compares a Python function of tensors. Return many results: each call costs a compile."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = save_function(function, arrays, folder, track)
        check_saved_model(folder, inputs, *flags, tolerance=tolerance)


def check_keras(model, *arrays, flags=(), tolerance=TOLERANCE):
    """Compares a functional Keras model, saved as users save one: by `model.export`."""
    inputs = {tensor.name: array for tensor, array in zip(model.inputs, arrays, strict=True)}
    with tempfile.TemporaryDirectory() as folder:
        model.export(folder, verbose=False)
        check_saved_model(folder, inputs, *flags, tolerance=tolerance)


def run_with_thread_sanitizer(program, **options):
    """Its layout of memory does not survive every kernel's randomisation, so that is turned off.

    A container may not allow it, and then the program runs as it is.
    """
    fixed = ["setarch", "-R"]
    is_allowed = subprocess.run([*fixed, "true"], capture_output=True, check=False).returncode == 0
    return command(*(fixed if is_allowed else []), program, **options)


def undefined_symbols(object_file):
    return set(command("nm", "--undefined-only", "--just-symbols", object_file).stdout.split())


def build_and_run(program, *sources, compiler="cc", flags=()):
    """Builds C files into `program`, with warnings as errors and sanitizers. Returns its output."""
    program = Path(program)
    options = [*STRICT_FLAGS, *SANITIZER_FLAGS, "-I", program.parent, *flags]
    command(compiler, *options, *sources, "-o", program, "-lm", cwd=program.parent)
    return command(program, cwd=program.parent).stdout
