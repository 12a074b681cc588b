"""The engines: which run on which model, and how each gets its form of the model."""

import argparse
import ctypes
import json
import platform
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench import tfcompile
from bench.models import CACHE, FLOAT, ROOT, Model
from bench.race import Entry, Runnable
from bench.tools import EngineError, execute

PEERS = {
    "tfcompile": "tfcompile",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "litert": "LiteRT",
    "llama": "llama.cpp",
}
INGOTS = [
    "ingot",
    "ingot_tflite",  # on that form of a float model
    "ingot_onnx",
    "ingot_jax",
    "ingot_auto",  # with `--cpu auto`
    "ingot_varying",  # for a range of sizes
    "ingot_exact",  # with `--exact`
    "ingot_float",  # on the float model that an int8 one was made from
    "ingot_avx2",  # for a CPU without VNNI
    "ingot_float_avx2",
    "baseline",  # another build of Ingot
]
ENGINES = [*INGOTS, *PEERS, "fma", "read"]  # the last two are yardsticks
AVX2 = "x86-64-v3"
LLAMA = CACHE / "llama"
NATIVE = ROOT / "bench/native"


def entries(model: Model) -> list[Entry]:
    """Everything that can be timed on a model."""
    if model.decodes:
        return [Entry(engine, 1) for engine in ("ingot", "llama", "read")]
    if model.repository:
        return [Entry(engine, 1) for engine in ("ingot", "onnxruntime", "openvino", "fma")]
    if model.sizes:
        return [Entry("ingot", 1), Entry("ingot_varying", 1)]
    if model.quantized:
        names = ["ingot", "ingot_auto", "baseline", "openvino", "litert"]
        if model.int8:
            names += ["ingot_exact", "ingot_float"]
            names += ["ingot_avx2", "ingot_float_avx2"] * (platform.machine() == "x86_64")
        return [Entry(engine, 1) for engine in names]
    single = ["ingot", "baseline", "tfcompile", "onnxruntime", "openvino", "litert", "fma"]
    single += ["ingot_tflite", "ingot_onnx"] * (model in FLOAT) + ["ingot_jax"] * model.from_jax
    double = ["ingot", "baseline", "onnxruntime", "openvino", "litert", "fma"] * model.threaded
    return [Entry(engine, 1) for engine in single] + [Entry(engine, 2) for engine in double]


def code_bytes(object_file: Path) -> int:
    sections = execute("size", "-A", object_file).stdout
    return sum(int(size) for size in re.findall(r"^\.text\S*\s+(\d+)", sections, re.MULTILINE))


def summary_facts(summary: str) -> dict[str, float]:
    """The weights' size and the work, as far as `ingot compile` printed them."""
    facts: dict[str, float] = {}
    if weights := re.search(r"^weights .*?(\d+) (?:bytes|B)", summary, re.MULTILINE):
        facts["weight_bytes"] = int(weights[1])
    if work := re.search(r"^work +([\d.]+) ([kMGT]?)FLOP", summary, re.MULTILINE):
        facts["flops"] = float(work[1]) * 1000 ** " kMGT".index(work[2] or " ")
    return facts


def size_flags(model: Model, varying: bool) -> list[str]:
    """Names the model's sizes, and gives each its range, or else the value that it has here."""
    flags = []
    names = {size.axis: f"{{{size.name}}}" for size in model.sizes}
    for name, shape in model.shapes.items() if model.sizes or model.published_as else ():
        dims = (names.get(axis, str(dim)) for axis, dim in enumerate(shape))
        flags += ["--feed", f"{name}={'x'.join(dims)}"]
    for size, value in zip(model.sizes, size_values(model), strict=True):
        flags += ["--dim", f"{size.name}={f'{size.least}..{size.most}' if varying else value}"]
    return flags


def size_values(model: Model) -> list[int]:
    return [next(iter(model.shapes.values()))[size.axis] for size in model.sizes]


def plain_adapter(threads: int, sizes: list[int]) -> list[object]:
    values = ",".join(map(str, sizes)) or 0
    return [NATIVE / "ingot.c", f"-DTHREADS={threads}", f"-DSIZES={values}"]


def counts(decoder: Model) -> dict[str, int]:
    return dict(json.loads((decoder.folder / "counts.json").read_text()))


def decoder_defines(model: Model) -> list[str]:
    return [f"-DTOKENS={model.shapes['tokens'][0]}", f"-DWORDS={counts(model)['words']}"]


