"""The trainer's model."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from . import _core, _dataset, _exit, _handles
from ._catalog import Entry
from ._columns import to_column
from ._dataset import Dataset
from ._errors import Error
from ._executor import Executor
from ._figures import Workers, flatten, worker_count
from ._handles import Handle, Layer, Optimizer
from ._loader import EVENT_KINDS
from ._methods import ModelMethods
from ._options import ENTRIES, encode, encode_value, with_first
from ._waiting import in_slices, interruptibly

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Result = TypeVar("Result")
Role = Literal["train", "valid", "test"]
_ROLES: tuple[Role, ...] = ("train", "valid", "test")


@dataclass(frozen=True)
class Score:
    """The mean loss, and the accuracy from 0 to 1, which is NaN where it does not apply."""

    loss: float
    accuracy: float
    rows: int
    bad_rows: int
    """Skipped or replaced in scoring. `Model.stats` has those of training."""


@dataclass(frozen=True)
class Progress:
    """Where a run stands. `kind` is "step_end" or "epoch_end"; each run counts epochs from 1."""

    kind: str
    epoch: int
    epochs: int
    step: int
    steps: int | None
    seconds: float
    learning_rate: float
    train: Score
    valid: Score | None
    best: bool


class _Monitor:
    """Apart from the model, so that the two make no cycle."""

    def __init__(
        self, callback: Callable[[Progress], object] | None, history: list[Progress]
    ) -> None:
        self._callback = callback
        self._history = history

    def __call__(self, kind: int, *figures: Any) -> bool:
        epoch, epochs, step, steps, seconds, learning_rate, train, valid, best = figures
        at = Progress(
            EVENT_KINDS[kind],
            epoch,
            epochs,
            step,
            steps if 0 < steps < _dataset.ENDLESS else None,
            seconds,
            learning_rate,
            Score(*train),
            Score(*valid) if Score(*valid).rows else None,
            best,
        )
        if at.kind == "epoch_end":
            self._history.append(at)
        try:
            if self._callback:
                self._callback(at)
        except StopIteration:
            return False
        return True


class Model(Handle, ModelMethods):
    """A graph of layers with a loss and an optimizer, fed by datasets of batches.

    It is built, then compiled, and then it can run, evaluate, predict, save and load.
    """

    __module__ = "feedline"

    history: list[Progress]
    """The end of each epoch, of all runs."""

    if not TYPE_CHECKING:

        @functools.wraps(ModelMethods.__init__, assigned=())  # for its signature in help()
        def __new__(cls, *arguments: Any, **options: Any) -> Model:
            _handles.need_trainer()
            return super().__new__(cls)

    @classmethod
    def from_spec(
        cls, spec: str | os.PathLike[str], *, datasets: Iterable[Role] = _ROLES, **options: Any
    ) -> Model:
        """A training spec's model with these of its datasets, not yet compiled.

        `options` are a Model's, and override the spec's.
        """
        model = cls.__new__(cls)
        roles = sum({1 << _role_number(role) for role in datasets})
        model._begin(_core.spec_model(os.fsencode(spec), encode(options), roles))
        return model

    @classmethod
    def open(cls, path: str | os.PathLike[str], **options: Any) -> Model:
        """The model that a checkpoint holds, ready to predict. `options` are a Model's."""
        model = cls.__new__(cls)
        model._begin(_core.model_open(os.fsencode(path), encode(options), True))
        return model

    @classmethod
    def open_layers(cls, path: str | os.PathLike[str], **options: Any) -> Model:
        """Only a checkpoint's layers and transforms: to be edited, compiled and then loaded."""
        model = cls.__new__(cls)
        model._begin(_core.model_open(os.fsencode(path), encode(options), False))
        return model

    def _begin(self, handle: int) -> None:
        self._adopt(handle)
        self.history = []
        self.set_callback(None)
        _exit.running.add(self)

    def _call(self, entry: Entry, /, *arguments: Any, **options: Any) -> Any:
        if entry.name == "model":
            return self._create(*arguments, **options)
        text = encode(with_first(entry, arguments, options))
        before = len(self.history)
        self._blocking(lambda: _core.model_run(self._handle, text))
        return self.history[before:]

    def _create(
        self,
        layers: Iterable[Layer] = (),
        *,
        optimizer: Optimizer | None = None,
        **options: Any,
    ) -> None:
        datasets = {role: options.pop(role, None) for role in _ROLES}
        self._begin(_core.model_create("model", encode(options)))
        for layer in layers:
            self.append(layer)
        if optimizer is not None:
            self.set_optimizer(optimizer)
        for role, data in datasets.items():
            self.set_dataset(role, data)

    def _blocking(self, call: Callable[[], Result]) -> Result:
        return interruptibly(call, self.stop)

    def append(self, layer: Layer) -> None:
        """Adds a layer, which reads the one before it unless its `inputs` names others."""
        _core.model_append(self._handle, _handles.handle_of(layer, Layer))

    def insert(
        self, layer: Layer, inputs: str | Sequence[str], outputs: str | Sequence[str] = ()
    ) -> None:
        """Adds a layer that reads `inputs`; `outputs` then read it in place of those."""
        _core.model_insert(
            self._handle,
            _handles.handle_of(layer, Layer),
            encode_value("inputs", inputs),
            encode_value("outputs", outputs),
        )

    @property
    def layers(self) -> list[Layer]:
        """The layers, which stay the model's."""
        return [_handles.wrap(Layer, each, self) for each in _core.model_layers(self._handle)]

    def layer(self, name: str) -> Layer:
        """The layer of this name."""
        return _handles.wrap(Layer, _core.model_find_layer(self._handle, name), self)

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """Sets the optimizer, and destroys the one before it."""
        _core.model_set_optimizer(self._handle, _handles.handle_of(optimizer, Optimizer))

    def set_dataset(self, role: Role, data: Dataset | None, **loader_options: Any) -> None:
        """Sets or removes a dataset of batches, before or after compiling."""
        handle = None if data is None else _dataset.handle_of(data)
        _core.model_set_dataset(self._handle, _role_number(role), handle, encode(loader_options))
        self._borrowed[role] = data

    def set_callback(self, callback: Callable[[Progress], object] | None, every: int = 0) -> None:
        """Has `callback` told of each epoch's end, and of every n-th step, on the training thread.

        It may save, summarize, evaluate, predict and set the learning rate. By raising
        StopIteration it ends the run as a success, and by raising anything else as a failure.
        """
        monitor = _Monitor(callback, self.history)
        _core.model_set_monitor(self._handle, monitor, every)
        self._borrowed["monitor"] = monitor

    def set_learning_rate(self, rate: float) -> None:
        """Sets the optimizer's rate between runs, or from the callback. A schedule scales it."""
        _core.model_set_learning_rate(self._handle, rate)

    @property
    def classes(self) -> list[str]:
        """The class names by label, from the training data or a checkpoint; or none."""
        return _core.model_classes(self._handle)

    def prepare(self, data: Dataset, size: int | None = None, **batch_options: Any) -> Dataset:
        """A source's rows as batches for this model, by the transforms of its evaluation data.

        Image files are in the column `image`. The options are those of `batch`.
        """
        options = batch_options if size is None else {"size": size, **batch_options}
        call = _dataset.Call(_prepare, ENTRIES["operator", "batch"], (self, data), options)
        return _dataset._make(Dataset, call)

    def compile(self) -> None:
        """Checks the graph against each dataset's first batch, draws weights and freezes it."""
        self._blocking(lambda: _core.model_compile(self._handle))

    def summary(self, *, detailed: bool = False) -> str:
        """The layers with their shapes and weights, as a table."""
        return str(_core.model_summary(self._handle, detailed)).rstrip("\n")

    def start(
        self,
        *,
        executor: Executor | None = None,
        done: Callable[[BaseException | None], object] | None = None,
        **options: Any,
    ) -> None:
        """Starts a run in the background, or as a job of `executor`. `options` are those of `run`.

        `done` is told how it ended, once: with None, or with the Error.
        """

        def ended(error: BaseException | None, _alive: object = (self, executor)) -> None:
            if done and not isinstance(error, SystemExit):
                done(error)

        queue = None if executor is None else executor._handle
        _core.model_start(self._handle, encode(options), queue, ended)

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for the run to end, and raises its failure. False if time ran out."""
        return in_slices(lambda ms: _core.model_wait(self._handle, ms), timeout)

    def stop(self) -> None:
        """Asks what is under way to end, with an Error, after its step. It does not wait."""
        _core.model_stop(self._handle)

    def stats(self) -> dict[str, Any]:
        """The figures of the training loader, as `Loader.stats` gives them, also during a run."""
        return dict(json.loads(_core.model_stats(self._handle, False)))

    def report(self) -> str:
        """The same figures, as a table."""
        return str(_core.model_stats(self._handle, True)).rstrip("\n")

    def metrics(self) -> dict[str, float]:
        """Their numbers over the run so far, under the keys of `Loader.metrics`."""
        return flatten(self.stats())

    def set_workers(self, stage: str | None, workers: Workers) -> None:
        """Sets the workers of a stage in each dataset that has it, also during a run."""
        _core.model_set_workers(self._handle, stage, worker_count(workers))

    def evaluate(self, data: Dataset | None = None, **loader_options: Any) -> Score:
        """The score on one epoch of `data`, by default the test dataset."""
        handle, text = None if data is None else _dataset.handle_of(data), encode(loader_options)
        return Score(*self._blocking(lambda: _core.model_evaluate(self._handle, handle, text)))

    def predict(self, batch: Mapping[str, Any] | ArrayLike) -> Any:
        """The output for a batch, which is a dict of columns or the one input's array.

        The values are the last layer's own, so logits for cross_entropy. With several outputs they
        come as a dict, by the layers' names.
        """
        if not isinstance(batch, Mapping):
            batch = {self._input_column(): batch}
        pairs = [(name, to_column(value)) for name, value in batch.items()]
        arrays = [(name, it) for name, it in pairs if isinstance(it, np.ndarray) and it.ndim]
        outputs = _core.model_predict(self._handle, arrays)
        return outputs.popitem()[1] if len(outputs) == 1 else outputs

    def predict_file(self, path: str | os.PathLike[str]) -> Any:
        """The output for one image file, which goes through the model's transforms."""
        batch = _core.model_predict_file(self._handle, os.fsencode(path))
        outputs = {name: values[0] for name, values in batch.items()}
        return outputs.popitem()[1] if len(outputs) == 1 else outputs

    def _input_column(self) -> str:
        named = [layer.get("column") for layer in self.layers if layer._entry.name == "input"]
        return str(named[0] if len(named) == 1 and named[0] else self.get("input"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a safetensors checkpoint, with all that `open` and `run(resume=...)` need."""
        _core.model_save(self._handle, os.fsencode(path))

    def load(self, path: str | os.PathLike[str], *, except_: str | Sequence[str] = ()) -> str:
        """Reads the weights from a safetensors file with the same names and shapes.

        The layers in `except_`, of the model or of the file, are left out. It gives a report on
        which were loaded.
        """
        return _core.model_load(self._handle, os.fsencode(path), encode_value("except_", except_))

    def _interrupt(self) -> None:
        with contextlib.suppress(Error):
            self.stop()

    def _finish(self) -> None:
        with contextlib.suppress(Error, SystemExit):
            self.wait(_exit.PATIENCE_SECONDS)


def _prepare(entry: Entry, options: bytes, model: Model, data: Dataset) -> tuple[Any, ...]:
    return (_core.model_prepare(model._handle, _dataset.handle_of(data), options),)


def _role_number(role: Role) -> int:
    if role not in _ROLES:
        raise Error(f"a dataset's role is 'train', 'valid' or 'test', not {role!r}")
    return _ROLES.index(role)
