"""The training recipe beside libjpeg-turbo's decoding alone: with no seek marks yet, with those of
the first epoch, and with those of a .feed file."""

import json
import re

from harness import Bench, Missing, Result, run_json
from recipes import FLOOR, compare_epochs, floor_on, spec_of


def measure(bench: Bench) -> None:
    words = floor_on(bench.photos)
    if not words:
        raise Missing("it needs JPEG files")
    floor = {FLOOR: lambda: float(run_json(words)["images_per_s"])}
    spec = spec_of(bench, "photos.yaml", bench.photos, 4000 * bench.cores)
    compare_epochs(bench, "The training recipe", spec, floor)

    recipe = spec.read_text(encoding="utf-8")
    (source,) = re.findall(r"image_folder:.*", recipe)
    files, packed = bench.spec(f"pipeline: [{source}]"), bench.scratch / "marked.feed"
    bench.feedline("pack", files, packed)
    records = f"records: {{path: {json.dumps(str(packed))}, shuffle: true}}"
    from_pack = bench.spec(recipe.replace(source, records))
    bench.compare(
        "The training recipe from a .feed file",
        "images/s",
        lambda: float(bench.feedline("run", from_pack)["rows_per_s"]),
        floor,
    )
    marked = packed.stat().st_size
    bench.feedline("pack", files, packed, "--no-marks", "--level=0")
    plain: dict[str, float | None] = {
        "feedline, with the files as they are": packed.stat().st_size / 1e6
    }
    bench.record(Result("That file, with its seek marks", "MB", marked / 1e6, plain, True))
    packed.unlink()
