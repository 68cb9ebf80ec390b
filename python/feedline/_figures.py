"""What a loader and a model have in common in their figures and their workers."""

from collections.abc import Mapping
from typing import Any, Literal

from ._errors import Error

Workers = int | Literal["auto"]

_AUTO = 0


def worker_count(workers: Workers) -> int:
    if workers != "auto" and (isinstance(workers, str) or workers < 1):
        raise Error(f"workers is a number from 1, or 'auto', not {workers!r}")
    return _AUTO if workers == "auto" else workers


def _numbers(figures: Mapping[str, Any], prefix: str) -> dict[str, float]:
    return {prefix + key: float(it) for key, it in figures.items() if isinstance(it, int | float)}


def flatten(stats: Mapping[str, Any]) -> dict[str, float]:
    flat = _numbers(stats, "")
    for stage in stats["stages"]:
        flat |= _numbers(stage, f"{stage['name']}/")
    return flat
