"""Hugging Face's generate(), exported whole as its manual has it, writes the same tokens."""

import runpy

import numpy as np
import pytest
import tensorflow as tf

import harness

pytestmark = pytest.mark.slow
WHISPER = {"repo_id": "openai/whisper-tiny", "revision": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"}


@pytest.fixture(scope="module")
def transformers():
    import transformers

    return transformers


def export(model, folder, inputs, open_axis=None, **settings):
    """Saves generate() for XLA, and returns it."""

    @tf.function(jit_compile=True)
    def serve(**tensors):
        return {"tokens": model.generate(**tensors, **settings)}

    def spec(name, x):
        shape = [None if axis == open_axis else size for axis, size in enumerate(x.shape)]
        return tf.TensorSpec(shape, x.dtype, name)

    module = tf.Module()
    module.weights = list(model.variables)
    signature = serve.get_concrete_function(**{name: spec(name, x) for name, x in inputs.items()})
    tf.saved_model.save(module, str(folder), signatures=signature)
    return signature


@pytest.mark.parametrize(
    "settings",
    [
        {"num_beams": 3, "repetition_penalty": 1.3, "min_length": 8},
        {"do_sample": True, "top_k": 10, "top_p": 0.9, "temperature": 0.7, "seed": [1, 2]},
    ],
    ids=["beams", "sampling"],
)
def test_ways_of_searching(transformers, settings, tmp_path, rng):
    sizes = {"vocab_size": 50, "n_positions": 32, "n_embd": 16, "n_layer": 1, "n_head": 2}
    tokens = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    model = transformers.TFGPT2LMHeadModel(transformers.GPT2Config(**sizes, **tokens))
    model.build_in_name_scope()
    model.set_weights([rng.normal(0, 0.5, weight.shape) for weight in model.weights])
    ids = np.int32([[0, 0, 5, 9, 11], [7, 8, 20, 31, 4]])
    inputs = {"input_ids": ids, "attention_mask": np.int32(ids > 0)}
    generate = export(model, tmp_path, inputs, max_new_tokens=8, **settings)
    want = generate(**{name: tf.constant(x) for name, x in inputs.items()})
    harness.assert_all_close(harness.run(tmp_path, inputs), want)


def test_distilgpt2_with_prompts_of_any_length(tmp_path):
    example = runpy.run_path(str(harness.ROOT / "examples/generate/export.py"))
    model, tokenizer = example["load_model"](), example["load_tokenizer"]()
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    prompts = ["The secret of a good compiler is", "In 1969, the crew"]
    inputs = {k: np.int32(x) for k, x in tokenizer(prompts, padding=True).items()}
    settings = {"max_new_tokens": 16, "pad_token_id": tokenizer.eos_token_id}
    export(model, tmp_path, inputs, open_axis=1, **settings)
    want = model.generate(**{k: tf.constant(x) for k, x in inputs.items()}, **settings)
    sizes = [f"--feed={name}=2x{{length}}" for name in inputs]
    got = harness.run(tmp_path, inputs, *sizes, "--dim", "length=1..32")["tokens"]
    print(*tokenizer.batch_decode(got), sep="\n")
    harness.assert_close(got, want)


def test_whisper_tiny(transformers, tmp_path):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from transformers.modeling_tf_pytorch_utils import load_pytorch_state_dict_in_tf2_model

    config = transformers.WhisperConfig.from_json_file(
        hf_hub_download(filename="config.json", **WHISPER)
    )
    model = transformers.TFWhisperForConditionalGeneration(config)
    model.build_in_name_scope()
    weights = load_file(hf_hub_download(filename="model.safetensors", **WHISPER))
    model = load_pytorch_state_dict_in_tf2_model(model, weights)
    seconds = np.arange(3 * 16000) / 16000
    melody = np.sin(2 * np.pi * 220 * 2 ** (seconds // 0.25 % 5 / 6) * seconds) / 3
    inputs = dict(transformers.WhisperFeatureExtractor()(melody, sampling_rate=16000))
    inputs = {name: np.float32(x) for name, x in inputs.items()}
    settings = {"max_new_tokens": 14, "min_length": 12}
    export(model, tmp_path, inputs, **settings)
    want = model.generate(tf.constant(inputs["input_features"]), **settings).numpy()[0]
    got = harness.run(tmp_path, inputs)["tokens"][0]
    print(got)
    # An eager run stops at the end of the text, and a graph pads from there on.
    assert len(want) >= 12 and set(got[len(want) :]) <= {config.pad_token_id}
    harness.assert_close(got[: len(want)], want)
