"""Op cases and random programs on every vector path, with GCC and with clang, on any host."""

import functools
import itertools
import math
import platform
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import harness
from graphs import graph_file, v1
from harness import command
from ops import oracle

RANDOM_GRAPHS = harness.INGOT.with_name("random_graphs")
RUNNER = harness.ROOT / "tests" / "targets" / "runner.c"
PROGRAMS_A_BUILD = 5
SIZED_PROGRAMS_A_BUILD = 1


@functools.cache
def host_features():
    return set(Path("/proc/cpuinfo").read_text().split())


@dataclass(frozen=True)
class Build:
    compiler: str
    triple: str
    cpu: str
    needs: str  # as /proc/cpuinfo spells them
    qemu: str | None  # where QEMU can run it

    @property
    def flags(self):
        cc = f"{self.triple}-gcc" if self.compiler == "gcc" else "clang"
        return ["--target", self.triple, "--cpu", self.cpu, "--cc", cc]

    @property
    def linker(self):
        return f"{self.triple}-gcc -static"

    @property
    def emulator(self):
        """Empty if this machine runs the code itself, and None if nothing can."""
        is_native = self.triple.startswith(platform.machine())
        return "" if is_native and set(self.needs.split()) <= host_features() else self.qemu

    def skip_unless_it_runs(self):
        if self.emulator is None:
            pytest.skip(f"built, but neither this machine nor QEMU runs {self.cpu}")


X86, AVX512 = "x86_64-linux-gnu", "avx512f avx512dq avx512bw avx512vl"
PATHS = [
    (X86, "sse2", "", "qemu-x86_64"),
    (X86, "avx2", "avx2 fma f16c", "qemu-x86_64 -cpu max"),
    (X86, "avxvnni", "avx_vnni", None),
    (X86, "avx512", AVX512, None),
    (X86, "avx512bf16", f"{AVX512} avx512_vnni avx512_bf16", None),
    (X86, "portable", "", "qemu-x86_64"),
    ("aarch64-linux-gnu", "neon", "", "qemu-aarch64 -cpu cortex-a53"),
    ("aarch64-linux-gnu", "dotprod", "asimddp", "qemu-aarch64 -cpu max"),
    ("arm-linux-gnueabihf", "neon", "neon", "qemu-arm"),  # the compilers' own vectors
]
BUILDS = [Build(compiler, *path) for path in PATHS for compiler in ("gcc", "clang")]
each_build = pytest.mark.parametrize(
    "build", BUILDS, ids=lambda b: f"{b.triple.split('-')[0]}-{b.cpu}-{b.compiler}"
)


def varying_axes(folder):
    """The output and the axis of each member of the header's struct of sizes."""
    header = (folder / "model.h").read_text()
    found = re.findall(r"sets this to dimension (\d+) of[\s*]+'(.*)'", header)
    return [(name, int(axis)) for axis, name in found]


def run_graph(build, folder, graph_def, inputs, fetches):
    (folder / "model.pb").write_bytes(graph_def.SerializeToString())
    ports = [*(f"--feed={name}" for name in inputs), *harness.fetching(fetches)]
    harness.ingot("compile", "model.pb", "-o", "model", *ports, *build.flags, cwd=folder)
    build.skip_unless_it_runs()
    command(*build.linker.split(), "-I.", RUNNER, "model.o", "-o", "runner", "-lm", cwd=folder)
    axes = varying_axes(folder)
    given = [*inputs.values(), np.zeros(len(axes), np.int64)]
    (folder / "in").write_bytes(b"".join(array.tobytes() for array in given))
    lines = command(*build.emulator.split(), "./runner", "in", "out", cwd=folder).stdout
    outputs, names = {}, [*fetches, *(["sizes"] if axes else [])]
    with (folder / "out").open("rb") as out:
        assert np.fromfile(out, np.int32, 1) == 0
        for name, line in zip(names, lines.splitlines(), strict=True):
            dtype, *dims = line.split()
            shape = [int(dim) for dim in dims]
            outputs[name] = np.fromfile(out, dtype, math.prod(shape)).reshape(shape)
    shapes = {name: list(outputs[name].shape) for name in fetches}
    for (name, axis), size in zip(axes, outputs.get("sizes", []), strict=True):
        shapes[name][axis] = size
    return {n: outputs[n].flat[: math.prod(shape)].reshape(shape) for n, shape in shapes.items()}


def check_cases(build, folder, cases):
    model = oracle.Model((case, case.types[0]) for case in cases)
    model.check(run=functools.partial(run_graph, build, folder))


@each_build
def test_a_share_of_the_op_cases(build, tmp_path):
    """Between them, the builds take every case. Each also stores gathered lanes in every number."""
    tails = oracle.Cases()
    for length in range(17, 33):
        tails("Transpose", oracle.T(length, 3), [1, 0])
    cases = itertools.chain.from_iterable(map(oracle.cases_of, oracle.all_suites()))
    share = itertools.islice(cases, BUILDS.index(build), None, len(BUILDS))
    check_cases(build, tmp_path, [*share, *tails])


@pytest.mark.slow
@each_build
@pytest.mark.parametrize("suite", oracle.all_suites())
def test_every_op_case(build, tmp_path, suite):
    check_cases(build, tmp_path, oracle.cases_of(suite))


@pytest.mark.skipif(not RANDOM_GRAPHS.exists(), reason="`make test` builds random_graphs")
@each_build
@pytest.mark.parametrize(
    ("count", "kind"),
    [(PROGRAMS_A_BUILD, []), (SIZED_PROGRAMS_A_BUILD, ["--sizes"])],
    ids=["fixed", "sized"],
)
def test_random_programs(build, count, kind):
    seeds = ["--first", 2000 + count * BUILDS.index(build), "--count", count, *kind]
    running = ["--link", build.linker, "--emulator", build.emulator]
    if build.emulator is None:
        running = ["--build-only"]
    command(RANDOM_GRAPHS, *seeds, *build.flags, *running)
    build.skip_unless_it_runs()


@pytest.mark.slow
def test_parts_of_high_registers_under_a_later_clang(tmp_path, rng):
    """Tiles that are half a vector wide fill all 32 registers, whose halves clang 19 misnames."""
    with graph_file(tmp_path / "model.pb"):
        x = v1.placeholder(tf.float32, [96, 128], "x")
        for width in (8, 24, 40):
            tf.matmul(x, rng.standard_normal((128, width), np.float32))
    flags = "--emit", "object,test", "--target", X86, "--cpu", "znver4", "--cc", "clang-19"
    harness.ingot("compile", "model.pb", "-o", "model", *flags, cwd=tmp_path)
    Build("clang", X86, "znver4", f"{AVX512} avx512_bf16", None).skip_unless_it_runs()
    assert "PASSED" in harness.build_and_run(tmp_path / "test", "model_test.c", "model.o")
