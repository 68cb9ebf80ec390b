"""Parquet as a stream: its shuffle, ranks, resuming and memory."""

import collections
import itertools

import feedline as fl
import numpy as np
import pytest
from helpers import column, rows
from random_tables import pa

pq = pytest.importorskip("pyarrow.parquet")

ROWS = 6007
LAYOUTS = {
    "small groups": {"row_group_size": 50},
    "one group": {"data_page_size": 100, "write_batch_size": 10},
    "one group with an index": {
        "data_page_size": 100,
        "write_batch_size": 10,
        "write_page_index": True,
    },
}


@pytest.fixture(scope="module", params=LAYOUTS)
def path(request, tmp_path_factory):
    """It is sorted by its label."""
    path = tmp_path_factory.mktemp("parquet") / "sorted.parquet"
    ids = range(ROWS)
    columns = {
        "id": ids,
        "label": [i * 100 // ROWS for i in ids],
        "list": [[i] * (i % 4) for i in ids],
    }
    pq.write_table(pa.table(columns), path, use_dictionary=False, **LAYOUTS[request.param])
    return path


def shuffled(path, **options):
    return fl.parquet(path, shuffle=True, window="64KiB", **options)


def test_a_shuffle_gives_each_row_once_and_whole(path):
    with fl.Loader(shuffled(path)) as loader:
        assert len(loader) == ROWS
        first, second = list(loader), list(loader)
    assert all(row["list"].tolist() == [row["id"]] * (row["id"] % 4) for row in first + second)
    orders = [[row["id"] for row in epoch] for epoch in (first, second)]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(ROWS))
    assert orders[0] != orders[1]


@pytest.mark.parametrize("group", [1000, 500_000])
def test_a_sorted_file_that_is_many_windows_large_is_well_mixed(tmp_path, group):
    path, table = tmp_path / "sorted.parquet", pa.table({"label": np.arange(500_000) // 5000})
    pq.write_table(table, path, group, use_dictionary=False, data_page_size=1, write_batch_size=100)
    data = fl.parquet(path, shuffle=True, window="512KiB")
    batches = column(data.batch(256, drop_last=True), "label")
    assert min(len(set(labels)) for labels in batches) >= 10
    assert min(np.ptp(labels) for labels in batches) > 50


def test_the_order_depends_on_no_setting_and_no_choice_of_columns(path):
    expected = column(shuffled(path), "id")
    assert column(shuffled(path, workers=7), "id", memory="1MiB") == expected
    assert column(shuffled(path, columns=["id"], workers=1), "id") == expected


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("remainder", ["keep", "pad", "drop"])
def test_ranks(path, shuffle, remainder):
    data = fl.parquet(path, shuffle=shuffle, window="64KiB", columns=["id"])
    shares = [column(data, "id", rank=it, world_size=3, remainder=remainder) for it in range(3)]
    counts = collections.Counter(itertools.chain(*shares))
    sizes = {"keep": [2003, 2002, 2002], "pad": [2003] * 3, "drop": [2002] * 3}[remainder]
    assert list(map(len, shares)) == sizes
    assert len(counts) == min(ROWS, sum(sizes))


def test_more_ranks_than_rows_and_no_rows(tmp_path):
    pq.write_table(pa.table({"id": [5, 6]}), tmp_path / "two.parquet")
    data = fl.parquet(tmp_path / "two.parquet", shuffle=True)
    shares = [column(data, "id", rank=it, world_size=3) for it in range(3)]
    assert list(map(len, shares)) == [1, 1, 1] and sorted(shares[:2]) == [[5], [6]]
    pq.write_table(pa.table({"id": pa.array([], pa.int64())}), tmp_path / "none.parquet")
    assert column(fl.parquet(tmp_path / "*.parquet"), "id") == [5, 6]


def test_ranks_that_share_one_page_get_rows_from_all_of_it(tmp_path):
    pq.write_table(pa.table({"id": range(1000)}), tmp_path / "t.parquet")
    data = fl.parquet(tmp_path / "t.parquet", shuffle=True)
    shares = [column(data, "id", rank=it, world_size=2) for it in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(1000))
    assert all(400 < np.mean(share) < 600 for share in shares)


@pytest.mark.parametrize("rank", range(3))
def test_zip_pairs_the_right_rows_on_each_rank(path, rank):
    with_numbers = fl.zip(fl.parquet(path, columns=["id"]), fl.range(ROWS))
    got = rows(with_numbers, rank=rank, world_size=3)
    assert len(got) == 2003 and all(len(set(row.values())) == 1 for row in got)
    halves = fl.zip(shuffled(path, columns=["id"]), shuffled(path, columns=["label"]))
    got = rows(halves, rank=rank, world_size=3)
    assert len(got) == 2003 and all(row["label"] == row["id"] * 100 // ROWS for row in got)


@pytest.mark.parametrize("buffer", [1, 300])
def test_resuming(path, buffer):
    data = shuffled(path).shuffle(buffer).select("id").batch(333)
    options = {"rank": 1, "world_size": 2}
    with fl.Loader(data, **options) as loader:
        steps = [(batch["id"].tolist(), loader.state_dict()) for batch in loader]
    for done, (_, state) in enumerate(steps[:-1], 1):
        with fl.Loader(data, **options) as loader:
            loader.load_state_dict(state)
            assert [batch["id"].tolist() for batch in loader] == [ids for ids, _ in steps[done:]]


def test_a_state_is_refused_once_the_groups_are_others(tmp_path):
    table = pa.table({"id": range(100)})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=10)
    with fl.Loader(shuffled(tmp_path / "t.parquet")) as loader:
        next(iter(loader))
        state = loader.state_dict()
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=20)
    with fl.Loader(shuffled(tmp_path / "t.parquet")) as loader, pytest.raises(fl.Error):
        loader.load_state_dict(state)


def test_with_an_index_it_is_any_indexed_source(path):
    data = fl.parquet(path, index=True, shuffle=True)
    assert column(data, "id") == [
        it for row in rows(fl.range(ROWS, shuffle=True)) for it in row.values()
    ]
    parts = [column(fl.parquet(path, index=True, split=it), "id") for it in ([0, 0.8], [0.8, 1])]
    assert sorted(parts[0] + parts[1]) == list(range(ROWS))


def test_a_large_group_needs_little_memory(program, tmp_path):
    table = pa.table({"data": pa.array([bytes(10_000)] * 40_000)})
    pq.write_table(table, tmp_path / "t.parquet", use_dictionary=False, write_batch_size=16)
    assert pq.ParquetFile(tmp_path / "t.parquet").metadata.num_row_groups == 1
    code = """
        for shuffle in False, True:
            data = fl.parquet("t.parquet", shuffle=shuffle, window="16MiB", workers=2)
            assert sum(1 for _ in fl.Loader(data, memory="32MiB")) == 40_000
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    assert int(program(code, cwd=tmp_path)) * 1024 < table.nbytes / 2
