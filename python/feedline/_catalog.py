"""The library's catalog. The build reads it too, so this imports nothing of the package."""

import enum
import re
from typing import Any, NamedTuple

_ITEM = re.compile(r'\s*"((?:[^"\\]|\\.)*)"|([^,]+)', re.DOTALL)


class Takes(enum.IntEnum):
    NOTHING = 0
    INPUTS = 1
    TRANSFORMS = 2
    PROGRAM = 3


class Type(enum.IntEnum):
    """feed_option_type."""

    BOOL = 0
    INT = 1
    REAL = 2
    CHOICE = 3
    SIZE = 4
    LIMIT = 5
    TEXT = 6
    PATH = 7
    INTS = 8
    REALS = 9
    TEXTS = 10
    PATHS = 11
    PAIRS = 12


class Option(NamedTuple):
    name: str
    help: str
    type: Type
    default: str | None
    required: bool
    min_items: int
    choices: list[str]
    keyword: str | None

    def parse(self, text: str | None) -> Any:
        """A value that the library wrote, such as the default, as Python would write it."""
        if text is None or text == self.keyword:
            return text
        if self.type == Type.BOOL:
            return text == "true"
        items: list[Any] = [
            re.sub(r'\\(["\\])', r"\1", quoted) if quoted else bare.strip()
            for quoted, bare in _ITEM.findall(text)
        ]
        if self.type in (Type.INT, Type.INTS):
            items = [_whole(item) for item in items]
        elif self.type in (Type.REAL, Type.REALS):
            items = [float(item) for item in items]
        if len(items) == 1:
            return items[0]
        return tuple(items) if Type.INTS <= self.type <= Type.PATHS else text


def _whole(text: str) -> int:
    return int(text) if text.lstrip("-").isdigit() else int(float(text))


class Entry(NamedTuple):
    kind: str
    name: str
    summary: str
    takes: Takes
    options: list[Option]


def _option(name: str, text: str, kind: int, *rest: Any) -> Option:
    return Option(name, text, Type(kind), *rest)


def read(core: Any) -> dict[tuple[str, str], Entry]:
    """Every entry of the extension `core`, by kind and name."""
    return {
        (kind, name): Entry(kind, name, summary, Takes(takes), [_option(*row) for row in options])
        for kind, name, summary, takes, options in core.catalog()
    }
