"""Which part of a dataset's work runs natively, and how Python takes over from there."""

from __future__ import annotations

import contextlib
import operator
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from .. import _sources, ops
from .._dataset import Dataset
from .._errors import Error
from .._figures import Workers
from .._functions import Row
from ._order import as_it_is_now
from ._transforms import Moved, Stays, move, name_of, steps_of

STAGE = "native"
SMALL_BATCH = 128 << 10  # bytes

# torchvision's datasets that keep uint8 images in `data`, and their classes in `targets`.
_IN_MEMORY = ("CIFAR10", "CIFAR100", "FashionMNIST", "KMNIST", "MNIST")

# TIFF is not among them, since Pillow turns it by its orientation.
_READ_ALIKE = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
_LOOKED_AT = 64  # files of a folder


class Part:
    """The native part of a dataset. Its `records` are indices, with any Subset looked through."""

    names: list[str]
    leftovers: list[str]  # what stays in Python, and why
    is_whole = True  # whether `batch` can stand for the items, collated

    def rows(self, records: list[int], workers: Workers) -> Dataset:
        """With a column `place`, a row that is not in its place stands for one that failed."""
        raise NotImplementedError

    def at_once(self, records: list[int]) -> Row | None:
        """A batch's columns, if they are made sooner than they could be had from a thread."""
        return None

    def item(self, record: int, row: Row) -> Any:
        raise NotImplementedError

    def batch(self, records: list[int], columns: Row) -> Any:
        raise NotImplementedError

    def origin(self, record: int) -> str | None:
        return None


class _Tensors(Part):
    def __init__(self, dataset: Any) -> None:
        self.names, self.leftovers = ["TensorDataset"], []
        self._columns = {str(number): it for number, it in enumerate(dataset.tensors)}
        for it in dataset.tensors:
            plain = type(it) is torch.Tensor and it.layout == torch.strided and not it.requires_grad
            if not (plain and it.device.type == "cpu" and it.is_contiguous()):
                raise Stays("only plain, contiguous tensors on the CPU are read natively")
        try:
            _sources.arrays(self._columns)
        except (TypeError, Error) as refusal:
            raise Stays(str(refusal)) from None
        self._row_bytes = sum(it[:1].nbytes for it in dataset.tensors)

    def at_once(self, records: list[int]) -> Row | None:
        if len(records) * self._row_bytes > SMALL_BATCH:
            return None
        chosen = torch.from_numpy(np.array(records, np.int64))
        return {name: it.index_select(0, chosen) for name, it in self._columns.items()}

    def rows(self, records: list[int], workers: Workers) -> Dataset:
        # Copying rows is too little work to be worth a fixed number of threads.
        return _sources.arrays(self._columns, indices=records, name=STAGE)

    def item(self, record: int, row: Row) -> Any:
        return tuple(it[record] for it in self._columns.values())

    def batch(self, records: list[int], columns: Row) -> Any:
        return [columns[name] for name in self._columns]


class _Images(Part):
    """A dataset of torchvision's that gives `transform(a PIL image), target_transform(target)`."""

    def __init__(self, dataset: Any, channels: int) -> None:
        self.names, self.leftovers = [name_of(dataset)], []
        self._moved, self._rest = Moved(channels), list(steps_of(dataset.transform))
        while self._rest and not self.leftovers:
            try:
                self._moved = move(self._rest[0], self._moved)
                self.names.append(name_of(self._rest.pop(0)))
            except Stays as reason:
                first, *later = map(name_of, self._rest)
                self.leftovers = [f"{first}: {reason}"]
                self.leftovers += [f"{name}: it comes after {first}" for name in later]
        if not (self._moved.pixels or self._moved.is_tensor):
            why = self.leftovers[0] if self.leftovers else "it has none"
            raise Stays(f"its first transform is not native ({why})")
        self.is_whole = self._moved.is_tensor and not self._rest
        self._target_transform = dataset.target_transform
        if self._target_transform is not None:
            self.leftovers.append("target_transform: it is a Python function")

    def _stored_target(self, record: int) -> Any:
        raise NotImplementedError

    def _target(self, record: int) -> Any:
        target = self._stored_target(record)
        return target if self._target_transform is None else self._target_transform(target)

    def item(self, record: int, row: Row) -> Any:
        from PIL import Image
        from torchvision import tv_tensors

        pixels = row["image"]
        image: Any
        if not self._moved.is_tensor:
            image = Image.fromarray(pixels[..., 0] if self._moved.channels == 1 else pixels)
        else:
            image = (tv_tensors.Image if self._moved.is_tagged else torch.as_tensor)(pixels)
        for transform in self._rest:
            image = transform(image)
        return image, self._target(record)

    def batch(self, records: list[int], columns: Row) -> Any:
        targets: Any = tuple(map(self._target, records))  # strings stay in what they come in
        return [columns["image"], torch.utils.data.default_collate(targets)]


def _is_deep_gray(path: str) -> bool:
    if not path.lower().endswith(".png"):
        return False
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(26)[24:] == b"\x10\0"  # the depth and the colour type
    return False


