"""Objects on their way between the program and its worker processes.

A pickled object is a list of *parts*: the pickle, and then the memory of each large array or tensor
in it. Parts are laid out in shared memory, where the other side's arrays use them in place.
"""

import contextlib
import ctypes
import functools
import io
import marshal
import mmap
import os
import pickle
import struct
import sys
import traceback
import types
import weakref
from typing import Any

import numpy as np

Parts = list[memoryview]

_ALIGNMENT = 64
_SMALL = 4096  # an array of fewer bytes stays inside the pickle
_BLOCK = 1 << 20
_MFD_CLOEXEC = 1
_REPEATABLE_MARSHAL = 2  # the bytes of later versions depend on reference counts

# A class of __main__ goes to a process by value. It comes back by its number, since unpickling
# it again would replace the methods of the program's own class.
_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_numbers: dict[type, int] = {}


def _class_of(number: int) -> type:
    return _classes[number]


def _tensor_of(data: Any, dtype: Any, shape: tuple[int, ...], axes: list[int]) -> Any:
    return sys.modules["torch"].from_numpy(np.asarray(data)).view(dtype).view(shape).permute(axes)


def _reduce_tensor(torch: Any, tensor: Any) -> Any:
    """PyTorch's own way copies a tensor's whole storage, several times."""
    plain = tensor.layout == torch.strided and tensor.device.type == "cpu" and not tensor.is_nested
    if not plain or tensor.requires_grad or tensor.is_quantized or vars(tensor):
        return NotImplemented
    if not tensor.numel():
        return functools.partial(torch.empty, tensor.shape, dtype=tensor.dtype), ()
    axes = list(range(tensor.dim()))
    order = axes if tensor.is_contiguous() else sorted(axes, key=lambda it: -tensor.stride(it))
    dense = tensor.permute(order).resolve_conj().resolve_neg().contiguous()
    data = dense.as_strided((dense.numel(),), (1,)).view(torch.uint8).numpy()
    return _tensor_of, (data, tensor.dtype, tuple(dense.shape), [order.index(it) for it in axes])


def _mapped(path: str, mode: Any, start: int, *layout: Any) -> Any:
    shape, dtype, strides = layout
    return np.ndarray(shape, dtype, np.memmap(path, mode=mode), start, strides).view(np.memmap)


def _reduce_mapped(array: Any) -> Any:
    """An array that lies in a file is opened again, however large it is."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not isinstance(whole, np.memmap) or not whole.filename or whole.mode == "c":
        return NotImplemented
    if not os.path.exists(whole.filename) or not array.size:
        return NotImplemented
    start = whole.offset + array.ctypes.data - whole.ctypes.data
    mode = "r" if whole.mode == "r" else "r+"
    return _mapped, (
        os.fspath(whole.filename),
        mode,
        start,
        array.shape,
        array.dtype,
        array.strides,
    )


def _reduce(value: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch and type(value) is torch.Tensor:
        return _reduce_tensor(torch, value)
    if isinstance(value, type) and value in _numbers:
        return _class_of, (_numbers[value],)
    return NotImplemented


class _Pickler(pickle.Pickler):
    reducer_override = staticmethod(_reduce)  # type: ignore[assignment]


def _dump(kind: Any, *values: Any) -> Parts:
    file, large = io.BytesIO(), []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if raw.nbytes >= _SMALL:
            large.append(raw)
        return raw.nbytes < _SMALL

    kind(file, protocol=5, buffer_callback=is_small).dump(values)
    return [file.getbuffer(), *large]


def dump(value: Any) -> Parts:
    """For data. Functions and classes go by name."""
    return _dump(_Pickler, value)


def dump_code(value: Any) -> tuple[Parts, list[str]]:
    """For what may hold lambdas, closures and classes of __main__. Also gives the modules that
    loading it will import."""
    import cloudpickle

    modules: dict[str, None] = {}
    classes: dict[int, type] = {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, types.CodeType):  # cloudpickle would drop the name of its file
                return marshal.loads, (marshal.dumps(value, _REPEATABLE_MARSHAL),)
            if isinstance(value, types.ModuleType):
                modules[value.__name__] = None
            elif isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
                modules[value.__module__] = None
            reduced = _reduce_mapped(value) if isinstance(value, np.ndarray) else _reduce(value)
            if reduced is NotImplemented:
                reduced = super().reducer_override(value)
                if isinstance(value, type) and reduced is not NotImplemented:
                    _classes[id(value)] = value
                    classes.setdefault(id(value), value)
            return reduced

    parts = _dump(Pickler, value, classes)  # `classes` is full by the time that its turn comes
    return parts, [name for name in modules if name in sys.modules and name != "__main__"]


def load(parts: Parts) -> Any:
    value, *classes = pickle.loads(parts[0], buffers=parts[1:])
    for numbered in classes:
        _numbers.update({kind: number for number, kind in numbered.items()})
    return value


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _address(memory: Any) -> int:
    return int(np.frombuffer(memory, np.uint8).ctypes.data)


class Layout:
    """A table of the parts' places and sizes, and then the parts. It may come after a `head`, which
    is how the memory begins already; parts that lie in that stay where they are."""

    def __init__(self, parts: Parts, head: Any = b"") -> None:
        self.start = len(head)
        self.size = self.start + aligned(8 + 16 * len(parts))
        self.pieces: list[tuple[int, memoryview]] = []
        table, base = [len(parts)], _address(head) if head else None
        for part in parts:
            place = -1 if base is None else _address(part) - base
            if not 0 <= place < self.start:
                place, self.size = self.size, self.size + aligned(part.nbytes)
                self.pieces.append((place, part))
            table += place, part.nbytes
        self.pieces.insert(0, (self.start, memoryview(struct.pack(f"{len(table)}Q", *table))))

    def write(self, memory: Any) -> None:
        whole = np.frombuffer(memory, np.uint8)
        for place, piece in self.pieces:
            whole[place : place + piece.nbytes] = np.frombuffer(piece, np.uint8)  # without the GIL


def parts_in(memory: Any, start: int = 0) -> Parts:
    view = memoryview(memory)
    (count,) = struct.unpack_from("Q", view, start)
    table = struct.iter_unpack("2Q", view[start + 8 :][: 16 * count])
    return [view[place : place + size] for place, size in table]


def memory_file(size: int) -> int:
    """A descriptor of memory with no name. Many builds of Python lack os.memfd_create."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"feedline", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.ftruncate(descriptor, size)
    return descriptor


