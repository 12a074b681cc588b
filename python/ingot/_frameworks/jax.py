"""A JAX function, exported as StableHLO."""

import inspect
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ingot._arrays import TYPE_CODES, Arrays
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


def _every_value(jax: Any, trace: Trace, tensors: list[Any], ops: dict[str, str]) -> Any:
    """The result of each step of the function, named by its number and its line of source."""
    closed = jax.make_jaxpr(trace)(*tensors)
    steps = closed.jaxpr.eqns

    def values_of(variables: list[Any], steps: list[Any]) -> Any:
        part = closed.jaxpr.replace(outvars=variables, eqns=steps)
        return jax.core.eval_jaxpr(part, closed.consts, *tensors)

    while len(steps) == 1 and steps[0].primitive.name in ("jit", "pjit"):
        tensors, closed = values_of(steps[0].invars, []), steps[0].params["jaxpr"]
        steps = closed.jaxpr.eqns
    sources = need("jax.extend.source_info_util", "looking inside a JAX function")
    variables = {}
    for number, step in enumerate(steps, 1):
        line = os.path.basename(sources.summarize(step.source_info).partition(" (")[0])
        for place, variable in enumerate(step.outvars):
            is_array = str(getattr(variable.aval, "dtype", None)) in TYPE_CODES
            if is_array and type(variable).__name__ != "DropVar":
                name = f"step {number}{f'.{place}' if place else ''} at {line}"
                variables[name], ops[name] = (
                    variable,
                    step.params.get("name") or step.primitive.name,
                )
    return dict(zip(variables, values_of(list(variables.values()), steps), strict=True))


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

    def opened() -> tuple[Source, dict[str, str]]:
        ops: dict[str, str] = {}
        probe = replace(
            trace, function=lambda given: _every_value(jax, trace, [*given.values()], ops)
        )
        return export(probe, path.with_name("opened")), ops

    oracle = Oracle(f"JAX {jax.__version__}", start)
    return Source(path, list(trace.specs), trace.examples, not trace.is_declared, oracle, opened)
