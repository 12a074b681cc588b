"""More builds of Ingot, unoptimised, with its libraries bundled. They are kept between runs."""

import os
import sys
from pathlib import Path

import harness

CACHE = Path(os.environ.get("INGOT_CACHE", Path.home() / ".cache/ingot-dev"))
DIGITS = harness.ROOT / "examples/digits"
MINGW = "x86_64-w64-mingw32"


def configure(folder, *settings, archives=CACHE / "archives", places="debian", **options):
    return harness.command(
        *["cmake", "-S", harness.ROOT, "-B", folder, "-DINGOT_TESTS=OFF", "-DINGOT_WERROR=ON"],
        *["-DINGOT_BUNDLE=ON", f"-DINGOT_ARCHIVES={archives}", f"-DINGOT_FETCH_FROM={places}"],
        *settings,
        **options,
    )


def build(name, *settings, **options):
    folder = harness.BUILD / name
    configure(folder, *settings, **options)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count())
    harness.command("cmake", "--build", folder, "--parallel", jobs, **options)
    return folder


def pass_tests(command, folder, *selection, env=os.environ):
    """Other tests pass on that command, with all of their files in `folder`."""
    folder.mkdir(exist_ok=True)
    environment = {**env, "INGOT": str(command), "TMPDIR": str(folder)}
    words = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--basetemp", folder / "tests"]
    print(
        harness.command(
            sys.executable, *words, *selection, env=environment, cwd=harness.ROOT
        ).stdout
    )
