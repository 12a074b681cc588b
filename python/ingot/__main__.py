"""The `ingot` that pip installs. It exports Keras files and verifies; the program does the rest."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ingot import Error, IngotWarning, InputError, UsageError, _native, verify
from ingot._arrays import Arrays
from ingot._errors import blaming
from ingot._frameworks import export, keras_file
from ingot._options import options_of, settings_for
from ingot._progress import Status

PROGRAM = str(Path(_native.__file__).parent / ("bin/ingot.exe" if os.name == "nt" else "bin/ingot"))
EXAMPLES = """examples:
  ingot verify model.onnx --inputs in.npz
  ingot verify model.keras --quantize int8 --calibration samples.npz"""


def _add_arrays(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-i",
        "--inputs",
        metavar="FILE.npz",
        action="append",
        default=[],
        help="arrays, each of which feeds the input of its name (default: made up)",
    )
    parser.add_argument(
        "--input", metavar="NAME=FILE.npy", action="append", default=[], help="one such array"
    )


def _read_file(path: str) -> Arrays:
    with blaming(path):
        content = np.load(path, allow_pickle=False)
        return {"": content} if isinstance(content, np.ndarray) else dict(content)


def _read_arrays(given: dict[str, Any]) -> Any:
    """Takes the options of `_add_arrays` out. An array without a name is returned as it is."""
    arrays: Arrays = {}
    for path in given.pop("inputs"):
        arrays |= _read_file(path)
    for word in given.pop("input"):
        name, _, path = (
            ("", "", word) if os.path.isfile(word) or "=" not in word else word.partition("=")
        )
        found = list(_read_file(path).values())
        if len(found) != 1:
            raise InputError(f"{path}: expected one array, found {len(found)}")
        arrays[name] = found[0]
    return next(iter(arrays.values())) if arrays.keys() in ({""}, {"arr_0"}) else arrays or None


def _verify_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ingot verify",
        usage="%(prog)s MODEL [--inputs IN.npz] [OPTIONS]",
        description="Compare a compiled model with its own framework. Exit with 1 if it differs.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="MODEL")
    _add_arrays(parser)
    add(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="of a tensor's largest value (default: 1e-4; 0.05 if quantised or of 16 bits)",
    )
    add("--seconds", type=float, default=1, metavar="S", help="how long to time (default: 1)")
    for name, option in options_of("verify").items():
        text = option.help.replace("%", "%%")
        if option.argument:
            action = "append" if option.repeats else "store"
            add(f"--{name}", metavar="VALUE", action=action, help=f"{option.argument}: {text}")
        else:
            text = f"--no-{name}: {text}" if option.is_on_by_default else text
            add(f"--{name}", action=argparse.BooleanOptionalAction, help=text)
    parser.set_defaults(cache=False)  # as for `ingot run`
    return parser


def _verify(words: list[str]) -> int:
    given = vars(_verify_parser().parse_args(words))
    inputs = _read_arrays(given)
    return 0 if verify(given.pop("model"), inputs, **given) else 1


def _run_program(words: list[str]) -> int:
    """The program cleans up after a signal, and then so do we."""
    with subprocess.Popen([PROGRAM, *words]) as program:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: program.send_signal(number))
    return program.returncode if program.returncode >= 0 else 128 - program.returncode


def _run_on_keras_file(words: list[str], place: int) -> int:
    """Back ends other than TensorFlow cannot leave shapes open, so they need these options."""
    parser = argparse.ArgumentParser(prog="ingot", add_help=False, allow_abbrev=False)
    for name in ("feed", "dim", "batch"):
        parser.add_argument(f"--{name}", action="append")
    _add_arrays(parser)
    given = vars(parser.parse_known_args(words)[0])
    inputs = _read_arrays(given)
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        with Status(None) as status:
            settings = settings_for("load", given, Path(folder))
            source = export(words[place], inputs, settings, Path(folder), status)
        return _run_program([*words[:place], os.fspath(source.path), *words[place + 1 :]])


def _dispatch(words: list[str]) -> int:
    if words[:2] == ["help", "verify"]:
        return _verify(["--help"])
    if words[:1] == ["verify"]:
        return _verify(words[1:])
    for place in range(1, len(words)):
        if words[place - 1] not in ("-o", "--output") and keras_file.ending_of(Path(words[place])):
            return _run_on_keras_file(words, place)
    if os.name == "posix":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it
        os.execv(PROGRAM, [PROGRAM, *words])
    return _run_program(words)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    if category is IngotWarning:
        print(f"ingot: warning: {message}", file=sys.stderr)


def main() -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.showwarning = _show_warning
    try:
        return _dispatch(sys.argv[1:])
    except (Error, OSError, MemoryError) as error:
        print(f"ingot: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
