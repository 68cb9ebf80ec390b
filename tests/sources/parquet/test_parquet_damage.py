"""Parquet files that are damaged, or that use what is not supported."""

import pathlib
import random

import feedline as fl
import pytest
from helpers import column, rows, write
from random_tables import pa, random_table

pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def small_pages(**options):
    table = pa.table({"id": range(300), "text": [f"word {i:03}" for i in range(300)]})
    options |= {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(
        table, "t.parquet", row_group_size=100, data_page_size=1, write_batch_size=10, **options
    )
    return pathlib.Path("t.parquet").read_bytes()


@pytest.mark.parametrize("index", [False, True])
def test_a_wrong_checksum_costs_the_rows_of_that_page(index):
    write("t.parquet", small_pages(write_page_checksum=True).replace(b"word 123", b"ward 123"))
    with pytest.raises(
        fl.Error, match=r"t.parquet, row 120.*text: the page at byte \d+: its checksum"
    ):
        rows(fl.parquet("t.parquet", index=index))
    kept = column(fl.parquet("t.parquet", index=index, on_error="skip"), "id")
    assert kept == [*range(120), *range(130, 300)]
    assert len(rows(fl.parquet("t.parquet", index=index, on_error="replace"))) == 300
    assert len(rows(fl.parquet("t.parquet", index=index, columns=["id"]))) == 300


def test_a_damaged_header_costs_the_rest_of_its_group():
    data = small_pages()
    header = data.index(b"word 129") + 8
    write("t.parquet", data[:header] + b"\xff" * 4 + data[header + 4 :])
    kept = column(fl.parquet("t.parquet", on_error="skip"), "id")
    assert kept == [*range(130), *range(200, 300)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: b"id,text\n1,a csv file\n", "another format"),
        (lambda data: data[:-4] + b"PARE", "encrypted"),
        (lambda data: data[:-8] + b"\xff\xff\xff\x7fPAR1", "footer is damaged"),
        (lambda data: data[2000:], "footer is damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_at_once(change, cause):
    write("t.parquet", change(small_pages()))
    with pytest.raises(fl.Error, match=f"t.parquet: .*{cause}"):
        fl.parquet("t.parquet", on_error="skip")


def test_nesting_past_the_limit():
    value = 1
    for _ in range(70):
        value = {"a": value}
    pq.write_table(pa.table({"a": [value]}), "t.parquet", store_schema=False)
    with pytest.raises(fl.Error, match="deeper than the limit of 64"):
        fl.parquet("t.parquet")


def test_two_columns_of_one_name():
    pq.write_table(pa.table({"a.b": [1], "a": [{"b": 2}]}), "t.parquet")
    with pytest.raises(fl.Error, match="two columns are named 'a.b'"):
        fl.parquet("t.parquet")


def test_with_checksums_no_changed_byte_of_a_page_gives_a_wrong_row():
    table = random_table(3, rows=60)
    pq.write_table(table, "t.parquet", write_page_checksum=True, write_statistics=False)
    data, good = (
        pathlib.Path("t.parquet").read_bytes(),
        set(map(repr, rows(fl.parquet("t.parquet")))),
    )
    pages = len(data) - int.from_bytes(data[-8:-4], "little") - 8
    refused = 0
    for at in random.Random(0).sample(range(4, pages), 100):
        write("t.parquet", data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
        try:
            assert set(map(repr, rows(fl.parquet("t.parquet")))) == good
        except fl.Error:
            refused += 1
    assert refused > 90
