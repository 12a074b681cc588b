"""What jax.export writes agrees with JAX, for the pinned version and for a much later one."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import harness

CACHE = Path(os.environ.get("INGOT_CACHE", Path.home() / ".cache" / "ingot-dev"))
LATER_JAX = CACHE / "jax"
# Read from the text, so that collecting the tests does not load JAX.
FUNCTIONS = re.findall(r'^case\(\s*"(\w+)"', Path(__file__).with_name("cases.py").read_text(), re.M)
NETWORKS = ["flax_residual", "flax_decoder", "flax_tagger"]
SHARE = """rounding integer_division shifts conversions gelu complex pads dynamic_slices embedding
    take_along scatters arg_best_nan cumulative sort top_k einsum conv_transposed conv_gradients
    max_pool causal_attention fourier solve scan batched_while switch composite trees platforms
    uniform sized_slices sized_formula sized_scan sized_image"""
QUICK = SHARE.split()
THE_REST = [name for name in FUNCTIONS + NETWORKS if name not in QUICK]


def export(folder, names, *paths):
    paths = [*paths, harness.ROOT / "tests", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    harness.command(sys.executable, "-m", "jax_files.export", folder, *names, env=environment)
    return folder


def check(folder, name):
    """A case whose sizes are open is compiled for its arrays' sizes, and then for ranges."""
    model = folder / f"{name}.jax"
    shown = json.loads(harness.ingot("show", model, "--json").stdout)
    names = [port["name"] for port in shown["graphs"][0]["signatures"][0]["inputs"]]
    inputs = dict(zip(names, np.load(folder / f"{name}.inputs.npz").values(), strict=True))
    wanted = list(np.load(folder / f"{name}.outputs.npz").values())
    sizes = json.loads((folder / f"{name}.sizes.json").read_text())
    for flags in [[]] + [[f"--dim={size}=1..24" for size in sizes]] * bool(sizes):
        outputs = harness.run(model, inputs, *flags)
        for (output, got), want in zip(outputs.items(), wanted, strict=True):
            harness.assert_close(got, want, name=f"{output} {flags}")


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return export(tmp_path_factory.mktemp("quick"), QUICK)


@pytest.fixture(scope="module")
def the_rest(tmp_path_factory):
    return export(tmp_path_factory.mktemp("the_rest"), THE_REST)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    if not LATER_JAX.is_dir():
        pytest.skip("`scripts/setup slow` installs a later JAX")
    return export(tmp_path_factory.mktemp("later"), FUNCTIONS + NETWORKS, LATER_JAX)


@pytest.mark.parametrize("name", QUICK)
def test_a_share(quick, name):
    check(quick, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", THE_REST)
def test_the_rest(the_rest, name):
    check(the_rest, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS + NETWORKS)
def test_from_a_later_jax(later, name):
    check(later, name)