class _Folder(_Images):
    def __init__(self, dataset: Any) -> None:
        vision = sys.modules["torchvision"]
        readers = vision.datasets.folder.default_loader, vision.datasets.folder.pil_loader
        if dataset.loader not in readers or vision.get_image_backend() != "PIL":
            raise Stays("it has a loader of its own")
        super().__init__(dataset, 3)
        self._samples = list(dataset.samples)
        paths = [os.fsdecode(sample[0]) for sample in self._samples]
        for path in paths:
            if not path.lower().endswith(_READ_ALIKE):
                raise Stays(f"Pillow may read a file such as {path} in its own way")
        for path in paths[:: len(paths) // _LOOKED_AT + 1]:
            if _is_deep_gray(path):
                raise Stays(f"Pillow clips 16-bit grey, as in {path}, where feedline scales it")

    def rows(self, records: list[int], workers: Workers) -> Dataset:
        paths = [os.fsencode(self._samples[record][0]) for record in records]
        files = _sources.arrays({"path": paths, "place": np.arange(len(paths))}, name="files")
        read = ops.read_file(output="image"), ops.decode_image(exif=False)
        return files.map(
            *read, *self._moved.ops(), name=STAGE, workers=workers, on_error="replace"
        ).drop("path")

    def _stored_target(self, record: int) -> Any:
        return self._samples[record][1]

    def origin(self, record: int) -> str:
        return os.fsdecode(self._samples[record][0])


class _InMemory(_Images):
    def __init__(self, dataset: Any, persists: bool) -> None:
        data = np.asarray(dataset.data)
        self._is_gray = not name_of(dataset).startswith("CIFAR")
        self._data = data[..., None] if self._is_gray else data
        shape = self._data.shape
        if data.dtype != np.uint8 or shape[3:] != (1 if self._is_gray else 3,):
            raise Stays("its data has another type or shape than torchvision gave it")
        self._data = np.ascontiguousarray(self._data)
        super().__init__(dataset, shape[3])
        self._targets = as_it_is_now(dataset.targets)
        if persists:  # as the workers' targets stay what they are now, so must the images
            self._data = self._data.copy()

    def rows(self, records: list[int], workers: Workers) -> Dataset:
        images = _sources.arrays({"image": self._data}, indices=records, name="images")
        return images.map(*self._moved.ops(), name=STAGE, workers=workers)

    def _stored_target(self, record: int) -> Any:
        return int(self._targets[record]) if self._is_gray else self._targets[record]


def _part_of(dataset: Any, collates: bool, persists: bool) -> Part:
    kind = type(dataset)
    if kind is torch.utils.data.TensorDataset:
        if not collates:
            raise Stays("collate_fn needs its items one by one")
        return _Tensors(dataset)
    if kind.__module__.startswith("torchvision.datasets."):
        home = getattr(kind.__getitem__, "__globals__", {}).get("__name__", "")
        if not home.startswith("torchvision.datasets."):
            raise Stays("its __getitem__ has been replaced")
        if kind.__name__ in ("ImageFolder", "DatasetFolder"):
            return _Folder(dataset)
        if kind.__name__ in _IN_MEMORY:
            return _InMemory(dataset, persists)
    raise Stays("it is not one of the very classes that have a native form")


class Plan:
    """Made from a DataLoader's dataset as it is now. `part` is None if nothing is native."""

    def __init__(self, loader: Any) -> None:
        dataset = loader.dataset
        self._subsets: list[Sequence[int]] = []
        while type(dataset) is torch.utils.data.Subset:
            self._subsets.append(dataset.indices)
            dataset = dataset.dataset
        collates = loader.collate_fn is torch.utils.data.default_collate
        self.part: Part | None = None
        try:
            if not loader.native:
                raise Stays("native is False")
            if loader.batch_sampler is None:
                raise Stays("batch_size is None")
            self.part = _part_of(dataset, collates, loader.persistent_workers)
            # The images are chosen here and the targets in a worker, so both need the same.
            self._subsets = [*map(as_it_is_now, self._subsets)]
            self._leftovers = [*self.part.leftovers]
        except Stays as reason:
            self._leftovers = [f"{name_of(dataset)}: {reason}"]
        if not collates and loader.batch_sampler is not None:
            self._leftovers.append(f"{name_of(loader.collate_fn)}: it is the collate_fn")
        self.is_whole = bool(self.part and self.part.is_whole and collates)
        self._skips_init = bool(self.is_whole and loader.worker_init_fn and loader.num_workers)

    def records(self, indices: Iterable[Any]) -> list[int]:
        for subset in self._subsets:
            indices = map(subset.__getitem__, indices)
        chosen = [*indices]
        if isinstance(self.part, _Tensors) and chosen and np.ndim(chosen[0]):
            raise TypeError("an index with an axis, as from nonzero(), adds one to the item")
        return [*map(operator.index, chosen)]

    def record(self, index: Any) -> int:
        return self.records([index])[0]

    def text(self, processes: int) -> str:
        lines = [f"Native: {', '.join(self.part.names)}"] if self.part else []
        if self._skips_init:
            lines.append("worker_init_fn is not called, since no process is needed")
        if self._leftovers:
            apart = processes and not self.is_whole
            where = (
                f"{processes} worker process{'es' * (processes > 1)}" if apart else "this process"
            )
            lines += [f"Python, in {where}:", *(f"  {line}" for line in self._leftovers)]
        return "\n".join(lines)
