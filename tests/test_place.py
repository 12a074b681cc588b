"""`ingot place` and `ingot report`, on .tflite and TensorFlow models."""

import html
import json
import re
import shlex

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from harness import assert_close, command, ingot, refusal, run, save_function

SCHEMA = """
namespace tflite;
table HardwareMetadata { hardware_name: [string]; }
table OpMetadata { index: int32; hardware: uint8; op_costs: [float]; }
table SubgraphMetadata { op_metadata: [OpMetadata]; }
table RuntimeMetadata { hardwares: HardwareMetadata; subgraph_metadata: [SubgraphMetadata]; }
root_type RuntimeMetadata;
"""
FIRST_SUPPORTED = ("--devices", "GPU,CPU", "--policy", "first-supported")
HOSTILE = "</script><img src=x onerror=alert(1)>\"'\\N&amp; $(true)"
RANDOM = np.random.default_rng(9)
IMAGE = RANDOM.standard_normal((1, 12, 12, 4), np.float32)
FILTERS = RANDOM.standard_normal((3, 3, 3, 4, 4), np.float32) / 6


def conv(x, index):
    return tf.nn.conv2d(x, FILTERS[index], 1, "SAME")


def branches(x):
    """The GPU has no cumulative sum, so it gets the parts around those."""
    stem = tf.nn.relu(conv(x, 0))
    left = conv(tf.cumsum(stem, axis=1), 1)
    joined = tf.concat([left, tf.tanh(conv(stem, 2))], axis=3)
    return tf.cumsum(joined, 2) + joined, tf.reduce_mean(stem * x, axis=[1, 2])


def convert(path, function, *, flex=False, quantize=False):
    traced = tf.function(function).get_concrete_function(tf.TensorSpec(IMAGE.shape, name="x"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    if flex:
        converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    if quantize:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: [[IMAGE]]
    path.write_bytes(converter.convert())
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("place")


@pytest.fixture(scope="module")
def branching(folder):
    return convert(folder / "branching.tflite", branches)


@pytest.fixture(scope="module")
def with_flex(folder):
    def function(x):
        return tf.cumsum(tf.math.erf(conv(x, 0)), axis=1) * x

    return convert(folder / "flex.tflite", function, flex=True)


@pytest.fixture(scope="module")
def with_loop(folder):
    def function(x):
        count = tf.cast(x[0, 0, 0, 0], tf.int32) + 3
        return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, conv(y, 0)), (0, x))[1]

    return convert(folder / "loop.tflite", function)


def place(model, *flags):
    return json.loads(ingot("place", model, "--json", *flags).stdout)


def devices_of(placement, subgraph=0):
    return [(op["type"], op["device"]) for op in placement["subgraphs"][subgraph]["ops"]]


def decoded_metadata(work, model, *flags):
    (work / "schema.fbs").write_text(SCHEMA)
    ingot("place", model, "-o", work / "model.rtmeta", *flags)
    options = ["--json", "--raw-binary", "--strict-json", "--defaults-json"]
    command("flatc", *options, "schema.fbs", "--", "model.rtmeta", cwd=work)
    return json.loads((work / "model.json").read_text())


def test_metadata_names_devices_and_counts_flex_ops(with_flex, tmp_path):
    placement = place(with_flex, *FIRST_SUPPORTED)
    assert devices_of(placement) == [
        ("CONV_2D", "GPU"),
        ("FlexErf", None),
        ("CUMSUM", "CPU"),
        ("MUL", "GPU"),
    ]
    metadata = decoded_metadata(tmp_path, with_flex, *FIRST_SUPPORTED)
    names = metadata["hardwares"]["hardware_name"]
    ops = metadata["subgraph_metadata"][0]["op_metadata"]
    assert [(op["index"], names[op["hardware"]]) for op in ops] == [
        (0, "GPU"),
        (2, "CPU"),
        (3, "GPU"),
    ]
    for op in ops:
        costs = placement["subgraphs"][0]["ops"][op["index"]]["costs_us"]
        assert op["op_costs"] == pytest.approx([costs[name] for name in names], abs=1e-5)
    assert ops[1]["op_costs"][names.index("GPU")] == -1


