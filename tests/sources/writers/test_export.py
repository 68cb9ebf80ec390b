"""What `export` writes has the same values in the tools that people read it with."""

import base64
import csv
import glob
import gzip
import json
import math
import os
import pathlib
import tarfile

import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, rows, write
from PIL import Image

pytestmark = pytest.mark.usefixtures("in_empty_folder")

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
duckdb = pytest.importorskip("duckdb")
pd = pytest.importorskip("pandas")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TEXTS = ["plain", "", 'a "b", c', "two\nlines\r\n", " ü日本🙂 ", "\\\x01\t;", "x" * 70_000]


@pytest.fixture
def datasets(monkeypatch):
    for name in "HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY":
        monkeypatch.setenv(name, "1")
    return pytest.importorskip("datasets")


def jsonl(objects, name="in.jsonl"):
    return fl.jsonl(write(name, "".join(json.dumps(it) + "\n" for it in objects)))


def lines(path):
    return [json.loads(line) for line in pathlib.Path(path).read_bytes().splitlines()]


def contents():
    return {it: it.is_file() and it.read_bytes() for it in pathlib.Path().rglob("*")}


def refused(data, path, cause, **options):
    before = contents()
    with pytest.raises(fl.Error, match=cause):
        data.export(path, **options)
    assert contents() == before


def every_type(count):
    rng = np.random.default_rng(0)
    table = {"flag": rng.random(count) < 0.5, "flags": rng.random((count, 3)) < 0.5}
    for name in INTEGERS:
        limits = np.iinfo(name)
        table[name] = rng.integers(limits.min, limits.max, count, name, endpoint=True)
        table[name][:2] = limits.min, limits.max
    for name in "float16", "float32", "float64":
        table[name] = rng.normal(size=count).astype(name)
    table["cube"] = rng.integers(0, 256, (count, 2, 3, 4), np.uint8)
    table["hollow"] = np.zeros((count, 2, 0), np.float32)
    table["text"] = [TEXTS[n % 6] for n in range(count - 1)] + TEXTS[-1:]
    return table


def as_lists(table):
    return {name: it if isinstance(it, list) else it.tolist() for name, it in table.items()}


@pytest.mark.parametrize("options", [{}, {"level": 0, "group_size": 20_000}])
def test_parquet_keeps_every_type(options):
    table = every_type(500)
    assert fl.arrays(table).batch(64).export("a.parquet", **options) == ["a.parquet"]
    wanted = as_lists(table)
    read = pq.read_table("a.parquet", page_checksum_verification=True)
    read.validate(full=True)
    assert read.to_pydict() == wanted
    codec = pq.read_metadata("a.parquet").row_group(0).column(0).compression
    assert codec == ("UNCOMPRESSED" if "level" in options else "ZSTD")
    for name in *INTEGERS, "float16", "float32", "float64":
        assert read[name].type == pa.from_numpy_dtype(name)
    assert duckdb.sql("from 'a.parquet'").fetchall() == list(zip(*wanted.values(), strict=True))
    assert (
        pytest.importorskip("polars").read_parquet("a.parquet").to_dict(as_series=False) == wanted
    )
    assert pd.read_parquet("a.parquet")["uint64"].tolist() == wanted["uint64"]


def test_parquet_has_modest_groups_and_is_the_same_for_any_threads():
    ids = np.arange(1_500_000).reshape(-1, 500)
    for threads in 1, 3:
        fl.arrays({"ids": ids}).export(f"{threads}.parquet", threads=threads)
    assert pathlib.Path("1.parquet").read_bytes() == pathlib.Path("3.parquet").read_bytes()
    file = pq.ParquetFile("1.parquet")
    assert file.num_row_groups == 3 and file.metadata.row_group(0).total_byte_size <= 5 << 20
    assert np.array_equal(np.stack(file.read()["ids"].to_numpy()), ids)


UNEVEN = [
    {"n": 1, "tags": [], "meta": [], "words": ["a", ""]},
    {"n": 2.5, "tags": ["x"], "meta": [{"a": None}], "words": []},
    {},
    {"meta": {"b": [1, [2]]}, "grid": [[1, 2], [3, 4]]},
    {"meta": "text", "grid": [], "n": -3},
]


