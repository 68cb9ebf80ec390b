"""Waiting for the library in such a way that Ctrl-C gets through."""

import concurrent.futures
import math
import threading
import time
import traceback
from collections.abc import Callable
from typing import TypeVar

from . import _core

Result = TypeVar("Result")


def is_interrupt(error: BaseException | None) -> bool:
    """Whether it asks the program to stop, or came from a signal's handler."""
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return True
    # A handler is called with the frame that it interrupts, by name or among its *args.
    for frame, _ in traceback.walk_tb(error.__traceback__ if error else None):
        for value in list(frame.f_locals.values()) if frame.f_back else ():
            given = value[-1] if type(value) is tuple and len(value) == 2 else value
            if given is frame.f_back:
                return True
    return False


def interruptibly(call: Callable[[], Result], cancel: Callable[[], object]) -> Result:
    """Makes a call that blocks with no timeout, and cancels it if a signal's handler raises."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():  # at exit no thread can start
        return call()
    with concurrent.futures.ThreadPoolExecutor(1, "feedline") as pool:
        outcome = pool.submit(call)
        try:
            concurrent.futures.wait([outcome])
        finally:
            while not outcome.done():  # a cancel does nothing if the call has not begun yet
                cancel()
                concurrent.futures.wait([outcome], timeout=0.01)
        return outcome.result()


def in_slices(wait: Callable[[int], bool], timeout: float | None) -> bool:
    """Repeats a wait of so many milliseconds until it gives True, for `timeout` seconds at most."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        left = max(deadline - time.monotonic(), 0) * 1000
        if wait(math.ceil(min(left, _core.WAIT_SLICE_MS))):
            return True
        if left <= _core.WAIT_SLICE_MS:
            return False
