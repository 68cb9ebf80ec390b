"""The executor: a bounded queue of jobs that run in order."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from . import _core
from ._errors import Error
from ._handles import need_trainer
from ._waiting import in_slices


class Executor:
    """Runs jobs in order, on a thread of its own or, if not `threaded`, inside `submit`.

    Each job is either run or aborted, once. The first to raise makes the executor fail: what is
    pending is aborted, and new jobs are refused until `clear`. `capacity` jobs can wait.
    """

    __module__ = "feedline"

    _handle: Any = None

    def __init__(self, *, threaded: bool = True, capacity: int = 64) -> None:
        need_trainer()
        self._free = _core.executor_free
        self._handle = _core.executor_create(threaded, capacity)

    def __del__(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            self._free(handle)

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.shutdown()

    def submit(
        self,
        job: Callable[[], object],
        *,
        on_abort: Callable[[BaseException], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Offers a job, and waits for room. If the job will not run, `on_abort` is told why."""

        def run_or_abort(error: BaseException | None) -> None:
            if error is None:
                job()
            # The end of one slice of the wait is not yet the end of the job.
            elif on_abort and getattr(error, "status", None) != "FEED_ERR_TIMEOUT":
                on_abort(error)

        if not in_slices(lambda ms: _core.executor_submit(self._handle, run_or_abort, ms), timeout):
            error = Error("the executor had no room for the job in time", "FEED_ERR_TIMEOUT")
            if on_abort:
                on_abort(error)
            raise error

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for the jobs that are queued, and raises the failure. False if time ran out."""
        return in_slices(lambda ms: _core.executor_wait(self._handle, ms), timeout)

    @property
    def failure(self) -> Error | None:
        """The failure that stuck, if any. It does not wait."""
        try:
            _core.executor_status(self._handle)
        except Error as error:
            return error
        return None

    def clear(self) -> None:
        """Forgets a failure, so that jobs are taken again."""
        _core.executor_clear(self._handle)

    def shutdown(self) -> None:
        """Waits for the jobs that are queued, takes no more, and raises the failure."""
        with contextlib.suppress(Error):  # raised again below; this wait is the one Ctrl-C can end
            self.wait()
        _core.executor_shutdown(self._handle)
