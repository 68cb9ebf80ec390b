"""The DataLoader itself. PyTorch's class checks the arguments and makes the samplers."""

from __future__ import annotations

import collections
import copy
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar

import torch

from .. import _torch
from .._dataset import Dataset
from .._errors import Error
from .._figures import Workers as WorkerCount
from .._figures import worker_count
from .._loader import Loader
from . import _generators, _order, _plan, _state, _tally
from ._epoch import Epoch
from ._fetching import Fetcher
from ._plan import Plan
from ._workers import Workers

Item = TypeVar("Item", covariant=True)

_KEPT_BAD_ROWS = 1000
_DATA_PIPES = torch.utils.data.IterDataPipe, torch.utils.data.MapDataPipe


def _checked(stage: str) -> str:
    if stage not in (_plan.STAGE, _tally.STAGE):
        raise Error(f"a DataLoader's stages are 'native' and 'python', not {stage!r}")
    return stage


class _Loop:
    """The iterator. Dropping it ends the epoch's threads and processes."""

    def __init__(self, loader: DataLoader[Any], epoch: Epoch) -> None:
        self._loader, self._epoch = loader, epoch

    def __iter__(self) -> _Loop:
        return self

    def __next__(self) -> Any:
        return next(self._epoch)

    def __len__(self) -> int:
        return len(self._loader)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():
            self._epoch.close()


