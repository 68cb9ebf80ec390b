"""Where worker processes come from, and why none outlives the program.

    program ── nursery ─┬─ worker
                        └─ worker

The nursery is a new interpreter with one thread. It imports what the workers need, once, and forks
them. So they share those modules' memory, start in milliseconds, and inherit no lock and no CUDA
context from the program.

A worker is known by its socket alone. When the program shuts its end down, the nursery kills the
worker. When the worker ends, the nursery sends DIED and the cause in words, and hangs up.
The kernel tells the nursery of the program's death, and kills the workers at the nursery's.
"""

import contextlib
import ctypes
import functools
import gc
import importlib
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from ._pickling import memory_file

DIED = b"X"  # FEED_PROCESS_DIED

_PR_SET_PDEATHSIG = 1
_MOST_DESCRIPTORS = 8

# Each worker is meant to fill one core.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_PROGRAM = (
    "import os, sys; os.setpgid(0, 0); line, program, *sys.path = sys.argv[1:]; del sys.argv[1:]; "
    f"import {__name__} as it; it.run(int(line), int(program))"
)

# In a nursery that is a fork of the program, and in its workers: what it was made for.
heritage: Any = None


def socket_pair() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    for end in ends:
        end.setblocking(True)  # whatever socket.setdefaulttimeout() says
    return ends


def adopt_socket(descriptor: int) -> socket.socket:
    line = socket.socket(fileno=descriptor)
    line.setblocking(True)
    line.set_inheritable(False)
    return line


def _end(pid: int, wait: Callable[[], object], line: socket.socket, owner: int) -> None:
    line.close()
    if os.getpid() != owner:  # in the child of a fork
        return
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):  # it has no group before it has begun
            os.killpg(pid, signal.SIGKILL)
        wait()


@functools.cache
def _collect_once() -> None:
    """After large imports a full collection is due. It writes to every object, so after a fork
    it would copy most of the program's memory."""
    if gc.isenabled():
        gc.collect()


class Nursery:
    """The program's side. It may be used from several threads."""

    def __init__(self, inherit: Any = None) -> None:
        """With `inherit`, the nursery is a fork of the program, made now, in which that object is
        `heritage`. That is as safe as forking is; otherwise it starts with the first worker."""
        self._inherit = inherit
        self._lock = threading.Lock()
        self._line: socket.socket | None = None
        self._end: Callable[[], object] = lambda: None
        self._closed = False
        if inherit is not None:
            self._begin()

    def _begin(self) -> socket.socket:
        self._end()
        line, theirs = socket_pair()
        with theirs:
            pid, wait = self._execute(theirs) if self._inherit is None else self._fork(theirs)
        self._line, self._end = line, weakref.finalize(self, _end, pid, wait, line, os.getpid())
        self._end.atexit = False  # loaders are stopped first, and then the kernel sees to it
        return line

    def _execute(self, line: socket.socket) -> tuple[int, Callable[[], object]]:
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        arguments = map(str, (line.fileno(), os.getpid(), *sys.path))
        process = subprocess.Popen(
            [sys.executable, *flags, "-c", _PROGRAM, *arguments],
            stdin=subprocess.DEVNULL,
            pass_fds=[line.fileno()],
            env={**os.environ, **_ONE_THREAD},
        )
        return process.pid, process.wait

    def _fork(self, line: socket.socket) -> tuple[int, Callable[[], object]]:
        global heritage
        _flush()
        _collect_once()
        ctypes.CDLL(None).malloc_trim(0)  # or both sides would hold what neither uses
        program, pid = os.getpid(), os.fork()
        if not pid:
            heritage = self._inherit
            _run_and_exit(lambda: run(line.detach(), program))
        return pid, lambda: os.waitpid(pid, 0)

    def start(
        self, main: Callable[..., object], descriptors: list[int], modules: Iterable[str] = ()
    ) -> None:
        """Has a new worker run `main(*descriptors)`, of which the first is its socket. `main` is
        pickled by name. It does not wait, and a nursery that has died is replaced."""
        # It goes in a file, since a long command line does not fit in a message.
        with self._lock, open(memory_file(0), "r+b") as order:
            pickle.dump((sys.path, sys.argv, list(modules), pickle.dumps(main)), order)
            order.seek(0)
            message = [b"!"], [order.fileno(), *descriptors]
            if self._closed:
                raise ValueError("the worker processes have been closed")
            try:
                socket.send_fds(self._line or self._begin(), *message)
            except ConnectionError:
                socket.send_fds(self._begin(), *message)

    def close(self) -> None:
        """Kills the nursery, its workers, and whatever those have started."""
        self._closed = True
        self._end()


