"""Seconds that Hugging Face's `datasets` takes for examples/clean_corpus.yaml, on every core.

python corpus.py FOLDER SHARDS
"""

import json
import multiprocessing
import os
import pathlib
import sys
import tempfile
import time
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")

import datasets
import xxhash


def fits(texts: list[str]) -> list[bool]:
    return [200 <= len(text) <= 100_000 for text in texts]


def hashes(texts: list[str]) -> dict[str, list[bytes]]:
    return {"hash": [xxhash.xxh3_128_digest(text.encode()) for text in texts]}


def write(shard: Any, path: str) -> None:
    shard.to_parquet(path)  # with snappy, and it takes no other codec


def clean(files: list[str], shards: int, scratch: str) -> int:
    cores = len(os.sched_getaffinity(0))
    data = datasets.Dataset.from_json(files, cache_dir=scratch, num_proc=cores)
    each = {"input_columns": "text", "batched": True, "num_proc": cores}
    data = data.filter(fits, **each)
    firsts: dict[bytes, int] = {}
    for index, key in enumerate(
        data.map(hashes, remove_columns=data.column_names, **each)[:]["hash"]
    ):
        firsts.setdefault(key, index)
    data = data.select(list(firsts.values()))
    parts = [(data.shard(shards, n), f"{scratch}/clean-{n}.parquet") for n in range(shards)]
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        pool.starmap(write, parts)
    return len(data)


def main() -> None:
    folder, shards = pathlib.Path(sys.argv[1]), int(sys.argv[2])
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        start = time.perf_counter()
        rows = clean(sorted(map(str, folder.glob("*.jsonl.gz"))), shards, scratch)
        print(json.dumps({"seconds": time.perf_counter() - start, "rows": rows}))


if __name__ == "__main__":
    main()
