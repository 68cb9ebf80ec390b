"""What concerns PyTorch, which is imported only for a loader that asks for its tensors."""

import importlib
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _blocks
from ._columns import BFLOAT16
from ._errors import Error
from ._functions import Row


def _pinning(torch: Any, device: Any) -> Callable[[int], int]:
    def make(size: int) -> Any:
        with torch.cuda.device(device):  # or a worker's thread would open the first GPU
            return torch.empty(size, dtype=torch.uint8, pin_memory=True)

    return _blocks.lender(make)


class Tensors:
    """Turns a batch's arrays into tensors over the same memory, then moves them."""

    def __init__(self, pin_memory: bool, device: Any) -> None:
        # By name, or a type checker would read all of PyTorch for every user of this package.
        self._torch = torch = importlib.import_module("torch")
        self._device = None if device is None else torch.device(device)
        self._stream = None
        if pin_memory and not torch.cuda.is_available():
            warnings.warn("pin_memory does nothing, since CUDA is not available", stacklevel=6)
            pin_memory = False
        if self._device is not None and self._device.type == "cuda":
            if not torch.cuda.is_available():
                raise Error(f"device is '{device}', and CUDA is not available to PyTorch")
            if self._device.index is None:
                self._device = torch.device("cuda", torch.cuda.current_device())
            self._stream = torch.cuda.Stream(self._device)
        # Only a copy from pinned memory leaves the host free.
        self.allocate = None
        if self._stream is not None:
            self.allocate = _pinning(torch, self._device)
        elif pin_memory:
            self.allocate = _pinning(torch, torch.cuda.current_device())

    def __call__(self, batch: Row) -> Row:
        if self._stream is None:
            return self._convert(batch, self._move)
        # Copies on a stream of its own, while the device still works on the previous step.
        cuda = self._torch.cuda
        moved = []

        def copy(tensor: Any) -> Any:
            moved.append(tensor.to(self._device, non_blocking=True))
            return moved[-1]

        with cuda.stream(self._stream):
            self._convert(batch, copy)
        consumer = cuda.current_stream(self._device)
        consumer.wait_stream(self._stream)
        for tensor in moved:
            tensor.record_stream(consumer)  # or its memory could be reused while still being read
        return batch

    def _move(self, tensor: Any) -> Any:
        return tensor if self._device is None else tensor.to(self._device)

    def _convert(self, batch: Row, move: Callable[[Any], Any]) -> Row:
        for name, value in batch.items():
            if type(value) is np.ndarray:
                tensor = self._over(value)
                batch[name] = move(_blocks.view(value, tensor) if self.allocate else tensor)
            elif type(value) is list and value and type(value[0]) is np.ndarray:
                batch[name] = [self._entry(entry, move) for entry in value]
        return batch

    def _entry(self, entry: Any, move: Callable[[Any], Any]) -> Any:
        """One row's part of a ragged column, which lies in no block of the allocator's."""
        if type(entry) is not np.ndarray:
            return entry
        tensor = self._over(entry)
        return move(tensor.pin_memory() if self.allocate else tensor)

    def _over(self, array: np.ndarray[Any, Any]) -> Any:
        if array.dtype.kind != BFLOAT16.kind:
            return self._torch.from_numpy(array)
        return self._torch.from_numpy(array.view(np.int16)).view(self._torch.bfloat16)


class Cue:
    """A loader's `sampler`, which is where Lightning looks for `set_epoch`.

    Lightning calls that before a loop, or else just after the loop has begun. If the length is
    unknown, it has then taken a batch already, and stays one ahead of the training to the end.
    """

    def __init__(self) -> None:
        self._asked: int | None = None
        self.is_read_ahead = False

    def set_epoch(self, epoch: int) -> None:
        """Has the loader's next loop give this epoch."""
        self._asked = epoch

    @property
    def is_waiting(self) -> bool:
        return self._asked is not None

    def follow(self, set_epoch: Callable[[int], None], running: int | None = None) -> None:
        """Does what was asked. `running` is the epoch of a loop that has given batches."""
        if self._asked is None:
            return
        if running is None:
            set_epoch(self._asked)
        elif running == self._asked:
            self.is_read_ahead = True
        else:
            raise Error(
                f"epoch {self._asked} was asked for when a batch of epoch {running} had been "
                "taken; under Lightning, add the callback feedline.torch.lightning.ExactResume()",
                "FEED_ERR_STATE",
            )
        self._asked = None


def refuse_several_workers() -> None:
    data = sys.modules.get("torch.utils.data")
    worker = data.get_worker_info() if data else None
    if worker and worker.num_workers > 1:
        raise Error(
            f"each of DataLoader's {worker.num_workers} workers would give all of the rows; a "
            "Loader has its own threads, so iterate it directly, or set num_workers=0",
            "FEED_ERR_STATE",
        )


def ranks() -> int:
    """The size of the process group, which need not have come from a launcher."""
    group = sys.modules.get("torch.distributed")
    ready = group and group.is_available() and group.is_initialized()
    return int(group.get_world_size()) if group and ready else 1


def rank() -> int:
    """This process's place in a group of several ranks."""
    return int(sys.modules["torch.distributed"].get_rank())
