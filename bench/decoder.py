"""Writes the files of the model that examples/generate runs: `python -m bench.decoder MODEL`.

Ingot reads that example's SavedModel, and llama.cpp a GGUF file of the same weights as Q8_0.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from bench.models import MODELS, Model, texts


def gguf_tensors(layers: Any) -> dict[str, Any]:
    """By llama.cpp's names. It takes the table of embeddings for the output layer."""
    tensors = {"token_embd.weight": layers.wte.embeddings.numpy()}
    tensors["position_embd.weight"] = layers.wpe.embeddings.numpy()
    parts = {"output_norm": layers.ln_f}
    for index, block in enumerate(layers.h):
        named = {"attn_norm": block.ln_1, "attn_qkv": block.attn.c_attn}
        named |= {"attn_output": block.attn.c_proj, "ffn_norm": block.ln_2}
        named |= {"ffn_up": block.mlp.c_fc, "ffn_down": block.mlp.c_proj}
        parts |= {f"blk.{index}.{name}": layer for name, layer in named.items()}
    for name, layer in parts.items():
        weight, bias = layer.get_weights()
        tensors |= {f"{name}.weight": np.ascontiguousarray(weight.T), f"{name}.bias": bias.ravel()}
    return tensors


def is_multiplied(name: str, tensor: Any) -> bool:
    return bool(tensor.ndim == 2 and name != "position_embd.weight")


def write_gguf(path: Path, config: Any, tensors: dict[str, Any]) -> None:
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_block_count(config.n_layer)
    writer.add_context_length(config.n_positions)
    writer.add_embedding_length(config.n_embd)
    writer.add_feed_forward_length(4 * config.n_embd)
    writer.add_head_count(config.n_head)
    writer.add_layer_norm_eps(config.layer_norm_epsilon)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in tensors.items():
        if is_multiplied(name, tensor):
            writer.add_tensor(name, gguf.quantize(tensor, q8), raw_dtype=q8)
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def export(model: Model) -> None:
    example = importlib.import_module("examples.generate.export")
    network = example.load_model()
    example.save_model(network, model.saved_model)
    tensors = gguf_tensors(network.transformer)
    write_gguf(model.folder / "model.gguf", network.config, tensors)
    multiplied = sum(tensor.size for name, tensor in tensors.items() if is_multiplied(name, tensor))
    counts = {"words": network.config.vocab_size, "weights": multiplied}
    (model.folder / "counts.json").write_text(json.dumps(counts))

    (length,) = model.shapes["tokens"]
    tokens = np.array(example.load_tokenizer().encode(texts()[0])[:length], np.int32)
    np.savez(model.folder / "inputs.npz", tokens=tokens)
    np.savez(model.folder / "expected.npz", y=network(tokens[None]).logits[0, -1])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        export(MODELS[name])