def test_parquet_has_nulls_and_nested_json(datasets):
    jsonl(UNEVEN).export("a.parquet")
    names = ["n", "tags", "meta", "words", "grid"]
    wanted = [{name: row.get(name) for name in names} for row in UNEVEN]
    read = pq.read_table("a.parquet").to_pylist()
    assert [{**row, "meta": json.loads(row["meta"] or "null")} for row in read] == wanted
    found = duckdb.sql("select typeof(meta), meta.b[0]::int, grid from 'a.parquet'").fetchall()
    assert found[3] == ("JSON", 1, [[1, 2], [3, 4]])
    read = datasets.Dataset.from_parquet("a.parquet", cache_dir="cache")
    assert list(read["tags"]) == [row["tags"] for row in wanted]


def test_a_late_column_is_kept_or_refused():
    early, late = [{"a": 1, "tags": []}] * 300, {"a": 2, "tags": ["x"], "new": [[1.5]]}
    data = jsonl([*early, late])
    wanted = [{**row, "new": None} for row in early] + [late]
    data.export("a.parquet", group_size=1000)
    assert pq.read_table("a.parquet").to_pylist() == wanted
    assert duckdb.sql("from 'a.parquet'").fetchall() == [tuple(it.values()) for it in wanted]
    refused(data, "b.parquet", r'types: {tags: "text\[\]"}', shard_rows=100)
    refused(data, "b.parquet", "'new' has its first", shard_rows=100, types={"tags": "text[]"})
    files = data.export("b.parquet", shard_rows=100, types={"tags": "text[]", "new": "float64[][]"})
    assert pq.read_table(files).to_pylist() == wanted

    refused(data, "a.csv", "'new' first appears after the header", shard_rows=100)
    data.export("a.csv", shard_rows=100, types={"new": "text"})
    assert duckdb.sql("select count(*), max(new) from 'a-*.csv'").fetchall() == [(301, "[[1.5]]")]


def test_a_type_that_changes_is_widened_or_refused():
    data = jsonl([{"x": 1}] * 300 + [{"x": 2.0}, {"x": 0.5}])
    refused(data, "a.parquet", "row 301: column 'x': it is int64.* 0.5", group_size=1000)
    for options in {}, {"group_size": 1000, "types": {"x": "float64"}}:
        data.export("a.parquet", **options)
        assert pq.read_table("a.parquet")["x"].to_pylist()[-3:] == [1, 2, 0.5]
    refused(jsonl([{"x": 2**53 + 1}, {"x": 0.5}]), "a.parquet", "does not hold 9007199254740993")
    refused(jsonl([{"x": -1}, {"x": 2**63}]), "a.parquet", "does not hold -1")
    refused(data, "a.parquet", "expected a type", types={"x": "real"})
    for other in "1", True, [1]:
        mixed = jsonl([{"x": 1}, {"x": other}])
        refused(mixed, "a.parquet", "row 1: column 'x' is int64, but here")
        mixed.export("a.parquet", types={"x": "json"})
        assert pq.read_table("a.parquet")["x"].to_pylist() == ["1", json.dumps(other)]


def photos():
    for number, name in enumerate(["cat/a.jpg", "cat/b.png", "dog/a.jpg", "dog/deep/a.jpg"]):
        path = pathlib.Path("photos", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8 + number, 6), (200, 9, 9)).save(path)
    return fl.image_folder("photos")


def test_datasets_sees_images_and_classes(datasets):
    data = photos()
    data.export("a.parquet")
    read = datasets.Dataset.from_parquet("a.parquet", cache_dir="cache")
    assert read.features["label"].names == ["cat", "dog"]
    assert [(it["image"].width, it["label"]) for it in read] == [(8, 0), (9, 0), (10, 1), (11, 1)]
    stored = [it["bytes"] for it in pq.read_table("a.parquet")["image"].to_pylist()]
    assert stored == column(data, "image")

    gaps = [{"id": b"\0"}, {"id": b"", "photo": stored[0]}, {"id": b"1"}]
    fl.sequence(gaps).export("b.parquet")
    assert duckdb.sql("select id, photo.bytes from 'b.parquet'").fetchall() == [
        (it["id"], it.get("photo")) for it in gaps
    ]
    data.map(lambda row: {**row, "label": 1 - row["label"]}).export("c.parquet")
    assert b"ClassLabel" not in pq.read_schema("c.parquet").metadata[b"huggingface"]


