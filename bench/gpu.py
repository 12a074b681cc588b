"""Ingot's CUDA code against cuDNN and cuBLAS: `python -m bench.gpu`. It prints a table in Markdown.

Both sides compute in float32, without tensor cores, as one captured graph, on buffers that are on
the GPU already. Both must agree with TensorFlow.
"""

import argparse
import json
import sys
from pathlib import Path

from bench.models import CACHE, MODELS, ROOT, Model
from bench.tools import EngineError, execute, log

NETWORKS = ["mobilenet_v2", "resnet50", "transformer"]
NETWORK_TARGET, MATMUL_TARGET = 1.2, 0.8  # times the libraries' speed


def build(model: Model, ingot: Path, architecture: str) -> Path:
    folder = CACHE / "gpu" / model.name
    nvcc = ["nvcc", f"-arch={architecture}"]
    if not model.exported:
        execute(sys.executable, "-m", "bench.export", model.name, cwd=ROOT)
    placing = ["--devices", "CUDA", "--policy", "first-supported", "--nvcc", " ".join(nvcc)]
    execute(ingot, "compile", model.saved_model, "-o", folder / "model", *placing)
    execute(sys.executable, "-m", "bench.gpu_layers", model.name, folder, cwd=ROOT)
    sources = [ROOT / "bench/native/gpu.cu", folder / "model.o", "-lcudnn", "-lcublas"]
    flags = ["-O2", "--Werror=all-warnings", f"-DINPUTS={len(model.shapes)}", "-I", folder]
    execute(*nvcc, *flags, *sources, "-o", folder / "race")
    return folder


def row(model: Model, found: dict[str, float]) -> str:
    for side in ("ingot", "libraries"):
        if not found[f"{side}_error"] <= model.tolerance:
            raise EngineError(f"{model.title}: {side} is off by {found[f'{side}_error']:.3g}")
    target = NETWORK_TARGET if model.name in NETWORKS else MATMUL_TARGET
    verdict = f"{found['libraries_ms'] / found['ingot_ms']:.2f}x | {target}x"
    return f"| {model.title} | {found['ingot_ms']:.3f} | {found['libraries_ms']:.3f} | {verdict} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("models", nargs="*", default=[*NETWORKS, "matmul"])
    parser.add_argument("--ingot", type=Path, default=ROOT / "build/ingot")
    parser.add_argument("--arch", default="native", help="as nvcc takes it, such as sm_86")
    parser.add_argument("--build-only", action="store_true", help="needs no GPU")
    options = parser.parse_args()
    rows = [
        "| Model | Ingot, ms | cuDNN and cuBLAS, ms | Ingot's speed | Target |",
        "|---|--:|--:|---|---|",
    ]
    for name in options.models:
        log(f"building {name}")
        folder = build(MODELS[name], options.ingot, options.arch)
        if not options.build_only:
            found = json.loads(execute(folder / "race", cwd=folder).stdout)
            rows.append(row(MODELS[name], found))
    if not options.build_only:
        print(f"On {found['gpu']}:\n", *rows, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except EngineError as error:
        sys.exit(str(error))
