"""Seeds for the fuzz target: small modules, most of them bare and without their locations."""

import dataclasses
import re

FEW = ["embedding", "sort", "conv_transposed", "scan", "switch", "sized_scan"]


def without_locations(exported):
    from jax.interpreters import mlir
    from jaxlib.mlir import ir, passmanager
    from jaxlib.mlir.dialects import stablehlo

    with mlir.make_ir_context():
        module = ir.Module.parse(exported.mlir_module())
        passmanager.PassManager.parse("builtin.module(strip-debuginfo)").run(module.operation)
        return stablehlo.serialize_portable_artifact(module, stablehlo.get_current_version())


def seeds(with_ops):
    """Each name and content. The target knows one size, n."""
    from jax_files import cases, export

    for name in cases.CASES if with_ops else FEW:
        case = cases.CASES[name]
        if not case.shapes:
            yield name, without_locations(export.exported(case))
            continue
        shapes = tuple(shape and re.sub("[a-z]", "n", shape) for shape in case.shapes)
        exported = export.exported(dataclasses.replace(case, shapes=shapes))
        bare = without_locations(exported)
        yield name, bytes(dataclasses.replace(exported, mlir_module_serialized=bare).serialize())
