"""Layers, optimizers and schedules: the parts of a model, which are handles with options."""

from __future__ import annotations

import functools
import importlib.util
from typing import Any, TypeVar

from . import _core
from ._catalog import Entry
from ._errors import Error
from ._options import ENTRIES, encode, with_first

Kind = TypeVar("Kind", bound="Handle")


@functools.cache
def _offer_blas() -> None:
    """Importing the extra's package loads its OpenBLAS, which the trainer then prefers."""
    if importlib.util.find_spec("scipy_openblas32"):
        importlib.import_module("scipy_openblas32")


def need_trainer() -> None:
    if ("model", "model") not in ENTRIES:
        raise Error("this feedline was built without the trainer", "FEED_ERR_UNSUPPORTED")
    _offer_blas()


class Handle:
    _handle = 0

    def _adopt(self, handle: int) -> None:
        # Kept here, since this module's names may be gone when the interpreter exits.
        self._free = _core.handle_free
        self._borrowed: dict[object, object] = {}
        self._handle = handle

    def __del__(self) -> None:
        handle, self._handle = self._handle, 0
        if handle:
            self._free(handle, self._borrowed)

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be copied; Model.save writes weights")

    def __repr__(self) -> str:
        entry = self._entry
        values = [(option, self.get(option.name)) for option in entry.options]
        given = [f"{it.name}={value!r}" for it, value in values if value != it.parse(it.default)]
        return f"{entry.name}({', '.join(given)})"

    @property
    def _entry(self) -> Entry:
        return ENTRIES[_core.handle_entry(self._handle)]

    def get(self, option: str) -> Any:
        """The value of an option, or None if it is unset."""
        text = _core.handle_get(self._handle, option)
        return next(it for it in self._entry.options if it.name == option).parse(text or None)

    def set(self, **options: Any) -> None:
        """Sets options, until the model is compiled. If one is refused, none changes."""
        _core.handle_set(self._handle, encode(options))


class Layer(Handle):
    """A layer, made by a function of `feedline.layers`. It can belong to one model."""

    __module__ = "feedline"


class Optimizer(Handle):
    """An optimizer, made by a function of `feedline.optimizers`. It can belong to one model."""

    __module__ = "feedline"

    def set_schedule(self, schedule: Schedule) -> None:
        """Has the learning rate follow a schedule, which then belongs to this optimizer."""
        _core.optimizer_set_schedule(self._handle, handle_of(schedule, Schedule))


class Schedule(Handle):
    """A learning rate's course, made by a function of `feedline.schedules`."""

    __module__ = "feedline"


def wrap(kind: type[Kind], handle: int, owner: Handle | None = None) -> Kind:
    """`owner` is kept alive, since the handle would be destroyed with it."""
    made = object.__new__(kind)
    made._adopt(handle)
    made._borrowed["owner"] = owner
    return made


def handle_of(part: object, kind: type[Handle]) -> int:
    if not isinstance(part, kind):
        noun = kind.__name__.lower()
        raise TypeError(f"expected a {noun} from feedline.{noun}s, not a {type(part).__name__}")
    return part._handle


# What the generated functions call.


def _create(entry: Entry, arguments: tuple[Any, ...], options: dict[str, Any]) -> int:
    create = getattr(_core, f"{entry.kind}_create")
    return int(create(entry.name, encode(with_first(entry, arguments, options))))


def layer(entry: Entry, /, *arguments: Any, **options: Any) -> Layer:
    return wrap(Layer, _create(entry, arguments, options))


def schedule(entry: Entry, /, *arguments: Any, **options: Any) -> Schedule:
    return wrap(Schedule, _create(entry, arguments, options))


def optimizer(
    entry: Entry, /, *arguments: Any, schedule: Schedule | None = None, **options: Any
) -> Optimizer:
    made = wrap(Optimizer, _create(entry, arguments, options))
    if schedule is not None:
        made.set_schedule(schedule)
    return made
