"""A reader written from docs/formats/records.md alone, to hold the files to that page."""

import ctypes
import ctypes.util
import io
import math
import re
import struct

import feedline as fl
import numpy as np
import pytest
from feedline import ops

MAGIC = bytes.fromhex("89 46 45 45 44 0d 0a 1a")
ELEMENT_SIZES = [1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8]


def call(library, name, *arguments):
    function = getattr(ctypes.CDLL(ctypes.util.find_library(library)), name)
    function.restype = ctypes.c_uint64
    return function(*(ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments))


def hash_of(data, seed=0):
    return call("xxhash", "XXH3_64bits_withSeed", data, len(data), seed)


def unpack(frame):
    size = call("zstd", "ZSTD_getFrameContentSize", frame, len(frame))
    plain = ctypes.create_string_buffer(size)
    assert call("zstd", "ZSTD_decompress", plain, size, frame, len(frame)) == size
    return plain.raw


def number(stream):
    (byte,) = stream.read(1)
    return byte if byte < 128 else byte - 128 + (number(stream) << 7)


def record(stream):
    row = {}
    for _ in range(number(stream)):
        name = stream.read(number(stream)).decode()
        kind = number(stream)
        shape = [number(stream) for _ in range(number(stream))]
        if kind & 128:
            marks_size = number(stream)
            data = [stream.read(number(stream)), stream.read(marks_size)]
        elif kind < len(ELEMENT_SIZES):
            data = stream.read(math.prod(shape) * ELEMENT_SIZES[kind])
        else:
            data = [stream.read(number(stream)) for _ in range(math.prod(shape))]
        row[name] = (kind, shape, data)
    return row


def read(path):
    """The rows, and the trailer's checksum, shard and previous, and the notes."""
    data = path.read_bytes()
    assert struct.unpack_from("<8sII", data) in [(MAGIC, 1, 0), (MAGIC, 2, 0)]
    checksum, offset, blocks, shard, previous, magic = struct.unpack("<5Q8s", data[-48:])
    assert magic == MAGIC
    *notes, rest = data[offset + 24 * blocks : -48].decode().split("\0")
    assert rest == ""
    assert checksum == hash_of(data[-40:], hash_of(data[offset:-48]))
    rows, start = [], 16
    for end, end_row, block_checksum in struct.iter_unpack("<3Q", data[offset:][: 24 * blocks]):
        block, start, count = data[start:end], end, end_row - len(rows)
        assert hash_of(block) == block_checksum
        payload = {0: bytes, 1: unpack}[block[0]](block[1:])
        stream = io.BytesIO(payload)
        for (record_end,) in struct.iter_unpack("<I", payload[-4 * count :]):
            rows.append(record(stream))
            assert stream.tell() == record_end
    return rows, checksum, shard, previous, notes


def test_the_sample(root):
    rows, *_ = read(root / "tests" / "sources" / "records" / "records-v1.feed")
    assert len(rows) == 8
    assert rows[2]["words"] == (14, [2], ["naïve".encode(), b""])
    assert rows[2]["größe"] == (14, [], [b"a\0b"])
    assert rows[1]["uint16"] == (3, [1, 2], bytes([1, 2, 3, 4]))
    assert rows[3]["index"] == (8, [], struct.pack("<q", 3))


def test_the_sample_of_version_2(root):
    path = root / "tests" / "sources" / "records" / "records-v2.feed"
    assert read(path)[-1] == ["label=label", "class=cat", "class=dog"]
    data = fl.records(path)
    assert [(row["image"], data.classes[row["label"]]) for row in fl.Loader(data)] == [
        (b"meow", "cat"),
        (b"woof", "dog"),
    ]


def test_shards_written_now(command, tmp_path):
    (tmp_path / "spec.yaml").write_text("pipeline: [range: 1000]")
    command("pack", tmp_path / "spec.yaml", tmp_path / "a.feed", "--shard-rows", 600)
    first, checksum, *first_place = read(tmp_path / "a-00000.feed")
    second, _, *second_place = read(tmp_path / "a-00001.feed")
    assert first_place == [0, 0, ["sharded=1", "continued=1"]]
    assert second_place == [1, checksum, ["sharded=1"]]
    assert first + second == [{"index": (8, [], struct.pack("<q", n))} for n in range(1000)]


