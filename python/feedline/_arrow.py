"""What `fl.arrow` takes, as an Arrow table."""

from __future__ import annotations

import sys
from typing import Any

from ._options import Options


def table_of(given: Any, options: Options) -> tuple[Any, Options]:
    """An object with Arrow's stream interface, and the options that give its user's view of it."""
    datasets = sys.modules.get("datasets")
    if datasets and isinstance(given, datasets.Dataset):
        return _unwrap(given, options)
    if not hasattr(given, "__arrow_c_stream__"):
        raise TypeError(
            f"a {type(given).__name__} is no Arrow table; fl.arrow takes those of pyarrow, pandas, "
            "Polars and DuckDB, and one split of a Hugging Face dataset; for a file there is "
            "fl.parquet, and for a dict of arrays fl.arrays"
        )
    return given, options


def _unwrap(dataset: Any, options: Options) -> tuple[Any, Options]:
    """`shuffle`, `select` and `filter` leave the table whole, and note the rows beside it."""
    shown = dataset.format
    if shown["type"] == "custom":
        raise ValueError("fl.arrow would not run this dataset's transform; use fl.sequence")
    options = dict(options)
    if options.get("columns") is None and shown["columns"] and not shown["output_all_columns"]:
        options["columns"] = shown["columns"]
    if dataset._indices is not None:
        if options.get("indices") is not None or options.get("weights") is not None:
            raise ValueError("for indices or weights, give it dataset.flatten_indices()")
        options["indices"] = dataset._indices.column(0).to_numpy()
    return dataset.data.table, options
