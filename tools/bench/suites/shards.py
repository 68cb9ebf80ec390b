"""The photo recipe from WebDataset shards."""

import io
import pathlib
import tarfile

from harness import Bench

from suites.records import RECIPE

SHARDS_FOR_A_CORE = 2


def write_shards(bench: Bench) -> list[pathlib.Path]:
    folders = sorted(path for path in bench.photos.iterdir() if path.is_dir())
    photos = [(path, label) for label, folder in enumerate(folders) for path in folder.iterdir()]
    paths = [bench.scratch / f"shard-{n}.tar" for n in range(SHARDS_FOR_A_CORE * bench.cores)]
    for number, path in enumerate(paths):
        with tarfile.open(path, "w") as archive:
            for key, (photo, label) in enumerate(photos[number :: len(paths)]):
                for extension, data in (("jpg", photo.read_bytes()), ("cls", b"%d" % label)):
                    member = tarfile.TarInfo(f"{key}.{extension}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
    return paths


def measure(bench: Bench) -> None:
    paths = write_shards(bench)
    spec = bench.spec(
        "pipeline: [tar: {path: 'shard-*.tar', shuffle: true}, shuffle: 1000, "
        f"map: {{ops: [decode_image: {{column: jpg}}, {RECIPE}]}}, select: [image, cls], batch: 64]"
    )
    peer = bench.peer("webdataset", "rows_per_s", "files.py", "web_dataset", bench.cores, *paths)
    bench.compare(
        "Photo recipe from tar shards",
        "images/s",
        lambda: float(bench.feedline("run", spec)["rows_per_s"]),
        {"webdataset": peer},
    )
