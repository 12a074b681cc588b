"""python -m jax_files.export FOLDER [NAME...]: exports cases, with what JAX computes for each."""

import sys
from pathlib import Path

import jax
import jax.export
import numpy as np

from jax_files import cases


def exported(case):
    specs = case.arguments
    if case.shapes:
        specs = jax.export.symbolic_args_specs(specs, case.shapes)
    return jax.export.export(jax.jit(case.function), platforms=case.platforms)(*specs)


def write(folder, name, case):
    (folder / f"{name}.jax").write_bytes(exported(case).serialize())
    np.savez(folder / f"{name}.inputs.npz", *jax.tree.leaves(case.arguments))
    results = jax.jit(case.function)(*case.arguments)
    np.savez(folder / f"{name}.outputs.npz", *jax.tree.leaves(results))


def main(folder, *names):
    from jax_files import networks

    for name, case in (cases.CASES | networks.CASES).items():
        if name in names or not names:
            write(Path(folder), name, case)


if __name__ == "__main__":
    main(*sys.argv[1:])
