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


class Option(NamedTuple):
    name: str
    help: str
    type: str
    default: str | None
    required: bool
    min_items: int
    choices: list[str]
    keyword: str | None

    def parse(self, text: str | None) -> Any:
        """A value that the library wrote, such as the default, as Python would write it."""
        if text is None or text == self.keyword:
            return text
        if self.type == "true or false":
            return text == "true"
        items: list[Any] = [
            re.sub(r'\\(["\\])', r"\1", quoted) if quoted else bare.strip()
            for quoted, bare in _ITEM.findall(text)
        ]
        if self.type.endswith(("number", "numbers")):
            items = [_whole(item) if "whole" in self.type else float(item) for item in items]
        if len(items) == 1:
            return items[0]
        return tuple(items) if self.type.startswith("list") else text


def _whole(text: str) -> int:
    return int(text) if text.lstrip("-").isdigit() else int(float(text))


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
