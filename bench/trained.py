"""Writes a trained model's files: `python -m bench.trained MODEL...`.

The ONNX file is downloaded, or exported by PyTorch. ONNX Runtime gives the expected outputs.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from bench.models import CACHE, MODELS, ROOT, Model, texts
from bench.tools import execute

PYTORCH = CACHE / "torch/bin/python"


def write_onnx(model: Model, path: Path, *exporter_flags: str) -> None:
    if model.published_as:
        shutil.copyfile(hf_hub_download(model.repository, model.published_as), path)
    else:
        execute(PYTORCH, "-m", "bench.pytorch", model.name, path, *exporter_flags, cwd=ROOT)


def tokenized(model: Model) -> dict[str, np.typing.NDArray[np.int64]]:
    """The inputs for each text, along a new first axis."""
    tokenizer = Tokenizer.from_file(hf_hub_download(model.repository, "tokenizer.json"))
    _, length = model.shapes["input_ids"]
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    rows = [(row.ids, row.attention_mask, row.type_ids) for row in tokenizer.encode_batch(texts())]
    return dict(zip(model.shapes, np.array(rows, np.int64).swapaxes(0, 1)[:, :, None], strict=True))


def samples(model: Model) -> dict[str, np.typing.NDArray[np.generic]]:
    rng = np.random.default_rng(0)
    if "x" in model.shapes:
        return {"x": rng.standard_normal(model.shapes["x"], np.float32)}
    words = rng.integers(1000, 30000, model.shapes["input_ids"])
    return dict(zip(model.shapes, (words, np.ones_like(words), np.zeros_like(words)), strict=True))


def export(model: Model) -> None:
    model.folder.mkdir(parents=True, exist_ok=True)
    if not model.onnx.exists():
        model.onnx.parent.mkdir(exist_ok=True)
        partial = model.onnx.with_name("partial.onnx")
        write_onnx(model, partial)
        partial.rename(model.onnx)
    inputs = samples(model)
    np.savez(model.folder / "inputs.npz", **inputs)
    session = onnxruntime.InferenceSession(model.onnx, providers=["CPUExecutionProvider"])
    if model.quantize:
        rows = tokenized(model)
        feeds = (dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True))
        np.savez(model.folder / "texts.npz", **rows, y=[session.run(None, x)[0] for x in feeds])
    np.savez(model.folder / "expected.npz", y=session.run(None, inputs)[0])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        export(MODELS[name])
