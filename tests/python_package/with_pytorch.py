"""Checks that run in PyTorch's environment, which has no pytest. test_frameworks.py starts them."""

import os
import tempfile
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import ingot
from harness import assert_close

torch.manual_seed(0)


class Encoded(NamedTuple):
    hidden: torch.Tensor
    pooled: torch.Tensor


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.dense, self.dropout = nn.Embedding(20, 8), nn.Linear(8, 8), nn.Dropout(0.5)

    def forward(self, ids, mask, gain=1):
        hidden = self.dropout(self.dense(self.table(ids))) * mask[..., None] * gain
        return Encoded(hidden, hidden.sum(1))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x):
        self.total += x
        return self.total


def check_a_module_with_varying_sizes():
    module = Encoder()
    examples = torch.ones(1, 1, dtype=torch.int64), torch.ones(1, 1), 3
    sizes = {"feed": {"ids": (1, "n"), "mask": (1, "n")}, "dim": {"n": (1, 32)}}
    model = ingot.load(module, examples, **sizes)
    assert module.training and module.dropout.training
    for size in (1, 7, 32):
        ids, mask = torch.randint(20, (1, size)), torch.rand(1, size, requires_grad=True)
        got = model(ids, mask=mask)
        for name, want in module.eval()(ids, mask, 3)._asdict().items():
            assert_close(got[name], want.detach().numpy())


def check_verifying_and_compiling():
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 16))
    x = np.random.default_rng(0).standard_normal((2, 3, 8, 8), np.float32)
    found = ingot.verify(module, x, seconds=0)
    assert found and found.framework.startswith("PyTorch")
    rounded = ingot.verify(module, x, seconds=0, quantize="int4-weights", tolerance=1e-4)
    assert not rounded and rounded.first.op == "Gemm" and not rounded.notes
    with tempfile.TemporaryDirectory() as folder:
        summary = ingot.compile(torch.jit.script(module), os.path.join(folder, "m"), x, emit="c")
    assert "float32[2x16]" in summary


def check_that_state_is_refused():
    module = Counter()
    try:
        ingot.load(module, torch.ones(2))
    except ingot.UnsupportedError as error:
        assert "buffer 'total'" in str(error)
        assert not module.total.any()
    else:
        raise AssertionError("the state was dropped")


check_a_module_with_varying_sizes()
check_verifying_and_compiling()
check_that_state_is_refused()
