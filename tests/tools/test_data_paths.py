"""The commands on a path in place of a spec."""

import contextlib
import functools
import gzip
import http.server
import json
import pathlib
import shutil
import threading

import pytest

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def write(name, data):
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = data.encode() if isinstance(data, str) else data
    path.write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)


def write_image(name, level):
    write(name, b"P5 2 1 255 " + bytes([level, level]))


@pytest.fixture
def show(command):
    def run(*words, **more):
        return [json.loads(line) for line in command("show", *words, **more).stdout.splitlines()]

    return run


@pytest.fixture
def photos(in_empty_folder):
    for level, name in enumerate(["cat/1.pgm", "cat/2.PGM", "dog/1.pgm"]):
        write_image(f"photos/{name}", level)


@pytest.mark.parametrize(
    ("name", "text", "row"),
    [
        ("a.csv", "x,y\n1,2\n", {"x": "1", "y": "2"}),
        ("A.TSV.GZ", "x\ty\n1\t2\n", {"x": "1", "y": "2"}),
        ("a.b, c|[1].ndjson", '{"train": true}\n{"train": false}\n', {"train": True}),
        ("a.txt", "train: late\nagain\n", {"text": "train: late"}),
        ("a\udce9.txt.gz", "x\n", {"text": "x"}),
    ],
)
def test_the_extension_chooses_the_source(show, name, text, row):
    write(name, text)
    assert show(name)[0] == row


@pytest.mark.parametrize("name", ["spec", "spec.json", "spec.txt", "spec.conf", "s[1].zip"])
def test_a_spec_may_have_any_name(command, show, name):
    write(name, json.dumps({"pipeline": [{"range": 1}]}))
    assert show(name) == [{"index": 0}]
    write(name, json.dumps({"pipeline": [{"range": 1}], "sed": 1}))
    assert "nearest is 'seed'" in command("show", name, status=2).stderr


def test_a_spec_may_come_through_a_pipe(show):
    assert show("/dev/stdin", input="pipeline: [range: 1]") == [{"index": 0}]


@pytest.mark.parametrize("data", [b"\x00\xff", b"some: [words"])
def test_an_unknown_extension_is_told_what_to_do(command, data):
    write("shards/a.xyz", data)
    for path in "shards/a.xyz", "shards", "shards/*":
        message = command("show", path, status=2).stderr
        assert "name its source in a spec" in message
        assert ".parquet .csv" in message
        assert "UTF-8" not in message


def test_a_folder_a_pattern_and_an_archive_of_shards(command, show):
    for number, name in enumerate(["a.jsonl", "b.JSONL.gz", "more/license_plates.jsonl"]):
        write(f"set.csv/{name}", json.dumps({"n": number}))
    for name in "README.md", "dataset_info.json", "_SUCCESS", ".hidden.jsonl":
        write(f"set.csv/{name}", "junk")
    shutil.make_archive("set", "zip", "set.csv")
    for path in "set.csv", "set.csv/", "set.zip":
        assert show(path) == [{"n": 0}, {"n": 1}, {"n": 2}]
    for path in "set.csv/[ab]*", "set.zip/{a.jsonl,b.JSONL.gz}":
        assert show(path) == [{"n": 0}, {"n": 1}]
    write("set.csv/d.part", "")
    assert "left out, such as d.part" in command("show", "set.csv").stderr
    write("set.csv/d.csv", "n\n3\n")
    assert "'FOLDER/*.jsonl'" in command("show", "set.csv", status=2).stderr


def test_what_unfinished_tasks_of_spark_left_is_not_read(show):
    for folder in "", "_temporary/0/", "day=1/_temporary/0/":
        write(f"out/{folder}part-0.csv", "n\n1\n")
    write("out/not_temporary/part-1.csv", "n\n2\n")
    assert sorted(row["n"] for row in show("out")) == ["1", "2"]
    assert show("out/_temporary") == [{"n": "1"}]


def test_a_folder_of_a_pack_that_lacks_a_shard_is_refused(command, show):
    write("a.txt", "a\nb\nc\n")
    pathlib.Path("out").mkdir()
    command("pack", "a.txt", "out/a.feed", "--shard-rows", 1)
    assert show("out") == show("a.txt")
    pathlib.Path("out/a-00001.feed").unlink()
    assert "shard" in command("show", "out", status=1).stderr


