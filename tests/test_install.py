"""Ingot as users get it: installed, packaged or fetched, and driven from their own builds."""

import os
import platform
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import command

EXAMPLE = harness.ROOT / "examples/digits"
# What TensorFlow scores, as train.py prints it.
SCORE = "286 of 297 scans read right"
OTHER_ARCH = "x86_64" if platform.machine() == "aarch64" else "aarch64"

API_CLIENT = """
#include <ingot/ingot.h>
#include <stdio.h>

// These are names of Ingot's internal functions too.
int fail(void), format(void);
int fail(void) { return 0; }
int format(void) { return 0; }

int main(int argc, char **argv) {
  ingot_job *job = ingot_job_new();
  int failed = argc != 3 || ingot_job_set(job, "model", argv[1]) ||
               ingot_job_set(job, "emit", "c") || ingot_compile(job, argv[2]);
  ingot_job_free(job);
  return failed + fail() + format();
}
"""


def cmake_build(source, build, *settings):
    command("cmake", "-S", source, "-B", build, *settings)
    return command("cmake", "--build", build, "--parallel", "2").stdout


def check_example(source, build, *settings, runner=()):
    cmake_build(source, build, *settings)
    assert SCORE in command(*runner, build / "read-digits", source / "scans.txt").stdout


def cross_toolchain(folder):
    path = folder / "toolchain.cmake"
    path.write_text(
        f"set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR {OTHER_ARCH})\n"
        f"set(CMAKE_C_COMPILER {OTHER_ARCH}-linux-gnu-gcc)\n"
        "set(CMAKE_EXE_LINKER_FLAGS_INIT -static)\n"
    )
    return f"-DCMAKE_TOOLCHAIN_FILE={path}"


@pytest.fixture
def example(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "an example"))


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    command("cpack", "-B", folder, cwd=harness.BUILD)
    return folder


@pytest.mark.parametrize(
    "path",
    [
        "bin/ingot",
        "include/ingot/ingot.h",
        "lib/libingot.a",
        "lib/libingot.so",
        "lib/pkgconfig/ingot.pc",
        "lib/cmake/ingot/ingot-config.cmake",
        "libexec/ingot/freeze_graph",
        "libexec/ingot/saved_model_cli",
        "libexec/ingot/tfcompile",
        "share/ingot/examples/digits/main.c",
        "share/ingot/tensorflow/include",
        "share/ingot/tensorflow/xla_aot_runtime_src",
        "share/man/man1/ingot.1",
    ],
)
def test_layout(prefix, path):
    assert (prefix / path).exists()


@pytest.mark.parametrize(("library", "table"), [("libingot.a", "-g"), ("libingot.so", "-D")])
def test_libraries_show_only_the_api(prefix, library, table):
    listing = command("nm", table, "--defined-only", "--just-symbols", prefix / "lib" / library)
    symbols = {symbol.partition("@")[0] for symbol in listing.stdout.split()}
    assert "ingot_compile" in symbols
    assert {symbol for symbol in symbols if not symbol.lower().startswith("ingot_")} == set()


def check_api_client(program, folder, library_path=""):
    environment = os.environ | {"LD_LIBRARY_PATH": str(library_path)}
    command(program, EXAMPLE / "model", folder / "digits", env=environment)
    assert "digits_run" in (folder / "digits.h").read_text()


@pytest.mark.parametrize("linkage", [[], ["--static"]])
def test_pkg_config(prefix, tmp_path, linkage):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = command("pkg-config", "--cflags", "--libs", *linkage, "ingot", env=environment).stdout
    (tmp_path / "client.c").write_text(API_CLIENT)
    flags = flags.replace("-lingot", "-l:libingot.a") if linkage else flags
    command("cc", *harness.STRICT_FLAGS, "client.c", *flags.split(), "-o", "client", cwd=tmp_path)
    check_api_client(tmp_path / "client", tmp_path, "" if linkage else prefix / "lib")


