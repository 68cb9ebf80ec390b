"""Dicts and uneven lists, into columns and back.

What JSON can hold is one column of JSON. Anything else is taken apart into *members*, columns that
are named by their path, so that transforms and `batch` work on its arrays as on any others.
"""

import datetime
import decimal
import json
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._columns import Column, to_column

# What follows the value's own name, the column or its entries, and its feed_form.
Part = tuple[str, Column | list[Column], int]
_PLAIN, _OBJECT, _RAGGED = 0, 2, 3

_NUMPY_SCALARS = (np.bool_, np.integer, np.floating)
_AS_TEXT = (datetime.date, datetime.time, decimal.Decimal)
_JSON_LEAVES = (str, int, float, type(None), *_NUMPY_SCALARS, *_AS_TEXT)


def _text(value: Any) -> str:
    return str(value) if isinstance(value, decimal.Decimal) else value.isoformat()


def _simplify(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.floating):
        return float(value)
    return value.item() if isinstance(value, _NUMPY_SCALARS) else _text(value)


_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_simplify).encode
from_json = json.JSONDecoder().decode


def _fits_json(value: Any) -> bool:
    if isinstance(value, _JSON_LEAVES):
        return True
    if isinstance(value, list | tuple):
        return all(map(_fits_json, value))
    if not isinstance(value, dict | Mapping):
        return False
    for key in value:
        if not isinstance(key, str):  # JSON would turn it into one
            raise TypeError(f"the keys of a dict must be str, and one is {key!r}")
    return all(map(_fits_json, value.values()))


def _are_positions(keys: Iterable[str], count: int) -> bool:
    return set(keys) == set(map(str, range(count)))


def _members(value: Any, batch_size: int, name: str, ragged: Container[str]) -> Iterator[Part]:
    is_dict = isinstance(value, Mapping)
    if is_dict and _are_positions(value, len(value)):
        raise TypeError("a dict of arrays with the keys '0', '1', ... would come back as a list")
    for key, item in value.items() if is_dict else enumerate(value):
        if is_dict and (not isinstance(key, str) or "." in key):
            raise TypeError(f"the keys of a dict of arrays are str with no dot, and one is {key!r}")
        if item is None and not is_dict:  # or the items after it would move up
            yield f".{key}", "null", _OBJECT
        elif item is not None:
            for path, column, form in to_parts(item, batch_size, f"{name}.{key}", ragged):
                yield f".{key}{path}", column, form


def _entries(value: Any) -> list[Column] | None:
    try:
        entries = [to_column(item) for item in value]
    except (TypeError, ValueError):
        return None
    return entries if all(isinstance(entry, np.ndarray) for entry in entries) else None


def to_parts(value: Any, batch_size: int, name: str, ragged: Container[str]) -> list[Part]:
    """The columns of any value but None. `batch_size` is 0 unless it is part of a batch.

    A list under a name that was `ragged` stays a list, also where its arrays have one shape.
    """
    if isinstance(value, np.ndarray):
        if value.dtype.kind != "O" or not value.ndim:
            return [("", to_column(value), _PLAIN)]
        value = value.tolist()
    is_list = isinstance(value, list | tuple)
    if is_list and name in ragged and len(value) == batch_size and (entries := _entries(value)):
        return [("", entries, _RAGGED)]
    if is_list and not (value and isinstance(value[0], dict)):
        try:
            return [("", to_column(value), _PLAIN)]
        except (TypeError, ValueError):
            pass  # it is uneven; an item that is at fault raises again by itself
    elif not is_list and not isinstance(value, dict | Mapping):
        return [("", _text(value) if isinstance(value, _AS_TEXT) else to_column(value), _PLAIN)]
    if not _fits_json(value):
        return list(_members(value, batch_size, name, ragged))
    if is_list and len(value) == batch_size:  # an entry for each row, as `batch` gives them
        return [("", [_to_json(item) for item in value], _OBJECT)]
    return [("", _to_json(value), _OBJECT)]


class _Branch(dict[str, Any]):
    """A dict or a list while it is put together."""

    def finished(self) -> dict[str, Any]:
        return {key: it.value() if type(it) is _Branch else it for key, it in self.items()}

    def value(self) -> Any:
        items = self.finished()
        if _are_positions(items, len(items)):
            return [items[str(position)] for position in range(len(items))]
        return items


def nest(row: dict[str, Any], members: list[str]) -> dict[str, Any]:
    """Puts the members in their places. One whose place is taken by a column stays as it is."""
    root, nested = _Branch(), set(members)
    for name, value in row.items():
        *path, key = name.split(".") if name in nested else [name]
        if any(".".join(path[: depth + 1]) in row for depth in range(len(path))):
            path, key = [], name
        branch = root
        for step in path:
            branch = branch.setdefault(step, _Branch())
        branch[key] = value
    return root.finished()
