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
    **options: Any,
) -> Any:
    """Hands one epoch, with the rows of all ranks, to the writer that `entry` describes."""
    writer: Callable[..., Any] = getattr(_core, f"write_{entry.name}")
    with Loader(data, seed=seed or 0, shard="none", on_error=on_error) as loader:
        return interruptibly(
            lambda: writer(loader._handle, os.fsencode(path), encode(options)), loader.cancel
        )
