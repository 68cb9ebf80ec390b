"""`fl.arrow` gives the values of the table, from whichever library, and holds no copy."""

import gc
import pickle

import feedline as fl
import pytest
from helpers import column, rows
from random_tables import assert_rows, pa, random_table


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_in_slices_and_several_batches(seed):
    whole = random_table(seed, rows=200)
    table = pa.concat_tables([whole.slice(3, 90), whole.slice(0, 0), whole.slice(101)])
    assert_rows(rows(fl.arrow(table)), table)


def test_the_other_layouts():
    words = ["short", None, "one that is too long to lie in its view", "short"]
    lists = [[1, 2], None, [], [3, None]]
    table = pa.table(
        {
            "view": pa.array(words, pa.string_view()),
            "coded": pa.array(words).dictionary_encode(),
            "coded lists": pa.array(
                [[it] for it in words], pa.list_(pa.dictionary("int8", "string"))
            ),
            "large": pa.array(lists, pa.large_list(pa.int16())),
            "list view": pa.array(lists, pa.list_view(pa.int16())),
            "fixed": pa.array([[1, 2], [3, 4], None, [5, 6]], pa.list_(pa.float32(), 2)),
            "nothing": pa.nulls(4),
            "day": pa.array([0, 86_400_000, None, 0], pa.date64()),
        }
    )
    assert_rows(rows(fl.arrow(table)), table)
    assert_rows(rows(fl.arrow(table.slice(1))), table.slice(1))


def test_polars_duckdb_and_pandas():
    table = random_table(5, rows=50, rare=False, maps=False)
    assert_rows(rows(fl.arrow(pytest.importorskip("polars").from_arrow(table))), table)
    relation = pytest.importorskip("duckdb").connect().sql("SELECT i FROM range(300000) t(i)")
    assert column(fl.arrow(relation, indices=[299_999, 0]), "i") == [299_999, 0]
    frame = pytest.importorskip("pandas").DataFrame({"x": [1.5, None], "kind": ["a", "b"]})
    got = rows(fl.arrow(frame.astype({"kind": "category"})))
    assert got == [{"x": 1.5, "kind": "a"}, {"kind": "b"}]


def test_a_hugging_face_dataset_as_its_user_sees_it():
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset.from_dict({"n": range(20), "label": ["b", "a"] * 10})
    part = whole.class_encode_column("label").shuffle(seed=1).filter(lambda row: row["n"] % 3)
    data = fl.arrow(part)
    assert data.classes == ["a", "b"]
    assert rows(data) == rows(pickle.loads(pickle.dumps(data))) == list(part)
    assert rows(fl.arrow(part.with_format(columns=["n"]))) == [{"n": n} for n in part["n"]]
    assert len(fl.arrow(part.filter(lambda row: False))) == 0
    with pytest.raises(ValueError, match="transform"):
        fl.arrow(part.with_transform(lambda batch: batch))


def test_it_holds_the_tables_own_memory_for_as_long_as_it_lives():
    gc.collect()
    before = pa.total_allocated_bytes()
    reader = pa.table({"n": pa.array(list(range(100_000)))}).to_reader()
    held = pa.total_allocated_bytes()
    data = fl.arrow(reader, indices=[99_999])
    del reader
    assert pa.total_allocated_bytes() < held + 10_000
    assert column(data, "n") == [99_999]
    del data
    assert pa.total_allocated_bytes() == before < held


def test_what_it_cannot_take():
    with pytest.raises(TypeError, match="no Arrow table"):
        fl.arrow({"a": [1]})
    with pytest.raises(fl.Error, match="one column"):
        fl.arrow(pa.chunked_array([[1]]))
    table = pa.table({"n": [1], "span": pa.array([(1, 2, 3)], pa.month_day_nano_interval())})
    with pytest.raises(fl.Error, match="'span' holds.*leave it out"):
        fl.arrow(table)
    assert rows(fl.arrow(table, columns=["n"])) == [{"n": 1}]

    def batches():
        yield from table.select(["n"]).to_batches()
        raise OSError("the query broke")

    with pytest.raises(fl.Error, match="the query broke"):
        fl.arrow(pa.RecordBatchReader.from_batches(table.select(["n"]).schema, batches()))
