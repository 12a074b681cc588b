"""JAX functions, PyTorch modules, and Keras on JAX."""

import os
from pathlib import Path

import pytest

import harness
from bench.models import CACHE


@pytest.mark.slow
def test_pytorch_modules(monkeypatch):
    python = CACHE / "torch/bin/python"
    if not python.exists():
        pytest.skip("the set-up could not install PyTorch")
    monkeypatch.setenv("PYTHONPATH", str(harness.ROOT / "tests"), prepend=os.pathsep)
    harness.command(python, Path(__file__).with_name("with_pytorch.py"))
