"""Installing with pip, into fresh environments outside the checkout. This downloads packages."""

import os
import re
import shutil
import sys
import zipfile

import pytest

import harness
from harness import command

pytestmark = pytest.mark.slow
DIGITS = harness.ROOT / "examples/digits"
READ_DIGITS = """
import sys, numpy as np, ingot
assert ingot.__file__.startswith(sys.prefix)
rows = np.loadtxt("digits/scans.txt")
sizes = {"feed": {"scan": ("n", 8, 8, 1)}, "dim": {"n": (1, 300)}}
model = ingot.load("digits/model", threads=2, progress=print, **sizes)
guesses = model(rows[:, 1:].reshape(-1, 8, 8, 1))["probabilities"].argmax(1)
assert (guesses == rows[:, 0]).mean() > 0.9
"""


@pytest.fixture(scope="module")
def pip_variables():
    """Nothing of the checkout's, and ccache if there is one, so that building again is quick."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if shutil.which("ccache"):
        variables |= {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX")}
        # Paths are then the same from wherever pip has put the sources.
        variables |= {"CCACHE_BASEDIR": "/", "CCACHE_NOHASHDIR": "1", "SKBUILD_BUILD_DIR": "build"}
    return variables


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they are now, committed."""
    folder = tmp_path_factory.mktemp("repository")
    listed = command("git", "ls-files", "-zco", "--exclude-standard", cwd=harness.ROOT).stdout
    for name in listed.split("\0"):
        if (harness.ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(harness.ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        command("git", *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, pip_variables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    words = "-m", "pip", "wheel", "--no-deps", "-w", folder, repository
    command(sys.executable, *words, env=pip_variables)
    (path,) = folder.iterdir()
    return path


def installed(requirement, folder, variables):
    """Returns a function that runs a program of the new environment, with the folders as PATH."""
    programs = folder / "an environment/bin"
    command(sys.executable, "-m", "venv", programs.parent)
    command(programs / "pip", "install", requirement, env=variables)
    shutil.copytree(DIGITS, folder / "digits")

    def run(program, *words, path=os.defpath, **options):
        bare = {"PATH": f"{programs}{os.pathsep}{path}", "HOME": str(folder)}
        return command(programs / program, *words, env=bare, cwd=folder, **options)

    return run


def check_it_runs(run, folder, **options):
    stages = run("python", "-c", READ_DIGITS, **options).stdout
    run("ingot", "compile", "digits/model", "-o", "out/digits", **options)
    command("cc", "-Iout", "digits/main.c", "out/digits.o", "-o", "reader", cwd=folder)
    assert "of 297 scans read right" in command("./reader", "digits/scans.txt", cwd=folder).stdout
    return stages


def test_the_wheel_stands_alone(wheel, tmp_path):
    assert "-cp311-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    for name in ("bin/ingot", "libingot.so", "_native.abi3.so"):
        listing = command("readelf", "-d", tmp_path / "ingot" / name).stdout
        needed = set(re.findall(r"NEEDED.*\[(?:lib|ld-)(\w+)", listing))
        assert needed <= {"ingot", "c", "m", "dl", "pthread", "linux", "stdc", "gcc_s"}  # as NumPy
    (metadata,) = tmp_path.glob("*.dist-info")
    assert len(list(metadata.glob("licenses/*"))) > 1
    required = re.findall(
        r"^Requires-Dist: (\w+)(?!.*extra)", (metadata / "METADATA").read_text(), re.M
    )
    assert required == ["numpy"]
    assert (tmp_path / "ingot/include/ingot/ingot.h").exists()
    assert (tmp_path / "ingot/py.typed").exists()


def test_from_a_wheel(wheel, pip_variables, tmp_path):
    run = installed(wheel, tmp_path, pip_variables)
    check_it_runs(run, tmp_path)
    assert "extra `cc`" in run("ingot", "bench", "digits/model", path="/none", status=1).stderr
    assert "needs tensorflow" in run("ingot", "verify", "digits/model", status=1).stderr


def test_from_a_git_url(repository, pip_variables, tmp_path):
    check_it_runs(installed(f"git+{repository.as_uri()}", tmp_path, pip_variables), tmp_path)


def test_with_no_compiler_but_the_extras(wheel, pip_variables, tmp_path):
    run = installed(f"{wheel}[cc]", tmp_path, pip_variables)
    assert "ziglang/zig cc" in check_it_runs(run, tmp_path, path="/none")
    assert list(tmp_path.glob(".cache/zig/**/model*")) == []

    def listing(*flags):
        run("ingot", "compile", "digits/model", "-o", "out/m", *flags, path="/none")
        return command("llvm-objdump", "-d", tmp_path / "out/m.o").stdout

    assert listing("--cpu", "portable") == listing("--cpu", "portable")
    assert not re.search(r"%[yz]mm", listing("--cpu", "portable"))
    assert "littlearm" in listing("--target", "thumbv7em-none-eabihf", "--cpu", "cortex-m4")