def test_a_url(command, show):
    write("a.csv.gz", "x\n1\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=".")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}"
        assert show(f"{url}/a.csv.gz?v=1.json") == [{"x": "1"}]
        assert "with braces" in command("show", f"{url}/", status=2).stderr


@pytest.mark.usefixtures("photos")
def test_images_are_decoded_to_be_looked_at_and_packed_as_they_are(command, show):
    last = {"image": [[[2] * 3] * 2], "label": 1, "class": "dog", "path": "photos/dog/1.pgm"}
    assert show("photos/")[-1] == last
    assert show("photos/d*/*.pgm") == [{"image": last["image"], "path": last["path"]}]
    command("pack", "photos", "a.feed")
    stored = pathlib.Path(last["path"]).read_bytes()
    assert show("a.feed")[-1] == {**last, "image": {"bytes": len(stored), "hex": stored.hex()}}
    assert show("a.feed", "--png", "sheet.png")[-1] == last
    assert command.json("run", "photos")["rows"] == 3


@pytest.mark.usefixtures("photos")
def test_folders_above_the_classes_are_not_taken_for_classes(command, show):
    shutil.make_archive("all", "zip", ".", "photos")
    assert [row["class"] for row in show("all.zip")] == ["cat", "cat", "dog"]
    for split in "train", "val":
        shutil.copytree("photos", f"data/{split}")
    assert "such as data/train" in command("show", "data", status=2).stderr


@pytest.mark.usefixtures("photos")
def test_class_names_are_printed_while_the_labels_are_theirs(command, show):
    assert "2 classes: cat (2), dog (1)" in command("check", "photos").stdout
    assert "commonest  cat (2), dog (1)" in command("describe", "photos").stdout
    write("a.yaml", "pipeline: [image_folder: photos, batch: 2]")
    assert command.json("check", "a.yaml")["datasets"]["pipeline"]["class_names"] == ["cat", "dog"]
    assert [row["class"] for row in show("a.yaml")] == ["cat", "cat", "dog"]
    shift = "scale: {column: label, factor: 1, offset: 1, dtype: int64}"
    write("a.yaml", f"pipeline: [image_folder: photos, map: [{shift}]]")
    assert "class" not in show("a.yaml")[0]
    assert "2 classes: 1 (2), 2 (1)" in command("check", "a.yaml").stdout


@pytest.mark.usefixtures("photos")
def test_check_lists_duplicate_files(command):
    assert command.json("check", "photos")["duplicates"] == []
    write_image("photos/dog/2.pgm", 0)
    write_image("other/cat/9.pgm", 2)
    assert "  photos/cat/1.pgm = photos/dog/2.pgm\n" in command("check", "photos").stdout
    write("a.yaml", "{train: &t [image_folder: photos], valid: *t, test: [files: other/*/*]}")
    assert command.json("check", "a.yaml")["duplicates"] == [
        ["other/cat/9.pgm", "photos/dog/1.pgm"],
        ["photos/cat/1.pgm", "photos/dog/2.pgm"],
    ]


def test_captions_follow_the_class_and_the_file(show):
    np, pillow = pytest.importorskip("numpy"), pytest.importorskip("PIL.Image")

    def lines(name):
        shutil.rmtree("photos", ignore_errors=True)
        write_image(f"photos/{name}", 0)
        show("photos", "--png", "sheet.png")
        return np.asarray(pillow.open("sheet.png"))[56:96].reshape(2, -1)

    first = lines("cat/a.pgm")
    assert (first == lines("dog/a.pgm")).all(1).tolist() == [False, True]
    assert (first == lines("cat/b.pgm")).all(1).tolist() == [True, False]
    assert (first == lines("cät/á.pgm")).all()


@pytest.mark.parametrize("name", ["img", "a, b=c"])
def test_the_images_of_a_table_are_drawn_whatever_their_column_is_called(show, name):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    files = {"hash": [b"\0"], name: [b"P5 1 1 255 \7"], "mask": [b"P5 1 1 255 \1"]}
    pq.write_table(pa.table(files), "a.parquet")
    assert show("a.parquet", "--png", "sheet.png")[0]["image"] == [[[7, 7, 7]]]


def test_two_files_that_a_shell_matched_are_not_input_and_output(command):
    for name in "ab":
        write(f"{name}.csv", f"name\n{name}\n")
        command("pack", f"{name}.csv", f"{name}.feed")
    for verb, extension in ("export", "csv"), ("pack", "feed"):
        before = pathlib.Path(f"b.{extension}").read_bytes()
        assert "in quotes" in command(verb, f"a.{extension}", f"b.{extension}", status=2).stderr
        assert pathlib.Path(f"b.{extension}").read_bytes() == before


@pytest.mark.parametrize("name", ["out.parquet", "out.npy", "out.jsonl.zst"])
def test_what_export_writes_opens_by_its_path(command, show, name):
    write("in.jsonl", '{"data": 7}\n')
    command("export", "in.jsonl", name)
    assert show(name) == show("in.jsonl")


@pytest.mark.parametrize("name", ["a.parquet", "a.tar", "a.feed"])
def test_check_finds_a_broken_image_that_was_written_out(command, photos, name):
    write("photos/cat/0.pgm", b"P5 9 9 255 cut")
    command("pack" if name == "a.feed" else "export", "photos", name)
    found = json.loads(command("check", name, "--json", status=1).stdout)
    assert (found["rows"], found["bad"]) == (3, 1)
    assert "decode_image" in found["bad_rows"][0]["message"]


def test_check_decodes_only_files_in_a_column_of_images(command):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = {"image": [None, b"P5 1 1 255 \7"], "png": ["a", "b"], "hash": [b"\0", b"\1"]}
    pq.write_table(pa.table(table), "a.parquet")
    assert "2 good rows, 0 bad" in command("check", "a.parquet").stdout


def test_a_missing_folder_is_called_what_it_is(command):
    write("a.csv", "x\n1\n")
    assert "make its folder first" in command("export", "a.csv", "out/a.parquet", status=2).stderr
    assert "cannot open out: No such file" in command("check", "out", status=2).stderr


@pytest.mark.parametrize("words", [["train"], ["predict", "model.safetensors"]])
def test_data_in_place_of_a_training_spec_is_called_data(command, tmp_path, words):
    def refusal(name, text=None):
        if text:
            (tmp_path / name).write_text(text)
        return command(words[0], name, *words[1:], status=2, cwd=tmp_path).stderr

    assert "t.csv is data, and a spec must come first" in refusal("t.csv", "a,b\n1,2\n")
    assert "t.jsonl is data" in refusal("t.jsonl", '{"a": 1}\n{"a": 2}\n')
    assert ". is data" in refusal(".")
    assert "which this command needs" in refusal("spec.txt", "pipeline: [range: 3]")
    assert "spec.json, line" in refusal("spec.json", '{"train": [')
