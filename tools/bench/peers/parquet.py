"""Writes Parquet files as `datasets` and pyarrow do by default, and times their readers.

python parquet.py FUNCTION FILE ARGUMENT...
"""

import csv
import json
import os
import pathlib
import random
import sys
import time
from collections.abc import Callable
from typing import Any

from files import MEAN, STD, rate_once_warm

os.environ["HF_HUB_OFFLINE"] = "1"
TEXT_BYTES = 400 << 20
GROUP_BYTES = 32 << 20


def write_photos(path: str, folder: str) -> None:
    """Each photo gets an ending of its own, or a dictionary would hold its copies once."""
    import datasets

    classes = sorted(it.name for it in pathlib.Path(folder).iterdir() if it.is_dir())
    files = sorted(pathlib.Path(folder).glob("*/*"))
    columns = {
        "image": [
            {"bytes": it.read_bytes() + b"%d" % n, "path": it.name} for n, it in enumerate(files)
        ],
        "label": [classes.index(it.parent.name) for it in files],
    }
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=classes))
    datasets.Dataset.from_dict(columns, features).to_parquet(path)


def write_text(path: str, news: str, joined: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with open(news, newline="", encoding="utf-8") as file:
        lines = [row[2] for row in csv.reader(file)]
    size = int(joined) * sum(map(len, lines)) // len(lines)
    draw = random.Random(0)
    texts = [
        " ".join([str(n), *draw.choices(lines, k=int(joined))]) for n in range(TEXT_BYTES // size)
    ]
    table = pa.table({"id": range(len(texts)), "text": texts})
    pq.write_table(table, path, row_group_size=GROUP_BYTES // size)


def photos(path: str, workers: str) -> float:
    import torch  # before pyarrow, which would load a C++ library too old for it

    # isort: split
    import datasets
    from torchvision import transforms as t

    recipe = t.Compose(
        [t.RandomResizedCrop(224), t.RandomHorizontalFlip(), t.ToTensor(), t.Normalize(MEAN, STD)]
    )

    def transform(rows: dict[str, Any]) -> dict[str, Any]:
        return {**rows, "image": [recipe(image.convert("RGB")) for image in rows["image"]]}

    data = datasets.Dataset.from_parquet(path, cache_dir=path + ".cache").with_transform(transform)
    loader = torch.utils.data.DataLoader(data, 64, shuffle=True, num_workers=int(workers))
    return float(rate_once_warm(len(batch["label"]) for batch in loader))


def text(path: str, cores: str) -> float:
    """The best of its ways, each run twice so that its memory is warm."""
    import pyarrow as pa
    import pyarrow.dataset
    import pyarrow.parquet as pq

    pa.set_cpu_count(int(cores))
    ways: list[Callable[[], int]] = [
        lambda: len(pq.read_table(path, columns=["text"])),
        lambda: sum(map(len, pq.ParquetFile(path).iter_batches(1024, columns=["text"]))),
        lambda: sum(map(len, pyarrow.dataset.dataset(path).to_batches(["text"], batch_size=1024))),
    ]
    rates = []
    for way in ways * 2:
        start = time.perf_counter()
        rates.append(way() / (time.perf_counter() - start))
    return max(rates)


if __name__ == "__main__":
    print(json.dumps({"rows_per_s": globals()[sys.argv[1]](*sys.argv[2:])}))
