"""A DataLoader's worker processes. The consumer's own thread sends their requests, so no other
thread competes with the training for the GIL."""

from __future__ import annotations

import collections
import contextlib
import multiprocessing
import multiprocessing.util
import random
import select
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import worker

from .._processes import Died, Process, Team
from . import _collating, _stacking
from ._fetching import Fetched, Fetcher, Request

MOST_AHEAD = 8  # requests for one process; more could fill its socket in both directions
_LIVES = 3


def item_batches(loader: Any, dataset: Any) -> Iterator[list[Any] | Exception]:
    """The items of an iterable dataset, in a list for each batch. An exception takes the place of
    its batch, since the iterator may go on after it."""
    items, size = iter(dataset), loader.batch_size or 1
    while True:
        batch: list[Any] = []
        try:
            while len(batch) < size:
                batch.append(next(items))
        except StopIteration:
            if batch and not loader.drop_last:
                yield batch
            return
        except Exception as failure:
            yield failure
        else:
            yield batch


# In a worker process.


@contextlib.contextmanager
def _empty_stacks() -> Iterator[None]:
    """PyTorch notes the stack for each kind of device that it seeds. That would read the source of
    every caller, into more than a megabyte in each worker."""
    limit, sys.tracebacklimit = getattr(sys, "tracebacklimit", None), 0
    try:
        yield
    finally:
        del sys.tracebacklimit
        if limit is not None:
            sys.tracebacklimit = limit


@dataclass
class _Recipe:
    """What a worker is made from."""

    fetcher: Fetcher
    init: Callable[[int], object] | None
    batch_size: int | None
    drop_last: bool

    def __call__(self, number: int, count: int, base_seed: int) -> Callable[[Any], Any]:
        multiprocessing.util._run_after_forkers()  # type: ignore[attr-defined]
        _collating.keep_out_of_dev_shm()
        quicker = _collating.quicker(self.fetcher.collate_fn, is_sent=True)
        if quicker is not self.fetcher.collate_fn:
            self.fetcher.collate_fn, self.fetcher.gather = quicker, _stacking.gather
        self._number = number
        self._seed(base_seed)
        worker._worker_info = worker.WorkerInfo(
            id=number, num_workers=count, seed=base_seed + number, dataset=self.fetcher.dataset
        )
        if self.init:
            self.init(number)
        return lambda call: getattr(self, call[0])(*call[1:])

    def _seed(self, base_seed: int) -> None:
        """As PyTorch does, so that an iterable dataset draws what it would draw there."""
        random.seed(base_seed + self._number)
        with _empty_stacks():
            torch.manual_seed(base_seed + self._number)
        np.random.seed(worker._generate_state(base_seed, self._number))

    def fetch(self, *request: Any) -> tuple[Any, ...]:
        return tuple(self.fetcher.fetch(Request(*request)))

    def probe(self, request: Request, place: int) -> None:
        with contextlib.suppress(Exception):
            self.fetcher.probe(request, place)

    def begin(self, seed: int | None) -> None:
        if seed is not None and not self.init:  # which may have chosen seeds of its own
            self._seed(seed)
        self._batches = item_batches(self, self.fetcher.dataset)

    def read_on(self) -> tuple[Any, ...] | None:
        items = next(self._batches, None)
        return None if items is None else tuple(self.fetcher.collate_read(items))


# In the program.


@dataclass
class Job:
    call: tuple[Any, ...]
    deaths: int = 0
    is_done: bool = False
    answer: Any = None
    failure: BaseException | None = None


@dataclass
class _Hand:
    process: Process
    jobs: collections.deque[Job] = field(default_factory=collections.deque)


