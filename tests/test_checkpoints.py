"""Checkpoints in each of TensorFlow's forms are read exactly, and damaged ones are refused."""

import ctypes
import shutil

import numpy as np
import pytest
import tensorflow as tf

import harness
from graphs import v1


def save_checkpoint(folder, rng, **saver_options):
    arrays = {
        "big": rng.standard_normal((200, 3)).astype(np.float32),
        "odd/a:b;c": rng.integers(-99, 99, 5).astype(np.int8),
        "double": rng.standard_normal((2, 2)),
        "flags": np.array([True, False, True]),
        "half": np.float16([1.5, -2]),
        "step": np.int64(1 << 40),
    }
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as run:
        split = v1.fixed_size_partitioner(3)
        start = v1.constant_initializer(0)
        big = v1.get_variable("big", [200, 3], initializer=start, partitioner=split)
        with tf.device("/cpu:1"):
            variables = {key: v1.Variable(array) for key, array in arrays.items() if key != "big"}
        run.run(v1.global_variables_initializer())
        run.run(big.assign(arrays["big"]))
        saver = v1.train.Saver({"big": big, **variables}, **saver_options)
        saver.save(run, str(folder / "model.ckpt"), global_step=5)
    return arrays


def exported(path, folder):
    harness.ingot("checkpoint", path, "-o", folder / "export.npz")
    with np.load(folder / "export.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sharded", [False, True])
def test_a_moved_checkpoint_by_any_of_its_files(tmp_path, rng, version, sharded):
    (tmp_path / "old").mkdir()
    want = save_checkpoint(tmp_path / "old", rng, write_version=version, sharded=sharded)
    folder = shutil.move(tmp_path / "old", tmp_path / "new place")
    for path in [folder, folder / "model.ckpt-5", *folder.iterdir()]:
        harness.assert_all_close(exported(path, tmp_path), want, tolerance=0)
    (folder / "checkpoint").write_text('model_checkpoint_path: "C:\\\\runs\\\\model.ckpt-5"\r\n')
    assert "615 parameters in 6 tensors" in harness.ingot("checkpoint", folder).stdout


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[9] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("data-00001-of-00002", lambda path: path.unlink(), "00001-of-00002 is missing"),
        ("data-00000-of-00002", flip_a_bit, "CRC"),
        ("data-00000-of-00002", lambda path: path.write_bytes(b"1234"), "cut short"),
        ("index", flip_a_bit, "CRC"),
        ("index", lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        ("index", lambda path: path.write_text("version https://git-lfs"), "LFS"),
        ("index", lambda path: path.unlink(), "index is missing"),
    ],
)
def test_a_damaged_checkpoint(tmp_path, rng, suffix, damage, message):
    save_checkpoint(tmp_path, rng, sharded=True)
    damage(tmp_path / f"model.ckpt-5.{suffix}")
    assert message in harness.refusal("checkpoint", tmp_path / "model.ckpt-5", "--print")


def test_a_checkpoint_sliced_by_shard_size(tmp_path, rng):
    values = rng.standard_normal((30, 70)).astype(np.float32)
    policy = tf.train.experimental.MaxShardSizePolicy(3000)
    options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    tf.train.Checkpoint(w=tf.Variable(values)).write(str(tmp_path / "model"), options)
    got = exported(tmp_path, tmp_path)
    harness.assert_all_close(got, {"w/.ATTRIBUTES/VARIABLE_VALUE": values}, tolerance=0)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def snappy(data):
    packed, size = ctypes.create_string_buffer(2 * len(data)), ctypes.c_size_t(2 * len(data))
    library = ctypes.CDLL("libsnappy.so.1")
    assert not library.snappy_compress(data, ctypes.c_size_t(len(data)), packed, ctypes.byref(size))
    return packed.raw[: size.value]


def test_an_index_with_snappy_blocks(tmp_path):
    """TensorFlow no longer writes these, so its index is rebuilt with one compressed block."""
    from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c

    def block(data, compression):
        data += bytes([compression])
        return data + masked_crc32c(data).to_bytes(4, "little")

    def write_index(packed):
        handle = b"\0" + varint(len(packed))
        index = bytes([0, 1, len(handle)]) + b"~" + handle + bytes([0, 0, 0, 0, 1, 0, 0, 0])
        footer = b"\0\0" + varint(len(packed) + 5) + varint(len(index))
        whole = block(packed, 1) + block(index, 0) + footer.ljust(40, b"\0") + old[-8:]
        (tmp_path / "model.index").write_bytes(whole)

    # Long literals, copies from near and far, and a copy that overlaps itself.
    noise = [np.random.default_rng(seed).bytes(40 * seed).hex() for seed in (1, 3, 30)]
    names = [f"{i}/{text}" for i, text in enumerate([*noise, *noise, "ab" * 99])]
    prefix, values = str(tmp_path / "model"), {name: [1.0, i] for i, name in enumerate(names)}
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=names, shape_and_slices=[""] * 7, tensors=[*values.values()]
    )
    old = (tmp_path / "model.index").read_bytes()
    rows = old[: old[-48] % 128 + 128 * old[-47] - 5]
    write_index(snappy(rows))
    assert {name: list(tf.train.load_variable(prefix, name)) for name in names} == values
    assert {name: list(array) for name, array in exported(prefix, tmp_path).items()} == values
    size = varint(len(rows))
    for damaged in snappy(rows)[:-1], snappy(rows) + b"\0x", size + b"\1\1" + snappy(rows)[2:]:
        write_index(damaged)
        assert "cannot be decompressed" in harness.refusal("checkpoint", prefix)