# The nursery's side.


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()


def _run_and_exit(main: Callable[[], object]) -> NoReturn:
    status = 1
    try:
        main()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def _on_parents_death(number: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(number))


def _end_all() -> None:
    os.killpg(0, signal.SIGKILL)


def _cause(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"exited with status {code}"
    hint = ", perhaps for lack of memory" if code == -signal.SIGKILL else ""
    return f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"


class _Keeper:
    def __init__(self, line: socket.socket) -> None:
        self.line = line
        self.workers: dict[int, socket.socket] = {}
        self.alarm, self.bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.poll = select.poll()
        self.poll.register(line, select.POLLIN)
        self.poll.register(self.alarm, select.POLLIN)

    def run(self) -> None:
        while True:
            signal.signal(signal.SIGCHLD, lambda *_: None)  # again, since an import can change it
            signal.set_wakeup_fd(self.bell, warn_on_full_buffer=False)
            self.bury()
            ready = dict(self.poll.poll())
            for pid, line in self.workers.items():
                if line.fileno() in ready:
                    self.poll.unregister(line)
                    os.kill(pid, signal.SIGKILL)
            if self.alarm in ready:
                os.read(self.alarm, 4096)
            if self.line.fileno() in ready:
                _, descriptors, *_ = socket.recv_fds(self.line, 1, _MOST_DESCRIPTORS)
                if not descriptors:
                    _end_all()
                self.bear(*descriptors)

    def bear(self, order: int, *descriptors: int) -> None:
        with open(order, "rb") as file:
            sys.path[:], sys.argv[:], modules, main = pickle.load(file)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        for name in modules:
            with contextlib.suppress(Exception):  # the worker meets it again, and reports it
                importlib.import_module(name)
        main = pickle.loads(main)
        _flush()
        gc.freeze()  # or each worker's collector would write to, and so copy, every object
        nursery, pid = os.getpid(), os.fork()
        if not pid:
            _run_and_exit(lambda: self.work(nursery, main, descriptors))
        self.workers[pid] = adopt_socket(descriptors[0])
        self.poll.register(descriptors[0], 0)  # for a hang-up alone
        for descriptor in descriptors[1:]:
            os.close(descriptor)

    def work(self, nursery: int, main: Callable[..., object], descriptors: Iterable[int]) -> None:
        """A worker's life, from the fork on."""
        _on_parents_death(signal.SIGKILL)
        if os.getppid() != nursery:
            os._exit(1)
        signal.set_wakeup_fd(-1)
        for number in signal.SIGCHLD, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)
        for line in self.line, *self.workers.values():
            line.close()
        os.close(self.alarm)
        os.close(self.bell)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        main(*descriptors)

    def bury(self) -> None:
        for pid in list(self.workers):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            with self.workers.pop(pid) as line:
                with contextlib.suppress(KeyError):
                    self.poll.unregister(line)
                with contextlib.suppress(OSError):
                    line.send(DIED + _cause(status).encode(), socket.MSG_DONTWAIT)
                    line.shutdown(socket.SHUT_RDWR)
                    while line.recv(1):  # closing on unread messages would reset the other end
                        pass


def run(line: int, program: int) -> None:
    """The nursery's life."""

    # The signal also comes when just the thread that started this process ends.
    def check_program(*_: object) -> None:
        if os.getppid() != program:
            _end_all()

    # A group of its own spares it Ctrl-C, which is for the program. A session would too, and would
    # make all the workers together count as one for the scheduler.
    os.setpgid(0, 0)
    if os.isatty(0):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, check_program)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    _on_parents_death(signal.SIGHUP)
    check_program()
    with contextlib.suppress(AttributeError):  # workers are killed, and flush nothing then
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    _Keeper(adopt_socket(line)).run()
