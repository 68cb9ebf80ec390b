"""An install into a new environment, away from the checkout.

It takes minutes and the package index, so it runs only when FEED_TEST_INSTALL says what to install:
a wheel from tools/wheel, or git+file://$PWD. FEED_TEST_PYTHON may name another interpreter.
"""

import contextlib
import json
import os
import subprocess
import sys

import pytest
import servers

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
TABLE = """
import feedline as fl, sys
print([int(row["n"]) for row in fl.Loader(fl.parquet(sys.argv[1]))])
"""

pytestmark = pytest.mark.skipif(
    "FEED_TEST_INSTALL" not in os.environ, reason="needs FEED_TEST_INSTALL"
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a program of the new environment."""
    folder = tmp_path_factory.mktemp("venv")

    def run(program, *words):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        words = [folder / "bin" / program, *words]
        return subprocess.check_output(words, env=environment, text=True).strip()

    python = os.getenv("FEED_TEST_PYTHON", sys.executable)
    subprocess.run([python, "-m", "venv", folder], check=True)
    run("pip", "install", "--quiet", os.environ["FEED_TEST_INSTALL"])
    return run


def test_the_photo_recipe_and_the_command_run(installed, in_empty_folder, tmp_path):
    image = pytest.importorskip("PIL.Image")
    for number, kind in enumerate(["jpg", "png", "webp", "tif", "avif", "jxl"]):
        folder = tmp_path / "photos" / f"class-{number % 2}"
        folder.mkdir(parents=True, exist_ok=True)
        photo = image.new("RGB", (64, 48), (40 * number, 0, 0))
        if encoder := {"avif": "avifenc", "jxl": "cjxl"}.get(kind):
            photo.save("photo.png")
            subprocess.run([encoder, "photo.png", folder / f"photo.{kind}"], check=True)
        else:
            photo.save(folder / f"photo.{kind}")
    (tmp_path / "spec.yaml").write_text(SPEC)
    assert installed("python", "-c", RECIPE) == "[(4, 3, 224, 224), (2, 3, 224, 224)] 6"
    assert json.loads(installed("feedline", "run", "spec.yaml", "--json"))["rows"] == 6


def test_parquet_is_read_from_a_web_server(installed, in_empty_folder, tmp_path):
    table = pytest.importorskip("pyarrow").table({"n": range(1000)})
    pytest.importorskip("pyarrow.parquet").write_table(table, "a.parquet", row_group_size=300)
    data = (tmp_path / "a.parquet").read_bytes()
    with contextlib.closing(servers.Server(lambda it: it.answer(200, body=data))) as server:
        url = f"{server.url}/a.parquet"
        assert installed("python", "-c", TABLE, url) == str(list(range(1000)))
        assert json.loads(installed("feedline", "run", url, "--json"))["rows"] == 1000
