"""Times Ingot against other engines, interleaved, with every result checked."""

import argparse
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import accuracy, chart, engines, tables, tfcompile
from bench.models import GROUPS, MODELS, ROOT, Model
from bench.race import Entry, race
from bench.results import Results, describe_machine
from bench.tools import EngineError, execute, log


def model_list(text: str) -> list[Model]:
    known = {name: [model] for name, model in MODELS.items()} | GROUPS
    if unknown := set(text.split(",")) - set(known):
        raise argparse.ArgumentTypeError(f"no {', '.join(unknown)}; there are {', '.join(known)}")
    return list({model.name: model for word in text.split(",") for model in known[word]}.values())


def engine_list(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(engines.ENGINES):
        known = ", ".join(engines.ENGINES)
        raise argparse.ArgumentTypeError(f"no {', '.join(unknown)}; there are {known}")
    return text.split(",")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--models", type=model_list, default=list(MODELS.values()), help="models or groups, A,B")
    add("--engines", type=engine_list, default=engines.ENGINES, help=",".join(engines.ENGINES))
    add("--max-threads", type=int, default=len(os.sched_getaffinity(0)), help="1 skips two cores")
    add("--rounds", type=int, default=21, help="samples of each engine on each model")
    add("--seconds", type=float, default=15, help="start no round of a model after this long")
    add("--ingot", type=Path, default=os.environ.get("INGOT", ROOT / "build/ingot"))
    add("--ingot-flags", type=shlex.split, default=[], help="more flags for `ingot compile`")
    add("--baseline", type=Path, help="another build's `ingot`, to race in the same rounds")
    add("--results", type=Path, default=ROOT / "build/bench.json", help="where every sample goes")
    add("--docs", action="store_true", help="write the tables and the chart into docs/")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--prepare", action="store_true", help="only fill the cache")
    mode.add_argument("--reuse", action="store_true", help="measure nothing: read --results")
    return parser.parse_args()


def prepare(models: list[Model], with_tfcompile: bool) -> None:
    for model in [*(model.peers_run for model in models if model.peers_run), *models]:
        if not model.exported:
            log(f"exporting {model.title}")
            execute(sys.executable, "-m", model.exporter, model.name)
        if with_tfcompile and model.is_keras_float:
            tfcompile.build_once(model)


@contextmanager
def new_builder(arguments: argparse.Namespace) -> Iterator[engines.Builder]:
    with tempfile.TemporaryDirectory() as work:
        yield engines.Builder(
            arguments.ingot.resolve(), arguments.ingot_flags, Path(work), arguments.baseline
        )


def measure(model: Model, arguments: argparse.Namespace) -> list[Entry]:
    entries = [
        entry
        for entry in engines.entries(model)
        if entry.threads <= arguments.max_threads
        and (
            arguments.baseline if entry.engine == "baseline" else entry.engine in arguments.engines
        )
    ]
    with new_builder(arguments) as builder:
        field = []
        for entry in entries:
            try:
                runnable = builder.runnable(model, entry)
                entry.facts = runnable.facts
                field.append((entry, runnable))
            except EngineError as error:
                entry.failure = str(error)
        race(model, field, arguments.rounds, arguments.seconds)
    return entries


def run(arguments: argparse.Namespace) -> Results:
    results = Results(describe_machine())
    for model in arguments.models:
        log(f"timing {model.title}")
        results.models[model.name] = measure(model, arguments)
        for entry in results.models[model.name]:
            if entry.failure:
                log(f"  {entry.engine}, {entry.threads} thread(s): {entry.failure}")
        results.save(arguments.results)
    for name, study in accuracy.studies(arguments.models) if "ingot" in arguments.engines else ():
        log(f"checking the accuracy of {name}")
        with new_builder(arguments) as builder:
            results.accuracy[name] = study(builder)
        results.save(arguments.results)
    return results


def main() -> int:
    arguments = parse_arguments()
    if not arguments.reuse:
        wants_tfcompile = arguments.prepare and "tfcompile" in arguments.engines
        prepare(arguments.models, wants_tfcompile and tfcompile.installed())
    if arguments.prepare:
        return 0
    results = Results.load(arguments.results) if arguments.reuse else run(arguments)
    print(f"Times are microseconds a call.\n\n{tables.report(results)}")
    if arguments.docs:
        for page in (ROOT / "docs").glob("*.md"):
            tables.update_page(results, page)
        (ROOT / "docs/performance.svg").write_text(chart.draw(results))
    # Without its best rival Ingot looks better than it is, so a peer's failure is the run's too.
    failures = results.failures()
    for model, entry in failures:
        cause = entry.failure.strip().splitlines()[-1]
        log(f"DROPPED OUT: {entry.engine} on {model}, {entry.threads} thread(s): {cause}")
    if failures:
        log("The figures above lack these. To go without an engine, leave it out of --engines.")
    return bool(failures)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EngineError as error:
        sys.exit(str(error))
