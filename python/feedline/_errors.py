"""The library's failures as exceptions, and a function's exceptions as failures."""

import collections
import contextlib
import inspect
import itertools
import math
import threading

from . import _core, _exit


class Error(Exception):
    """A failure of feedline. If a function of yours raised, that exception is its `__cause__`.

    `status` is the library's name for the kind of failure, such as "FEED_ERR_NOT_FOUND".
    """

    __module__ = "feedline"

    def __init__(self, message: str, status: str = "FEED_ERR_INVALID") -> None:
        super().__init__(message)
        self.status = status


class Misuse(TypeError):
    """A function's result that no row is to blame for, so `on_error` does not apply."""


# An exception waits here while its tag travels to the consumer with the failed row. That of a row
# which is skipped is never asked for, so only the latest are kept. Thousands of later rows can fail
# before the one that ends a run is reported; but no row before it has failed on its thread, and
# those of which that is true are kept apart.
_latest: collections.deque[tuple[int, BaseException, int]] = collections.deque(maxlen=4096)
_firsts: collections.deque[tuple[int, BaseException, int]] = collections.deque(maxlen=1024)
_thread = threading.local()
_tags = itertools.count(1)

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def to_status(exception: BaseException, usual: int, position: int) -> tuple[int, bytes, int]:
    """The status, message and tag with which a callback reports an exception."""
    if isinstance(exception, Misuse):
        return _core.FEED_ERR_DATA, _message(str(exception)), 0
    status = usual if isinstance(exception, Exception) else _core.FEED_ERR_STOPPED
    if isinstance(exception, MemoryError):
        status = _core.FEED_ERR_NOMEM
    _release_rows(exception)
    tag = keep(exception, usual, position)
    name, detail = type(exception).__name__, str(exception)
    return status, _message(f"{name}: {detail}" if detail else name), tag


def keep(exception: BaseException, usual: int, position: int) -> int:
    """Gives the tag under which it waits."""
    tag = next(_tags)
    earliest = getattr(_thread, "earliest", math.inf)
    (_firsts if position < earliest else _latest).append((tag, exception, usual))
    _thread.earliest = min(position, earliest)
    return tag


def cause_of(tag: int) -> BaseException | None:
    kept = [*_firsts.copy(), *_latest.copy()] if tag else []
    return next((exception for its_tag, exception, _ in kept if its_tag == tag), None)


def forget_causes() -> None:
    """For when nothing runs. A cleared frame still holds its function, and so the user's data."""
    for kept in (_firsts, _latest):
        for entry in kept.copy():
            if entry[2] == _core.FEED_ERR_BAD_ROW:  # an executor may yet be asked for its failure
                with contextlib.suppress(ValueError):
                    kept.remove(entry)


def _message(text: str) -> bytes:
    return " ".join(text.replace("\0", " ").split()).encode(errors="replace")


def _release_rows(exception: BaseException) -> None:
    """Clears the variables of its frames, which hold rows, and leaves the traceback's lines."""
    seen = set()
    link: BaseException | None = exception
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        step = link.__traceback__
        while step is not None:
            frame = step.tb_frame
            # A generator that caught it has moved on, and clearing would end it before its time.
            if not frame.f_code.co_flags & _RESUMABLE or frame.f_lasti == step.tb_lasti:
                with contextlib.suppress(RuntimeError):  # it is still running
                    frame.clear()
            step = step.tb_next
        link = link.__cause__ or link.__context__


def from_status(status: str, message: str, tag: int) -> BaseException:
    """The exception to raise for a failure of the library."""
    if status == "FEED_ERR_CANCELLED" and _exit.begun and threading.current_thread().daemon:
        return SystemExit()  # ends a daemon thread's loop without a word
    cause = cause_of(tag)
    if isinstance(cause, KeyboardInterrupt | SystemExit):
        return cause
    error = Error(message, status)
    if cause is not None:
        error.__cause__ = cause
    return error
