"""An install into a new environment, away from the checkout.

It takes minutes and the package index, so it runs only when FEED_TEST_INSTALL says what to install:
a wheel from tools/wheel, or git+file://$PWD. FEED_TEST_PYTHON may name another interpreter.
"""

import json
import os
import subprocess
import sys

import pytest

RECIPE = """
import feedline as fl
from feedline import layers, ops

data = fl.image_folder("photos", shuffle=True).map(
    ops.decode_image(),
    ops.random_resized_crop(224),
    ops.random_horizontal_flip(),
    ops.normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
    lambda row: row,
).batch(4)
model = fl.Model(
    [layers.global_avg_pool(), layers.fully_connected(2)], optimizer=fl.optimizers.sgd(), train=data
)
model.compile()
print([batch["image"].shape for batch in fl.Loader(data)], model.run()[0].train.rows)
"""
SPEC = "pipeline: [image_folder: photos, map: [decode_image, resize: [8, 8]], batch: 4]"


@pytest.mark.skipif("FEED_TEST_INSTALL" not in os.environ, reason="needs FEED_TEST_INSTALL")
def test_the_photo_recipe_and_the_command_run(tmp_path):
    image = pytest.importorskip("PIL.Image")
    for number in range(6):
        folder = tmp_path / "photos" / f"class-{number % 2}"
        folder.mkdir(parents=True, exist_ok=True)
        image.new("RGB", (64, 48), (40 * number, 0, 0)).save(folder / f"{number}.jpg")
    (tmp_path / "spec.yaml").write_text(SPEC)

    def run(*words, cwd=tmp_path):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(words, cwd=cwd, env=environment, text=True).strip()

    programs = tmp_path / "venv" / "bin"
    run(os.getenv("FEED_TEST_PYTHON", sys.executable), "-m", "venv", "venv")
    run(programs / "pip", "install", "--quiet", os.environ["FEED_TEST_INSTALL"], cwd=None)
    assert run(programs / "python", "-c", RECIPE) == "[(4, 3, 224, 224), (2, 3, 224, 224)] 6"
    assert json.loads(run(programs / "feedline", "run", "spec.yaml", "--json"))["rows"] == 6
