"""Of remote Parquet files, each rank fetches its own rows of the columns that it uses."""

import feedline as fl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

LAYOUTS = {
    "small groups": {"row_group_size": 97},
    "large groups": {},
    "large groups with an index": {"write_page_index": True},
}


@pytest.fixture(params=LAYOUTS)
def size(request, data):
    rng = np.random.default_rng(0)
    paths = [data / f"traffic-{part}.parquet" for part in range(3)]
    for path in paths:
        table = pa.table({"n": range(1001), "data": [rng.bytes(5000) for _ in range(1001)]})
        pages = {"data_page_size": 30_000, "write_batch_size": 8, "use_dictionary": False}
        pq.write_table(table, path, **pages, **LAYOUTS[request.param])
    yield sum(path.stat().st_size for path in paths)
    for path in paths:
        path.unlink()


def fetched(build, **options):
    with fl.Loader(build(), prefetch_next_epoch="never", **options) as loader:
        assert sum(1 for _ in loader) > 1500
        return loader.stats()["fetched_bytes"]


@pytest.mark.parametrize("shuffle", [False, True])
def test_two_ranks_fetch_the_files_about_once(nginx, size, shuffle):
    def build():
        return fl.parquet(f"{nginx.url}/traffic-{{0..2}}.parquet", shuffle=shuffle)

    assert 0.99 < sum(fetched(build, rank=it, world_size=2) for it in range(2)) / size < 1.1


def test_columns_that_are_not_used_are_not_fetched(nginx, size):
    url = f"{nginx.url}/traffic-{{0..2}}.parquet"
    assert fetched(lambda: fl.parquet(url, columns=["n"])) < size / 100
    assert fetched(lambda: fl.parquet(url).shuffle(10).select("n")) < size / 100
