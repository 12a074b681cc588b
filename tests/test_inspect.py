"""The commands that look into a model, beside TensorFlow's own."""

import ast
import json
import re

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.tools import inspect_checkpoint, saved_model_cli

import harness
from graphs import v1, write_graph

UNCOUNTED = r"float\d[\d_]/(?:0|1)"


@pytest.fixture(scope="module")
def tf2_model(tmp_path_factory):
    module = tf.Module()
    module.w = tf.Variable(np.float32([[1, 2], [3, 4], [5, 6]]))
    specs = [tf.TensorSpec([None, 3], name="x10"), tf.TensorSpec([], tf.int32, name="x2")]

    def serve(x10, x2):
        return {"sum": x10 @ module.w + tf.cast(x2, tf.float32), "../next": x2 + 1}

    def log(path):
        if tf.strings.length(path) > 0:
            tf.io.write_file(path, "hello")
        return path

    module.serve = tf.function(serve, input_signature=specs)
    module.log = tf.function(log, input_signature=[tf.TensorSpec(None, tf.string)])
    module.call = tf.function(lambda x, training, extra: x)
    module.call.get_concrete_function(tf.TensorSpec([2]), False, None)
    folder = tmp_path_factory.mktemp("tf2")
    tf.saved_model.save(module, str(folder), {"serving_default": module.serve, "log": module.log})
    return folder


