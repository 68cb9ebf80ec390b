"""Files as people and their programs really save them."""

import io
import json
import shutil
import struct
import subprocess
import tarfile

import feedline as fl
import pytest
from feedline import ops
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


# Tables


@pytest.mark.parametrize("index", [False, True])
def test_delimiter_that_ends_every_row_but_the_header(index):
    data = fl.csv(write("a.csv", "word,kind\noak,tree,\nfern,,\n"), index=index)
    assert rows(data) == [{"word": "oak", "kind": "tree"}, {"word": "fern", "kind": ""}]


@pytest.mark.parametrize("body", ["a,b\n1,5,\n", "1,5,\na,b\n", "a,b,\n" * 20 + "short,\n"])
def test_one_row_with_a_field_more_or_less_is_still_bad(body):
    with pytest.raises(fl.Error, match="the table has 2"):
        rows(fl.csv(write("a.csv", "word,kind\n" + body)))


def test_title_above_a_table_with_types():
    write("a.csv", "Film report,\n,\ntext,label\ngood,1\n")
    with pytest.raises(fl.Error, match="skip_lines"):
        fl.csv("a.csv", types={"label": "int64"})
    data = fl.csv("a.csv", types={"label": "int64"}, skip_lines=2)
    assert rows(data) == [{"text": "good", "label": 1}]


@pytest.mark.parametrize(
    "text", ["1.23457E+15", "0x10", "1.000", "9007199254740993.5", "1_0", "NA"]
)
def test_cast_reads_numbers_as_strictly_as_types_does(text):
    write("a.csv", f"id\n{text}\n")
    with pytest.raises(fl.Error, match="line 2"):
        rows(fl.csv("a.csv", types="int64"))
    with pytest.raises(fl.Error, match="line 2"):
        rows(fl.csv("a.csv").map(ops.cast("int64", column="id")))


def test_filter_and_pad_read_numbers_as_strictly():
    with pytest.raises(fl.Error, match="0x1"):
        rows(fl.range(3).filter(column="index", equals="0x1"))
    with pytest.raises(fl.Error, match="0x1"):
        fl.range(3).batch(2, pad="0x1")
    data = fl.arrays({"id": [" 18446744073709551615 "]}).map(ops.cast("uint64", column="id"))
    assert column(data, "id") == [2**64 - 1]


# JSON


def test_json_member_whose_type_differs_between_rows():
    values = [[[[2, 5, "tree"]]], [[]], [], "word", 1.5]
    write("a.jsonl", "".join(json.dumps({"spans": it}) + "\n" for it in values))
    with pytest.raises(fl.Error, match="`types`, where json"):
        rows(fl.jsonl("a.jsonl").batch(5))
    (texts,) = column(fl.jsonl("a.jsonl", types={"spans": "json"}).batch(5), "spans")
    assert [json.loads(text) for text in texts] == values


