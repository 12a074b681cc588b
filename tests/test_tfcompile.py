"""The drop-ins for tfcompile and saved_model_cli, and their C++ class, in real builds' hands."""

import json
import os
import platform
import re
from pathlib import Path

import pytest
import tensorflow as tf

import small_models
from bench import tfcompile as real
from graphs import graph_file, v1
from harness import (
    MEMORY_FUNCTIONS,
    ROOT,
    SANITIZER_FLAGS,
    command,
    ingot,
    refusal,
    run,
    undefined_symbols,
)

SOURCES = ROOT / "tests/tfcompile"
TRIPLE = f"{platform.machine()}-unknown-linux-gnu"
CXX = ["g++", "-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
GRAPH_CLASSES = {
    "add": "Add",
    "matmul": "::foo::bar::MatMul",
    "call": "Call",
    "checkpoint": "Checkpoint",
    "variables": "Variables",
}


def feed(node, *dims, more=""):
    shape = " ".join(f"dim {{ size: {size} }}" for size in dims)
    return f'feed {{ id {{ node_name: "{node}" }} shape {{ {shape} }} {more} }}\n'


def fetch(node, more=""):
    return f'fetch {{ id {{ node_name: "{node}" }} {more} }}\n'


def save_signatures(folder, track=None, **signatures):
    module = tf.Module()
    module.tracked = track
    functions = {
        key: tf.function(function).get_concrete_function(**specs)
        for key, (function, specs) in signatures.items()
    }
    tf.saved_model.save(module, str(folder), signatures=functions)


def write_graphs(folder):
    with graph_file(folder / "add.pb"):
        total = tf.add(v1.placeholder(tf.int32, name="x"), v1.placeholder(tf.int32, name="y"), "s")
        tf.greater(total, 100, "large")
    with graph_file(folder / "matmul.pb"):
        tf.matmul(*(v1.placeholder(tf.float32, name=name) for name in "ab"), name="product")
    with graph_file(folder / "call.pb"):
        tf.identity(tf.function(lambda x: x * x + 1)(v1.placeholder(tf.int64, [2], "x")), "y")
    with graph_file(folder / "variables.pb"):
        step, total = (v1.Variable(0.0, name=name, use_resource=True) for name in ["step", "total"])
        tf.identity(total.assign_add(step * v1.placeholder(tf.float32, [], "x")), "y")
    with graph_file(folder / "unfrozen.pb"), v1.Session() as session:
        tf.add(
            v1.placeholder(tf.int32, [1], "x"),
            v1.Variable([41], name="saved", use_resource=False),
            "y",
        )
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(folder / "values"), write_state=False)
    scalar = "type: DT_FLOAT shape {}"
    configs = {
        "add": feed("x", 1)
        + feed("y", 1, more='name: "y"')
        + fetch("s", 'name: "sum"')
        + fetch("large", 'name: "is_large"'),
        "matmul": feed("a", 2, 3) + feed("b", 3, 2) + fetch("product"),
        "call": feed("x", 2) + fetch("y"),
        "checkpoint": feed("x", 1) + fetch("y"),
        "variables": feed("x")
        + fetch("y")
        + f'variable {{ node_name: "step" {scalar} readonly: true }}\n'
        + f'variable {{ node_name: "total" name: "sum" {scalar} }}\n',
    }
    for name, config in configs.items():
        (folder / f"{name}.pbtxt").write_text(config)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_graphs(folder)
    scale = tf.Variable(3.0, name="layer/scale")
    specs = {"x": tf.TensorSpec([2]), "unused": tf.TensorSpec([3])}
    serve = (lambda x, unused: {"y": x * scale}, specs)
    save_signatures(folder / "saved", scale, serving_default=serve)
    return folder


def freeze_flags(models, out):
    return [
        *(f"--input_graph={models}/unfrozen.pb", "--input_binary=true", "--output_node_names=y"),
        *(f"--input_checkpoint={models}/values", f"--output_graph={out}/checkpoint.pb"),
    ]


def graph_flags(models, out):
    for name, cpp_class in GRAPH_CLASSES.items():
        yield {
            "graph": f"{out if name == 'checkpoint' else models}/{name}.pb",
            "config": f"{models}/{name}.pbtxt",
            "cpp_class": cpp_class,
            "target_triple": TRIPLE,
            "entry_point": f"__xla_test__{name}",
            "out_header": f"{out}/{name}.h",
            "out_function_object": f"{out}/{name}.o",
            "out_metadata_object": f"{out}/{name}_metadata.o",
            "gen_name_to_index": name in ["add", "variables"],
        }


