"""Runs the native part of a plan, in the sampler's order.

The order is taken a *block* of steps at a time, since a sampler may be endless. Each block is an
indexed dataset with a loader of its own, so the threads never need the GIL.

What the library cannot read is left to the dataset itself. So Pillow has the last word on a file,
an exception is the one that PyTorch would raise, and `on_error` is applied in one place.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._errors import Error
from .._figures import Workers
from .._functions import Row
from .._loader import Loader
from . import _generators
from ._order import Order
from ._plan import STAGE, Part, Plan

BLOCK_ROWS = 1 << 16

_FAULTS_OF_THE_DATA = ("FEED_ERR_BAD_ROW", "FEED_ERR_DATA")


class Native:
    def __init__(self, plan: Plan, part: Part, block_steps: int, pins: bool) -> None:
        self._plan, self._part, self._pins = plan, part, pins
        self.block_steps = block_steps
        self.workers: Workers = "auto"
        self.loader: Loader | None = None
        self.rows_left = 0  # to Python
        self._stream: Iterator[Row] = iter(())
        self._next_step = -1  # that the stream will give
        self._block = -1
        self._records: list[int] | None = None
        self._starts: list[int] = []  # of each step of the block among its rows, and their end
        self._is_stacked = False

    def set_workers(self, workers: Workers) -> None:
        self.workers = workers
        if self.loader and self._next_step >= 0:
            self.loader.set_workers(STAGE, workers)

    def close(self) -> None:
        self._next_step = -1
        if self.loader:
            self.loader.close()

    def _read_block(self, order: Order, block: int) -> None:
        tasks = order.between(block * self.block_steps, (block + 1) * self.block_steps)
        try:
            sizes = [len(task) for task in tasks]
            self._records = self._plan.records(itertools.chain.from_iterable(tasks))
        except (TypeError, IndexError):
            sizes, self._records = [], None
        self._starts = [0, *itertools.accumulate(sizes)]
        even = len(set(sizes[:-1])) < 2 and bool(sizes) and 0 < sizes[-1] <= sizes[0]
        self._is_stacked, self._block = self._plan.is_whole and even, block

    def _open(self, step: int, seed: int) -> bool:
        self.close()
        if not self._records:
            return False
        try:
            data = self._part.rows(self._records, self.workers)
        except (TypeError, IndexError, Error):  # an index that the dataset may yet understand
            self._records = None
            return False
        data, size = data.skip(self._starts[step % self.block_steps]), max(self._starts[1], 1)
        options: dict[str, Any] = {"prefetch": min(2 * size, BLOCK_ROWS)}
        if self._is_stacked:
            data, options = data.batch(size), {"tensors": "torch", "pin_memory": self._pins}
        seed = _generators.mix(seed, self._block)
        self.loader = Loader(data, seed=seed, shard="none", prefetch_next_epoch="never", **options)
        self._stream = iter(self.loader)
        return True

    def take(self, order: Order, step: int, seed: int) -> tuple[list[int], Row] | list[Row | None]:
        """The records and columns of a whole batch; or its rows, with None for those it lacks."""
        block, within = divmod(step, self.block_steps)
        if block != self._block:
            self._read_block(order, block)
        if self._plan.is_whole and self._records:
            records = self._records[slice(*self._starts[within : within + 2])]
            try:
                if records and (columns := self._part.at_once(records)):
                    return records, columns
            except IndexError:  # a negative one, which the dataset understands, or a wrong one
                return self._left([None] * len(records))
        is_open = (within and step == self._next_step) or self._open(step, seed)
        if not is_open or self._records is None:
            return self._left([None] * len(order[step]))
        start, stop = self._starts[within : within + 2]
        self._next_step = -1  # where the stream stands is not known if the wait is interrupted
        try:
            taken = [*itertools.islice(self._stream, 1 if self._is_stacked else stop - start)]
        except Error as error:
            if error.status not in _FAULTS_OF_THE_DATA:
                raise
            return self._left([None] * (stop - start))
        self._next_step = step + 1
        if self._is_stacked:
            (batch,) = taken
            if "place" not in batch or np.array_equal(batch["place"], range(start, stop)):
                return self._records[start:stop], batch
            taken = [{name: it[i] for name, it in batch.items()} for i in range(stop - start)]
        places = enumerate(taken, start)
        return self._left([row if row.get("place", at) == at else None for at, row in places])

    def _left(self, rows: list[Row | None]) -> list[Row | None]:
        self.rows_left += sum(row is None for row in rows)
        return rows
