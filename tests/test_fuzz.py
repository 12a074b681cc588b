"""The fuzz targets on seeded mutations of valid inputs, and on what fuzzing has found."""

import pytest

import fuzz_seeds
import harness

REPLAY = harness.INGOT.with_name("fuzz_replay")
FINDS = harness.ROOT / "tests" / "fuzz" / "finds"
MUTATIONS = {
    "binary": 200,
    "text": 100,
    "numpy": 500,
    "checkpoint": 100,
    "compile": 40,
    "tflite": 100,
    "onnx": 40,
    "stablehlo": 40,
    "tools": 20,
    "options": 100,
}

pytestmark = pytest.mark.skipif(not REPLAY.exists(), reason="`make test` builds fuzz_replay")


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    fuzz_seeds.write_seeds(folder)
    return folder


@pytest.mark.parametrize("target", MUTATIONS)
def test_mutations(seeds, target):
    files = sorted((seeds / target).iterdir())
    lines = harness.command(REPLAY, target, MUTATIONS[target], *files).stdout.splitlines()
    assert lines == [f"{file.name}: accepted" for file in files]


@pytest.mark.parametrize("find", sorted(FINDS.glob("*/*")), ids=lambda path: path.name)
def test_finds(find):
    assert harness.command(REPLAY, find.parent.name, 0, find).stdout.startswith(find.name)
