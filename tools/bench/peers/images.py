"""Images per second of a peer loader on the ImageNet recipes.

Training: JPEG files in class folders, shuffled, a random resized crop to 224 with antialiased
bilinear filtering, a random flip, normalize, CHW float32. Validation: a resize to 256 and a center
crop in place of the random steps. Memory is the proportional set size of the whole process tree.
"""

import argparse
import ctypes
import itertools
import json
import os
import pathlib
import random
import sys
import time
from collections.abc import Iterable
from typing import Any

from proc import family, kibibytes

MEAN, STD, SIZE = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 224
WORKERS = len(os.sched_getaffinity(0))


def labelled_files(folder: pathlib.Path) -> list[tuple[str, int]]:
    classes = sorted(path for path in folder.iterdir() if path.is_dir())
    return [(str(f), n) for n, c in enumerate(classes) for f in sorted(c.rglob("*.[jJ][pP]*[gG]"))]


def torch_loader(job: argparse.Namespace, t: Any, last: list[Any], **more: Any) -> Iterable[Any]:
    from torch.utils import data
    from torchvision import datasets

    training = [t.RandomResizedCrop(SIZE), t.RandomHorizontalFlip()]
    steps = [t.Resize(256), t.CenterCrop(SIZE)] if job.validation else training
    dataset = datasets.ImageFolder(job.folder, t.Compose(steps + last), **more)
    sampler = data.RandomSampler(dataset, num_samples=10**7)
    loader: Iterable[Any] = data.DataLoader(
        dataset, job.batch, sampler=sampler, num_workers=WORKERS
    )
    return loader


def torch_pillow(job: argparse.Namespace) -> Iterable[Any]:
    """The loader of PyTorch's ImageNet example."""
    from torchvision import transforms

    return torch_loader(job, transforms, [transforms.ToTensor(), transforms.Normalize(MEAN, STD)])


def torch_v2(job: argparse.Namespace) -> Iterable[Any]:
    """torchvision's own advice for speed: its decoder, uint8 tensors and the v2 transforms."""
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    last = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    return torch_loader(job, v2, last, loader=lambda path: io.decode_image(path, "RGB"))


def tf_data(job: argparse.Namespace) -> Iterable[Any]:
    """With its fused decode and crop. No antialiasing, and HWC: less work than the recipe."""
    import tensorflow as tf

    def prepare(path: Any, label: Any) -> Any:
        data = tf.io.read_file(path)
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(data),
            tf.zeros([0, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=(3 / 4, 4 / 3),
            area_range=(0.08, 1),
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        image = tf.io.decode_and_crop_jpeg(data, tf.concat([begin[:2], size[:2]], 0), channels=3)
        image = tf.image.resize(tf.image.random_flip_left_right(image), (SIZE, SIZE))
        return (image - tf.constant(MEAN) * 255) / (tf.constant(STD) * 255), label

    files = labelled_files(job.folder)
    rows = tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*files, strict=True))))
    rows = rows.shuffle(len(files)).repeat().map(prepare, WORKERS)
    batches: Iterable[Any] = rows.batch(job.batch).prefetch(2)
    return batches


def dali_cpu(job: argparse.Namespace) -> Iterable[Any]:
    """NVIDIA DALI's CPU operators, with its fused decode and crop."""
    from nvidia.dali import fn, pipeline_def, types

    def recipe() -> Any:
        data, label = fn.readers.file(file_root=str(job.folder), random_shuffle=True)
        image = fn.decoders.image_random_crop(data, device="cpu", random_area=(0.08, 1))
        image = fn.resize(image, size=(SIZE, SIZE), interp_type=types.INTERP_LINEAR, antialias=True)
        image = fn.crop_mirror_normalize(
            image,
            mirror=fn.random.coin_flip(),
            output_layout="CHW",
            dtype=types.FLOAT,
            mean=[255 * mean for mean in MEAN],
            std=[255 * std for std in STD],
        )
        return image, label

    pipe = pipeline_def(recipe, batch_size=job.batch, num_threads=WORKERS, device_id=None)()
    pipe.build()
    return iter(pipe.run, None)


def spdl(job: argparse.Namespace) -> Iterable[Any]:
    """Threads around FFmpeg, which also crops, scales and flips. It stops at HWC uint8, since
    SPDL's own examples normalize on the GPU: less work than the recipe."""
    from spdl import io
    from spdl.pipeline import PipelineBuilder

    # Its wheel does not look for FFmpeg in a conda environment. This part loads all the others.
    for library in pathlib.Path(sys.prefix).glob("lib/libavdevice.so"):
        ctypes.CDLL(str(library))

    def decode(path: str) -> Any:
        area, ratio = random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        size = f"'min(iw,sqrt(iw*ih*{area * ratio}))':'min(ih,sqrt(iw*ih*{area / ratio}))'"
        steps = [
            f"crop={size}:(iw-ow)*{random.random()}:(ih-oh)*{random.random()}",
            f"scale={SIZE}:{SIZE}:flags=bilinear",
            "format=rgb24",
            *["hflip"] * random.randrange(2),
        ]
        return io.decode_packets(io.demux_image(path), filter_desc=",".join(steps))

    paths = [path for path, _ in labelled_files(job.folder)]
    builder = PipelineBuilder().add_source(random.choices(paths, k=10**5))
    builder = builder.pipe(decode, concurrency=WORKERS).aggregate(job.batch)
    builder = builder.pipe(lambda frames: io.to_numpy(io.convert_frames(frames)))
    pipeline = builder.add_sink(3).build(num_threads=WORKERS, max_failures=0)
    with pipeline.auto_stop():
        yield from pipeline.get_iterator()


def mindspore(job: argparse.Namespace) -> Iterable[Any]:
    """MindSpore's dataset engine, with its fused decode and crop in one map. No antialiasing."""
    from mindspore import dataset
    from mindspore.dataset import vision

    steps = [
        vision.RandomCropDecodeResize(SIZE),
        vision.RandomHorizontalFlip(),
        vision.Normalize([255 * mean for mean in MEAN], [255 * std for std in STD]),
        vision.HWC2CHW(),
    ]
    rows = dataset.ImageFolderDataset(str(job.folder), shuffle=True, num_parallel_workers=WORKERS)
    rows = rows.map(steps, "image", num_parallel_workers=WORKERS).repeat(1000).batch(job.batch)
    batches: Iterable[Any] = rows.create_tuple_iterator(num_epochs=1, output_numpy=True)
    return batches


PEERS = {p.__name__: p for p in (torch_pillow, torch_v2, tf_data, dali_cpu, spdl, mindspore)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--validation", action="store_true", help="only for PyTorch")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=12, help="batches to time, for each core")
    job = parser.parse_args()

    launched = time.perf_counter()
    batches = iter(PEERS[job.peer](job))
    next(batches)
    first_batch = time.perf_counter() - launched
    # DataLoader's workers finish their batches together, so only whole rounds of them are timed.
    for _ in itertools.islice(batches, 2 * WORKERS - 1):
        pass
    start = time.perf_counter()
    count = sum(1 for _ in itertools.islice(batches, job.rounds * WORKERS))
    rate = count * job.batch / (time.perf_counter() - start)
    memory = sum(kibibytes(it / "smaps_rollup", "Pss") for it in family()) / 1024
    print(json.dumps({"images_per_s": rate, "first_batch_s": first_batch, "memory_mib": memory}))


if __name__ == "__main__":
    main()
