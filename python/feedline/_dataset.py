"""Datasets and transforms.

Each keeps the call that made it. That keeps alive the functions and arrays which its handle only
borrows, and it is what pickles: a copy is made by making the same call again.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from . import _core, _functions
from ._arrow import table_of
from ._catalog import Entry, Takes
from ._columns import to_column
from ._errors import Error
from ._methods import DatasetMethods
from ._options import Options, anchored, encode, frozen, with_first

Made = TypeVar("Made", bound="Described")

ENDLESS = 2**63 - 1

_MAY_USE_PROCESSES = ("map", "filter", "flat_map", "sequence")
_APPLY = Entry("transform", "apply", "", Takes.PROGRAM, [])


class Call(NamedTuple):
    """`build` takes the entry, the options string and the parts, and gives a handle followed by
    whatever else that handle borrows."""

    build: Callable[..., tuple[Any, ...]]
    entry: Entry
    parts: tuple[Any, ...]
    options: Options


class Described:
    _handle: Any
    _borrowed: list[Any]
    _made_by: Call
    _folder: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _remake, (type(self), self._made_by, self._folder)


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # it was deleted, so no relative path is in use
        return ""


def _make(kind: type[Made], call: Call) -> Made:
    made = object.__new__(kind)
    made._made_by = call = call._replace(options=frozen(call.options))
    made._folder = _working_folder()
    options = dict(call.options)
    in_processes = call.entry.name in _MAY_USE_PROCESSES and options.pop("processes", None)
    made._handle, *made._borrowed = call.build(call.entry, encode(options), *call.parts)
    if in_processes:
        _give_processes(made, in_processes)
    return made


def _functions_in(made: Described) -> Iterator[Any]:
    """What the library calls for a stage or a transform."""
    for borrowed in made._borrowed:
        yield from borrowed if isinstance(borrowed, list) else [borrowed]
    for part in made._made_by.parts:
        if isinstance(part, Transform):
            yield from _functions_in(part)


def _give_processes(stage: Described, how: Any) -> None:
    """A stage with no function of Python's has nothing to do there."""
    if how is not True and how != "fork":
        raise Error(f"processes is True, False or 'fork', not {how!r}; workers says how many")
    if functions := list(_functions_in(stage)):
        from . import _launcher  # few programs need all that it imports

        job = _launcher.ForkingJob if how == "fork" else _launcher.PicklingJob
        stage._borrowed.append(functools.partial(job, stage._made_by.entry.name, functions))
        _core.dataset_set_launcher(stage._handle, stage._borrowed[-1])


def _remake(kind: type[Made], call: Call, folder: str) -> Made:
    if folder != _working_folder():
        call = call._replace(options=anchored(call.entry, call.options, folder))
    return _make(kind, call)


def known_length(length: int, what: str) -> int:
    if length == ENDLESS:
        raise TypeError(f"this {what} never ends, so it has no len()")
    if length < 0:
        raise TypeError(f"the length of this {what} is not known before it has run")
    return length


class Transform(Described):
    """A change to one row, for `Dataset.map`. The functions of `feedline.ops` make them."""

    __module__ = "feedline"

    def __init__(self) -> None:
        raise TypeError("transforms are made by the functions of feedline.ops")

    def __repr__(self) -> str:
        _, entry, parts, options = self._made_by
        words = [*map(repr, parts), *(f"{name}={value!r}" for name, value in options.items())]
        return f"{entry.name}({', '.join(words)})"


