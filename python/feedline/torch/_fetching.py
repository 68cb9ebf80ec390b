"""From a task to a batch in Python, in whichever process that runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._functions import Row
from . import _generators
from ._plan import Plan

_ATTEMPTS = 32  # at finding a good item to take a bad one's place


class Request(NamedTuple):
    task: Any
    seed: int
    rows: Sequence[Row | None] | None = None  # the native part's, with None for what it left
    spares: Sequence[Any] = ()  # indices that may replace a bad one
    deadly: Mapping[int, str] = {}  # places whose items kill a process, and how


class Fetched(NamedTuple):
    batch: Any
    rows: int  # good ones; with none, there is no batch
    bad: Sequence[tuple[str, str]] = ()  # the origin and the cause of each


def _listed(items: Iterator[Any], _: list[Any]) -> list[Any]:
    return [*items]


class Fetcher:
    def __init__(self, loader: Any, plan: Plan) -> None:
        self.dataset = loader.dataset
        self.is_batched: bool = loader.batch_sampler is not None
        self.collate_fn: Callable[[Any], Any] = loader.collate_fn
        self.gather: Callable[[Iterator[Any], list[Any]], list[Any]] = _listed
        self._on_error: str = loader.on_error
        self._plan = plan

    def indices(self, task: Any) -> list[Any]:
        return list(task) if self.is_batched else [task]

    def fetch(self, request: Request) -> Fetched:
        _generators.seed_globals(request.seed)
        try:
            items, bad = self._items(request)
            if bad and not items:
                return Fetched(None, 0, bad)
            return self.collate(items, bad)
        except StopIteration as stop:  # which would pass for the end of the epoch
            raise RuntimeError("the dataset or collate_fn raised StopIteration") from stop

    def collate(self, items: Any, bad: Sequence[tuple[str, str]] = ()) -> Fetched:
        if not self.is_batched:
            return Fetched(self.collate_fn(items[0]), 1, bad)
        return Fetched(self.collate_fn(items), len(items) if isinstance(items, list) else 1, bad)

    def collate_read(self, items: list[Any] | Exception) -> Fetched:
        """What an iterable dataset has given for a batch."""
        if isinstance(items, Exception):
            raise items
        return self.collate(items)

    def probe(self, request: Request, place: int) -> None:
        """Makes one item, to see if the process survives it."""
        _generators.seed_globals(request.seed)
        self._item_at(request, place, self.indices(request.task)[place])

    def _item_at(self, request: Request, place: int, index: Any) -> Any:
        if place in request.deadly:
            raise RuntimeError(
                f"{self._origin(index)} has ended three worker processes; the last "
                f"{request.deadly[place]}"
            )
        row = request.rows[place] if request.rows else None
        if row is None or self._plan.part is None:
            return self._item(index)
        return self._plan.part.item(self._plan.record(index), row)

    def _item(self, index: Any) -> Any:
        several = self.is_batched and getattr(self.dataset, "__getitems__", None)
        return several([index])[0] if several else self.dataset[index]

    def _items(self, request: Request) -> tuple[Any, list[tuple[str, str]]]:
        is_plain = self.is_batched and not (request.rows or request.deadly)
        if is_plain and (several := getattr(self.dataset, "__getitems__", None)):
            try:
                return several(request.task), []
            except Exception:  # which of them it was shows one by one
                if self._on_error == "error":
                    raise
                _generators.seed_globals(request.seed)
        dataset, indices = self.dataset, self.indices(request.task)
        bad: list[tuple[str, str]] = []
        if is_plain and self._on_error == "error":
            return self.gather((dataset[index] for index in indices), indices), bad
        return self.gather(self._good_items(request, indices, bad), indices), bad

    def _good_items(
        self, request: Request, indices: list[Any], bad: list[tuple[str, str]]
    ) -> Iterator[Any]:
        for place, index in enumerate(indices):
            try:
                yield self._item_at(request, place, index)
            except Exception as error:
                if self._on_error == "error" or isinstance(error, MemoryError):
                    raise
                bad.append((self._origin(index), f"{type(error).__name__}: {error}"))
                if self._on_error == "replace":
                    yield self._replacement(request, place, error)

    def _replacement(self, request: Request, place: int, error: Exception) -> Any:
        """From the sampler's own indices, since the rest of the dataset may be held out."""
        indices = self.indices(request.task)
        barred = [indices[it] for it in (place, *request.deadly)]
        spares = list(request.spares)
        draw = functools.partial(_generators.mix, request.seed, place)
        for attempt in range(min(_ATTEMPTS, len(spares))):
            index = spares.pop(draw(attempt) % len(spares))
            try:
                if not any(index is it or index == it for it in barred):
                    return self._item(index)
            except MemoryError:
                raise
            except Exception:
                continue
        raise RuntimeError("no good item was found near a bad one, to take its place") from error

    def _origin(self, index: Any) -> str:
        part = self._plan.part
        try:
            return (part and part.origin(self._plan.record(index))) or f"item {index}"
        except (TypeError, IndexError):
            return f"item {index}"
