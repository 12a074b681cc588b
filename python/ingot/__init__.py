"""Ingot compiles trained models to C that needs no runtime.

model = ingot.load("model.onnx", dim={"sequence_length": (1, 512)})
outputs = model(input_ids=ids, attention_mask=mask)
ingot.compile("model.keras", "out/kws", quantize="int8-dynamic")
print(ingot.verify("model.tflite"))
"""

import os

from ingot import _job, _native
from ingot._actions import Report, Summary, compile, load, report
from ingot._arrays import Port
from ingot._errors import Error, IngotWarning, InputError, ToolError, UnsupportedError, UsageError
from ingot._model import Facts, Kernel, Model, Signature
from ingot._options import OPTIONS, Option
from ingot._verify import Difference, Verification, verify

__all__ = [
    "OPTIONS",
    "Difference",
    "Error",
    "Facts",
    "IngotWarning",
    "InputError",
    "Kernel",
    "Model",
    "Option",
    "Port",
    "Report",
    "Signature",
    "Summary",
    "ToolError",
    "UnsupportedError",
    "UsageError",
    "Verification",
    "compile",
    "load",
    "report",
    "verify",
]
__version__ = _native.version

# Tracebacks and help() then give the names that users know.
for _name in set(__all__) - {"OPTIONS"}:
    globals()[_name].__module__ = __name__
_job.offer_spare_compiler()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.note_fork)