def test_feedline_reads_its_own_parquet(command):
    data = photos()
    command("export", "photos", "a.parquet")
    assert fl.parquet("a.parquet").classes == data.classes
    assert rows(fl.parquet("a.parquet")) == rows(data)
    late = [*UNEVEN * 20, {"late": ["x"]}]
    jsonl(late).export("b.parquet", group_size=1000)
    command("export", "b.parquet", "b.jsonl")
    assert lines("b.jsonl") == late


def test_json_lines_keep_values_and_nesting():
    jsonl(UNEVEN).export("a.jsonl")
    assert lines("a.jsonl") == UNEVEN
    table = every_type(50)
    fl.arrays(table).export("b.jsonl")
    assert {name: [it[name] for it in lines("b.jsonl")] for name in table} == as_lists(table)

    same = [{"words": ["a", "bc"], "meta": {"a": 1}}, {"words": ["", "d"], "meta": {"b": []}}]
    jsonl(same).batch(2).export("c.jsonl")
    assert lines("c.jsonl") == same

    blobs = [{"data": bytes(range(250, 250 + size))} for size in range(6)]
    refused(fl.sequence(blobs), "d.jsonl", "row 0: column 'data': it holds bytes")
    fl.sequence(blobs).export("d.jsonl", bytes="base64")
    assert lines("d.jsonl") == [{"data": base64.b64encode(it["data"]).decode()} for it in blobs]


def test_reals_come_back_exactly():
    rng = np.random.default_rng(0)
    short = [round(x, n) for n in range(17) for x in rng.normal(0, 100, 200).tolist()]
    odd = [0.0, -0.0, 1e15, 1e22, 5e-324, 2.0**53, math.inf, -math.inf, math.nan]
    reals = np.concatenate([rng.integers(0, 2**64, 3000, np.uint64).view(float), short, odd])
    wanted = list(map(repr, reals.tolist()))
    fl.arrays({"x": reals}).export("a.jsonl")
    assert [repr(it["x"]) for it in lines("a.jsonl")] == wanted
    fl.arrays({"x": reals}).export("a.csv")
    assert [repr(float(text)) for (text,) in records("a.csv")[1:]] == wanted


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst"])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_text_formats_open_everywhere(kind, suffix):
    from pyarrow import csv as arrow_csv
    from pyarrow import json as arrow_json

    wanted = {"n": list(range(3000)), "text": [f"{TEXTS[n % 6]}{n:0500}." for n in range(3000)]}
    (path,) = fl.arrays({**wanted, "n": np.arange(3000)}).export(f"a.{kind}{suffix}")
    assert duckdb.sql(f"from '{path}'").fetchall() == list(zip(*wanted.values(), strict=True))
    if kind == "csv":
        read = arrow_csv.read_csv(path, None, arrow_csv.ParseOptions(newlines_in_values=True))
    else:
        read = arrow_json.read_json(path)
    assert read.to_pydict() == wanted
    if suffix != ".zst":
        frame = pd.read_csv(path) if kind == "csv" else pd.read_json(path, lines=True)
        assert frame.to_dict("list") == wanted
    assert column(getattr(fl, kind)(path), "text") == wanted["text"]


