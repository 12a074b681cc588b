"""A JAX function, exported as StableHLO."""

import inspect
from pathlib import Path
from typing import Any

from ingot._arrays import Arrays
from ingot._errors import need
from ingot._frameworks.source import Oracle, Run, Source
from ingot._frameworks.tracing import Trace


def write(exported: Any, path: Path) -> Source:
    path.write_bytes(exported.serialize())
    return Source(path)


def _abstract_inputs(jax: Any, trace: Trace) -> list[Any]:
    shapes = {name: trace.shape(name) for name in trace.specs}
    sizes = sorted({size for shape in shapes.values() for size in shape if isinstance(size, str)})
    # JAX can decide more about shapes when it knows their bounds.
    constraints = [
        f"{size} {relation} {bound}"
        for size in sizes
        for relation, bound in zip((">=", "<="), trace.bounds(size) or (), strict=False)
    ]
    scope = jax.export.SymbolicScope(constraints)
    return [
        jax.ShapeDtypeStruct(
            jax.export.symbolic_shape(", ".join(map(str, shape)), scope=scope),
            jax.dtypes.canonicalize_dtype(trace.specs[name].dtype),
        )
        for name, shape in shapes.items()
    ]


def export(trace: Trace, path: Path) -> Source:
    jax = need("jax", "a JAX function")
    need("jax.export", "a JAX function")
    need("flatbuffers", "JAX's exporter")

    def model(*tensors: Any) -> dict[str, Any]:
        return trace(*tensors)

    # The inputs take their names from the function's parameters.
    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in trace.specs
    ]
    model.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function = jax.jit(model, keep_unused=True)
    abstract = _abstract_inputs(jax, trace)
    write(jax.export.export(function, platforms=["cpu"])(*abstract), path)

    def start(inputs: Arrays, _: list[str]) -> Run:
        named = zip(trace.specs, abstract, strict=True)
        given = [jax.numpy.asarray(inputs[name], spec.dtype) for name, spec in named]
        return lambda: jax.block_until_ready(function(*given))

    oracle = Oracle(f"JAX {jax.__version__}", start)
    return Source(path, list(trace.specs), trace.examples, not trace.is_declared, oracle)