class Dataset(Described, DatasetMethods):
    """An immutable description of rows: a source, with operators on top. A Loader runs it."""

    __module__ = "feedline"

    def __init__(self) -> None:
        raise TypeError("datasets are made by sources, such as fl.image_folder and fl.sequence")

    def __len__(self) -> int:
        """The rows in one epoch, or the batches after `batch`. TypeError where it is unknown."""
        return known_length(_core.dataset_length(self._handle), "dataset")

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return str(_core.dataset_print(self._handle)).rstrip("\n")

    def __iter__(self) -> NoReturn:
        raise TypeError("a dataset only describes rows; to run it, iterate fl.Loader(data)")

    @property
    def classes(self) -> list[str]:
        """The class names by label, as `image_folder` or a pack of one gives them; or none."""
        return list(_core.dataset_classes(self._handle))

    def to_spec(self) -> str:
        """The dataset as YAML, for `fl.load` and the command. It must hold no Python object."""
        return str(_core.dataset_to_spec(self._handle))

    def describe(
        self,
        *,
        top: int = 10,
        seed: int = 0,
        on_error: Literal["error", "skip", "replace"] = "error",
    ) -> dict[str, Any]:
        """Runs one epoch, and gives `rows` and, under `columns`, each column's count, missing,
        mean, std, min, max and `top` commonest values."""
        from ._describe import describe  # it builds on the loader, which builds on this module

        return describe(self, seed, on_error, top=top)

    def _call(self, entry: Entry, /, *arguments: Any, **options: Any) -> Any:
        if entry.kind == "writer":
            from ._writers import write  # it builds on the loader, which builds on this module

            return write(entry, self, *arguments, **options)
        if entry.takes == Takes.INPUTS:
            return combine(entry, self, *_listed(arguments), **options)
        if entry.takes == Takes.TRANSFORMS:
            return _make(Dataset, Call(_map, entry, (self, *_listed(arguments)), options))
        if entry.name in ("filter", "flat_map"):
            if "function" in options:
                arguments = (*arguments, options.pop("function"))
            if entry.takes == Takes.PROGRAM or any(map(callable, arguments)):
                if len(arguments) != 1:
                    raise TypeError(f"{entry.name}() takes one function")
                return _make(Dataset, Call(_stack_function, entry, (self, *arguments), options))
        if entry.name in ("select", "drop", "unique") and len(arguments) > 1:
            arguments = (arguments,)
        return _make(Dataset, Call(_apply, entry, (self,), with_first(entry, arguments, options)))