@pytest.fixture(scope="module")
def tf1_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tf1") / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 2], "x")
        y = x * v1.Variable([2.0, 3.0], use_resource=False)
        tf.io.read_file("somewhere")
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        signatures = {"predict": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder.add_meta_graph_and_variables(session, ["gpu", "serve"], signatures)
        builder.add_meta_graph(["train"])
        builder.save(as_text=True)
    return folder


def with_sorted_sets(text):
    return re.sub(r"ops: (\{.*\})", lambda found: str(sorted(ast.literal_eval(found[1]))), text)


def same_as_printed(capsys, *words):
    want = capsys.readouterr().out
    assert with_sorted_sets(harness.ingot(*words).stdout) == with_sorted_sets(want)


@pytest.mark.parametrize(
    ("model", "tags", "key"),
    [("tf1_model", "serve,gpu", "predict"), ("tf2_model", "serve", "serving_default")],
)
def test_saved_model_cli_show(request, capsys, model, tags, key):
    folder = str(request.getfixturevalue(model))
    show = ["saved_model_cli", "show", "--dir", folder]
    capsys.readouterr()
    saved_model_cli._show_tag_sets(folder)
    same_as_printed(capsys, *show)
    saved_model_cli._show_ops_in_metagraph(folder, tags)
    saved_model_cli._show_signature_def_map_keys(folder, tags)
    same_as_printed(capsys, *show, "--tag_set", tags, "--list_ops")
    saved_model_cli._show_inputs_outputs(folder, tags, key)
    same_as_printed(capsys, *show, f"--tag_set={tags}", f"--signature_def={key}")
    saved_model_cli._show_all(folder)
    same_as_printed(capsys, *show, "--all")
    assert key in harness.refusal(*show, "--tag_set", tags, "--signature_def", "wrong")
    assert "tag sets are" in harness.refusal(*show, "--tag_set", "wrong")


@pytest.mark.parametrize("denylist", ["", "Mul,Nothing", "Nothing"])
def test_saved_model_cli_scan(capsys, tf1_model, denylist):
    capsys.readouterr()
    for graph in saved_model_cli.saved_model_utils.read_saved_model(str(tf1_model)).meta_graphs:
        ops = set(denylist.split(",")) if denylist else saved_model_cli._OP_DENYLIST
        saved_model_cli.scan_meta_graph_def(graph, ops)
    same_as_printed(
        capsys, "saved_model_cli", "scan", "--dir", tf1_model, "--op_denylist", denylist
    )


def test_scan_looks_inside_branches(tf2_model):
    assert "WriteFile at 'cond/WriteFile'" in harness.ingot("scan", tf2_model, status=1).stdout
    assert "{'WriteFile'}" in harness.ingot("saved_model_cli", "scan", "--dir", tf2_model).stdout
    assert "none of PyFunc" in harness.ingot("scan", tf2_model, "--deny", "PyFunc").stdout


def test_blanks_in_lists_are_dropped(tf1_model, tf2_model):
    scan = ["saved_model_cli", "scan", "--dir", tf2_model, "--op_denylist"]
    assert (
        "following denylisted ops: {'WriteFile'}"
        in harness.ingot(*scan, "PyFunc, WriteFile ").stdout
    )
    for words in (
        ["saved_model_cli", "show", "--dir", tf1_model, "--tag_set"],
        ["show", tf1_model, "--tags"],
    ):
        assert (
            harness.ingot(*words, "serve, gpu").stdout == harness.ingot(*words, "serve,gpu").stdout
        )


def test_the_last_of_a_drop_ins_flags_counts(tf2_model):
    words = ["saved_model_cli", "run", "--dir", "missing", "--dir", tf2_model, "--tag_set=train"]
    words += ["--tag_set=serve", "--signature_def=log", "--signature_def=serving_default"]
    assert "sum:\n[[4. 5.]]" in harness.ingot(*words, "--input_exprs=x10=[[0,1,0]];x2=1").stdout


@pytest.mark.parametrize("every", ["all", "ALL", "All"])
def test_every_variable_is_fed(tmp_path, tf2_model, every):
    words = ["saved_model_cli", "freeze_model", "--dir", tf2_model, "--tag_set=serve"]
    harness.ingot(*words, "--variables_to_feed", every, "--output_prefix", tmp_path)
    assert (tmp_path / "config.pbtxt").read_text().count("variable {") == 1


def test_saved_model_cli_run(tmp_path, capsys, tf1_model, tf2_model):
    x = np.float32([[1, 2], [0.25, 100]])
    saved_model_cli.run_saved_model_with_feed_dict(
        str(tf1_model), "serve,gpu", "predict", {"x": x}, None, False
    )
    flags = "--tag_set serve,gpu --signature_def predict --input_exprs x=[[1,2],(.25,1e2)]"
    same_as_printed(capsys, "saved_model_cli", "run", "--dir", tf1_model, *flags.split())

    np.savez(tmp_path / "in.npz", a=np.ones((1, 3)), b=np.array(["text"]), c=np.array([{}]))
    run = ["saved_model_cli", "run", "--dir", tf2_model, "--tag_set=serve"]
    run += ["--signature_def=serving_default", f"--inputs=x10={tmp_path}/in.npz[a]"]
    saving = [*run, "--input_exprs=x2=-3", "--outdir", tmp_path / "out"]
    harness.ingot(*saving)
    assert np.load(tmp_path / "out" / "sum.npy").tolist() == [[6, 9]]
    assert np.load(tmp_path / "out" / ".._next.npy") == -2
    assert "--overwrite" in harness.refusal(*saving)
    harness.ingot(*saving, "--overwrite")

    (tmp_path / "in.pkl").write_bytes(b"\x80\x04K\x01.")
    assert "pickle" in harness.refusal(*run, f"--inputs=x2={tmp_path}/in.pkl")
    assert "strings" in harness.refusal(*run, f"--inputs=x10={tmp_path}/in.npz[b]")
    assert "'a', 'b', 'c'" in harness.refusal(*run, f"--inputs=x10={tmp_path}/in.npz")
    assert "no expression" in harness.refusal(*run, "--input_exprs=x2=np.ones(3)")
    assert "one length" in harness.refusal(*run, "--input_exprs=x2=[[1],[2,3]]")
    assert "tf.Example" in harness.refusal(*run, "--input_examples=x2=[{}]")
    assert "TPU" in harness.refusal(*run, "--init_tpu")
    assert "debug" in harness.refusal(*run, "--tf_debug")


def test_show(tf1_model, tf2_model):
    shown = json.loads(harness.ingot("show", tf2_model, "--json").stdout)
    (graph,) = shown["graphs"]
    assert (shown["format"], shown["compiles"], graph["parameters"]) == ("SavedModel", True, 6)
    assert graph["signatures"][1]["inputs"][1] == {
        "name": "x10",
        "tensor": "serving_default_x10:0",
        "dtype": "float32",
        "shape": [-1, 3],
    }
    assert graph["ops"]["WriteFile"] == 1
    text = harness.ingot("show", tf2_model, "--signature", "log").stdout
    assert re.search(r"compiles +no\n.*string", text, re.DOTALL)
    tag_sets = re.findall("tags +(.*)", harness.ingot("show", tf1_model).stdout)
    assert tag_sets[:2] == ["gpu,serve", "train"]


def test_show_guesses_the_ports_of_a_bare_graph(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.nn.softmax(v1.placeholder(tf.float32, [None, 2], "x") @ np.ones((2, 4), "f"), name="p")
    text = harness.ingot("show", write_graph(tmp_path / "g.pb", graph.as_graph_def())).stdout
    assert re.search(r"input +x: float32\[\?x2\]\n +output +p: float32\nparameters 8 ", text)


def test_show_counts_the_parameters_of_a_call_without_effects(tmp_path):
    harness.save_function(lambda x: x @ np.ones((3, 5), "f"), [np.ones((1, 3), "f")], tmp_path)
    assert "parameters 15 " in harness.ingot("show", tmp_path).stdout


def sample_arrays(rng):
    arrays = {"wide": rng.standard_normal((3, 400)), "deep": rng.standard_normal((8, 7, 2, 9))}
    for dtype in ("float16", "float32", "float64"):
        for i, scale in enumerate([1e-7, 1e-2, 1, 1e3, 1e4] + [1e12, 1e30] * (dtype != "float16")):
            arrays[f"{dtype}/{i}"] = (rng.uniform(-1, 1, (2, 9)) * scale).astype(dtype)
            arrays[f"{dtype}/{i}/scalar"] = np.array(scale * 1.25, dtype)
        arrays[f"{dtype}/round"] = np.array([0, -0.0, 1, 0.5, 100, 0.1], dtype)
        arrays[f"{dtype}/odd"] = np.array([np.nan, 1, -np.inf], dtype)
        arrays[f"{dtype}/odd_small"] = np.array([np.inf, 1e-5, 0], dtype)
    for dtype in ("int8", "uint8", "int32", "int64", "uint64", "bool", tf.bfloat16.as_numpy_dtype):
        arrays[np.dtype(dtype).name] = rng.integers(0, 300, (2, 2, 30)).astype(dtype)
    arrays["complex"] = np.complex64([1 + 2j, -0.5 - 1.25j, 3])
    arrays["complex/scalar"] = np.complex128(1 - 2.5j)
    arrays["strings"] = np.array([b"it's", b'"\xff\n', b""], object)
    return arrays | {"empty": np.zeros((0, 3)), "step": np.int64(-7), "tiny": np.float64([1e-200])}


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--all_tensors", ("", True)),
        (f"--all_tensor_names --count_exclude_pattern={UNCOUNTED}", ("", False, True, UNCOUNTED)),
        ("--tensor_name=deep", ("deep", False)),
        ("--tensor_name=wrong", ("wrong", False)),
        ("", ("", False)),
    ],
)
def test_inspect_checkpoint(tmp_path, capsys, rng, flags, arguments):
    arrays = sample_arrays(rng)
    prefix = str(tmp_path / "model")
    tensors = [tf.constant(array) for array in arrays.values()]
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=[*arrays], shape_and_slices=[""] * len(arrays), tensors=tensors
    )
    inspect_checkpoint.print_tensors_in_checkpoint_file(prefix, *arguments)
    same_as_printed(capsys, "inspect_checkpoint", f"--file_name={prefix}", *flags.split())


