"""Worker processes that answer requests, both being any Python objects.

    def make(number):                  # runs once in each process
        return lambda indices: collate([dataset[i] for i in indices])

    with Team(make) as team:
        process = team.start(0)        # does not wait
        batch = process.call([1, 2, 3])

`call` is `send` and then `receive`; a few requests may be sent ahead, and are answered in order. An
exception of `make` or of its function is raised by `receive`, with its traceback. If the process
has ended, `receive` raises Died, and the caller starts another. A process is for one thread at a
time, and a team for any number.

Arrays and tensors are copied once, into shared memory, where the receiver's use them in place. They
are the receiver's to write to and to keep. That memory has no name and is not in /dev/shm.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import mmap
import os
import pickle
import select
import socket
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _nursery, _pickling
from ._pickling import Parts

_MESSAGE = b"M"
_INLINE = 8 << 10  # a smaller message goes through the socket
_MOST_LENT = 8  # segments; a receiver that keeps more gets copies, or it would run out of files


class Died(Exception):
    """A process has ended. The text says how, as in "exited with status 1"."""


class _Wire:
    """One end of a socket. Each end writes to segments of its own, and uses one again once the
    other end has said, in a later message, that nothing there refers to it."""

    def __init__(self, line: socket.socket) -> None:
        self.line = line
        self._own: list[mmap.mmap] = []
        self._free: list[int] = []
        self._theirs: dict[int, mmap.mmap] = {}
        self._lent = 0
        self._returned: collections.deque[int] = collections.deque()

    def _segment(self, size: int) -> tuple[int, list[int]]:
        """Its number, and its descriptor if it is new."""
        for number in reversed(self._free):
            if len(self._own[number]) >= size:
                self._free.remove(number)
                return number, []
        descriptor = _pickling.memory_file(2 * size)  # a page costs nothing until it is written to
        number = self._free.pop() if self._free else len(self._own)
        self._own[number : number + 1] = [mmap.mmap(descriptor, 0)]
        return number, [descriptor]

    def send(self, parts: Parts) -> None:
        size = _pickling.size_of(parts)
        returned = [self._returned.popleft() for _ in range(len(self._returned))]
        self._lent -= len(returned)
        content: int | list[bytearray]
        descriptors: list[int]
        if size <= _INLINE:
            content, descriptors = list(map(bytearray, parts)), []
        else:
            content, descriptors = self._segment(size)
            _pickling.lay_out(parts, self._own[content])
        message = _MESSAGE + pickle.dumps((content, returned))
        with contextlib.suppress(ConnectionError):  # receive() says why
            socket.send_fds(self.line, [message], descriptors)
        for descriptor in descriptors:
            os.close(descriptor)

    def receive(self) -> Parts:
        try:
            message, descriptors, *_ = socket.recv_fds(self.line, 2 * _INLINE, 1)
        except ConnectionError:
            message = b""
        if not message.startswith(_MESSAGE):
            raise Died(message.removeprefix(_nursery.DIED).decode() or "was killed")
        content, returned = pickle.loads(message[1:])
        self._free += returned
        if not isinstance(content, int):
            return [memoryview(part) for part in content]
        for descriptor in descriptors:
            self._theirs[content] = mmap.mmap(descriptor, 0)
            os.close(descriptor)
        memory = np.frombuffer(self._theirs[content], np.uint8)
        weakref.finalize(memory, self._returned.append, content).atexit = False
        self._lent += 1
        parts = _pickling.parts_in(memory)
        if self._lent - len(self._returned) > _MOST_LENT:
            return [np.array(part).data for part in parts]
        return parts


def _serve(line: int, snapshot: int | None = None) -> None:
    """A process's life."""
    wire, failure = _Wire(_nursery.adopt_socket(line)), None
    with contextlib.suppress(Died):
        arguments = wire.receive()
        try:
            make = _nursery.heritage if snapshot is None else _pickling.load_snapshot(snapshot)
            answer = make(*_pickling.load(arguments))
        except BaseException as exception:
            failure = _pickling.dump((None, _pickling.dump_exception(exception)))
        while True:
            request = wire.receive()
            try:
                reply = failure or _pickling.dump((answer(_pickling.load(request)), None))
            except BaseException as exception:
                reply = _pickling.dump((None, _pickling.dump_exception(exception)))
            wire.send(reply)
            del request, reply


def _hang_up(line: socket.socket, owner: int) -> None:
    with line:
        if os.getpid() == owner:
            line.shutdown(socket.SHUT_RDWR)


class Process:
    """Made by Team.start(). Closing or dropping it kills the process."""

    def __init__(self, line: socket.socket, dump: Callable[[Any], Parts]) -> None:
        self._wire, self._dump = _Wire(line), dump
        self._poll = select.poll()
        self._poll.register(line, select.POLLIN)
        self.close = weakref.finalize(self, _hang_up, line, os.getpid())
        self.close.atexit = False

    def fileno(self) -> int:
        """Readable when `receive` would not wait."""
        return self._wire.line.fileno()

    def send(self, request: Any) -> None:
        self._wire.send(self._dump(request))

    def wait(self, seconds: float | None = None) -> bool:
        """True once `receive` would not wait."""
        return bool(self._poll.poll(None if seconds is None else 1000 * seconds))

    def receive(self) -> Any:
        result, failure = _pickling.load(self._wire.receive())
        if failure:
            raise _pickling.load_exception(failure)
        return result

    def call(self, request: Any) -> Any:
        self.send(request)
        return self.receive()


class Team:
    """Starts processes, each of which answers requests with the function that `make` gives it.

    They see `make`, and all that it refers to, as it is when the team is made or renewed. By
    default it is pickled, with cloudpickle, for new interpreters. With `fork` they are copies of
    the program, as PyTorch's workers are: nothing is pickled or imported again, and the risks are
    those of fork.
    """

    def __init__(self, make: Callable[..., Callable[[Any], Any]], *, fork: bool = False) -> None:
        self._make = make
        self._snapshot = None if fork else _pickling.Snapshot(*_pickling.dump_code(make))
        self._nursery = _nursery.Nursery(make if fork else None)

    def renew(self) -> None:
        """Has later processes see `make` as it is now. Close the earlier ones first."""
        if self._snapshot:
            self._snapshot = _pickling.Snapshot(*_pickling.dump_code(self._make))
        else:
            self._nursery.close()
            self._nursery = _nursery.Nursery(self._make)

    def start(self, *arguments: Any) -> Process:
        """A new process, which begins with `make(*arguments)`."""
        snapshot = self._snapshot
        line, theirs = _nursery.socket_pair()
        process = Process(line, functools.partial(_dump, bool(snapshot)))
        with theirs:
            if snapshot:
                descriptors = [theirs.fileno(), snapshot.descriptor]
                self._nursery.start(_serve, descriptors, snapshot.modules)
            else:
                self._nursery.start(_serve, [theirs.fileno()])
        process.send(arguments)
        return process

    def close(self) -> None:
        """Kills all its processes."""
        self._nursery.close()

    def __enter__(self) -> Team:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _dump(by_value: bool, request: Any) -> Parts:
    return _pickling.dump_code(request)[0] if by_value else _pickling.dump(request)
