"""Stopping what still runs when the interpreter exits, while its threads can still use Python."""

import atexit
import contextlib
import time
import weakref
from typing import Protocol

from . import _core

# How long a function that is running gets to return. After that it is left, as a daemon thread is.
PATIENCE_SECONDS = 1.0


class Running(Protocol):
    def _interrupt(self) -> None: ...
    def _finish(self) -> None: ...


running: weakref.WeakSet[Running] = weakref.WeakSet()
begun = False


def _all_out(deadline: float) -> bool:
    while _core.threads_inside() and time.monotonic() < deadline:
        time.sleep(0.001)
    return not _core.threads_inside()


@atexit.register
def _stop_all() -> None:
    global begun
    begun = True
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        left = list(running)
        for each in left:
            each._interrupt()
        if _all_out(deadline):
            with contextlib.ExitStack() as closing:
                for each in left:
                    closing.callback(each._finish)
    finally:
        _core.seal()
        _all_out(deadline)