class Workers:
    """Processes by number, each with the jobs that it has yet to answer."""

    def __init__(self, loader: Any, fetcher: Fetcher, count: int) -> None:
        self.fetcher, self.count = fetcher, count
        self.is_persistent, self._timeout = loader.persistent_workers, loader.timeout
        self.base_seed = 0  # it counts from the first process on
        self.has_begun = False
        self._hands: dict[int, _Hand] = {}
        self.replaced = 0
        recipe = _Recipe(fetcher, loader.worker_init_fn, loader.batch_size, loader.drop_last)
        context = loader.multiprocessing_context or multiprocessing
        method = context.get_start_method(True) or multiprocessing.get_all_start_methods()[0]
        self._team = Team(recipe, fork=method == "fork")

    def close(self) -> None:
        self._team.close()
        for hand in self._hands.values():
            hand.process.close()
        self._hands.clear()

    def _start(self, number: int) -> Process:
        self.has_begun = True
        return self._team.start(number, max(self.count, number + 1), self.base_seed)

    def give(self, job: Job, number: int | None = None) -> Job:
        """To the process of that number, or to the one that has the least to do."""
        if number is None:
            for spare in [it for it, hand in self._hands.items() if it >= self.count]:
                if not self._hands[spare].jobs:
                    self._hands.pop(spare).process.close()
            number = min(range(max(self.count, 1)), key=self._load)
        if number not in self._hands:
            self._hands[number] = _Hand(self._start(number))
        with self._in_step(number) as hand:
            hand.process.send(job.call)
            hand.jobs.append(job)
        return job

    def _load(self, number: int) -> int:
        return len(self._hands[number].jobs) if number in self._hands else 0

    @contextlib.contextmanager
    def _in_step(self, number: int) -> Iterator[_Hand]:
        """After Ctrl-C in the midst of a message, answers could be taken for the wrong job."""
        try:
            yield self._hands[number]
        except BaseException:
            self._lose(number, Died("was stopped by an interruption"), blame=False)
            raise

    def _lose(self, number: int, cause: Died, blame: bool = True) -> None:
        hand = self._hands.pop(number)
        hand.process.close()
        self.replaced += 1
        for place, job in enumerate(hand.jobs):
            job.is_done, job.failure = True, cause
            job.deaths += blame and not place

    def _receive(self, number: int) -> None:
        with self._in_step(number) as hand:
            if hand.jobs:
                job = hand.jobs[0]
                try:
                    job.answer = hand.process.receive()
                except Died as cause:
                    return self._lose(number, cause)
                except Exception as failure:
                    job.failure = failure
                job.is_done = True
                hand.jobs.popleft()

    def collect(self, seconds: float | None = 0) -> None:
        """Takes the answers that have come, after waiting so long for the first."""
        busy = {hand.process.fileno(): number for number, hand in self._hands.items() if hand.jobs}
        poll = select.poll()
        for descriptor in busy:
            poll.register(descriptor, select.POLLIN)
        for descriptor, _ in poll.poll(None if seconds is None else 1000 * seconds):
            self._receive(busy[descriptor])

    def wait(self, job: Job) -> None:
        deadline = time.monotonic() + self._timeout
        while not job.is_done:
            left = deadline - time.monotonic() if self._timeout else None
            if left is not None and left <= 0:
                raise TimedOut(f"DataLoader timed out after {self._timeout} seconds")
            self.collect(left)

    def settle(self) -> None:
        """Waits for what a loop that was cut short has left."""
        for hand in list(self._hands.values()):
            if hand.jobs:
                self.wait(hand.jobs[-1])

    def outlast(self, job: Job) -> Job:
        """Waits for a job, and gives it again until it has ended three processes."""
        self.wait(job)
        while isinstance(job.failure, Died) and job.deaths < _LIVES:
            job = self.give(Job(job.call, job.deaths))
            self.wait(job)
        return job

    def fetched(self, job: Job, stops_at_bad: bool) -> Job:
        """Waits for a batch. If it keeps ending processes, its items are tried singly."""
        job = self.outlast(job)
        if not isinstance(job.failure, Died):
            return job
        request, deadly = Request(*job.call[1:]), {}
        for place in range(len(self.fetcher.indices(request.task))):
            if failure := self.outlast(self.give(Job(("probe", request, place)))).failure:
                deadly[place] = str(failure)
                if stops_at_bad:
                    break
        return self.outlast(self.give(Job(("fetch", *request._replace(deadly=deadly)))))


class TimedOut(RuntimeError):
    """Nothing is lost, so the loop may ask again."""


class Rota:
    """An iterable dataset, of which each process has a copy. They give a batch in turn."""

    def __init__(self, workers: Workers, ahead: int, seed: int | None) -> None:
        self._workers = workers
        self._turns: collections.deque[tuple[int, collections.deque[Job]]] = collections.deque()
        for number in range(workers.count):
            workers.give(Job(("begin", seed)), number)
            jobs = [workers.give(Job(("read_on",)), number) for _ in range(ahead)]
            self._turns.append((number, collections.deque(jobs)))

    def take(self) -> Fetched | BaseException | None:
        """The next batch, or what was raised in its place."""
        while self._turns:
            number, jobs = self._turns[0]
            self._workers.wait(jobs[0])
            failure, answer = jobs[0].failure, jobs[0].answer
            if isinstance(failure, Died):  # nothing says that a new copy would give the same items
                raise RuntimeError(f"the process of DataLoader worker {number} {failure}")
            if failure is None and answer is None:
                self._turns.popleft()
                continue
            jobs.append(self._workers.give(Job(("read_on",)), number))
            jobs.popleft()
            self._turns.rotate(-1)
            return Fetched(*answer) if failure is None else failure
        return None