def test_subgraphs_are_placed_and_can_be_pinned(with_loop, tmp_path):
    flags = ("--devices", "GPU", "--pin-subgraph", "body=GPU")
    subgraphs = place(with_loop, *flags)["subgraphs"]
    metadata = decoded_metadata(tmp_path, with_loop, *flags)["subgraph_metadata"]
    assert subgraphs[0]["name"] == "main"
    assert [len(graph["op_metadata"]) for graph in metadata] == [len(g["ops"]) for g in subgraphs]
    for graph in subgraphs:
        assert {op["device"] for op in graph["ops"]} == {
            "GPU" if "body" in graph["name"] else "CPU"
        }


def run_partitions(model, values, *flags):
    """Compiles each partition from the flags as printed, and runs them in turn."""
    text = ingot("place", model, *flags).stdout.split("\n\n")[0]
    parts = re.split(r"^partition .*\n", text, flags=re.MULTILINE)[1:]
    for part in parts:
        words = shlex.split(part)
        fed = [
            value for flag, value in zip(words[::2], words[1::2], strict=True) if flag == "--feed"
        ]
        names = [value.rpartition("=")[0] for value in fed]
        values |= run(model, {name: values[name] for name in names}, *words)
    return len(parts)


def test_chained_partitions_give_the_whole_models_outputs(branching):
    interpreter = Interpreter(str(branching))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], IMAGE)
    interpreter.invoke()
    values = {"serving_default_x:0": IMAGE}
    assert run_partitions(branching, values, *FIRST_SUPPORTED) == 5
    for output in interpreter.get_output_details():
        assert_close(values[output["name"]], interpreter.get_tensor(output["index"]))


def test_a_saved_models_partitions_chain_too(tmp_path):
    def function(x):
        y = conv(tf.cumsum(conv(x, 0), axis=1), 1)
        return tf.reshape(y, [tf.shape(x)[1], -1])

    save_function(function, [IMAGE], tmp_path)
    values = {"serving_default_x0": IMAGE}
    assert run_partitions(tmp_path, values, *FIRST_SUPPORTED) == 3
    assert_close(list(values.values())[-1], function(IMAGE).numpy())


def hardware_file(work, *devices):
    path = work / "hardware.txtpb"
    path.write_text("version: 1\n" + "".join(f"device {{ {device} }}\n" for device in devices))
    return path


def test_an_op_moves_only_if_it_gains_more_than_its_transfers_cost(branching, tmp_path):
    cpu = 'name: "CPU" op_overhead_us: 10 throughput { gflops: 1e12 } supports { ops: "*" }'

    def placement(link):
        npu = f'name: "npu" transfer_overhead_us: {link} throughput {{ gflops: 1e12 }}'
        file = hardware_file(tmp_path, cpu, npu + ' supports { ops: ["Conv2D", "tanh"] }')
        return place(branching, "--devices", "NPU", "--hardware", file)

    cheap, dear = placement(1), placement(7)
    assert [kind for kind, device in devices_of(dear) if device == "NPU"].count("CONV_2D") == 2
    assert dear["all_cpu_us"] - dear["total_us"] == pytest.approx(3 * 10 - 3 * 7)
    assert cheap["all_cpu_us"] - cheap["compute_us"] == pytest.approx(4 * 10)
    assert cheap["transfer_us"] == pytest.approx(5)
    assert placement(11)["transfer_us"] == 0
    assert not any(device["estimate"] for device in cheap["devices"])


