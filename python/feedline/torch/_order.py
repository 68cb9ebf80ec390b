"""One epoch's order, from PyTorch's own sampler.

It is drawn on the consumer's thread, with the calls that PyTorch makes, so that it takes the same
numbers from the same generators. To resume, the generators are put back and it is drawn again.
"""

from __future__ import annotations

import contextlib
import copy
import numbers
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, RandomSampler

from .._errors import Error
from . import _generators
from ._generators import Named

_END = object()
_UNPACKED = 1024  # indices at a time


def samplers_of(loader: Any) -> list[Any]:
    """The sampler, the batch sampler, and those that they wrap."""
    found: list[Any] = []
    waiting = [loader]
    while waiting:
        outer = waiting.pop()
        for name in "batch_sampler", "sampler":
            inner = getattr(outer, name, None)
            if inner is not None and not any(inner is it for it in found):
                found.append(inner)
                waiting.append(inner)
    return found


def generators_of(loader: Any) -> Named:
    """Every generator that the loader may draw from, by a name that holds in the next process."""
    found = {**_generators.GLOBAL}
    for number, owner in enumerate([loader, *samplers_of(loader)]):
        for name, value in getattr(owner, "__dict__", {}).items():
            if isinstance(value, _generators.KINDS) and not any(
                value is it for it in found.values()
            ):
                found[f"{number}.{name}"] = value
    return found


def sampler_epochs(loader: Any) -> list[int | None]:
    """What `set_epoch` has told each sampler."""
    epochs = [hasattr(it, "set_epoch") and getattr(it, "epoch", None) for it in samplers_of(loader)]
    return [epoch if type(epoch) is int else None for epoch in epochs]


def fingerprint(task: Any) -> int:
    """Of a batch's indices. Other kinds of key have no form that is the same in each process."""
    first = task[0] if isinstance(task, list) and task else task
    if isinstance(first, numbers.Integral):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return zlib.crc32(np.asarray(task, np.int64).tobytes())
    return 0


def as_it_is_now(indices: Any) -> Any:
    """Whoever gave them may change them in place while they are still needed."""
    if isinstance(indices, list | np.ndarray):
        return copy.copy(indices)
    if isinstance(indices, Iterator):  # which can be read only once
        return list(indices)
    return indices.clone() if isinstance(indices, torch.Tensor) else indices


def _packed(sampler: Any) -> Iterator[int]:
    indices = np.fromiter(sampler, np.int64, len(sampler))
    for start in range(0, len(indices), _UNPACKED):
        yield from indices[start : start + _UNPACKED].tolist()


def tasks_of(sampler: Any) -> Iterator[Any]:
    """`iter(sampler)`. A plain shuffle would hold 50 bytes for each index all through the epoch.
    It has a generator of its own, so nothing shows that it is read at once, into 8."""
    is_batched = type(sampler) is BatchSampler
    inner = sampler.sampler if is_batched else sampler
    if type(inner) is not RandomSampler or inner.generator or len(inner) > len(inner.data_source):
        return iter(sampler)
    indices = _packed(inner)
    return (
        iter(BatchSampler(indices, sampler.batch_size, sampler.drop_last))
        if is_batched
        else indices
    )


class Order:
    """The *tasks* of an epoch, by step: each is what one batch is made of."""

    def __init__(
        self, begin: Callable[[], Iterator[Any]], generators: Named, replay: Named | None = None
    ) -> None:
        """`replay` is the `history` of an earlier order, which this one then repeats."""
        self._generators, self._replay = generators, replay
        self._tasks: dict[int, Any] = {}
        self._failure: Exception | None = None
        self._oldest = 0
        self.drawn = 0
        self.has_ended = False
        self.first = 0  # the fingerprint of the first task
        # The generators that it drew from, as they were before. Some samplers draw when they are
        # asked for an iterator, and others when that is first read.
        self.history: dict[str, dict[str, Any]] = {"begin": {}, "first": {}}
        with self._phase("begin"):
            self._iterator = begin()

    def _phase(self, name: str) -> contextlib.AbstractContextManager[None]:
        if self._replay:
            _generators.restore(self._generators, self._replay[name])
        return _generators.noting_use(self._generators, self.history[name])

    def _draw_one(self) -> None:
        try:
            task = next(self._iterator, _END)
        except Exception as failure:  # it belongs to its step, which may be some way off
            self._failure, task = failure, _END
        if task is _END:
            self.has_ended = True
            return
        if not self.drawn:
            self.first = fingerprint(task)
        if self.drawn >= self._oldest:
            self._tasks[self.drawn] = as_it_is_now(task)
        self.drawn += 1

    def draw(self, start: int, stop: int) -> None:
        """Has the tasks from `start` to `stop` at hand, as far as they exist, and no older ones."""
        for step in range(self._oldest, min(start, self.drawn)):
            del self._tasks[step]
        self._oldest = max(start, self._oldest)
        if stop and not self.drawn and not self.has_ended:
            with self._phase("first"):
                self._draw_one()
        while self.drawn < stop and not self.has_ended:
            self._draw_one()

    def exists(self, step: int) -> bool:
        if step >= self.drawn and self._failure:
            failure, self._failure = self._failure, None  # a loop that catches it finds the end
            raise failure
        return step < self.drawn

    def __getitem__(self, step: int) -> Any:
        return self._tasks[step]

    def between(self, start: int, stop: int) -> list[Any]:
        return [self._tasks[step] for step in range(max(start, 0), min(stop, self.drawn))]

    def check(self, step: int) -> list[int]:
        """What must come out the same when the order is drawn again, up to this step."""
        return [self.first, fingerprint(self._tasks.get(step - 1))]

    def verify(self, step: int, check: list[int] | None) -> None:
        if self.exists(step - 1) and check in (None, self.check(step)):
            return
        raise Error(
            "the order is not the one that the state was saved in; give the same dataset and "
            "sampler, and have the sampler draw from a generator that is one of its attributes",
            "FEED_ERR_STATE",
        )
