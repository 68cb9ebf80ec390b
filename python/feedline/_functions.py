"""The user's functions, in the form that the extension calls them."""

import importlib
import inspect
import io
import os
import threading
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import Misuse

Row = dict[str, Any]
Names = str | Sequence[str] | None
MapFunction = Callable[[Row], Mapping[str, Any]] | Callable[[Row, Any], Mapping[str, Any]]
FilterFunction = Callable[[Row], object] | Callable[[Row, Any], object]
FlatMapFunction = (
    Callable[[Row], Iterable[Mapping[str, Any]]] | Callable[[Row, Any], Iterable[Mapping[str, Any]]]
)

# What an `async def` or a function that yields gives, which would always count as true.
_NOT_YET_RUN = (types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType)


def _takes(function: Callable[..., Any], position: int, name: str) -> bool:
    """Whether it wants an argument there. One with a default is its own, unless it has `name`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return False
    if position >= len(parameters):
        return False
    it = parameters[position]
    by_position = it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)
    return by_position and (it.default is it.empty or it.name == name)


def _as_row(result: Any) -> Row:
    if type(result) is dict:
        return result
    if isinstance(result, Mapping):
        return dict(result)
    raise Misuse(f"the function must give a row, which is a dict, and gave {_describe(result)}")


def _describe(value: Any) -> str:
    return "None" if value is None else f"a {type(value).__name__}"


def _check_takes_arrays(function: object) -> None:
    """torchvision's v2 transforms hand back a NumPy array as it was, and say nothing."""
    while type(function).__module__.startswith("torchvision.transforms"):
        name = type(function).__name__
        if steps := getattr(function, "transforms", None):
            function = steps[0]
        elif name in ("ToImage", "ToTensor", "ToPILImage", "Lambda", "Identity"):
            return
        else:
            raise TypeError(
                f"torchvision's {name} does not work on the NumPy arrays that a row holds; use "
                "ops.apply(transform, pil=True), or begin the transform with ToImage()"
            )


class RowFunction:
    """A function of a row and, if it takes one, of a generator that is seeded for that row."""

    def __init__(self, function: Callable[..., Any], gets_arrays: bool = True) -> None:
        if not callable(function):
            raise TypeError(f"a transform or a function is needed, not {_describe(function)}")
        if gets_arrays:
            _check_takes_arrays(function)
        self.function = function
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.random = _takes(function, 1, "rng")

    def _run(self, row: Any, seed: int) -> Any:
        if self.random:
            return self.function(row, np.random.Generator(np.random.PCG64(seed)))
        return self.function(row)

    def map(self, row: Row, seed: int) -> Row:
        return _as_row(self._run(row, seed))

    def filter(self, row: Row, seed: int) -> bool:
        verdict = self._run(row, seed)
        if isinstance(verdict, _NOT_YET_RUN):
            raise Misuse(f"the function must give true or false, and gave {_describe(verdict)}")
        return bool(verdict)

    def flat_map(self, row: Row, seed: int) -> Iterator[Row]:
        rows = self._run(row, seed)
        if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
            raise Misuse(f"the function must yield rows or list them, and gave {_describe(rows)}")
        return map(_as_row, rows)


class ColumnFunction(RowFunction):
    """The same for a function of one column, which may be a member."""

    def __init__(self, function: Callable[..., Any], column: str, pil: bool) -> None:
        super().__init__(function, gets_arrays=not pil)
        if not isinstance(column, str):
            raise TypeError(f"column is the name of one column, not {_describe(column)}")
        self.column, self.pil = column, pil
        if pil:
            importlib.import_module("PIL.Image")

    def map(self, row: Row, seed: int) -> Row:
        holder, key = self._place(row)
        holder[key] = self._run(_as_pil(holder[key]) if self.pil else holder[key], seed)
        if holder[key] is None:
            raise Misuse(f"the function must give the new '{self.column}', and gave None")
        return row

    def _place(self, row: Row) -> tuple[Any, Any]:
        holder: Any = None
        value: Any = row
        try:
            for name in [self.column] if self.column in row else self.column.split("."):
                holder, key = value, int(name) if isinstance(value, list) else name
                value = holder[key]
        except (LookupError, TypeError, ValueError):
            message = f"there is no column '{self.column}'; the row has {', '.join(row) or 'none'}"
            raise LookupError(message) from None
        return holder, key