def compile_saved_models(saved_model_cli, models, out):
    for name, variables in [("Frozen", ""), ("Fed", "layer/scale")]:
        command(
            *(saved_model_cli, "aot_compile_cpu", "--dir", models / "saved", "--tag_set", "serve"),
            *("--output_prefix", out / name.lower(), "--cpp_class", f"saved::{name}"),
            *("--variables_to_feed", variables, "--target_triple", TRIPLE),
        )


@pytest.fixture(scope="module")
def printed(prefix, models, tmp_path_factory):
    """What the client prints when built on Ingot's output."""
    out, tools = tmp_path_factory.mktemp("ours"), prefix / "libexec/ingot"
    command(tools / "freeze_graph", *freeze_flags(models, out))
    for flags in graph_flags(models, out):
        command(tools / "tfcompile", *(f"--{name}={value}" for name, value in flags.items()))
    compile_saved_models(tools / "saved_model_cli", models, out)
    objects = [path for path in out.glob("*.o") if "_" not in path.name]
    assert all(undefined_symbols(path) <= MEMORY_FUNCTIONS for path in objects)
    [include] = re.findall("^INC = (.*)$", (out / "fed_makefile.inc").read_text(), re.MULTILINE)
    sources = [SOURCES / "client.cc", *out.glob("*.o")]
    command(*CXX, *SANITIZER_FLAGS, include, "-I", out, *sources, "-o", out / "client")
    return command(out / "client").stdout


def test_the_class(printed):
    values = dict(line.split(" = ") for line in printed.splitlines() if " = " in line)
    want = {
        "add.result0()": 42,
        "add.result_is_large()": 0,
        'add.LookupArgIndex("y")': 1,
        'add.LookupArgIndex("x")': -1,
        "borrowing.arg0_data() == nullptr": 1,
        "borrowing.result0()": 123,
        "done.result0(0, 1)": 64,
        "done.result0(1, 0)": 139,
        "call.result0(1)": 17,
        "checkpoint.result0()": 42,
        "variables.var_sum()": 13,
        "variables.results()[1] == variables.var_sum_data()": 1,
        'variables.LookupVariableIndex("sum")': 2,
        "frozen.result_fetch_y(1)": 15,
        'frozen.LookupArgIndex("feed_unused")': -1,
        "fed.result_fetch_y(1)": 35,
    }
    assert {name: float(values[name]) for name in want} == want


