"""What is written costs no input and no stranger's file, and a pack is read whole or not at all."""

import glob
import os
import pathlib

import feedline as fl
import pytest
from feedline import ops
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def files():
    return {name: pathlib.Path(name).read_bytes() for name in glob.glob("*.*")}


def refused(call, cause):
    before = files()
    with pytest.raises(fl.Error, match=cause):
        call()
    assert files() == before


def test_save_replaces_no_input():
    fl.range(9).save("a.feed")
    fl.range(9).save("b.feed", shard_rows=4)
    os.symlink("a.feed", "link.feed")
    refused(lambda: fl.records("a.feed").take(2).save("./a.feed"), "is an input")
    refused(lambda: fl.records("link.feed").save("a.feed", shard_rows=4), "is an input")
    refused(lambda: fl.records("b-00002.feed").save("b.feed", shard_rows=4), "is an input")
    refused(lambda: fl.records("b-*.feed").save("b.feed"), "is an input")


def test_save_replaces_no_file_of_another_kind():
    table = fl.csv(write("a.csv", "word\noak\n"))
    refused(lambda: table.save("a.csv"), r"must end in \.feed")
    refused(lambda: table.save("x.parquet"), r"must end in \.feed")
    write("notes", "mine")
    write("b-00001.feed", "mine")
    refused(lambda: table.save("notes"), r"not a \.feed file")
    refused(lambda: fl.range(9).save("b.feed", shard_rows=4), r"not a \.feed file")


def test_vocabulary_replaces_only_a_vocabulary():
    text = fl.text(write("a.txt", "oak\nfern\n"))
    write("notes.txt", "my own words\n")
    refused(lambda: text.save_vocabulary("a.txt"), "is an input")
    refused(lambda: text.save_vocabulary("notes.txt", words=True), "not a vocabulary")
    refused(lambda: text.save_vocabulary("a.json"), r"must end in \.txt")
    assert text.save_vocabulary("v.txt") == text.save_vocabulary("v.txt", words=True) == 2
    known = text.map(ops.lookup(path="v.txt", column="text", output="id"))
    refused(lambda: known.save_vocabulary("v.txt"), "is an input")


def test_show_and_trace_replace_only_their_own_kind(command):
    write("a.yaml", "pipeline: [files: '*.png']")
    write("a.png", b"\x89PNG, and an input")
    before = files()
    assert "is an input" in command("show", "a.yaml", "--png", "a.png", status=2).stderr
    assert "is an input" in command("run", "a.yaml", "--trace", "a.yaml", status=2).stderr
    assert files() == before
    write("b.txt", "mine")
    assert "not a PNG image" in command("show", "a.yaml", "--png", "b.txt", status=2).stderr


def pack(command, world, *options, ranks=None, count=11):
    write("a.yaml", f"shard: env\npipeline: [range: {count}]\n")
    for rank in ranks or range(world):
        command(
            "pack", "a.yaml", "a.feed", *options, env={"RANK": str(rank), "WORLD_SIZE": str(world)}
        )


def test_a_new_pack_leaves_nothing_of_an_old_one(command):
    shards = ["--shard-rows", 2]
    for world, options in [(1, shards), (1, []), (3, shards), (2, shards), (2, []), (1, shards)]:
        pack(command, world, *options)
        assert sorted(column(fl.records("a*.feed"), "index")) == list(range(11))
    os.remove("a-00003.feed")
    fl.range(1).save("a-00077.feed")
    write("a-00078.feed", "mine")
    pack(command, 1, *shards, count=3)
    assert sorted(glob.glob("*.feed")) == [f"a-000{n}.feed" for n in ("00", "01", "77", "78")]


@pytest.mark.parametrize("world", [1, 2])
def test_a_missing_shard_is_an_error(command, world):
    pack(command, world, "--shard-rows", 2)
    names = sorted(glob.glob("*.feed"))
    for name in names:
        os.rename(name, "aside")
        with pytest.raises(fl.Error, match=f"{name} is missing"):
            fl.records("a-*.feed")
        assert len(fl.records([other for other in names if other != name])) in (9, 10)
        os.rename("aside", name)


def test_ranks_of_different_writings_are_refused(command):
    pack(command, 2, ranks=[0])
    with pytest.raises(fl.Error, match=r"a-r00001\.feed is missing"):
        fl.records("a*.feed")
    pack(command, 2, ranks=[1], count=12)
    with pytest.raises(fl.Error, match="not written together"):
        fl.records("a*.feed")


def test_a_pack_keeps_its_classes():
    for root, names in ("a", ["blue", "green"]), ("b", ["green", "red"]):
        for name in names:
            write(f"{root}/{name}/1.png", name)
        fl.image_folder(root).save(f"{root}.feed")
    assert fl.records("b.feed").classes == ["green", "red"]
    for data in fl.records("*.feed"), fl.concat(fl.records("a.feed"), fl.image_folder("b")):
        assert data.classes == ["blue", "green", "red"]
        assert [data.classes[row["label"]] for row in rows(data)] == [
            "blue",
            "green",
            "green",
            "red",
        ]


def test_check_counts_what_it_left_out_and_decodes_a_bare_folder(command):
    write("photos/cat/page.jpg", "<html>Not found</html>")
    write("photos/cat/1.ppm", b"P6 1 1 255 abc")
    write("photos/cat/notes.txt", "")
    write("photos/beside.png", "")
    write("a.yaml", "pipeline: [image_folder: {path: photos, unlisted: skip}, batch: 2]")
    report = command.json("check", "a.yaml", status=1)
    assert (report["rows"], report["datasets"]["pipeline"]["left_out"]) == (1, 2)
    assert [row["origin"] for row in report["bad_rows"]] == ["photos/cat/page.jpg"]
    assert "2 files left out" in command("check", "a.yaml", status=1).stdout


def test_files_that_only_the_rows_name_are_safe(command):
    write("notes.txt", "Dear reader, here are my notes.\nThey took a year.\n")
    listed = fl.csv(write("list.csv", "path\nnotes.txt\n"), header=True).map(ops.read_file())
    refused(lambda: listed.save_vocabulary("notes.txt", column="path"), "would be lost")

    black = fl.sequence([{"image": b"P5 1 1 255 \0"}]).map(
        ops.decode_image(), ops.encode_image("png")
    )
    photo = column(black, "image")[0]
    write("list.csv", f"path\n{write('a.png', photo)}\n")
    write("a.yaml", "pipeline: [csv: list.csv, map: [read_file, decode_image: {column: data}]]")
    assert "would be lost" in command("show", "a.yaml", "--png", "a.png", status=2).stderr
    assert pathlib.Path("a.png").read_bytes() == photo


def test_show_prints_no_mark_that_turns_text_around(command):
    write("a.yaml", f"pipeline: [text: {write('a.txt', 'a' + chr(0x202E))}]")
    assert command("show", "a.yaml").stdout.lower() == '{"text": "a\\u202e"}\n'
