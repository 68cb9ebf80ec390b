"""Every source over a root, and what it gives."""

import hashlib
import itertools

import feedline as fl
import numpy as np
from feedline import ops

# Those that need no listing.
NAMED = {
    "text": lambda at, **more: fl.text(
        [f"{at}/{{0..3}}.txt", f"{at}/empty.txt"], shuffle=True, **more
    ),
    "indexed text": lambda at, **more: fl.text(f"{at}/0.txt", index=True, **more),
    "csv": lambda at, **more: fl.csv(f"{at}/{{0..3}}.csv", interleave=2, **more),
    "jsonl": lambda at, **more: fl.jsonl(f"{at}/{{0..3}}.jsonl.gz", **more).shuffle(50),
    "tar": lambda at, **more: fl.tar(f"{at}/{{0..3}}.tar", shuffle=True, **more),
    "indexed tar": lambda at, **more: fl.tar(
        f"{at}/{{0..3}}.tar", index=True, shuffle=True, **more
    ),
    "tfrecord": lambda at, **more: fl.tfrecord(f"{at}/{{0..3}}.tfrecord", **more),
    "raw": lambda at, **more: fl.raw(
        f"{at}/{{0..3}}.raw", columns={"x": "uint8 1000"}, shuffle=True, **more
    ),
    "npy": lambda at, **more: fl.npy([f"{at}/a.npy", f"{at}/{{0..1}}.npz"], shuffle=True, **more),
    "mixed tokens": lambda at, **more: fl.mix(
        [
            fl.tokens(f"{at}/{i}.raw", dtype="uint16", length=700, shuffle=True, **more)
            for i in (0, 1)
        ],
        indexed=True,
    ),
    "parquet": lambda at, **more: fl.parquet(
        f"{at}/{{0..3}}.parquet", shuffle=True, window="256KiB", **more
    ),
    "indexed parquet": lambda at, **more: fl.parquet(f"{at}/0.parquet", index=True, **more),
    "coco": lambda at, **more: fl.coco(f"{at}/coco.json", images=f"{at}/photos", **more),
    "cifar": lambda at, **more: fl.cifar(f"{at}/{{0..3}}.bin", **more),
    "idx": lambda at, **more: fl.idx(f"{at}/images.idx", shuffle=True, **more),
    "records": lambda at, **more: fl.records(
        f"{at}/rows-{{00000..00002}}.feed", shuffle=True, **more
    ),
}

LISTED = {
    "image_folder": lambda at, **more: fl.image_folder(
        f"{at}/photos", shuffle=True, split=[0, 0.9], **more
    )
    .map(ops.decode_image(), ops.random_resized_crop(8))
    .select(["image", "label"]),
    "files": lambda at, **more: fl.files(f"{at}/photos/**/*.jpg", **more).select("data"),
    "globbed records": lambda at, **more: fl.records(f"{at}/rows-*.feed", **more),
    "read_file": lambda at, **more: fl.text(f"{at}/paths.txt", **more).map(
        ops.read_file(at, column="text", **more)
    ),
}

ALL = NAMED | LISTED


def digest(rows):
    total = hashlib.sha256()
    for row in rows:
        for name, value in row.items():
            total.update(
                name.encode()
                + (value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
            )
    return total.hexdigest()


def digest_of(data, **options):
    with fl.Loader(data, **options) as loader:
        return digest(loader)


def assert_same(local, other):
    """In one epoch, on each of 3 ranks, and after a resume from the local one's state."""
    assert digest_of(other) == digest_of(local) != digest([])
    for rank in range(3):
        options = {"rank": rank, "world_size": 3, "remainder": "keep"}
        assert digest_of(other, **options) == digest_of(local, **options)
    with fl.Loader(local) as first, fl.Loader(other) as second:
        rows = iter(first)
        list(itertools.islice(rows, 5))
        second.load_state_dict(first.state_dict())
        assert digest(second) == digest(rows)