def test_measured_costs_and_pins_decide(branching, tmp_path):
    ops = place(branching, "--devices", "CPU")["subgraphs"][0]["ops"]
    name = next(op["name"] for op in ops if op["type"] == "CUMSUM")
    file = hardware_file(tmp_path, f'name: "DSP" measured {{ name: "{name}" us: 0.01 }}')

    def moved(*flags):
        placement = place(branching, "--devices", "DSP,GPU", "--hardware", file, *flags)
        return {pair for pair in devices_of(placement) if pair[1] != "CPU"}

    assert moved() == {("CUMSUM", "DSP")}
    assert ("TANH", "GPU") in moved("--pin", "^TANH$=gpu")
    assert moved("--pin", "CUMSUM=DSP", "--pin", ".=CPU") == set()
    assert "not pinned" in ingot("place", branching, "--devices", "GPU", "--pin", ".=GPU").stderr


def test_quantised_ops_have_their_type_and_pay_for_conversion(folder):
    model = convert(folder / "int8.tflite", lambda x: conv(x, 0), quantize=True)
    (folder / "floats.txtpb").write_text(
        'version: 1 device { name: "GPU" transfer_overhead_us: 150 transfer_gb_per_s: 4'
        ' conversion_ns: 0.5 throughput { gflops: 200 } supports { ops: "CONV_2D" } }'
    )
    placement = place(model, *FIRST_SUPPORTED, "--hardware", folder / "floats.txtpb")
    types = [op["inference_type"] for op in placement["subgraphs"][0]["ops"]]
    assert types == ["FLOAT", "QUANTIZED_INT8", "QUANTIZED_INT8"]
    assert placement["transfer_us"] == pytest.approx(2 * (150 + IMAGE.size * (0.25 + 0.5) / 1e3))


def test_measuring_replaces_the_cpus_estimates(branching):
    estimated = place(branching, "--devices", "NNAPI")
    measured = place(branching, "--devices", "NNAPI", "--measure")
    assert [device["estimate"] for device in measured["devices"]] == [True, False]
    pairs = zip(estimated["subgraphs"][0]["ops"], measured["subgraphs"][0]["ops"], strict=True)
    for before, after in pairs:
        assert after["costs_us"]["NNAPI"] == before["costs_us"]["NNAPI"]
        assert (
            after["type"] != "CONV_2D" or 0 < after["costs_us"]["CPU"] != before["costs_us"]["CPU"]
        )


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ((), 2, "--devices GPU,CPU"),
        (("--devices", "TPU"), 2, "only CPU, GPU, NNAPI"),
        (("--devices", "GPU,gpu"), 2, "listed twice"),
        (("--devices", "GPU", "--policy", "best"), 2, "min-cost or first-supported"),
        (("--devices", "GPU", "--pin", "CONV"), 2, "PATTERN=DEVICE"),
        (("--devices", "GPU", "--pin", "(=GPU"), 2, "not a regular expression"),
        (("--devices", "GPU", "--pin", "CONV=NNAPI"), 2, "not among"),
        (("--devices", "GPU", "--pin", "nothing=GPU"), 1, "no op's name or type matches"),
    ],
)
def test_bad_options_are_refused(branching, flags, status, message):
    assert message in refusal("place", branching, *flags, status=status)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2", "found version 2"),
        ('version: 1 device { name: "A" gflop: 3 }', "no field 'gflop'"),
        ('version: 1 device { name: "A" op_overhead_us: -1 }', "device 'A': op_overhead_us"),
        ('version: 1 device { name: "A" throughput { gflops: nan } }', "gflops"),
        ('version: 1 device { name: "A" }', "can run nothing"),
        ('version: 1 device { name: "<b>" }', "expected a device's name"),
    ],
)
def test_bad_hardware_files_are_refused(branching, tmp_path, text, message):
    (tmp_path / "bad.txtpb").write_text(text)
    said = refusal("place", branching, "--devices", "GPU", "--hardware", tmp_path / "bad.txtpb")
    assert "bad.txtpb" in said
    assert message in said


