"""`processes=True`: what the library needs to run a stage's functions in worker processes.

The library moves the rows, and replaces a process that dies. Here the functions are pickled, anew
for each epoch since the program may have changed what they refer to, and processes are started.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

from . import _core, _errors, _nursery, _pickling
from ._errors import Error
from ._seeding import Seeder

Function = Callable[..., Any]

# By the address of the loader whose stages share it.
_nurseries: dict[int, _nursery.Nursery] = {}


class Job:
    """One stage in one loader. `kind` is the stage's entry; see feed_launcher for the methods."""

    def __init__(self, kind: str, functions: list[Function], loader: int) -> None:
        self._kind, self._loader = kind, loader
        self._functions = {id(function): function for function in functions}
        self._nursery = _nurseries.setdefault(loader, _nursery.Nursery())
        self._lock = threading.Lock()
        self._round: int | None = None
        self._version = 0
        self._snapshot: _pickling.Snapshot | None = None

    def prepare(self, round: int) -> int:
        with self._lock:
            if round != self._round:
                parts, modules = self._pickle()
                if not self._snapshot or not self._snapshot.holds(parts):
                    self._snapshot = _pickling.Snapshot(parts, modules)
                    self._version += 1
                self._round = round
            return self._version

    def _pickle(self) -> tuple[_pickling.Parts, list[str]]:
        try:
            return _pickling.dump_code(self._functions)
        except Exception as error:
            raise Error(
                f"processes=True pickles the function and all that it refers to, and that failed "
                f"({type(error).__name__}: {error}); make such an object on first use, inside the "
                "function"
            ) from error

    def start(self, *files: int) -> None:
        snapshot = self._snapshot
        assert snapshot
        main = functools.partial(_serve, self._kind)
        self._nursery.start(main, [*files, snapshot.descriptor], snapshot.modules)

    def adopt_cause(self, data: bytes) -> int:
        return _errors.keep(_pickling.load_exception(data), _core.FEED_ERR_BAD_ROW)

    def close(self) -> None:
        _nurseries.pop(self._loader, None)
        self._nursery.close()


def _pickle_cause(tag: int) -> bytes:
    cause = _errors.cause_of(tag)
    _errors.forget_causes()
    return _pickling.dump_exception(cause) if cause else b""


def _serve(kind: str, line: int, questions: int, answers: int, snapshot: int) -> None:
    """A process's life."""
    seed, failure = Seeder(), None
    try:
        functions: dict[int, Function] = _pickling.load_snapshot(snapshot)
    except Exception as error:
        failure = error

    def find(address: int, row_seed: int) -> Function:
        if failure:
            raise Error(
                "a worker process could not unpickle the function "
                f"({type(failure).__name__}: {failure})"
            ) from failure
        seed(row_seed)
        return functions[address]

    _core.serve(line, questions, answers, kind, find, _pickle_cause)
