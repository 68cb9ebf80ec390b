"""Hugging Face's Trainer, fed by feedline.

    from feedline.torch.transformers import Trainer

`train_dataset` and `eval_dataset` may then be a `feedline.Loader`, and any other training data goes
through feedline's DataLoader. For a subclass of Trainer, put `TrainerMixin` before it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers
from accelerate.data_loader import DataLoaderShard
from transformers.trainer_utils import has_length

from .._loader import Loader
from .accelerate import Prepared

_NAME = "feedline"


class _Batches(torch.utils.data.IterableDataset[Any]):
    """Trainer resumes by wrapping its loader's dataset and throwing the first batches away. The
    loader is at its place already, so those are stand-ins, which cost nothing."""

    def __init__(self, prepared: Prepared) -> None:
        self.prepared = prepared
        self.given = 0  # in what Trainer takes for the epoch
        self.stand_ins = 0
        self.on_resume: Callable[[], object] | None = None

    def _endlessly(self) -> Iterator[Any]:
        """Trainer takes data of unknown length for one epoch, also when it resumes."""
        empty_epochs = 0
        while empty_epochs < 2:  # the rest of a resumed one may be empty
            empty_epochs += 1
            for batch in self.prepared:
                empty_epochs = 0
                yield batch

    def __iter__(self) -> Iterator[Any]:
        self.given, self.stand_ins = self.stand_ins, 0
        yield from itertools.repeat(None, self.given)
        if self.given and self.on_resume:
            self.on_resume()
        for batch in self.prepared if has_length(self.prepared) else self._endlessly():
            self.given += 1
            yield batch


class _Feed:
    """As much of a DataLoader as Trainer and accelerate's `skip_first_batches` look at."""

    batch_size = prefetch_factor = None
    drop_last = False

    def __init__(self, prepared: Prepared) -> None:
        self.prepared, self.dataset = prepared, _Batches(prepared)
        self.generator = torch.Generator()  # or the wrapper would draw from the global one

    @staticmethod
    def collate_fn(batch: Any) -> Any:
        return batch

    def __len__(self) -> int:
        return len(self.prepared)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.dataset)

    def set_epoch(self, epoch: int) -> None:
        if has_length(self):
            self.prepared.set_epoch(epoch)


class TrainerMixin:
    """As in `class Trainer(TrainerMixin, Seq2SeqTrainer)`."""

    train_dataset: Any
    accelerator: Any
    args: Any
    _feed: _Feed

    def _base(self) -> Any:
        return super()

    def get_train_dataloader(self) -> Any:
        loader, shard = self.train_dataset, None
        if not isinstance(loader, Loader | torch.utils.data.DataLoader):
            theirs = self._base().get_train_dataloader()
            loader = theirs.base_dataloader
            shard = theirs if type(theirs) is DataLoaderShard else None
        self._feed = _Feed(Prepared(self.accelerator, loader, shard))
        return self._feed

    def _get_dataloader(self, dataset: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(dataset, Loader | torch.utils.data.DataLoader):
            return _Evaluation(Prepared(self.accelerator, dataset))
        return self._base()._get_dataloader(dataset, *arguments, **options)

    def _save_rng_state(self, output_dir: str) -> None:
        """It is the part of a checkpoint that each rank writes."""
        self._base()._save_rng_state(output_dir)
        self._feed.prepared._save(output_dir, _NAME, given=self._feed.dataset.given)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        self._base()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint is None or self.args.ignore_data_skip:
            return
        feed = self._feed
        given = feed.prepared._load(checkpoint, _NAME)["given"]
        feed.dataset.stand_ins = given % len(feed) if has_length(feed) else given
        if feed.dataset.stand_ins:
            feed.dataset.on_resume = functools.partial(self._base()._load_rng_state, checkpoint)

    def _load_rng_state(self, checkpoint: str | None) -> None:
        """Within an epoch, Trainer calls this after its first batches. Those may have drawn
        already, so it has been done before them."""
        if self._feed.dataset.on_resume is None:
            self._base()._load_rng_state(checkpoint)


class _Evaluation:
    """Trainer would take the length of a `dataset` for the number of rows, so it has none."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared

    def __iter__(self) -> Iterator[Any]:
        return iter(self._prepared)


class Trainer(TrainerMixin, transformers.Trainer):
    """Hugging Face's, with its arguments. A checkpoint holds each rank's place in the data."""
