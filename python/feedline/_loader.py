"""The loader: one running dataset."""

from __future__ import annotations

import itertools
import json
import operator
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from . import _blocks, _core, _dataset, _exit, _torch
from ._catalog import Entry
from ._dataset import Dataset
from ._errors import Error, forget_causes
from ._figures import Workers, flatten, worker_count
from ._functions import Row
from ._methods import LoaderMethods
from ._nested import nest
from ._options import ENTRIES, encode
from ._waiting import is_interrupt

_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
EVENT_KINDS = ("run_begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "run_end")


@dataclass(frozen=True)
class Event:
    """What a hook is told. Epochs count from 0, as `Loader.epoch` does, and steps from 1.

    `kind` is "run_begin", "epoch_begin", "step_begin", "step_end", "epoch_end" or "run_end".
    """

    kind: str
    epoch: int
    step: int
    total_step: int


def _as_hook(function: Callable[[Event], object]) -> Callable[..., object]:
    if not callable(function):
        raise TypeError(f"a hook is a function of an event, not a {type(function).__name__}")
    return lambda kind, *counts: function(Event(EVENT_KINDS[kind], *counts))


def _with_ranks(options: bytes) -> tuple[bytes, bool]:
    """Lets the process group answer shard="env". Also says if the loader thinks it is alone."""
    shards = re.findall(rb"\bshard\s*=\s*(\w+)", options)
    if re.search(rb"\brank\s*=", options) or shards[-1:] == [b"none"]:
        return options, False
    ranks = _torch.ranks()
    if ranks == 1:
        return options, not shards or not any(map(os.getenv, _RANK_VARIABLES))
    if not shards:
        raise Error(
            f"all {ranks} ranks of torch.distributed would see the same rows; give "
            "rank and world_size, or shard='env', or shard='none' if that is what you want"
        )
    given = b"rank=%d | world_size=%d" % (_torch.rank(), ranks)
    return re.sub(rb"\bshard\s*=\s*(env|none)\b", given, options), False


def _retire(loader: Loader) -> None:
    if _exit and _exit.begun is False:  # late in the exit, the names of both modules are None
        _exit.running.discard(loader)
        _blocks.take_back()
        if not _exit.running:
            forget_causes()


class Loader(LoaderMethods):
    """Runs a dataset on threads of its own. Each `for` over it is one epoch.

    A batch is a dict of columns. Its arrays are the loader's own buffers, handed over: they are
    yours to write to and to keep.
    """

    __module__ = "feedline"

    _handle: Any = None

    def _call(self, entry: Entry, /, data: Dataset, **options: Any) -> None:
        self._open(data, b"", **options)

    def _open(
        self,
        data: Dataset,
        spec_options: bytes,
        /,
        tensors: str = "numpy",
        columns: Sequence[str] | None = None,
        pin_memory: bool = False,
        device: Any = None,
        collate: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        if tensors not in ("numpy", "torch"):
            raise Error(f"tensors is 'numpy' or 'torch', not {tensors!r}")
        if tensors != "torch" and (pin_memory or device is not None):
            raise Error("pin_memory and device need tensors='torch'")
        if collate is not None and not callable(collate):
            raise TypeError(f"collate is a function of a batch, not a {type(collate).__name__}")
        self._collate = collate
        text = b" | ".join(filter(None, [spec_options, encode(options)]))
        text, self._alone = _with_ranks(text)
        self._data = data
        self._hooks: list[object] = []
        self._columns = (columns,) if isinstance(columns, str) else columns and tuple(columns)
        self._tensors = _torch.Tensors(pin_memory, device) if tensors == "torch" else None
        self._loops = 0
        self._cue = _torch.Cue()
        self._state_behind: dict[str, Any] | None = None
        self._pid = os.getpid()
        self._handle = _core.loader_open(_dataset.handle_of(data), text)
        _exit.running.add(self)
        if self._tensors and self._tensors.allocate:
            _core.loader_set_allocator(self._handle, self._tensors.allocate)

    def __del__(self, free: Any = _core.loader_free, retire: Any = _retire) -> None:
        # They are bound early, since this module's names may be gone when the interpreter exits.
        handle, self._handle = self._handle, None
        if handle is not None:
            free(handle, (self._data, self._hooks, self._tensors))
            retire(self)

    def __reduce__(self) -> Any:
        raise TypeError("a Loader holds threads; pickle its dataset and its state_dict() instead")

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, kind: object, error: BaseException | None, *_: object) -> None:
        if is_interrupt(error):
            self.cancel()  # closing would wait for the functions that are running
        else:
            self.close()

    def __iter__(self) -> Iterator[Any]:
        """The rest of the epoch; after a `break`, the next epoch."""
        _torch.refuse_several_workers()
        if self._alone and _torch.ranks() > 1:
            raise Error(
                f"this loader was made before the process group, so all {_torch.ranks()} ranks "
                "would see the same rows; make it afterwards, or give shard='none'"
            )
        self._state_behind = None
        self._cue.follow(self.set_epoch)
        _core.loader_begin(self._handle)
        self._loops += 1
        # Built-in parts alone: in a Python __next__, Ctrl-C could come between batch and loop.
        # Each batch is in a tuple, since what `collate` gives may be false, as the end is.
        # iter(function, None) would fail where two threads reach the end at once, in Python 3.11.2.
        calls = itertools.repeat((self._handle, _Epoch(self).peek))
        boxes = itertools.takewhile(bool, itertools.starmap(_core.loader_next, calls))
        return map(operator.itemgetter(0), boxes)

    def __len__(self) -> int:
        """The batches that a whole epoch gives this rank. TypeError where it is unknown."""
        return _dataset.known_length(_core.loader_length(self._handle), "loader")

    def __bool__(self) -> bool:
        return True

    @property
    def dataset(self) -> Dataset:
        """The dataset that it runs."""
        return self._data

    @property
    def sampler(self) -> _torch.Cue:
        """For code that calls `loader.sampler.set_epoch`, as Lightning does."""
        return self._cue

    @property
    def batch_sampler(self) -> NoReturn:
        raise AttributeError(
            "a Loader has no batch_sampler; to resume Hugging Face's Trainer, give the loader to "
            "feedline.torch.transformers.Trainer as its train_dataset"
        )

    @property
    def epoch(self) -> int:
        """The epoch of the next batch, from 0."""
        return int(_core.loader_epoch(self._handle))

    def set_epoch(self, epoch: int) -> None:
        """Goes to an epoch's start. After `load_state_dict`, the saved epoch keeps its place."""
        _core.loader_set_epoch(self._handle, epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered: a small dict of plain values."""
        return dict(self._state_behind or json.loads(_core.loader_save(self._handle)))

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Goes to a saved position, and clears a failure."""
        _core.loader_restore(self._handle, json.dumps(dict(state_dict)))
        self._state_behind = None

    def workers(self, stage: str) -> int:
        """The number of workers that a stage has now."""
        return int(_core.loader_workers(self._handle, stage))

    def set_workers(self, stage: str | None, workers: Workers) -> None:
        """Sets the workers of a stage, or of all stages for None, while it runs."""
        _core.loader_set_workers(self._handle, stage, worker_count(workers))

    def add_workers(self, stage: str | None, count: int = 1) -> None:
        """Gives more workers to a stage, or to all stages for None."""
        _core.loader_add_workers(self._handle, stage, count)

    def remove_workers(self, stage: str | None, count: int = 1) -> None:
        """Takes workers from a stage. Each finishes the rows that it holds."""
        if count < 0:
            raise ValueError(f"count is how many workers to remove, so it cannot be {count}")
        _core.loader_add_workers(self._handle, stage, -count)

    def add_hook(
        self, hook: Callable[[Event], object], *, stage: str | None = None, every: int = 1
    ) -> None:
        """Has `hook` told of the run, its epochs, and every n-th step; `every=0` gives no steps.

        On the loader a step is a batch, and the hook runs on the consumer's thread. On a stage it
        is a row, and the hook runs ahead of the consumer. An exception in it stops the run. Hooks
        are added before the first batch.
        """
        call = _as_hook(hook)
        self._hooks.append(call)
        _core.loader_add_hook(self._handle, stage, call, every)

    def stats(self, *, recent: bool = False, each_worker: bool = False) -> dict[str, Any]:
        """The figures of the run, or of about the last second.

        Among them are "stages", the "bottleneck", a "verdict" in words, and the tuner's
        "decisions". `each_worker` adds each worker's rows and the depths of its queues.
        """
        return dict(json.loads(_core.loader_stats(self._handle, recent, each_worker, False)))

    def metrics(self) -> dict[str, float]:
        """The numbers of about the last second, for a logger: "rows_per_s", "map/workers", ..."""
        return flatten(self.stats(recent=True))

    def errors(self) -> list[dict[str, Any]]:
        """The latest thousand bad rows, each with its "stage", "origin", "message" and "epoch"."""
        return list(self.stats()["bad_rows"])

    def report(self, *, recent: bool = False, each_worker: bool = False) -> str:
        """The figures as a table, with a sentence on what limits the rate."""
        return str(_core.loader_stats(self._handle, recent, each_worker, True)).rstrip("\n")

    def cancel(self) -> None:
        """Ends every wait for a batch with an Error, now and later. It does not block."""
        if self._handle is not None:
            _core.loader_cancel(self._handle)

    def close(self) -> None:
        """Ends the threads, once running functions return. Figures and state can still be read."""
        # The child of a fork has none of the threads.
        if self._handle is not None and self._pid == os.getpid():
            _core.loader_close(self._handle)
            _retire(self)

    _interrupt = cancel
    _finish = close


class _Epoch:
    """One loop's view of a loader."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._loop = loader._loops
        self._ended: list[bool] = []
        self._begun = False
        # Of threads that share a loop, none may read on past the epoch's end.
        self._turn = threading.RLock()

    def _wait(self) -> Any:
        loader = self._loader
        while not self._turn.acquire(True, 0.1):
            _core.loader_epoch(loader._handle)  # raises after a fork, which left the holder behind
        try:
            if self._ended:
                return None
            if self._loop != loader._loops:
                raise Error(
                    "a later loop has taken over this loader; two loops at once need a Loader each",
                    "FEED_ERR_STATE",
                )
            return self._peek_on_cue()
        finally:
            self._turn.release()

    def _peek_on_cue(self) -> Any:
        loader = self._loader
        if loader._cue.is_waiting:
            loader._cue.follow(loader.set_epoch, loader.epoch if self._begun else None)
        peeked = _core.loader_peek(loader._handle, self._ended)
        self._begun = True
        if loader._cue.is_read_ahead:  # nothing is trained on this batch until the next is taken
            loader._state_behind = peeked and json.loads(_core.loader_save(loader._handle))
        return peeked

    def peek(self) -> Any:
        """The next batch as the user gets it, in a tuple, and its ticket; or None."""
        loader, peeked = self._loader, self._wait()
        columns = loader._columns
        if peeked is None:
            return None
        batch, members, ticket = peeked
        if columns:
            batch = _chosen(batch, members, columns)
        if loader._tensors:
            batch = loader._tensors(batch)
        if members:
            batch = {**batch, **nest(batch, members)} if columns else nest(batch, members)
        if columns:
            batch = tuple([batch[name] for name in columns])
        return (batch if loader._collate is None else _collated(loader._collate, batch),), ticket


def _collated(collate: Callable[[Any], Any], batch: Any) -> Any:
    try:
        return collate(batch)
    except StopIteration as error:  # it would look like the end of the epoch
        raise Error("collate raised StopIteration", "FEED_ERR_STOPPED") from error


def _chosen(batch: Row, members: list[str], columns: Sequence[str]) -> Row:
    """The columns of these names; for the name of a nested value, its members."""
    chosen = {}
    for name in columns:
        own = [name] if name in batch else [it for it in members if it.partition(".")[0] == name]
        if not own:
            message = f"columns names {name!r}, and the batch has only {', '.join(batch)}"
            raise Error(message, "FEED_ERR_DATA")
        for each in own:
            chosen[each] = batch[each]
    return chosen


def load(spec: str | os.PathLike[str], key: str | None = None, **options: Any) -> Loader:
    """The loader of a YAML spec. `options` are those of a Loader, and override the spec's.

    In a training spec, `key` chooses "train" (the default), "valid" or "test".
    """
    loader = object.__new__(Loader)
    loader._open(*_dataset.from_spec(ENTRIES["loader", "loader"], spec, key), **options)
    return loader
