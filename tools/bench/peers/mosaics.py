"""Makes 12-megapixel JPEG files as mosaics of small photos: mosaics.py PHOTOS OUT COUNT.

Unlike an enlarged photo, a mosaic has detail at every pixel, so its file is as large as a phone's.
"""

import itertools
import pathlib
import sys

from PIL import Image

TILE, ACROSS = (504, 378), 8


def main() -> None:
    photos = itertools.cycle(sorted(pathlib.Path(sys.argv[1]).glob("*/*")))
    for number in range(int(sys.argv[3])):
        mosaic = Image.new("RGB", (TILE[0] * ACROSS, TILE[1] * ACROSS))
        for y, x in itertools.product(range(ACROSS), repeat=2):
            mosaic.paste(Image.open(next(photos)).resize(TILE), (x * TILE[0], y * TILE[1]))
        mosaic.save(pathlib.Path(sys.argv[2], f"{number}.jpg"), quality=90)


if __name__ == "__main__":
    main()