def test_inspect_checkpoint_takes_print_options(capsys, tf2_model):
    prefix = f"{tf2_model}/variables/variables"
    with np.printoptions(threshold=2, edgeitems=1, precision=2):
        inspect_checkpoint.print_tensors_in_checkpoint_file(prefix, "", True)
    options = ["--printoptions", "threshold=2", "edgeitems=1", "precision=2"]
    same_as_printed(capsys, "inspect_checkpoint", "--file_name", prefix, "--all_tensors", *options)


def test_tensorboard_loads_the_graph(tmp_path, tf2_model):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    harness.ingot("tensorboard", tf2_model, "-o", tmp_path / "a")
    harness.ingot("import_pb_to_tensorboard", "--model_dir", tf2_model, "--log_dir", tmp_path / "b")
    want = saved_model_cli.get_meta_graph_def(str(tf2_model), "serve").graph_def
    for folder in "ab":
        loaded = EventAccumulator(str(tmp_path / folder)).Reload().Graph()
        assert v1.GraphDef.FromString(loaded.SerializeToString()) == want


def test_ops_and_the_registration_header(tmp_path, tf1_model, tf2_model):
    ops = harness.ingot("ops", tf1_model, tf2_model).stdout.split()
    assert ops == sorted(set(ops))
    assert {"ReadFile", "WriteFile", "MatMul"} <= set(ops)
    header = harness.ingot("ops", tf2_model, "--header").stdout
    tool = "print_selective_registration_header"
    assert harness.ingot(tool, f"--graphs={tf2_model}/saved_model.pb").stdout == header
    checks = """
        static_assert(SHOULD_REGISTER_OP("MatMul") && SHOULD_REGISTER_OP("_Recv"), "");
        static_assert(!SHOULD_REGISTER_OP("Mat") && !SHOULD_REGISTER_OP("Conv2D"), "");
        static_assert(SHOULD_REGISTER_OP_KERNEL("Any") && !SHOULD_REGISTER_OP_GRADIENT, "");"""
    harness.command("c++", "-std=c++11", "-fsyntax-only", "-xc++", "-", input=header + checks)
    (tmp_path / "list.json").write_text('[["Add", "BinaryOp<float>"], ["Neg", null]]')
    listed = harness.ingot(tool, "--graphs", tmp_path / "list.json", "--proto_fileformat=ops_list")
    assert re.findall(r'op, "(\w+)"', listed.stdout) == ["Add", "Neg", "NoOp", "_Recv", "_Send"]
