"""A reader written from docs/formats/records.md alone, to hold the files to that page."""

import ctypes
import ctypes.util
import io
import math
import struct

import feedline as fl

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
        if kind < len(ELEMENT_SIZES):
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