@pytest.mark.slow
@pytest.mark.skipif(not real.installed(), reason="`scripts/setup slow` installs it, given conda")
def test_real_tfcompile_prints_the_same(printed, models, tmp_path):
    python, libraries = real.ENVIRONMENT / "bin/python", real.ENVIRONMENT / "lib"
    command(python, "-m", "tensorflow.python.tools.freeze_graph", *freeze_flags(models, tmp_path))
    script = """if True:
        import json, sys
        from tensorflow.python import _pywrap_tfcompile
        for flags in json.load(sys.stdin):
            _pywrap_tfcompile.Compile(**flags)"""
    environment = os.environ | {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
    flags = json.dumps(list(graph_flags(models, tmp_path)))
    command(python, "-c", script, input=flags, env=environment)
    compile_saved_models(real.ENVIRONMENT / "bin/saved_model_cli", models, tmp_path)
    command(
        *("g++", "-std=c++17", "-DNDEBUG", *real.includes(), "-I", tmp_path, SOURCES / "client.cc"),
        *(*tmp_path.glob("*.o"), *real.runtime_objects(), "-o", tmp_path / "client"),
        *(f"-L{libraries}", f"-Wl,-rpath,{libraries}"),
        *("-ltensorflow_framework", "-labsl_synchronization", "-labsl_status"),
    )
    assert command(tmp_path / "client").stdout == printed


def test_llvm(prefix, tmp_path):
    """Its stand-in inliner ignores every input, and its models share one program."""
    specs = {"callee_users": tf.TensorSpec([1], tf.int64), "reward": tf.TensorSpec([1])}
    decision = (lambda **_: {"inlining_decision": tf.constant(1, tf.int64)}, specs)
    save_signatures(tmp_path / "InlinerSizeModel", action=decision)
    specs = {"weights": tf.TensorSpec([1, 4]), "discount": tf.TensorSpec([1])}
    choice = (lambda **features: {"index_to_evict": tf.argmax(features["weights"], -1)}, specs)
    save_signatures(tmp_path / "RegAllocEvictModel", action=choice)
    build = tmp_path / "build"
    command(
        *("cmake", "-S", SOURCES / "llvm", "-B", build, f"-DMODELS={tmp_path}"),
        f"-DTENSORFLOW_AOT_PATH={prefix}/share/ingot/tensorflow",
        f"-DTENSORFLOW_AOT_COMPILER={prefix}/libexec/ingot/saved_model_cli",
        f"-DLLVM_HOST_TRIPLE={TRIPLE}",
    )
    command("cmake", "--build", build)
    command("cmake", "--install", build, "--prefix", tmp_path / "installed")
    assert command(build / "advisor").stdout == "-1 -1 1 1\n0 -1 1 1\n"


def parse_as_cms_does(header):
    lines = [line.strip() for line in header.splitlines() if line.strip()]
    namespace = re.findall(r"^namespace (\S+) \{$", "\n".join(lines), re.MULTILINE)[-1]
    pattern = r"^class (\S+) final : public tensorflow::XlaCompiledCpuFunction \{$"
    [name] = re.findall(pattern, "\n".join(lines), re.MULTILINE)
    pattern = r"^int ((?:arg|result)\d+)_count\(\) const \{\nreturn (\d+);$"
    return f"{namespace}::{name}", re.findall(pattern, "\n".join(lines), re.MULTILINE)


def test_cms(prefix, tmp_path):
    """One class for each batch size, in one program, with a header that a script reads."""

    def serve(first, second):
        return {"sums": tf.reduce_sum(first, 1) + second}

    signatures = {
        f"serving_default_bs{n}": (
            serve,
            {"first": tf.TensorSpec([n, 3]), "second": tf.TensorSpec([n])},
        )
        for n in (1, 2)
    }
    save_signatures(tmp_path / "model", **signatures)
    for n in (1, 2):
        command(
            *(prefix / "libexec/ingot/saved_model_cli", "aot_compile_cpu", "--dir", "model"),
            *("--signature_def_key", f"serving_default_bs{n}", "--output_prefix", f"net_bs{n}"),
            *("--cpp_class", f"tfaot_model::net_bs{n}", "--tag_set", "serve"),
            *("--target_triple", TRIPLE),
            cwd=tmp_path,
        )
        assert parse_as_cms_does((tmp_path / f"net_bs{n}.h").read_text()) == (
            f"tfaot_model::net_bs{n}",
            [("arg0", str(3 * n)), ("arg1", str(n)), ("result0", str(n))],
        )
    (tmp_path / "main.cc").write_text("""
      #include "tensorflow/compiler/tf2xla/xla_compiled_cpu_function.h"
      #include "tensorflow/core/platform/types.h"
      #include "net_bs1.h"
      #include "net_bs2.h"
      typedef tensorflow::XlaCompiledCpuFunction::AllocMode AllocMode;
      template <class Model> static float last_sum(int rows) {
        Model model(AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS);
        for (int i = 0; i < 3 * rows; i++)
          static_cast<float *>(model.arg_data(0))[i] = i;
        static_cast<float *>(model.arg_data(1))[rows - 1] = 10;
        return model.Run() ? static_cast<float *>(model.result_data(0))[rows - 1] : 0;
      }
      int main() { return last_sum<tfaot_model::net_bs1>(1) + last_sum<tfaot_model::net_bs2>(2); }
    """)
    include = prefix / "share/ingot/tensorflow/include"
    command(*CXX, "-I", include, "main.cc", "net_bs1.o", "net_bs2.o", cwd=tmp_path)
    command(tmp_path / "a.out", status=13 + 22)
    symbols = command("nm", "-C", tmp_path / "a.out").stdout
    assert "tensorflow::ingot_v1::XlaCompiledCpuFunction" in symbols
    assert "tensorflow::XlaCompiledCpuFunction::" not in symbols


@pytest.mark.parametrize(("variables", "want"), [("", [3, 6]), ("all", [5, 10])])
def test_freeze_model_gives_what_tfcompile_takes(models, tmp_path, variables, want):
    ingot(
        *("saved_model_cli", "freeze_model", "--dir", models / "saved", "--tag_set", "serve"),
        *("--output_prefix", tmp_path / "frozen", "--variables_to_feed", variables),
    )
    config = tmp_path / "frozen/config.pbtxt"
    names = re.findall(r'\bname: "(.*)"', config.read_text())
    assert names == ["feed_x", "fetch_y"] + (["param_layer_scale"] if variables else [])
    arrays = {"feed_x": [1.0, 2.0]} | ({"param_layer_scale": 5.0} if variables else {})
    [got] = run(tmp_path / "frozen/frozen_graph.pb", arrays, "--config", config).values()
    assert got.tolist() == want


@pytest.mark.parametrize(
    ("words", "last"),
    [
        (("aot_compile_cpu", "--cpp_class=M", "--output_prefix=out/m"), "m_makefile.inc"),
        (("freeze_model", "--output_prefix=out"), "config.pbtxt"),
    ],
)
def test_all_files_are_written_or_none(tmp_path, words, last):
    (tmp_path / "out" / last).mkdir(parents=True)
    model = ROOT / "examples/digits/model"
    ingot("saved_model_cli", *words, "--dir", model, "--tag_set=serve", cwd=tmp_path, status=1)
    assert os.listdir(tmp_path / "out") == [last]


def test_supported_ops():
    lines = ingot("tf2xla_supported_ops", "--device=XLA_CPU_JIT").stdout.split("\n\n")
    assert "XLA_CPU_JIT" in lines[0]
    rule, *rows = lines[1].splitlines()[1:]
    assert rule.startswith("---")
    names = [re.fullmatch(r"`(\w+)` \| .*", row)[1] for row in rows]
    assert names == sorted(names)
    assert {"MatMul", "Const", "Placeholder", "While"} <= set(names)


def test_flags_of_2017_and_for_xla(models, tmp_path):
    ingot(
        *("tfcompile", f"--graph={models}/variables.pb", f"--config={models}/variables.pbtxt"),
        *("--cpp_class=M", "--out_object=m.o", "--out_session_module=m.pb", "--gen_program_shape"),
        *("--xla_cpu_enable_fast_math=true", "--xla_hlo_profile", "--mlir_components=None"),
        *("--target_features=+avx2", "--target_cpu=", f"--target_triple={TRIPLE}"),
        *("--out_test=test/m.c", "--experimental_quantize=false"),
        cwd=tmp_path,
    )
    assert sorted(os.listdir(tmp_path)) == ["m.o", "m.pb", "out.h", "test"]
    command("cc", "test/m.c", "m.o", cwd=tmp_path)
    command(tmp_path / "a.out")
    (tmp_path / "main.cc").write_text("""
      #include "out.h"
      int main() {
        M model(M::AllocMode::ARGS_RESULTS_AND_TEMPS);
        model.set_thread_pool(static_cast<const Eigen::ThreadPoolDevice *>(nullptr));
        const xla::ProgramShapeProto *shape = model.ProgramShape();
        return shape->parameters_size() != 3 || shape->result().tuple_shapes_size() != 2 ||
               shape->parameters(0).element_type() != xla::F32 || !model.Run();
      }""")
    command("clang++", *CXX[1:], "main.cc", "m.o", cwd=tmp_path)
    command(tmp_path / "a.out")


def test_dump_fetch_nodes(tmp_path):
    (tmp_path / "c.pbtxt").write_text(fetch("b") + fetch("a/x") + fetch("b"))
    assert (
        ingot("tfcompile", f"--config={tmp_path}/c.pbtxt", "--dump_fetch_nodes").stdout == "a/x,b"
    )


def test_refusals_and_help(models, tmp_path):
    flags = ["tfcompile", f"--graph={models}/add.pb", f"--config={models}/call.pbtxt"]
    assert refusal(*flags, cwd=tmp_path).startswith("INVALID ARGUMENTS: --cpp_class")
    flags[2] = f"--config={models}/matmul.pbtxt"
    assert refusal(*flags, "--cpp_class=M", cwd=tmp_path).startswith("INVALID ARGUMENTS: ")
    assert os.listdir(tmp_path) == []
    assert "--out_header" in ingot("tfcompile", "--help").stderr


def test_every_drop_in_is_installed(prefix):
    listing = ingot("--help").stdout.split("their flags:\n")[1].split("\n\n")[0]
    names = {line.split()[0] for line in listing.splitlines()}
    assert set(os.listdir(prefix / "libexec/ingot")) == names
    assert os.listdir(prefix / "bin") == ["ingot"]


@pytest.mark.slow
def test_eigen_thread_pool(tmp_path):
    small_models.dense(tmp_path / "m.pb", 256, 256)
    (tmp_path / "m.pbtxt").write_text(feed("x", 128, 256) + fetch("y"))
    flags = ["--graph=m.pb", "--config=m.pbtxt", "--cpp_class=Model", f"--target_triple={TRIPLE}"]
    ingot("tfcompile", *flags, cwd=tmp_path)
    eigen = Path(tf.__file__).parent / "include"
    sources = [SOURCES / "threads.cc", "out_model.o"]
    command("g++", "-std=c++17", "-isystem", eigen, "-I.", *sources, "-pthread", cwd=tmp_path)
    assert command(tmp_path / "a.out").stdout == "1 1\n"