def test_dotted_name_reaches_into_nested_json():
    lines = [{"a": {"b": {"c": 1}}}, {"a.b.c": 2}, {"a": {"b.c": 3}}, {"a": {"b": None}}, {"a": {}}]
    write("a.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    options = {"types": {"a.b.c": "int64"}, "fill": {"a.b.c": 0}}
    assert column(fl.jsonl("a.jsonl", **options), "a.b.c") == [1, 2, 3, 0, 0]
    parsed = fl.text("a.jsonl").map(ops.parse_json("text", **options))
    assert column(parsed, "a.b.c") == [1, 2, 3, 0, 0]
    with pytest.raises(fl.Error, match="'a' is a list"):
        rows(fl.jsonl(write("b.jsonl", '{"a": [{"b": {"c": 1}}]}'), **options))


@pytest.mark.parametrize(
    ("meta", "types"), [({"id": 0}, None), ({"id": None}, None), ({}, {"id": "int64"})]
)
def test_parse_json_keeps_a_column_of_the_same_name(meta, types):
    write("a.jsonl", json.dumps({"id": "a", "meta": meta}))
    with pytest.raises(fl.Error, match="'id' would replace"):
        rows(fl.jsonl("a.jsonl").map(ops.parse_json("meta", types=types)), on_error="skip")


# Tar


def archive(*names, size=1):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = size
            tar.addfile(member, io.BytesIO(b"7" * size))
    return file.getvalue()


def keys(contents, **options):
    return column(fl.tar(write("a.tar", contents), **options), "key")


@pytest.mark.parametrize("index", [False, True])
def test_tar_whose_samples_are_not_adjacent(index):
    names = [f"{i}.{kind}" for kind in ("txt", "cls") for i in range(2000)]
    with pytest.raises(fl.Error, match=r"0\.cls.*--sort=name"):
        keys(archive(*names), index=index, on_error="skip")


def test_tar_may_repeat_whole_samples():
    assert keys(archive("a.txt", "b.txt", "a.txt", "a.cls") + archive("b.cls")) == list("abab")


def test_tar_metadata_members_are_no_rows():
    names = "__meta__/stats.json", "./__x__/a.txt", "a.txt", "a/__b__/c.txt", "__d.txt"
    assert keys(archive(*names)) == ["a", "a/__b__/c", "__d"]


def test_tar_member_with_the_extension_key():
    write("a.tar", archive("a.key", "a.cls"))
    assert rows(fl.tar("a.tar")) == [{"key": "a", ".key": b"7", "cls": 7}]


@pytest.mark.parametrize("size", [1, 448, 40_000])
def test_tar_with_leftover_bytes_after_its_end(size):
    assert keys(archive("a.txt", "b.txt")[:3072] + b"old buffer bytes" * size) == ["a", "b"]


@pytest.mark.parametrize("member", [1, 2])
def test_zeros_in_the_middle_of_a_tar_are_not_its_end(member):
    damaged = bytearray(archive("a.txt", "b.txt", "c.txt", size=7680))
    damaged[member * 8192 : member * 8192 + 4096] = bytes(4096)
    with pytest.raises(fl.Error, match="damaged"):
        keys(damaged)


@pytest.mark.skipif(not shutil.which("tar"), reason="needs GNU tar")
def test_sparse_member_with_a_long_map_costs_only_its_own_row():
    with open("a.bin", "wb") as file:
        for i in range(60):
            file.seek(i << 16)
            file.write(b"x")
    write("b.txt", "b")
    sparse = ["--sparse", "--hole-detection=raw", "--format=gnu"]
    subprocess.run(["tar", *sparse, "-cf", "a.tar", "a.bin", "b.txt"], check=True)
    with tarfile.open("a.tar") as tar:
        if not tar.getmember("a.bin").issparse():
            pytest.skip("needs a file system with sparse files")
    assert column(fl.tar("a.tar", on_error="skip"), "key") == ["b"]


# TFRecord


def checked(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def test_tfrecord_with_unknown_protobuf_fields():
    unknown = b"\x28\x01\x32\x02hi\x3d\x00\x00\x00\x00"  # a varint, a string and a float

    def part(number, body):
        return unknown + bytes([number << 3 | 2, len(body)]) + body

    def read(message):
        write("a", checked(struct.pack("<Q", len(message))) + checked(message))
        return rows(fl.tfrecord("a"))

    for kind, value in (3, 7), (1, b"\x07"):
        entry = part(1, b"n") + part(2, part(kind, part(1, b"\x07")) + unknown)
        assert read(part(1, part(1, entry))) == [{"n": value}]
    with pytest.raises(fl.Error, match=r"not a tf\.train\.Example"):
        read(unknown)


# YAML


def test_yaml_merge_keys():
    spec = """
        pipeline:
          - concat:
              - range: &first {count: 9, indices: [1, 2]}
              - range: &second {<<: *first, indices: [3]}
              - range: {<<: [*second, *first], count: 4}
    """
    assert [row["index"] for row in fl.load(write("a.yaml", spec))] == [1, 2, 3, 3]
    with pytest.raises(fl.Error, match="'<<' takes a mapping"):
        fl.load(write("a.yaml", "pipeline: [range: {<<: 3}]"))
