"""The file sources against the programs that people read and write those files with."""

import csv
import gzip
import io
import itertools
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
import tarfile
import zlib

import feedline as fl
import numpy as np
import pytest
from PIL import Image


def rows(data):
    with fl.Loader(data) as loader:
        return [
            {
                name: value.tolist() if hasattr(value, "tolist") else value
                for name, value in row.items()
            }
            for row in loader
        ]


def found(folder, pattern):
    paths = sorted(folder.glob(pattern))
    assert paths
    return paths


def tarfile_rows(path):
    samples = []
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            folder, slash, base = member.name.rpartition("/")
            stem, extension = base.split(".", 1)
            if not samples or samples[-1]["key"] != folder + slash + stem:
                samples.append({"key": folder + slash + stem})
            decode = {"cls": int, "txt": bytes.decode, "json": bytes.decode}.get(extension, bytes)
            samples[-1][extension] = decode(archive.extractfile(member).read())
    return samples


def write_tar(path, members, **options):
    with tarfile.open(path, "w", **options) as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def test_real_shards_give_what_tarfile_gives(shared_data):
    for path in found(shared_data, "tar/*"):
        assert rows(fl.tar(path)) == tarfile_rows(path), path


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("index", [False, True])
def test_long_names_in_each_kind_of_tar(tmp_path, form, index):
    draw = random.Random(1)
    keys = ["a", "é/猫", "x" * 96, "d.1/" * 30 + "y" * 90]
    keys += [] if form == tarfile.USTAR_FORMAT else ["z" * 700]
    members = [
        member
        for key in keys
        for member in (
            (f"{key}.bin", draw.randbytes(draw.randrange(700_000))),
            (f"{key}.cls", b"3"),
        )
    ]
    write_tar(tmp_path / "a.tar", members, format=form, pax_headers={"comment": "for all"})
    got = rows(fl.tar(tmp_path / "a.tar", index=index))
    assert [row["key"] for row in got] == keys
    assert got == tarfile_rows(tmp_path / "a.tar")


