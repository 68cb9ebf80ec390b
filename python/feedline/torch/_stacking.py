"""Stacks a worker's large tensors right in the memory that the program will get.

It is done item by item where that is possible. Then a worker never holds a batch twice, and each
item is made in the warm memory of the one before it.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from .. import _processes

LARGE = 8 * _processes.INLINE  # bytes of a batch
_LARGE_ITEM = 32 << 10

# From a part of an item and the item's place, to what stands for that part.
Mover = Callable[[Any, int], Any]


def form_of(tensor: Any) -> tuple[Any, ...] | None:
    """None unless it is an ordinary one."""
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or not tensor.is_cpu:
        return None
    if tensor.is_nested or tensor.requires_grad or tensor.is_quantized:
        return None
    return tensor.dtype, tensor.shape


def holds_numbers(array: Any) -> bool:
    return type(array) is np.ndarray and array.dtype.kind in "biuf" and array.dtype.isnative


def room_for(count: int, like: Any) -> Any:
    room = torch.from_numpy(_processes.room(count * like.nbytes))
    return room.view(like.dtype).view(count, *like.shape)


class Stack:
    """One tensor or array of each item. It stands in the items for those that it has taken."""

    def __init__(self, first: Any, count: int) -> None:
        self._kind, self._count = type(first), count
        self._form = form_of(torch.as_tensor(first))
        self._rows: Any = None

    def _tensor(self, value: Any) -> Any:
        return torch.as_tensor(value) if self._kind is np.ndarray else value

    def take(self, value: Any, place: int) -> Any:
        tensor = self._tensor(value)
        if form_of(tensor) != self._form:
            return value
        if self._rows is None:
            self._rows = room_for(self._count, tensor)
        self._rows[place].copy_(tensor)
        return self

    def stacked(self, values: Sequence[Any]) -> Any:
        if all(it is self for it in values):
            return self._rows[: len(values)]
        rows = zip(values, self._rows, strict=False)
        return torch.stack([row if it is self else self._tensor(it) for it, row in rows])


def _keys(container: Any) -> Any:
    return container.keys() if type(container) is dict else range(len(container))


def _container_mover(first: Any, second: Any, count: int) -> Mover | None:
    kind, keys = type(first), set(_keys(first))
    shared = (key for key in _keys(second) if key in keys)
    movers = {key: it for key in shared if (it := _mover(first[key], second[key], count))}

    def move(item: Any, place: int) -> Any:
        if type(item) is not kind or not all(key in _keys(item) for key in movers):
            return item
        copy = dict(item) if kind is dict else list(item)
        for key, mover in movers.items():
            copy[key] = mover(copy[key], place)
        return kind(copy)

    return move if movers else None


def _mover(first: Any, second: Any, count: int) -> Mover | None:
    """For items like these two, unless they have nothing to move."""
    if type(first) is not type(second):
        return None
    if type(first) in (tuple, list, dict):
        return _container_mover(first, second, count)
    pair = first, second
    if not all(form_of(it) or holds_numbers(it) for it in pair) or first.nbytes < _LARGE_ITEM:
        return None
    # One buffer for all items gives what it holds at the end, in PyTorch.
    apart = abs(torch.as_tensor(first).data_ptr() - torch.as_tensor(second).data_ptr())
    return None if apart < first.nbytes else Stack(first, count).take


def gather(items: Iterator[Any], indices: list[Any]) -> list[Any]:
    """The items as a list, in which a Stack stands for each large tensor."""
    early = [*itertools.islice(items, 2)]
    move = _mover(early[0], early[1], len(indices)) if len(early) == 2 else None
    # A dataset that keeps its items may change one when it is asked for it again.
    if move is None or len({*map(str, indices)}) < len(indices):
        return [*early, *items]
    while not _processes.has_room() and (more := [*itertools.islice(items, 1)]):
        early += more
    early = [*map(move, early, itertools.count())]
    return early + [move(item, place) for place, item in enumerate(items, len(early))]
