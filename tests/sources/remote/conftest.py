"""One folder of data for every source, and the servers that have it."""

import contextlib
import gzip
import io
import json
import os
import shutil
import struct
import tarfile
import zipfile

import feedline as fl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from PIL import Image

ODD_NAMES = ["a b", "c+d", "e=f&g", "50%25", "ü日本"]


def write_data(folder, root):
    rng = np.random.default_rng(0)
    photos = []
    for number in range(30):
        path = folder / "photos" / ODD_NAMES[number % 5] / f"{ODD_NAMES[number % 3]} {number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (200, 300, 3), np.uint8)).save(path)
        photos.append(path)
    for part in range(4):
        words = [rng.bytes(int(rng.integers(400))).hex() for _ in range(1500)]
        (folder / f"{part}.txt").write_text("\n".join(words))
        (folder / f"{part}.csv").write_text(
            "n,word\n" + "".join(f"{n},x{it}\n" for n, it in enumerate(words))
        )
        lines = "".join(json.dumps({"word": it}) + "\n" for it in words)
        (folder / f"{part}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
        table = pa.table({"n": range(len(words)), "word": words})
        pq.write_table(
            table,
            folder / f"{part}.parquet",
            row_group_size=[1500, 200][part % 2],
            data_page_size=8000,
            write_batch_size=10,
            use_dictionary=False,
        )
        (folder / f"{part}.raw").write_bytes(rng.bytes(1000 * 300))
        (folder / f"{part}.bin").write_bytes(b"".join(b"\1" + rng.bytes(3072) for _ in range(20)))
        shutil.copy(root / "tests/sources/formats/boxes.tfrecord", folder / f"{part}.tfrecord")
        with tarfile.open(folder / f"{part}.tar", "w") as archive:
            for key, photo in enumerate(photos[part::2]):
                archive.add(photo, f"{key}.jpg")
    np.save(folder / "a.npy", rng.random((50, 7)))
    np.savez(folder / "0.npz", x=rng.random((9, 50)).T, y=rng.random(50))
    np.savez_compressed(folder / "1.npz", x=rng.random((50, 9)), y=rng.random(50))
    (folder / "images.idx").write_bytes(struct.pack(">4I", 0x803, 90, 8, 8) + rng.bytes(90 * 64))
    paths = [str(photo.relative_to(folder)) for photo in photos]
    (folder / "paths.txt").write_text("\n".join(paths), "utf-8")
    images = [{"id": i, "file_name": name.removeprefix("photos/")} for i, name in enumerate(paths)]
    boxes = [{"image_id": i % 9, "category_id": i, "bbox": [i, 1, 2, 3]} for i in range(30)]
    (folder / "coco.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    (folder / "empty.txt").touch()
    fl.text(folder / "[0-3].txt").save(folder / "rows.feed", shard_rows=2000)


@pytest.fixture(scope="session")
def data(tmp_path_factory, root):
    folder = tmp_path_factory.mktemp("remote") / "data"
    folder.mkdir()
    write_data(folder, root)
    for name, method in ("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED):
        files = sorted(path for path in folder.rglob("*") if path.suffix != ".zip")
        with zipfile.ZipFile(folder / f"{name}.zip", "w", method) as archive:
            for path in reversed(files):
                archive.write(path, "inside" / path.relative_to(folder))
    with zipfile.ZipFile(folder / "outer.zip", "w") as archive:
        archive.write(folder / "deflated.zip", "inner.ZIP")
    return folder


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    """Nothing of the machine's own settings, and no way to another host."""
    for name in os.environ:
        if name.upper().startswith(("AWS_", "HF_", "FEEDLINE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in "AWS_ENDPOINT_URL", "HF_ENDPOINT":
        monkeypatch.setenv(name, "http://127.0.0.1:1")
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "HF_HOME":
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture
def closing():
    """Closes a server when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(contextlib.closing(server))


def need(name):
    if not servers.find(name):
        pytest.skip(f"needs {name}")


@pytest.fixture(scope="session")
def nginx(tmp_path_factory, data):
    need("nginx")
    with contextlib.closing(servers.nginx(tmp_path_factory.mktemp("nginx"), data)) as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory, data):
    """Its region is not the one that a client tries first."""
    need("minio")
    boto3 = pytest.importorskip("boto3")
    with contextlib.closing(servers.minio(tmp_path_factory.mktemp("minio"), "eu-west-3")) as server:
        session = boto3.Session(servers.KEY, servers.SECRET, region_name="eu-west-3")
        server.client = session.client("s3", endpoint_url=server.url)
        server.sts = session.client("sts", endpoint_url=server.url)
        server.client.create_bucket(Bucket="bucket")
        for path in data.rglob("*.*"):
            key = f"my data/{path.relative_to(data)}"
            server.client.put_object(Bucket="bucket", Key=key, Body=io.BytesIO(path.read_bytes()))
        yield server


@pytest.fixture
def s3(minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", servers.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", servers.SECRET)
    return "s3://bucket/my data"


@pytest.fixture
def hub(data, closing, monkeypatch):
    storage = closing(servers.Server(servers.serve_files))
    server = closing(
        servers.Hub({"main": data, "refs/convert/parquet": data / "photos"}, storage.url)
    )
    server.storage_server = storage
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_TOKEN", server.TOKEN)
    return server