def photo_of(width, **options):
    file = io.BytesIO()
    noise = np.random.default_rng(width).integers(0, 256, (96, width, 3), np.uint8)
    pytest.importorskip("PIL.Image").fromarray(noise).save(file, "JPEG", quality=90, **options)
    return file.getvalue()


def crops_of(data):
    crops = data.repeat(4).map(ops.decode_image(), ops.random_crop(20))
    return [row["image"].tobytes() for row in fl.Loader(crops, seed=1)]


def test_seek_marks(tmp_path):
    """With a restart marker before each unit, the file itself shows where they all begin."""
    photo = photo_of(320, restart_marker_blocks=1)
    fl.sequence([{"image": photo}]).save(tmp_path / "a.feed")
    ((row,), *_) = read(tmp_path / "a.feed")
    kind, shape, (file, marks) = row["image"]
    assert (kind, shape, file) == (13 + 128, [], photo)
    assert len(marks) < 0.03 * len(photo)
    check, interval = struct.unpack_from("<QH", marks)
    assert check == hash_of(marks[8:], hash_of(photo))
    units = re.split(b"\xff[\xd0-\xd7]", photo[photo.index(b"\xff\xda") + 14 :])
    starts = np.cumsum([0] + [8 * len(unit.replace(b"\xff\0", b"\xff")) for unit in units[:-1]])
    no_dc = sum(2048 << shift for shift in (28, 40, 52))
    wanted = [int(start) + no_dc for start in starts.reshape(6, 20)[:, ::interval].flat]
    assert np.frombuffer(marks[10:], "<u8").tolist() == wanted


@pytest.mark.parametrize("options", [{}, {"block_size": "1MiB"}, {"marks": False}])
def test_seek_marks_change_no_row(tmp_path, options):
    files = [photo_of(320), photo_of(200, progressive=True), photo_of(330), photo_of(320)]
    rows = [{"n": n, "image": a, "cut": a[:-9], "twin": a} for n, a in enumerate(files)]
    fl.sequence(rows).save(tmp_path / "a.feed", **options)
    marked = [[name for name in row if row[name][0] & 128] for row in read(tmp_path / "a.feed")[0]]
    both = ["image", "twin"] if options.get("marks", True) else []
    assert marked == [both, [], both, both]
    packed = fl.records(tmp_path / "a.feed")
    assert list(fl.Loader(packed)) == rows
    assert crops_of(packed) == crops_of(packed.cache()) == crops_of(fl.sequence(rows))


def test_a_packs_marks_reach_the_decoder(tmp_path):
    """Marks that lie about the brightness are believed only if their check is made to fit."""
    path, photo = tmp_path / "a.feed", photo_of(320)
    fl.sequence([{"image": photo}]).save(path, level=0)
    honest, original = crops_of(fl.records(path)), path.read_bytes()
    marks = read(path)[0][0]["image"][2][1]
    lies = marks[8:10] + (np.frombuffer(marks[10:], "<u8") + np.uint64(50 << 28)).tobytes()
    for check, believed in (
        (marks[:8], False),
        (struct.pack("<Q", hash_of(lies, hash_of(photo))), True),
    ):
        data = bytearray(original.replace(marks, check + lies))
        (index,) = struct.unpack_from("<Q", data, len(data) - 40)
        struct.pack_into("<Q", data, index + 16, hash_of(bytes(data[16:index])))
        trailer = hash_of(bytes(data[-40:]), hash_of(bytes(data[index:-48])))
        struct.pack_into("<Q", data, len(data) - 48, trailer)
        path.write_bytes(data)
        assert (crops_of(fl.records(path)) != honest) == believed


def test_the_command_can_leave_marks_out(command, tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo_of(320))
    (tmp_path / "spec.yaml").write_text("pipeline: [files: a.jpg]")
    for flags, kind in ([], 13 + 128), (["--no-marks"], 13):
        command("pack", tmp_path / "spec.yaml", tmp_path / "a.feed", *flags)
        assert read(tmp_path / "a.feed")[0][0]["data"][0] == kind