@pytest.mark.parametrize("target", ["ingot::ingot", "ingot::static"])
def test_cmake_libraries(prefix, tmp_path, target):
    (tmp_path / "client.c").write_text(API_CLIENT)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(client C)\n"
        "find_package(ingot 0.1 REQUIRED)\n"
        f"add_executable(client client.c)\ntarget_link_libraries(client {target})\n"
    )
    cmake_build(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    check_api_client(tmp_path / "build/client", tmp_path)


def test_model_is_rebuilt_when_its_weights_change_and_only_then(prefix, example, tmp_path):
    build = tmp_path / "build"
    check_example(example, build, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "Compiling the model" not in cmake_build(example, build)
    next((example / "model/variables").glob("*.data-*")).touch()
    assert "Compiling the model" in cmake_build(example, build)


def test_cross_compiling(prefix, example, tmp_path):
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", cross_toolchain(tmp_path)]
    check_example(example, tmp_path / "build", *settings, runner=[f"qemu-{OTHER_ARCH}"])


def test_arguments_and_large_weights_in_a_cpp_project(prefix, tmp_path, rng):
    import tensorflow as tf

    table = rng.standard_normal((4096, 1024), np.float32)
    with tf.Graph().as_default() as graph:
        row = tf.compat.v1.placeholder(tf.int32, None, name="row")
        tf.reduce_max(tf.gather(table, row), axis=-1, name="most")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (tmp_path / "main.cc").write_text(
        '#include "lookup.h"\n#include <cstdio>\n'
        "int main() { demo::Lookup model; model.arg0(0) = 7; model.arg0(1) = 4095;\n"
        '  return !model.Run() || !std::fwrite(model.result0_data(), 8, 1, std::fopen("y", "w")); }'
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(client CXX)\nfind_package(ingot REQUIRED)\n"
        "ingot_add_model(lookup MODEL graph.pb FEED row=2 FETCH most CPP_CLASS demo::Lookup)\n"
        "add_executable(main main.cc)\ntarget_link_libraries(main lookup)\n"
    )
    as_debian_builds = f"-DCMAKE_C_FLAGS=-ffile-prefix-map={tmp_path}=."
    cmake_build(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", as_debian_builds)
    command(tmp_path / "build/main", cwd=tmp_path)
    assert struct.unpack("2f", (tmp_path / "y").read_bytes()) == tuple(table[[7, 4095]].max(axis=1))


def test_a_model_whose_size_varies(prefix, example, tmp_path):
    (example / "main.c").write_text(
        '#include "digits.h"\nint main(void) { return DIGITS_N_MIN != 2 || DIGITS_N_MAX != 9; }'
    )
    lists = example / "CMakeLists.txt"
    sizes = "MODEL model FEED scan={n}x8x8x1 DIM n=2..9"
    lists.write_text(lists.read_text().replace("MODEL model", sizes))
    cmake_build(example, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    command(tmp_path / "build/read-digits")


def test_a_mistyped_argument_is_refused(prefix, example, tmp_path):
    lists = example / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("MODEL model", "MODEL model SIGNATUR serve"))
    settings = ["-S", example, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"]
    assert "SIGNATUR" in command("cmake", *settings, status=1).stderr


def test_flags_replace_the_rules_defaults(prefix, example, tmp_path):
    lists = example / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("MODEL model", "MODEL model FLAGS --cpu portable"))
    check_example(example, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "vector_size" not in (tmp_path / "build/digits.ingot/digits.c").read_text()


def check_packaged_example(prefix, build):
    check_example(prefix / "share/ingot/examples/digits", build, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_deb(packages, tmp_path):
    (deb,) = packages.glob("ingot_*.deb")
    assert "libprotobuf-c" in command("dpkg-deb", "--field", deb, "Depends").stdout
    command("dpkg-deb", "--extract", deb, tmp_path)
    check_packaged_example(tmp_path / "usr", tmp_path / "build")


def test_tarball(packages, tmp_path):
    (tarball,) = packages.glob("ingot-*.tar.gz")
    command("tar", "--extract", "--strip-components=1", "--file", tarball, cwd=tmp_path)
    check_packaged_example(tmp_path, tmp_path / "build")


def commit_tree(repository):
    """Makes a repository of the source as it stands, which need not be a checkout."""
    command("git", "init", "--bare", repository)
    git = ["git", "--git-dir", repository, "--work-tree", harness.ROOT]
    command(*git, "add", "--all")
    command(
        *git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "Source"
    )
    return command(*git, "rev-parse", "HEAD").stdout.strip()


@pytest.mark.slow
@pytest.mark.parametrize("cross", [True, False])
def test_fetch_content(example, tmp_path, cross):
    """An unoptimised compiler is quicker to build."""
    repository = tmp_path / "ingot.git"
    commit = commit_tree(repository)
    settings = [
        f"-DINGOT_GIT_URL={repository.as_uri()}",
        f"-DINGOT_GIT_TAG={commit}",
        "-DINGOT_HOST_CMAKE_ARGS=-DCMAKE_C_FLAGS_RELEASE=-O0",
        *([cross_toolchain(tmp_path)] if cross else []),
    ]
    runner = [f"qemu-{OTHER_ARCH}"] if cross else []
    check_example(example, tmp_path / "build", *settings, runner=runner)
