"""Waiting for the library in such a way that Ctrl-C gets through."""

import concurrent.futures
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def interruptibly(call: Callable[[], Result], cancel: Callable[[], object]) -> Result:
    """Makes a call that blocks with no timeout, and cancels it if a signal's handler raises."""
    if threading.current_thread() is not threading.main_thread():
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
