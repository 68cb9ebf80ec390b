"""feedline's loaders under Hugging Face's accelerate.

model, optimizer = accelerator.prepare(model, optimizer)
loader = feedline.torch.accelerate.prepare(accelerator, loader)
"""

from __future__ import annotations

import json
import pathlib
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from accelerate.data_loader import DataLoaderStateMixin
from accelerate.state import GradientState
from accelerate.utils import broadcast_object_list, send_to_device, synchronize_rng_states

from .._errors import Error
from .._loader import Loader
from ._loader import DataLoader

_END = object()
_KEPT_ARGUMENTS = (
    *("num_workers", "collate_fn", "pin_memory", "timeout", "worker_init_fn", "generator"),
    *("multiprocessing_context", "prefetch_factor", "persistent_workers"),
)
_OWN_ARGUMENTS = ("on_error", "max_errors", "seed", "native")

_counts: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


def _rebuilt(kind: Any, loader: Any, **more: Any) -> Any:
    more |= {name: getattr(loader, name) for name in _KEPT_ARGUMENTS}
    if isinstance(loader.dataset, torch.utils.data.IterableDataset):
        return kind(loader.dataset, loader.batch_size, drop_last=loader.drop_last, **more)
    if loader.batch_size is None and loader.batch_sampler is not None:
        return kind(loader.dataset, batch_sampler=loader.batch_sampler, **more)
    more |= {"sampler": loader.sampler, "drop_last": loader.drop_last}
    return kind(loader.dataset, loader.batch_size, **more)


def _sharded(accelerator: Any, loader: Any) -> Any:
    """accelerate's own division of a DataLoader among the ranks. Without a device, it has each
    rank read an iterable dataset for itself, in place of rank 0 for all."""
    plain = _rebuilt(torch.utils.data.DataLoader, loader)
    return accelerator.prepare_data_loader(plain, device_placement=False)


class Prepared(DataLoaderStateMixin):
    """A loader as accelerate's loops expect one. What it lacks is taken from `loader`."""

    _is_accelerate_prepared = True

    def __init__(self, accelerator: Any, loader: Any, shard: Any = None) -> None:
        """`shard` is what accelerate has made of the DataLoader, if it has done so already."""
        self._device = accelerator.device if accelerator.device_placement else None
        self._non_blocking, self._rank = accelerator.non_blocking, accelerator.process_index
        self._state: dict[str, Any] | None = None
        self.gradient_state = GradientState()
        self._shard = None
        if not isinstance(loader, Loader):
            self._shard = shard if shard is not None else _sharded(accelerator, loader)
            own = {
                it: getattr(loader, it) for it in _OWN_ARGUMENTS if isinstance(loader, DataLoader)
            }
            is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
            if is_iterable and accelerator.num_processes > 1 and own.get("seed") is None:
                own["seed"] = broadcast_object_list([torch.initial_seed()])[0]  # one order for all
            loader = _rebuilt(DataLoader, self._shard.base_dataloader, **own)
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        if name == "loader":
            raise AttributeError(name)
        return getattr(self.loader, name)

    def __len__(self) -> int:
        return len(self.loader)

    def __bool__(self) -> bool:
        return True

    def begin(self) -> None:
        self.reset()
        if self._shard is not None:
            if self._shard.rng_types is not None:
                synchronize_rng_states(self._shard.rng_types, self._shard.synchronized_generator)
            self._shard.begin()  # it counts the rows that gather_for_metrics() must leave out
            self._shard.end()
            self.remainder = self._shard.remainder
            self.loader.set_epoch(self.loader.epoch + self.loader._is_in_a_loop)
        self.gradient_state._add_dataloader(self)

    def __iter__(self) -> Iterator[Any]:
        """It reads a batch ahead, since the last one of an epoch must be known as such."""
        self.begin()
        try:
            batches = iter(self.loader)
            batch = next(batches, _END)
            while batch is not _END:
                self._state = self.loader.state_dict()
                following = next(batches, _END)
                if following is _END:
                    self._state, self.end_of_dataloader = None, True
                if self._device is not None:
                    batch = send_to_device(batch, self._device, self._non_blocking)
                yield batch
                batch = following
        finally:
            self.end()

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch given. After an epoch's last, the next one's start."""
        return self._state or self.loader.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.loader.load_state_dict(state_dict)
        self._state = None

    def _save(self, folder: str, name: str, **more: Any) -> None:
        path = pathlib.Path(folder, f"{name}_{self._rank}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"loader": self.state_dict(), **more}))

    def _load(self, folder: str, name: str) -> dict[str, Any]:
        """Rank 0's file serves a rank that has none, unless the loader refuses it."""
        for rank in self._rank, 0:
            path = pathlib.Path(folder, f"{name}_{rank}.json")
            if path.exists():
                saved = dict(json.loads(path.read_text()))
                self.load_state_dict(saved["loader"])
                return saved
        raise Error(f"{path} is missing, so the loader's position is unknown", "FEED_ERR_NOT_FOUND")


def prepare(accelerator: Any, loader: Any) -> Prepared:
    """Does for a `feedline.Loader` or a DataLoader what `accelerator.prepare` does for PyTorch's,
    and has `save_state` and `load_state` keep each rank's position.

    A DataLoader is divided among the ranks by accelerate, and a Loader by its `shard="env"`.
    """
    prepared = Prepared(accelerator, loader)
    number = _counts[accelerator] = _counts.get(accelerator, -1) + 1
    name = f"feedline_{number}"
    accelerator.register_save_state_pre_hook(lambda _, __, folder: prepared._save(folder, name))
    accelerator.register_load_state_pre_hook(lambda _, folder: prepared._load(folder, name))
    return prepared