class DataLoader(torch.utils.data.DataLoader[Item]):
    """PyTorch's DataLoader, with its arguments, order and batches. What feedline knows of the
    dataset and its transforms runs natively, and the rest in Python; `plan` says which.

    on_error     what an item that raises does: "error"; "skip", which leaves its batch shorter; or
                 "replace", by another of the sampler's items
    max_errors   the most bad items in an epoch: a count, or a share such as "1%"
    seed         decides the transforms' draws, in place of PyTorch's generator; never the order
    native       False keeps all the work in Python
    """

    __module__ = "feedline.torch"

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        on_error: Literal["error", "skip", "replace"] = "error",
        max_errors: int | str | None = None,
        seed: int | None = None,
        native: bool = True,
    ) -> None:
        if isinstance(dataset, Dataset):
            raise TypeError(
                "DataLoader takes a PyTorch dataset; run one of feedline's own with "
                "fl.Loader(data.batch(size), tensors='torch')"
            )
        super().__init__(
            *(dataset, batch_size, shuffle, sampler, batch_sampler, num_workers, collate_fn),
            *(pin_memory, drop_last, timeout, worker_init_fn, multiprocessing_context, generator),
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            in_order=in_order,
        )
        if on_error not in ("error", "skip", "replace"):
            raise Error(f"on_error is 'error', 'skip' or 'replace', not {on_error!r}")
        if on_error != "error" and (self._is_iterable or isinstance(dataset, _DATA_PIPES)):
            raise Error("an iterable dataset cannot go on after an exception; catch it in __iter__")
        _tally.parse_limit(max_errors)
        self.on_error, self.max_errors, self.native = on_error, max_errors, native
        self.seed = None if seed is None else int(seed)
        self._aside = _generators.Aside()
        self._cue = _torch.Cue()
        if sampler is None:  # Lightning tells only a sampler of the epoch
            vars(self.sampler)["set_epoch"] = self._cue.set_epoch
        self._threads: WorkerCount = num_workers or "auto"
        self._processes: int | None = None  # as set_workers() has it
        self._bad_rows: collections.deque[dict[str, Any]] = collections.deque(maxlen=_KEPT_BAD_ROWS)
        self._epoch = 0
        self._base: list[Any] | None = None  # PyTorch's seed for the workers, and its first epoch
        self._resume: dict[str, Any] | None = None  # a loaded state that no loop has begun from
        self._open: Epoch | None = None  # the loop that the position is in
        self._latest: Epoch | None = None
        self._persistent: tuple[Plan, Workers | None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open": None, "_latest": None, "_persistent": None}

    @property
    def _is_iterable(self) -> bool:
        return isinstance(self.dataset, torch.utils.data.IterableDataset)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """accelerate asks this before it builds one of PyTorch's in this loader's place."""
        warnings.warn(
            "accelerator.prepare() turns feedline's DataLoader into PyTorch's; give it to "
            "feedline.torch.accelerate.prepare(accelerator, loader) instead",
            stacklevel=2,
        )
        return False

    def _process_count(self) -> int:
        return int(self.num_workers if self._processes is None else self._processes)

    def _new_workers(self, plan: Plan) -> Workers | None:
        count = self._process_count()
        return Workers(self, Fetcher(self, plan), count) if count and not plan.is_whole else None

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        """The next epoch; after `load_state_dict`, the rest of the saved one."""
        if isinstance(self.dataset, _DATA_PIPES):
            return iter(super().__iter__())
        earlier = self._open
        if earlier:
            self._leave(earlier)
        self._cue.follow(self._go_to)
        plan = self._persistent[0] if self._persistent else Plan(self)
        workers = (self._persistent and self._persistent[1]) or self._new_workers(plan)
        if self.persistent_workers:
            self._persistent = plan, workers
        self._open = self._latest = Epoch(self, plan, workers)
        if earlier and not earlier.has_started:
            self._open.overtake(earlier)
        return _Loop(self, self._open)

    @property
    def _is_in_a_loop(self) -> bool:
        return self._open is not None and self._open.has_started

    def _leave(self, loop: Epoch) -> None:
        if loop is self._open:
            self._open = None
            self._epoch += loop.has_started

    def _key(self) -> int:
        """What all draws of the present epoch come from."""
        if self.seed is not None:
            return _generators.mix(self.seed, self._epoch)
        assert self._base is not None
        return _generators.mix(self._base[0], self._epoch - self._base[1])

    @property
    def plan(self) -> str:
        """What runs natively, what does not, and why."""
        if isinstance(self.dataset, _DATA_PIPES):
            return "PyTorch's own loader runs a DataPipe"
        plan = self._persistent[0] if self._persistent else Plan(self)
        return plan.text(self._process_count())

    @property
    def epoch(self) -> int:
        """The epoch of the next batch, from 0."""
        return self._epoch

    def _go_to(self, epoch: int) -> None:
        if self._is_in_a_loop:
            self._open = None
        if epoch != self._epoch:
            self._epoch, self._resume = epoch, None

    def set_epoch(self, epoch: int) -> None:
        """Has the next loop give this epoch, and tells the sampler and the dataset if they have a
        `set_epoch`. After `load_state_dict`, the saved epoch keeps its place."""
        self._go_to(epoch)
        for it in (*_order.samplers_of(self), self.dataset):
            if hasattr(it, "set_epoch"):
                it.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as plain values."""
        if isinstance(self.dataset, _DATA_PIPES):
            raise Error("PyTorch's own loader runs a DataPipe, and that has no state")
        if self._resume:
            return copy.deepcopy(self._resume)
        if self._open and self._open.has_started:
            position = self._open.position(self._cue.is_read_ahead)
        else:
            position = {"epoch": self._epoch, "step": 0, "base": self._base, "history": {}}
            position["sampler_epochs"] = _order.sampler_epochs(self)
        return _state.save(
            self, position, self._latest.generators_used() if self._latest else set()
        )

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Has the next loop go on from a saved position. The generators that the loader draws
        from are put back too, among them PyTorch's global one if it has no other."""
        state = copy.deepcopy(dict(state_dict))
        _state.restore(self, state)
        if self._is_in_a_loop:
            self._open = None
        if self._persistent and (workers := self._persistent[1]):
            if self._open and not workers.has_begun:
                workers.is_persistent = False  # they are left to the loop that waits for them
            else:
                workers.close()  # they have the seeds of another epoch
        self._persistent = None
        self._epoch, self._base = state["epoch"], state["base"]
        self._resume = state if state["step"] else None

    def _state_to_resume(self) -> dict[str, Any] | None:
        if self._resume and self._resume["sampler_epochs"] != _order.sampler_epochs(self):
            self._epoch, self._resume = self._epoch + 1, None  # the sampler has been moved on
        return self._resume

    def set_workers(self, stage: str | int | None, workers: WorkerCount = "auto") -> None:
        """Sets the threads of the stage "native" or the processes of "python", while it runs.
        With None for the stage, or a count alone, it sets both."""
        if isinstance(stage, int):
            workers = stage
            stage = None
        elif stage == "auto":
            stage = None
        if stage is not None:
            _checked(stage)
        if self._is_iterable:
            raise Error("an iterable dataset keeps its workers, since its batches depend on them")
        count = worker_count(workers)
        loop = self._latest
        if stage != _tally.STAGE:
            self._threads = workers
            if loop and loop.native:
                loop.native.set_workers(workers)
        if stage != _plan.STAGE:
            self._processes = count or self.num_workers
            if loop and loop.workers:
                loop.workers.count = self._processes

    def workers(self, stage: str = _tally.STAGE) -> int:
        """The processes of the stage "python", or the threads that "native" has now."""
        loop = self._latest
        if _checked(stage) == _plan.STAGE:
            return self._native_loader.workers(stage) if self._native_loader else 0
        return self._process_count() if loop is None or loop.workers else 0

    @property
    def _native_loader(self) -> Loader | None:
        return self._latest.native.loader if self._latest and self._latest.native else None

    def errors(self) -> list[dict[str, Any]]:
        """The latest thousand bad rows, each with its "stage", "origin", "message" and "epoch"."""
        return list(self._bad_rows)

    def stats(self) -> dict[str, Any]:
        """The figures of the latest loop. Under "native" are those of a Loader, or None."""
        loop = self._latest
        figures = (loop.tally if loop else _tally.Tally(self)).figures()
        native = loop.native if loop else None
        return figures | {
            "processes": self.workers(),
            "processes_replaced": loop.workers.replaced if loop and loop.workers else 0,
            "rows_left_to_python": native.rows_left if native else 0,
            "native": self._native_loader.stats() if self._native_loader else None,
        }

    def report(self) -> str:
        """The plan and the figures of the latest loop, as text."""
        it = self.stats()
        lines = [
            self.plan,
            f"{it['rows']:,} rows in {it['batches']:,} batches, at {it['rows_per_s']:,.0f} rows/s; "
            f"{it['errors']:,} were bad. The loop waited for {it['waiting']:.0%} of its time.",
        ]
        if it["processes_replaced"]:
            lines.append(
                f"Worker processes that ended and were replaced: {it['processes_replaced']}"
            )
        if it["rows_left_to_python"]:
            lines.append(
                f"Rows that failed natively and went to Python: {it['rows_left_to_python']}"
            )
        if self._native_loader:
            lines += ["", self._native_loader.report()]
        return "\n".join(lines)