def _as_pil(value: Any) -> Any:
    pillow = importlib.import_module("PIL.Image")
    if isinstance(value, bytes):
        return pillow.open(io.BytesIO(value)).convert("RGB")
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if not (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4 and value.dtype == np.uint8)):
        what = f"{value.dtype}{list(shape)}" if shape else _describe(value)
        raise Misuse(
            f"pil=True needs a file's bytes or H x W x C of uint8, and the column is {what}"
        )
    return pillow.fromarray(value[..., 0] if shape[2:] == (1,) else value)


def _labeller(names: Names) -> Callable[[Any], Row]:
    """Gives the function that turns a source's item into a row."""
    labels = [names] if isinstance(names, str) else list(names or ())
    if len(set(labels)) < len(labels):
        raise ValueError(f"names has one name twice: {labels}")

    def label(item: Any) -> Row:
        if type(item) is tuple and len(item) == len(labels) > 0:  # the checks cost a tiny item more
            return dict(zip(labels, item))  # noqa: B905
        if not labels:
            if isinstance(item, Mapping):
                return dict(item)
            if hasattr(item, "_asdict"):
                return dict(item._asdict())
            raise Misuse(
                f"an item is {_describe(item)}, not a dict, so its columns need names, as in "
                'names=("image", "label")'
            )
        if isinstance(item, Mapping):
            raise Misuse("an item is a dict, which has names of its own; leave out names")
        several = isinstance(item, tuple) or (isinstance(item, list) and len(labels) > 1)
        values = item if several else (item,)
        if len(values) != len(labels):
            raise Misuse(f"an item has {len(values)} values, and names has {len(labels)}")
        return dict(zip(labels, values, strict=True))

    return label


def getter(items: Any, names: Names) -> Callable[[int], Row]:
    label = _labeller(names)
    return lambda index: label(items[index])


class _Turn:
    def __init__(self) -> None:
        self.lock = threading.RLock()


_turns: weakref.WeakValueDictionary[int, _Turn] = weakref.WeakValueDictionary()


def _forget_holders() -> None:
    for turn in list(_turns.values()):
        turn.lock = threading.RLock()


os.register_at_fork(after_in_child=_forget_holders)


def one_at_a_time(items: Any, get: Callable[[int], Row]) -> Callable[[int], Row]:
    """One worker is not enough: `replace`, and other datasets of the object, read it too."""
    turn = _turns.setdefault(id(items), _Turn())

    def guarded(index: int) -> Row:
        with turn.lock:
            return get(index)

    return guarded


def opener(source: Any, names: Names) -> Callable[[int], Iterator[Row]]:
    """Gives the function that starts a pass over an iterable, or over a function's result."""
    label = _labeller(names)
    iterable = isinstance(source, Iterable)
    if not iterable and not callable(source):
        raise TypeError(f"a function or an iterable is needed, not {_describe(source)}")
    takes_epoch = not iterable and _takes(source, 0, "epoch")
    latest: Callable[[], Any] | None = None

    def rows(epoch: int) -> Iterator[Row]:
        nonlocal latest
        items = source if iterable else source(epoch) if takes_epoch else source()
        if _spent_by_reading(items):
            if latest is not None and latest() is items:
                raise Misuse(
                    "an iterator can be read only once, and each pass reads from the start; give "
                    "a function that makes a new one, as in fl.generator(rows), not rows()"
                )
            latest = _remember(items)
        for item in items:
            yield label(item)

    return rows


def _spent_by_reading(items: Any) -> bool:
    """An iterator whose __iter__ is written in Python may start again there."""
    return isinstance(items, Iterator) and not inspect.isfunction(type(items).__iter__)


def _remember(items: Any) -> Callable[[], Any]:
    """Weakly where it can, so that a generator which is cut short gets to clean up."""
    try:
        return weakref.ref(items)
    except TypeError:
        return lambda: items