def test_real_tables_give_what_csv_gives(shared_data):
    for path in found(shared_data, "csv/*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            assert rows(fl.csv(path)) == list(csv.DictReader(file)), path
    path, names = shared_data / "text/ag_news/test.csv", ["class", "title", "description"]
    with path.open(newline="", encoding="utf-8") as file:
        assert rows(fl.csv(path, names=names)) == list(csv.DictReader(file, names))


def test_real_text_gives_what_open_and_json_give(shared_data):
    for path in filter(os.path.isfile, found(shared_data, "text/**/*")):
        with path.open(encoding="utf-8") as file:
            assert rows(fl.text(path)) == [{"text": line.removesuffix("\n")} for line in file], path
    path = shared_data / "text/gsm8k/test.jsonl"
    with path.open(encoding="utf-8") as file:
        assert rows(fl.jsonl(path)) == list(map(json.loads, file))


def awkward_text(draw):
    return "".join(draw.choices('ab ,;\t|"\\\n\r\x01é猫😀', k=draw.randrange(40)))


@pytest.mark.parametrize(
    ("delimiter", "quoting"), list(itertools.product(",;\t", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
)
def test_what_csv_writes_comes_back(tmp_path, delimiter, quoting):
    draw = random.Random(2)
    table = [
        {"a": awkward_text(draw), "n": draw.getrandbits(64) - 2**63, "x": draw.gauss(0, 1e3)}
        for _ in range(5000)
    ]
    with gzip.open(tmp_path / "t.gz", "wt", 1, encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, table[0], delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        writer.writerows(table)
    assert rows(fl.csv(tmp_path / "t.gz", types={"n": "int64", "x": "float64"})) == table


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_what_json_writes_comes_back(tmp_path, ensure_ascii):
    draw = random.Random(3)
    table = [
        {
            "text": awkward_text(draw),
            "é": draw.getrandbits(64),
            "grid": [[draw.random() * 10 ** draw.randint(-30, 30) for _ in "xyz"] for _ in "ab"],
            "words": [awkward_text(draw) for _ in range(draw.randint(1, 3))],
            "more": {"deep": [None, {"a": awkward_text(draw)}]},
        }
        for _ in range(3000)
    ]
    lines = "".join(json.dumps(row, ensure_ascii=ensure_ascii) + "\n" for row in table)
    (tmp_path / "t").write_text(lines, encoding="utf-8")
    assert [
        {**row, "more": json.loads(row["more"])} for row in rows(fl.jsonl(tmp_path / "t"))
    ] == table


TENSORFLOW_READER = """
import pickle, sys
try:
    import tensorflow as tf
except ImportError:
    sys.exit(77)
def values(feature):
    kind = feature.WhichOneof("kind")
    found = list(getattr(feature, kind).value) if kind else []
    return found[0] if len(found) == 1 else found
def rows(path):
    for record in tf.data.TFRecordDataset(path, "GZIP" if path.endswith(".gz") else ""):
        features = tf.train.Example.FromString(record.numpy()).features.feature
        yield {name: values(feature) for name, feature in features.items()}
pickle.dump([list(rows(path)) for path in sys.argv[1:]], sys.stdout.buffer)
"""


def test_real_tfrecords_give_what_tensorflow_gives(shared_data):
    """TensorFlow is looked for in the interpreter that FEED_TEST_TENSORFLOW names, or this one."""
    paths = [path for path in found(shared_data, "tfrecord/*") if "sequence" not in path.name]
    python = os.environ.get("FEED_TEST_TENSORFLOW", sys.executable)
    done = subprocess.run(
        [python, "-c", TENSORFLOW_READER, *paths], capture_output=True, check=False
    )
    if done.returncode == 77:
        pytest.skip("needs TensorFlow; see FEED_TEST_TENSORFLOW")
    assert done.returncode == 0, done.stderr
    for path, wanted in zip(paths, pickle.loads(done.stdout), strict=True):
        assert wanted
        assert rows(fl.tfrecord(path)) == wanted, path


@pytest.mark.parametrize(("level", "window"), [(0, 15), (6, 15), (9, 9)])
def test_tfrecord_with_zlib_compression(root, tmp_path, level, window):
    plain = root / "tests/sources/formats/boxes.tfrecord"
    packed = zlib.compress(plain.read_bytes(), level, window)
    (tmp_path / "t").write_bytes(packed)
    assert rows(fl.tfrecord(tmp_path / "t")) == rows(fl.tfrecord(plain)) != []
    (tmp_path / "t").write_bytes(packed[:-1])
    with pytest.raises(fl.Error, match="cut short"):
        rows(fl.tfrecord(tmp_path / "t"))


def test_stray_cr_in_parallel_text(tmp_path):
    english, french = ["one", "two\r and more", "three"], ["un\r et plus", "deux", "trois"]
    (tmp_path / "en").write_text("\n".join(english) + "\n")
    (tmp_path / "fr").write_text("\n".join(french) + "\n")
    pairs = fl.zip(fl.text(tmp_path / "en").rename({"text": "en"}), fl.text(tmp_path / "fr"))
    assert rows(pairs) == [{"en": a, "text": b} for a, b in zip(english, french, strict=True)]


def test_a_sequence_example_is_named(shared_data):
    for path in found(shared_data, "tfrecord/*sequence*"):
        with pytest.raises(fl.Error, match=r"tf\.train\.SequenceExample"):
            rows(fl.tfrecord(path, on_error="skip"))


def test_raw_reads_what_numpy_writes(tmp_path):
    table = np.zeros(50, [("x", "<f4", (2, 3)), ("flag", "u1"), ("y", "<i8")])
    table["x"] = np.random.default_rng(4).normal(size=(50, 2, 3))
    table["y"] = np.arange(50) - 2**40
    table.tofile(tmp_path / "t")
    data = fl.raw(tmp_path / "t", columns={"x": "float32[2, 3]", "flag": "uint8", "y": "int64"})
    assert rows(data.batch(50)) == [{name: table[name].tolist() for name in table.dtype.names}]


def flat_photo(label):
    """Its colour says which class it is of, whatever the crop."""
    file = io.BytesIO()
    Image.new("RGB", (60, 40), [(255, 0, 0), (0, 255, 0), (0, 0, 255)][label]).save(file, "JPEG")
    return file.getvalue()


def check_example(root, folder, name, count):
    with fl.load(shutil.copy(root / "examples" / name, folder)) as loader:
        (batch,) = loader
    assert batch["image"].shape == (count, 3, 224, 224)
    assert batch["label"].tolist() == batch["image"].mean(axis=(2, 3)).argmax(axis=1).tolist()
    assert set(batch["label"]) == {0, 1, 2}


def test_the_example_of_a_table_of_paths_and_classes(root, tmp_path):
    classes = ["cat", "dog", "fox, red"]
    (tmp_path / "photos").mkdir()
    (tmp_path / "classes.txt").write_text("\n".join(classes))
    for number in range(11):  # the twelfth is missing, and is replaced
        (tmp_path / "photos" / f"{number}.jpg").write_bytes(flat_photo(number % 3))
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        table = [(f"{number}.jpg", classes[number % 3]) for number in range(12)]
        csv.writer(file).writerows([("file", "species"), *table])
    check_example(root, tmp_path, "labelled_photos.yaml", 12)


def test_the_example_of_shards(root, tmp_path):
    (tmp_path / "shards").mkdir()
    for shard in range(4):
        members = [
            member
            for label in range(3)
            for member in ((f"{label}.jpg", flat_photo(label)), (f"{label}.cls", b"%d" % label))
        ]
        write_tar(tmp_path / "shards" / f"train-{shard:03}.tar", members)
    check_example(root, tmp_path, "shards.yaml", 12)