class Snapshot:
    """An object as it is now, in a file in memory. All processes share the pages of its arrays."""

    def __init__(self, parts: Parts, modules: list[str]) -> None:
        self.modules = modules
        layout = Layout(parts)
        self.descriptor = memory_file(layout.size)
        weakref.finalize(self, os.close, self.descriptor)
        with mmap.mmap(self.descriptor, 0) as memory:
            layout.write(memory)

    def holds(self, parts: Parts) -> bool:
        for place, piece in Layout(parts).pieces:
            for start in range(0, piece.nbytes, _BLOCK):
                block = piece[start : start + _BLOCK].tobytes()
                if os.pread(self.descriptor, len(block), place + start) != block:
                    return False
        return True


def load_snapshot(descriptor: int) -> Any:
    return load(parts_in(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)))


class _Bytes(_Pickler):
    @classmethod
    def of(cls, value: Any) -> bytes | None:
        with contextlib.suppress(Exception), io.BytesIO() as file:
            cls(file, protocol=5).dump(value)
            return file.getvalue()
        return None


def dump_exception(exception: BaseException) -> bytes:
    """An exception with the lines of its traceback, and the same for those that led to it."""
    chain: list[BaseException] = []
    link: BaseException | None = exception
    while link is not None and not any(link is seen for seen in chain):
        chain.append(link)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    links = []
    for link in chain:
        kind, steps = type(link), traceback.walk_tb(link.__traceback__)
        lines = [(frame.f_code.co_filename, frame.f_code.co_name, line) for frame, line in steps]
        ways = _Bytes.of(link), _Bytes.of(kind), kind.__name__, str(link)
        links.append((ways, lines, link.__cause__ is not None))
    return pickle.dumps(links)


def _revive(whole: bytes, kind: bytes, name: str, text: str) -> Any:
    """Many exceptions do not survive pickling, such as those with two arguments to __init__."""
    with contextlib.suppress(Exception):
        if str(exception := pickle.loads(whole)) == text:
            return exception
    with contextlib.suppress(Exception):
        own = pickle.loads(kind)
        if str(exception := own.__new__(own, text)) == text:
            return exception
    return type(name, (Exception,), {})(text)


def _frame_at(file: str, function: str, line: int) -> Any:
    code = (lambda: (yield)).__code__
    code = code.replace(co_filename=file, co_name=function, co_firstlineno=line)
    return types.FunctionType(code, {})().gi_frame


def load_exception(data: bytes) -> BaseException:
    earlier = None
    for ways, lines, caused in reversed(pickle.loads(data)):
        exception: BaseException = _revive(*ways)
        step = None
        for file, function, line in reversed(lines):
            step = types.TracebackType(step, _frame_at(file, function, line or 0), -1, line or 0)
        setattr(exception, "__cause__" if caused else "__context__", earlier)
        earlier = exception.with_traceback(step)
    assert earlier is not None
    return earlier
