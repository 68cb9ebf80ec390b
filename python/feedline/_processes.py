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
are the receiver's to write to and to keep. That memory has no name and is not in /dev/shm. Those of
an answer are not copied at all if they were made in `room()`.
"""

from __future__ import annotations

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
from ._pickling import Layout, Parts

_MESSAGE = b"M"
INLINE = 8 << 10  # a smaller message goes through the socket
_IN_USE = -1  # the place of that mark in a segment
_FEWEST = 2  # segments: one that the receiver holds, and one to write to
_MOST_LENT = 8  # segments; a receiver that keeps more gets copies, or it would run out of files


class Died(Exception):
    """A process has ended. The text says how, as in "exited with status 1"."""


def _give_back(segment: mmap.mmap, owner: int) -> None:
    if os.getpid() == owner:  # and not the child of a fork, which has only dropped its own view
        segment[_IN_USE] = False


class _Wire:
    """One end of a socket. Each end writes to segments of its own, and uses one again as soon as
    the other end has marked in it that nothing there refers to it."""

    def __init__(self, line: socket.socket) -> None:
        self.line = line
        self._own: list[mmap.mmap] = []
        self._theirs: dict[int, mmap.mmap] = {}
        self._unsent: dict[int, int] = {}  # the descriptors of new segments
        self._draft = 0  # the segment of the next message,
        self._drafted = 0  # if so many of its bytes are given out already
        self._latest_size = 0

    def _claim(self, size: int) -> int:
        free = [number for number, segment in enumerate(self._own) if not segment[_IN_USE]]
        number = next((it for it in free if len(self._own[it]) > size), None)
        if number is None:
            number = free[0] if free else len(self._own)
            if number in self._unsent:
                os.close(self._unsent.pop(number))
            # A page costs nothing until it is written to.
            self._unsent[number] = _pickling.memory_file(2 * size)
            self._own[number : number + 1] = [mmap.mmap(self._unsent[number], 0)]
        self._own[number][_IN_USE] = True
        return number

    def has_room(self) -> bool:
        return len(self._own) < _FEWEST or not all(segment[_IN_USE] for segment in self._own)

    def room(self, size: int) -> np.ndarray[Any, Any]:
        start, stop = self._drafted, self._drafted + _pickling.aligned(size)
        if not start:
            self._draft = self._claim(max(stop, self._latest_size))
        if stop >= len(self._own[self._draft]):
            return np.empty(size, np.uint8)  # send() copies it, and later segments are larger
        self._drafted = stop
        return np.frombuffer(self._own[self._draft], np.uint8, size, start)

    def _lay_out(self, parts: Parts) -> tuple[int, int]:
        """The segment, and the place of its table."""
        if self._drafted:
            number, segment = self._draft, self._own[self._draft]
            layout = Layout(parts, memoryview(segment)[: self._drafted])
            if layout.size < len(segment):
                self._drafted = 0
                return self._write(layout, number)
        layout = Layout(parts)
        return self._write(layout, self._claim(layout.size))

    def _write(self, layout: Layout, number: int) -> tuple[int, int]:
        layout.write(self._own[number])
        self._latest_size = layout.size
        return number, layout.start

    def send(self, parts: Parts) -> None:
        content: tuple[int, int] | list[bytearray]
        descriptors = []
        if sum(part.nbytes for part in parts) <= INLINE:
            content = list(map(bytearray, parts))
        else:
            content = self._lay_out(parts)
            if content[0] in self._unsent:
                descriptors.append(self._unsent.pop(content[0]))
        if self._drafted:  # and not sent
            self._own[self._draft][_IN_USE], self._drafted = False, 0
        message = _MESSAGE + pickle.dumps(content)
        with contextlib.suppress(ConnectionError):  # receive() says why
            socket.send_fds(self.line, [message], descriptors)
        for descriptor in descriptors:
            os.close(descriptor)

    def receive(self) -> Parts:
        try:
            message, descriptors, *_ = socket.recv_fds(self.line, 2 * INLINE, 1)
        except ConnectionError:
            message = b""
        if not message.startswith(_MESSAGE):
            raise Died(message.removeprefix(_nursery.DIED).decode() or "was killed")
        content = pickle.loads(message[1:])
        if isinstance(content, list):
            return [memoryview(part) for part in content]
        number, start = content
        for descriptor in descriptors:
            self._theirs[number] = mmap.mmap(descriptor, 0)
            os.close(descriptor)
        memory = np.frombuffer(self._theirs[number], np.uint8)
        weakref.finalize(memory, _give_back, self._theirs[number], os.getpid()).atexit = False
        parts = _pickling.parts_in(memory, start)
        if sum(segment[_IN_USE] for segment in self._theirs.values()) > _MOST_LENT:
            return [np.array(part).data for part in parts]
        return parts


_to_program: _Wire  # in a worker process


def room(size: int) -> np.ndarray[Any, Any]:
    """In a worker process: bytes for an array of the answer that it is making."""
    return _to_program.room(size)


def has_room() -> bool:
    """False while `room` would take more memory, which it need not once the program has dropped an
    earlier answer."""
    return _to_program.has_room()


def _serve(line: int, snapshot: int | None = None) -> None:
    """A process's life."""
    global _to_program
    wire = _to_program = _Wire(_nursery.adopt_socket(line))
    failure = None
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
