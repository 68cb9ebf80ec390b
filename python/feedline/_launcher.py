"""`processes=True`: what the library needs to run a stage's functions in worker processes.

The library moves the rows, and replaces a process that dies. Here processes are started, and get
the functions: anew for each epoch, since the program may have changed what those refer to.
"""

import abc
import functools
import pickle
import threading
from collections.abc import Callable
from typing import Any

from . import _core, _errors, _nursery, _pickling
from ._errors import Error
from ._nursery import Nursery
from ._seeding import Seeder

Function = Callable[..., Any]

# By the address of the loader whose stages share it.
_nurseries: dict[int, Nursery] = {}


class Job(abc.ABC):
    """One stage in one loader. `kind` is the stage's entry; see feed_launcher for the methods."""

    def __init__(self, kind: str, functions: list[Function], loader: int) -> None:
        self._main = functools.partial(_serve, kind)
        self._functions = {id(function): function for function in functions}
        self._loader = loader
        self._lock = threading.Lock()
        self._round: int | None = None
        self._version = 0

    def prepare(self, round: int) -> int:
        with self._lock:
            if round != self._round:
                self._version += self._renew()
                self._round = round
            return self._version

    def adopt_cause(self, data: bytes) -> int:
        cause, position = pickle.loads(data)
        return _errors.keep(_pickling.load_exception(cause), _core.FEED_ERR_BAD_ROW, position)

    @abc.abstractmethod
    def _renew(self) -> bool:
        """Has later processes see the functions as they are now. False if the present ones do."""


class PicklingJob(Job):
    _snapshot: _pickling.Snapshot | None = None

    def _renew(self) -> bool:
        try:
            parts, modules = _pickling.dump_code(self._functions)
        except Exception as error:
            raise Error(
                "processes=True pickles the function and all that it refers to, and that failed "
                f"({type(error).__name__}: {error}); make such an object on first use, inside the "
                "function"
            ) from error
        if self._snapshot and self._snapshot.holds(parts):
            return False
        self._snapshot = _pickling.Snapshot(parts, modules)
        return True

    def start(self, *files: int) -> None:
        snapshot, nursery = self._snapshot, _nurseries.setdefault(self._loader, Nursery())
        assert snapshot
        nursery.start(self._main, [*files, snapshot.descriptor], snapshot.modules)

    def close(self) -> None:
        if nursery := _nurseries.pop(self._loader, None):
            nursery.close()


class ForkingJob(Job):
    _nursery: Nursery | None = None

    def _renew(self) -> bool:
        self.close()
        self._nursery = Nursery(self._functions)
        return True

    def start(self, *files: int) -> None:
        assert self._nursery
        self._nursery.start(self._main, list(files))

    def close(self) -> None:
        if self._nursery:
            self._nursery.close()


def _pickle_cause(tag: int, position: int) -> bytes:
    cause = _errors.cause_of(tag)
    _errors.forget_causes()
    return pickle.dumps((_pickling.dump_exception(cause), position)) if cause else b""


def _serve(kind: str, line: int, questions: int, answers: int, snapshot: int | None = None) -> None:
    """A process's life."""
    seed, failure = Seeder(), None
    functions: dict[int, Function]
    try:
        functions = _nursery.heritage if snapshot is None else _pickling.load_snapshot(snapshot)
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
