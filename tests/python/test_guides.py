"""The code of the guides runs."""

import re

import feedline as fl
import numpy as np
import pytest
from feedline import _options


@pytest.fixture
def run_guide(root, tmp_path, monkeypatch):
    image = pytest.importorskip("PIL.Image")
    for label, name in enumerate(["cat", "dog"]):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(3):
            photo = image.new("RGB", (40, 30), (200 * label, 90, 30))
            photo.save(tmp_path / "photos" / name / f"{number}.png")
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {}
        for code in re.findall(r"^```python\n(.*?)^```", (root / page).read_text(), re.M | re.S):
            exec(code, names)
        return names

    return run


@pytest.mark.skipif(("model", "model") not in _options.ENTRIES, reason="no trainer")
def test_the_python_guide(run_guide):
    names = run_guide("docs/python.md")
    assert names["data"].classes == ["cat", "dog"]
    assert names["batch"]["image"].shape == (6, 3, 224, 224)
    assert len(list(fl.Loader(names["noisy"]))) == 5
    assert len(names["model"].history) == 2


def test_the_guide_to_processes(run_guide):
    drawn = run_guide("docs/processes.md")["batch"]["x"] - np.arange(900, 1000)
    assert len(set(drawn)) == 100 and drawn.min() >= 0 and drawn.max() < 1


@pytest.mark.filterwarnings("ignore:.*worker processes")
def test_both_sides_of_the_dataloader_guide_give_the_same_rows(run_guide):
    pytest.importorskip("torchvision")
    names = run_guide("docs/dataloader.md")
    (kept,) = fl.Loader(names["kept"], columns=("image", "label"))
    images, labels = names["images"].numpy(), names["labels"].numpy()
    np.testing.assert_allclose(images[labels.argsort()], kept[0][kept[1].argsort()], atol=1e-5)
