"""A failing compiler, a full disk or Ctrl-C leaves earlier outputs whole, and no temporary file."""

import ctypes
import os
import resource
import select
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import small_models
from harness import INGOT, ingot, refusal

EARLIER = {f"m.{ending}": "earlier" for ending in "cho"}


class Workspace:
    """A model, a folder of earlier outputs, and folders for temporary files and the cache."""

    def __init__(self, root):
        self.root, self.out, self.temporary = root, root / "out", root / "temporary"
        self.cache = root / "cache/ingot"
        self.out.mkdir()
        self.temporary.mkdir()
        small_models.dense(root / "m.pb", 100, 100)
        np.savez(root / "in.npz", x=np.ones((1, 100)))
        for name, text in EARLIER.items():
            (self.out / name).write_text(text)
        variables = {"TMPDIR": str(self.temporary), "XDG_CACHE_HOME": str(root / "cache")}
        self.options = {"cwd": root, "env": os.environ | variables}

    def compiler(self, script):
        path = self.root / "my cc"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def assert_untouched(self):
        assert {path.name: path.read_text() for path in self.out.iterdir()} == EARLIER
        assert not os.listdir(self.temporary)


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


COMPILE = ["compile", "m.pb", "-o", "out/m"]
RUN = ["run", "m.pb", "-i", "in.npz"]


@pytest.mark.parametrize("words", [COMPILE, RUN])
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo no luck >&2; exit 3", "exited with status 3\n  no luck"),
        ('touch "$TMPDIR/litter"; kill -9 $$', "killed by signal 9"),
        ("true", "wrote no file"),
    ],
)
def test_failing_compiler(work, words, script, message):
    printed = refusal(*words, "--cc", work.compiler(script), **work.options)
    assert "the C compiler failed" in printed
    assert message in printed
    work.assert_untouched()


def test_a_parent_that_ignores_its_children(work):
    compiler = work.compiler('for word; do last=$word; done; echo half > "$last"; exit 3')
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    assert "status 3" in refusal(*COMPILE, "--cc", compiler, **ignore, **work.options)
    work.assert_untouched()


def test_missing_compiler(work):
    assert "C compiler 'nocc'" in refusal(*COMPILE, "--cc", "nocc -O1", **work.options)
    assert "cannot find a C compiler" in refusal(*COMPILE, cwd=work.root, env={"PATH": "/none"})
    work.assert_untouched()


@pytest.mark.parametrize("words", [COMPILE, RUN])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt(work, words, number):
    os.mkfifo(work.root / "started")
    compiler = work.compiler('touch "$TMPDIR/litter"; exec sleep 600 > started')
    process = subprocess.Popen(
        [INGOT, *words, "--cc", compiler],
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        **work.options,
    )
    with open(work.root / "started") as held_by_compiler:
        process.send_signal(number)
        assert process.wait() == -number
        assert held_by_compiler.read() == ""
    work.assert_untouched()


@pytest.mark.parametrize("words", [COMPILE, RUN])
def test_killed(work, words):
    """Nothing of Ingot runs after this signal, yet its compiler ends and its files go."""
    os.mkfifo(work.root / "started")
    compiler = work.compiler('mkdir -p "$TMPDIR/deep/litter"; sleep 600 > started; true')
    command = [INGOT, *words, "--cc", compiler]
    process = subprocess.Popen(command, start_new_session=True, **work.options)
    with open(work.root / "started") as held_by_compiler:
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
        assert select.select([held_by_compiler], [], [], 30)[0]
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline and [*work.temporary.iterdir(), *work.out.glob(".*")]:
        time.sleep(0.02)
    work.assert_untouched()


def test_no_room(work):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert "cannot write out/m.c" in refusal(*COMPILE, preexec_fn=limit_file_size, **work.options)
    work.assert_untouched()
    assert "No space left" in refusal(*RUN, "--reference", "-o", "/dev/full", **work.options)
    np.savez(work.root / "in.npz", x=np.ones((100, 100)))
    words = [*RUN, "--reference", "-o", "out/m.o"]
    assert "cannot write out/m.o" in refusal(*words, preexec_fn=limit_file_size, **work.options)
    work.assert_untouched()


def test_outputs_go_to_a_pipe_or_obey_the_umask(work):
    words = [INGOT, *RUN, "--reference", "-o"]
    subprocess.run([*words, "y.npz"], umask=0o027, check=True, **work.options)
    assert (work.root / "y.npz").stat().st_mode & 0o777 == 0o640
    piped = subprocess.check_output([*words, "/dev/stdout"], **work.options)
    assert piped == (work.root / "y.npz").read_bytes()
    work.assert_untouched()


def obey_permissions():
    """Takes root's right to write anywhere from the next program. Other users never had it."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, ctypes.c_ulong(cap_dac_override))


def test_read_only_folder(work):
    work.out.chmod(0o555)
    assert "Permission denied" in refusal(*COMPILE, preexec_fn=obey_permissions, **work.options)
    work.out.chmod(0o755)
    work.assert_untouched()


def test_a_folder_in_the_way(work):
    (work.out / "m.ir").mkdir()
    assert "Is a directory" in refusal(*COMPILE, "--emit", "c,object,ir", **work.options)
    (work.out / "m.ir").rmdir()
    work.assert_untouched()


def test_parallel_builds(work):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: ingot(*COMPILE, **work.options), range(4)))
    together = {path.name: path.read_bytes() for path in work.out.iterdir()}
    ingot(*COMPILE, **work.options)
    assert {path.name: path.read_bytes() for path in work.out.iterdir()} == together
    assert sorted(together) == sorted(EARLIER)


def test_cache(work):
    compiler = work.compiler('echo >> calls; exec cc "$@"')

    def run_cached():
        return ingot(*RUN, "--cache", "--cc", compiler, **work.options).stdout

    def compiles():
        return (work.root / "calls").stat().st_size

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: run_cached(), range(2))
    [entry] = work.cache.iterdir()
    before = compiles()
    assert (run_cached(), second, compiles()) == (first, first, before)
    entry.write_bytes(entry.read_bytes()[:5000])
    assert (run_cached(), compiles()) == (first, before + 1)
    work.cache.chmod(0o777)
    assert (run_cached(), compiles()) == (first, before + 2)
    work.cache.chmod(0o700)
    small_models.dense(work.root / "m.pb", 100, 100, seed=1)
    assert run_cached() != first
    assert len(os.listdir(work.cache)) == 2
    work.assert_untouched()


def test_cache_forgets_the_oldest(work):
    work.cache.mkdir(0o700, parents=True)
    for age in range(1000):
        (work.cache / f"{age}.v1").touch()
        os.utime(work.cache / f"{age}.v1", (0, 10_000 - age))
    ingot(*RUN, "--cache", **work.options)
    names = os.listdir(work.cache)
    assert (len(names), "998.v1" in names, "999.v1" in names) == (1000, True, False)