@dataclass
class Builder:
    """Ingot's models are built anew for each run, in `work`. The peers' forms are cached."""

    ingot: Path
    ingot_flags: list[str]
    work: Path
    baseline: Path | None = None

    def runnable(self, model: Model, entry: Entry) -> Runnable:
        if model.peers_run and entry.engine in PEERS:
            return replace(self.runnable(model.peers_run, entry), checked_as=model.peers_run)
        tflite = model.folder / "model.tflite"
        usual = model.onnx if model.repository else tflite if model.quantized else model.saved_model
        match entry.engine:
            case "ingot" | "ingot_varying":
                return self.compile(entry, self.ingot, usual, model)
            case "ingot_tflite":
                return self.compile(entry, self.ingot, tflite, model)
            case "ingot_onnx":
                return self.compile(entry, self.ingot, model.onnx, model)
            case "ingot_jax":
                return self.compile(entry, self.ingot, model.folder / "from_jax", model)
            case "ingot_auto":
                return self.compile(entry, self.ingot, usual, model, cpu="auto")
            case "ingot_exact":
                built = self.compile(entry, self.ingot, usual, model, more=["--exact"])
                return replace(built, checked_as=replace(model, tolerance=0))
            case "ingot_avx2":
                return self.compile(entry, self.ingot, usual, model, cpu=AVX2)
            case "ingot_float" | "ingot_float_avx2":
                cpu = AVX2 if entry.engine == "ingot_float_avx2" else None
                built = self.compile(entry, self.ingot, model.saved_model, model, cpu)
                floats = replace(model, name=f"{model.name}/float", tolerance=1e-4)
                return replace(built, checked_as=floats)
            case "baseline":
                assert self.baseline
                return self.compile(entry, self.baseline.resolve(), usual, model)
            case "tfcompile":
                tfcompile.build_once(model)
                return Runnable(
                    "native", tfcompile.library_path(model), tfcompile.worker_environment()
                )
            case "onnxruntime":
                return Runnable("onnxruntime", model.onnx)
            case "openvino" if model.published_as and not model.sizes:
                return Runnable("openvino_fixed", usual)
            case "openvino" if model.repository or model.quantized:
                return Runnable("openvino", usual)
            case "openvino":
                return Runnable("openvino", model.folder / model.openvino_reads)
            case "litert":
                return Runnable("litert", tflite)
            case "llama":
                return self.llama(model)
            case "read":
                return self.read_loop(model)
            case _:
                return self.fma_loop()

    def compile(
        self,
        entry: Entry,
        ingot: Path,
        source: Path,
        model: Model,
        cpu: str | None = None,
        more: Sequence[str] = (),
    ) -> Runnable:
        threads = entry.threads
        flags = [*more, *(["--threads", str(threads)] if threads > 1 else [])]
        flags += size_flags(
            model, varying=entry.engine == "ingot_varying" or bool(model.repository)
        )
        flags += ["--quantize", model.quantize] * bool(model.quantize)
        builder = replace(self, ingot=ingot)
        if cpu:
            others = argparse.ArgumentParser(allow_abbrev=False)
            others.add_argument("--cpu")
            builder.ingot_flags = [*others.parse_known_args(self.ingot_flags)[1], "--cpu", cpu]
        adapter = plain_adapter(threads, size_values(model))
        if model.decodes:
            flags += ["--signature", "all", "--feed", "tokens={length}", "--dim", "length=1..1024"]
            adapter = [NATIVE / "decode.c", *decoder_defines(model)]
        return builder.library(f"{entry.engine}-{threads}", source, flags, adapter)

    def library(
        self, name: str, source: Path, flags: list[str], adapter: Sequence[object] = ()
    ) -> Runnable:
        """Compiles a model, and links it with a source that has the functions of engine.h."""
        folder = self.work / name
        folder.mkdir()
        start = time.perf_counter()
        said = execute(
            self.ingot, "compile", source, "-o", folder / "model", *self.ingot_flags, *flags
        )
        compile_seconds = time.perf_counter() - start
        execute(
            *("cc", "-O2", "-fPIC", "-shared", "-pthread", f"-I{folder}"),
            *(adapter or plain_adapter(1, [])),
            *(folder / "model.o", "-o", folder / "model.so"),
        )
        arena = re.findall(r"#define MODEL_ARENA_BYTES (\d+)", (folder / "model.h").read_text())
        summary = said.stdout + said.stderr
        facts = {
            "compile_seconds": compile_seconds,
            "arena_bytes": int(arena[0]),
            "code_bytes": code_bytes(folder / "model.o"),
        } | summary_facts(summary)
        return Runnable("native", folder / "model.so", facts=facts, summary=summary)

    def llama(self, model: Model) -> Runnable:
        if not (LLAMA / "include/llama.h").exists():
            raise EngineError("llama.cpp is not installed; scripts/setup bench does that")
        library = self.work / "llama.so"
        execute(
            *("cc", "-O2", "-fPIC", "-shared", f"-I{LLAMA}/include", NATIVE / "llama.c"),
            *(*decoder_defines(model), f'-DGGUF="{model.folder}/model.gguf"'),
            *(f"-L{LLAMA}/lib", f"-Wl,-rpath,{LLAMA}/lib", "-lllama", "-o", library),
        )
        return Runnable("native", library)

    def read_loop(self, model: Model) -> Runnable:
        """For each token, it reads a byte for each weight that the token is multiplied by."""
        library, ours = self.work / "read.so", self.work / "ingot-1/model.so"
        if not ours.exists():
            raise EngineError("the loop reads Ingot's weights, which were not built")
        size, (tokens,) = counts(model)["weights"], model.shapes["tokens"]
        flags = ["-O2", "-march=native", "-fPIC", "-shared"]
        flags += [f"-DBYTES={size}", f"-DPASSES={tokens}", f'-DWEIGHTS="{ours}"']
        execute("cc", *flags, NATIVE / "read.c", "-o", library)
        return Runnable("yardstick", library, facts={"bytes": size * tokens})

    def fma_loop(self) -> Runnable:
        library = self.work / "fma.so"
        if not library.exists():
            flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fPIC", "-shared", "-pthread"]
            execute("cc", *flags, NATIVE / "fma.c", "-o", library)
        flops = ctypes.CDLL(str(library)).fma_flops
        flops.restype = ctypes.c_double
        return Runnable("yardstick", library, facts={"flops": flops()})
