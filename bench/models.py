"""What the benchmark runs, and where each model's files are kept."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("INGOT_CACHE", USER_CACHE / "ingot-dev"))
# Raise the number when a network or a conversion changes.
MODEL_CACHE = CACHE / "models-1"


@dataclass(frozen=True)
class Size:
    """A dimension of every input that one object takes at any size within bounds."""

    name: str
    axis: int
    least: int
    most: int


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    network: str  # a key of networks.NETWORKS, or the folder of a trained model's file
    shapes: dict[str, tuple[int, ...]]
    options: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 1e-4  # as a share of the largest output; for int8, in steps
    int8: bool = False
    dynamic_range: bool = False  # int8 weights, and activations that are quantised as it runs
    threaded: bool = False  # also timed on two cores
    from_jax: bool = False  # also as Keras on JAX exports it
    openvino_reads: str = "saved_model"  # the form that OpenVINO runs fastest
    sizes: tuple[Size, ...] = ()
    repository: str = ""  # on Hugging Face, of a trained model; every engine then reads ONNX
    published_as: str = ""  # the ONNX file there; without one, PyTorch exports the model
    weights_from: str = ""  # the repository whose weights a Keras network takes; it is fed photos
    quantize: str = ""  # the mode in which Ingot rounds the float model
    peers_run: "Model | None" = None  # as they have no such option
    decodes: bool = False  # a call is so many steps of examples/generate

    @property
    def folder(self) -> Path:
        """Holds inputs.npz, expected.npz, and the model in each engine's format."""
        return MODEL_CACHE / self.name

    @property
    def saved_model(self) -> Path:
        """Models that differ only in their sizes share one, which leaves those open."""
        if self.dynamic_range:
            return MODEL_CACHE / self.network / "saved_model"
        return (MODEL_CACHE / f"open_{self.network}" if self.sizes else self.folder) / "saved_model"

    @property
    def onnx(self) -> Path:
        return (MODEL_CACHE / self.network if self.repository else self.folder) / "model.onnx"

    @property
    def quantized(self) -> bool:
        """Every engine then reads the .tflite."""
        return self.int8 or self.dynamic_range

    @property
    def open_shapes(self) -> dict[str, tuple[int | None, ...]]:
        axes = {size.axis for size in self.sizes}
        return {
            name: tuple(None if axis in axes else dim for axis, dim in enumerate(shape))
            for name, shape in self.shapes.items()
        }

    @property
    def exporter(self) -> str:
        """The module that writes its files."""
        return "bench." + (
            "decoder" if self.decodes else "trained" if self.repository else "export"
        )

    @property
    def is_keras_float(self) -> bool:
        """And of one size, so that tfcompile can build it."""
        return not (self.quantized or self.sizes or self.repository or self.decodes)

    @property
    def exported(self) -> bool:
        last_files = [
            "expected.npz",
            *["float/expected.npz"] * (self in INT8),
            *["from_jax"] * self.from_jax,
        ]
        return all((self.folder / name).exists() for name in last_files)


def texts() -> list[str]:
    """English of several kinds and lengths, model-written."""
    return (ROOT / "bench/texts.txt").read_text().splitlines()


def image(height: int, width: int, channels: int = 3) -> dict[str, tuple[int, ...]]:
    return {"x": (1, height, width, channels)}


def text(tokens: int) -> dict[str, tuple[int, ...]]:
    return dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), (1, tokens))


def deep(name: str, title: str, threaded: bool = False) -> Model:
    return Model(name, title, name, image(224, 224), tolerance=1e-3, threaded=threaded)


def quantized(name: str, steps: int) -> Model:
    model = next(model for model in FLOAT if model.name == name)
    title = f"{model.title}, int8"
    return replace(
        model, name=f"{name}_int8", title=title, int8=True, tolerance=steps, threaded=False
    )


def dynamic(name: str, tolerance: float) -> Model:
    model = next(model for model in FLOAT if model.name == name)
    model = replace(model, name=f"{name}_dynamic", title=f"{model.title}, dynamic range")
    return replace(model, dynamic_range=True, tolerance=tolerance, threaded=False, from_jax=False)


FLOAT = [
    Model("mlp", "MLP", "mlp", {"x": (1, 48)}),
    Model("mlp_batch64", "MLP, batch 64", "mlp", {"x": (64, 48)}),
    Model("ds_cnn", "DS-CNN", "ds_cnn", image(49, 10, 1)),
    Model("resnet8", "ResNet-8", "small_resnet", image(32, 32)),
    Model("lstm", "LSTM", "lstm", {"x": (1, 50, 40)}, openvino_reads="model.onnx"),
    Model("gru", "GRU", "gru", {"x": (1, 50, 40)}),
    Model(
        "transformer",
        "Transformer",
        "transformer",
        {"x": (1, 128, 256)},
        threaded=True,
        from_jax=True,
    ),
    Model("unet", "U-Net", "unet", image(96, 96)),
    deep("mobilenet_v2", "MobileNetV2", threaded=True),
    deep("efficientnet_b0", "EfficientNet-B0"),
    deep("resnet50", "ResNet-50", threaded=True),
]

