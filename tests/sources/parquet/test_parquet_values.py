"""Parquet gives pyarrow's values, whoever wrote the file and however."""

import datetime
import decimal
import json
import pathlib
import random

import feedline as fl
import numpy as np
import pytest
from helpers import column, rows, write
from random_tables import assert_rows, pa, random_table

pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def assert_as_pyarrow(path):
    table = pq.read_table(path)
    assert_rows(rows(fl.parquet(path)), table)
    backwards = list(range(table.num_rows))[::-7]
    if backwards:
        data = fl.parquet(path, index=True, indices=backwards, window="4KiB")
        assert_rows(rows(data), table.take(backwards))


def saved(columns, name="t.parquet", **options):
    pq.write_table(pa.table(columns), name, **options)
    return name


def test_the_files_of_many_writers(shared_data):
    paths = sorted((shared_data / "parquet").glob("*.parquet"))
    assert len(paths) > 40
    for path in paths:
        if path.name != "int96_from_spark.parquet":
            assert_as_pyarrow(path)


def test_times_that_nanoseconds_cannot_hold_are_bad_rows_and_not_wrapped(shared_data):
    path = shared_data / "parquet" / "int96_from_spark.parquet"
    micro = pq.read_table(path, coerce_int96_timestamp_unit="us")["a"].cast("int64").to_pylist()
    fitting = [it and it * 1000 for it in micro if not it or abs(it) < 2**63 // 1000]
    assert [row.get("a") for row in rows(fl.parquet(path, on_error="skip"))] == fitting
    with pytest.raises(fl.Error, match="row 2.*give it the type text"):
        rows(fl.parquet(path))
    texts = column(fl.parquet(path, types={"a": "text"}, fill={"a": ""}), "a")
    assert np.datetime64(texts[2], "us").astype("int64") == micro[2]


def encodings_for(path, rng):
    by_type = {
        "BOOLEAN": ["PLAIN", "RLE"],
        "INT32": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
        "INT64": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
        "BYTE_ARRAY": ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
        "FIXED_LEN_BYTE_ARRAY": ["DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
    }
    return {
        leaf.path: rng.choice(by_type.get(leaf.physical_type, ["BYTE_STREAM_SPLIT"]))
        for leaf in pq.ParquetFile(path).schema
    }


@pytest.mark.parametrize("seed", range(24))
def test_random_tables_from_pyarrow(seed):
    rng, table = random.Random(seed), random_table(seed)
    options = {
        "compression": ["none", "snappy", "gzip", "brotli", "lz4", "zstd"][seed % 6],
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "row_group_size": rng.choice([17, 100, 999]),
        "data_page_size": rng.choice([1, 200, 1 << 20]),
        "dictionary_pagesize_limit": rng.choice([40, 1 << 20]),
        "write_batch_size": rng.choice([3, 50]),
    }
    for name in (
        *("write_page_index", "write_page_checksum", "store_decimal_as_integer"),
        *("use_dictionary", "use_compliant_nested_type"),
    ):
        options[name] = rng.random() < 0.5
    pq.write_table(table, "t.parquet", store_schema=False, **options)
    if not options["use_dictionary"] and seed % 4:
        options["column_encoding"] = encodings_for("t.parquet", rng)
        pq.write_table(table, "t.parquet", store_schema=False, **options)
    assert_as_pyarrow("t.parquet")


@pytest.mark.parametrize("seed", range(100, 106))
def test_random_tables_from_polars(seed):
    frame = pytest.importorskip("polars").from_arrow(random_table(seed, rare=False, maps=False))
    codec = ["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"][seed % 6]
    size = 100 if seed % 2 else None
    frame.write_parquet("t.parquet", compression=codec, row_group_size=size, data_page_size=size)
    assert_as_pyarrow("t.parquet")


@pytest.mark.parametrize("seed", range(200, 206))
def test_random_tables_from_duckdb(seed):
    database = pytest.importorskip("duckdb").connect(config={"autoinstall_known_extensions": False})
    table = random_table(seed, rare=False)
    database.register("t", table)
    codec = ["uncompressed", "snappy", "gzip", "brotli", "lz4_raw", "zstd"][seed % 6]
    options = f"COMPRESSION {codec}, PARQUET_VERSION V{1 + seed % 2}"
    database.execute(f"COPY t TO 't.parquet' ({options})")
    assert_rows(rows(fl.parquet("t.parquet")), table)  # pyarrow cannot read all of these files


def test_columns_keep_their_types_and_lists_their_shape():
    path = saved(
        {
            "small": pa.array([1, 2], pa.uint8()),
            "ids": pa.array([[1, 2, 3], []], pa.list_(pa.int32())),
            "boxes": pa.array([[[1, 2], [3, 4]], [[5, 6]]], pa.list_(pa.list_(pa.float32()))),
            "words": [["a", "b"], []],
            "turns": [[{"role": "user"}], []],
        }
    )
    first, second = rows(fl.parquet(path))
    assert (first["boxes"].dtype, first["boxes"].shape) == (np.float32, (2, 2))
    assert (second["ids"].dtype, second["ids"].shape) == (np.int32, (0,))
    assert [first["words"], second["words"]] == [["a", "b"], []]
    assert [first["turns"], second["turns"]] == ['[{"role":"user"}]', "[]"]
    (batch,) = rows(fl.parquet(path, columns=["small", "ids"]).batch(2, pad=0))
    assert batch["small"].dtype == np.uint8
    assert batch["ids"].tolist() == [[1, 2, 3], [0, 0, 0]]


def test_types_and_fill_work_as_for_json_lines():
    records = [
        {"a": 1, "b": [1.5, None], "c": "7", "meta": {"x": 2, "y": "p"}},
        {"a": None, "b": [2.5, 3.0], "c": "8", "meta": None},
    ]
    write("t.jsonl", "\n".join(map(json.dumps, records)))
    options = {
        "types": {"a": "int8", "b": "float32", "c": "int16", "meta.x": "float16", "z": "int32"},
        "fill": -1,
    }
    names = list(options["types"])
    (got,) = rows(
        fl.parquet(saved(pa.Table.from_pylist(records)), **options).select(names).batch(2)
    )
    (expected,) = rows(fl.jsonl("t.jsonl", **options).select(names).batch(2))
    for name in names:
        np.testing.assert_array_equal(got[name], expected[name], strict=True)
    whole = fl.parquet("t.parquet", columns=["meta"], types={"meta": "json"}, fill={"meta": "{}"})
    assert column(whole, "meta") == ['{"x":2,"y":"p"}', "{}"]


@pytest.mark.parametrize(
    ("values", "kind", "cause"),
    [
        ([1, 300], "uint8", "row 1.*300"),
        ([1.0, 1.5], "int64", "row 1.*1.5"),
        ([1.0, 1e300], "float32", "row 1.*1e\\+300"),
        ([1, None], "int64", "row 1.*null or missing"),
        ([[[1], [2]], [[1], [2, 3]]], "int64", "row 1.*unequal shapes"),
        ([b"a", b"\xff"], "text", "row 1.*not UTF-8"),
        ([b"1234"], "int64", "no numbers"),
        ([{"x": 1}], "int64", "is a struct"),
    ],
)
def test_a_value_that_its_type_cannot_hold(values, kind, cause):
    with pytest.raises(fl.Error, match=cause):
        rows(fl.parquet(saved({"v": values}), types={"v": kind}))


def test_decimals_and_times_as_text():
    moment = datetime.datetime(1969, 7, 20, 20, 17, 40, 5000)
    columns = {
        "price": [decimal.Decimal("-0.000000000000000000000012345678901234567890")],
        "day": [moment.date()],
        "clock": [moment.time()],
        "local": [moment],
        "utc": pa.array([moment], pa.timestamp("ms", "UTC")),
    }
    assert rows(fl.parquet(saved(columns), types="text")) == [
        {
            "price": f"{columns['price'][0]:f}",
            "day": moment.date().isoformat(),
            "clock": moment.time().isoformat(),
            "local": moment.isoformat(),
            "utc": moment.isoformat(timespec="milliseconds") + "Z",
        }
    ]


def test_a_byte_that_is_no_text_is_found_wherever_it_stands():
    bad = [b"a" * at + b"\xff" + b"b" * rest for at in range(70) for rest in (0, 5, 31, 32, 70)]
    good = "a" * 33 + "é" + "b" * 33
    data = fl.parquet(saved({"text": [*bad, good.encode()]}), types="text", on_error="skip")
    assert column(data, "text") == [good]


def test_identifiers_stored_as_decimals_are_not_rounded_unasked():
    ids = [2**53 - 1, -(2**53) - 1]
    table = pa.table({"id": pa.array(ids, pa.decimal128(38, 0))})
    for source, given in (fl.parquet, saved(table)), (fl.arrow, table):
        with pytest.raises(fl.Error, match=r"row 1.*id: a whole decimal.*int64"):
            rows(source(given))
        assert column(source(given, types="int64"), "id") == ids
        assert column(source(given, types="float64"), "id") == [float(it) for it in ids]


def test_files_whose_numbers_mean_different_things_are_refused():
    for name, unit in ("a", "ms"), ("b", "us"):
        saved({"at": pa.array([1000], pa.timestamp(unit))}, f"{name}.parquet")
    with pytest.raises(fl.Error, match="'at' counts time in one unit in a.parquet"):
        fl.parquet("*.parquet")
    assert len(set(column(fl.parquet("*.parquet", types={"at": "text"}), "at"))) == 2
    saved({"id": [1]}, "0-before-the-column-was-added.parquet")
    with pytest.raises(fl.Error, match="one unit in a.parquet and in another in b.parquet"):
        fl.parquet("*.parquet")


@pytest.mark.parametrize("units", [("s", "ms"), ("ms", "us"), ("us", "ns")])
def test_files_whose_durations_differ_in_unit_are_refused(units):
    for name, unit in zip("abc", [units[0], *units], strict=True):
        trip = pa.array([{"took": 5}], pa.struct({"took": pa.duration(unit)}))
        saved({"tags": [[{"x": 1, "y": "z"}]], "id": [1], "trip": trip}, f"{name}.parquet")
    assert column(fl.parquet("[ab].parquet", types={"trip.took": "text"}), "trip.took") == ["5"] * 2
    assert column(fl.parquet("*.parquet", columns=["id"]), "id") == [1] * 3
    with pytest.raises(fl.Error, match="'trip.took' counts time in one unit in a.parquet"):
        fl.parquet("*.parquet")


@pytest.mark.parametrize(
    ("kind", "log", "folder"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json", "year=1"),
        ("Iceberg", "metadata/00000-a.metadata.json", "data/year=1"),
        ("Hudi", ".hoodie/hoodie.properties", "year=1"),
    ],
)
def test_a_pattern_is_refused_where_a_log_says_which_files_count(kind, log, folder):
    for made in folder, "metadata", pathlib.Path(log).parent:
        pathlib.Path("table", made).mkdir(parents=True, exist_ok=True)
    pathlib.Path("table/metadata/notes.json").touch()
    file = saved({"id": [7]}, f"table/{folder}/a.parquet")
    patterns = "table/**/*.parquet", f"table/{folder}/*.parquet"
    assert column(fl.parquet(patterns[0]), "id") == [7]
    pathlib.Path("table", log).touch()
    for pattern in patterns:
        with pytest.raises(fl.Error, match=f"a.parquet is in an? {kind} table.*list"):
            fl.parquet(pattern)
    assert column(fl.parquet([file]), "id") == [7]


@pytest.mark.parametrize("writer", ["pyarrow", "polars", "duckdb"])
def test_a_partitioned_table_has_the_columns_in_the_names_of_its_folders(writer):
    cities = ["São Paulo", "a/b=c", "100%", None]
    table = pa.table({"id": range(4), "year": [2023, 2024, 2024, 2023], "city": cities})
    peer = pytest.importorskip(writer)
    if writer == "pyarrow":
        pq.write_to_dataset(table, "sales", ["year", "city"])
    elif writer == "polars":
        peer.from_arrow(table).write_parquet("sales", partition_by=["year", "city"])
    else:
        table = table.drop_null()  # its versions differ in what they call that folder
        peer.from_arrow(table).write_parquet("sales", partition_by=["year", "city"])
    for index in False, True:
        data = fl.parquet("sales/**/*.parquet", types={"year": "int64"}, index=index)
        assert_rows(sorted(rows(data), key=lambda row: row["id"]), table)


def test_which_folders_are_columns_and_of_what_type():
    pq.write_to_dataset(pa.table({"id": [1], "zip": ["007"]}), "lr=3/table", ["zip"])
    path = "lr=3/table/*/*.parquet"
    assert rows(fl.parquet(path)) == [{"id": 1, "zip": "007"}]
    assert rows(fl.parquet(path, columns=["zip"])) == rows(fl.parquet(path).select("zip"))
    assert rows(fl.parquet(path, columns=["zip"])) == [{"zip": "007"}]
    assert rows(fl.parquet(path, columns=["id"])) == [{"id": 1}]
    with pytest.raises(fl.Error, match=r"zip=007/.*: types: zip: .*007"):
        fl.parquet(path, types={"zip": "bool"})


@pytest.mark.parametrize("text", ["", "{bad", '1,"other":2'])
def test_a_json_column_that_holds_no_json_is_a_bad_row(text):
    values = pa.array([text], pa.json_())
    for array in values, pa.ListArray.from_arrays([0, 1], values):
        for data in fl.parquet(saved({"j": array})), fl.arrow(pa.table({"j": array})):
            with pytest.raises(fl.Error, match="j: its type is JSON, and its value is not"):
                data.export("out.jsonl")
    assert column(fl.parquet(saved({"j": values}), types="bytes"), "j") == [text.encode()]


def test_images_and_classes_as_datasets_writes_them():
    datasets = pytest.importorskip("datasets")
    image = pytest.importorskip("PIL.Image")
    pictures = [image.new("RGB", (3, 2), (shade, 0, 0)) for shade in (10, 20)]
    for name, classes in ("a", ["cat", "dog"]), ("b", ["dog", "eel"]):
        features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=classes)}
        columns = {"image": pictures, "label": [1, 0]}
        datasets.Dataset.from_dict(columns, datasets.Features(features)).to_parquet(
            f"{name}.parquet"
        )
    data = fl.parquet("a.parquet").map(fl.ops.decode_image())
    assert data.classes == ["cat", "dog"]
    assert [(row["image"][0, 0, 0], row["label"]) for row in rows(data)] == [(10, 1), (20, 0)]
    with pytest.raises(fl.Error, match="different classes.*concat"):
        fl.parquet("*.parquet")
    assert column(fl.concat(fl.parquet("a.parquet"), fl.parquet("b.parquet")), "label") == [
        1,
        0,
        2,
        1,
    ]


def test_an_image_that_is_only_a_path():
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    path = saved({"image": pa.array([{"bytes": None, "path": "cat.jpg"}], kind)})
    with pytest.raises(fl.Error, match="name 'image.path' in `columns`"):
        rows(fl.parquet(path))
    assert rows(fl.parquet(path, columns=["image.path"])) == [{"image.path": "cat.jpg"}]


def test_a_wrong_name_is_answered_with_the_right_ones():
    path = saved({"text": ["a"], "meta": [{"url": "b"}]})
    with pytest.raises(fl.Error, match="no column 'txet'; the table has text, meta"):
        fl.parquet(path, columns=["txet"])
    with pytest.raises(fl.Error, match="txet.*meta.url"):
        rows(fl.parquet(path).select("txet"))