def _listed(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Several things, given one by one or as one list."""
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        return tuple(arguments[0])
    return arguments


def handle_of(data: Any) -> Any:
    if not isinstance(data, Dataset):
        raise TypeError(
            f"a feedline Dataset is needed, not a {type(data).__name__}; fl.sequence and "
            "fl.generator make one from other objects"
        )
    return data._handle


# What the generated functions call.


def transform(entry: Entry, /, *arguments: Any, **options: Any) -> Transform:
    if entry.takes == Takes.TRANSFORMS:
        return _make(Transform, Call(_transform, entry, _listed(arguments), options))
    return _make(Transform, Call(_transform, entry, (), with_first(entry, arguments, options)))


def apply(function: Callable[..., Any], column: str = "image", pil: bool = False) -> Transform:
    """Replaces one column by what a Python function makes of it.

    Args:
        function: of the column's value, such as a torchvision Compose; if it takes a second
            argument, that is a NumPy generator seeded for the row
        column: the column to read and to write
        pil: give it a PIL image in place of an array, or of a file's bytes
    """
    return _make(Transform, Call(_column_function, _APPLY, (function, column, pil), {}))


def source(entry: Entry, /, *arguments: Any, **options: Any) -> Dataset:
    return _make(Dataset, Call(_source, entry, (), with_first(entry, arguments, options)))


def combine(entry: Entry, /, *inputs: Any, **options: Any) -> Dataset:
    return _make(Dataset, Call(_combine, entry, _listed(inputs), options))


def arrays(entry: Entry, /, columns: Any = None, **options: Any) -> Dataset:
    if not isinstance(columns, Mapping):
        raise TypeError('arrays() takes a dict of columns, as in fl.arrays({"x": x, "y": y})')
    return _make(Dataset, Call(_arrays, entry, (dict(columns),), options))


def arrow(entry: Entry, /, table: Any, **options: Any) -> Dataset:
    table, options = table_of(table, options)
    return _make(Dataset, Call(_arrow, entry, (table,), options))


def sequence(entry: Entry, /, items: Any, names: Any = None, **options: Any) -> Dataset:
    if options.get("processes") and options.get("workers") is None:
        options["workers"] = "auto"  # each has its own copy of the object
    return _make(Dataset, Call(_sequence, entry, (items, names), options))


def generator(entry: Entry, /, rows: Any, names: Any = None, **options: Any) -> Dataset:
    return _make(Dataset, Call(_generator, entry, (rows, names), options))


def from_spec(entry: Entry, path: str | os.PathLike[str], key: str | None) -> tuple[Dataset, bytes]:
    """A spec's dataset, and its loader options."""
    data = _make(
        Dataset, Call(_spec, entry, (_core.resolve(os.getcwdb(), os.fsencode(path)), key), {})
    )
    return data, data._borrowed[0]


# The `build` of each kind of call.


def _handles(ops: tuple[Any, ...]) -> tuple[list[Any], list[Any]]:
    """The handles of transforms and functions, and what those of the functions borrow."""
    handles, borrowed = [], []
    for op in ops:
        if isinstance(op, Transform):
            handles.append(op._handle)
            continue
        if isinstance(op, int | float):
            raise TypeError(f"only transforms go by position here; name the option that is {op}")
        function = _functions.RowFunction(op)
        if getattr(op, "__module__", None) == "feedline.ops":
            raise TypeError(f"call it to get a transform, as in ops.{function.name}()")
        borrowed.append(function.map)
        handles.append(_core.transform_callback(function.name, borrowed[-1], function.random))
    return handles, borrowed


def _transform(entry: Entry, options: bytes, *ops: Any) -> tuple[Any, ...]:
    handles, borrowed = _handles(ops)
    return _core.transform_wrap(entry.name, handles, options), borrowed


def _column_function(entry: Entry, options: bytes, *parts: Any) -> tuple[Any, ...]:
    function = _functions.ColumnFunction(*parts)
    call = function.map
    return _core.transform_callback(function.name, call, function.random), call


def _map(entry: Entry, options: bytes, data: Dataset, *ops: Any) -> tuple[Any, ...]:
    handles, borrowed = _handles(ops)
    return _core.dataset_map(data._handle, handles, options), borrowed


def _stack_function(entry: Entry, options: bytes, data: Dataset, given: Any) -> tuple[Any, ...]:
    function = _functions.RowFunction(given)
    stack, call = getattr(_core, f"dataset_{entry.name}"), getattr(function, entry.name)
    return stack(data._handle, call, function.random, options), call


def _apply(entry: Entry, options: bytes, data: Dataset) -> tuple[Any, ...]:
    return (_core.dataset_apply(data._handle, entry.name, options),)


def _source(entry: Entry, options: bytes) -> tuple[Any, ...]:
    return (_core.dataset_source(entry.name, options),)


def _combine(entry: Entry, options: bytes, *inputs: Any) -> tuple[Any, ...]:
    return (_core.dataset_combine(entry.name, [handle_of(data) for data in inputs], options),)


def _arrays(entry: Entry, options: bytes, columns: dict[str, Any]) -> tuple[Any, ...]:
    pairs = []
    for name, value in columns.items():
        try:
            column = to_column(value)
        except (TypeError, ValueError) as error:
            raise TypeError(f"column '{name}': {error}") from None
        if isinstance(column, str | bytes):
            raise TypeError(f"column '{name}' needs a list, with a string for each row")
        pairs.append((name, column))
    return _core.dataset_arrays(pairs, options), pairs


def _arrow(entry: Entry, options: bytes, table: Any) -> tuple[Any, ...]:
    return (_core.dataset_arrow(table.__arrow_c_stream__(), options),)


def _sequence(entry: Entry, options: bytes, items: Any, names: Any) -> tuple[Any, ...]:
    if not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
        raise TypeError(
            f"a {type(items).__name__} lacks __len__ or __getitem__; fl.generator takes an iterable"
        )
    get = _functions.getter(items, names)
    if not re.search(rb"\bworkers\s*=", options):
        get, options = _functions.one_at_a_time(items, get), b"%s | workers=1" % options
    return _core.dataset_sequence(get, len(items), options), get


def _generator(entry: Entry, options: bytes, rows: Any, names: Any) -> tuple[Any, ...]:
    start = _functions.opener(rows, names)
    return _core.dataset_generator(start, options), start


def _spec(entry: Entry, options: bytes, path: str, key: str | None) -> tuple[Any, ...]:
    return tuple(_core.spec_dataset(os.fsencode(path), key))
