"""Lightning's Trainer, fed by feedline.

trainer = Trainer(callbacks=[feedline.torch.lightning.ExactResume()])
"""

from __future__ import annotations

import importlib
import sys
from typing import Any

import torch

from .. import _torch
from .._loader import Loader
from . import _generators
from ._loader import DataLoader

# Lightning comes under two names, and each refuses the other's classes.
_IS_STANDALONE = "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules
_Callback: Any = importlib.import_module(
    "pytorch_lightning" if _IS_STANDALONE else "lightning.pytorch"
).Callback

_KEY = "feedline"


def _stateful(trainer: Any) -> list[Any]:
    combined = trainer.fit_loop._combined_loader
    loaders = combined.flattened if combined is not None else []
    return [it for it in loaders if hasattr(it, "state_dict") and hasattr(it, "load_state_dict")]


def _own(trainer: Any) -> list[Any]:
    return [it for it in _stateful(trainer) if isinstance(it, Loader | DataLoader)]


def _random_state() -> dict[str, Any]:
    state = _generators.save(_generators.GLOBAL)
    return state | {"cuda": torch.cuda.get_rng_state()} if torch.cuda.is_initialized() else state


class ExactResume(_Callback):
    """Has a run that resumes from a checkpoint go on as an unbroken one would.

    Lightning by itself keeps the loader's state of rank 0 alone, loads it only in the middle of an
    epoch, and keeps no random generator. This keeps all of those, for each rank.
    """

    def __init__(self) -> None:
        self._saved: dict[str, Any] | None = None

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        loaders = [loader.state_dict() for loader in _stateful(trainer)]
        own = {"loaders": loaders, "random": _random_state()}
        checkpoint[_KEY] = [own] * _torch.ranks()
        if _torch.ranks() > 1:
            torch.distributed.all_gather_object(checkpoint[_KEY], own)

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint.get(_KEY)
        if saved and trainer.state.fn == "fit" and saved[0]["loaders"]:
            same_ranks = len(saved) == trainer.world_size
            self._saved = saved[trainer.global_rank] if same_ranks else {**saved[0], "random": {}}
            checkpoint["loops"]["fit_loop"]["state_dict"].pop("combined_loader", None)

    def on_train_start(self, trainer: Any, module: Any) -> None:
        loop = trainer.fit_loop
        for loader in _own(trainer):
            loader._cue.is_read_ahead = loop._data_fetcher.length is None
        saved, self._saved = self._saved, None
        if saved is None:
            return
        for loader, state in zip(_stateful(trainer), saved["loaders"], strict=True):
            loader.load_state_dict(state)
        _generators.restore(_generators.GLOBAL, saved["random"])
        if "cuda" in saved["random"] and torch.cuda.is_available():
            torch.cuda.set_rng_state(saved["random"]["cuda"].cpu())
        # Lightning takes the epoch after a last batch of unknown number to be over already.
        progress = loop.epoch_loop.batch_progress
        if progress.is_last_batch and loop.epoch_loop.restarted_on_train_batch_end:
            progress.increment_completed()
            progress.reset_on_run()
            loop.epoch_loop.reset_restart_stage()
        self.on_train_epoch_start(trainer, module)
        iter(loop._data_fetcher)  # its first loop began before the states were there

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        for loader in _own(trainer):
            loader._cue.set_epoch(trainer.current_epoch)