FAMILIES = [
    Model("segmenter", "Segmenter, 17 classes", "segmenter", image(128, 160)),
    Model("temporal", "Gated 1-D convolutions", "temporal", {"x": (1, 1000, 3)}),
    Model("convnext", "ConvNeXt, 40-80-160", "convnext", image(96, 96)),
    Model("upscaler", "Upscaler, 3x", "upscaler", image(64, 64, 1)),
    Model("decoder", "Causal decoder, 600 tokens", "decoder", {"x": (1, 600, 96)}),
]

# Engines round differently at each layer. Random weights would amplify that in a deep network.
INT8 = [
    quantized("ds_cnn", 2),
    quantized("resnet8", 2),
    replace(
        quantized("mobilenet_v2", 8),
        name="trained_mobilenet_v2_int8",
        weights_from="timm/mobilenetv2_100.ra_in1k",
    ),
]

# The shapes of MLPerf Tiny, for bench.firmware.
TINY = [
    INT8[0],
    Model("wake_words_int8", "Wake words, int8", "mobilenet_v1", image(96, 96), int8=True),
    INT8[1],
]

DYNAMIC = [
    dynamic("transformer", 0.03),
    dynamic("resnet50", 0.3),
    dynamic("unet", 0.05),
    dynamic("lstm", 0.03),
]

MATMUL = [
    Model(
        "matmul",
        "Matmul 3000x5000x4000",
        "matmul",
        {"a": (3000, 5000), "b": (5000, 4000)},
        threaded=True,
    )
]

# Other widths and odd sizes. They show whether the cost model generalises: do not tune on them.
HELD_OUT = [
    Model(
        "held_out_mobilenet",
        "MobileNetV2 0.75, 161x193",
        "mobilenet_v2",
        image(161, 193),
        {"alpha": 0.75},
        tolerance=1e-3,
    ),
    Model(
        "held_out_resnet",
        "ResNet 24-40-72-136, 57x45",
        "small_resnet",
        image(57, 45),
        {"widths": (24, 40, 72, 136)},
    ),
    Model(
        "held_out_transformer",
        "Transformer 3x168, 77 tokens",
        "transformer",
        {"x": (1, 77, 168)},
        {"blocks": 3, "heads": 3, "hidden": 600},
    ),
]

# Each is built twice: for exactly this size, and for the whole range.
SIZED = [
    Model(
        f"transformer_at_{tokens}",
        f"Transformer for 1..512 tokens, at {tokens}",
        "transformer",
        {"x": (1, tokens, 256)},
        sizes=(Size("tokens", 1, 1, 512),),
    )
    for tokens in (8, 32, 128, 512)
] + [
    Model(
        f"unet_at_{height}",
        f"U-Net for up to 256x320, at {height}x{width}",
        "unet",
        image(height, width),
        sizes=(Size("height", 1, 8, 256), Size("width", 2, 8, 320)),
    )
    for height, width in ((64, 64), (120, 160), (256, 320))
]

# One object takes every length.
MINILM = [
    Model(
        f"minilm_at_{tokens}",
        f"MiniLM for 1..512 tokens, at {tokens}",
        "minilm",
        text(tokens),
        sizes=(Size("tokens", 1, 1, 512),),
        repository="Xenova/all-MiniLM-L6-v2",
        published_as="onnx/model.onnx",
    )
    for tokens in (8, 32, 128, 512)
]

MINILM_INT8 = Model(
    "minilm_int8",
    "MiniLM at 128 tokens, the published int8 file",
    "minilm_int8",
    text(128),
    tolerance=0.1,
    repository=MINILM[0].repository,
    published_as="onnx/model_quantized.onnx",
)
MINILM_QUANTIZED = replace(
    MINILM_INT8,
    name="minilm_quantized",
    title="MiniLM at 128 tokens, --quantize int8-dynamic",
    network=MINILM[0].network,
    published_as=MINILM[0].published_as,
    quantize="int8-dynamic",
    peers_run=MINILM_INT8,
)

DISTILGPT2 = Model(
    "distilgpt2",
    "distilgpt2, 16 tokens with int8 weights",
    "distilgpt2",
    {"tokens": (16,)},
    tolerance=0.02,
    quantize="int8-weights",
    decodes=True,
)

TRAINED = [
    Model(name, title, name, {"x": shape}, tolerance=1e-3, repository=repository)
    for name, title, shape, repository in (
        ("resnet18", "ResNet-18", (1, 3, 224, 224), "timm/resnet18.a1_in1k"),
        ("dinov2_small", "DINOv2-small", (1, 3, 224, 224), "facebook/dinov2-small"),
        ("whisper_tiny", "whisper-tiny's encoder", (1, 80, 3000), "openai/whisper-tiny"),
    )
]

GROUPS = {
    "float": FLOAT,
    "families": FAMILIES,
    "held_out": HELD_OUT,
    "int8": INT8,
    "dynamic": DYNAMIC,
    "matmul": MATMUL,
    "sized": SIZED,
    "minilm": MINILM,
    "quantized": [MINILM_INT8, MINILM_QUANTIZED, DISTILGPT2],
    "trained": TRAINED,
}
MODELS = {model.name: model for group in GROUPS.values() for model in group}