def report(model, work, *flags):
    ingot("report", model, "-o", work / "report.html", *flags)
    page = (work / "report.html").read_text()
    return page, json.loads(re.search(r'id="facts"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def test_the_report_has_groups_buffers_and_times(branching, tmp_path):
    page, facts = report(branching, tmp_path, "--measure", *FIRST_SUPPORTED)
    graph = facts["graphs"][0]
    assert {"MUL", "MEAN"} in [{op["type"] for op in box["ops"]} for box in graph["boxes"]]
    assert all(source < target for source, target, _ in graph["links"])
    assert max(offset + size for offset, size, _, _ in facts["buffers"]) <= facts["arenaBytes"]
    assert sum(kernel["seconds"] for kernel in facts["kernels"]) > 0
    assert facts["machine"]["peak"] > 0
    assert not re.search(r"https?:|\bsrc=", page)


def test_a_model_that_cannot_be_compiled_is_still_drawn(with_flex, tmp_path):
    model = tmp_path / "unknown.tflite"
    model.write_bytes(with_flex.read_bytes().replace(b"FlexErf", b"FlexOdd"))
    _, facts = report(model, tmp_path)
    assert "FlexOdd" in facts["problem"]
    assert sum(len(box["ops"]) for box in facts["graphs"][0]["boxes"]) == 4
    assert "FlexOdd" in refusal("report", model, "--measure", "-o", tmp_path / "other.html")
    assert not (tmp_path / "other.html").exists()


@pytest.fixture(scope="module")
def hostile(folder):
    graph = tf.Graph()
    with graph.as_default():
        tf.tanh(tf.compat.v1.placeholder(tf.float32, [4], "x"))
    graph_def = graph.as_graph_def()
    graph_def.node[0].name = graph_def.node[1].input[0] = HOSTILE
    graph_def.node[1].name = HOSTILE + "2"
    (folder / "hostile.pb").write_bytes(graph_def.SerializeToString())
    return folder / "hostile.pb"


def test_names_stay_text(hostile, tmp_path):
    page, facts = report(hostile, tmp_path)
    assert facts["graphs"][0]["boxes"][0]["name"] == HOSTILE
    assert "<img" not in page
    assert run_partitions(hostile, {HOSTILE: np.ones(4, np.float32)}, "--devices", "GPU") == 1
    dot = ingot("report", hostile, "--emit", "dot").stdout
    assert dot == ingot("compile", hostile, "--emit", "dot").stdout
    drawing = command("dot", "-Tsvg", input=dot).stdout
    assert HOSTILE in [html.unescape(text) for text in re.findall(r">([^<]*)</text>", drawing)]


# Uses each control, then leaves what it found in the title.
EXERCISE = """<script>
const click = (selector) => document.querySelector(selector).dispatchEvent(new Event("click"));
["#zoom-out", "#widen", "#widen", ".box:last-of-type", "#rows tr", "th button"].forEach(click);
byId("find").value = "a";
byId("find").oninput();
const counts = [".box", ".mark", "#rows tr", "img"];
document.title = "counts " + counts.map((s) => document.querySelectorAll(s).length).join(" ");
</script>"""


def counts_in_chromium(model, work, *flags):
    page, _ = report(model, work, *flags)
    (work / "report.html").write_text(page.replace("</body>", EXERCISE + "</body>"))
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--enable-logging=stderr", f"--user-data-dir={work / 'profile'}"]
    done = command("chromium", *options, "--dump-dom", (work / "report.html").as_uri(), timeout=120)
    assert "CONSOLE" not in done.stderr
    return [int(word) for word in re.search(r"<title>counts ([\d ]+)", done.stdout)[1].split()]


@pytest.mark.slow
def test_the_page_works_in_a_browser(branching, with_loop, hostile, tmp_path):
    for model in (branching, with_loop, hostile):
        boxes, marks, rows, images = counts_in_chromium(model, tmp_path, "--measure")
        assert min(boxes, marks, rows) > 0
        assert images == 0
