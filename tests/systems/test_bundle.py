"""Without the system's libraries, the build gets its own, and takes only the pinned ones."""

import re
import tarfile

import pytest

import harness
from systems import builds


def test_another_archive_is_refused(tmp_path):
    (tmp_path / "archives").mkdir()
    with tarfile.open(tmp_path / "archives/protobuf-c-1.5.1.tar.gz", "w:gz") as archive:
        archive.add(harness.ROOT / "LICENSE", "protobuf-c-1.5.1/LICENSE")
    done = builds.configure(tmp_path / "build", archives=tmp_path / "archives", places="", status=1)
    assert "cannot get protobuf-c" in done.stderr
    assert "INGOT_ARCHIVES" in done.stderr


@pytest.mark.slow
def test_a_bundled_build(tmp_path):
    build = builds.build("bundle")
    for file in "ingot", "libingot.so":
        needed = re.findall(
            r"NEEDED +lib([^.]+)", harness.command("objdump", "-p", build / file).stdout
        )
        assert set(needed) <= {"c", "m", "dl", "pthread", "stdc++"}
    shown = harness.command("nm", "-gj", "--defined-only", build / "libingot.a").stdout.split()
    assert [name for name in shown if not name.startswith("ingot_")] == []
    licences = {path.stem for path in (build / "licenses").iterdir()}
    assert licences == {"isa-l", "libmd", "libzip", "protobuf-c", "snappy", "zlib"}
    builds.pass_tests(
        build / "ingot", tmp_path, "tests/test_formats.py", "tests/test_checkpoints.py"
    )
