"""`--tune` and `--tuning`. `random_graphs --tuned` checks the settings themselves."""

import numpy as np
import pytest
import tensorflow as tf

import harness

RNG = np.random.default_rng(0)
IMAGE = RNG.normal(size=(1, 12, 12, 32)).astype(np.float32)
FILTER = RNG.normal(0, 0.1, (3, 3, 32, 32)).astype(np.float32)
SHAPES = "1x12x12x32 to 1x12x12x32"


def choice(knob, value, cpu="x86-64-v3", kernel=f"conv 3x3: {SHAPES}, float32"):
    return f'choice {{ cpu: "{cpu}" kernel: "{kernel}" knob: "{knob}" value: {value} }}\n'


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    harness.save_function(lambda x: tf.nn.conv2d(x, FILTER, 1, "SAME"), [IMAGE], folder)
    return folder


def planned(model, folder, content, **options):
    """What compiling for AVX2 with such a file prints, its plan included."""
    (folder / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
    flags = ["--target", "x86_64-linux-gnu", "--cpu", "x86-64-v3", "--emit", "c", "--dump", "plan"]
    flags += ["-o", folder / "m", "--tuning", folder / "t"]
    return harness.ingot("compile", model, *flags, **options).stderr


def test_a_later_build_repeats_the_tuned_one(model, tmp_path):
    other = choice("tile", [2, 3], cpu="another")
    (tmp_path / "m.tuning").write_text("version: 1\n" + other)
    harness.ingot("compile", model, "-o", tmp_path / "m", "--tune", "--tune-seconds", "4")
    assert other in (tmp_path / "m.tuning").read_text()
    harness.ingot("compile", model, "-o", tmp_path / "again/m", "--tuning", tmp_path / "m.tuning")
    assert (tmp_path / "again/m.c").read_bytes() == (tmp_path / "m.c").read_bytes()
    harness.check_saved_model(model, {"x0": IMAGE}, "--tuning", tmp_path / "m.tuning")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_planner_follows_the_file(model, tmp_path, encoding):
    for size, sign in [(0, "conv 3x3:"), (2, "F(2, 3)"), (4, "F(4, 3)")]:
        text = f"version: 1\n{choice('winograd', size)}".replace("\n", "\r\n")
        printed = planned(model, tmp_path, text.encode(encoding))
        assert sign in printed and "warning" not in printed


def test_a_tile_is_followed_only_if_it_fits(model, tmp_path):
    def source(*choices):
        planned(model, tmp_path, "version: 1\n" + choice("winograd", 0) + "".join(choices))
        return (tmp_path / "m.c").read_text()

    assert source(choice("tile", [2, 1])) != source() == source(choice("tile", [-9, 1 << 40]))


def test_a_file_for_another_machine_gets_a_warning(model, tmp_path):
    printed = planned(model, tmp_path, "version: 1\n" + choice("winograd", 0, cpu="znver4"))
    assert "none of its choices" in printed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected 'version: 1'"),
        ("version: 2", "found version 2"),
        ("version: 1\n" + choice("tiles", 1), "no knob 'tiles'"),
        ("version: 1\n" + choice("tile", []), "one or two values"),
    ],
)
def test_a_bad_file_is_refused_and_kept(model, tmp_path, content, message):
    assert message in planned(model, tmp_path, content, status=1)
    harness.refusal("bench", model, "--tune", "--tuning", tmp_path / "t")
    assert (tmp_path / "t").read_text() == content


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tune", "--target", "thumbv7em-none-eabi"], "cannot run on this machine"),
        (["--tune", "--cpu", "native,portable"], "one CPU"),
        (["--tune-seconds", "3"], "needs --tune"),
    ],
)
def test_what_cannot_be_measured(model, tmp_path, flags, message):
    assert message in harness.refusal("compile", model, "-o", tmp_path / "m", *flags, status=2)
    assert not list(tmp_path.iterdir())
