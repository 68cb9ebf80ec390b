"""Running a dataset into a file."""

import os
from collections.abc import Callable
from typing import Any

from . import _core
from ._catalog import Entry
from ._dataset import Dataset
from ._loader import Loader
from ._options import encode
from ._waiting import interruptibly


def write(
    entry: Entry,
    data: Dataset,
    /,
    path: str | os.PathLike[str],
    *,
    seed: int | None = None,
    on_error: Any = None,
    shard: str | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    **options: Any,
) -> Any:
    """Hands one epoch to the writer that `entry` describes: by default, the rows of all ranks."""
    writer: Callable[..., Any] = getattr(_core, f"write_{entry.name}")
    ranks: dict[str, Any] = {"shard": shard, "rank": rank, "world_size": world_size}
    ranks = {name: it for name, it in ranks.items() if it is not None} or {"shard": "none"}
    with Loader(data, seed=seed or 0, on_error=on_error, remainder="keep", **ranks) as loader:
        return interruptibly(
            lambda: writer(loader._handle, os.fsencode(path), encode(options)), loader.cancel
        )
