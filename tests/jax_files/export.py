"""python -m jax_files.export FOLDER [NAME...]: exports cases, with what JAX computes for each."""

import json
import re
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
    module, arguments = exported(case), jax.tree.leaves(case.arguments)
    (folder / f"{name}.jax").write_bytes(module.serialize())
    np.savez(folder / f"{name}.inputs.npz", *(arguments[i] for i in module.module_kept_var_idx))
    results = jax.jit(case.function)(*case.arguments)
    np.savez(folder / f"{name}.outputs.npz", *jax.tree.leaves(results))
    sizes = re.findall("[a-z]+", " ".join(filter(None, case.shapes or ())))
    (folder / f"{name}.sizes.json").write_text(json.dumps(sorted(set(sizes))))


def main(folder, *names):
    known = cases.CASES
    if not known.keys() >= set(names):
        from jax_files import networks

        known = known | networks.CASES
    for name in names:
        write(Path(folder), name, known[name])


if __name__ == "__main__":
    main(*sys.argv[1:])
