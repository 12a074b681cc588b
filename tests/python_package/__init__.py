"""The Python package, as the CMake build leaves it with INGOT_PYTHON."""

import sys

import harness

FOLDER = harness.BUILD / "python"
assert FOLDER.is_dir(), f"{FOLDER} is missing: run `make python`"
sys.path.insert(0, str(FOLDER))
