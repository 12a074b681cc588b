"""Loading, compiling and drawing a model."""

import html
import os
from dataclasses import dataclass
from typing import Any

from ingot._job import job_for
from ingot._model import Model, load_model
from ingot._progress import Progress

Destination = str | os.PathLike[str]


def load(model: Any, inputs: Any = None, *, progress: Progress = None, **options: Any) -> Model:
    """Compiles a model for this machine, and returns it ready to call.

    Args:
        model: The path of a model, which may be a `.keras` or `.h5` file, or its bytes. Or a Keras
            model, a `tf.function`, a JAX function or a PyTorch module.
        inputs: Example arrays: one, a tuple in order, or a dict by name. They fix the shapes that
            the model leaves open. A function or module that declares no inputs needs them.
        progress: By default, long work shows on a terminal or in a notebook. True or False decides
            that, and a function is given each stage's name instead.
        **options: The command's options, with `_` for `-`, such as `threads=4`,
            `feed={"ids": (1, "seq")}`, `dim={"seq": (1, 512)}` or `quantize="int8-dynamic"`.
            `ingot.OPTIONS` has their help.

    Raises:
        Error: With the message that the command would print.
    """
    with job_for("load", model, inputs, progress, options) as job:
        return load_model(job)


class Summary(str):
    """What `ingot compile` prints. It shows as that text, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def compile(
    model: Any,
    prefix: Destination | None = None,
    inputs: Any = None,
    *,
    progress: Progress = None,
    **options: Any,
) -> Summary:
    """Writes PREFIX.h, PREFIX.c and PREFIX.o, or what `emit` asks for: all of them or none.

    Without a prefix, `emit` must ask for IR or dot, which is then returned in place of the summary.
    The other arguments are as for `load`.
    """
    with job_for("compile", model, inputs, progress, options) as job:
        return Summary(job.act("compile", prefix))


@dataclass(frozen=True, repr=False)
class Report:
    """A page that draws a model's graph, kernels and memory. A notebook shows it inline."""

    html: str

    def save(self, path: Destination) -> None:
        with open(path, "w", encoding="utf-8") as file:
            file.write(self.html)

    def __repr__(self) -> str:
        return f"<ingot.Report of {len(self.html):,} characters; save() writes it>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" sandbox="allow-scripts" '
            'title="Ingot report" style="width: 100%; height: 720px; border: 0"></iframe>'
        )


def report(model: Any, inputs: Any = None, *, progress: Progress = None, **options: Any) -> Report:
    """Draws a model as `ingot report` does. The arguments are as for `load`."""
    with job_for("report", model, inputs, progress, options) as job:
        return Report(job.act("report"))
