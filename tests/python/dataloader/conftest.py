import os

import numpy as np
import pytest

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(os.path.dirname(__file__)):
            item.add_marker(
                pytest.mark.filterwarnings("ignore:.*(fork|worker processes|pin_memory)")
            )


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Twelve smooth pictures of several sizes, formats and modes, in three classes."""
    image = pytest.importorskip("PIL.Image")
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number in range(12):
        coarse = image.fromarray(rng.integers(0, 256, (4, 5, 3), dtype=np.uint8))
        picture = coarse.resize((48 + 3 * number, 60 - number), image.BICUBIC)
        exif = image.Exif()
        exif[0x0112] = 6  # an orientation, which torchvision ignores
        path = folder / "abc"[number % 3] / f"{number}.{'jpg' if number % 2 else 'png'}"
        path.parent.mkdir(exist_ok=True)
        picture.convert({4: "P", 5: "L", 6: "RGBA"}.get(number, "RGB")).save(path, exif=exif)
    return folder
