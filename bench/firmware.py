"""Instructions, flash, RAM and stack of integer models on Cortex-M: `python -m bench.firmware`.

QEMU counts instructions, not cycles, so the figures are the same on any machine under any load.
"""

import argparse
import re
import sys
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from bench.models import ROOT, TINY
from bench.tools import EngineError, execute

BOARD = ROOT / "examples" / "firmware"
MACHINES = {"cortex-m4": "mps2-an386", "cortex-m7": "mps2-an500", "cortex-m55": "mps3-an547"}
GCC = "arm-none-eabi-gcc"
ALIGNED = "-mno-unaligned-access"  # with it, the board traps any other


@dataclass(frozen=True)
class Measurement:
    instructions: int
    flash: int
    ram: int  # with the input and the output at their places in it
    apart: int  # with those in buffers of their own
    stack: int
    steps: int  # by which the output is off


def reference_run(model: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """A seeded input, and what LiteRT's reference kernels make of it."""
    lite = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    lite.allocate_tensors()
    ports = [*lite.get_input_details(), *lite.get_output_details()]
    if [np.issubdtype(port["dtype"], np.integer) for port in ports] != [True, True]:
        raise EngineError(f"{model} needs one input and one output, both of integers")
    limits, zero = np.iinfo(ports[0]["dtype"]), ports[0]["quantization"][1]
    noise = np.random.default_rng(0).normal(zero, 20 << limits.bits - 8, ports[0]["shape"])
    x = np.clip(noise, limits.min, limits.max).astype(limits.dtype)
    lite.set_tensor(ports[0]["index"], x)
    lite.invoke()
    return x.ravel(), lite.get_tensor(ports[1]["index"]).ravel()


def measure(ingot: Path, model: Path, cpu: str, flags: list[str], folder: Path) -> Measurement:
    x, expected = reference_run(model)
    target = ["--target", "arm-none-eabihf", "--cpu", cpu]
    execute(ingot, "compile", model, "-o", folder / "model", *target, *flags)
    header = (folder / "model.h").read_text()
    arena, ram, *offsets = map(
        int, re.findall(r"_(?:ARENA_BYTES|BYTES_WITH_IO|OFFSET) (\d+)", header)
    )
    places = "#define INPUT_OFFSET {}\n#define OUTPUT_OFFSET {}\n".format(*offsets)
    (folder / "input.h").write_text(
        f"{places}#define OUTPUT_COUNT {expected.size}\n"
        f"typedef {x.dtype}_t input_type;\ntypedef {expected.dtype}_t output_type;\n"
        f"static const input_type sample[] = {{{','.join(map(str, x))}}};\n"
    )
    core = [f"-mcpu={cpu}", "-mthumb", "-mfloat-abi=hard", "-O2", "-ffreestanding"]
    if any(ALIGNED in flag for flag in flags):
        core.append(ALIGNED)
    sources = [ROOT / "bench" / "native" / "firmware.c", BOARD / "board.c", folder / "model.o"]
    linking = ["-nostdlib", "-T", BOARD / "board.ld", "-lgcc", "-o", folder / "firmware"]
    execute(GCC, *core, "-I", BOARD, "-I", folder, *sources, *linking)
    machine = ["-machine", MACHINES[cpu], "-display", "none", "-nic", "none", "-icount", "shift=0"]
    run = execute("qemu-system-arm", *machine, "-semihosting", "-kernel", folder / "firmware")
    instructions, stack, *output = map(int, run.stderr.splitlines()[-1].split())
    sizes = execute("arm-none-eabi-size", folder / "model.o").stdout.splitlines()[1].split()
    apart = arena + x.nbytes + expected.nbytes
    steps = int(np.abs(np.array(output) - expected).max())
    return Measurement(instructions, int(sizes[0]) + int(sizes[1]), ram, apart, stack, steps)


def tiny_models() -> list[Path]:
    if missing := [model.name for model in TINY if not model.exported]:
        execute(sys.executable, "-m", "bench.export", *missing, cwd=ROOT)
    return [model.folder / "model.tflite" for model in TINY]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to ingot compile.")
    parser.add_argument("models", nargs="*", type=Path, help="default: MLPerf Tiny's shapes")
    parser.add_argument("--cpu", action="append", choices=MACHINES)
    parser.add_argument("--cc", default=GCC)
    parser.add_argument("--ingot", type=Path, default=ROOT / "build" / "ingot")
    parser.add_argument("--steps", type=int, default=0, help="by which outputs may be off")
    options, flags = parser.parse_known_args()
    print("| Model | CPU | Instructions | Flash | RAM | RAM, ports apart | Stack |")
    print("|---|---|--:|--:|--:|--:|--:|")
    status = 0
    for model in options.models or tiny_models():
        for cpu in options.cpu or ["cortex-m4", "cortex-m55"]:
            with tempfile.TemporaryDirectory() as folder:
                got = measure(options.ingot, model, cpu, ["--cc", options.cc, *flags], Path(folder))
            figures = " | ".join(f"{figure:,}" for figure in astuple(got)[:-1])
            if got.steps > options.steps:
                figures, status = f"wrong by {got.steps} steps | | | |", 1
            print(f"| {model.parent.name}/{model.name} | {cpu} | {figures} |", flush=True)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EngineError as error:
        sys.exit(str(error))
