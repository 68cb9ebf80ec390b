"""Only the path changes: each source gives the local rows on every storage."""

import json
import zipfile

import feedline as fl
import pipelines
import pytest
import servers
from feedline import ops
from pipelines import ALL, NAMED, assert_same, digest_of


@pytest.mark.parametrize("source", ALL)
def test_s3(data, s3, source):
    assert_same(ALL[source](data), ALL[source](s3))


@pytest.mark.parametrize("archive", ["stored.zip", "deflated.zip", "outer.zip/inner.ZIP"])
@pytest.mark.parametrize("source", ALL)
def test_zip(data, source, archive):
    assert_same(ALL[source](data), ALL[source](f"{data}/{archive}/inside"))


@pytest.mark.parametrize("source", NAMED)
def test_nginx(data, nginx, source):
    assert_same(ALL[source](data), ALL[source](nginx.url))


@pytest.mark.parametrize("place", ["whole", "chunked", "unframed", "deflated.zip/inside"])
@pytest.mark.parametrize("source", ["jsonl", "tar", "records", "indexed tar"])
def test_a_server_with_no_ranges_or_no_length_and_a_remote_zip(data, nginx, source, place):
    assert_same(ALL[source](data), ALL[source](f"{nginx.url}/{place}"))


@pytest.mark.parametrize("source", ALL)
def test_the_hub(data, hub, source):
    assert digest_of(ALL[source]("hf://datasets/owner/data")) == digest_of(ALL[source](data))


@pytest.mark.parametrize("source", ["tar", "records", *pipelines.LISTED])
def test_a_registered_file_system(data, source):
    filesystem = pytest.importorskip("fsspec").filesystem("file")
    fl.register_storage("mine", filesystem)
    assert_same(ALL[source](data), ALL[source](f"mine://{data}"))


def test_vocabularies_and_specs(data, s3, tmp_path):
    def words(at):
        return fl.text(data / "paths.txt").map(ops.lookup(path=f"{at}/paths.txt", column="text"))

    assert digest_of(words(s3)) == digest_of(words(data))
    (tmp_path / "spec.yaml").write_text(ALL["tar"](s3).to_spec())
    assert pipelines.digest(fl.load(tmp_path / "spec.yaml")) == digest_of(ALL["tar"](data))


NAMES = ["a b", "a%20b", "100%", "no#1", "no", "why?", "why", "é+x&y=[1]", "in?side/{1,2}*"]


@pytest.mark.parametrize("root", ["files", "files/", "files?key=a/b", "all.zip"])
def test_names_under_a_web_root_are_plain_text(closing, tmp_path, root):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in NAMES:
            archive.writestr(name, name)
        archive.extractall(tmp_path / "files")
    images = [{"id": i, "file_name": name} for i, name in enumerate(NAMES)]
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "annotations": []}))
    server = closing(servers.Server(servers.serve_files))
    url = f"{server.url}{tmp_path}/{root}"
    for source in [
        fl.arrays({"path": NAMES}).map(ops.read_file(url, output="image")),
        fl.coco(tmp_path / "coco.json", images=url),
    ]:
        assert [row["image"].decode() for row in fl.Loader(source)] == NAMES
    assert {path.partition("?")[2] for _, path, _ in server.requests} == {root.partition("?")[2]}


def test_a_name_that_leads_into_a_zip_on_a_web_server(closing, tmp_path):
    with zipfile.ZipFile(tmp_path / "#1.zip", "w") as archive:
        archive.writestr("100%", "all")
    server = closing(servers.Server(servers.serve_files))
    names = fl.arrays({"path": ["#1.zip/100%"]})
    (row,) = fl.Loader(names.map(ops.read_file(f"{server.url}{tmp_path}")))
    assert row["data"] == b"all"
