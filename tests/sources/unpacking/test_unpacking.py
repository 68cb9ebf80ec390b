"""xz, bzip2 and lz4, as other programs write them."""

import bz2
import itertools
import lzma
import random

import feedline as fl
import pytest
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def lz4(data):
    return pytest.importorskip("pyarrow").compress(data, "lz4", asbytes=True)


each_packing = pytest.mark.parametrize(
    ("ending", "pack"),
    [("xz", lambda data: lzma.compress(data, preset=0)), ("bz2", bz2.compress), ("lz4", lz4)],
    ids=["xz", "bzip2", "lz4"],
)


def lines_of(name, data, **options):
    return column(fl.text(write(name, data), **options), "text")


@each_packing
def test_joined_parts_are_one_file_whatever_its_name(ending, pack):
    draw = random.Random(1)
    lines = [draw.randbytes(150).hex() for _ in range(3000)] + ["a" * 10**6]
    text = "\n".join(lines).encode()
    joined = b"".join(map(pack, [b"", text[:500_000], b"", text[500_000:]]))
    assert lines_of("a", joined) == lines

    with fl.Loader(fl.text("a")) as first, fl.Loader(fl.text("a")) as second:
        list(itertools.islice(first, 2000))
        second.load_state_dict(first.state_dict())
        assert [row["text"] for row in second] == lines[2000:]


@each_packing
def test_a_file_cut_anywhere_is_noticed(ending, pack):
    part = pack(b"one\ntwo\n")
    for size in set(range(2 * len(part))) - {len(part)}:
        with pytest.raises(fl.Error, match="cut short"):
            lines_of(f"a.{ending}", (part * 2)[:size])
    assert lines_of("a", part + part[:9], on_error="skip") == ["one", "two"]


@each_packing
def test_what_follows_the_last_part_is_damage(ending, pack):
    with pytest.raises(fl.Error, match="data is damaged"):
        lines_of("a", pack(b"one\n") + b"and a second line, in plain text\n")


@pytest.mark.parametrize("pack", [lzma.compress, bz2.compress])
def test_padding_is_passed_over_and_a_changed_byte_is_not(pack):
    part = pack(b"one\n" * 9)
    assert len(lines_of("a", part + bytes(8) + part + bytes(512))) == 18
    changed = bytearray(part)
    changed[len(part) // 2] ^= 4
    with pytest.raises(fl.Error, match="data is damaged"):
        lines_of("a", changed)


@each_packing
def test_a_name_alone_does_not_make_a_file_compressed(ending, pack):
    assert lines_of(f"a.{ending}", "plain words\n") == ["plain words"]
    assert rows(fl.csv(write(f"b.{ending}", pack(b"a,b\nx,y\n")))) == [{"a": "x", "b": "y"}]


def test_text_may_begin_as_bzip2_does():
    assert lines_of("a.txt", "BZh91 is a word\n") == ["BZh91 is a word"]
