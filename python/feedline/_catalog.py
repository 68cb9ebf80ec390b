"""The library's catalog. The build reads it too, so this imports nothing of the package."""

import enum
from typing import Any, NamedTuple


class Takes(enum.IntEnum):
    NOTHING = 0
    INPUTS = 1
    TRANSFORMS = 2
    PROGRAM = 3


class Option(NamedTuple):
    name: str
    help: str
    type: str
    default: str | None
    required: bool
    min_items: int
    choices: list[str]
    keyword: str | None


class Entry(NamedTuple):
    kind: str
    name: str
    summary: str
    takes: Takes
    options: list[Option]


def read(core: Any) -> dict[tuple[str, str], Entry]:
    """Every entry of the extension `core`, by kind and name."""
    return {
        (kind, name): Entry(kind, name, summary, Takes(takes), [Option(*row) for row in options])
        for kind, name, summary, takes, options in core.catalog()
    }
