"""Model files, run by the frameworks that wrote them."""

from ingot._errors import UnsupportedError
from ingot._frameworks.source import Oracle
from ingot._job import Job
from ingot._oracles import engines, tensorflow

ORACLES = {
    "GraphDef": tensorflow.oracle,
    "MetaGraphDef": tensorflow.oracle,
    "SavedModel": tensorflow.oracle,
    "TFLite": engines.litert,
    "ONNX": engines.onnx_runtime,
    "StableHLO, from jax.export": engines.jax,
}


def oracle_for(job: Job) -> Oracle:
    if job.source.oracle:
        return job.source.oracle
    kind = job.overview["format"]
    for start, oracle in ORACLES.items():
        if kind.startswith(start):
            return oracle(job)
    raise UnsupportedError(f"verify has no framework that runs this format: {kind}")
