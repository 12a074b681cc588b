"""Whole Keras networks: they match TensorFlow, and their C is clean and stays in its buffers."""

import functools

import numpy as np
import pytest

import harness
from bench.models import FLOAT, MODELS

QUICK = ["mlp", "transformer", "mobilenet_v2"]
OTHERS = [model.name for model in FLOAT if model.name not in QUICK]


def slow(names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


# Every buffer is a heap block of its exact size, and the input and output have only a float's
# alignment.
PROGRAM = """
#define _POSIX_C_SOURCE 200112L
#include "model.h"
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  void *arena = NULL;
  float *x = malloc(sizeof(float) * (1 + INPUTS)), *y = malloc(sizeof(float) * (1 + OUTPUTS));
  FILE *in = fopen("x.bin", "rb"), *out = fopen("y.bin", "wb");
  int failed = posix_memalign(&arena, MODEL_ARENA_ALIGN, MODEL_ARENA_BYTES) ||
               fread(x + 1, sizeof(float), INPUTS, in) != INPUTS ||
               model_run(arena, x + 1, y + 1) ||
               fwrite(y + 1, sizeof(float), OUTPUTS, out) != OUTPUTS;
  free(arena);
  free(x);
  free(y);
  return fclose(in) | fclose(out) | failed;
}
"""


class Compiled:
    """A network as a SavedModel, TensorFlow's result for one input, and Ingot's files."""

    def __init__(self, name, folder):
        from bench import networks

        model = MODELS[name]
        network = networks.build(model.network, model.shapes)
        network.export(folder / "saved_model", verbose=False)
        self.folder = folder
        self.tolerance = model.tolerance
        self.x = networks.sample(np.random.default_rng(0), model.shapes["x"])
        self.y = network(self.x).numpy()
        harness.ingot(
            "compile", folder / "saved_model", "--batch", len(self.x), "-o", folder / "model"
        )

    def check(self, *sources, compiler="cc", flags=()):
        self.x.tofile(self.folder / "x.bin")
        (self.folder / "main.c").write_text(PROGRAM)
        flags = [f"-DINPUTS={self.x.size}", f"-DOUTPUTS={self.y.size}", *flags]
        harness.build_and_run(
            self.folder / "main", "main.c", *sources, compiler=compiler, flags=flags
        )
        y = np.fromfile(self.folder / "y.bin", np.float32).reshape(self.y.shape)
        harness.assert_close(y, self.y, self.tolerance)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return functools.cache(lambda name: Compiled(name, tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize("name", QUICK + slow(OTHERS))
def test_object_matches_tensorflow(compiled, name):
    compiled(name).check("model.o")


@pytest.mark.parametrize("name", QUICK + slow(OTHERS))
def test_object_needs_only_the_memory_functions(compiled, name):
    needed = harness.undefined_symbols(compiled(name).folder / "model.o")
    assert needed <= harness.MEMORY_FUNCTIONS


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("name", QUICK[:2] + slow(QUICK[2:] + OTHERS))
def test_source_is_clean_under_warnings_and_sanitizers(compiled, name, compiler):
    compiled(name).check("model.c", compiler=compiler, flags=["-O1"])


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("name", ["mlp", *slow(QUICK[1:] + OTHERS)])
def test_source_has_no_warnings_at_other_levels(compiled, name, compiler, level):
    flags = [*harness.STRICT_FLAGS, level, "-c", "model.c", "-o", "unused.o"]
    harness.command(compiler, *flags, cwd=compiled(name).folder)
