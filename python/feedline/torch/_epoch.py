"""One loop over a DataLoader: the order, the native part and the workers, step by step."""

from __future__ import annotations

import concurrent.futures
import functools
import time
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from .._errors import Error
from .._processes import Died
from . import _collating, _generators, _order, _state
from ._fetching import Fetched, Fetcher, Request
from ._native import BLOCK_ROWS, Native
from ._order import Order
from ._plan import Plan
from ._tally import Tally
from ._workers import MOST_AHEAD, Job, Rota, Workers, item_batches

_USUAL_BATCH = 64  # for a batch sampler that does not say
_SPARE_ROWS = 16  # on each side of a batch, from which `replace` may take


class Epoch:
    """It is begun as PyTorch's iterator is, and settles on its epoch only at the first batch,
    since frameworks call `set_epoch` and `load_state_dict` in between."""

    def __init__(self, loader: Any, plan: Plan, workers: Workers | None) -> None:
        self._loader: Any = weakref.proxy(loader)  # which holds this
        self._plan, self.workers = plan, workers
        self._fetcher = Fetcher(loader, plan)
        self._fetcher.collate_fn = _collating.quicker(loader.collate_fn, is_sent=False)
        self._is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
        self._generators = _order.generators_of(loader)
        self._aside = loader._aside
        size = getattr(loader.batch_sampler, "batch_size", None)
        self._spare_steps = -(-_SPARE_ROWS // (size or 1)) if loader.on_error == "replace" else 0
        self._pins = bool(loader.pin_memory) and _can_pin()
        self._pinner: concurrent.futures.Executor | None = None
        self._pinned: dict[int, concurrent.futures.Future[Any]] = {}
        self.native = None
        if plan.part:
            self.native = Native(
                plan, plan.part, -(-BLOCK_ROWS // (size or _USUAL_BATCH)), self._pins
            )
            self.native.workers = loader._threads
        self.tally = Tally(loader)
        self.step = 0
        self.has_started = self.has_ended = self._has_failed = False
        self._jobs: dict[int, Job] = {}
        self._dealt = 0
        self._turn = 0  # among the loops that were begun before any of them gave a batch
        self._is_overtaken = False
        self._drawn_seed: int | None = None
        self._rota: Rota | None = None
        self._order: Order | None = None
        self._sampler_epochs = self._epochs_seen = _order.sampler_epochs(loader)
        if not loader._resume:
            self._begin()

    # The start.

    def _tasks(self) -> Iterator[Any]:
        loader = self._loader
        if not self._is_iterable:
            return _order.tasks_of(loader._index_sampler)
        if self.workers:
            return iter(())
        batches = item_batches(loader, loader.dataset)
        if loader.seed is None:
            return batches
        loop = weakref.proxy(self)
        return _generators.on_own_draws(batches, lambda: loop._key)  # once the epoch is settled

    def _begin(self) -> None:
        """The sampler and the generator get the calls of PyTorch's iterators, in their order."""
        loader = self._loader
        if not (loader.persistent_workers and loader._base):
            self._new_order()
            drawn = torch.empty((), dtype=torch.int64).random_(generator=loader.generator)
            self._drawn_seed = int(drawn)
            loader._base = [self._drawn_seed, None]
        if loader.num_workers:
            self._new_order()
            self._need_order().draw(0, loader.prefetch_factor * loader.num_workers)
            self._epochs_seen = _order.sampler_epochs(loader)

    def overtake(self, earlier: Epoch) -> None:
        """As in `zip(loader, loader)`. Both are of one epoch, and the earlier gets other draws."""
        self._turn, earlier._is_overtaken = earlier._turn + 1, True

    def _new_order(self) -> None:
        self._sampler_epochs = self._epochs_seen = _order.sampler_epochs(self._loader)
        self._order = Order(self._tasks, self._generators)

    def _need_order(self) -> Order:
        assert self._order is not None
        return self._order

    def _start(self) -> None:
        loader = self._loader
        state = loader._state_to_resume()
        if not state and self._order is None:
            self._begin()
        elif not state and self._epochs_seen != _order.sampler_epochs(loader):
            self._new_order()
        if loader._base[1] is None:
            loader._base[1] = loader._epoch
        self.epoch: int = loader._epoch
        self._base, self._key = list(loader._base), loader._key()
        if self._is_overtaken:
            self._base[0] = self._drawn_seed or self._base[0]
            self._key = _generators.mix(self._key, self._turn)
        if self.workers and not self.workers.has_begun:
            self.workers.base_seed = self._base[0] if loader.seed is None else self._key
        if state:
            self._replay(state)
        if self.workers and self._is_iterable:
            self._start_rota(self.workers)
        loader._resume, self.has_started = None, True

    def _replay(self, state: dict[str, Any]) -> None:
        self.step = self._dealt = state["step"]
        self.tally.bad, self.tally.good = state["bad"], state["good"]
        self._sampler_epochs, history = state["sampler_epochs"], state["history"]
        # A generator of the sampler's own goes on from where drawing the order leaves it.
        own = history["first"].keys() - _generators.GLOBAL.keys()
        kept = _generators.save({k: it for k, it in self._generators.items() if k not in own})
        try:
            self._order = Order(self._tasks, self._generators, history)
            self._draw(self._ahead())
        finally:
            _generators.restore(self._generators, kept)
        if not (self.workers and self._is_iterable):
            self._order.verify(
                self.step, state["check"] if state["rank"] == _state.rank() else None
            )

    def _start_rota(self, workers: Workers) -> None:
        workers.settle()
        seed = None if self.epoch == self._base[1] else self._key
        self._rota = Rota(workers, min(self._loader.prefetch_factor, MOST_AHEAD), seed)
        for _ in range(self.step):
            taken = self._rota.take()
            if isinstance(taken, BaseException):
                raise taken
            if taken is None:
                raise Error("the dataset ends before the saved position", "FEED_ERR_STATE")

    def position(self, behind: bool) -> dict[str, Any]:
        """Its part of the loader's state. With `behind`, before the latest batch."""
        order = self._need_order()
        return {
            "epoch": self.epoch,
            "step": max(self.step - behind, 0),
            "base": self._base,
            "sampler_epochs": self._sampler_epochs,
            "history": order.history,
            "check": None if behind else order.check(self.step),
            "bad": self.tally.bad,
            "good": self.tally.good,
        }

    def generators_used(self) -> set[str]:
        return (
            {name for it in self._order.history.values() for name in it} if self._order else set()
        )

    # A step.

    def _ahead(self) -> int:
        """How many batches the processes are given at a time."""
        if not self.workers or self._is_iterable:
            return 0
        return self.workers.count * min(self._loader.prefetch_factor or 2, MOST_AHEAD)

    def _draw(self, ahead: int) -> None:
        latest = self.step - 1  # which is made again if its delivery is interrupted
        start = latest - max(self._spare_steps, 1)
        stop = self.step + ahead + self._spare_steps
        if self.native:
            block = self.native.block_steps
            start, stop = min(start, latest // block * block), -(-stop // block) * block
        self._need_order().draw(start, stop)

    def _seed(self, step: int) -> int:
        # With the first indices in it, ranks that were seeded alike still draw differently.
        return _generators.mix(self._key, self._need_order().first, step)

    def _request(self, step: int, rows: Any) -> Request:
        order, spares = self._need_order(), []
        if self._spare_steps:
            for task in order.between(step - self._spare_steps, step + self._spare_steps + 1):
                spares += self._fetcher.indices(task)
        return Request(order[step], self._seed(step), rows, spares)

    def _native_part(self, step: int) -> Any:
        return self.native and self.native.take(self._need_order(), step, self._seed(-1))

    def _deal(self) -> None:
        self._draw(max(self._ahead(), 1))
        if not self.workers:
            return
        self.workers.collect()
        self._dealt = max(self._dealt, self.step)
        while self._dealt < min(self.step + self._ahead(), self._need_order().drawn):
            request = self._request(self._dealt, self._native_part(self._dealt))
            self._jobs[self._dealt] = self.workers.give(Job(("fetch", *request)))
            self._dealt += 1
        if self._pins:
            self._pin_ahead()

    def _pin_ahead(self) -> None:
        if self._pinner is None:
            device = torch.accelerator.current_device_index()
            begin = functools.partial(torch.accelerator.set_device_index, device)
            self._pinner = concurrent.futures.ThreadPoolExecutor(1, "feedline", begin)
        for step, job in self._jobs.items():
            if job.answer and step not in self._pinned:
                self._pinned[step] = self._pinner.submit(pin_memory, job.answer[0])

    def _from_workers(self, workers: Workers) -> Fetched:
        job = self._jobs[self.step]
        job = self._jobs[self.step] = workers.fetched(job, self._loader.on_error == "error")
        if job.failure is None:
            return Fetched(*job.answer)
        self._has_failed = True
        if isinstance(job.failure, Died):
            raise RuntimeError(f"batch {self.step} keeps ending its process, which {job.failure}")
        raise job.failure

    def _made_here(self) -> Fetched:
        part, rows = self._plan.part, self._native_part(self.step)
        try:
            if part and isinstance(rows, tuple) and not part.leftovers:
                return Fetched(part.batch(*rows), len(rows[0]))
            with self._aside:
                if part and isinstance(rows, tuple):
                    _generators.seed_globals(self._seed(self.step))
                    return Fetched(part.batch(*rows), len(rows[0]))
                if not self._is_iterable:
                    return self._fetcher.fetch(self._request(self.step, rows))
                _generators.seed_globals(self._seed(self.step))
                return self._fetcher.collate_read(self._need_order()[self.step])
        except Exception:
            self._has_failed = True
            raise

    def _fetch(self) -> Fetched | None:
        if self._rota:
            taken = self._rota.take()
            if isinstance(taken, BaseException):
                self._has_failed = True
                raise taken
            return taken
        self._deal()
        if not self._need_order().exists(self.step):
            return None
        if self.workers and self.step in self._jobs:
            return self._from_workers(self.workers)
        return self._made_here()

    def _advance(self) -> None:
        self._jobs.pop(self.step, None)
        self._pinned.pop(self.step, None)
        self._has_failed = False
        self.step += 1

    def __next__(self) -> Any:
        if self.has_ended:
            raise StopIteration
        loader, since = self._loader, time.perf_counter()
        loader._cue.follow(loader._go_to, self.epoch if self.has_started else None)
        if not self.has_started:
            self._start()
        if self._has_failed:  # as in PyTorch, a loop that catches the exception goes on
            self._advance()
        while fetched := self._fetch():
            self.tally.count(fetched, self.epoch)
            batch, pinned = fetched.batch, self._pinned.get(self.step)
            if self._pins:
                batch = pinned.result() if pinned else pin_memory(batch)
            self._advance()
            if self._ahead():
                self._deal_or_go_back()
            if fetched.rows or not fetched.bad:
                self.tally.waited(since)
                return batch
        self.tally.end()
        self.has_ended = True
        self.close()
        loader._leave(self)
        raise StopIteration

    def _deal_or_go_back(self) -> None:
        """The workers go on while the batch is used. If this is interrupted, it is made again."""
        try:
            self._deal()
        except BaseException:
            self.step -= 1
            raise

    def close(self) -> None:
        self._jobs.clear()
        self._pinned.clear()
        self._rota = None
        if self._pinner:
            self._pinner.shutdown(cancel_futures=True)
        if self.native:
            self.native.close()
        if self.workers and not self.workers.is_persistent:
            self.workers.close()


def _can_pin() -> bool:
    accelerator = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
    if accelerator and accelerator.type != "mps":
        return True
    warnings.warn("pin_memory does nothing, since there is no accelerator", stacklevel=4)
    return False