def records(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_csv_keeps_text_that_begins_like_a_byte_order_mark():
    table = [{"\ufeffa": "\ufeffb"}]
    fl.sequence(table).export("out.csv")
    with pathlib.Path("out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.DictReader(file)) == rows(fl.csv("out.csv")) == table


def test_csv_has_every_row_and_field():
    jsonl([{"a": "", "b": True}, {"b": [1, 2], "a": {"c": 1}}, {}]).export("a.csv")
    assert pathlib.Path("a.csv").read_text() == 'a,b\n"",true\n"{""c"": 1}","[1,2]"\n,\n'
    jsonl([{"a": 1}, {}, {"a": 3}]).export("a.csv")
    assert len(pd.read_csv("a.csv")) == 3


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_csv_refuses_formulas(text):
    data = jsonl([{"a": "-1.5", "b": -2}, {"a": text, "b": 0}])
    refused(data, "a.csv", "row 1: column 'a': a spreadsheet would run")
    for formulas, written in ("escape", "'" + text), ("keep", text):
        data.export("a.csv", formulas=formulas)
        assert records("a.csv") == [["a", "b"], ["-1.5", "-2"], [written, "0"]]
    refused(jsonl([{text: 1}]), "a.csv", "the header: a spreadsheet")


def test_webdataset_decodes_the_shards():
    webdataset = pytest.importorskip("webdataset")
    more = {"text": "ü", "box": np.eye(2, dtype="float32"), "score": 0.1, "tags": ["a"], "n": -4}
    data = photos().map(lambda row: {**row, **more})
    files = data.export("a.tar", shard_rows=3)
    read = list(webdataset.WebDataset(files, shardshuffle=False).decode("pil"))
    assert [(it.get("jpg") or it["png"]).width for it in read] == [8, 9, 10, 11]
    assert [it["cls"] for it in read] == [0, 0, 1, 1]
    last = read[-1]
    assert [last[name] for name in ("txt", "score.json", "tags.json", "n.cls")] == [
        more[name] for name in ("text", "score", "tags", "n")
    ]
    assert last["box.npy"].dtype == "float32" and np.array_equal(last["box.npy"], more["box"])

    fl.tar(files[0]).export("again.tar")
    assert pathlib.Path("again.tar").read_bytes() == pathlib.Path(files[0]).read_bytes()


def test_tar_keys_are_kept_if_readers_would_keep_them():
    keys = ["a.b/c", *("ü/" + "k" * size for size in (93, 94, 980, 983, 984, 985))]
    jsonl([{"key": key, "text": "x"} for key in keys]).export("a.tar")
    with tarfile.open("a.tar") as archive:
        assert archive.getnames() == [f"{key}.txt" for key in keys]
    for key in "a.b", "../a", "/a", "", "__meta__/a":
        refused(jsonl([{"key": key, "text": "x"}]), "a.tar", "rename that column")
    refused(jsonl([{"key": "a", "text": "x"}] * 2), "a.tar", "row 1: .* the row before")
    refused(jsonl([{"key": "a"}]), "a.tar", "would be lost")
    refused(jsonl([{"text": "a", "txt": "b"}]), "a.tar", "another column")
    refused(jsonl([{"../a": 1}]), "a.tar", "cannot be part of a file's")


def test_numpy_reads_arrays():
    table = every_type(30)
    data = fl.arrays(table)
    for name in table.keys() - {"text"}:
        parts = [np.load(it) for it in data.export("a.npy", column=name, shard_rows=20)]
        assert parts[0].dtype == table[name].dtype
        assert np.array_equal(np.concatenate(parts), table[name])
    refused(data, "b.npy", "choose one with column")
    refused(data, "b.npy", "does not hold", column="text")
    refused(data, "b.npy", "no column 'other'", column="other")

    ragged = jsonl([{"ids": [1, 2]}, {"ids": []}, {"ids": [65535]}])
    refused(ragged, "b.npy", "one shape for all rows")
    refused(ragged, "a.bin", "row 2: .* does not hold 65535 .* such as uint32", types="int16")
    ragged.export("a.bin", types="uint16")
    assert np.fromfile("a.bin", np.uint16).tolist() == [1, 2, 65535]
    refused(jsonl([{"ids": 1}, {}]), "a.bin", "row 1: it has no value")


def test_an_image_folder_reads_back(datasets):
    data = photos()
    data.export("out/")
    copy = fl.image_folder("out")
    assert copy.classes == data.classes and sorted(os.listdir("out")) == data.classes
    for name in "image", "label":
        assert column(copy, name) == column(data, name)
    refused(data, "out/", "holds (cat|dog)/.* already")
    refused(data.map(ops.decode_image()), "new/", "add encode_image")
    refused(data, "new/", "cannot be a folder's name", classes=["../up", "b"])
    refused(data, "new/", "no shards", shard_rows=2)

    noted = data.map(ops.decode_image(), ops.encode_image("png"), lambda row: {**row, "n": 7})
    refused(noted, "new/", "may have changed the labels")
    assert noted.export("new/", classes=data.classes)[0] == "new/cat/000000000-a.png"
    assert lines("new/metadata.jsonl")[3]["file_name"] == "dog/000000003-a.png"
    read = datasets.load_dataset("imagefolder", data_dir="new", cache_dir="cache", split="train")
    assert sorted((it["image"].width, it["n"]) for it in read) == [(n, 7) for n in range(8, 12)]


def numbers_in(path):
    if path.endswith(".parquet"):
        return pq.read_table(path)["index"].to_pylist()
    if path.endswith((".npy", ".bin")):
        return (np.load(path) if path.endswith(".npy") else np.fromfile(path, np.int64)).tolist()
    if path.endswith(".tar"):
        with tarfile.open(path) as archive:
            return [int(archive.extractfile(it).read()) for it in archive]
    if path.endswith(".feed"):
        return column(fl.records(path), "index")
    frame = pd.read_csv(path) if ".csv" in path else pd.read_json(path, lines=True)
    return frame["index"].tolist()


SUFFIXES = [".parquet", ".tar", ".jsonl", ".jsonl.gz", ".csv", ".csv.gz", ".npy", ".bin"]


def all_numbers(pattern):
    return [number for path in sorted(glob.glob(pattern)) for number in numbers_in(path)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_shards_have_their_size_and_every_row(suffix):
    files = fl.range(25).export(f"a{suffix}", shard_rows=10)
    assert files == [f"a-0000{n}{suffix}" for n in range(3)]
    assert [len(numbers_in(path)) for path in files] == [10, 10, 5]
    count = 30 if suffix == ".tar" else 5000
    files = fl.range(count).export(f"a{suffix}", shard_size=8000)
    assert len(files) > 1 and all(os.path.getsize(path) <= 8000 for path in files)
    assert all_numbers("a*") == list(range(count))


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".feed"])
def test_ranks_write_every_row_once_and_leave_nothing_old(suffix):
    for world, count, options in (1, 7, {}), (4, 11, {"shard_rows": 2}), (3, 11, {}), (3, 2, {}):
        data = fl.range(count)
        writer = data.save if suffix == ".feed" else data.export
        for rank in range(world):
            writer(f"a{suffix}", rank=rank, world_size=world, **options)
        assert sorted(all_numbers("a*")) == list(range(count))


def test_the_command_under_a_launcher(command):
    photos()
    write("a.yaml", "shard: env\npipeline: [image_folder: photos]")
    for rank in range(3):
        env = {"RANK": str(rank), "WORLD_SIZE": "3"}
        said = command("export", "a.yaml", "out/", env=env).stdout
        report = command.json("export", "a.yaml", "a.parquet", "--types", "more:int8", env=env)
        assert report["files"] == [f"a-r0000{rank}.parquet"]
    assert said.startswith("Exported 1 row into out/")
    assert len(rows(fl.image_folder("out"))) == 4
    assert duckdb.sql("select count(*), count(more) from 'a-*.parquet'").fetchall() == [(4, 0)]
    assert "already" in command("export", "a.yaml", "out/", env=env, status=2).stderr


def test_no_rows_make_a_file_that_opens():
    nothing = fl.range(3).filter(column="index", min=9)
    for suffix in ".parquet", ".npy", ".tar", ".jsonl.gz":
        nothing.export(f"a{suffix}", types={"index": "int64"})
    assert duckdb.sql("select index from 'a.parquet'").fetchall() == []
    assert numbers_in("a.npy") == numbers_in("a.tar") == []
    assert os.path.getsize("a.jsonl.gz") and not gzip.decompress(
        pathlib.Path("a.jsonl.gz").read_bytes()
    )


SCHEMA = pa.schema(
    [
        ("note", pa.string()),
        ("id", pa.int64()),
        ("score", pa.float32()),
        ("boxes", pa.list_(pa.list_(pa.int16()))),
        ("photo", pa.struct([("bytes", pa.binary()), ("path", pa.string())])),
        ("last", pa.bool_()),
    ]
)


@pytest.fixture(params=["parquet", "arrow"])
def table_of(request):
    def make(objects):
        table = pa.Table.from_pylist(objects, SCHEMA)
        pq.write_table(table, "in.parquet")
        return fl.parquet("in.parquet") if request.param == "parquet" else fl.arrow(table)

    return make


@pytest.mark.parametrize("count", [0, 3])
def test_columns_without_a_value_keep_their_place_and_type(table_of, count):
    data = table_of([{"id": i} for i in range(3)]).filter(column="id", max=count - 1)
    data.export("a.parquet")
    assert pq.read_table("a.parquet").equals(pq.read_table("in.parquet").slice(0, count))
    assert duckdb.sql("select count(*), count(score) from 'a.parquet'").fetchall() == [(count, 0)]
    data.export("a.csv")
    assert pathlib.Path("a.csv").read_text().split() == [
        ",".join(SCHEMA.names),
        *(f",{i},,,," for i in range(count)),
    ]


def test_a_schema_follows_the_steps(table_of):
    def exported(data):
        data.export("a.parquet")
        return [(field.name, str(field.type)) for field in pq.read_schema("a.parquet")]

    data = table_of([{"id": 1}]).drop(["boxes", "photo", "last"], optional=True)
    note, number, score = ("note", "string"), ("id", "int64"), ("score", "float")
    assert exported(data.rename({"id": "key"})) == [note, ("key", "int64"), score]
    assert exported(data.filter(lambda row: False).select(["score", "id"])) == [score, number]
    cast = data.map(ops.cast("int8", column="id"))
    assert sorted(exported(cast)) == [("id", "int8"), note, score]
    assert exported(data.map(lambda row: {"id": row["id"]})) == [number]


@pytest.mark.parametrize("options", [{"group_size": 1}, {"shard_rows": 1}])
def test_a_column_of_the_schema_may_have_its_first_value_late(table_of, options):
    objects = [{"id": 0}, {"id": 1}, {"id": 2}, {"note": "a", "boxes": [[1, 2]], "last": True}]
    files = table_of(objects).export("a.parquet", **options)
    assert pa.concat_tables(map(pq.read_table, files)).equals(pq.read_table("in.parquet"))


def test_a_late_value_may_be_of_another_kind_than_the_schema_suggests(table_of):
    data = table_of([{"id": 0}, {"id": 1}, {"id": 2}, {"photo": {"bytes": b"RIFF"}, "last": True}])
    data.export("a.parquet", group_size=1)
    assert pq.read_table("a.parquet")["photo"].to_pylist() == [None, None, None, b"RIFF"]
    refused(data, "b.parquet", "shards must be alike", shard_rows=1)


def test_parquet_with_no_known_column_is_refused():
    refused(fl.range(3).filter(column="index", min=9), "a.parquet", "no rows.*in types")
    refused(jsonl([{"a": None}]), "a.parquet", "no row has a value.*in types")


@pytest.mark.parametrize("options", [{}, {"column": "index"}])
def test_an_empty_array_has_the_type_that_was_asked_for(options):
    fl.range(3).filter(column="index", min=9).export("a.npy", types="uint16", **options)
    assert (np.load("a.npy").dtype, np.load("a.npy").size) == (np.uint16, 0)


def test_nothing_is_lost_to_an_export():
    data = jsonl([{"a": 1}])
    refused(data, "in.jsonl", "is an input")
    refused(data, "in.jsonl", "is an input", shard_rows=1)
    refused(data, write("notes.parquet", "mine"), "not a Parquet file")
    for name in "a.xlsx", "a.parquet.gz", "a":
        refused(data, name, "says no format")

    write("sales-20251.csv", "mine")
    fl.range(9).export("sales.csv", shard_rows=2)
    fl.range(2).export("sales.csv", shard_rows=2)
    assert sorted(glob.glob("sales*")) == ["sales-00000.csv", "sales-20251.csv"]
    refused(data, "sales.csv", "remove the shards first")

    failing = fl.range(50).map(lambda row: {"x": 1 // (40 - row["index"])})
    refused(failing, "sales.csv", "ZeroDivisionError", shard_rows=5)
    large = {"image": b"\xff\xd8\xff" + bytes(700_000), "label": 0}
    refused(fl.sequence([large] * 4 + [{"label": 1}]), "out/", "row 4: it has no column")


def test_the_example_cleans_a_corpus(command, root):
    texts = [f"{number % 70:0{number % 7 * 60}}" for number in range(200)]
    for part in range(2):
        text = "".join(json.dumps({"text": it}) + "\n" for it in texts[part::2])
        write(f"corpus/{part}.jsonl.gz", gzip.compress(text.encode()))
    write("clean.yaml", (root / "examples" / "clean_corpus.yaml").read_text())
    files = command.json("export", "clean.yaml", "clean.parquet", "--shard-rows", 20)["files"]
    kept = pq.read_table(files)["text"].to_pylist()
    assert sorted(kept) == sorted({text for text in texts if len(text) >= 200})


def test_the_command_takes_a_flag_for_each_class(command):
    write("t.jsonl", '{"label": 0}\n{"label": 1}\n')
    words = "export", "t.jsonl", "t.parquet", "--classes"
    assert "repeat it for each label" in command(*words, "cat,dog", status=2).stderr
    assert not os.path.exists("t.parquet")
    command(*words, "tench, Tinca tinca", "--classes", "dog")
    assert fl.parquet("t.parquet").classes == ["tench, Tinca tinca", "dog"]
