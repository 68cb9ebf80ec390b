"""Blocks of PyTorch's memory that are lent to loaders, whose workers write batches into them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core

_lent: dict[int, Any] = {}


def lender(make: Callable[[int], Any]) -> Callable[[int], int]:
    """A loader's allocator. `make` gives a tensor of so many bytes."""

    def lend(size: int) -> int:
        take_back()
        block = make(size)
        _lent[block.data_ptr()] = block
        return int(block.data_ptr())

    return lend


def take_back() -> None:
    for address in _core.released():
        del _lent[address]


def view(array: np.ndarray[Any, Any], tensor: Any) -> Any:
    """`tensor`, which is over `array`, as a view of its block.

    Only so does PyTorch know the block, and hold it back until the copies from it are done.
    """
    if not array.size:
        return tensor.clone()  # which holds no block
    return _lent[array.ctypes.data][: array.nbytes].view(tensor.dtype).view(tensor.shape)
