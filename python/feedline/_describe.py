"""Running a dataset into figures of its columns."""

import json
from typing import Any

from . import _core
from ._dataset import Dataset
from ._loader import Loader
from ._options import encode
from ._waiting import interruptibly


def describe(data: Dataset, seed: int, on_error: Any, **options: Any) -> dict[str, Any]:
    with Loader(data, seed=seed, shard="none", on_error=on_error) as loader:
        text = interruptibly(
            lambda: _core.loader_describe(loader._handle, encode(options)), loader.cancel
        )
    return dict(json.loads(text))
