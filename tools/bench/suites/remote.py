"""The photo recipe from nginx and MinIO on loopback, with 30 ms added to each request and without.

The servers and the relay that adds the delay run on the same cores, in both cases.
"""

import contextlib
import importlib.util
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from harness import BUILD, ROOT, Bench, Measure, Missing, run_json

from suites.records import RECIPE
from suites.shards import write_shards

DELAY_MS = 30
EPOCHS = 3


@contextlib.contextmanager
def relays(port: int) -> Iterator[list[str]]:
    """The URLs with the delay and without."""
    with contextlib.ExitStack() as stack:
        urls = []
        for delay in DELAY_MS, 0:
            words = [str(it) for it in (BUILD / "tools" / "bench" / "relay", port, delay)]
            relay = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE))
            stack.callback(relay.kill)
            assert relay.stdout
            urls.append(f"http://127.0.0.1:{int(relay.stdout.readline())}")
        yield urls


def rate(bench: Bench, source: str, column: str = "image", **env: str) -> Measure:
    recipe = f"map: {{ops: [decode_image: {{column: {column}}}, {RECIPE}]}}"
    spec = bench.spec(f"pipeline: [{source}, {recipe}, select: image, batch: 64]")
    words = [bench.command, "run", spec, "--epochs", EPOCHS, "--json"]
    return lambda: float(run_json(words, env)["rows_per_s"])


def measure_nginx(bench: Bench, servers: Any) -> None:
    names = [path.name for path in write_shards(bench)]
    folder = bench.spec(f"pipeline: [image_folder: '{bench.photos}']")
    bench.feedline("pack", folder, bench.scratch / "remote.feed")
    with (
        contextlib.closing(servers.nginx(bench.scratch, bench.scratch)) as nginx,
        relays(nginx.port) as urls,
    ):
        shards = [[f"{url}/{name}" for name in names] for url in urls]
        slow, fast = (
            rate(bench, f"tar: {{path: {it}, shuffle: true}}, shuffle: 1000", "jpg")
            for it in shards
        )
        peer = bench.peer(
            "webdataset", "rows_per_s", "files.py", "web_dataset", bench.cores, *shards[0]
        )
        title = f"Photo recipe from tar shards, {DELAY_MS} ms away"
        bench.compare(title, "images/s", slow, {"feedline with no delay": fast, "webdataset": peer})
        slow, fast = (
            rate(bench, f"records: {{path: '{url}/remote.feed', shuffle: true}}") for url in urls
        )
        title = f"Photo recipe from a shuffled .feed file, {DELAY_MS} ms away"
        bench.compare(title, "images/s", slow, {"feedline with no delay": fast})


def measure_minio(bench: Bench, servers: Any) -> None:
    (bench.scratch / "minio").mkdir()
    with (
        contextlib.closing(servers.minio(bench.scratch / "minio")) as minio,
        relays(minio.port) as urls,
    ):
        keys = {"AWS_ACCESS_KEY_ID": servers.KEY, "AWS_SECRET_ACCESS_KEY": servers.SECRET}
        session = importlib.import_module("boto3").Session(*keys.values(), region_name="us-east-1")
        client = session.client("s3", endpoint_url=minio.url)
        client.create_bucket(Bucket="photos")
        for path in bench.photos.glob("*/*"):
            client.put_object(
                Bucket="photos", Key=str(path.relative_to(bench.photos)), Body=path.read_bytes()
            )
        source = "image_folder: {path: 's3://photos', shuffle: true}"
        slow, fast = (
            rate(bench, source, AWS_ENDPOINT_URL=url, AWS_ENDPOINT_URL_S3=url, **keys)
            for url in urls
        )
        title = f"Photo recipe from single photos on S3, {DELAY_MS} ms away"
        bench.compare(title, "images/s", slow, {"feedline with no delay": fast})


def measure(bench: Bench) -> None:
    os.environ.pop("FEEDLINE_CACHE_DIR", None)
    sys.path.append(str(ROOT / "tests" / "sources" / "remote"))
    servers = importlib.import_module("servers")
    if not servers.find("nginx"):
        raise Missing("it needs nginx")
    measure_nginx(bench, servers)
    if not servers.find("minio") or not importlib.util.find_spec("boto3"):
        raise Missing("the rest of it needs minio and boto3")
    measure_minio(bench, servers)
