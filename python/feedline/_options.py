"""From Python's arguments to the library's options string."""

import difflib
import enum
import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from . import _catalog, _core
from ._catalog import Entry, Type
from ._errors import Error

Options = dict[str, Any]
Stub = TypeVar("Stub", bound=Callable[..., Any])

ENTRIES = _catalog.read(_core)

# For objects that are often given where an option is expected.
_ADVICE = {
    "collate_fn": "; a Loader takes that as collate, and feedline.torch.DataLoader as collate_fn",
    "figures": "; write what describe() gave to a file with json.dump, and give its path",
    "tokenizer": "; give the folder that its save_pretrained() writes, or hf://owner/name",
}


def calls(target: Callable[..., Any], kind: str, name: str) -> Callable[[Stub], Stub]:
    """Makes a generated stub call `target` with its entry and with just the arguments given.

    The defaults in the stub are for reading: the library applies its own, and it is the library
    that refuses an unknown option, with the nearest known one.
    """
    entry = ENTRIES[kind, name]

    def implement(stub: Stub) -> Stub:
        @functools.wraps(stub)
        def call(*arguments: Any, **options: Any) -> Any:
            return target(entry, *arguments, **options)

        return cast(Stub, call)

    return implement


def method(entry: Entry, self: Any, /, *arguments: Any, **options: Any) -> Any:
    """The target of a generated method, which the class that inherits it implements."""
    return self._call(entry, *arguments, **options)


def refuser(kind: str) -> Callable[[str], NoReturn]:
    """A module's __getattr__, which answers an unknown name with the nearest known one."""

    def refuse(name: str) -> NoReturn:
        names = [known for its_kind, known in ENTRIES if its_kind == kind]
        nearest = difflib.get_close_matches(name.lower(), names, 1, 0.7)
        hint = "".join(f"; the nearest is '{each}'" for each in nearest)
        raise AttributeError(f"feedline has no {kind} '{name}'{hint}")

    return refuse


def with_first(entry: Entry, arguments: tuple[Any, ...], options: Options) -> Options:
    """The options, with the one that was given by position under its name."""
    if not arguments:
        return options
    if not entry.options:
        raise TypeError(f"{entry.name}() takes no options")
    first = entry.options[0].name
    if len(arguments) > 1:
        raise TypeError(f"{entry.name}() takes only '{first}' by position; name the others")
    if first in options:
        raise TypeError(f"{entry.name}() got '{first}' both by position and by name")
    return {first: arguments[0], **options}


def encode(options: Options) -> bytes:
    """The options string. An option that is None is left to its default."""
    parts = []
    for name, value in options.items():
        if not name.isidentifier():
            raise Error(f"{name!r} cannot be the name of an option")
        if value is not None:
            parts.append(f"{name}={encode_value(name, value)}")
    return " | ".join(parts).encode(errors="surrogateescape")


def encode_value(name: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{_item(name, key)}:{_item(name, item)}" for key, item in value.items())
    value = _plain(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return ",".join(_listed(name, item) for item in value)
    return _item(name, value)


def _listed(name: str, value: Any) -> str:
    """An option that is named for pairs takes them as [(1, 2), (3, 4)] too."""
    if name.endswith("_pairs") and isinstance(pair := _plain(value), list | tuple):
        if len(pair) != 2:
            raise Error(f"option '{name}' takes pairs, and {pair} is none")
        return ",".join(_item(name, item) for item in pair)
    return _item(name, value)


def _plain(value: Any) -> Any:
    """Python's own form of the arrays, dtypes and enums that PyTorch and NumPy users pass."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].dtype):
        return str(value).removeprefix("torch.")
    return value.tolist() if hasattr(value, "tolist") else value


def _item(name: str, value: Any) -> str:
    if type(value) not in (int, float):
        value = _plain(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, str):
        return _core.quote(value.encode(errors="surrogateescape"))
    if isinstance(value, bytes | os.PathLike):
        return _core.quote(os.fsencode(value))
    kind, advice = type(value).__name__, _ADVICE.get(name, "")
    raise Error(f"option '{name}' takes numbers, text or paths, not a {kind}{advice}")


def anchored(entry: Entry, options: Options, folder: str) -> Options:
    """The options, with relative paths made to start at `folder`."""
    moved = dict(options)
    for option in entry.options:
        value = options.get(option.name)
        if value is not None and option.type in (Type.PATH, Type.PATHS):
            paths = [value] if isinstance(value, str | bytes | os.PathLike) else value
            moved[option.name] = [
                os.fsdecode(_core.resolve(os.fsencode(folder), os.fsencode(path))) for path in paths
            ]
    return moved


def frozen(options: Options) -> Options:
    """A copy that later changes to the caller's lists leave alone, and that holds no iterator."""

    def freeze(value: Any) -> Any:
        value = _plain(value)
        if isinstance(value, Mapping):
            return dict(value)
        many = isinstance(value, Iterable) and not isinstance(value, str | bytes | range)
        return list(value) if many else value

    return {name: freeze(value) for name, value in options.items()}
